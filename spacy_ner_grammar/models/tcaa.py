"""TCAA: nested and discontinuous entities, from the cells of a grid of word pairs.

"Triple Cross Affine Attention for Nested Named Entity Recognition". doi:10.1177/18758967251353448
It extends W2NER (Li et al. 2022) with the triaffine attention of Yuan et al. (2022).

    Equation 1            a vector h_i for each word, from a BiLSTM       layers.encoders.Encoder
    Equation 2            the grid G, by conditional layer norm           ConditionalLayerNorm
    Equations 3 and 4     dilated convolutions of it, Q1 to Q3            CellEmbedding, BandConvolution, Grid
    Equations 5 to 10     triaffine attention over a span's cells, O      TriaffineAttention, Side
    Equations 11 to 13    a biaffine form of h_i and h_j, y               Biaffine
    Equations 14 and 15   softmax(y + O), and its cross-entropy           GridHead

A cell above the diagonal is a link: it says that j follows i in some entity. A cell on or below it gives the
type of an entity from j to i. An entity is a path of links, which runtime/decoding/paths.py finds.

tcaa_grid.py has the paper's layers. The default model runs them near the diagonal alone, where they refine
the cells of a cheaper predictor, which is in tcaa_spans.py. docs/tcaa.md lists the departures.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError
from ..layers.embeddings import Input
from ..layers.encoders import Encoder
from ..layers.network import Head, Network
from ..layers.sequences import Sequences
from ..runtime.arrays import Batch, Scores, Targets
from ..runtime.decoding.paths import IGNORED
from ..runtime.features.grammar import SubtreeFeatures
from ..runtime.features.reader import FeatureReader
from ..runtime.features.words import WordFeatures, WordSettings
from .adapter import ModelSettings, Resources, Sizes, Tables, register_architecture
from .table import register_model
from .tcaa_grid import Grid, Side
from .tcaa_spans import NeighbourLoss, SpanScorer
from .words import FirstWordSettings, fit_words, reads_words, word_embedding

_BATCH_CELLS = 16_384


class Logits(NamedTuple):
    """The logits of the cells on both sides of the diagonal."""

    types: Tensor
    """(n_units, max_width, 1 + n_labels): types[i, w] is the entity from unit i - w to unit i."""
    links: Tensor | None
    """(n_units, max_step, 2): links[i, s] joins unit i to unit i + s + 1. None if the head needs no links."""


def _full_band(logits: Tensor, room: Tensor, n_cells: int) -> Tensor:
    """Pad each row to `n_cells`. Only its first room: (n_units,) cells are in the window, and can be full."""
    if missing := n_cells - logits.shape[1]:
        logits = F.pad(logits, (0, 0, 0, missing))
    inside = torch.arange(n_cells, device=logits.device) < room[:, None]
    return torch.where(inside[..., None], logits, logits.new_tensor([0.0] + [-1e4] * (logits.shape[2] - 1)))


def _cell_loss(logits: Tensor, classes: Tensor, room: Tensor) -> Tensor:
    """The summed cross-entropy. room: (n_units,), how many of a row's cells lie inside the window."""
    outside = torch.arange(classes.shape[1], device=classes.device) >= room[:, None]
    classes = classes.long().masked_fill(outside, IGNORED)
    return F.cross_entropy(logits.flatten(0, 1), classes.flatten(), ignore_index=IGNORED, reduction="sum")


class GridHead(Head):
    """Classifies the cells of the band, by the sum of the logits of the predictors that are in use.

    Of the sizes, `max_width` is the widest entity, and `max_step` the furthest next-word link.
    """

    def __init__(self, width: int, settings: "TcaaSettings", sizes: Sizes) -> None:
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
        side = partial(
            Side,
            biaffine_width=settings.biaffine_width,
            cell_width=cell_width if settings.mlp_predictor else 0,
            triaffine_width=settings.triaffine_width,
            rank=settings.rank,
        )
        self.types = side(1 + sizes["n_labels"])
        # Where no entity is discontinuous, the span predictor's score needs no links beside it.
        has_links = self.max_step > 1 or not settings.span_width
        self.links = side(2) if has_links else None
        self.type_spans: SpanScorer | None = None
        self.link_spans: SpanScorer | None = None
        if settings.span_width:
            scorer = partial(SpanScorer, width, settings.span_width)
            self.type_spans = scorer(self.max_width, 1 + sizes["n_labels"], subtrees=settings.subtrees)
            self.link_spans = scorer(self.max_step + 1, 2, subtrees=False) if has_links else None
        self.neighbour_weight = settings.neighbour_weight
        if self.neighbour_weight:
            self.neighbours = NeighbourLoss(width)

    def _reach(self, sequences: Sequences) -> tuple[int, int]:
        """How many cells to compute below the diagonal, and how many above it."""
        below, above = self.max_width - 1, self.max_step
        if torch.compiler.is_exporting():
            return below, above
        # No cell lies further from the diagonal than its sequence is long.
        furthest = sequences.mask.shape[1] - 1
        return min(below, furthest), min(above, furthest)

    def _paper_logits(
        self, x: Tensor, sequences: Sequences, below: int, above: int, spans: Tensor | None = None
    ) -> list[Tensor]:
        """y + O for the types and for any links, each from the diagonal outwards. `Grid` explains `spans`."""
        offsets = torch.arange(-below, above + 1, device=x.device)
        endpoints = () if self.endpoints is None else F.gelu(self.endpoints(x)).chunk(2, dim=1)
        cells = []
        if self.grid is not None:
            grid, mixed = self.grid(x, sequences, offsets, spans)
            roles = [F.gelu(role(mixed[min(i, len(mixed) - 1)])) for i, role in enumerate(self.roles)]
            cells = [grid, self.gate(torch.cat(mixed, dim=2)), *roles]
        columns, _ = sequences.neighbours(offsets)
        back = torch.arange(below, -1, -1, device=x.device)
        ahead = torch.arange(below, below + above + 1, device=x.device)
        return [
            side(endpoints, columns[:, away], [each.index_select(1, away) for each in cells])
            for side, away in ((self.types, back), (self.links, ahead))
            if side is not None
        ]

    def _spans(
        self, x: Tensor, sequences: Sequences, subtrees: Tensor | None
    ) -> list[tuple[SpanScorer, Tensor]]:
        """The span predictors of the types and of any links, each with its vectors of that side's cells."""
        below, above = self._reach(sequences)
        back, ahead = -torch.arange(below + 1, device=x.device), torch.arange(above + 1, device=x.device)
        return [
            (scorer, scorer.hidden(x, sequences.neighbours(offsets)[0], subtrees))
            for scorer, offsets in ((self.type_spans, back), (self.link_spans, ahead))
            if scorer is not None
        ]

    def _complete(self, sides: list[Tensor], sequences: Sequences) -> Logits:
        """Give the types and any links all their cells, but for the link from a unit to itself."""
        types = _full_band(sides[0], sequences.position + 1, self.max_width)
        if self.links is None:
            return Logits(types, None)
        return Logits(types, _full_band(sides[1][:, 1:], sequences.remaining, self.max_step))

    def stages(self, x: Tensor, sequences: Sequences, subtrees: Tensor | None) -> list[Logits]:
        """x: (n_units, width) to the logits after each stage of prediction. This head has one stage."""
        sides = self._paper_logits(x, sequences, *self._reach(sequences))
        for i, (scorer, spans) in enumerate(self._spans(x, sequences, subtrees)):
            sides[i] = sides[i] + scorer.output(spans)
        return [self._complete(sides, sequences)]

    def forward(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences) -> Scores[Tensor]:
        """x: (n_units, width) to the probabilities of the types and the links (equation 14)."""
        types, links = self.stages(self.dropout(x), sequences, batch.subtrees)[-1]
        # A softmax over a short last axis is slow.
        types = types.movedim(2, 0).softmax(dim=0)[1:].movedim(0, 2)
        if links is None:
            return Scores(types=types, links=torch.ones_like(x[:, :1]))
        return Scores(types=types, links=(links[..., 1] - links[..., 0]).sigmoid())

    def loss(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences, targets: Targets[Tensor]) -> Tensor:
        """The cells' cross-entropy (equation 15) as a mean over the stages, plus the second task's loss."""
        assert targets.types is not None and targets.links is not None
        x = self.dropout(x)
        stages, loss = self.stages(x, sequences, batch.subtrees), x.new_zeros(())
        for types, links in stages:
            loss = loss + _cell_loss(types, targets.types, sequences.position + 1) / len(stages)
            if links is not None:
                loss = loss + _cell_loss(links, targets.links, sequences.remaining) / len(stages)
        if self.neighbour_weight:
            loss = loss + self.neighbour_weight * self.neighbours(x, targets.words, sequences)
        return loss


class RefiningHead(GridHead):
    """Two stages: the span predictor proposes, and the paper's layers correct the cells near the diagonal.

    Those layers read the span predictor's vectors, so a cell sees what is proposed inside it and around it.
    Nearly all entities are short, so the attention's cost is paid for `band` cells a side and no more.
    """

    def __init__(self, width: int, settings: "TcaaSettings", sizes: Sizes) -> None:
        super().__init__(width, settings, sizes)
        assert self.grid is not None
        self.band = settings.band
        sides = [side for side in (self.types, self.links) if side is not None]
        self.to_cells = nn.ModuleList(
            nn.Linear(settings.span_width, self.grid.norm.width, bias=False) for _ in sides
        )
        # The first stage starts by saying that every cell is empty, and the second by leaving that be.
        self.biases = nn.ParameterList(side.bias.detach().clone() for side in sides)
        for side in sides:
            nn.init.zeros_(side.bias)

    def stages(self, x: Tensor, sequences: Sequences, subtrees: Tensor | None) -> list[Logits]:
        """x: (n_units, width) to the proposed logits and the refined ones."""
        proposed, near = [], []
        for i, (scorer, spans) in enumerate(self._spans(x, sequences, subtrees)):
            proposed.append(scorer.output(spans) + self.biases[i])
            near.append(self.to_cells[i](spans[:, : self.band]))
        # A row of the grid runs from the longest span to the diagonal, and on to the furthest link.
        row = torch.cat([near[0].flip(1), *(links[:, 1:] for links in near[1:])], dim=1)
        n_types = near[0].shape[1]
        corrections = self._paper_logits(x, sequences, n_types - 1, row.shape[1] - n_types, row)
        refined = [
            logits + F.pad(correction, (0, 0, 0, logits.shape[1] - correction.shape[1]))
            for logits, correction in zip(proposed, corrections, strict=True)
        ]
        return [self._complete(proposed, sequences), self._complete(refined, sequences)]


class Tcaa(Network):
    """The whole network: an input, an encoder (equation 1), and the grid's predictors."""

    def __init__(self, settings: "TcaaSettings", sizes: Sizes) -> None:
        sees_both_ways = (
            settings.depth > 1 or sizes["encoded_width"] or settings.encoder not in ("lstm", "gru")
        )
        if settings.neighbour_weight and sees_both_ways:
            raise InputError(
                "neighbour_weight must be 0, unless the encoder is one recurrent layer with no tok2vec"
            )
        input = Input(
            word_embedding(settings.words, sizes),
            None,
            encoded_width=sizes["encoded_width"],
            width=settings.input_width,
            line_breaks=settings.whole_documents,
        )
        encoder, width = None, input.width
        if settings.encoder is not None:
            width = settings.hidden_width
            encoder = Encoder(
                settings.encoder, input.width, width, depth=settings.depth, dropout=settings.hidden_dropout
            )
        head = RefiningHead if settings.band and settings.span_width and settings.mlp_predictor else GridHead
        super().__init__(input, encoder, head(width, settings, sizes))


@dataclass(frozen=True, kw_only=True)
class TcaaSettings(ModelSettings):
    """The model of the `tcaa` component. A cell's logits are the sum of those of the predictors in use."""

    name = "tcaa"

    words: WordSettings
    """The features of a word on its own: a `Words` block."""
    input_width: int = 192
    """The width to which the input is projected. 0 leaves it as it is."""
    encoder: str | None = "lstm"
    """`lstm`, `gru`, `cnn`, or null for none."""
    hidden_width: int = 256
    """The encoder's width, both directions together."""
    depth: int = 1
    """The encoder's number of layers."""
    hidden_dropout: float = 0.3
    """The dropout after the encoder."""
    mlp_predictor: bool = True
    """Whether to use the paper's MLP predictor: the grid, its convolutions and the triaffine attention."""
    band: int = 8
    """The MLP predictor refines the span predictor's spans and links of up to this many tokens. With 0, or
    with no span predictor, it scores every cell on its own."""
    grid_width: int = 16
    """The width of a cell in the convolutions."""
    dilations: Sequence[int] = (1, 2, 3)
    """There is a 3 x 3 convolution for each."""
    chain_dilations: bool = True
    """Whether a convolution reads the output of the one before it. Otherwise all read the same cells."""
    narrow_norm: bool = True
    """Whether the conditional layer norm takes a word's projection to `grid_width`, and not all of it."""
    depthwise: bool = False
    """Whether each channel is convolved on its own."""
    triaffine_width: int = 16
    """The width of the attention's head, tail and middle. 0 leaves the attention out."""
    rank: int = 16
    """The rank of the triaffine tensor. 0 is the full tensor."""
    biaffine_width: int = 0
    """The width of the biaffine predictor's inputs. 0 leaves that predictor out."""
    span_width: int = 64
    """The width of the span predictor. 0 leaves it out."""
    subtrees: bool = False
    """Whether the span predictor reads the parse. `--grammar` sets it."""
    neighbour_weight: float = 0.05
    """The weight of a second loss, in which the BiLSTM guesses each word's neighbours. It must be 0 unless
    the encoder is one recurrent layer with no `tok2vec`, because any other can see the answer."""

    def fit(self, resources: Resources) -> tuple[Sizes, Tables]:
        """Check that the predictors suit the settings, and fit the word features."""
        if not (self.span_width or self.mlp_predictor or self.biaffine_width):
            raise InputError("the model has no predictor: set span_width, mlp_predictor or biaffine_width")
        if self.band < 0:
            raise InputError(f"band is {self.band}, but must be 0 or more")
        if self.subtrees and not self.span_width:
            raise InputError("only the span predictor reads grammar: set span_width, or use --grammar none")
        return fit_words(self.words, resources)

    def features(self, sizes: Sizes, tables: Tables) -> FeatureReader:
        """Words and any subtrees, in batches that are bounded by their number of cells."""
        windows = self.windowing(
            sizes,
            least_context=sizes["max_width"],
            batch_units=_BATCH_CELLS // (sizes["max_width"] + sizes["max_step"]),
        )
        return FeatureReader(
            windows,
            WordFeatures(self.words, sizes, tables),
            SubtreeFeatures() if self.subtrees else None,
            reads_words(self.words, sizes),
        )

    def network(self, sizes: Sizes) -> Tcaa:
        """A new network with random weights."""
        return Tcaa(self, sizes)


@dataclass(frozen=True, kw_only=True)
class FirstTcaaSettings(TcaaSettings):
    """The settings of `TCAA.v1`, under which `Words.v1` has wider defaults than under any other model."""

    def __post_init__(self) -> None:
        if isinstance(self.words, FirstWordSettings):
            wide = {"attribute_width": 64, "n_rows": 16384, "character_width": 160, "word_dropout": 0.2}
            vars(self).update(words=self.words.with_defaults(**wide))


_WHOLE_GRID = {"band": 0, "triaffine_width": 32}
_PAPER_PREDICTORS = {**_WHOLE_GRID, "span_width": 0, "biaffine_width": 96}
build_tcaa = register_architecture("spacy_ner_grammar.TCAA.v4", TcaaSettings)
build_tcaa_v3 = register_architecture(
    "spacy_ner_grammar.TCAA.v3", TcaaSettings, **_WHOLE_GRID, mlp_predictor=False
)
build_tcaa_v2 = register_architecture("spacy_ner_grammar.TCAA.v2", TcaaSettings, **_PAPER_PREDICTORS)
build_tcaa_v1 = register_architecture(
    "spacy_ner_grammar.TCAA.v1",
    FirstTcaaSettings,
    **_PAPER_PREDICTORS,
    whole_documents=False,
    words={"@misc": "spacy_ner_grammar.Words.v1"},
)

register_model(
    name="tcaa",
    factory="tcaa",
    architecture="spacy_ner_grammar.TCAA.v4",
    baseline="spancat",
    flat=False,
    reads_grammar=True,
    with_grammar={"subtrees": True},
    without_grammar={},
    lang="en",
    transformer="google-bert/bert-base-cased",
)
