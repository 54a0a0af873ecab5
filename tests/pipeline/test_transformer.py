import json
import shutil

import numpy as np
import pytest
import spacy
import tiny
from spacy.tokens import Doc

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.models.transformer import build_transformer


def settings(folder, **others):
    return {"tok2vec": {"@architectures": "spacy_ner_grammar.Transformer.v1", "name": str(folder), **others}}


@pytest.mark.slow
def test_it_is_fine_tuned_above_its_frozen_layers_and_loads_without_its_source(factory, tiny_bert, tmp_path):
    source = tmp_path / "bert"
    source.symlink_to(tiny_bert)
    nlp = tiny.untrained(factory, settings(source, frozen_layers=1, int8=True, learn_rate_scale=0.1))
    data = tiny.examples(nlp, factory)
    nlp.initialize(lambda: data)
    network = nlp.get_pipe(factory).model.tok2vec.shims[0].network
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    tiny.run(nlp, tiny.texts(factory)[0])  # What this packs into integers must not outlive training.
    tiny.train(nlp, data, steps=40, initialize=False)
    changed = {name for name, tensor in network.state_dict().items() if not tensor.equal(before[name])}
    assert changed == {name for name in before if ".layer.1." in name}
    nlp.to_disk(tmp_path / "saved")
    source.unlink()
    loaded = spacy.load(tmp_path / "saved")
    for text, entities in tiny.CORPORA[factory]:
        assert tiny.found(tiny.run(loaded, text), factory) == sorted(entities)
        assert tiny.scores(tiny.run(loaded, text), factory) == tiny.scores(tiny.run(nlp, text), factory)


def test_a_trained_pipeline_serves_as_the_encoder_of_another(tiny_bert, saved, tmp_path):
    nlp = tiny.overfit("norg", settings(tiny_bert))
    nlp.to_disk(tmp_path)
    docs = [nlp.make_doc("Kari bor i Bodø")]
    fine_tuned = nlp.get_pipe("norg").model.tok2vec.predict(docs)[0]
    assert build_transformer(str(tmp_path)).initialize().predict(docs)[0] == pytest.approx(
        fine_tuned, abs=1e-6
    )
    assert build_transformer(str(tiny_bert)).initialize().predict(docs)[0] != pytest.approx(
        fine_tuned, abs=0.01
    )
    shallow = build_transformer(str(tmp_path), n_layers=1).initialize()
    assert len(shallow.shims[0].network.encoder.encoder.layer) == 1
    with pytest.raises(InputError, match="this pipeline has no encoder"):
        build_transformer(str(saved / "norg")).initialize()


def test_each_word_is_given_its_own_pieces_however_long_the_text(tiny_bert):
    model = build_transformer(str(tiny_bert)).initialize()
    words = ["Kari", "bor", "i", "Bodø"] * 200
    docs = [Doc(spacy.vocab.Vocab(), words), Doc(spacy.vocab.Vocab(), ["\u200d"])]
    ids, mask, first, last = model.shims[0].reader.read(docs)
    pieces = (tiny_bert / "tokenizer.json").read_text(encoding="utf-8")
    names = {i: piece for piece, i in spacy.util.srsly.json_loads(pieces)["model"]["vocab"].items()}
    assert len(ids) >= 6 and mask.sum(axis=1).max() <= 512
    assert [names[i] for i in ids.ravel()[first[:-1]]] == [word[0] for word in words]
    assert [names[i][-1] for i in ids.ravel()[last[:-1]]] == [word[-1] for word in words]
    vectors = model.predict(docs)
    assert [len(array) for array in vectors] == [800, 1]
    assert np.abs(vectors[0]).sum(axis=1).min() > 0


def test_only_weights_that_a_checkpoint_lacks_are_reported(tiny_bert, tmp_path, caplog):
    build_transformer(str(tiny_bert)).initialize()
    assert not caplog.text
    deeper = shutil.copytree(tiny_bert, tmp_path / "bert")
    config = json.loads((deeper / "config.json").read_text())
    (deeper / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    build_transformer(str(deeper)).initialize()
    assert "lacks 16 weights, such as encoder.layer.2." in caplog.text


def test_a_transformer_that_cannot_be_loaded_is_named(tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path}: cannot load this transformer"):
        build_transformer(str(tmp_path)).initialize()
