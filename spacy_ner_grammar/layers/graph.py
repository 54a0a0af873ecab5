"""Message passing over the dependency tree."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError
from .batch import check_choice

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
