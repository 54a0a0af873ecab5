"""95% confidence intervals for precision, recall and F1, from resampling sentences with replacement.

`estimate_f1` and `estimate_f1_gain` serve for one figure. `Tally` and `Bootstrap` score many groups of
entities at once. Every score sees the same resamples, so any difference between two is a paired one.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from ..runtime.scoring import METRICS, Counts, metrics

N_RESAMPLES = 1000
SEED = 0


class Metrics(TypedDict):
    """Fractions, and the [low, high] interval of each. An interval is None if it cannot be estimated."""

    precision: float
    recall: float
    f1: float
    intervals: dict[str, list[float] | None]


class Score(Metrics):
    """The metrics of a group of entities, with the counts that they come from."""

    gold: int
    predicted: int
    correct: int


class Tally:
    """Counts for each sentence and each group of entities, such as a label. Only nonzero ones are stored."""

    def __init__(self, n_sentences: int) -> None:
        self.n_sentences = n_sentences
        self.groups: dict[Hashable, int] = {}
        self.entries: list[tuple[int, int, int]] = []
        """A sentence's index, a column and a count. Each group has three columns, as `Counts` has."""

    def add(self, sentence: int, group: Hashable, counts: Counts) -> None:
        """Add to a group's counts in the sentence with this index."""
        if any(counts):
            first = 3 * self.groups.setdefault(group, len(self.groups))
            self.entries += [(sentence, first + i, count) for i, count in enumerate(counts) if count]


class Bootstrap:
    """The scores of a tally's groups. A group that the tally never met has counts of zero."""

    def __init__(self, tally: Tally) -> None:
        self.groups = tally.groups
        n = tally.n_sentences
        sentences, columns, counts = np.array(tally.entries, dtype=np.intp).reshape(-1, 3).T.copy()
        width = 3 * (len(self.groups) + 1)  # The last group stays empty.
        rows = [np.bincount(columns, counts, minlength=width)]
        random = np.random.default_rng(SEED)
        for _ in range(N_RESAMPLES if n > 1 else 0):
            times_drawn = np.bincount(random.integers(n, size=n), minlength=n)
            rows.append(np.bincount(columns, counts * times_drawn[sentences], minlength=width))
        # (group, 3, 1 + resamples), with the corpus itself before its resamples.
        self._counts = np.array(rows).T.reshape(-1, 3, len(rows))

    def score(self, group: Hashable) -> Score:
        """A group's metrics and counts. A resample with nothing to divide by is left out of an interval."""
        counts = self._counts[self.groups.get(group, -1)]
        correct, predicted, gold = map(int, counts[:, 0])
        return {**_summarise(metrics(counts)), "gold": gold, "predicted": predicted, "correct": correct}

    def difference(self, group: Hashable, other: Hashable) -> Metrics:
        """The metrics of `group` minus those of `other`."""
        first, second = (metrics(self._counts[self.groups.get(name, -1)]) for name in (group, other))
        return _summarise(np.nan_to_num(first) - np.nan_to_num(second))


def _summarise(values: np.ndarray) -> Metrics:
    """`values` has the shape (metric, 1 + resamples)."""
    intervals = {}
    for name, resampled in zip(METRICS, values[:, 1:], strict=True):
        defined = resampled[~np.isnan(resampled)]
        intervals[name] = np.percentile(defined, [2.5, 97.5]).tolist() if len(defined) else None
    precision, recall, f1 = np.nan_to_num(values[:, 0]).tolist()
    return {"precision": precision, "recall": recall, "f1": f1, "intervals": intervals}


class Estimate(NamedTuple):
    """A fraction and its 95% interval. It prints in percent, as in `81.2 [78.9, 83.4]`."""

    value: float
    low: float
    high: float

    def __format__(self, sign: str) -> str:
        """With the format `+`, positive numbers have a sign too."""
        value, low, high = (f"{100 * number:{sign}z.1f}" for number in self)
        return f"{value} [{low}, {high}]"

    def __str__(self) -> str:
        return format(self)


def estimate_f1(counts: Sequence[Counts]) -> Estimate:
    """The F1 of a corpus, from the counts of each sentence. One sentence gives the interval 0 to 1."""
    score = _bootstrap(counts).score(0)
    return Estimate(score["f1"], *score["intervals"]["f1"] or (0.0, 1.0))


def estimate_f1_gain(counts: Sequence[Counts], baseline: Sequence[Counts]) -> Estimate:
    """How much higher F1 is than the baseline's, from the counts of the same sentences in the same order.

    The gain is beyond noise if `low > 0`, and the loss if `high < 0`. One sentence shows neither.
    """
    difference = _bootstrap(counts, baseline).difference(0, 1)
    return Estimate(difference["f1"], *difference["intervals"]["f1"] or (-1.0, 1.0))


def _bootstrap(*systems: Sequence[Counts]) -> Bootstrap:
    """The groups are the systems' indices."""
    tally = Tally(len(systems[0]))
    for sentence, row in enumerate(zip(*systems, strict=True)):
        for system, counts in enumerate(row):
            tally.add(sentence, system, counts)
    return Bootstrap(tally)
