"""`tcaa`'s triaffine predictor, laid out for ONNX Runtime, which is slow on a short last axis."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...models.grid_head import Side


def has_ranked_attention(side: Side) -> bool:
    """Whether `WideSide` can stand in for this one."""
    return hasattr(side, "attention") and side.attention.rank > 0


class WideSide(nn.Module):
    """Gives what a `Side` does. Every large tensor ends in one axis of n_spans * n_classes."""

    def __init__(self, side: Side) -> None:
        super().__init__()
        self.side = side

    def forward(self, endpoints: Sequence[Tensor], columns: Tensor, cells: list[Tensor]) -> Tensor:
        """The arguments and the result are those of `Side`."""
        side, attention = self.side, self.side.attention
        grid, gate, *roles = cells
        n_spans, n_classes = columns.shape[1], len(side.bias)
        head, tail, keys = (
            F.linear(x, factor[:-1].T, factor[-1]) for x, factor in zip(roles, attention.factors, strict=True)
        )
        # A product with this repeats each span once for each class.
        spread = torch.eye(n_spans).repeat_interleave(n_classes, dim=1)
        beyond = torch.full((n_spans, n_spans), -1e30).tril(-1) @ spread
        queries = ((head * tail).mT @ spread) * attention.scales.T.repeat(1, n_spans)
        scores = torch.bmm(keys, queries) + beyond
        weights = (scores - scores.amax(dim=1, keepdim=True)).exp()
        # The softmax's division can wait until after the ReLU, when there is less to divide.
        gated = (torch.bmm(grid.mT, weights) * (gate.mT @ spread)).relu()
        logits = (gated * side.weight.T.repeat(1, n_spans)).sum(dim=1) / weights.sum(dim=1)
        return logits.unflatten(1, (n_spans, n_classes)) + side.pair_logits(endpoints, columns)
