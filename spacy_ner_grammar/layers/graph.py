"""Message passing over the dependency tree."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError, check_choice

KINDS = ("attention", "gcn", "chebyshev")
DIRECTIONS = ("down", "up")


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
        # Importing torch_geometric takes seconds, and spaCy imports this module for every pipeline.
        from torch_geometric.nn import ChebConv, GATConv, GCNConv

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
                layer = GATConv(
                    input_width, width // n_heads, n_heads, edge_dim=label_width, add_self_loops=False
                )
            elif kind == "gcn":
                layer = GCNConv(input_width, width)
            else:
                # The default, symmetric normalisation gives no weight to an arc into a leaf.
                layer = ChebConv(input_width, width, K=2, normalization="rw")
            self.layers[direction] = layer
        if kind == "attention":
            self.loop_label = nn.Parameter(torch.zeros(label_width))
        self.width = width * len(self.layers)

    def forward(self, x: Tensor, heads: Tensor, labels: Tensor) -> Tensor:
        """x: (n_units, input_width) to (n_units, self.width).

        heads: (n_units,), each unit's head, or its own row for a root.
        labels: (n_units, label_width), for the arc to that head. Only attention reads them.
        """
        rows = torch.arange(len(x), device=x.device)
        attached = heads != rows
        if self.kind == "attention" and not self.training:
            return F.elu(torch.cat(self._attend(x, heads, labels, attached))).T
        edges = torch.stack([heads[attached], rows[attached]])
        extra = []
        if self.kind == "attention":
            # GATConv's own self loops would replace the root's, and with it the root's label.
            edges = torch.cat([edges, rows.expand(2, -1)], dim=1)
            loops = torch.where(attached[:, None], self.loop_label, labels)
            extra.append(torch.cat([labels[attached], loops]))
        outputs = [
            layer(x, edges if direction == "down" else edges.flip(0), *extra)
            for direction, layer in self.layers.items()
        ]
        return F.elu(torch.cat(outputs, dim=1))

    def _attend(self, x: Tensor, heads: Tensor, labels: Tensor, attached: Tensor) -> list[Tensor]:
        """What the GATConvs compute, with no list of edges: a unit has one loop, and at most one head."""
        outputs = []
        layer: Any
        for direction, layer in self.layers.items():
            # Units lie along the last axis, because a head's few channels are too narrow for vector code.
            values = (layer.lin.weight @ x.T).view(layer.heads, -1, len(x))
            source, target = torch.bmm(torch.stack([layer.att_src[0], layer.att_dst[0]], 1), values).unbind(1)
            by_label = (layer.att_edge.transpose(0, 1) @ layer.lin_edge.weight.view(*values.shape[:2], -1))[
                :, 0
            ]
            label = by_label @ labels.T
            loop = F.leaky_relu(source + target + (by_label @ self.loop_label[:, None]), layer.negative_slope)
            if direction == "down":
                # A root is its own head, so its two weights do not matter.
                arc = F.leaky_relu(source.index_select(1, heads) + target + label, layer.negative_slope)
                mixed = values.lerp(
                    values.gather(2, heads.expand_as(values)), (arc - loop).sigmoid()[:, None]
                )
            else:
                # A root's arc to itself takes the place of its loop.
                arc = F.leaky_relu(source + target.index_select(1, heads) + label, layer.negative_slope)
                loop, into = loop.where(attached, -torch.inf), heads.expand_as(arc)
                peak = loop.scatter_reduce(1, into, arc, "amax")
                arc, loop = (arc - peak.gather(1, into)).exp(), (loop - peak).exp()
                mixed = (values * loop[:, None]).scatter_add_(
                    2, heads.expand_as(values), values * arc[:, None]
                )
                mixed = mixed / loop.scatter_add(1, into, arc)[:, None]
            outputs.append(mixed.flatten(0, 1) + layer.bias[:, None])
        return outputs
