import copy
import pickle

import pytest
import torch
from transformers import BertConfig, BertModel

from spacy_ner_grammar.layers import int8

pytestmark = pytest.mark.skipif(not int8._SUPPORTED, reason="needs an x86 CPU")


@pytest.mark.parametrize("bias", [True, False])
def test_a_layer_stays_within_its_rounding_whatever_a_rows_scale(bias):
    layer = int8.Int8Linear(256, 48, bias=bias)
    # Equal signs at full size are what overflows a 16-bit sum.
    layer.weight.data[0] = 0.06
    x = torch.randn(2, 9, 256) * torch.logspace(-4, 4, 9)[:, None]
    x[0, 0], x[1, 4] = 0, 3
    plain = torch.nn.functional.linear(x, layer.weight, layer.bias)
    error = (layer(x) - plain).norm(dim=2)
    assert error.any() and (error <= 0.03 * plain.norm(dim=2)).all()


def test_an_encoder_is_near_the_plain_one_and_exactly_the_same_in_any_batch():
    sizes = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 128}
    plain = BertModel(BertConfig(vocab_size=50, initializer_range=0.1, **sizes)).eval().requires_grad_(False)
    int8.use_int8(fast := copy.deepcopy(plain))
    lengths = [5, 40, 17, 5, 1, 17]
    mask = torch.arange(40) < torch.tensor(lengths)[:, None]
    batch = {"input_ids": torch.randint(1, 50, mask.shape) * mask, "attention_mask": mask.float()}
    found, wanted = (model(**batch).last_hidden_state for model in (fast, plain))
    assert not found[mask].equal(wanted[mask])
    assert torch.cosine_similarity(found[mask], wanted[mask]).min() > 0.99
    assert fast.state_dict().keys() == plain.state_dict().keys()
    fast = pickle.loads(pickle.dumps(fast))
    for i, length in enumerate(lengths):
        alone = fast(**{name: x[i : i + 1, :length] for name, x in batch.items()}).last_hidden_state
        assert alone[0].equal(found[i, :length])
