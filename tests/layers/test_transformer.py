import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoConfig, AutoModel

from spacy_ner_grammar.layers.transformer import SkipPadding

SIZES = {"vocab_size": 30, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
MASK = torch.arange(9) < torch.tensor([9, 2, 5])[:, None]


def run(encoder):
    ids = torch.arange(27).view(3, 9) + 2
    return encoder(input_ids=ids, attention_mask=MASK).last_hidden_state[MASK]


def gradients(encoder, output):
    weights = [weight for name, weight in encoder.named_parameters() if "pooler" not in name]
    return torch.autograd.grad(output.sin().sum(), weights)


@pytest.mark.parametrize("kind", ["bert", "xlm-roberta", "distilbert", "electra"])
def test_outputs_and_gradients_are_those_with_padding(kind):
    torch.manual_seed(0)
    encoder = AutoModel.from_config(AutoConfig.for_model(kind, **SIZES)).double().eval()
    with SkipPadding(MASK):
        skipped = run(encoder)
    padded = run(encoder)
    torch.testing.assert_close(skipped, padded)
    torch.testing.assert_close(gradients(encoder, skipped), gradients(encoder, padded))


def test_padding_costs_no_arithmetic():
    layer = torch.nn.Linear(4, 6)
    with FlopCounterMode(display=False) as counter, SkipPadding(MASK):
        layer(torch.ones(3, 9, 4))
    assert counter.get_total_flops() == 2 * 4 * 6 * MASK.sum()
