"""Which parts of a Doc the second stage rereads, and joining its opinion to the first's."""

from collections.abc import Iterator
from typing import NamedTuple

from spacy.tokens import Doc, Span

from ..candidates import Candidates
from ..doubt import doubt
from ..entities import Entity


class Dispute(NamedTuple):
    """Candidates that overlap one another: their characters, the tokens around them, and their doubt."""

    start: int
    end: int
    tokens: range
    doubt: float


def _rivals(candidates: Candidates) -> Iterator[list[Entity]]:
    group: list[Entity] = []
    end = 0
    for entity in sorted(candidates):
        if group and entity.start >= end:
            yield group
            group = []
        group.append(entity)
        end = max(end, entity.end)
    if group:
        yield group


def find_disputes(doc: Doc, candidates: Candidates, context: int) -> list[Dispute]:
    """In text order, each with `context` tokens on either side."""
    disputes = []
    for group in _rivals(candidates):
        start, end = group[0].start, max(entity.end for entity in group)
        span = doc.char_span(start, end, alignment_mode="expand")
        assert span is not None
        tokens = range(max(0, span.start - context), min(len(doc), span.end + context))
        disputes.append(Dispute(start, end, tokens, doubt((candidates[each] for each in group), len(tokens))))
    return disputes


def choose_excerpts(doc: Doc, disputes: list[Dispute], threshold: float) -> list[Span]:
    """The tokens around each dispute whose doubt reaches the threshold. 0 gives the whole Doc."""
    if not threshold:
        return [doc[:]] if len(doc) else []
    excerpts: list[Span] = []
    for dispute in disputes:
        if dispute.doubt >= threshold:
            start = dispute.tokens.start
            if excerpts and start <= excerpts[-1].end:
                start = excerpts.pop().start
            excerpts.append(doc[start : dispute.tokens.stop])
    return excerpts


def _trusted(excerpt: Span, margin: int) -> tuple[int, int]:
    """The characters that are `margin` tokens or more from where the excerpt was cut out of its Doc."""
    start = excerpt.start + margin * (excerpt.start > 0)
    stop = excerpt.end - margin * (excerpt.end < len(excerpt.doc))
    inner = excerpt.doc[start:stop]
    return inner.start_char, inner.end_char


def join_opinions(
    first: Candidates, reread: list[tuple[Span, Candidates]], *, margin: int, weight: float
) -> Candidates:
    """Where the second stage read a span with enough context, it gets `weight` of the say.

    reread: each excerpt, in text order, with the second stage's candidates by offsets in the excerpt.
    """
    joined = dict(first)
    waiting = sorted(first, reverse=True)
    for excerpt, second in reread:
        start, end = _trusted(excerpt, margin)
        while waiting and waiting[-1].start < end:
            entity = waiting.pop()
            if start <= entity.start and entity.end <= end:
                joined[entity] *= 1 - weight
        for local, probability in second.items():
            fragments = tuple((a + excerpt.start_char, b + excerpt.start_char) for a, b in local.fragments)
            entity = Entity(fragments, local.label)
            if start <= entity.start and entity.end <= end:
                joined[entity] = joined.get(entity, 0.0) + weight * probability
    return joined
