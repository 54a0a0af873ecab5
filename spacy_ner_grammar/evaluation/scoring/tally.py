"""Kept only until its last caller uses bootstrap.py."""  # MOVED

from collections.abc import Hashable
from typing import Any

import numpy as np

METRICS = ("precision", "recall", "f1")
N_RESAMPLES = 1000
SEED = 0


class Tally:
    """Items in named groups, each item being gold, predicted or both."""

    def __init__(self, n_sentences: int) -> None:
        self.n_sentences = n_sentences
        self.groups: dict[Hashable, int] = {}
        self.sentences: list[int] = []
        self.cells: list[int] = []

    def add(self, sentence: int, group: Hashable, *, gold: bool, predicted: bool) -> None:
        outcome = 0 if gold and predicted else 1 if gold else 2
        self.sentences.append(sentence)
        self.cells.append(3 * self.groups.setdefault(group, len(self.groups)) + outcome)


class Scores:
    """A tally's scores, on the corpus and on resamples of its sentences that all groups share."""

    def __init__(self, tally: Tally) -> None:
        self.groups = tally.groups
        n = tally.n_sentences
        sentences, cells = np.array(tally.sentences, dtype=np.intp), np.array(tally.cells, dtype=np.intp)
        # One more group than the tally has stays empty, and stands for those that it never met.
        width = 3 * (len(self.groups) + 1)
        rows = [np.bincount(cells, minlength=width)]
        random = np.random.default_rng(SEED)
        for _ in range(N_RESAMPLES if n > 1 else 0):
            weights = np.bincount(random.integers(n, size=n), minlength=n)
            rows.append(np.bincount(cells, weights[sentences], minlength=width))
        self.counts = np.array(rows, dtype=float).reshape(len(rows), -1, 3)

    def score(self, group: Hashable) -> dict[str, Any]:
        correct, missed, spurious = map(int, self.counts[0, self.groups.get(group, -1)])
        counts = {"gold": correct + missed, "predicted": correct + spurious, "correct": correct}
        return _summary(self._metrics(group)) | counts

    def difference(self, group: Hashable, other: Hashable) -> dict[str, Any]:
        """`group` minus `other`, paired by sentence."""
        return _summary(np.nan_to_num(self._metrics(group)) - np.nan_to_num(self._metrics(other)))

    def _metrics(self, group: Hashable) -> np.ndarray:
        """Shape (metric, 1 + resamples), the corpus itself first. NaN where there is nothing to divide by."""
        correct, missed, spurious = self.counts[:, self.groups.get(group, -1)].T
        gold, predicted = correct + missed, correct + spurious
        with np.errstate(invalid="ignore"):
            return np.array([correct / predicted, correct / gold, 2 * correct / (gold + predicted)])


def _summary(metrics: np.ndarray) -> dict[str, Any]:
    values, intervals = {}, {}
    for name, row in zip(METRICS, metrics, strict=True):
        resampled = row[1:][~np.isnan(row[1:])]
        values[name] = float(np.nan_to_num(row[0]))
        intervals[name] = np.percentile(resampled, [2.5, 97.5]).tolist() if len(resampled) else None
    return {**values, "intervals": intervals}
