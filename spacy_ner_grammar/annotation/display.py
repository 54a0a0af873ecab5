"""Annotated text for people to read: in colour on a terminal, as displaCy's page, or as plain lines."""

import re
import zlib
from bisect import bisect_left
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import typer

from ..formats.outputs.base import Annotated, Payloads, fragments_of
from ..formats.passages import cut_passages, word_extents

# Each label gets one of these colours: its name on a terminal, and a pale shade of it on a page.
_COLOURS = {
    "cyan": "#a8e6e6",
    "yellow": "#f7e58f",
    "green": "#b5e3a8",
    "magenta": "#ebbde8",
    "red": "#f7b8ae",
    "blue": "#b4cdf5",
}
# What a terminal would obey: control characters other than tab and newline, and changes of direction.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PAGE_START = b"""<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Entities</title>
<style>
body { font: 16px sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 0.8rem; color: #555; margin: 2rem 0 0 }
.entities, .spans { unicode-bidi: plaintext }
</style>
</head>
<body>
"""


class _Mark(NamedTuple):
    """Characters to colour: an entity, or one fragment of a discontinuous one."""

    start: int
    end: int
    label: str
    id: str


def _marks(spans: list[dict[str, Any]]) -> list[_Mark]:
    """In text order, with outer ones before inner ones."""
    marks = [
        _Mark(start, end, span["label"], span.get("id", ""))
        for span in spans
        for start, end in fragments_of(span)
    ]
    return sorted(marks, key=lambda mark: (mark.start, -mark.end))


def _colour(label: str) -> str:
    return list(_COLOURS)[zlib.crc32(label.encode()) % len(_COLOURS)]


def _inert(text: str) -> str:
    """The text with its control characters spelled out, as `\\x1b`."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def in_colour(text: str, spans: list[dict[str, Any]]) -> str:
    """The text with its outermost entities in colour, and below it a line for every entity."""
    parts, n_shown = [], 0
    for start, end, label, _ in _marks(spans):
        if end > n_shown:
            start = max(start, n_shown)
            coloured = typer.style(_inert(text[start:end]), fg=_colour(label), bold=True, underline=True)
            parts += [_inert(text[n_shown:start]), coloured]
            n_shown = end
    lines = ["".join(parts) + _inert(text[n_shown:])]
    width = max((len(span["label"]) for span in spans), default=0)
    for span in spans:
        label = typer.style(_inert(span["label"].ljust(width)), fg=_colour(span["label"]), bold=True)
        score = "    " if span["score"] is None else f"{span['score']:.2f}"
        words = span.get("text", text[span["start"] : span["end"]])
        link = f" ({span['id']})" if "id" in span else ""
        lines.append(f"  {label}  {score}  {_inert(' '.join(f'{words}{link}'.split()))}")
    return "\n".join(lines if spans else [*lines, "  No entities."])


class HtmlWriter:
    """One page, with each record under its file and line, drawn by displaCy."""

    def encode(self, rows: list[Annotated]) -> bytes:
        """The markup of one shard. displaCy escapes the text, but not labels, ids or titles."""
        from spacy.displacy import EntityRenderer, SpanRenderer

        labels = {span["label"] for row in rows for span in row.spans}
        options = {"colors": {escape(label): _COLOURS[_colour(label)] for label in labels}}
        flat, stacked = EntityRenderer(options), SpanRenderer(options)
        markup = []
        for record, spans, _ in rows:
            marks = [mark._replace(label=escape(mark.label), id=escape(mark.id)) for mark in _marks(spans)]
            markup.append(f"<h2>{escape(record.file)}:{record.line}</h2>\n")
            if all(first.end <= second.start for first, second in pairwise(marks)):
                entities = [mark._asdict() | {"kb_id": mark.id} for mark in marks]
                markup.append(flat.render_ents(record.text, entities, None))
                continue
            # displaCy compares every word with every span, so a long text is drawn a passage at a time.
            starts, n_drawn = [mark.start for mark in marks], 0
            for start, end in cut_passages(record.text, [(mark.start, mark.end) for mark in marks]):
                within = marks[n_drawn : bisect_left(starts, end)]
                n_drawn += len(within)
                markup.append(stacked.render_spans(*_as_tokens(record.text, start, end, within), None))
        return "".join(markup).encode()

    def join(self, payloads: Payloads, path: Path) -> None:
        """Write the page."""
        with path.open("wb") as stream:
            stream.write(_PAGE_START)
            stream.writelines(payloads())
            stream.write(b"</body>\n</html>\n")


def _as_tokens(text: str, start: int, end: int, marks: list[_Mark]) -> tuple[list[str], list[dict[str, Any]]]:
    """A passage as displaCy's span style takes it: words, cut at each mark's edges, and spans over them."""
    word_starts = (start + offset for offset, _ in word_extents(text[start:end]))
    edges = sorted({*word_starts, end, *(edge for mark in marks for edge in (mark.start, mark.end))})
    extents = [(first, last) for first, last in pairwise(edges) if text[first:last].strip()]
    starts = [first for first, _ in extents]
    spans = [
        {
            "start_token": bisect_left(starts, mark.start),
            "end_token": bisect_left(starts, mark.end),
            "label": mark.label,
            "kb_id": mark.id,
        }
        for mark in marks
    ]
    return [text[first:last].strip() for first, last in extents], spans


class TextWriter:
    """Only the texts, each followed by a newline. It is for redacted text, which shows its own labels."""

    def encode(self, rows: list[Annotated]) -> bytes:
        """The lines of one shard."""
        return "".join(row.record.text + "\n" for row in rows).encode()

    def join(self, payloads: Payloads, path: Path) -> None:
        """Write the file."""
        with path.open("wb") as stream:
            stream.writelines(payloads())
