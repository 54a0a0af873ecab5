"""Scoring every span of a band directly, at a small cost for each, so that the band can be wide."""

import torch
from torch import Tensor, nn

from .sequences import take


class SpanScorer(nn.Module):
    """One hidden layer over a span's first unit, its last, those within it and its length.

    With `subtrees`, a span that is a subtree of the parse also gets the unit at that subtree's root.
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
        """x: (n_units, input_width) to logits, (n_units, n_spans, n_classes).

        firsts: (n_units, n_spans), the first unit of each span that ends at a unit, from the shortest on.
        Without `subtrees`, the spans may as well run the other way.
        subtrees: as in `Batch`.
        """
        n_spans = firsts.shape[1]
        first, last, within = self.parts(x).chunk(3, dim=1)
        scales = torch.arange(1, n_spans + 1, device=x.device).to(x.dtype).rsqrt()
        hidden = take(first, firsts) + last[:, None] + self.lengths[:n_spans]
        hidden = torch.addcmul(hidden, take(within, firsts).cumsum(dim=1), scales[:, None])
        if self.root is not None and subtrees is not None:
            hidden = _add_roots(hidden, self.root(x), subtrees)
        return self.output(hidden.relu())


def _add_roots(hidden: Tensor, roots: Tensor, subtrees: Tensor) -> Tensor:
    """hidden: (n_units, n_spans, width), roots: (n_units, width)."""
    n_spans = hidden.shape[1]
    first, last = subtrees.unbind(1)
    fits = (first <= last) & (last - first < n_spans)
    cells = (last * n_spans + last - first) * fits
    return hidden.flatten(0, 1).index_add(0, cells, roots * fits[:, None]).view_as(hidden)
