import pytest
import spacy
import torch
from spacy.util import registry

from spacy_ner_grammar.errors import InputError


def filled(architecture, **settings):
    block = {"@architectures": f"spacy_ner_grammar.{architecture}", **settings}
    return registry.fill({"model": block})["model"]


def test_a_config_is_filled_with_the_defaults_of_its_own_version():
    new, old = filled("BEM.v2", window=3), filled("BEM.v1", window=3)
    assert (new["window"], new["hidden_width"], new["averaging"], new["tok2vec"]) == (3, 192, 0.995, None)
    assert {key for key in new if new[key] != old[key]} == {"@architectures", "whole_documents"}


@pytest.mark.parametrize("setting", [{"windw": 3}, {"window": "wide"}])
def test_an_unknown_setting_or_a_wrong_type_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        filled("BEM.v2", **setting)


@pytest.mark.parametrize(("architecture", "n_rows"), [("NorG.v1", 32768), ("TCAA.v1", 16384)])
def test_a_first_version_needs_no_words_block(architecture, n_rows):
    words = registry.resolve({"model": filled(architecture)})["model"].settings.words
    assert (words.n_rows, words.normalise) == (n_rows, False)


def test_the_copy_that_trains_has_its_recurrent_weights_flattened(nlp, factory, monkeypatch):
    flattened = []
    monkeypatch.setattr(torch.nn.RNNBase, "flatten_parameters", lambda layer: flattened.append(layer))
    learner = nlp.get_pipe(factory).model.shim.learner
    assert flattened == [layer for layer in learner.modules() if isinstance(layer, torch.nn.LSTM)] != []


def test_a_new_pipeline_cannot_start_with_a_frozen_encoder():
    encoder = spacy.blank("nb").add_pipe("tok2vec").model
    frozen = registry.architectures.get("spacy_ner_grammar.Frozen.v1")(encoder)
    with pytest.raises(InputError, match="only opens stored pipelines"):
        frozen.initialize()
