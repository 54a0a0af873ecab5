"""A second task for a BiLSTM, in training only: guessing each word's neighbours."""

import torch.nn.functional as F
from torch import Tensor, nn

from .sequences import Sequences

_N_BUCKETS, _WIDTH = 2048, 48


class NeighbourLoss(nn.Module):
    """The forward half guesses the next word's hash bucket, and the backward half the previous word's.

    Every token then teaches the encoder something, which matters where pretrained vectors miss the domain.
    """

    def __init__(self, hidden_width: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(width, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, _N_BUCKETS + 1))
            for width in (hidden_width // 2, hidden_width - hidden_width // 2)
        )

    def forward(self, hidden: Tensor, keys: Tensor, sequences: Sequences) -> Tensor:
        """hidden: (n_units, hidden_width), from one `Bidirectional` layer. keys: (n_units,), word hashes."""
        rows, inside = sequences.neighbours(keys.new_tensor([1, -1]))
        buckets = (keys[rows] % _N_BUCKETS).masked_fill(~inside, _N_BUCKETS)
        halves = hidden.tensor_split([hidden.shape[1] // 2], dim=1)
        ahead, back = (
            F.cross_entropy(head(half), wanted, reduction="sum")
            for head, half, wanted in zip(self.heads, halves, buckets.T, strict=True)
        )
        return ahead + back
