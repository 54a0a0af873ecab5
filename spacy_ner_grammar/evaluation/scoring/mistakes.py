"""Pairing the gold entities that were not found with the predictions that were wrong."""

from typing import NamedTuple

from ...runtime.entities import Entity
from ..predicting import Prediction
from .overlaps import shared, size, sweep

KINDS = ("missed", "spurious", "wrong_label", "wrong_boundary")


class Mistake(NamedTuple):
    kind: str
    gold: Entity | None
    predicted: Entity | None
    prediction: Prediction

    @property
    def score(self) -> float | None:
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
    pairs = [
        (entity, other) if entity in gold else (other, entity)
        for entity, others in sweep(gold | predicted)
        for other in others
        if (entity in gold) != (other in gold) and shared(entity, other)
    ]
    mistakes = []
    for wanted, found in sorted(pairs, key=lambda pair: _distance(*pair)):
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
    overlap = shared(gold, predicted) / (size(gold) + size(predicted))
    return gold.fragments != predicted.fragments, gold.label != predicted.label, -overlap
