"""Which of a record's fields hold its text and its entities, and the many ways of writing an entity.

A layout that differs only in the names of its keys needs no reader: add them to the tables here.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ...errors import InputError
from ..document import Mention, Name, Version
from ..placing import Quoted, offset
from ..records import Record, first_key, lower_keys
from ..source import Source, show
from .tags import tag_name

SPAN_KEYS = (
    *("spans", "entities", "entity_mentions", "golden-entity-mentions", "ents"),
    *("label", "labels", "ner", "annotations", "annotation", "mentions"),
)
EDGE_KEYS = (
    *(("start", "end"), ("start_offset", "end_offset"), ("start_char", "end_char")),
    *(("start_idx", "end_idx"), ("startoffset", "endoffset"), ("begin", "end")),
    *(("start_position", "end_position"), ("begin_offset", "end_offset"), ("beginoffset", "endoffset")),
)
_LABEL_KEYS = (
    *("label", "labels", "entity_type", "entity-type", "type"),
    *("tag", "entity_group", "category", "entity"),
)
_QUOTE_KEYS = ("text", "word", "surface", "entity_value")
_NAME_KEYS = ("text", "name", "word", "surface", "mention", "span", "value", "entity_value", "entity")
TEXT_KEYS = ("text", "content", "sentence", "data", "document", "raw_text", "full_text", "ner")
_NOT_TEXT = (
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
    *("answer", "file", "status", "_server_id"),
)
# What a model found is gold only if --spans-key names it.
_NOT_ENTITIES = re.compile(
    "tokens|relations|sents|event_mentions|(.*[^a-z])?(pred(ict.*|s)?|suggest.*|candidates)([^a-z].*)?"
)
_ANSWERS = ("accept", "reject", "ignore")


def objects(fields: dict[str, Any], key: str, line: int, source: Source) -> list[dict[str, Any]]:
    """The list of objects under a key that may be absent."""
    value = fields.get(key)
    if value is not None and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise source.error(f"expected a list of objects under {key!r}, not {show(value)}", line)
    return value or []


def looks_like_spans(value: Any) -> bool:
    """Whether this is a list of objects with offsets and a label, or of (start, end, label)."""
    match value:
        case [dict(first), *_]:
            keys = lower_keys(first).keys()
            return any(start in keys for start, _ in EDGE_KEYS) and not keys.isdisjoint(_LABEL_KEYS)
        case [[int(), int(), str()], *_]:
            return True
    return False


def chosen_key(records: Sequence[Record], source: Source) -> str | None:
    """The field that --spans-key names, if some record has it."""
    wanted = (source.options.spans_key or "").strip().lower()
    return wanted if wanted and any(wanted in fields for fields, _ in records) else None


def ambiguous(keys: Iterable[str], line: int, source: Source) -> InputError:
    """The error for a record whose entities could be in any of these fields."""
    names = " or ".join(map(repr, keys))
    return source.error(f"the entities could be those under {names}: say which with --spans-key", line)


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
            if (
                fields.get("fragments")
                or fields.get("points")
                or any(fields.get(key) is not None for pair in EDGE_KEYS for key in pair)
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
            if points := [lower_keys(point) for point in objects(fields, "points", line, source)]:
                # Dataturks names the last character.
                edges = [(point.get("start"), offset(point.get("end"), line, source) + 1) for point in points]
                quote = " ".join(str(point["text"]) for point in points if point.get("text")) or None
            elif isinstance(fields.get("fragments"), list):
                edges = [tuple(pair) if isinstance(pair, list) else () for pair in fields["fragments"]]
            elif key := first_key(fields, _QUOTE_KEYS, str):
                quote = fields[key]
            value = next((fields[key] for key in _LABEL_KEYS if key in fields), None)
            labels = value if isinstance(value, list) else [value]
        case _:
            labels, edges = [], []
    if not edges or any(len(pair) != 2 for pair in edges):
        raise source.error(f"expected an entity with a start, an end and a label, not {show(item)}", line)
    if not labels:
        source.repair("dropped a region that has no label", line, show(quote or item))
        return []
    labels = [
        tag_name(str(x), line, source) if type(x) is int and source.options.tag_names else x for x in labels
    ]
    if not all(isinstance(label, str) and label.strip() for label in labels):
        raise source.error(
            f"the entity {show(item)} needs a label that is a name, such as PER, or --tag-names", line
        )
    fragments = tuple((offset(start, line, source), offset(end, line, source)) for start, end in edges)
    return [Quoted(Mention(fragments, label, line), quote) for label in labels]


class Draft(NamedTuple):
    """One annotation of a text that is somewhere in `data`. `shown` is the name that the tool gives it."""

    record: Record
    data: dict[str, Any]
    spans: list[Quoted]
    names: Sequence[Name] = ()
    version: Version | None = None
    shown: str = ""
    either_unit: bool = True


def answer_of(record: Record) -> str | None:
    """Prodigy's verdict on the task, if the record is one."""
    answer = str(record.fields.get("answer")).strip().lower()
    return answer if answer in _ANSWERS else None


class GoldKeys:
    """Finds the gold of each record of a file. One record alone may be too empty to tell."""

    def __init__(self, records: Sequence[Record], source: Source) -> None:
        self._source = source
        filled = {
            key for fields, _ in records for key, value in fields.items() if holds_spans(key, value) and value
        }
        self._custom = {
            key
            for fields, _ in records
            for key, value in fields.items()
            if key not in SPAN_KEYS and not _NOT_ENTITIES.fullmatch(key) and looks_like_spans(value)
        }
        self._filled = filled | self._custom
        self._allowed = set(SPAN_KEYS) if filled else {*SPAN_KEYS, *self._custom}
        if wanted := chosen_key(records, source):
            self._allowed = {wanted}
        elif "spans" in filled and any(map(_owns_spans, records)):
            self._allowed = {"spans"}

    def of(self, record: Record) -> list[str]:
        """The keys of the record's gold, which may be empty lists. Its other spans are reported."""
        fields, line = record
        custom = (self._custom | self._allowed) - set(SPAN_KEYS)
        found = [
            key
            for key, value in fields.items()
            if holds_spans(key, value) or (key in custom and isinstance(value, list | dict))
        ]
        gold = [key for key in found if key in self._allowed]
        # doccano writes what was imported with the text, and then its own key.
        if "id" in fields and (gold[-1:] == ["label"] or "comments" in fields):
            gold = [key for key in gold if key in ("label", "entities")][-1:] or gold
        # A key that is empty throughout the file is no rival to one that is filled.
        gold = [key for key in gold if key in self._filled] or gold
        for key in found:
            if key not in gold and fields[key]:
                self._source.leave_out(f"the spans under {key!r}, which --spans-key would choose", line)
        return gold


def _owns_spans(record: Record) -> bool:
    """Whether Prodigy or `ner-grammar annotate` wrote the record. Both put their own work under 'spans'."""
    match record.fields.get("spans"):
        case [{"score": _}, *_]:
            return True
    return answer_of(record) is not None


def _fits(text: str, spans: list[Quoted]) -> bool:
    """Whether the entities could be in this text. An offset may count a character as two."""
    quote = next((span.quote for span in spans if span.quote), "")
    if not all(word in text for word in quote.replace("\\n", " ").split()):
        return False
    size = len(text.encode("utf-16-le", "surrogatepass")) // 2
    return all(end <= size for span in spans for _, end in span.mention.fragments)


def _text_key(draft: Draft) -> str | None:
    """The field that this annotation alone points to: by its name, its entities' texts, or its length."""
    texts = {
        key: value for key, value in draft.data.items() if isinstance(value, str) and key not in _NOT_TEXT
    }
    named = [key for key in (draft.shown, *TEXT_KEYS) if key in texts]
    has_quotes = any(span.quote for span in draft.spans)
    if named and not has_quotes:
        return named[0]
    if not named and "text" in draft.data:
        return None
    fitting = [key for key in texts if len(texts) == 1 or _fits(texts[key], draft.spans)]
    for key in named:
        if key in fitting:
            return key
    return fitting[0] if len(fitting) == 1 else next(iter(named), None)


def find_texts(drafts: Sequence[Draft], source: Source) -> list[str]:
    """Each draft's text. Where a draft does not show which field it is, the rest of the file does."""
    wanted = source.options.text_field
    keys = [wanted or _text_key(draft) for draft in drafts]
    votes = Counter(key for key, draft in zip(keys, drafts, strict=True) if key and draft.spans)
    usual = max(votes, key=votes.__getitem__, default=None)
    texts = []
    for key, draft in zip(keys, drafts, strict=True):
        if usual and isinstance(draft.data.get(usual), str) and not (key and draft.spans):
            key = usual
        text = draft.data.get(key) if key else None
        if not isinstance(text, str):
            raise source.about(draft.record.id).error(
                f"the record has no string under {wanted or 'text'!r} and no list under 'tokens'. "
                f"Give --text-field to say which of {show(list(draft.data))} is the text",
                draft.record.line,
            )
        texts.append(text)
    return texts
