"""The band against the full N x N grid under ordinary convolutions."""

from bisect import bisect_right
from itertools import product

import pytest
import tiny
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from spacy_ner_grammar.layers.grid import Grid

WIDTH = 4
DISTANCE_BOUNDS = [1, 2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 64]


def full_grid(layer, sentence, offsets, paper):
    """G and each Q as (n, n, any width), with the cells whose j - i is not in `offsets` held at zero.

    In the paper, G_ij normalises h_j itself, and every convolution reads the same cells.
    """
    n, embedding = len(sentence), layer.embedding
    if paper:
        (gain, shift), content = layer.norm.projections(sentence).chunk(2, dim=1), sentence
    else:
        gain, shift, content = layer.norm.projections(sentence).chunk(3, dim=1)
    joined_map = torch.cat([embedding.cell.weight, embedding.place.weight], dim=1)
    grid, (cells, kept) = torch.zeros(n, n, content.shape[1]), torch.zeros(2, n, n, WIDTH)
    for i, j in product(range(n), repeat=2):
        normalised = (content[j] - content[j].mean()) / (content[j].var(correction=0) + 1e-5).sqrt()
        grid[i, j] = (1 + gain[i]) * normalised + shift[i]
        sign = (j > i) - (j < i)
        bucket = len(DISTANCE_BOUNDS) + sign * bisect_right(DISTANCE_BOUNDS, abs(j - i))
        joined = torch.cat([grid[i, j], embedding.distance.weight[bucket], embedding.region.weight[sign + 1]])
        cells[i, j] = F.gelu(joined_map @ joined + embedding.place.bias)
        kept[i, j] = j - i in offsets
    outputs = [cells * kept]
    for convolution in layer.convolutions:
        read = outputs[0] if paper else outputs[-1]
        image = F.pad(read.permute(2, 0, 1), [convolution.dilation] * 4)
        outputs.append(read + kept * F.gelu(convolution.square(image)).permute(1, 2, 0))
    return [grid, *(outputs[1:] or outputs)]


@pytest.mark.parametrize(
    ("dilations", "depthwise"), [((1, 2, 3), False), ((1, 2, 3), True), ((2,), False), ((), False)], ids=str
)
@pytest.mark.parametrize(
    "offsets",
    [range(-8, 9), range(-10, 13), range(-3, 2)],
    ids=["band just covers", "band wider than the text", "narrow band is a grid with zero corners"],
)
@pytest.mark.parametrize("paper", [False, True])
@torch.no_grad()
def test_the_band_equals_the_full_grid_of_each_sentence(dilations, depthwise, offsets, paper):
    layer = Grid(5, WIDTH, dilations=dilations, depthwise=depthwise, chained=not paper, narrow_norm=not paper)
    lengths = [4, 9, 1]
    x = torch.randn(sum(lengths), 5)
    grid, outputs = layer(x, tiny.sequences(lengths), torch.tensor(offsets))
    for rows in torch.arange(len(x)).split(lengths):
        pairs = [(i, j) for i, j in product(range(len(rows)), repeat=2) if j - i in offsets]
        i, j = torch.tensor(pairs).T
        for band, full in zip([grid, *outputs], full_grid(layer, x[rows], offsets, paper), strict=True):
            assert_close(band[rows[i], j - i - offsets.start], full[i, j])
