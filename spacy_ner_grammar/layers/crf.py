"""pytorch-crf's CRF, extended with constraints, partial annotation and entity probabilities."""

from typing import Any

import numpy as np
import torch
import torchcrf
from torch import Tensor

from ..runtime.lattice import Lattice
from ..runtime.tags import OUTSIDE, TagScheme

Found = list[tuple[int, int, int, float]]
"""Entities: start, end, label, and the probability of exactly that entity."""


def _numpy(x: Tensor) -> np.ndarray:
    return x.detach().cpu().numpy()


class _PathLoss(torch.autograd.Function):
    """log Z(all) - log Z(gold). Its gradient is the difference of their expected counts."""

    @staticmethod
    def forward(ctx: Any, every: Lattice, gold: Lattice, emissions: Tensor, *parameters: Tensor) -> Tensor:
        units = every.marginals() - gold.marginals()
        transitions = every.transition_counts() - gold.transition_counts()
        counts = units, transitions, units[every.first].sum(axis=0), units[every.last].sum(axis=0)
        ctx.save_for_backward(*(torch.from_numpy(count).to(emissions) for count in counts))
        return emissions.new_tensor(every.log_partition() - gold.log_partition())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradients[0] * count for count in ctx.saved_tensors)


class ConstrainedCRF(torchcrf.CRF):
    """A CRF in which a sequence that the tag scheme forbids has probability zero.

    In every method, emissions are (n_units, n_tags) with the sequences laid end to end, lengths are
    (n_sequences,), and allowed is (n_units, n_tags), as `TagScheme.allowed` makes it. An emission of minus
    infinity forbids its tag too.
    """

    def __init__(self, scheme: TagScheme) -> None:
        super().__init__(scheme.n_tags, batch_first=True)
        self.scheme = scheme

    def lattice(self, emissions: np.ndarray, lengths: np.ndarray, allowed: np.ndarray | None) -> Lattice:
        return Lattice(
            emissions if allowed is None else np.where(allowed, emissions, -np.inf),
            lengths,
            np.where(self.scheme.can_follow, _numpy(self.transitions), -np.inf),
            np.where(self.scheme.can_start, _numpy(self.start_transitions), -np.inf),
            np.where(self.scheme.can_end, _numpy(self.end_transitions), -np.inf),
        )

    def loss(self, emissions: Tensor, lengths: Tensor, allowed: Tensor) -> Tensor:
        """The summed negative log-probability of the sequences that keep to `allowed`."""
        scores, sizes = _numpy(emissions), _numpy(lengths)
        every = self.lattice(scores, sizes, None)
        gold = self.lattice(scores, sizes, self._free_cut_entities(_numpy(allowed), every))
        parameters = self.transitions, self.start_transitions, self.end_transitions
        return _PathLoss.apply(every, gold, emissions, *parameters)

    def _free_cut_entities(self, allowed: np.ndarray, lattice: Lattice) -> np.ndarray:
        """A window may begin or end inside an entity, which no legal sequence does: let those tags be."""
        allowed = allowed.copy()
        opens, closes = (allowed & self.scheme.can_start).any(1), (allowed & self.scheme.can_end).any(1)
        for first, last in zip(lattice.first, lattice.last, strict=True):
            for legal, rows in (opens, range(first, last + 1)), (closes, range(last, first - 1, -1)):
                for row in rows:
                    if legal[row]:
                        break
                    allowed[row] = True
        return allowed

    def best_entities(self, emissions: np.ndarray, lengths: np.ndarray) -> Found:
        """The best sequences' entities."""
        chosen = self._may_hold_entities(emissions, lengths)
        if not chosen.any():
            return []
        rows = np.repeat(chosen, lengths).nonzero()[0]
        lattice = self.lattice(emissions[rows], lengths[chosen], None)
        tags = lattice.best_tags()
        starts, ends, labels = self.scheme.entities(tags)
        if not len(starts):
            return []
        follows = lattice.next_probability(np.arange(len(tags)), tags, np.roll(tags, -1))
        edges = lattice.marginals()[starts, tags[starts]] * self._stops(lattice, ends - 1, tags[ends - 1])
        return [
            (
                int(rows[start]),
                int(rows[end - 1]) + 1,
                int(label),
                float(edge * follows[start : end - 1].prod()),
            )
            for start, end, label, edge in zip(starts, ends, labels, edges, strict=True)
        ]

    def likely_entities(self, emissions: np.ndarray, lengths: np.ndarray, floor: float) -> Found:
        """Every entity whose probability is `floor` or more, whether or not it is in a best sequence."""
        lattice, scheme = self.lattice(emissions, lengths, None), self.scheme
        found: Found = []

        def close(starts: np.ndarray, rows: np.ndarray, tags: np.ndarray, probability: np.ndarray) -> None:
            probability = probability * self._stops(lattice, np.minimum(rows, len(emissions) - 1), tags)
            columns = starts, rows + 1, scheme.label[tags], probability
            found.extend(zip(*(column[probability >= floor].tolist() for column in columns), strict=True))

        marginals = lattice.marginals()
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
            starts, rows, tags, begun = (x[begun >= floor] for x in (starts, rows + 1, middle, begun))
        return found

    def _stops(self, lattice: Lattice, rows: np.ndarray, tags: np.ndarray) -> np.ndarray:
        """Where a scheme has no end tag, an entity is exact only if the next unit does not extend it."""
        return 1 - lattice.next_probability(rows, tags, self.scheme.middle[self.scheme.label[tags]])

    def _may_hold_entities(self, emissions: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """False for a sequence in which no tag beats outside, even with its best transitions in and out."""
        transitions, start, end = map(
            _numpy, (self.transitions, self.start_transitions, self.end_transitions)
        )
        stay = transitions[OUTSIDE, OUTSIDE]
        into = np.maximum(transitions.max(axis=0) - stay, start - start[OUTSIDE])
        out = np.maximum(np.maximum(transitions[:, OUTSIDE] - stay, end - end[OUTSIDE]), 0)
        beats = (emissions + into + out)[:, 1:] >= emissions[:, :1]
        return np.logical_or.reduceat(beats.ravel(), (lengths.cumsum() - lengths) * beats.shape[1])
