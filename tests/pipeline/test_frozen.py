import pickle

import numpy as np
import pytest
import spacy
import torch
from thinc.api import Model

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.layers.int8 import Int8Linear
from spacy_ner_grammar.models import frozen

NLP = spacy.blank("en")


def forward(model, docs, is_train):
    assert not is_train
    model.attrs["read"] += [doc.text for doc in docs]
    return [np.array([[len(token), token.idx] for token in doc], dtype="f") for doc in docs], None


@pytest.fixture
def model():
    return frozen.build_frozen(Model("lengths", forward, attrs={"read": []}))


def read(model, texts, is_train):
    """The texts that reached the encoder."""
    model.layers[0].attrs["read"], docs = [], list(NLP.pipe(texts))
    arrays, _ = model(docs, is_train)
    assert [a.tolist() for a in arrays] == [[[len(token), token.idx] for token in doc] for doc in docs]
    return model.layers[0].attrs["read"]


def test_training_encodes_each_text_once_and_prediction_alone_keeps_nothing(model):
    assert read(model, ["a b"], False) == read(model, ["a b"], False) == ["a b"]
    assert read(model, ["a b", "cc.", "a b", "cc ."], True) == ["a b", "cc.", "cc ."]
    assert read(model, ["cc.", "dev"], False) == ["dev"]
    assert read(model, ["dev", "a b"], True) == []
    copy = pickle.loads(pickle.dumps(model))
    assert read(copy, ["a b"], False) == read(copy, ["a b"], False) == ["a b"]


def test_texts_past_the_limit_are_encoded_again(model, monkeypatch):
    monkeypatch.setattr(frozen, "MAX_BYTES", 20)
    assert read(model, ["a b", "c d"], True) == ["a b", "c d"]
    assert read(model, ["a b", "c d"], True) == ["c d"]


def test_int8_is_refused_where_it_would_do_nothing():
    with pytest.raises(InputError, match="spacy-transformers"):
        frozen.build_frozen(Model("lengths", forward), int8=True)


@pytest.mark.slow
def test_int8_reaches_the_module_inside_spacy_transformers(tiny_bert):
    config = {
        "@architectures": "spacy-transformers.Tok2VecTransformer.v3",
        "name": str(tiny_bert),
        "get_spans": {"@misc": "spacy_ner_grammar.BoundedSpans.v1"},
        "pooling": {"@layers": "reduce_mean.v1"},
        "tokenizer_config": {},
    }
    docs = [NLP("Kari bor i Bodø")]
    model = frozen.build_frozen(spacy.registry.resolve({"model": config})["model"], int8=True)
    model.initialize(X=docs).predict(docs)
    (shim,) = frozen._transformer_shims(model)
    assert {type(layer) for layer in shim._model.modules() if isinstance(layer, torch.nn.Linear)} == {
        Int8Linear
    }
