from pathlib import Path

import numpy as np
import pytest
import spacy
import tiny
from spacy.tokens import Doc
from tokenizers import Tokenizer
from torch import nn

from spacy_ner_grammar.deployment import component
from spacy_ner_grammar.deployment.assembly import export_pipeline
from spacy_ner_grammar.deployment.onnx.graphs import find_transformer
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.layers.int8 import Int8Linear
from spacy_ner_grammar.models.encoding import Encoding

pytestmark = pytest.mark.slow
TEXTS = [*tiny.texts("norg"), "Ola \u200d så", " ".join(tiny.texts("norg") * 12)]


def with_tok2vec(tok2vec):
    nlp = tiny.untrained("norg", {"grammar": False, "tok2vec": tok2vec})
    nlp.initialize(lambda: tiny.examples(nlp, "norg"))
    return nlp


def vectors(nlp, texts):
    """What the transformer gives the network."""
    pipe = nlp.get_pipe("norg")
    units = pipe.decoder.read_units([nlp.make_doc(text) for text in texts])
    windows = list(pipe.features.windowing.windows(units))
    if hasattr(pipe, "exported"):
        return pipe.exported.transformer(units, windows)
    return Encoding(pipe.model.tok2vec, units, is_train=False)(windows).numpy()


def test_a_fine_tuned_one_in_integers_is_near_floats_and_alike_in_any_batch(tiny_bert):
    nlp = with_tok2vec(
        {"@architectures": "spacy_ner_grammar.Transformer.v1", "name": str(tiny_bert), "n_layers": 1}
    )
    exported = export_pipeline(nlp, int8=True)
    together = vectors(exported, TEXTS)
    np.testing.assert_allclose(together, vectors(nlp, TEXTS), atol=0.03)
    np.testing.assert_array_equal(together, np.concatenate([vectors(exported, [text]) for text in TEXTS]))
    pipes = nlp.get_pipe("norg"), exported.get_pipe("norg")
    old, new = (
        pipe.decoder.model.score(pipe.decoder.read_units([nlp.make_doc(TEXTS[0])])).emissions
        for pipe in pipes
    )
    np.testing.assert_allclose(new, old, atol=0.03)


def test_a_multilingual_one_keeps_only_its_languages_pieces_and_gives_the_same_vectors(tmp_path, monkeypatch):
    from transformers import XLMRobertaConfig, XLMRobertaModel, XLMRobertaTokenizer

    monkeypatch.setattr(component, "network_graphs", lambda *_, **__: {})  # The test above traces those.
    letters = sorted(set("".join(TEXTS) + "▁Москва") - {" "})
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁Москва", "北京", "▁Kari", *letters, "ква", "▁bor", "<mask>"]
    tokenizer = XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces], model_max_length=512)
    tokenizer.save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = XLMRobertaConfig(vocab_size=len(pieces), max_position_embeddings=514, **sizes)
    XLMRobertaModel(config).save_pretrained(tmp_path)
    nlp = with_tok2vec({"@architectures": "spacy_ner_grammar.Transformer.v1", "name": str(tmp_path)})
    exported = export_pipeline(nlp, int8=True)
    cut = Tokenizer.from_buffer(exported.get_pipe("norg").exported.parts.tables["tokenizer"].tobytes())
    assert set(pieces) - set(cut.get_vocab()) == {"▁Москва", "北京", "ква"}
    assert cut.encode("Москва").tokens == ["<s>", *"▁Москва", "</s>"]
    texts = [*TEXTS, "Kari <mask> bor"]
    np.testing.assert_allclose(vectors(exported, texts), vectors(nlp, texts), atol=0.03)


def test_one_from_spacy_transformers_in_floats_pools_as_that_library_does(tiny_bert, monkeypatch):
    monkeypatch.setattr(component, "network_graphs", lambda *_, **__: {})  # The test above traces those.
    encoder = {
        "@architectures": "spacy-transformers.Tok2VecTransformer.v3",
        "name": str(tiny_bert),
        "get_spans": {"@misc": "spacy_ner_grammar.BoundedSpans.v1", "max_pieces": 100},
        "pooling": {"@layers": "reduce_mean.v1"},
        "tokenizer_config": {},
        "transformer_config": {"num_hidden_layers": 1},
    }
    nlp = with_tok2vec(encoder)
    np.testing.assert_allclose(
        vectors(export_pipeline(nlp, int8=False), TEXTS), vectors(nlp, TEXTS), atol=1e-4
    )


def test_another_encoder_is_refused():
    sizes = {"width": 8, "depth": 1, "embed_size": 10, "window_size": 1, "maxout_pieces": 2}
    others = {"subword_features": False, "pretrained_vectors": None}
    nlp = with_tok2vec({"@architectures": "spacy.HashEmbedCNN.v2", **sizes, **others})
    with pytest.raises(InputError, match=r"this tok2vec cannot be exported.*Distil"):
        export_pipeline(nlp, int8=True)


def test_a_stored_frozen_encoder_runs_in_integers_and_is_found_for_export():
    ((_, pipe),) = spacy.load(Path(__file__).parents[1] / "released/pipelines/frozen").pipeline
    pipe(Doc(pipe.vocab, ["Kari"]))
    encoder = find_transformer(pipe.model.tok2vec).encoder
    assert {type(layer) for layer in encoder.modules() if isinstance(layer, nn.Linear)} == {Int8Linear}
