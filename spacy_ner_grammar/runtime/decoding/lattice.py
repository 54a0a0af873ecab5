"""The CRF's dynamic programs, over a whole batch at once.

They run in NumPy on the CPU: each step is a few tiny operations, for which torch's overhead is several
times the work.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np

from .tags import OUTSIDE
from .transitions import Transitions

# No allowed tag falls further than this below a unit's best, so the scaled recursions cannot underflow.
FLOOR = -80.0
_MOST_LEFT = 0.49
_SURE = 0.999


class Lattice:
    """All tag sequences of a batch. A score of minus infinity forbids a tag or a transition.

    emissions: (n_units, n_tags), sequences laid end to end. lengths: (n_sequences,).
    start, end: (n_tags,).
    """

    def __init__(
        self,
        emissions: np.ndarray,
        lengths: np.ndarray,
        transitions: Transitions,
        start: np.ndarray,
        end: np.ndarray,
    ) -> None:
        lengths = np.asarray(lengths)
        self.last = lengths.cumsum() - 1
        self.first = self.last - lengths + 1
        scores = emissions.astype(np.float64)
        scores[self.first] += start
        scores[self.last] += end
        self._peaks = scores.max(axis=1, keepdims=True)
        scores -= self._peaks
        self._scores = scores
        self._transitions = transitions
        # Rows sorted by position, then longest sequence first: each step is then one contiguous slice.
        position = np.arange(len(scores)) - self.first.repeat(lengths)
        self._order = np.lexsort((-lengths.repeat(lengths), position))
        self._unsort = self._order.argsort()
        bounds = [0, *np.bincount(position).cumsum().tolist()]
        self._steps = [
            (slice(before, before + end - begin), slice(begin, end))
            for (before, begin), (_, end) in pairwise(pairwise(bounds))
        ]

    def best_tags_with_marginals(self) -> np.ndarray:
        """What `best_tags` gives, at far less cost where the marginals are wanted anyway.

        Units that are surely outside cut the sequences into runs. If a run's likeliest tags together leave
        less than half the probability, none can beat them, so Viterbi is needed only for the other runs.
        """
        marginals = self.marginals()
        tags = marginals.argmax(axis=1)
        left = 1 - marginals[np.arange(len(tags)), tags]
        if left.sum() < _MOST_LEFT:
            return tags
        rows = (marginals[:, OUTSIDE] < _SURE).nonzero()[0]
        is_first = np.zeros(len(tags) + 1, dtype=bool)
        is_first[self.first] = is_first[-1] = True
        opens = np.concatenate([[True], rows[1:] > rows[:-1] + 1])[: len(rows)] | is_first[rows]
        run = opens.cumsum() - 1
        doubtful = np.bincount(run, left[rows]) > _MOST_LEFT
        if doubtful.any():
            rows, lengths = rows[doubtful[run]], np.bincount(run)[doubtful]
            tags[rows] = self._between_outside(rows, lengths, is_first).best_tags()
        return tags

    def _between_outside(self, rows: np.ndarray, lengths: np.ndarray, is_first: np.ndarray) -> "Lattice":
        """The lattice of runs of these rows, where the unit on either side of a run, if any, is outside."""
        lasts = lengths.cumsum() - 1
        firsts = lasts - lengths + 1
        scores = self._scores[rows]
        scores[firsts[~is_first[rows[firsts]]]] += self._transitions.scores[OUTSIDE]
        scores[lasts[~is_first[rows[lasts] + 1]]] += self._transitions.scores[:, OUTSIDE]
        nothing = np.zeros(scores.shape[1])
        return Lattice(scores, lengths, self._transitions, nothing, nothing)

    def best_tags(self) -> np.ndarray:
        """Viterbi: the best sequences' tags, (n_units,)."""
        best = self._scores[self._order]
        for before, now in self._steps:
            best[now] += self._transitions.best_arrivals(best[before])
        tags = best.argmax(axis=1)
        into = self._transitions.scores.T
        for before, now in reversed(self._steps):
            tags[before] = (best[before] + into[tags[now]]).argmax(axis=1)
        return tags[self._unsort]

    @cached_property
    def _sweeps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Scaled forward-backward: alpha, beta, the scales, and emission times beta over the scale."""
        scores = self._scores[self._order]
        weights = np.exp(np.maximum(scores, FLOOR, out=scores, where=np.isfinite(scores)))
        alpha = weights.copy()
        scales = alpha.sum(axis=1, keepdims=True)
        alpha /= scales
        for before, now in self._steps:
            step = alpha[before].dot(self._transitions.weights)
            step *= weights[now]
            np.divide(step, np.add.reduce(step, axis=1, keepdims=True, out=scales[now]), out=alpha[now])
        weights /= scales
        beta = np.ones_like(alpha)
        backwards = self._transitions.weights.T
        for before, now in reversed(self._steps):
            (weights[now] * beta[now]).dot(backwards, out=beta[before])
        weights *= beta
        rows = self._unsort
        return alpha.take(rows, 0), beta.take(rows, 0), scales.take(rows, 0), weights.take(rows, 0)

    def log_partition(self) -> float:
        """The log of the summed weight of all sequences, added up over the batch."""
        return float(np.log(self._sweeps[2]).sum() + self._peaks.sum())

    def marginals(self) -> np.ndarray:
        """Each tag's probability at each unit, (n_units, n_tags)."""
        return self._marginals

    @cached_property
    def _marginals(self) -> np.ndarray:
        return self._sweeps[0] * self._sweeps[1]

    def transition_counts(self) -> np.ndarray:
        """How often each transition is expected in the batch, (n_tags, n_tags)."""
        alpha, _, _, onward = self._sweeps
        rows = np.delete(np.arange(len(alpha)), self.last)
        return self._transitions.weights * (alpha[rows].T @ onward[rows + 1])

    def next_probability(self, rows: np.ndarray, tags: np.ndarray, next_tags: np.ndarray) -> np.ndarray:
        """P(the next unit takes next_tags[i] | unit rows[i] takes tags[i]); zero at a sequence's end."""
        _, beta, _, onward = self._sweeps
        inner = self.last[self.last.searchsorted(rows)] != rows
        weight = self._transitions.weights[tags, next_tags] * onward[rows + inner, next_tags] * inner
        return np.divide(weight, beta[rows, tags], out=weight, where=weight > 0)
