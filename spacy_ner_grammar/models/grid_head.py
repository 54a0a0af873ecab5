"""TCAA's head, which classifies the cells in a band of the word-pair grid."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers.grid import Grid
from ..layers.neighbours import NeighbourLoss
from ..layers.network import Head
from ..layers.sequences import Sequences
from ..layers.spans import SpanScorer
from ..layers.triaffine import Biaffine, TriaffineAttention
from ..runtime.arrays import Batch, Scores, Targets
from ..runtime.decoding.paths import IGNORED
from .blueprint import Sizes

if TYPE_CHECKING:
    from .tcaa import TcaaBlueprint


class Side(nn.Module):
    """Classifies the cells on one side of the diagonal. Class 0 is "nothing"."""

    def __init__(self, settings: "TcaaBlueprint", n_classes: int, cell_width: int) -> None:
        super().__init__()
        self.biaffine = Biaffine(settings.biaffine_width, n_classes) if settings.biaffine_width else None
        # Nearly every cell is empty, so an untrained model starts by saying so.
        self.bias = nn.Parameter(-4.0 * (torch.arange(n_classes) > 0))
        if settings.mlp_predictor:
            self.weight = nn.Parameter(torch.randn(n_classes, cell_width) * 0.1)
            if settings.triaffine_width:
                self.attention = TriaffineAttention(settings.triaffine_width, n_classes, rank=settings.rank)

    def pair_logits(self, endpoints: Sequence[Tensor], columns: Tensor) -> Tensor:
        """What does not come from the grid, (n_units, n_spans, n_classes)."""
        if self.biaffine is None:
            return self.bias.expand(*columns.shape, -1)
        return self.biaffine(*endpoints, columns) + self.bias

    def forward(self, endpoints: Sequence[Tensor], columns: Tensor, cells: list[Tensor]) -> Tensor:
        """endpoints: the biaffine predictor's two inputs, if it is in use.

        cells: G, q, then head, tail and middle, (n_units, n_spans, any width) each, as far as in use.
        """
        logits = self.pair_logits(endpoints, columns)
        if cells:
            grid, gate, *roles = cells
            spans = self.attention(*roles, grid) if roles else grid[:, :, None]
            logits = logits + ((spans * gate[:, :, None]).relu_() * self.weight).sum(dim=3)
        return logits


def _full_band(logits: Tensor, inside: Tensor, n_cells: int) -> Tensor:
    """Pad each row to `n_cells`. A cell outside its sequence is certain to hold nothing."""
    missing = n_cells - logits.shape[1]
    nothing = logits.new_tensor([0.0] + [-1e4] * (logits.shape[2] - 1))
    if missing:
        logits, inside = F.pad(logits, (0, 0, 0, missing)), F.pad(inside, (0, missing))
    return torch.where(inside[..., None], logits, nothing)


def _cell_loss(logits: Tensor, classes: Tensor, room: Tensor) -> Tensor:
    """room: (n_units,), how many of a row's cells lie inside the window."""
    outside = torch.arange(classes.shape[1], device=classes.device) >= room[:, None]
    classes = classes.long().masked_fill(outside, IGNORED)
    return F.cross_entropy(logits.flatten(0, 1), classes.flatten(), ignore_index=IGNORED, reduction="sum")


class GridHead(Head):
    """Of the sizes, `max_width` is the widest entity, and `max_step` the furthest next-word link."""

    def __init__(self, width: int, sizes: Sizes, settings: "TcaaBlueprint") -> None:
        super().__init__()
        self.max_width, self.max_step = sizes["max_width"], sizes["max_step"]
        self.dropout = nn.Dropout(settings.hidden_dropout)
        self.endpoints = nn.Linear(width, 2 * settings.biaffine_width) if settings.biaffine_width else None
        self.grid: Grid | None = None
        grid_width = settings.grid_width
        cell_width = grid_width if settings.narrow_norm else width
        if settings.mlp_predictor:
            self.grid = Grid(
                width,
                grid_width,
                dilations=settings.dilations,
                depthwise=settings.depthwise,
                chained=settings.chain_dilations,
                narrow_norm=settings.narrow_norm,
            )
            self.gate = nn.Linear(grid_width * max(1, len(settings.dilations)), cell_width)
            n_roles = 3 if settings.triaffine_width else 0
            self.roles = nn.ModuleList(
                nn.Linear(grid_width, settings.triaffine_width) for _ in range(n_roles)
            )
        self.types = Side(settings, 1 + sizes["n_labels"], cell_width)
        # Where no entity has a gap, the span predictor's score needs no links beside it.
        has_links = self.max_step > 1 or not settings.span_width
        self.links = Side(settings, 2, cell_width) if has_links else None
        self.type_spans: SpanScorer | None = None
        self.link_spans: SpanScorer | None = None
        if settings.span_width:
            scorer = partial(SpanScorer, width, settings.span_width)
            self.type_spans = scorer(self.max_width, 1 + sizes["n_labels"], subtrees=settings.subtrees)
            self.link_spans = scorer(self.max_step + 1, 2, subtrees=False) if has_links else None
        self.neighbour_weight = settings.neighbour_weight
        if self.neighbour_weight:
            self.neighbours = NeighbourLoss(width)

    def _cells(self, x: Tensor, sequences: Sequences, offsets: Tensor) -> list[Tensor]:
        if self.grid is None:
            return []
        grid, mixed = self.grid(x, sequences, offsets)
        roles = [F.gelu(role(mixed[min(i, len(mixed) - 1)])) for i, role in enumerate(self.roles)]
        return [grid, self.gate(torch.cat(mixed, dim=2)), *roles]

    def logits(
        self, x: Tensor, sequences: Sequences, subtrees: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        """Types, (n_units, max_width, 1 + n_labels), and any links, (n_units, max_step, 2).

        types[i, w] is the entity from unit i - w to unit i; links[i, s] joins unit i to unit i + s + 1.
        """
        below, above = self.max_width - 1, self.max_step
        if not torch.compiler.is_exporting():
            # No cell lies further from the diagonal than its sequence is long. An export has one fixed band.
            furthest = sequences.mask.shape[1] - 1
            below, above = min(below, furthest), min(above, furthest)
        offsets = torch.arange(-below, above + 1, device=x.device)
        endpoints = () if self.endpoints is None else F.gelu(self.endpoints(x)).chunk(2, dim=1)
        cells = self._cells(x, sequences, offsets)
        columns, inside = sequences.neighbours(offsets)

        def classify(side: Side, spans: SpanScorer | None, away: Tensor, n_cells: int) -> Tensor:
            """away: the band's columns on this side, from the diagonal outwards."""
            logits = side(endpoints, columns[:, away], [each.index_select(1, away) for each in cells])
            if spans is not None:
                logits = logits + spans(x, columns[:, away], subtrees)
            return _full_band(logits, inside[:, away], n_cells)

        back = torch.arange(below, -1, -1, device=x.device)
        types = classify(self.types, self.type_spans, back, self.max_width)
        if self.links is None:
            return types, None
        ahead = torch.arange(below, below + above + 1, device=x.device)
        links = classify(self.links, self.link_spans, ahead, self.max_step + 1)
        return types, links[:, 1:]

    def forward(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences) -> Scores[Tensor]:
        types, links = self.logits(self.dropout(x), sequences, batch.subtrees)
        # A softmax over a short last axis is slow.
        types = types.movedim(2, 0).softmax(dim=0)[1:].movedim(0, 2)
        if links is None:
            return Scores(types=types, links=torch.ones_like(x[:, :1]))
        return Scores(types=types, links=(links[..., 1] - links[..., 0]).sigmoid())

    def loss(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences, targets: Targets[Tensor]) -> Tensor:
        assert targets.types is not None and targets.links is not None
        x = self.dropout(x)
        types, links = self.logits(x, sequences, batch.subtrees)
        loss = _cell_loss(types, targets.types, sequences.position + 1)
        if links is not None:
            loss = loss + _cell_loss(links, targets.links, sequences.remaining)
        if self.neighbour_weight:
            loss = loss + self.neighbour_weight * self.neighbours(x, targets.words, sequences)
        return loss
