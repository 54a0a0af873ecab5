"""What a network receives, and what every network offers."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

# A recurrent layer's call costs about as much as this many units.
_MOST_PADDING = 96


def _runs(lengths: list[int]) -> list[slice]:
    """Cut the sequences, in their order, into runs that each need little padding."""
    starts, longest, total = [0], 0, 0
    for i, length in enumerate(lengths):
        longest, total = max(longest, length), total + length
        if (i + 1 - starts[-1]) * longest - total > _MOST_PADDING:
            starts.append(i)
            longest = total = length
    return [slice(*edges) for edges in pairwise([*starts, len(lengths)])]


class Sequences:
    """Sequences laid end to end: tensors have one row a unit (a token or a character), and no padding."""

    def __init__(self, lengths: Tensor) -> None:
        """lengths: (n_sequences,), none of them zero."""
        self.lengths = lengths
        self.mask = torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]
        sequence, self.position = self.mask.nonzero(as_tuple=True)
        self.remaining = lengths[sequence] - 1 - self.position
        self.rows = torch.arange(len(sequence), device=lengths.device)
        self._sequence = sequence

    @cached_property
    def _slots(self) -> Tensor:
        return self._sequence * self.mask.shape[1] + self.position

    @cached_property
    def sweeps(self) -> list[tuple[list[Tensor], Tensor]]:
        """For reading forwards, then backwards: tables of the row to read at each step, (max_length,
        n_sequences) for each run of sequences, and each unit's place in those tables laid end to end.
        A sequence that has ended repeats its last row.
        """
        lengths = self.lengths.cpu().numpy()
        lasts, runs = lengths.cumsum() - 1, _runs(lengths.tolist())
        ahead, back, size = [], [], 0
        layout: list[tuple[int, int]] = []  # Each sequence's first place, and the stride between its places.
        for run in runs:
            steps = np.minimum(np.arange(lengths[run].max())[:, None], lengths[run] - 1)
            ahead.append(lasts[run] - lengths[run] + 1 + steps)
            back.append(lasts[run] - steps)
            layout += [(size + column, steps.shape[1]) for column in range(steps.shape[1])]
            size += steps.size
        origin, stride = self._tensor(np.repeat(np.transpose(layout), lengths, axis=1))
        return [
            (list(map(self._tensor, tables)), origin.addcmul(step, stride))
            for tables, step in ((ahead, self.position), (back, self.remaining))
        ]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.lengths.device)

    def pad(self, x: Tensor) -> Tensor:
        """(n_units, ...) to (n_sequences, max_length, ...), with zeros after each sequence."""
        padded = x.new_zeros(self.mask.numel(), *x.shape[1:]).index_copy_(0, self._slots, x)
        return padded.unflatten(0, self.mask.shape)

    def unpad(self, x: Tensor) -> Tensor:
        """(n_sequences, max_length, ...) to (n_units, ...)."""
        return x.flatten(0, 1).index_select(0, self._slots)

    def neighbours(self, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """The rows at `offsets` from each unit, and whether each lies in the unit's own sequence.

        offsets: (n_offsets,) or (n_units, n_offsets). Both results are (n_units, n_offsets).
        A neighbour outside the sequence is given as the unit itself.
        """
        inside = (offsets >= -self.position[:, None]) & (offsets <= self.remaining[:, None])
        return self.rows[:, None] + offsets * inside, inside


def take(x: Tensor, rows: Tensor) -> Tensor:
    """`x[rows]`, with a backward pass that is faster and repeatable on any number of threads."""
    return x.index_select(0, rows.flatten()).view(rows.shape + x.shape[1:])


@dataclass
class Batch:
    sequences: Sequences
    features: dict[str, Tensor]
    encoded: Tensor | None = None
    """(n_units, encoded_width), from a transformer or another spaCy encoder."""
    dropout: float = 0.0
    """The rate for the network's input."""
    every_label: bool = False
    """Whether a network that reports each cell's likeliest label should report them all."""


class Network(nn.Module):
    """Maps a batch to named outputs with one row a unit."""

    batch_units = 4096
    """The most units, padding included, to give the network at once."""
    context = 32
    """The units that a window needs on either side of those whose outputs are used."""

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        raise NotImplementedError

    def project_words(self, features: dict[str, Tensor]) -> Tensor:
        """What the words alone add to the input. Passed as the feature `projected`, it replaces them."""
        raise NotImplementedError

    def loss(self, batch: Batch, targets: dict[str, Tensor]) -> Tensor:
        raise NotImplementedError
