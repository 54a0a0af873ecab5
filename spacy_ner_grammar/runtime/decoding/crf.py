"""Flat entities and their probabilities from a CRF's emissions.

A `TagScheme` spells entities as tags, a `Lattice` runs the dynamic programs over a batch, and `CrfDecoder`
reads entities off it. They run in NumPy on the CPU: each step is a few tiny operations, for which torch's
overhead is several times the work.

Throughout, emissions are (n_units, n_tags) with the sequences laid end to end, and lengths are
(n_sequences,). An emission of minus infinity forbids its tag.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ...errors import check_choice
from ..arrays import computed_once

# Each scheme's prefixes for an entity's only, first, middle and last unit.
SCHEMES = {"BIO": "BBII", "BIOS": "SBII", "BMESO": "SBME"}
OUTSIDE = 0


class TagScheme:
    """A way to spell flat entities as one tag a unit.

    Tag 0 is outside. Each label's tags follow in one block, so a new label leaves old tags in place.
    """

    def __init__(self, name: str, n_labels: int) -> None:
        check_choice("scheme", name, tuple(SCHEMES))
        self.name = name
        prefixes = list(dict.fromkeys(SCHEMES[name]))
        self.n_tags = 1 + len(prefixes) * n_labels
        first_tags = 1 + len(prefixes) * np.arange(n_labels)
        self.single, self.begin, self.middle, self.end = (
            first_tags + prefixes.index(prefix) for prefix in SCHEMES[name]
        )
        self.label = (np.arange(self.n_tags) - 1) // len(prefixes)
        self.can_start = np.isin(np.arange(self.n_tags), [OUTSIDE, *self.single, *self.begin])
        self.can_end = np.isin(np.arange(self.n_tags), [OUTSIDE, *self.single, *self.end])
        self.can_follow = np.outer(self.can_end, self.can_start)
        for before in (self.begin, self.middle):
            for after in (self.middle, self.end):
                self.can_follow[before, after] = True

    def allowed(self, free: np.ndarray, entities: Iterable[tuple[int, int, int]]) -> np.ndarray:
        """The tags each unit may take, (n_units, n_tags), given (start, end, label) entities.

        free: (n_units,), true where a unit that no entity covers may take any tag, and not just outside.
        """
        allowed = np.repeat(free[:, None], self.n_tags, axis=1)
        allowed[:, OUTSIDE] = True
        for start, end, label in entities:
            allowed[start:end] = False
            if end - start == 1:
                allowed[start, self.single[label]] = True
            else:
                allowed[start, self.begin[label]] = True
                allowed[start + 1 : end - 1, self.middle[label]] = True
                allowed[end - 1, self.end[label]] = True
            allowed[end : end + 1] &= self.can_start
        return allowed

    def entities(self, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The starts, exclusive ends and labels in legal tag sequences laid end to end."""
        inside, opens = tags != OUTSIDE, self.can_start[tags]
        starts = (inside & opens).nonzero()[0]
        ends = (inside & np.concatenate([opens[1:], [True]])).nonzero()[0] + 1
        return starts, ends, self.label[tags[starts]]


# Up to these sizes, one operation on all pairs of tags is quicker than several on the pairs that matter.
_FEW_TAGS = 128
_FEW_PAIRS = 1 << 16


def _sparing_product(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`rows @ weights`, where many rows have nothing but their first column, which is that of outside."""
    result = rows[:, :1] * weights[0]
    others = rows[:, 1:].any(axis=1)
    result[others] = rows[others] @ weights
    return result


class Transitions:
    """A CRF's scores for one tag after another, in the forms that its dynamic programs read.

    scores: (n_tags, n_tags), from row to column. What the scheme forbids becomes minus infinity.
    """

    def __init__(self, scheme: TagScheme, scores: np.ndarray) -> None:
        self.scheme = scheme
        self.scores = np.where(scheme.can_follow, scores, -np.inf).astype(np.float64)
        self.weights = np.exp(self.scores)
        self._closing, self._opening = scheme.can_end.nonzero()[0], scheme.can_start.nonzero()[0]

    @computed_once
    def _between(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores from each tag that can end to each that can start, and each row's least and greatest."""
        scores = self.scores[np.ix_(self._closing, self._opening)]
        return scores, scores.min(axis=1), scores.max(axis=1)

    @computed_once
    def _weights_between(self) -> np.ndarray:
        return self.weights[np.ix_(self._closing, self._opening)]

    @computed_once
    def _within(self) -> list[tuple[slice, slice, np.ndarray]]:
        """Each kind of step within an entity: every label's tags before and after it, and their weights."""
        scheme = self.scheme
        stride = (scheme.n_tags - 1) // len(scheme.begin)
        steps = product([scheme.begin[0], scheme.middle[0]], sorted({scheme.middle[0], scheme.end[0]}))
        pairs = [(slice(before, None, stride), slice(after, None, stride)) for before, after in steps]
        return [(before, after, self.weights[before, after].diagonal().copy()) for before, after in pairs]

    def forwards(self, alpha: np.ndarray) -> np.ndarray:
        """`alpha @ weights`, without the pairs of tags that the scheme forbids. Both are (n, n_tags)."""
        if self.scheme.n_tags <= _FEW_TAGS:
            return alpha.dot(self.weights)
        arriving = np.zeros_like(alpha)
        arriving[:, self._opening] = _sparing_product(alpha[:, self._closing], self._weights_between)
        for before, after, weights in self._within:
            arriving[:, after] += alpha[:, before] * weights
        return arriving

    def backwards(self, beta: np.ndarray) -> np.ndarray:
        """`beta @ weights.T`, in the same way."""
        if self.scheme.n_tags <= _FEW_TAGS:
            return beta.dot(self.weights.T)
        leaving = np.zeros_like(beta)
        leaving[:, self._closing] = _sparing_product(beta[:, self._opening], self._weights_between.T)
        for before, after, weights in self._within:
            leaving[:, before] += beta[:, after] * weights
        return leaving

    def best_arrivals(self, best: np.ndarray) -> np.ndarray:
        """Viterbi's step: for each tag, the highest sum of an earlier tag's `best` and their transition.

        Both are (n_sequences, n_tags). Trying every pair of tags is quadratic in the labels.
        """
        scheme = self.scheme
        if best.size * scheme.n_tags <= _FEW_PAIRS:
            return (best[:, :, None] + self.scores).max(axis=1)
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
        uncertain = np.bincount(run, left[rows]) > _MOST_LEFT
        if uncertain.any():
            rows, lengths = rows[uncertain[run]], np.bincount(run)[uncertain]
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

    @computed_once
    def _sweeps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Scaled forward-backward: alpha, beta, the scales, and emission times beta over the scale.

        Their rows are in the order of the steps, and `_unsort` has each unit's.
        """
        scores = self._scores[self._order]
        weights = np.exp(np.maximum(scores, FLOOR, out=scores, where=np.isfinite(scores)))
        alpha = weights.copy()
        scales = alpha.sum(axis=1, keepdims=True)
        alpha /= scales
        for before, now in self._steps:
            step = self._transitions.forwards(alpha[before])
            step *= weights[now]
            np.divide(step, np.add.reduce(step, axis=1, keepdims=True, out=scales[now]), out=alpha[now])
        weights /= scales
        beta = np.ones_like(alpha)
        for before, now in reversed(self._steps):
            beta[before] = self._transitions.backwards(weights[now] * beta[now])
        weights *= beta
        return alpha, beta, scales, weights

    def log_partition(self) -> float:
        """The log of the summed weight of all sequences, added up over the batch."""
        return float(np.log(self._sweeps[2]).sum() + self._peaks.sum())

    def marginals(self) -> np.ndarray:
        """Each tag's probability at each unit, (n_units, n_tags)."""
        return self._marginals

    @computed_once
    def _marginals(self) -> np.ndarray:
        return (self._sweeps[0] * self._sweeps[1]).take(self._unsort, axis=0)

    def transition_counts(self) -> np.ndarray:
        """How often each transition is expected in the batch, (n_tags, n_tags)."""
        alpha, _, _, onward = self._sweeps
        rows = np.delete(np.arange(len(alpha)), self.last)
        return self._transitions.weights * (alpha[self._unsort[rows]].T @ onward[self._unsort[rows + 1]])

    def next_probability(self, rows: np.ndarray, tags: np.ndarray, next_tags: np.ndarray) -> np.ndarray:
        """P(the next unit takes next_tags[i] | unit rows[i] takes tags[i]); zero at a sequence's end."""
        _, beta, _, onward = self._sweeps
        inner = self.last[self.last.searchsorted(rows)] != rows
        here, there = self._unsort[rows], self._unsort[rows + inner]
        weight = self._transitions.weights[tags, next_tags] * onward[there, next_tags] * inner
        return np.divide(weight, beta[here, tags], out=weight, where=weight > 0)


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
    """Finds entities in emissions, under a trained CRF's scores.

    transitions: (n_tags, n_tags), from row to column. start, end: (n_tags,).
    """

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
        """All tag sequences of these emissions."""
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
