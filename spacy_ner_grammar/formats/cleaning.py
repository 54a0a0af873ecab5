"""Repairs that every format shares: whitespace at an entity's edge, repeats, and the limit on nesting."""

from collections.abc import Iterable, Iterator

from .document import Document, Mention, Range
from .source import MAX_NESTING, Source, show
from .tagged.tags import UNKNOWN


def check_nesting(ranges: Iterable[tuple[int, int, int | None]], source: Source) -> None:
    """Each range is a start, an end and a line."""
    depth = 0
    steps = [step for start, end, line in ranges for step in ((start, 1, line), (end, -1, line))]
    for _, step, line in sorted(steps, key=lambda step: step[:2]):
        depth += step
        if depth > MAX_NESTING:
            raise source.error(f"more than the limit of {MAX_NESTING} entities overlap", line)


def _trimmed(fragments: Iterable[Range], text: str) -> Iterator[Range]:
    for start, end in fragments:
        part = text[start:end]
        if part.strip():
            yield end - len(part.lstrip()), start + len(part.rstrip())


def _merged(fragments: Iterable[Range], text: str) -> tuple[Range, ...]:
    """Fragments that only whitespace parts are one."""
    merged: list[Range] = []
    for start, end in sorted(fragments):
        if merged and all(text[at].isspace() for at in range(merged[-1][1], start)):
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return tuple(merged)


def clean(document: Document, source: Source) -> Document:
    """Leave distinct entities with no whitespace at their edges, by start and then longest first.

    A span whose label is a mark for unknown is no entity: it says that its text was not annotated.
    """
    text = document.text
    check_nesting(((*pair, m.line) for m in document.mentions for pair in m.fragments), source)
    kept: dict[tuple[tuple[Range, ...], str], Mention] = {}
    for mention in document.mentions:
        whole = _merged(mention.fragments, text)
        fragments, label = tuple(_trimmed(whole, text)), mention.label.strip()
        quote = show(text[whole[0][0] : whole[0][1]])
        if label in UNKNOWN:
            document.unknown += fragments
        elif not fragments:
            source.repair("dropped an entity that has no text", mention.line, label)
        elif (fragments, label) in kept:
            source.repair("dropped a repeat of an entity", mention.line, quote)
        else:
            if fragments != whole:
                source.repair("trimmed whitespace at an entity's edge", mention.line, quote)
            if label != mention.label:
                source.repair("trimmed whitespace around a label", mention.line, show(mention.label))
            kept[fragments, label] = Mention(fragments, label, mention.line)
    document.mentions = sorted(kept.values(), key=Mention.order)
    return document
