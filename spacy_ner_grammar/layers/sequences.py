"""Sequences laid end to end, and moving between that and a padded batch."""

import torch
from torch import Tensor


class Sequences:
    """Tensors have one row a unit (a token or a character), and no padding. See `Batch` for the arguments."""

    def __init__(self, mask: Tensor, slots: Tensor) -> None:
        self.mask = mask
        self.slots = slots
        self.lengths = mask.sum(dim=1)
        self.rows = torch.arange(slots.shape[0], device=slots.device)
        self.sequence = slots.div(mask.shape[1], rounding_mode="trunc")
        self.position = slots - self.sequence * mask.shape[1]
        self.remaining = self.lengths.index_select(0, self.sequence) - 1 - self.position

    def pad(self, x: Tensor) -> Tensor:
        """(n_units, ...) to (n_sequences, max_length, ...), with zeros after each sequence."""
        padded = x.new_zeros(self.mask.numel(), *x.shape[1:]).index_copy_(0, self.slots, x)
        return padded.unflatten(0, self.mask.shape)

    def unpad(self, x: Tensor) -> Tensor:
        """(n_sequences, max_length, ...) to (n_units, ...)."""
        return x.flatten(0, 1).index_select(0, self.slots)

    def steps(self, *, backwards: bool) -> tuple[Tensor, Tensor]:
        """For a recurrent layer: the row to read at each step, (max_length, n_sequences), and each unit's
        place in that table. A sequence that has ended reads row 0.
        """
        n_sequences, max_length = self.mask.shape
        places = (self.remaining if backwards else self.position) * n_sequences + self.sequence
        table = self.rows.new_zeros(max_length * n_sequences).index_copy_(0, places, self.rows)
        return table.view(max_length, n_sequences), places

    def neighbours(self, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """The rows at `offsets` from each unit, and whether each lies in the unit's own sequence.

        offsets: (n_offsets,). Both results are (n_units, n_offsets).
        A neighbour outside the sequence is given as the unit itself.
        """
        inside = (offsets >= -self.position[:, None]) & (offsets <= self.remaining[:, None])
        return self.rows[:, None] + offsets * inside, inside


def take(x: Tensor, rows: Tensor) -> Tensor:
    """`x[rows]`, with a backward pass that is faster and repeatable on any number of threads."""
    return x.index_select(0, rows.flatten()).view(rows.shape + x.shape[1:])
