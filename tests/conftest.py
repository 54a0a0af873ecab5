import os
from pathlib import Path

import pytest
import spacy
import tiny
import torch
from hypothesis import settings

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.pipeline.loading import find_pipeline
from spacy_ner_grammar.process import find_codecs_once

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
find_codecs_once()


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("NER_GRAMMAR_CORPORA")
    if not folder:
        pytest.skip("needs the public corpora: set NER_GRAMMAR_CORPORA")
    return Path(folder)


@pytest.fixture(scope="session")
def pretrained():
    """A function from the name of a pretrained spaCy pipeline to its folder."""

    def find(name):
        try:
            return find_pipeline(name)
        except InputError:
            pytest.skip(f"needs {name}: install it or set NER_GRAMMAR_PIPELINES")

    return find


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """A folder with an overfitted pipeline under the name of each factory."""
    folder = tmp_path_factory.mktemp("pipelines")
    for factory in tiny.FACTORIES:
        tiny.overfit(factory).to_disk(folder / factory)
    return folder


@pytest.fixture(params=tiny.FACTORIES)
def factory(request):
    return request.param


@pytest.fixture
def nlp(saved, factory):
    return spacy.load(saved / factory)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A random two-layer BERT that reads at most 512 pieces, one a character."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    characters = sorted(set("".join(text for name in tiny.FACTORIES for text in tiny.texts(name))) - {" "})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *characters, *(f"##{c}" for c in characters)]
    vocab = {piece: i for i, piece in enumerate(pieces)}
    BertTokenizer(vocab=vocab, do_lower_case=False, model_max_length=512).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(pieces), **sizes)).save_pretrained(folder)
    return folder
