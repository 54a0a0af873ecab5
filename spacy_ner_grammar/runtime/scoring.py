"""The one scorer: strict precision, recall and F1.

A predicted entity is correct if a gold entity has the same characters and the same label. Gold that the
pipeline's tokens cannot reach therefore counts as missed, where spaCy's own scorer may leave it out.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .entities import Entity

METRICS = ("precision", "recall", "f1")
SpacyScores = dict[str, float | dict[str, dict[str, float]] | None]


def metrics(counts: ArrayLike) -> np.ndarray:
    """Turn the correct, predicted and gold counts on the first axis into precision, recall and F1.

    A result is NaN where there is nothing to divide by.
    """
    correct, predicted, gold = np.asarray(counts, dtype=float)
    with np.errstate(invalid="ignore"):
        return np.array([correct / predicted, correct / gold, 2 * correct / (predicted + gold)])


class Counts(NamedTuple):
    """How many entities are correct, predicted and gold. A score with nothing to divide by is 0."""

    correct: int = 0
    predicted: int = 0
    gold: int = 0

    @classmethod
    def of(cls, predicted: Iterable[Hashable], gold: Iterable[Hashable]) -> "Counts":
        """Count one text's entities, or any other items that are correct when they are equal."""
        found, wanted = set(predicted), set(gold)
        return cls(len(found & wanted), len(found), len(wanted))

    @classmethod
    def total(cls, counts: Iterable["Counts"]) -> "Counts":
        """Add up the counts of several texts or labels."""
        return cls(*map(sum, zip(*counts, strict=True)))

    @property
    def precision(self) -> float:
        """The share of the predicted entities that are correct."""
        return float(metrics(self)[0]) if self.correct else 0.0

    @property
    def recall(self) -> float:
        """The share of the gold entities that were found."""
        return float(metrics(self)[1]) if self.correct else 0.0

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return float(metrics(self)[2]) if self.correct else 0.0


def spacy_scores(prefix: str, pairs: Iterable[tuple[Iterable[Entity], Iterable[Entity]]]) -> SpacyScores:
    """Score the (predicted, gold) entities of each text, and report as spaCy's components do.

    With the prefix "ents", the keys are `ents_p`, `ents_r`, `ents_f` and `ents_per_type`. As in spaCy,
    each is None if there is no entity on either side.
    """
    correct, predicted, gold = Counter[str](), Counter[str](), Counter[str]()
    for found, wanted in ((set(found), set(wanted)) for found, wanted in pairs):
        correct.update(entity.label for entity in found & wanted)
        predicted.update(entity.label for entity in found)
        gold.update(entity.label for entity in wanted)
    by_label = {
        label: Counts(correct[label], predicted[label], gold[label]) for label in sorted(predicted | gold)
    }
    overall = _prf(Counts.total(by_label.values()))
    scores: SpacyScores = {f"{prefix}_{key}": value for key, value in overall.items()}
    scores[f"{prefix}_per_type"] = {label: _prf(counts) for label, counts in by_label.items()}
    return scores if by_label else dict.fromkeys(scores)


def _prf(counts: Counts) -> dict[str, float]:
    return {"p": counts.precision, "r": counts.recall, "f": counts.f1}
