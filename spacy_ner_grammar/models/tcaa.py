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

Only a band around the diagonal is computed. Row i holds the cells (i, j) with j - i in `offsets`, a run of
whole numbers around zero, so a grid is (n_units, n_offsets, width), with the sentences laid end to end. On
one side of the band, column w of row i is the span between unit i and the unit w steps away.

`SpanScorer` and `NeighbourLoss` are not in the paper, and the default model has them in the place of
equations 2 to 13. docs/tcaa.md lists the departures.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import InputError
from ..layers.embeddings import Input
from ..layers.encoders import Encoder
from ..layers.network import Head, Network
from ..layers.sequences import Sequences, take
from ..runtime.arrays import Batch, Scores, Targets
from ..runtime.decoding.paths import IGNORED
from ..runtime.features.grammar import SubtreeFeatures
from ..runtime.features.reader import FeatureReader
from ..runtime.features.words import WordFeatures, WordSettings
from .adapter import ModelSettings, Resources, Sizes, Tables, register_architecture
from .table import register_model
from .words import FirstWordSettings, fit_words, reads_words, word_embedding

_BATCH_CELLS = 16_384
_DISTANCE_BOUNDS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64)
_N_BUCKETS, _NEIGHBOUR_WIDTH = 2048, 48


# The grid


class ConditionalLayerNorm(nn.Module):
    """Equation 2: G_ij = gain(h_i) ⊙ norm(h_j) + shift(h_i).

    With a `narrow_width`, h_j is first projected to that.
    """

    def __init__(self, input_width: int, narrow_width: int | None) -> None:
        super().__init__()
        self.is_narrow = narrow_width is not None
        self.width = narrow_width or input_width
        self.projections = nn.Linear(input_width, (3 if self.is_narrow else 2) * self.width)

    def forward(self, x: Tensor, columns: Tensor) -> Tensor:
        """x: (n_units, input_width), columns: (n_units, n_offsets); to (n_units, n_offsets, width)."""
        parts = self.projections(x).split(self.width, dim=1)
        gain, shift, content = parts if self.is_narrow else (*parts, x)
        content = take(F.layer_norm(content, content.shape[1:]), columns)
        return torch.addcmul(shift[:, None], 1 + gain[:, None], content)


class CellEmbedding(nn.Module):
    """Joins each cell to embeddings of its distance and region, and maps it to the grid's width."""

    def __init__(self, input_width: int, width: int, embedding_width: int = 16) -> None:
        super().__init__()
        self.distance = nn.Embedding(2 * len(_DISTANCE_BOUNDS) + 1, embedding_width)
        self.region = nn.Embedding(3, embedding_width)
        # One map of the joined vector, split in two so that a column's part is computed once.
        self.cell = nn.Linear(input_width, width, bias=False)
        self.place = nn.Linear(2 * embedding_width, width)

    def forward(self, grid: Tensor, offsets: Tensor) -> Tensor:
        """grid: (n_units, n_offsets, input_width), offsets: (n_offsets,); to (n_units, n_offsets, width)."""
        steps = (offsets.abs()[:, None] >= offsets.new_tensor(_DISTANCE_BOUNDS)).sum(dim=1)
        distance = self.distance(len(_DISTANCE_BOUNDS) + offsets.sign() * steps)
        place = self.place(torch.cat([distance, self.region(offsets.sign() + 1)], dim=1))
        return F.gelu(self.cell(grid) + place)


class BandConvolution(nn.Module):
    """A dilated 3 x 3 convolution of the grid, with GELU and a residual."""

    def __init__(self, width: int, dilation: int, *, depthwise: bool) -> None:
        super().__init__()
        self.square = nn.Conv2d(width, width, 3, dilation=dilation, groups=width if depthwise else 1)
        self.dilation = dilation

    def forward(self, band: Tensor, inside: Tensor) -> Tensor:
        """band: (n_sequences, max_length, n_offsets, width), zero where inside: (..., 1) is false."""
        # Each row of the band starts one column further right, which shears the 3 x 3 kernel into 3 x 5.
        rows = self.square.weight.unbind(2)
        kernel = torch.stack([F.pad(row, (2 - i, i)) for i, row in enumerate(rows)], dim=2)
        mixed = F.conv2d(
            band.permute(0, 3, 1, 2),
            kernel,
            self.square.bias,
            padding=(self.dilation, 2 * self.dilation),
            dilation=self.dilation,
            groups=self.square.groups,
        )
        return torch.addcmul(band, F.gelu(mixed.permute(0, 2, 3, 1)), inside)


class Grid(nn.Module):
    """The grid G and its convolutions Q (equations 2 to 4).

    With `chained`, a convolution reads the output of the one before it. Without, all read the cells.
    """

    def __init__(
        self,
        input_width: int,
        width: int,
        *,
        dilations: Sequence[int],
        depthwise: bool,
        chained: bool,
        narrow_norm: bool,
    ) -> None:
        super().__init__()
        self.chained = chained
        self.norm = ConditionalLayerNorm(input_width, width if narrow_norm else None)
        self.embedding = CellEmbedding(self.norm.width, width)
        self.convolutions = nn.ModuleList(BandConvolution(width, d, depthwise=depthwise) for d in dilations)

    def forward(self, x: Tensor, sequences: Sequences, offsets: Tensor) -> tuple[Tensor, list[Tensor]]:
        """G, and the output Q of each convolution (or their input, if there are none).

        x: (n_units, input_width). G is (n_units, n_offsets, self.norm.width), and each Q ends in width.
        """
        columns, inside = sequences.neighbours(offsets)
        grid = self.norm(x, columns)
        # Cells outside the sentence are zero, like the padding around an image.
        mask = inside[..., None].to(x.dtype)
        cells = self.embedding(grid, offsets) * mask
        band, mask, outputs = sequences.pad(cells), sequences.pad(mask), []
        for convolution in self.convolutions:
            mixed = convolution(band, mask)
            outputs.append(sequences.unpad(mixed))
            if self.chained:
                band = mixed
        return grid, outputs or [cells]


# The paper's two predictors


def _with_one(x: Tensor) -> Tensor:
    return F.pad(x, (0, 1), value=1.0)


class TriaffineAttention(nn.Module):
    """Equations 5 to 10: for the span i..j and class r, S_ijr is a weighted mean of the span's cells G_ik.

    A triaffine form scores the head and tail of cell ij against the middle of cell ik, and a softmax over k
    gives the weights. The form is a tensor of (width + 1)^3 for each class, or with `rank`, a sum of that
    many outer products whose factors the classes share.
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
        # queries: (n_units, n_spans, n_classes, key_width), keys: (n_units, n_spans, key_width)
        n_spans, n_classes = queries.shape[1:3]
        beyond = cells.new_full((n_spans, n_spans), -torch.inf).tril(-1).repeat_interleave(n_classes, dim=1)
        # A softmax over a short last axis is slow, so the queries lie along that one.
        weights = torch.baddbmm(beyond, keys, queries.flatten(1, 2).mT).softmax(dim=1)
        return torch.bmm(weights.mT, cells).unflatten(1, (n_spans, n_classes))


class Biaffine(nn.Module):
    """y_ijr: a biaffine form of the two words of a cell, for each class r (equations 11 to 13)."""

    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(n_classes, width + 1, width + 1) * 0.1 / width)

    def forward(self, rows: Tensor, others: Tensor, columns: Tensor) -> Tensor:
        """rows, others: (n_units, width). columns: (n_units, n_spans). To (n_units, n_spans, n_classes)."""
        queries = torch.einsum("na,rab->nbr", _with_one(rows), self.weight)
        return torch.bmm(take(_with_one(others), columns), queries)


class Side(nn.Module):
    """The paper's logits y + O for the cells on one side of the diagonal. Class 0 is "nothing".

    O_ijr = w_r · ReLU(S_ijr ⊙ q_ij) + b_r, where q is a projection of the convolutions Q.
    """

    def __init__(self, settings: "TcaaSettings", n_classes: int, cell_width: int) -> None:
        super().__init__()
        self.biaffine = Biaffine(settings.biaffine_width, n_classes) if settings.biaffine_width else None
        # Nearly every cell is empty, so an untrained model starts by saying so.
        self.bias = nn.Parameter(-4.0 * (torch.arange(n_classes) > 0))
        if settings.mlp_predictor:
            self.weight = nn.Parameter(torch.randn(n_classes, cell_width) * 0.1)
            if settings.triaffine_width:
                self.attention = TriaffineAttention(settings.triaffine_width, n_classes, rank=settings.rank)

    def pair_logits(self, endpoints: Sequence[Tensor], columns: Tensor) -> Tensor:
        """y and the bias b, which do not come from the grid: (n_units, n_spans, n_classes)."""
        if self.biaffine is None:
            return self.bias.expand(*columns.shape, -1)
        return self.biaffine(*endpoints, columns) + self.bias

    def forward(self, endpoints: Sequence[Tensor], columns: Tensor, cells: list[Tensor]) -> Tensor:
        """Returns (n_units, n_spans, n_classes).

        endpoints: the biaffine predictor's two inputs, (n_units, biaffine_width) each, if it is in use.
        columns: (n_units, n_spans), the row of each cell's other unit.
        cells: G, q, then head, tail and middle, (n_units, n_spans, any width) each, as far as in use.
        """
        logits = self.pair_logits(endpoints, columns)
        if cells:
            grid, gate, *roles = cells
            spans = self.attention(*roles, grid) if roles else grid[:, :, None]
            logits = logits + ((spans * gate[:, :, None]).relu_() * self.weight).sum(dim=3)
        return logits


# The default model's predictor, and its second task


class SpanScorer(nn.Module):
    """One hidden layer over a span's first unit, its last, those within it and its length.

    A span costs so little that the band can be wide. With `subtrees`, a span that is a subtree of the parse
    also gets the unit at that subtree's root.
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
        subtrees: (n_units, 2), the first and last row of each unit's subtree.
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
    """Add each root to its subtree's span. hidden: (n_units, n_spans, width), roots: (n_units, width)."""
    n_spans = hidden.shape[1]
    first, last = subtrees.unbind(1)
    fits = (first <= last) & (last - first < n_spans)
    cells = (last * n_spans + last - first) * fits
    return hidden.flatten(0, 1).index_add(0, cells, roots * fits[:, None]).view_as(hidden)


class NeighbourLoss(nn.Module):
    """A second task for the BiLSTM, in training only: guessing each word's neighbours.

    The forward half guesses the next word's hash bucket, and the backward half the previous word's. Every
    token then teaches the encoder something, which matters where pretrained vectors miss the domain.
    """

    def __init__(self, hidden_width: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Linear(width, _NEIGHBOUR_WIDTH), nn.Tanh(), nn.Linear(_NEIGHBOUR_WIDTH, _N_BUCKETS + 1)
            )
            for width in (hidden_width // 2, hidden_width - hidden_width // 2)
        )

    def forward(self, hidden: Tensor, keys: Tensor, sequences: Sequences) -> Tensor:
        """hidden: (n_units, hidden_width), from one `Bidirectional` layer. keys: (n_units,), word hashes."""
        rows, inside = sequences.neighbours(keys.new_tensor([1, -1]))
        buckets = (keys[rows] % _N_BUCKETS).masked_fill(~inside, _N_BUCKETS)
        halves = hidden.tensor_split([hidden.shape[1] // 2], dim=1)
        ahead, back = (
            F.cross_entropy(head(half), wanted, reduction="sum")
            for head, half, wanted in zip(self.heads, halves, buckets.T, strict=True)
        )
        return ahead + back


# The whole model


def _full_band(logits: Tensor, inside: Tensor, n_cells: int) -> Tensor:
    """Pad each row to `n_cells`. A cell outside its sequence is certain to hold nothing."""
    missing = n_cells - logits.shape[1]
    nothing = logits.new_tensor([0.0] + [-1e4] * (logits.shape[2] - 1))
    if missing:
        logits, inside = F.pad(logits, (0, 0, 0, missing)), F.pad(inside, (0, missing))
    return torch.where(inside[..., None], logits, nothing)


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
        self.types = Side(settings, 1 + sizes["n_labels"], cell_width)
        # Where no entity is discontinuous, the span predictor's score needs no links beside it.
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
        """G, q, head, tail and middle, as `Side` takes them, for the whole band."""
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
        """x: (n_units, width) to the probabilities of the types and the links (equation 14)."""
        types, links = self.logits(self.dropout(x), sequences, batch.subtrees)
        # A softmax over a short last axis is slow.
        types = types.movedim(2, 0).softmax(dim=0)[1:].movedim(0, 2)
        if links is None:
            return Scores(types=types, links=torch.ones_like(x[:, :1]))
        return Scores(types=types, links=(links[..., 1] - links[..., 0]).sigmoid())

    def loss(self, x: Tensor, batch: Batch[Tensor], sequences: Sequences, targets: Targets[Tensor]) -> Tensor:
        """The cross-entropy of the cells inside the sentences (equation 15), plus the second task's loss."""
        assert targets.types is not None and targets.links is not None
        x = self.dropout(x)
        types, links = self.logits(x, sequences, batch.subtrees)
        loss = _cell_loss(types, targets.types, sequences.position + 1)
        if links is not None:
            loss = loss + _cell_loss(links, targets.links, sequences.remaining)
        if self.neighbour_weight:
            loss = loss + self.neighbour_weight * self.neighbours(x, targets.words, sequences)
        return loss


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
        super().__init__(input, encoder, GridHead(width, settings, sizes))


@dataclass(frozen=True, kw_only=True)
class TcaaSettings(ModelSettings):
    """The model of the `tcaa` component. docs/tcaa.md explains the settings."""

    name = "tcaa"

    # The input and the encoder
    words: WordSettings
    input_width: int = 192
    encoder: str | None = "lstm"
    hidden_width: int = 256
    depth: int = 1
    hidden_dropout: float = 0.3
    # The grid and its triaffine attention, which the paper calls the MLP predictor
    mlp_predictor: bool = False
    grid_width: int = 16
    dilations: Sequence[int] = (1, 2, 3)
    chain_dilations: bool = True
    narrow_norm: bool = True
    depthwise: bool = False
    triaffine_width: int = 32
    rank: int = 16
    # The biaffine predictor
    biaffine_width: int = 0
    # The span predictor, and the second task
    span_width: int = 64
    subtrees: bool = False
    neighbour_weight: float = 0.05

    def fit(self, resources: Resources) -> tuple[Sizes, Tables]:
        """Check that the predictors suit the settings, and fit the word features."""
        if not (self.span_width or self.mlp_predictor or self.biaffine_width):
            raise InputError("the model has no predictor: set span_width, mlp_predictor or biaffine_width")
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


_PAPER_PREDICTORS = {"span_width": 0, "mlp_predictor": True, "biaffine_width": 96}
build_tcaa = register_architecture("spacy_ner_grammar.TCAA.v3", TcaaSettings)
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
    architecture="spacy_ner_grammar.TCAA.v3",
    baseline="spancat",
    flat=False,
    reads_grammar=True,
    with_grammar={"subtrees": True},
    without_grammar={},
    lang="en",
    transformer="google-bert/bert-base-cased",
)
