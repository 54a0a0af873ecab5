import pytest
import tiny
import torch
from torch.testing import assert_close

from spacy_ner_grammar.layers.window_attention import WindowAttention


def plain_loop(layer, sentence, window):
    """Neighbour m scores v . tanh(W1 x_k + W2 x_m), and each place in the window has its own linear map."""
    v, w1, w2 = layer.score.weight[0], layer.centre.weight, layer.neighbour.weight
    maps, reach = layer.positions.weight.chunk(window, dim=1), window // 2
    for k, centre in enumerate(sentence):
        near = [m for m in range(len(sentence)) if abs(m - k) <= reach]
        weights = torch.stack([v @ torch.tanh(w1 @ centre + w2 @ sentence[m]) for m in near]).softmax(0)
        terms = [
            maps[m - k + reach] @ (weight * sentence[m]) for m, weight in zip(near, weights, strict=True)
        ]
        yield sum(terms) + layer.positions.bias


@pytest.mark.parametrize("window", [1, 3, 5])
@pytest.mark.parametrize("lengths", [[1], [9], [2, 8, 1, 5]], ids=str)
def test_it_equals_a_plain_loop_over_each_sentence(window, lengths):
    layer = WindowAttention(4, 6, window=window, attention_width=3)
    x = torch.randn(sum(lengths), 4)
    expected = [row for sentence in x.split(lengths) for row in plain_loop(layer, sentence, window)]
    assert_close(layer(x, tiny.sequences(lengths)), torch.stack(expected))


@pytest.mark.parametrize("window", [-1, 0, 4])
def test_a_window_with_no_centre_is_refused(window):
    with pytest.raises(ValueError, match=f"window is {window}"):
        WindowAttention(4, 6, window=window, attention_width=3)
