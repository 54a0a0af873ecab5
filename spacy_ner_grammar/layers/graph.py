"""Message passing over the dependency tree.

x is (n_units, input_width). heads is (n_units,): each unit's head, or its own row for a root.
labels is (n_units, label_width), for the arc to that head.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError, check_choice

KINDS = ("attention", "gcn", "chebyshev")
DIRECTIONS = ("down", "up")
_NEGATIVE_SLOPE = 0.2


def _glorot(*shape: int) -> nn.Parameter:
    bound = (6 / (shape[-2] + shape[-1])) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class TreeAttention(nn.Module):
    """torch-geometric's GATConv, with its names for the weights, on a tree with a loop at every unit.

    A unit has at most one head, so no list of edges is needed. That makes it faster than GATConv, lets it
    export to ONNX, and spares every load the seconds that importing torch-geometric takes.
    """

    def __init__(
        self, input_width: int, width: int, *, n_heads: int, label_width: int, direction: str
    ) -> None:
        super().__init__()
        self.direction = direction
        self.lin = nn.ParameterDict({"weight": _glorot(width, input_width)})
        self.lin_edge = nn.ParameterDict({"weight": _glorot(width, label_width)})
        self.att_src = _glorot(1, n_heads, width // n_heads)
        self.att_dst = _glorot(1, n_heads, width // n_heads)
        self.att_edge = _glorot(1, n_heads, width // n_heads)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, heads: Tensor, labels: Tensor, loop_label: Tensor) -> Tensor:
        """loop_label: (label_width,). Returns (n_units, width)."""
        # Units lie along the last axis, because a head's few channels are too narrow for vector code.
        shape = self.att_src.shape[1:]
        values = (self.lin["weight"] @ x.T).unflatten(0, shape)
        source, target = torch.bmm(torch.stack([self.att_src[0], self.att_dst[0]], 1), values).unbind(1)
        by_label = (self.att_edge[0, :, :, None] * self.lin_edge["weight"].unflatten(0, shape)).sum(dim=1)
        label = by_label @ labels.T
        loop = F.leaky_relu(source + target + by_label @ loop_label[:, None], _NEGATIVE_SLOPE)
        if self.direction == "down":
            arc = F.leaky_relu(source.index_select(1, heads) + target + label, _NEGATIVE_SLOPE)
            mixed = self._from_heads(values, heads, arc, loop)
        else:
            arc = F.leaky_relu(source + target.index_select(1, heads) + label, _NEGATIVE_SLOPE)
            mixed = self._from_dependents(values, heads, arc, loop)
        return mixed.flatten(0, 1).T + self.bias

    def _from_heads(self, values: Tensor, heads: Tensor, arc: Tensor, loop: Tensor) -> Tensor:
        # A root is its own head, so its two weights do not matter.
        of_heads = values.gather(2, heads.expand_as(values))
        return values + (of_heads - values) * (arc - loop).sigmoid()[:, None]

    def _from_dependents(self, values: Tensor, heads: Tensor, arc: Tensor, loop: Tensor) -> Tensor:
        # A root's arc to itself takes the place of its loop.
        attached = heads != torch.arange(heads.shape[0], device=heads.device)
        loop = loop.masked_fill(~attached, -torch.inf)
        into = heads.expand_as(arc)
        peak = loop.scatter_reduce(1, into, arc, "amax").detach()
        arc = (arc - peak.gather(1, into)).exp()
        loop = (loop - peak).exp()
        mixed = (values * loop[:, None]).scatter_add(2, heads.expand_as(values), values * arc[:, None])
        return mixed / loop.scatter_add(1, into, arc)[:, None]


def _convolution(kind: str, input_width: int, width: int) -> nn.Module:
    from torch_geometric.nn import ChebConv, GCNConv

    if kind == "gcn":
        return GCNConv(input_width, width)
    # The default, symmetric normalisation gives no weight to an arc into a leaf.
    return ChebConv(input_width, width, K=2, normalization="rw")


class TreeLayer(nn.Module):
    """One graph layer from heads to dependents (`down`) and one back (`up`), joined, with ELU."""

    def __init__(
        self,
        kind: str,
        input_width: int,
        width: int,
        *,
        n_heads: int,
        label_width: int,
        directions: tuple[str, ...],
    ) -> None:
        super().__init__()
        check_choice("graph", kind, KINDS)
        if width % n_heads:
            raise InputError(f"graph_width is {width}, but must be a multiple of n_heads ({n_heads})")
        if not directions:
            raise InputError(f"directions is empty, but must hold one or both of {DIRECTIONS}")
        self.kind = kind
        self.layers = nn.ModuleDict()
        for direction in directions:
            check_choice("a direction", direction, DIRECTIONS)
            if kind == "attention":
                self.layers[direction] = TreeAttention(
                    input_width, width, n_heads=n_heads, label_width=label_width, direction=direction
                )
            else:
                self.layers[direction] = _convolution(kind, input_width, width)
        if kind == "attention":
            self.loop_label = nn.Parameter(torch.zeros(label_width))
        self.width = width * len(self.layers)

    def forward(self, x: Tensor, heads: Tensor, labels: Tensor) -> Tensor:
        """Returns (n_units, self.width). Only attention reads the labels."""
        if self.kind == "attention":
            outputs = [layer(x, heads, labels, self.loop_label) for layer in self.layers.values()]
        else:
            rows = torch.arange(x.shape[0], device=x.device)
            down = torch.stack([heads, rows])[:, heads != rows]
            outputs = [
                layer(x, down if way == "down" else down.flip(0)) for way, layer in self.layers.items()
            ]
        return F.elu(torch.cat(outputs, dim=1))
