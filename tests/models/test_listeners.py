import pytest
import spacy
import tiny

from spacy_ner_grammar.errors import InputError


@pytest.mark.parametrize("encoder", ["tok2vec", "transformer"])
def test_a_shared_encoder_is_trained_through_a_listener(factory, encoder, tiny_bert, tmp_path):
    if encoder == "tok2vec":
        listener, config = {"@architectures": "spacy.Tok2VecListener.v1", "width": 96}, {}
    else:
        listener = {"@architectures": "spacy-transformers.TransformerListener.v1"}
        listener["pooling"], config = {"@layers": "reduce_mean.v1"}, {"model": {"name": str(tiny_bert)}}
    nlp = tiny.untrained(factory, {"tok2vec": listener}, threshold=0.0)
    shared = nlp.add_pipe(encoder, first=True, config=config)
    data = tiny.examples(nlp, factory)
    nlp.initialize(lambda: data)
    before = shared.model.to_bytes()
    tiny.train(nlp, data, steps=12, initialize=False)
    assert shared.model.to_bytes() != before

    nlp.to_disk(tmp_path)
    loaded, text = spacy.load(tmp_path), tiny.texts(factory)[0]
    assert tiny.found(tiny.run(loaded, text), factory, 4) == tiny.found(tiny.run(nlp, text), factory, 4) != []
    with loaded.select_pipes(disable=encoder), pytest.raises(InputError, match="is it disabled"):
        tiny.run(loaded, text)
