"""`doc._.entity_starts` and `doc._.entity_ends`, and cutting tokens where an entity needs an edge."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from spacy.attrs import IDX, LENGTH, SENT_START
from spacy.tokens import Doc, SpanGroup

from .units import visible

EXTENSIONS = {"start": "entity_starts", "end": "entity_ends"}


def _token_edges(doc: Doc, side: str) -> np.ndarray:
    """The offset of each token's first or last character."""
    starts, lengths = doc.to_array([IDX, LENGTH]).view(np.int64).T
    return starts if side == "start" else starts + lengths - 1


def _key(side: str) -> Any:
    """Where spaCy itself would keep the extension, which is where `to_json` looks for it."""
    return "._.", EXTENSIONS[side], None, None


def _get(doc: Doc, side: str) -> list[float] | None:
    values, edges = doc.user_data.get(_key(side)), doc.user_data.get(f"{EXTENSIONS[side]}_offsets")
    if values is not None and edges is not None and len(values) != len(doc):
        by_edge = dict(zip(edges, values, strict=True))
        return [by_edge.get(edge, 0.0) for edge in _token_edges(doc, side).tolist()]
    return None if values is None else list(values)


def _store(doc: Doc, side: str, values: list[float], edges: np.ndarray) -> None:
    doc.user_data[_key(side)] = values
    # The offsets keep the list at one value a token after tokens are merged.
    doc.user_data[f"{EXTENSIONS[side]}_offsets"] = edges.tolist()


def _set(doc: Doc, values: Iterable[float], side: str) -> None:
    _store(doc, side, list(values), _token_edges(doc, side))


def write_boundaries(doc: Doc, boundaries: dict[str, tuple[np.ndarray, np.ndarray]]) -> None:
    """Give each token the probability at the offset of its first or last character. Whitespace gets zero.

    `boundaries` has character offsets and their probabilities, for "start" and for "end".
    """
    starts, lengths = doc.to_array([IDX, LENGTH]).view(np.int64).T
    lasts = starts + lengths - 1
    for side, (offsets, probabilities) in boundaries.items():
        edges = starts if side == "start" else lasts
        by_character = np.zeros(lasts[-1] + 1 if len(doc) else 0)
        by_character[offsets] = probabilities
        _store(doc, side, by_character[edges].tolist(), edges)


def split_tokens(doc: Doc, offsets: Iterable[int]) -> None:
    """Cut tokens so that each character offset is a token edge. The first piece keeps the annotation."""
    if doc.to_array([LENGTH]).max(initial=0) <= 1:
        return
    firsts, lasts = _token_edges(doc, "start"), _token_edges(doc, "end")
    cuts: dict[int, list[int]] = defaultdict(list)
    for offset in sorted(set(offsets)):
        i = int(np.searchsorted(firsts, offset, side="right")) - 1
        if firsts[i] < offset <= lasts[i]:
            cuts[i].append(offset - int(firsts[i]))
    if not cuts:
        return
    parsed, marks = doc.has_annotation("DEP"), dict(zip(firsts, doc.to_array(SENT_START), strict=True))
    groups = {
        key: [(span.start_char, span.end_char, span.label, span.kb_id, span.id) for span in group]
        for key, group in doc.spans.items()
    }
    with doc.retokenize() as retokenizer:
        for i, places in cuts.items():
            token = doc[i]
            pieces = [token.text[start:end] for start, end in pairwise([0, *places, len(token)])]
            head = (token, 0) if token.head == token else token.head
            attrs: dict = {"DEP": [token.dep_] + ["dep"] * len(places)} if parsed else {}
            retokenizer.split(token, pieces, heads=[head] + [(token, 0)] * len(places), attrs=attrs)
    # Splitting recomputes the sentence starts from the parse, even if there is none, and skips span groups.
    if not parsed:
        starts = np.array([marks.get(first, 0) for first in _token_edges(doc, "start")], dtype=np.uint64)
        for token, start in zip(doc, starts.view(np.int64).tolist(), strict=True):
            token.is_sent_start = None if start == 0 else start == 1
    for key, spans in groups.items():
        moved = (doc.char_span(a, b, label, kb_id, span_id=id_) for a, b, label, kb_id, id_ in spans)
        old = doc.spans[key]
        doc.spans[key] = SpanGroup(doc, name=old.name, attrs=old.attrs, spans=list(filter(None, moved)))


def split_off_invisible(doc: Doc, fragments: Iterable[tuple[int, int]]) -> None:
    """Cut tokens where only invisible characters lie between a fragment's edge and its token's."""
    cuts = []
    for start, end in fragments:
        span = doc.char_span(start, end, alignment_mode="expand")
        assert span is not None
        if (span.start_char, span.end_char) != (start, end):
            text, first = span.text, span.start_char
            margins = (start, text[: max(0, start - first)]), (end, text[end - first :])
            cuts += [edge for edge, margin in margins if margin and not visible(margin)]
    if cuts:
        split_tokens(doc, cuts)


for _side, _name in EXTENSIONS.items():
    if not Doc.has_extension(_name):
        Doc.set_extension(_name, getter=partial(_get, side=_side), setter=partial(_set, side=_side))
