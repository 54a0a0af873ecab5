"""The layers of TCAA's paper, equations 2 to 13. models/tcaa.py cites the paper and puts them together.

Only a band around the diagonal of the grid is computed. Row i holds the cells (i, j) with j - i in `offsets`,
a run of whole numbers around zero, so a grid is (n_units, n_offsets, width), with the sentences laid end to
end. On one side of the band, column w of row i is the span between unit i and the unit w steps away.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers.sequences import Sequences, take

_DISTANCE_BOUNDS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64)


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

    def forward(
        self, x: Tensor, sequences: Sequences, offsets: Tensor, spans: Tensor | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """G, and the output Q of each convolution (or their input, if there are none).

        x: (n_units, input_width). G is (n_units, n_offsets, self.norm.width), and each Q ends in width.
        spans: what the span predictor makes of each cell, which is added to G.
        """
        columns, inside = sequences.neighbours(offsets)
        grid = self.norm(x, columns) if spans is None else self.norm(x, columns) + spans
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

    def __init__(
        self, n_classes: int, *, biaffine_width: int, cell_width: int, triaffine_width: int, rank: int
    ) -> None:
        """A width of 0 leaves out its part: y, O, or the attention within O."""
        super().__init__()
        self.biaffine = Biaffine(biaffine_width, n_classes) if biaffine_width else None
        # Nearly every cell is empty, so an untrained model starts by saying so.
        self.bias = nn.Parameter(-4.0 * (torch.arange(n_classes) > 0))
        if cell_width:
            self.weight = nn.Parameter(torch.randn(n_classes, cell_width) * 0.1)
            if triaffine_width:
                self.attention = TriaffineAttention(triaffine_width, n_classes, rank=rank)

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
