import pytest
import spacy
import tiny
import torch

from spacy_ner_grammar.deployment.onnx.narrowing import narrowed
from spacy_ner_grammar.runtime.arrays import Batch
from spacy_ner_grammar.runtime.features.reader import padded_layout

N_SEQUENCES, LENGTH = 40, 25


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "with an input norm"])
def network(request):
    """The default `norg`, so that a change to it which the export cannot follow shows here."""
    nlp = spacy.blank("nb")
    words = {"vectors": False, "n_rows": 256}
    model = {"grammar": False, "words": words, "input_norm": request.param}
    pipe = nlp.add_pipe("norg", config={"model": model})
    nlp.initialize(lambda: tiny.examples(nlp, "norg"))
    return pipe.model.shim.network.eval().requires_grad_(False)


def batch_of(rows):
    mask, slots = map(torch.from_numpy, padded_layout([LENGTH] * N_SEQUENCES))
    return Batch(mask, slots, projected=rows, line_breaks=torch.arange(len(rows)) % 7 == 3)


def test_rows_that_vary_in_few_directions_give_the_same_scores_from_few_columns(network):
    width = network.input.width
    directions, offset = torch.randn(20, width), torch.randn(width)
    network.input.line_break.copy_(torch.randn(width))
    sample, other = (batch_of(torch.randn(N_SEQUENCES * LENGTH, 20) @ directions + offset) for _ in range(2))
    narrowing, narrow = narrowed(network, sample)
    rows = narrowing(other.projected)
    assert rows.shape[1] == 30
    torch.testing.assert_close(narrow(batch_of(rows)).emissions, network(other).emissions, atol=1e-3, rtol=0)


def test_rows_that_use_all_their_columns_keep_them(network):
    sample = batch_of(torch.randn(N_SEQUENCES * LENGTH, network.input.width))
    narrowing, _ = narrowed(network, sample)
    assert narrowing(sample.projected).shape[1] >= network.input.width - 2
