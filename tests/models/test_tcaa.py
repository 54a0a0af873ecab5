"""TCAA's layers against plain loops, and its band against the full N x N grid."""

from bisect import bisect_right
from itertools import product

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from spacy_ner_grammar.models.tcaa_grid import Biaffine, Grid, TriaffineAttention
from spacy_ner_grammar.models.tcaa_spans import NeighbourLoss, SpanScorer
from spacy_ner_grammar.runtime.features.grammar import subtree_edges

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


N_UNITS, N_SPANS, N_CLASSES = 3, 5, 2


def with_one(vector):
    return torch.cat([vector, torch.ones(1)])


@pytest.mark.parametrize("rank", [0, 3], ids=["full", "low rank"])
def test_triaffine_attention_equals_a_plain_loop(rank):
    layer = TriaffineAttention(WIDTH, N_CLASSES, rank=rank)
    tensor = torch.einsum("rz,az,bz,mz->rabm", layer.scales, *layer.factors) if rank else layer.tensor
    head, tail, middle = torch.randn(3, N_UNITS, N_SPANS, WIDTH)
    cells = torch.randn(N_UNITS, N_SPANS, 6)
    expected = torch.empty(N_UNITS, N_SPANS, N_CLASSES, 6)
    for i, j, r in product(range(N_UNITS), range(N_SPANS), range(N_CLASSES)):
        scores = [
            tensor[r] @ with_one(middle[i, k]) @ with_one(tail[i, j]) @ with_one(head[i, j])
            for k in range(j + 1)
        ]
        expected[i, j, r] = torch.stack(scores).softmax(0) @ cells[i, : j + 1]
    assert_close(layer(head, tail, middle, cells), expected)


def test_biaffine_equals_a_plain_loop():
    layer = Biaffine(WIDTH, N_CLASSES)
    rows, others = torch.randn(2, N_UNITS, WIDTH)
    columns = torch.randint(N_UNITS, (N_UNITS, N_SPANS))
    expected = torch.empty(N_UNITS, N_SPANS, N_CLASSES)
    for i, j, r in product(range(N_UNITS), range(N_SPANS), range(N_CLASSES)):
        expected[i, j, r] = with_one(rows[i]) @ layer.weight[r] @ with_one(others[columns[i, j]])
    assert_close(layer(rows, others, columns), expected)


def random_forest(draw, n_units, chain):
    """Heads that need not be projective. `chain` is the chance that a unit hangs on the one drawn before."""
    order, heads = draw.permutation(n_units), np.arange(n_units)
    for i in range(1, n_units):
        heads[order[i]] = order[i - 1 if draw.random() < chain else draw.integers(i + 1)]
    return heads


def ancestors(heads, unit):
    yield unit
    while heads[unit] != unit:
        unit = heads[unit]
        yield unit


@pytest.mark.parametrize("chain", [0, 0.7, 1])
def test_a_subtree_runs_from_its_first_word_to_its_last(chain):
    draw = np.random.default_rng(0)
    for n_units in range(1, 40):
        heads, is_punctuation = random_forest(draw, n_units, chain), draw.random(n_units) < 0.3
        words = np.flatnonzero(~is_punctuation)
        for root, (first, last) in enumerate(subtree_edges(heads, is_punctuation)):
            below = [word for word in words if root in ancestors(heads, word)]
            assert first > last if is_punctuation[root] else (first, last) == (min(below), max(below))


@torch.no_grad()
def test_the_logits_equal_a_loop_over_the_spans():
    torch.manual_seed(0)
    scorer = SpanScorer(5, 7, max_width=3, n_classes=4, subtrees=True)
    torch.nn.init.normal_(scorer.lengths)
    x, sequences = torch.randn(7, 5), tiny.sequences([5, 2])
    # One subtree is wider than the band, and one unit is punctuation.
    subtrees = [[0, 0], [0, 4], [2, 2], [2, 4], [1, 0], [5, 6], [6, 6]]
    firsts, inside = sequences.neighbours(-torch.arange(3))
    logits = scorer(x, firsts, torch.tensor(subtrees))
    as_first, as_last, as_within = scorer.parts(x).chunk(3, dim=1)
    for last, back in inside.nonzero().tolist():
        first = last - back
        hidden = as_first[first] + as_last[last] + scorer.lengths[back]
        hidden += as_within[first : last + 1].sum(dim=0) / (back + 1) ** 0.5
        if [first, last] in subtrees:
            hidden += scorer.root(x[subtrees.index([first, last])])
        assert_close(logits[last, back], scorer.output(hidden.relu()))


def test_each_half_guesses_the_word_that_it_has_not_read():
    torch.manual_seed(0)
    layer, hidden = NeighbourLoss(7), torch.randn(5, 7)
    edge = 2048
    following, preceding = torch.tensor([11, 2047, edge, 1, edge]), torch.tensor([edge, 10, 11, edge, 13])
    ahead = F.cross_entropy(layer.heads[0](hidden[:, :3]), following, reduction="sum")
    back = F.cross_entropy(layer.heads[1](hidden[:, 3:]), preceding, reduction="sum")
    keys = torch.tensor([10, 11, -1, 13, 2049])
    assert_close(layer(hidden, keys, tiny.sequences([3, 2])), ahead + back)
