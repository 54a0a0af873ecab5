"""The many ways in which JSON records write one entity."""

from typing import Any, NamedTuple

from .document import Mention
from .records import Record, first_key, lower_keys
from .source import Source, show

SPAN_KEYS = (
    *("spans", "entities", "entity_mentions", "golden-entity-mentions", "ents"),
    *("label", "labels", "ner", "annotations", "mentions"),
)
_EDGE_KEYS = (
    *(("start", "end"), ("start_offset", "end_offset"), ("start_char", "end_char")),
    *(("start_idx", "end_idx"), ("startoffset", "endoffset"), ("begin", "end")),
)
_LABEL_KEYS = ("label", "labels", "entity_type", "entity-type", "type", "tag", "entity_group", "entity")
_NOT_ENTITIES = ("tokens", "relations", "predictions", "prediction", "sents", "event_mentions")


class Quoted(NamedTuple):
    """An entity in the file's own units, with its text if the file repeats it."""

    mention: Mention
    quote: str | None = None


def offset(value: Any, line: int, source: Source) -> int:
    if isinstance(value, str) and value.strip().isdecimal() and len(value) < 20:
        return int(value)
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise source.error(f"the offset {show(value)} is not a whole number", line)


def _looks_like_spans(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return (
        isinstance(first, dict)
        and any(start in first for start, _ in _EDGE_KEYS)
        and any(key in first for key in _LABEL_KEYS)
    )


def span_keys(record: Record) -> list[str]:
    """The keys that hold entities. Label Studio's short export names them after the project's controls."""
    fields = record.fields
    known = [key for key in SPAN_KEYS if isinstance(fields.get(key), list | dict)]
    # A list of strings is the classes of the whole text, or one tag a token.
    known = [
        k for k in known if not (fields[k] and isinstance(fields[k], list) and isinstance(fields[k][0], str))
    ]
    others = [key for key in fields if key not in _NOT_ENTITIES and _looks_like_spans(fields[key])]
    return [key for key in known if fields[key]] or others or known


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
            edges = [(fields[a], fields[b]) for a, b in _EDGE_KEYS if a in fields and b in fields][:1]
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
    if not labels or not all(isinstance(label, str) and label.strip() for label in labels):
        raise source.error(f"the entity {show(item)} needs a label that is a name, such as PER", line)
    fragments = tuple((offset(start, line, source), offset(end, line, source)) for start, end in edges)
    return [Quoted(Mention(fragments, label, line), quote) for label in labels]
