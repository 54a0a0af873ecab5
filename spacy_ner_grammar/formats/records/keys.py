"""Which of a record's fields hold its text and its gold. Exports keep imported fields beside their own."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..document import Name, Version
from ..source import Source, show
from ..standoff.offsets import Quoted
from .json_values import Record
from .spans import SPAN_KEYS, holds_spans, looks_like_spans

TEXT_KEYS = ("text", "content", "sentence", "data", "document", "raw_text", "ner")
_NOT_TEXT = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "answer", "file")
_NOT_ENTITIES = ("tokens", "relations", "predictions", "prediction", "candidates", "sents", "event_mentions")
_ANSWERS = ("accept", "reject", "ignore")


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
            if key not in (*SPAN_KEYS, *_NOT_ENTITIES) and looks_like_spans(value)
        }
        self._allowed = set(SPAN_KEYS) if filled else {*SPAN_KEYS, *self._custom}
        wanted = (source.options.spans_key or "").lower()
        if wanted and any(wanted in fields for fields, _ in records):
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
        # A table's column names have _ for a space.
        text = draft.data.get(key, draft.data.get(key.replace(" ", "_"))) if key else None
        if not isinstance(text, str):
            raise source.about(draft.record.id).error(
                f"the record has no string under {wanted or 'text'!r} and no list under 'tokens'. "
                f"Give --text-field to say which of {show(list(draft.data))} is the text",
                draft.record.line,
            )
        texts.append(text)
    return texts
