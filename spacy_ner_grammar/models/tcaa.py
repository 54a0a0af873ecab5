"""TCAA: an encoder, a band of the word-pair grid, triaffine attention and a biaffine predictor."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from spacy.util import registry
from thinc.api import Model
from torch import Tensor, nn

from ..errors import InputError
from ..layers.grid import Grid
from ..layers.input import Input
from ..layers.neighbours import NeighbourLoss
from ..layers.network import Head, Network
from ..layers.sequences import Sequences
from ..layers.triaffine import Biaffine, TriaffineAttention
from ..runtime.arrays import Batch, Scores, Targets
from ..runtime.decoding.paths import IGNORED
from ..runtime.features.reader import FeatureReader
from ..runtime.features.words import WordFeatures, WordSettings
from .adapter import NetworkModel
from .blueprint import Resources, Sizes, Tables, check_depth, earlier_version, make_encoder, windowing
from .table import register_model
from .words import fit_words, reads_words, word_embedding

BATCH_CELLS = 16_384


class Side(nn.Module):
    """Classifies the cells on one side of the diagonal. Class 0 is "nothing"."""

    def __init__(self, settings: "TcaaBlueprint", n_classes: int, cell_width: int) -> None:
        super().__init__()
        self.biaffine = Biaffine(settings.biaffine_width, n_classes)
        # Nearly every cell is empty, so an untrained model starts by saying so.
        self.bias = nn.Parameter(-4.0 * (torch.arange(n_classes) > 0))
        if settings.mlp_predictor:
            self.weight = nn.Parameter(torch.randn(n_classes, cell_width) * 0.1)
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
        self.endpoints = nn.Linear(width, 2 * settings.biaffine_width)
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
        self.links = Side(settings, 2, cell_width)
        self.neighbour_weight = settings.neighbour_weight
        if self.neighbour_weight:
            self.neighbours = NeighbourLoss(width)

    def _cells(self, x: Tensor, sequences: Sequences, offsets: Tensor) -> list[Tensor]:
        if self.grid is None:
            return []
        grid, mixed = self.grid(x, sequences, offsets)
        roles = [F.gelu(role(mixed[min(i, len(mixed) - 1)])) for i, role in enumerate(self.roles)]
        return [grid, self.gate(torch.cat(mixed, dim=2)), *roles]

    def logits(self, x: Tensor, sequences: Sequences) -> tuple[Tensor, Tensor]:
        """Types, (n_units, max_width, 1 + n_labels), and links, (n_units, max_step, 2).

        types[i, w] is the entity from unit i - w to unit i; links[i, s] joins unit i to unit i + s + 1.
        """
        below, above = self.max_width - 1, self.max_step
        if not torch.compiler.is_exporting():
            # No cell lies further from the diagonal than its sequence is long. An export has one fixed band.
            furthest = sequences.mask.shape[1] - 1
            below, above = min(below, furthest), min(above, furthest)
        offsets = torch.arange(-below, above + 1, device=x.device)
        rows, others = F.gelu(self.endpoints(x)).chunk(2, dim=1)
        cells = self._cells(x, sequences, offsets)
        columns, inside = sequences.neighbours(offsets)

        def classify(side: Side, away: Tensor, n_cells: int) -> Tensor:
            """away: the band's columns on this side, from the diagonal outwards."""
            logits = side(rows, others, columns[:, away], [each.index_select(1, away) for each in cells])
            return _full_band(logits, inside[:, away], n_cells)

        types = classify(self.types, torch.arange(below, -1, -1, device=x.device), self.max_width)
        links = classify(
            self.links, torch.arange(below, below + above + 1, device=x.device), self.max_step + 1
        )
        return types, links[:, 1:]

    def forward(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences) -> Scores[Tensor]:
        types, links = self.logits(self.dropout(x), sequences)
        # A softmax over a short last axis is slow.
        types = types.movedim(2, 0).softmax(dim=0)[1:].movedim(0, 2)
        return Scores(types=types, links=(links[..., 1] - links[..., 0]).sigmoid())

    def loss(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences, targets: Targets[Tensor]) -> Tensor:
        assert targets.types is not None and targets.links is not None
        x = self.dropout(x)
        types, links = self.logits(x, sequences)
        loss = _cell_loss(types, targets.types, sequences.position + 1)
        loss = loss + _cell_loss(links, targets.links, sequences.remaining)
        if self.neighbour_weight:
            loss = loss + self.neighbour_weight * self.neighbours(x, targets.words, sequences)
        return loss


@dataclass(frozen=True)
class TcaaBlueprint:
    words: WordSettings
    input_width: int
    encoder: str | None
    hidden_width: int
    depth: int
    grid_width: int
    dilations: tuple[int, ...]
    chain_dilations: bool
    narrow_norm: bool
    depthwise: bool
    mlp_predictor: bool
    triaffine_width: int
    rank: int
    biaffine_width: int
    hidden_dropout: float
    neighbour_weight: float
    whole_documents: bool

    characters = False

    def fit(self, resources: Resources) -> tuple[Sizes, Tables]:
        check_depth(self.depth)
        return fit_words(self.words, resources)

    def features(self, sizes: Sizes, tables: Tables) -> FeatureReader:
        windows = windowing(
            sizes,
            whole_documents=self.whole_documents,
            least_context=sizes["max_width"],
            batch_units=BATCH_CELLS // (sizes["max_width"] + sizes["max_step"]),
        )
        return FeatureReader(
            windows, WordFeatures(self.words, sizes, tables), None, reads_words(self.words, sizes)
        )

    def network(self, sizes: Sizes) -> Network:
        sees_both_ways = self.depth > 1 or sizes["encoded_width"] or self.encoder not in ("lstm", "gru")
        if self.neighbour_weight and sees_both_ways:
            raise InputError(
                "neighbour_weight must be 0, unless the encoder is one recurrent layer with no tok2vec"
            )
        input = Input(
            word_embedding(self.words, sizes),
            None,
            encoded_width=sizes["encoded_width"],
            width=self.input_width,
            line_breaks=self.whole_documents,
        )
        encoder = make_encoder(
            self.encoder, input.width, self.hidden_width, depth=self.depth, dropout=self.hidden_dropout
        )
        return Network(input, encoder, GridHead(encoder.width if encoder else input.width, sizes, self))


@registry.architectures("spacy_ner_grammar.TCAA.v2")
def build_tcaa(
    words: WordSettings,
    *,
    tok2vec: Model | None = None,
    input_width: int = 192,
    encoder: str | None = "lstm",
    hidden_width: int = 256,
    depth: int = 1,
    grid_width: int = 16,
    dilations: Sequence[int] = (1, 2, 3),
    chain_dilations: bool = True,
    narrow_norm: bool = True,
    depthwise: bool = False,
    mlp_predictor: bool = True,
    triaffine_width: int = 32,
    rank: int = 16,
    biaffine_width: int = 96,
    hidden_dropout: float = 0.3,
    neighbour_weight: float = 0.05,
    whole_documents: bool = True,
    averaging: float = 0.998,
    learn_rate_scale: float = 1.0,
) -> Model:
    """The model of the `tcaa` component. docs/tcaa.md explains the settings."""
    blueprint = TcaaBlueprint(
        words=words,
        input_width=input_width,
        encoder=encoder,
        hidden_width=hidden_width,
        depth=depth,
        grid_width=grid_width,
        dilations=tuple(dilations),
        chain_dilations=chain_dilations,
        narrow_norm=narrow_norm,
        depthwise=depthwise,
        mlp_predictor=mlp_predictor,
        triaffine_width=triaffine_width,
        rank=rank,
        biaffine_width=biaffine_width,
        hidden_dropout=hidden_dropout,
        neighbour_weight=neighbour_weight,
        whole_documents=whole_documents,
    )
    return NetworkModel("tcaa", blueprint, tok2vec, averaging=averaging, learn_rate_scale=learn_rate_scale)


build_tcaa_v1 = earlier_version(build_tcaa, whole_documents=False)
registry.architectures.register("spacy_ner_grammar.TCAA.v1", func=build_tcaa_v1)

register_model(
    name="tcaa",
    factory="tcaa",
    architecture="spacy_ner_grammar.TCAA.v2",
    peer="spancat",
    flat=False,
    reads_grammar=False,
    lang="en",
    transformer="google-bert/bert-base-cased",
)
