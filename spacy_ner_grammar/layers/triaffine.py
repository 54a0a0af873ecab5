"""The two predictors of a grid cell's class.

Both work on one side of the band: column w of row i is the span between unit i and the unit w steps away.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .sequences import take


def _with_one(x: Tensor) -> Tensor:
    return F.pad(x, (0, 1), value=1.0)


class TriaffineAttention(nn.Module):
    """For each span and class, a weighted mean of the row's cells that lie inside the span.

    The form is a tensor of (width + 1)^3 for each class, or with `rank`, a sum of that many
    outer products whose factors the classes share.
    """

    def __init__(self, width: int, n_classes: int, *, rank: int) -> None:
        super().__init__()
        self.rank = rank
        if rank:
            self.factors = nn.Parameter(torch.randn(3, width + 1, rank) / width**0.5)
            self.scales = nn.Parameter(torch.randn(n_classes, rank) / rank**0.5)
        else:
            self.tensor = nn.Parameter(torch.randn(n_classes, *[width + 1] * 3) / width**1.5)

    def forward(self, head: Tensor, tail: Tensor, middle: Tensor, cells: Tensor) -> Tensor:
        """head, tail, middle: (n_units, n_spans, width). cells: (n_units, n_spans, cell_width).

        Returns (n_units, n_spans, n_classes, cell_width).
        """
        # Head and tail are contracted into a query first, so nothing holds a vector for each (i, j, k).
        if self.rank:
            head, tail, keys = (
                F.linear(x, factor[:-1].T, factor[-1])
                for x, factor in zip((head, tail, middle), self.factors, strict=True)
            )
            queries = (head * tail)[:, :, None] * self.scales
        else:
            pairs = _with_one(head)[..., None] * _with_one(tail)[..., None, :]
            queries = torch.einsum("nsab,rabm->nsrm", pairs, self.tensor)
            keys = _with_one(middle)
        n_spans, n_classes = queries.shape[1:3]
        beyond = cells.new_full((n_spans, n_spans), -torch.inf).tril(-1).repeat_interleave(n_classes, dim=1)
        # A softmax over a short last axis is slow, so the queries lie along that one.
        weights = torch.baddbmm(beyond, keys, queries.flatten(1, 2).mT).softmax(dim=1)
        return torch.bmm(weights.mT, cells).unflatten(1, (n_spans, n_classes))


class Biaffine(nn.Module):
    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(n_classes, width + 1, width + 1) * 0.1 / width)

    def forward(self, rows: Tensor, others: Tensor, columns: Tensor) -> Tensor:
        """rows, others: (n_units, width). columns: (n_units, n_spans). To (n_units, n_spans, n_classes)."""
        queries = torch.einsum("na,rab->nbr", _with_one(rows), self.weight)
        return torch.bmm(take(_with_one(others), columns), queries)
