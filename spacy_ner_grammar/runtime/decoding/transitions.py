"""A CRF's scores for one tag after another, in the forms that its dynamic programs read."""

from functools import cached_property

import numpy as np

from .tags import TagScheme


class Transitions:
    """scores: (n_tags, n_tags), from row to column. What the scheme forbids becomes minus infinity."""

    def __init__(self, scheme: TagScheme, scores: np.ndarray) -> None:
        self.scheme = scheme
        self.scores = np.where(scheme.can_follow, scores, -np.inf).astype(np.float64)
        self.weights = np.exp(self.scores)
        self._closing, self._opening = scheme.can_end.nonzero()[0], scheme.can_start.nonzero()[0]

    @cached_property
    def _between(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores from each tag that can end to each that can start, and each row's least and greatest."""
        scores = self.scores[np.ix_(self._closing, self._opening)]
        return scores, scores.min(axis=1), scores.max(axis=1)

    def best_arrivals(self, best: np.ndarray) -> np.ndarray:
        """Viterbi's step: for each tag, the highest sum of an earlier tag's `best` and their transition.

        Both are (n_sequences, n_tags). Trying every pair of tags would be quadratic in the labels.
        """
        scheme = self.scheme
        arrivals = np.empty_like(best)
        arrivals[:, self._opening] = self._best_openings(best[:, self._closing])
        # Within an entity, a tag can follow only two others.
        for tags in scheme.middle, scheme.end:
            arrivals[:, tags] = np.maximum(
                best[:, scheme.begin] + self.scores[scheme.begin, tags],
                best[:, scheme.middle] + self.scores[scheme.middle, tags],
            )
        return arrivals

    def _best_openings(self, closed: np.ndarray) -> np.ndarray:
        """Only a tag whose best transition beats the leader's worst can be the way to any other."""
        between, least, greatest = self._between
        leaders = (closed + least).argmax(axis=1)
        openings = np.take_along_axis(closed, leaders[:, None], axis=1) + between[leaders]
        rivals = closed + greatest > openings.min(axis=1, keepdims=True)
        for tag in rivals.any(axis=0).nonzero()[0].tolist():
            rows = rivals[:, tag].nonzero()[0]
            openings[rows] = np.maximum(openings[rows], closed[rows, tag, None] + between[tag])
        return openings
