"""`annotate --redact`: replacing entities by their labels, so that the output holds none of their words."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from spacy.language import Language

from ..formats.collection import TextRecord
from ..formats.outputs.base import Annotated, fragments_of
from ..formats.passages import word_extents
from ..runtime.boundaries import split_tokens
from ..runtime.entities import GOLD_KEY

# Any other field may repeat a name in a form that cannot be recognised, so only these are kept.
_KEPT_FIELDS = ("id", "file", "line")
_LONG_WORD = re.compile(r"[^\W_]{3,}")


class _Mention(NamedTuple):
    """Characters to hide: an entity, or one fragment of a discontinuous one."""

    start: int
    end: int
    label: str
    score: float | None


def redact(row: Annotated, nlp: Language, *, are_candidates: bool) -> Annotated:
    """The row with `[LABEL]` in place of each entity. Its spans, and its Doc's, then mark those labels."""
    text = row.record.text
    found = [
        _Mention(start, end, span["label"], span["score"])
        for span in row.spans
        for start, end in fragments_of(span)
    ]
    # An unlikely candidate, or a fragment such as "left", says too little about the same words elsewhere.
    likely = [span for span in row.spans if not are_candidates or span["score"] >= 0.5]
    names = [span for span in likely if "fragments" not in span]
    redacted, spans = _replace(text, _merged([*found, *_repeats(text, names)]))

    doc = nlp.make_doc(redacted)
    split_tokens(doc, [span[edge] for span in spans for edge in ("start", "end")])
    marks = [doc.char_span(s["start"], s["end"], s["label"], alignment_mode="expand") for s in spans]
    doc.set_ents(list(filter(None, marks)), default="outside")
    doc.spans[GOLD_KEY] = list(doc.ents)
    hidden = {text[mention.start : mention.end].casefold() for mention in found}
    return Annotated(_redacted_record(row.record, redacted, hidden), spans, doc)


def _repeats(text: str, spans: list[dict[str, Any]]) -> Iterator[_Mention]:
    """Each place where the text has the words of one of these spans, whether or not the model saw it."""
    if not spans:
        return
    by_name = {text[span["start"] : span["end"]]: span for span in spans}
    lengths = defaultdict(set)
    for name in by_name:
        lengths[name[:1]].add(len(name))
    extents = word_extents(text)
    word_ends = {end for _, end in extents}
    for start, _ in extents:
        for length in lengths.get(text[start], ()):
            if start + length in word_ends and (span := by_name.get(text[start : start + length])):
                yield _Mention(start, start + length, span["label"], span["score"])


def _merged(mentions: list[_Mention]) -> list[_Mention]:
    """Overlapping mentions become one, under the label of the first: for nested ones, the outermost."""
    merged: list[_Mention] = []
    for mention in sorted(mentions, key=lambda each: (each.start, -each.end, -(each.score or 0))):
        if merged and mention.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, mention.end))
        else:
            merged.append(mention)
    return merged


def _replace(text: str, mentions: list[_Mention]) -> tuple[str, list[dict[str, Any]]]:
    """The text with these mentions, which do not overlap, replaced, and a span for each replacement."""
    parts, spans = [], []
    n_read = n_written = 0
    for start, end, label, score in mentions:
        mark, place = f"[{label}]", n_written + start - n_read
        parts += [text[n_read:start], mark]
        n_read, n_written = end, place + len(mark)
        spans.append({"start": place, "end": n_written, "label": label, "score": score, "text": mark})
    return "".join([*parts, text[n_read:]]), spans


def _redacted_record(record: TextRecord, text: str, hidden: set[str]) -> TextRecord:
    """Keep only the text and what tells which record it is, unless that too holds a hidden word."""
    words = hidden.union(*map(_LONG_WORD.findall, hidden))

    def is_safe(value: object) -> bool:
        shown = str(value).casefold()
        return isinstance(value, str | int) and not any(word in shown for word in words)

    fields = {
        name: value if is_safe(value) else None
        for name, value in record.fields.items()
        if name.casefold() in _KEPT_FIELDS
    }
    file = record.file if is_safe(record.file) else ""
    return record._replace(file=file, fields=fields | {record.text_field: text})
