"""The mistakes in a prediction, and those that only one of two pipelines makes.

Overlaps are found in one sweep, in time linear in the text and the number of overlaps.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..runtime.entities import Entity
from .predicting import Prediction, Run

KINDS = ("missed", "spurious", "wrong_label", "wrong_boundary")


class Mistake(NamedTuple):
    """A gold entity that was not found, a wrong prediction, or a pair of them that overlap."""

    kind: str
    gold: Entity | None
    predicted: Entity | None
    prediction: Prediction

    @property
    def score(self) -> float | None:
        """The predicted entity's probability, if it has one."""
        return None if self.predicted is None else self.prediction.entities[self.predicted]

    @property
    def entity(self) -> Entity:
        """The gold entity, or else the predicted one."""
        return next(entity for entity in (self.gold, self.predicted) if entity is not None)

    @property
    def key(self) -> tuple[int, Entity | None, Entity | None]:
        """What tells it from the pipeline's other mistakes."""
        return self.prediction.sentence.number, self.gold, self.predicted

    @property
    def cell(self) -> tuple[str, str | None, str | None]:
        """Its place in the confusion matrix: the kind, the gold label and the predicted label."""
        gold, predicted = (None if entity is None else entity.label for entity in (self.gold, self.predicted))
        return self.kind, gold, predicted


def find_mistakes(prediction: Prediction) -> list[Mistake]:
    """Every entity that is not correct is in exactly one mistake."""
    gold = set(prediction.sentence.entities).difference(prediction.entities)
    predicted = set(prediction.entities).difference(prediction.sentence.entities)
    mistakes = []
    for wanted, found in sorted(_overlapping(gold, predicted), key=lambda pair: _distance(*pair)):
        if wanted in gold and found in predicted:
            gold.remove(wanted)
            predicted.remove(found)
            kind = "wrong_label" if wanted.fragments == found.fragments else "wrong_boundary"
            mistakes.append(Mistake(kind, wanted, found, prediction))
    mistakes += [Mistake("missed", entity, None, prediction) for entity in sorted(gold)]
    mistakes += [Mistake("spurious", None, entity, prediction) for entity in sorted(predicted)]
    return mistakes


def _distance(gold: Entity, predicted: Entity) -> tuple[bool, bool, float]:
    """Pairs with the same boundaries come first, then those with the same label, by how much they overlap."""
    overlap = _shared(gold, predicted) / (_size(gold) + _size(predicted))
    return gold.fragments != predicted.fragments, gold.label != predicted.label, -overlap


class Changes(NamedTuple):
    """`fixed` are mistakes of the second pipeline alone, and `broke` those of the first alone."""

    fixed: list[Mistake]
    broke: list[Mistake]


def find_changes(run: Run, other: Run) -> Changes:
    """What going from `other` to `run` fixed, and what it broke."""
    changes = Changes([], [])
    for first, second in zip(run.predictions, other.predictions, strict=True):
        changes.fixed.extend(_mistakes_avoided(second, by=first))
        changes.broke.extend(_mistakes_avoided(first, by=second))
    return changes


def _mistakes_avoided(prediction: Prediction, by: Prediction) -> Iterator[Mistake]:
    """To get the same words wrong in another way, with another label or edge, is not to avoid a mistake."""
    gold = prediction.sentence.entities
    wrong, wrong_too = set(prediction.entities).difference(gold), set(by.entities).difference(gold)
    repeated = wrong_too.union(entity for entity, _ in _overlapping(wrong - wrong_too, wrong_too - wrong))
    for mistake in find_mistakes(prediction):
        if mistake.gold in by.entities if mistake.gold else mistake.predicted not in repeated:
            yield mistake


def depths(entities: Iterable[Entity], outer: set[Entity]) -> dict[Entity, int]:
    """For `entities` and `outer`, the longest chain of ever longer `outer` entities around each."""
    result: dict[Entity, int] = {}
    for entity, others in _sweep(outer.union(entities)):
        around = (o for o in others if o in outer and _size(o) > _size(entity) == _shared(o, entity))
        result[entity] = max((result[other] + 1 for other in around), default=0)
    return result


def _overlapping(first: set[Entity], second: set[Entity]) -> list[tuple[Entity, Entity]]:
    """Each pair of an entity of `first` and one of `second` that overlap. No entity may be in both."""
    return [
        (entity, other) if entity in first else (other, entity)
        for entity, others in _sweep(first | second)
        for other in others
        if (entity in first) != (other in first) and _shared(entity, other)
    ]


def _sweep(entities: Iterable[Entity]) -> Iterator[tuple[Entity, list[Entity]]]:
    """Each entity, after any that contain it, with the earlier ones that reach past its start."""
    open_: list[Entity] = []
    for entity in sorted(entities, key=lambda e: (e.start, -e.end, -_size(e), e)):
        open_ = [other for other in open_ if other.end > entity.start]
        yield entity, open_
        open_.append(entity)


def _size(entity: Entity) -> int:
    return sum(end - start for start, end in entity.fragments)


def _shared(first: Entity, second: Entity) -> int:
    """How many characters are in both."""
    return sum(max(0, min(b, d) - max(a, c)) for a, b in first.fragments for c, d in second.fragments)
