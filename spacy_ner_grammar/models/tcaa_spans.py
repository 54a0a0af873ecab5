"""What the default `tcaa` adds to the paper's model: a cheap predictor of spans, and a second task."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers.sequences import Sequences, take

_N_BUCKETS, _NEIGHBOUR_WIDTH = 2048, 48


class SpanScorer(nn.Module):
    """One hidden layer over a span's first unit, its last, those within it and its length.

    A span costs so little that the band can be wide. With `subtrees`, a span that is a subtree of the parse
    also gets the unit at that subtree's root.
    """

    def __init__(
        self, input_width: int, width: int, max_width: int, n_classes: int, *, subtrees: bool
    ) -> None:
        super().__init__()
        self.parts = nn.Linear(input_width, 3 * width)
        self.lengths = nn.Parameter(torch.zeros(max_width, width))
        self.root = nn.Linear(input_width, width) if subtrees else None
        self.output = nn.Linear(width, n_classes, bias=False)

    def forward(self, x: Tensor, firsts: Tensor, subtrees: Tensor | None) -> Tensor:
        """The logits, (n_units, n_spans, n_classes). The arguments are those of `hidden`."""
        return self.output(self.hidden(x, firsts, subtrees))

    def hidden(self, x: Tensor, firsts: Tensor, subtrees: Tensor | None) -> Tensor:
        """x: (n_units, input_width) to a vector for each span, (n_units, n_spans, width).

        firsts: (n_units, n_spans), the first unit of each span that ends at a unit, from the shortest on.
        Without `subtrees`, the spans may as well run the other way.
        subtrees: (n_units, 2), the first and last row of each unit's subtree.
        """
        n_spans = firsts.shape[1]
        first, last, within = self.parts(x).chunk(3, dim=1)
        scales = torch.arange(1, n_spans + 1, device=x.device).to(x.dtype).rsqrt()
        hidden = take(first, firsts) + last[:, None] + self.lengths[:n_spans]
        hidden = torch.addcmul(hidden, take(within, firsts).cumsum(dim=1), scales[:, None])
        if self.root is not None and subtrees is not None:
            hidden = _add_roots(hidden, self.root(x), subtrees)
        return hidden.relu()


def _add_roots(hidden: Tensor, roots: Tensor, subtrees: Tensor) -> Tensor:
    """Add each root to its subtree's span. hidden: (n_units, n_spans, width), roots: (n_units, width)."""
    n_spans = hidden.shape[1]
    first, last = subtrees.unbind(1)
    fits = (first <= last) & (last - first < n_spans)
    cells = (last * n_spans + last - first) * fits
    return hidden.flatten(0, 1).index_add(0, cells, roots * fits[:, None]).view_as(hidden)


class NeighbourLoss(nn.Module):
    """A second task for the BiLSTM, in training only: guessing each word's neighbours.

    The forward half guesses the next word's hash bucket, and the backward half the previous word's. Every
    token then teaches the encoder something, which matters where pretrained vectors miss the domain.
    """

    def __init__(self, hidden_width: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Linear(width, _NEIGHBOUR_WIDTH), nn.Tanh(), nn.Linear(_NEIGHBOUR_WIDTH, _N_BUCKETS + 1)
            )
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
