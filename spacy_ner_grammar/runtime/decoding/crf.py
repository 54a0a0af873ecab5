"""Entities and their probabilities from a CRF's emissions.

In every method, emissions are (n_units, n_tags) with the sequences laid end to end, and lengths are
(n_sequences,). An emission of minus infinity forbids its tag.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .lattice import Lattice
from .tags import OUTSIDE, TagScheme
from .transitions import Transitions

# A unit is taken to be outside if joining it to a possible entity costs this much, in log-probability.
_MARGIN = 14.0
_MOST_GAIN = 1e3
_BARRIER = 1e7
# A lattice holds several rows of tags for each unit. This bounds its stretches times the tags.
_MOST_TAGS = 1 << 17


class Found(NamedTuple):
    """Entities, one in each place of these arrays. `probabilities` are for exactly that span and label."""

    starts: np.ndarray
    stops: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray


_NOTHING = Found(*np.zeros((4, 0), dtype=np.int64))


def _joined(parts: list[Found]) -> Found:
    if not parts:
        return _NOTHING
    return parts[0] if len(parts) == 1 else Found(*map(np.concatenate, zip(*parts, strict=True)))


class CrfDecoder:
    """transitions: (n_tags, n_tags), from row to column. start, end: (n_tags,)."""

    def __init__(
        self, scheme: TagScheme, transitions: np.ndarray, start: np.ndarray, end: np.ndarray
    ) -> None:
        self.scheme = scheme
        self.transitions = Transitions(scheme, transitions)
        self.start = np.where(scheme.can_start, start, -np.inf)
        self.end = np.where(scheme.can_end, end, -np.inf)
        # The most that a tag's transitions, in and out, can add to a sequence that was outside there.
        scores = self.transitions.scores
        stay = scores[OUTSIDE, OUTSIDE]
        into = np.maximum(scores.max(axis=0) - stay, self.start - self.start[OUTSIDE])
        out = np.maximum(scores[:, OUTSIDE] - stay, self.end - self.end[OUTSIDE])
        self._best_transitions = (into + out.clip(0))[1:, None].astype(np.float32)

    def lattice(self, emissions: np.ndarray, lengths: np.ndarray) -> Lattice:
        return Lattice(emissions, lengths, self.transitions, self.start, self.end)

    def best_entities(self, emissions: np.ndarray, lengths: np.ndarray) -> Found:
        """The entities of the best tag sequences."""
        return self._in_stretches(emissions, lengths, 0.0, self._best)

    def likely_entities(self, emissions: np.ndarray, lengths: np.ndarray, floor: float) -> Found:
        """Every entity whose probability is `floor` or more, whether or not it is in a best sequence."""
        least_gain = np.log(max(floor, 1e-30)) - _MARGIN / 2
        return self._in_stretches(emissions, lengths, least_gain, lambda each: self._likely(each, floor))

    def _own_gains(self, emissions: np.ndarray) -> np.ndarray:
        """For each unit, a bound on what it adds to an entity's gain over staying outside."""
        # A maximum over a short last axis is slow, so the units lie along that one.
        by_tag = np.add(emissions.T[1:], self._best_transitions, order="C")
        return np.minimum(np.maximum(by_tag.max(axis=0) - emissions[:, OUTSIDE], -_MOST_GAIN), _MOST_GAIN)

    def _gains(self, own: np.ndarray, sequence: np.ndarray, least_gain: float) -> np.ndarray:
        """For each unit, the best sum of own gains over a run through it and through a possible entity.

        An entity is possible where some run gains `least_gain`. Other runs barely change its probability.
        """
        # The barrier keeps a run inside its sequence.
        after = own.cumsum(dtype=np.float64) - _BARRIER * sequence
        highest = np.maximum.accumulate(after[::-1])[::-1]
        lowest = np.minimum.accumulate(after - own)
        possible = highest - lowest >= least_gain
        highest_of_next = np.maximum.accumulate(np.where(possible, highest, -np.inf)[::-1])[::-1]
        lowest_of_last = np.minimum.accumulate(np.where(possible, lowest, np.inf))
        return np.maximum(highest_of_next - lowest, highest - lowest_of_last)

    def _stretches(
        self, emissions: np.ndarray, lengths: np.ndarray, least_gain: float
    ) -> Iterator[tuple[np.ndarray, Lattice]]:
        """Lattices over only the stretches where an entity may gain `least_gain`, each with its units.

        Most of a text is surely outside, and a stretch between two such units does not depend on the rest.
        """
        own = self._own_gains(emissions)
        if own.max() < min(least_gain, 0.0):
            return
        sequence = np.arange(len(lengths)).repeat(lengths)
        gains = self._gains(own, sequence, least_gain)
        unsure = gains >= least_gain - _MARGIN
        # A stretch takes in the sure unit on either side, where its sequence has one.
        linked = (unsure[1:] | unsure[:-1]) & (sequence[1:] == sequence[:-1])
        edges = np.concatenate([[True], ~linked, [True]]).nonzero()[0]
        firsts, sizes = edges[:-1], edges[1:] - edges[:-1]
        wanted = np.maximum.reduceat(gains, firsts) >= least_gain
        firsts, sizes = firsts[wanted], sizes[wanted]
        step = max(1, _MOST_TAGS // self.scheme.n_tags)
        for i in range(0, len(firsts), step):
            some = sizes[i : i + step]
            ends = some.cumsum()
            units = np.arange(ends[-1]) + (firsts[i : i + step] - ends + some).repeat(some)
            scores = emissions[units]
            scores[~unsure[units], 1:] = -np.inf
            yield units, self.lattice(scores, some)

    def _in_stretches(
        self,
        emissions: np.ndarray,
        lengths: np.ndarray,
        least_gain: float,
        decode: Callable[[Lattice], Found],
    ) -> Found:
        parts = []
        for units, lattice in self._stretches(emissions, lengths, least_gain):
            starts, stops, labels, probabilities = decode(lattice)
            parts.append(Found(units[starts], units[stops - 1] + 1, labels, probabilities))
        return _joined(parts)

    def _best(self, lattice: Lattice) -> Found:
        tags = lattice.best_tags_with_marginals()
        starts, stops, labels = self.scheme.entities(tags)
        if not len(starts):
            return _NOTHING
        # Each unit's factor: that the next tag follows it, or for an entity's last unit, that it stops there.
        factors = lattice.next_probability(np.arange(len(tags)), tags, np.concatenate([tags[1:], [OUTSIDE]]))
        factors[tags == OUTSIDE] = 1
        factors[stops - 1] = self._stops(lattice, stops - 1, tags[stops - 1])
        opening = lattice.marginals()[starts, tags[starts]]
        return Found(starts, stops, labels, opening * np.multiply.reduceat(factors, starts))

    def _likely(self, lattice: Lattice, floor: float) -> Found:
        scheme = self.scheme
        marginals = lattice.marginals()
        parts = []

        def close(starts: np.ndarray, rows: np.ndarray, tags: np.ndarray, probability: np.ndarray) -> None:
            probability = probability * self._stops(lattice, np.minimum(rows, len(marginals) - 1), tags)
            likely = (probability >= floor) & (probability > 0)
            parts.append(
                Found(starts[likely], rows[likely] + 1, scheme.label[tags[likely]], probability[likely])
            )

        starts, labels = (marginals[:, scheme.single] >= floor).nonzero()
        close(starts, starts, scheme.single[labels], marginals[starts, scheme.single[labels]])
        # Entities that have begun grow a unit at a time, for as long as they stay likely enough.
        starts, labels = (marginals[:, scheme.begin] >= floor).nonzero()
        rows, tags = starts, scheme.begin[labels]
        begun = marginals[starts, tags]
        while len(starts):
            last, middle = scheme.end[scheme.label[tags]], scheme.middle[scheme.label[tags]]
            close(starts, rows + 1, last, begun * lattice.next_probability(rows, tags, last))
            begun = begun * lattice.next_probability(rows, tags, middle)
            likely = (begun >= floor) & (begun > 0)
            starts, rows, tags, begun = starts[likely], rows[likely] + 1, middle[likely], begun[likely]
        return _joined(parts)

    def _stops(self, lattice: Lattice, rows: np.ndarray, tags: np.ndarray) -> np.ndarray:
        """Where a scheme has no end tag, an entity is exact only if the next unit does not extend it."""
        return 1 - lattice.next_probability(rows, tags, self.scheme.middle[self.scheme.label[tags]])
