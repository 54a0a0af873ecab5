from itertools import product

import pytest
import torch
from torch.testing import assert_close

from spacy_ner_grammar.layers.triaffine import Biaffine, TriaffineAttention

N_UNITS, N_SPANS, N_CLASSES, WIDTH = 3, 5, 2, 4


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
