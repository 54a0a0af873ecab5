"""Mistakes in their sentences, as runs of plain text for the page to mark up."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from itertools import pairwise
from typing import NamedTuple

from ...runtime.entities import Entity
from ..gold import Sentence
from ..scoring.mistakes import Mistake

CONTEXT_CHARS = 120
MAX_OF_A_SORT = 500


class Piece(NamedTuple):
    """A run of text, in the entity at fault or in another, and the labels of those that end with it."""

    text: str
    at_fault: bool
    in_other: bool
    fault_label: str | None
    other_labels: list[str]


class Excerpt(NamedTuple):
    mistake: Mistake
    gold: list[Piece]
    predicted: list[Piece]
    cut_before: bool
    cut_after: bool


def most_telling(mistakes: list[Mistake], group: Callable[[Mistake], Hashable]) -> list[Mistake]:
    """The most confident first, and those with no score last, in the order of the data.

    Each `group` has a limit of its own, so that frequent mistakes do not crowd out rare ones.
    """
    counts: Counter[Hashable] = Counter()
    kept = []
    for mistake in sorted(mistakes, key=lambda m: 1 if m.score is None else -m.score):
        counts[group(mistake)] += 1
        if counts[group(mistake)] <= MAX_OF_A_SORT:
            kept.append(mistake)
    return kept


def excerpts(mistakes: list[Mistake]) -> list[Excerpt]:
    """Each of one pipeline's mistakes, with the words around it."""
    predicted: dict[int, list[Entity]] = {}
    found = []
    for mistake in mistakes:
        number = mistake.prediction.sentence.number
        if number not in predicted:
            predicted[number] = sorted(mistake.prediction.entities)
        found.append(excerpt(mistake, predicted[number]))
    return found


def excerpt(mistake: Mistake, predicted: list[Entity]) -> Excerpt:
    """`predicted` are the entities to show beside the gold, in order."""
    sentence, text = mistake.prediction.sentence, mistake.prediction.text
    start, end = _window(sentence, [e for e in (mistake.gold, mistake.predicted) if e is not None])
    return Excerpt(
        mistake,
        _pieces(text, start, end, sentence.entities, mistake.gold),
        _pieces(text, start, end, predicted, mistake.predicted),
        cut_before=start > 0,
        cut_after=end < len(text),
    )


def _window(sentence: Sentence, entities: list[Entity]) -> tuple[int, int]:
    """The entities and the whole tokens near them."""
    start, end = min(entity.start for entity in entities), max(entity.end for entity in entities)
    near = sentence.tokens_under(start - CONTEXT_CHARS, end + CONTEXT_CHARS)
    starts = [sentence.starts[i] for i in near if sentence.starts[i] >= start - CONTEXT_CHARS]
    ends = [sentence.ends[i] for i in near if sentence.ends[i] <= end + CONTEXT_CHARS]
    return min([start, *starts]), max([end, *ends])


def _pieces(text: str, start: int, end: int, entities: list[Entity], fault: Entity | None) -> list[Piece]:
    """`entities` are sorted, and include `fault`."""
    first, last = (bisect_left(entities, offset, key=lambda e: e.start) for offset in (start, end))
    opened: Counter[int] = Counter()
    labels: defaultdict[int, list[str]] = defaultdict(list)
    for entity in entities[first:last]:
        if entity != fault and entity.end <= end:
            opened.update(a for a, _ in entity.fragments)
            opened.subtract(b for _, b in entity.fragments)
            labels[entity.end].insert(0, entity.label)
    fragments = fault.fragments if fault else ()
    pieces, n_open = [], 0
    for left, right in pairwise(sorted({start, end, *opened}.union(*fragments))):
        n_open += opened[left]
        at_fault = any(a <= left < b for a, b in fragments)
        label = fault.label if fault and right == fault.end else None
        pieces.append(Piece(text[left:right], at_fault, n_open > 0, label, labels[right]))
    return pieces
