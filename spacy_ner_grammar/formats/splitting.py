"""One Doc a sentence, keeping the grammar and the gold."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import cast

from spacy.attrs import DEP, ENT_IOB, ENT_TYPE, HEAD, LEMMA, MORPH, POS, SENT_START, TAG
from spacy.tokens import Doc, Span
from thinc.types import Ints2d

from ..runtime.entities import GOLD_KEY
from .docs import DISCONTINUOUS_KEY, set_sentence_starts
from .source import Source, show

_ATTRIBUTES = [HEAD, DEP, LEMMA, POS, TAG, MORPH, ENT_IOB, ENT_TYPE]


def _cuts(doc: Doc, marked: list[int], source: Source) -> list[int]:
    """The sentence starts that no entity crosses."""
    extents: dict[object, tuple[int, int]] = dict(enumerate((s.start, s.end) for s in doc.spans[GOLD_KEY]))
    for span in doc.spans.get(DISCONTINUOUS_KEY, ()):
        start, end = extents.get((span.id, span.label), (span.start, span.end))
        extents[span.id, span.label] = (min(start, span.start), max(end, span.end))
    steps = [0] * (len(doc) + 1)
    for start, end in extents.values():
        steps[start + 1] += 1
        steps[end] -= 1
    crossing = list(accumulate(steps))
    for i in marked:
        if crossing[i]:
            source.repair(
                "kept two sentences together, as an entity crosses them", None, show(doc[i : i + 5].text)
            )
    return [i for i in marked if not crossing[i]]


def split_sentences(doc: Doc, source: Source) -> Iterator[Doc]:
    marked = (doc.to_array(SENT_START) == 1).nonzero()[0].tolist()
    cuts = _cuts(doc, [i for i in marked if i], source)
    if not cuts:
        yield doc
        return
    array, edges, parts = doc.to_array(_ATTRIBUTES), [0, *cuts, len(doc)], []
    for start, end in pairwise(edges):
        tokens = list(doc[start:end])
        spaces = [bool(token.whitespace_) for token in tokens[:-1]] + [False]
        part = Doc(doc.vocab, words=[token.text for token in tokens], spaces=spaces)
        rows = array[start:end].copy()
        for row, token in zip(rows, tokens, strict=True):
            if not start <= token.head.i < end:
                row[:2] = 0
        part.from_array(_ATTRIBUTES, cast(Ints2d, rows))
        set_sentence_starts(part, (token.i - start for token in tokens if token.is_sent_start))
        part.spans[GOLD_KEY] = []
        if "id" in doc.user_data:
            part.user_data["id"] = doc.user_data["id"]
        parts.append(part)
    for key in (GOLD_KEY, DISCONTINUOUS_KEY):
        for span in doc.spans.get(key, ()):
            i = bisect_right(edges, span.start) - 1
            moved = Span(parts[i], span.start - edges[i], span.end - edges[i], span.label, span_id=span.id)
            parts[i].spans.setdefault(key, []).append(moved)
    yield from parts
