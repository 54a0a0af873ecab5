"""Layers that read a sequence in context."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError, check_choice
from .sequences import Sequences, take


class Bidirectional(nn.Module):
    """A BiLSTM or BiGRU as two one-way passes over padded input.

    Padding follows the text in both, so it cannot reach it, and the CPU is spared packed sequences,
    which are several times slower to train.
    """

    def __init__(self, cell: type[nn.LSTM | nn.GRU], input_width: int, width: int) -> None:
        super().__init__()
        self.ahead = cell(input_width, width // 2)
        self.back = cell(input_width, width - width // 2)

    def forward(self, x: Tensor, sequences: Sequences) -> Tensor:
        """x: (n_units, input_width) to (n_units, width)."""
        halves = []
        for cell, backwards in (self.ahead, False), (self.back, True):
            rows, places = sequences.steps(backwards=backwards)
            output, _ = cell(take(x, rows))
            halves.append(output.flatten(0, 1).index_select(0, places))
        return torch.cat(halves, dim=1)


class Convolution(nn.Module):
    """One convolution over five units, with ReLU."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(5 * input_width, width)

    def forward(self, x: Tensor, sequences: Sequences) -> Tensor:
        """x: (n_units, input_width) to (n_units, width)."""
        rows, inside = sequences.neighbours(torch.arange(-2, 3, device=x.device))
        return F.relu(self.linear((take(x, rows) * inside[..., None]).flatten(1)))


class Encoder(nn.Module):
    """A stack of BiLSTM, BiGRU or convolutional layers, residual after the first."""

    def __init__(self, kind: str, input_width: int, width: int, *, depth: int = 1, dropout: float = 0.0):
        super().__init__()
        check_choice("encoder", kind, ("lstm", "gru", "cnn"))
        if depth < 1:
            raise InputError(f"depth is {depth}, but must be at least 1. For no encoder, set encoder = null.")
        self.layers = nn.ModuleList(
            Convolution(size, width)
            if kind == "cnn"
            else Bidirectional(nn.LSTM if kind == "lstm" else nn.GRU, size, width)
            for size in [input_width] + [width] * (depth - 1)
        )
        self.dropout = nn.Dropout(dropout)
        self.width = width

    def forward(self, x: Tensor, sequences: Sequences) -> Tensor:
        """x: (n_units, input_width) to (n_units, width)."""
        first, *rest = self.layers
        x = first(x, sequences)
        for layer in rest:
            x = x + layer(self.dropout(x), sequences)
        return x
