"""An entity in its sentence, as runs of plain text for the page to mark up."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...runtime.entities import Entity
from ..gold import Sentence
from ..mistakes import Mistake
from ..suspects import Suspect

CONTEXT_CHARS = 120


class Piece(NamedTuple):
    """A run of text, in the entity at fault or in another, and the labels of those that end with it."""

    text: str
    at_fault: bool
    in_other: bool
    fault_label: str | None
    other_labels: list[str]


class Excerpt(NamedTuple):
    """The same words twice, with the gold's entities and with the predicted or suggested ones."""

    gold: list[Piece]
    predicted: list[Piece]
    cut_before: bool
    cut_after: bool


class _Entities:
    """A sentence's entities, arranged so that those near a place are found quickly in a long text."""

    def __init__(self, entities: Iterable[Entity]) -> None:
        self._sorted = sorted(entities)
        self._reach = list(accumulate((entity.end for entity in self._sorted), max))

    def near(self, start: int, end: int) -> list[Entity]:
        """At least those that overlap these characters."""
        stop = bisect_left(self._sorted, end, key=lambda entity: entity.start)
        return self._sorted[bisect_right(self._reach, start) : stop]


def mistake_excerpts(mistakes: list[Mistake]) -> Iterator[tuple[Mistake, Excerpt]]:
    """Each of one pipeline's mistakes, with the words around it."""
    predictions = {mistake.prediction.sentence.number: mistake.prediction for mistake in mistakes}
    gold = {number: _Entities(each.sentence.entities) for number, each in predictions.items()}
    predicted = {number: _Entities(each.entities) for number, each in predictions.items()}
    for mistake in mistakes:
        sentence, text = mistake.prediction.sentence, mistake.prediction.text
        start, end = _window(sentence, mistake.gold, mistake.predicted)
        left = _pieces(text, start, end, gold[sentence.number].near(start, end), mistake.gold)
        right = _pieces(text, start, end, predicted[sentence.number].near(start, end), mistake.predicted)
        yield mistake, Excerpt(left, right, cut_before=start > 0, cut_after=end < len(text))


def suspect_excerpts(suspects: list[Suspect], sentences: list[Sentence]) -> Iterator[tuple[Suspect, Excerpt]]:
    """Each suspect with the words around it, as they are annotated and with that one change made."""
    gold = {number: _Entities(sentences[number - 1].entities) for number in {s.sentence for s in suspects}}
    for suspect in suspects:
        start, end = _window(sentences[suspect.sentence - 1], suspect.annotated, suspect.suggested)
        others = [entity for entity in gold[suspect.sentence].near(start, end) if entity != suspect.annotated]
        left = _pieces(suspect.text, start, end, others, suspect.annotated)
        right = _pieces(suspect.text, start, end, others, suspect.suggested)
        yield suspect, Excerpt(left, right, cut_before=start > 0, cut_after=end < len(suspect.text))


def _window(sentence: Sentence, *at_fault: Entity | None) -> tuple[int, int]:
    """The entities and the whole tokens near them."""
    entities = [entity for entity in at_fault if entity]
    start, end = min(entity.start for entity in entities), max(entity.end for entity in entities)
    near = sentence.tokens_under(start - CONTEXT_CHARS, end + CONTEXT_CHARS)
    starts = [sentence.starts[i] for i in near if sentence.starts[i] >= start - CONTEXT_CHARS]
    ends = [sentence.ends[i] for i in near if sentence.ends[i] <= end + CONTEXT_CHARS]
    return min([start, *starts]), max([end, *ends])


def _pieces(text: str, start: int, end: int, entities: list[Entity], fault: Entity | None) -> list[Piece]:
    """Cut the text from `start` to `end` at each entity's edges. One that goes further is marked in part."""
    opened: Counter[int] = Counter()
    labels: defaultdict[int, list[str]] = defaultdict(list)
    for entity in entities:
        shown = [(max(a, start), min(b, end)) for a, b in entity.fragments if a < end and start < b]
        if shown and entity != fault:
            opened.update(a for a, _ in shown)
            opened.subtract(b for _, b in shown)
            labels[shown[-1][1]].insert(0, entity.label)
    fragments = fault.fragments if fault else ()
    pieces, n_open = [], 0
    for left, right in pairwise(sorted({start, end, *opened}.union(*fragments))):
        n_open += opened[left]
        at_fault = any(a <= left < b for a, b in fragments)
        label = fault.label if fault and right == fault.end else None
        pieces.append(Piece(text[left:right], at_fault, n_open > 0, label, labels[right]))
    return pieces
