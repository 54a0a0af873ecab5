"""TCAA: a BiLSTM, a band of the word-pair grid, triaffine attention and a biaffine predictor."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError
from ..runtime.paths import IGNORED
from .batch import Batch, Network
from .embeddings import Input, WordEmbedding, WordSettings
from .encoders import Encoder
from .grid import Grid
from .neighbours import NeighbourLoss
from .triaffine import Biaffine, TriaffineAttention

BATCH_CELLS = 16_384


@dataclass(frozen=True)
class TcaaSettings:
    words: WordSettings
    input_width: int
    hidden_width: int
    depth: int
    grid_width: int
    dilations: tuple[int, ...]
    depthwise: bool
    mlp_predictor: bool
    triaffine_width: int
    rank: int
    biaffine_width: int
    hidden_dropout: float
    neighbour_weight: float


class Side(nn.Module):
    """Classifies the cells on one side of the diagonal. Class 0 is "nothing"."""

    def __init__(self, settings: TcaaSettings, n_classes: int) -> None:
        super().__init__()
        self.biaffine = Biaffine(settings.biaffine_width, n_classes)
        # Nearly every cell is empty, so an untrained model starts by saying so.
        self.bias = nn.Parameter(-4.0 * (torch.arange(n_classes) > 0))
        if settings.mlp_predictor:
            self.weight = nn.Parameter(torch.randn(n_classes, settings.grid_width) * 0.1)
            if settings.triaffine_width:
                self.attention = TriaffineAttention(settings.triaffine_width, n_classes, rank=settings.rank)

    def forward(self, rows: Tensor, others: Tensor, columns: Tensor, cells: list[Tensor]) -> Tensor:
        """cells: G, q, then head, tail and middle, (n_units, n_spans, any width) each, as far as in use."""
        logits = self.biaffine(rows, others, columns) + self.bias
        if cells:
            grid, gate, *roles = cells
            spans = self.attention(*roles, grid) if roles else grid[:, :, None]
            logits = logits + ((spans * gate[:, :, None]).relu_() * self.weight).sum(dim=3)
        return logits


class TcaaNetwork(Network):
    """Sizes: `max_width` is the widest entity, and `max_step` the furthest next-word link."""

    def __init__(self, settings: TcaaSettings, sizes: dict[str, int]) -> None:
        super().__init__()
        self.settings = settings
        self.max_width, self.max_step = sizes["max_width"], sizes["max_step"]
        self.batch_units = BATCH_CELLS // (self.max_width + self.max_step)
        self.context = max(self.context, self.max_width)
        self.words = WordEmbedding(settings.words, sizes["vector_width"])
        hidden_width, grid_width = settings.hidden_width, settings.grid_width
        self.input = Input(self.words.width + sizes["encoded_width"], settings.input_width)
        self.encoder = Encoder(
            "lstm",
            self.input.width,
            hidden_width,
            depth=settings.depth,
            dropout=settings.hidden_dropout,
        )
        self.dropout = nn.Dropout(settings.hidden_dropout)
        self.endpoints = nn.Linear(hidden_width, 2 * settings.biaffine_width)
        if settings.mlp_predictor:
            self.grid = Grid(
                hidden_width, grid_width, dilations=settings.dilations, depthwise=settings.depthwise
            )
            self.gate = nn.Linear(grid_width * max(1, len(settings.dilations)), grid_width)
            self.roles = nn.ModuleList(
                nn.Linear(grid_width, settings.triaffine_width)
                for _ in range(3 if settings.triaffine_width else 0)
            )
        self.types = Side(settings, 1 + sizes["n_labels"])
        self.links = Side(settings, 2)
        if settings.neighbour_weight:
            if settings.depth > 1 or sizes["encoded_width"]:
                raise InputError("neighbour_weight must be 0 with a tok2vec or a depth above 1")
            self.neighbours = NeighbourLoss(hidden_width)

    def project_words(self, features: dict[str, Tensor]) -> Tensor:
        return self.input.project_first(self.words(features))

    def encode(self, batch: Batch) -> Tensor:
        """(n_units, hidden_width)."""
        return self.dropout(self.encoder(self.input(self.words(batch.features), batch), batch.sequences))

    def logits(self, batch: Batch, encoded: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Types, (n_units, max_width, 1 + n_labels), and links, (n_units, max_step, 2).

        types[i, w] is the entity from unit i - w to unit i; links[i, s] joins unit i to unit i + s + 1.
        Cells that fall outside the sequence are certain to hold nothing.
        """
        sequences = batch.sequences
        x = self.encode(batch) if encoded is None else encoded
        rows, others = F.gelu(self.endpoints(x)).chunk(2, dim=1)
        longest = sequences.mask.shape[1]
        below, above = min(self.max_width, longest) - 1, min(self.max_step, longest - 1)
        offsets = torch.arange(-below, above + 1, device=x.device)
        cells = []
        if self.settings.mlp_predictor:
            grid, mixed = self.grid(x, sequences, offsets)
            roles = [F.gelu(role(mixed[min(i, len(mixed) - 1)])) for i, role in enumerate(self.roles)]
            cells = [grid, self.gate(torch.cat(mixed, dim=2)), *roles]
        columns, inside = sequences.neighbours(offsets)
        results = []
        for side, away, size in (
            (self.types, torch.arange(below, -1, -1, device=x.device), self.max_width),
            (self.links, torch.arange(below, below + above + 1, device=x.device), self.max_step + 1),
        ):
            logits = side(rows, others, columns[:, away], [c.index_select(1, away) for c in cells])
            missing = size - len(away)
            real = F.pad(inside[:, away], (0, missing))[..., None]
            nothing = -1e4 * (torch.arange(logits.shape[2], device=x.device) > 0)
            results.append(torch.where(real, F.pad(logits, (0, 0, 0, missing)), nothing))
        return results[0], results[1][:, 1:]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Each cell's likeliest `label` and its probability, `type`; each link's probability, `link`.

        With `batch.every_label`, also each label's probability, `types`.
        """
        types, links = self.logits(batch)
        types = types.movedim(2, 0).softmax(dim=0)[1:]
        probability, label = types.max(dim=0)
        outputs = {"type": probability, "label": label.int(), "link": links.diff()[..., 0].sigmoid()}
        return outputs | {"types": types.movedim(0, 2)} if batch.every_label else outputs

    def loss(self, batch: Batch, targets: dict[str, Tensor]) -> Tensor:
        """Targets: `types` and `links`, as `encode_entities` makes them."""
        sequences, x, losses = batch.sequences, self.encode(batch), []
        steps = torch.arange(self.context + self.max_step, device=sequences.lengths.device)
        for logits, classes, room in zip(
            self.logits(batch, x),
            (targets["types"], targets["links"]),
            (sequences.position + 1, sequences.remaining),
            strict=True,
        ):
            classes = classes.long().masked_fill(steps[: classes.shape[1]] >= room[:, None], IGNORED)
            losses.append(
                F.cross_entropy(
                    logits.flatten(0, 1), classes.flatten(), ignore_index=IGNORED, reduction="sum"
                )
            )
        if weight := self.settings.neighbour_weight:
            losses.append(weight * self.neighbours(x, batch.features["lower"], sequences))
        return torch.stack(losses).sum()
