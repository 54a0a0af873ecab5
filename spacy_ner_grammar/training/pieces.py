"""Cutting gold documents into training examples."""

from bisect import bisect_right
from itertools import pairwise

import numpy as np
from spacy.attrs import ENT_IOB, SENT_START
from spacy.tokens import Doc, Span, SpanGroup

from ..pipeline.soft import SOFT_KEY

MAX_LENGTH = 200
MARKED_LABELS = "marked_labels"
"""The key in `doc.user_data` for the labels that a Doc was annotated for, if they are not all."""
_SENTENCE_ENDS = frozenset(".!?。！？")
_INSIDE = 1


def _cuts(doc: Doc) -> list[int]:
    tags, marks = doc.to_array([ENT_IOB, SENT_START]).view(np.int64).T
    free = tags != _INSIDE
    extents: dict[tuple[str, int], tuple[int, int]] = {}
    for key, group in doc.spans.items():
        for span in group:
            # The fragments of one entity share an id, and stay together.
            start, end = extents.get((key, span.id), (span.start, span.end))
            start, end = min(start, span.start), max(end, span.end)
            if span.id:
                extents[key, span.id] = start, end
            free[start + 1 : end] = False
    cuts, sentence_end = [0], 0
    for i in (np.flatnonzero(free[1:]) + 1).tolist():
        if doc[i - 1].text in _SENTENCE_ENDS or "\n" in doc[i - 1].text:
            sentence_end = i
        if marks[i] == 1:
            cuts.append(i)
        elif i - cuts[-1] >= MAX_LENGTH:
            cuts.append(sentence_end if sentence_end > cuts[-1] else i)
    return [*cuts, len(doc)]


def copy_metadata(source: Doc, target: Doc) -> None:
    """Give `target` the id and the marked labels of the Doc that it was made from."""
    for key in "id", MARKED_LABELS:
        if key in source.user_data:
            target.user_data[key] = source.user_data[key]


def split_document(doc: Doc) -> list[Doc]:
    """A Doc for each marked sentence, with its span groups (which the stock reader would drop).

    Text with no marks is cut every MAX_LENGTH tokens at most, after a full stop if there is one.
    No entity is ever cut. A piece in which every token is unknown is left out.
    A teacher's Doc is a piece already.
    """
    if SOFT_KEY in doc.spans or len(cuts := _cuts(doc)) == 2:
        return [doc]
    head = list(doc._get_array_attrs())
    array = doc.to_array(head)
    pieces = [doc[a:b].as_doc(array_head=head, array=array) for a, b in pairwise(cuts)]  # type: ignore[call-arg]
    for piece in pieces:
        copy_metadata(doc, piece)
    for key, group in doc.spans.items():
        for piece in pieces:
            piece.spans[key] = SpanGroup(piece, name=key)
        for span in group:
            index = min(bisect_right(cuts, span.start), len(pieces)) - 1
            start, end = span.start - cuts[index], span.end - cuts[index]
            pieces[index].spans[key].append(Span(pieces[index], start, end, span.label, span_id=span.id))
    tagged = doc.has_annotation("ENT_IOB")
    return [piece for piece in pieces if piece.has_annotation("ENT_IOB") or not tagged]
