"""Two pipelines on the same sentences: their paired difference, and the mistakes that only one makes."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from ..predicting import Prediction, Run
from .mistakes import Mistake, find_mistakes
from .tally import Scores, Tally


class Changes(NamedTuple):
    """`fixed` are mistakes of the second pipeline alone, and `broke` those of the first alone."""

    fixed: list[Mistake]
    broke: list[Mistake]


def paired_scores(run: Run, other: Run) -> dict[str, Any]:
    """The scores of `other`, and those of `run` minus them, in all and for each label."""
    tally = Tally(len(run.predictions))
    labels = set()
    for side, predictions in ("first", run.predictions), ("second", other.predictions):
        for index, prediction in enumerate(predictions):
            gold = set(prediction.sentence.entities)
            for entity in gold.union(prediction.entities):
                labels.add(entity.label)
                for group in side, (side, entity.label):
                    tally.add(index, group, gold=entity in gold, predicted=entity in prediction.entities)
    scores = Scores(tally)

    def pair(first: Hashable, second: Hashable) -> dict[str, Any]:
        return {"other": scores.score(second), "difference": scores.difference(first, second)}

    by_label = {label: pair(("first", label), ("second", label)) for label in sorted(labels)}
    return pair("first", "second") | {"by_label": by_label}


def find_changes(run: Run, other: Run) -> Changes:
    """What going from `other` to `run` fixed, and what it broke."""
    changes = Changes([], [])
    for first, second in zip(run.predictions, other.predictions, strict=True):
        changes.fixed.extend(mistake for mistake in find_mistakes(second) if _avoids(first, mistake))
        changes.broke.extend(mistake for mistake in find_mistakes(first) if _avoids(second, mistake))
    return changes


def _avoids(prediction: Prediction, mistake: Mistake) -> bool:
    """To get the same gold entity wrong in another way is not to avoid the mistake."""
    if mistake.gold is None:
        return mistake.predicted not in prediction.entities
    return mistake.gold in prediction.entities
