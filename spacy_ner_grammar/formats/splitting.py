"""Cutting gold documents into sentences, for converting, training and scoring alike."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import cast

import numpy as np
from spacy.attrs import DEP, ENT_IOB, ENT_TYPE, HEAD, LEMMA, MORPH, POS, SENT_START, TAG
from spacy.tokens import Doc, Span
from thinc.types import Ints2d

from ..runtime.entities import GOLD_KEY
from ..runtime.gold import MARKED_LABELS
from .docs import DISCONTINUOUS_KEY, set_sentence_starts
from .source import Source, show

MAX_TOKENS = 200
"""About how long a piece of text with no sentence marks may be in training."""

_ATTRIBUTES = [HEAD, DEP, LEMMA, POS, TAG, MORPH, ENT_IOB, ENT_TYPE]
_SENTENCE_ENDS = frozenset(".!?。！？")
_INSIDE = 1


def _inside_entities(doc: Doc, spans_keys: Iterable[str]) -> np.ndarray:
    """For each token, whether a cut before it would part an entity, or the fragments of one."""
    extents: dict[object, tuple[int, int]] = {}
    for key in spans_keys:
        for number, span in enumerate(doc.spans.get(key, ())):
            entity = (key, span.id, span.label) if key.endswith("_discontinuous") else (key, number)
            start, end = extents.get(entity, (span.start, span.end))
            extents[entity] = min(start, span.start), max(end, span.end)
    steps = np.zeros(len(doc) + 2, dtype=int)
    for start, end in extents.values():
        steps[start + 1] += 1
        steps[max(end, start + 1)] -= 1
    return (steps.cumsum()[: len(doc)] > 0) | (doc.to_array(ENT_IOB) == _INSIDE)


def cut_points(
    doc: Doc, *, max_tokens: int | None = None, spans_keys: Iterable[str] = (GOLD_KEY, DISCONTINUOUS_KEY)
) -> list[int]:
    """The token indices that part a gold Doc into its marked sentences, with 0 first and its length last.

    No cut parts an entity of `doc.ents` or of the groups `spans_keys`. With `max_tokens`, a longer stretch
    is cut too, after a full stop or line break if it has one.
    """
    starts_sentence = doc.to_array(SENT_START) == 1
    allowed = ~_inside_entities(doc, spans_keys)
    if max_tokens is None:
        allowed &= starts_sentence
    cuts = [0]
    last_stop = 0
    for i in (np.flatnonzero(allowed[1:]) + 1).tolist():
        before = doc[i - 1].text
        if before in _SENTENCE_ENDS or "\n" in before:
            last_stop = i
        if starts_sentence[i]:
            cuts.append(i)
        elif max_tokens is not None and i - cuts[-1] >= max_tokens:
            cuts.append(last_stop if last_stop > cuts[-1] else i)
    return [*cuts, len(doc)]


def copy_metadata(source: Doc, target: Doc) -> None:
    """Give `target` the id and the marked labels of the Doc that it was made from."""
    for key in "id", MARKED_LABELS:
        if key in source.user_data:
            target.user_data[key] = source.user_data[key]


def _piece(span: Span, rows: np.ndarray, *, strip: bool) -> Doc:
    spaces = [bool(token.whitespace_) for token in span]
    if strip:
        spaces[-1] = False
    piece = Doc(span.doc.vocab, words=[token.text for token in span], spaces=spaces)
    for row, token in zip(rows, span, strict=True):
        if not span.start <= token.head.i < span.end:
            row[:2] = 0  # Its head and dependency label.
    piece.from_array(_ATTRIBUTES, cast(Ints2d, rows))
    set_sentence_starts(piece, (token.i - span.start for token in span if token.is_sent_start))
    copy_metadata(span.doc, piece)
    return piece


def cut_document(doc: Doc, cuts: list[int], *, strip: bool = False) -> list[Doc]:
    """A Doc for each stretch between two of `cut_points`, with its grammar, entities and span groups.

    With `strip`, no piece ends in a space. A Doc with no cut inside is returned as it is.
    """
    if len(cuts) == 2:
        return [doc]
    array = doc.to_array(_ATTRIBUTES)
    pieces = [_piece(doc[start:end], array[start:end], strip=strip) for start, end in pairwise(cuts)]
    for key, group in doc.spans.items():
        if key != DISCONTINUOUS_KEY:
            for piece in pieces:
                piece.spans[key] = []
        for span in group:
            index = min(bisect_right(cuts, span.start), len(pieces)) - 1
            piece, offset = pieces[index], cuts[index]
            if span.end <= cuts[index + 1]:
                moved = Span(piece, span.start - offset, span.end - offset, span.label, span_id=span.id)
                piece.spans.setdefault(key, []).append(moved)
    return pieces


def split_document(doc: Doc) -> list[Doc]:
    """The sentences to train on. Unmarked text is cut at MAX_TOKENS. Wholly unknown pieces are left out."""
    pieces = cut_document(doc, cut_points(doc, max_tokens=MAX_TOKENS, spans_keys=doc.spans))
    if not doc.has_annotation("ENT_IOB"):
        return pieces
    return [piece for piece in pieces if piece.has_annotation("ENT_IOB")]


def split_sentences(doc: Doc, source: Source) -> list[Doc]:
    """The marked sentences of a Doc that is being read. Those that an entity joins are reported."""
    cuts = cut_points(doc)
    marked = np.flatnonzero(doc.to_array(SENT_START) == 1).tolist()
    for i in sorted(set(marked) - set(cuts)):
        source.repair(
            "kept two sentences together, as an entity crosses them", None, show(doc[i : i + 5].text)
        )
    return cut_document(doc, cuts, strip=True)
