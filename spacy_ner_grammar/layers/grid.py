"""A band of the word-pair grid.

Row i holds the cells (i, j) with j - i in `offsets`, a run of whole numbers around zero. Cells outside
the band or the sentence are zero, like the padding around an image.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .sequences import Sequences, take

_DISTANCE_BOUNDS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64)


class ConditionalLayerNorm(nn.Module):
    """G_ij = gain(h_i) * norm(h_j) + shift(h_i). With a `narrow_width`, h_j is first projected to that."""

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
        """grid: (n_units, n_offsets, input_width), offsets: (n_offsets,)."""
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
    """With `chained`, a convolution reads the output of the one before it. Without, all read the cells."""

    def __init__(
        self,
        input_width: int,
        width: int,
        *,
        dilations: tuple[int, ...],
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
        mask = inside[..., None].to(x.dtype)
        cells = self.embedding(grid, offsets) * mask
        band, mask, outputs = sequences.pad(cells), sequences.pad(mask), []
        for convolution in self.convolutions:
            mixed = convolution(band, mask)
            outputs.append(sequences.unpad(mixed))
            if self.chained:
                band = mixed
        return grid, outputs or [cells]
