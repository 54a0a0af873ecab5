import pytest
import tiny
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence
from torch.testing import assert_close

from spacy_ner_grammar.layers.encoders import Bidirectional, Convolution, Encoder

LENGTHS = [3, 7, 1, 4]
SEQUENCES = tiny.sequences(LENGTHS)


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_bidirectional_and_its_gradient_equal_torchs_packed_layer(cell):
    layer, reference = Bidirectional(cell, 5, 8), cell(5, 4, bidirectional=True)
    back = {f"{key}_reverse": weight for key, weight in layer.back.state_dict().items()}
    reference.load_state_dict(layer.ahead.state_dict() | back)
    x = torch.randn(sum(LENGTHS), 5, requires_grad=True)
    packed, _ = reference(pack_sequence(x.split(LENGTHS), enforce_sorted=False))
    output, expected = layer(x, SEQUENCES), torch.cat(unpack_sequence(packed))
    assert_close(output, expected)
    incoming = torch.randn_like(output)
    assert_close(torch.autograd.grad(output, x, incoming), torch.autograd.grad(expected, x, incoming))


def test_convolution_equals_conv1d_on_each_sequence():
    layer, x = Convolution(3, 4), torch.randn(sum(LENGTHS), 3)
    kernel = layer.linear.weight.unflatten(1, (5, 3)).mT
    expected = [F.conv1d(part.T, kernel, layer.linear.bias, padding=2).T.relu() for part in x.split(LENGTHS)]
    assert_close(layer(x, SEQUENCES), torch.cat(expected))


@pytest.mark.parametrize("kind", ["lstm", "gru", "cnn"])
def test_a_deep_encoder_of_odd_width_is_residual_after_its_first_layer(kind):
    encoder, x = Encoder(kind, 3, 7, depth=2), torch.randn(sum(LENGTHS), 3)
    first, second = encoder.layers
    hidden = first(x, SEQUENCES)
    assert hidden.shape == (len(x), 7)
    assert_close(encoder(x, SEQUENCES), hidden + second(hidden, SEQUENCES))


@pytest.mark.parametrize("order", [sorted, list])
def test_sequences_of_very_different_lengths_are_read_as_they_are_alone(order):
    lengths = order(torch.randint(1, 90, (20,)).tolist())
    encoder, x, sequences = (
        Encoder("lstm", 3, 4),
        torch.randn(sum(lengths), 3),
        tiny.sequences(lengths),
    )
    alone = [encoder(part, tiny.sequences([len(part)])) for part in x.split(lengths)]
    assert_close(encoder(x, sequences), torch.cat(alone))
