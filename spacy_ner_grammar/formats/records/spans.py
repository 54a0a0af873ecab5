"""The many ways in which JSON records write one entity."""

from typing import Any

from ..document import Mention, Name
from ..source import Source, show
from ..standoff.offsets import Quoted, offset
from ..tagged.tags import tag_name
from .json_values import first_key, lower_keys

SPAN_KEYS = (
    *("spans", "entities", "entity_mentions", "golden-entity-mentions", "ents"),
    *("label", "labels", "ner", "annotations", "mentions"),
)
EDGE_KEYS = (
    *(("start", "end"), ("start_offset", "end_offset"), ("start_char", "end_char")),
    *(("start_idx", "end_idx"), ("startoffset", "endoffset"), ("begin", "end")),
)
_LABEL_KEYS = (
    "label",
    "labels",
    "entity_type",
    "entity-type",
    "type",
    "tag",
    "entity_group",
    "category",
    "entity",
)
_NAME_KEYS = ("text", "name", "word", "surface", "mention", "span", "value", "entity")


def looks_like_spans(value: Any) -> bool:
    """Whether this is a list of objects with offsets and a label."""
    first = value[0] if isinstance(value, list) and value else None
    return (
        isinstance(first, dict)
        and any(start in first for start, _ in EDGE_KEYS)
        and any(key in first for key in _LABEL_KEYS)
    )


def holds_spans(key: str, value: Any) -> bool:
    """Whether a usual key for entities has some, or an empty list. Strings would be classes or tags."""
    if key not in SPAN_KEYS:
        return False
    if isinstance(value, list):
        return not value or isinstance(value[0], list | dict)
    return isinstance(value, dict)


def read_name(item: Any) -> Name | None:
    """The entity that an item gives by its text and label, if it has no offsets."""
    match item:
        case [str(text), str(label)] if label.strip():
            return Name(text, label)
        case dict():
            fields = lower_keys(item)
            if fields.get("fragments") or any(
                fields.get(key) is not None for pair in EDGE_KEYS for key in pair
            ):
                return None
            label_key = first_key(fields, _LABEL_KEYS, str)
            name_key = first_key(fields, tuple(key for key in _NAME_KEYS if key != label_key), str)
            if label_key and name_key and fields[label_key].strip():
                return Name(fields[name_key], fields[label_key])
    return None


def read_span(item: Any, line: int, source: Source) -> list[Quoted]:
    """One entity for each label of the item."""
    quote = None
    labels: list[Any]
    match item:
        case [str(label), start, end] if not isinstance(end, str):
            labels, edges = [label], [(start, end)]
        case [start, end, label, *_]:
            labels, edges = [label], [(start, end)]
        case dict():
            fields = lower_keys(item)
            if isinstance(fields.get("value"), dict):
                fields = lower_keys(fields["value"])
            edges = [(fields[a], fields[b]) for a, b in EDGE_KEYS if a in fields and b in fields][:1]
            if isinstance(fields.get("fragments"), list):
                edges = [tuple(pair) if isinstance(pair, list) else () for pair in fields["fragments"]]
            elif key := first_key(fields, ("text", "word", "surface"), str):
                quote = fields[key]
            value = next((fields[key] for key in _LABEL_KEYS if key in fields), None)
            labels = value if isinstance(value, list) else [value]
        case _:
            labels, edges = [], []
    if not edges or any(len(pair) != 2 for pair in edges):
        raise source.error(f"expected an entity with a start, an end and a label, not {show(item)}", line)
    labels = [
        tag_name(str(x), line, source) if type(x) is int and source.options.tag_names else x for x in labels
    ]
    if not labels or not all(isinstance(label, str) and label.strip() for label in labels):
        raise source.error(
            f"the entity {show(item)} needs a label that is a name, such as PER, or --tag-names", line
        )
    fragments = tuple((offset(start, line, source), offset(end, line, source)) for start, end in edges)
    return [Quoted(Mention(fragments, label, line), quote) for label in labels]
