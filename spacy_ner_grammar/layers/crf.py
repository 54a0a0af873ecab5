"""pytorch-crf's CRF, extended with constraints and partial annotation."""

from typing import Any

import numpy as np
import torch
import torchcrf
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.utils.rnn import pad_sequence

from ..runtime.decoding.crf import CrfDecoder, Lattice, TagScheme

# Minus infinity would give pytorch-crf gradients that are not numbers.
_FORBIDDEN = -1e4


def _numpy(x: Tensor) -> np.ndarray:
    return x.detach().cpu().numpy()


class _PathLoss(torch.autograd.Function):
    """log Z(all) - log Z(gold). Its gradient is the difference of their expected counts.

    The lattices run in NumPy, whatever the device. Their steps are tiny and come one after another, so as
    PyTorch operations they would take longer to dispatch than NumPy takes to compute them.
    """

    @staticmethod
    def forward(ctx: Any, every: Lattice, gold: Lattice, emissions: Tensor, *parameters: Tensor) -> Tensor:
        units = every.marginals() - gold.marginals()
        transitions = every.transition_counts() - gold.transition_counts()
        counts = units, transitions, units[every.first].sum(axis=0), units[every.last].sum(axis=0)
        ctx.save_for_backward(*(torch.from_numpy(count).to(emissions) for count in counts))
        return emissions.new_tensor(every.log_partition() - gold.log_partition())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradients[0] * count for count in ctx.saved_tensors)


class ConstrainedCRF(torchcrf.CRF):
    """A CRF in which a sequence that the tag scheme forbids has probability zero.

    With `library`, pytorch-crf computes the loss. It is the same loss, but slower.
    """

    def __init__(self, scheme: TagScheme, *, library: bool = False) -> None:
        super().__init__(scheme.n_tags, batch_first=True)
        self.scheme = scheme
        self.library = library

    def decoder(self) -> CrfDecoder:
        """The NumPy decoder for the weights as they are now."""
        parameters = self.transitions, self.start_transitions, self.end_transitions
        return CrfDecoder(self.scheme, *map(_numpy, parameters))

    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """pytorch-crf's method, with legal tags only. emissions: (n_sequences, max_length, n_tags)."""
        kept = np.ones(emissions.shape[:2], dtype=bool) if mask is None else _numpy(mask).astype(bool)
        lengths = kept.sum(axis=1)
        tags = self.decoder().lattice(_numpy(emissions)[kept], lengths).best_tags()
        return [part.tolist() for part in np.split(tags, lengths.cumsum()[:-1])]

    def loss(self, emissions: Tensor, lengths: Tensor, allowed: Tensor) -> Tensor:
        """The summed negative log-probability of the tag sequences that keep to `allowed`.

        emissions, allowed: (n_units, n_tags), with the sequences laid end to end. lengths: (n_sequences,).
        """
        scores, sizes, decoder = _numpy(emissions), _numpy(lengths), self.decoder()
        every = decoder.lattice(scores, sizes)
        gold_tags = self._free_cut_entities(_numpy(allowed), every)
        if self.library:
            return self._library_loss(emissions, sizes.tolist(), allowed.new_tensor(gold_tags))
        gold = decoder.lattice(np.where(gold_tags, scores, -np.inf), sizes)
        parameters = self.transitions, self.start_transitions, self.end_transitions
        return _PathLoss.apply(every, gold, emissions, *parameters)

    def _library_loss(self, emissions: Tensor, lengths: list[int], allowed: Tensor) -> Tensor:
        """`loss`, from pytorch-crf's likelihood of one tag sequence."""
        legal = {
            "transitions": self.scheme.can_follow,
            "start_transitions": self.scheme.can_start,
            "end_transitions": self.scheme.can_end,
        }
        weights = {
            name: getattr(self, name).where(allowed.new_tensor(legal[name]), _FORBIDDEN) for name in legal
        }

        def log_likelihood(scores: Tensor) -> Tensor:
            rows = scores, allowed.byte().argmax(dim=1), allowed.new_ones(len(allowed))
            padded = tuple(pad_sequence(list(each.split(lengths)), batch_first=True) for each in rows)
            return torch.func.functional_call(self, weights, padded)

        loss = -log_likelihood(emissions)
        if allowed.sum() > len(allowed):
            # Several sequences are allowed. For any one of them, P(allowed) = P(it) / P(it | allowed).
            loss = loss + log_likelihood(emissions.where(allowed, _FORBIDDEN))
        return loss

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
