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


def states_by_loop(cell, sentence):
    """The LSTM of NorG's equations 3 to 7, or the GRU of BEM-NER's boundary tasks."""
    state = memory = torch.zeros(cell.hidden_size)
    for x in sentence:
        new = cell.weight_ih_l0 @ x + cell.bias_ih_l0
        old = cell.weight_hh_l0 @ state + cell.bias_hh_l0
        if isinstance(cell, nn.LSTM):
            admit, keep, candidate, emit = (new + old).chunk(4)
            memory = keep.sigmoid() * memory + admit.sigmoid() * candidate.tanh()
            state = emit.sigmoid() * memory.tanh()
        else:
            reset, keep, _ = (new + old).sigmoid().chunk(3)
            state = keep * state + (1 - keep) * (new.chunk(3)[2] + reset * old.chunk(3)[2]).tanh()
        yield state


@pytest.mark.parametrize("cell", [nn.LSTM, nn.GRU])
def test_bidirectional_equals_a_plain_loop_each_way(cell):
    layer, x = Bidirectional(cell, 5, 8), torch.randn(sum(LENGTHS), 5)
    expected = []
    for sentence in x.split(LENGTHS):
        ahead, back = states_by_loop(layer.ahead, sentence), states_by_loop(layer.back, sentence.flip(0))
        expected += map(torch.cat, zip(ahead, reversed(list(back)), strict=True))
    assert_close(layer(x, SEQUENCES), torch.stack(expected))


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
