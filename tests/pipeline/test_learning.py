import json
import logging

import pytest
import spacy
import tiny
import torch
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_ner_grammar.errors import InputError

SETTINGS = {
    "norg": [
        {"words": {"vectors": True}},
        {"words": {"vectors": True, "parts": False}},
        {"words": {"lowercase": True}},
        {"words": {"attributes": ["ORTH"], "character_width": 0}},
        {"words": {"word_dropout": 0.5}},
        {"lemma_stamp": False},
        {"pos_width": 0},
        {"dep_input": False},
        {"grammar_dropout": 0.9},
        {"input_width": 0},
        {"encoder": "gru"},
        {"encoder": "cnn"},
        {"encoder": None},
        {"grammar": False},
        {"depth": 2},
        {"graph": None},
        {"graph": "gcn"},
        {"graph": "gcn", "skip": False},
        {"graph": "chebyshev"},
        {"directions": ["up"]},
        {"directions": ["down"]},
        {"hidden_dropout": 0.5},
        {"scheme": "BIO"},
        {"learn_rate_scale": 0.5},
    ],
    "bem_ner": [
        {"vectors": True},
        {"vectors": True, "word_width": 4},
        {"vectors": True, "character_width": 0},
        {"vectors": True, "units": "words"},
        {"vectors": True, "units": "words", "character_width": 0},
        {"boundary_tasks": False},
        {"encoder": "gru"},
        {"window": 3},
        {"fixed_fusion": ["start"]},
        {"fixed_fusion": ["start", "end"]},
        {"scheme": "BIO"},
        {"scheme": "BIOS"},
    ],
    "tcaa": [
        {"words": {"vectors": True}},
        {"encoder": "cnn"},
        {"dilations": []},
        {"dilations": [2]},
        {"depthwise": True},
        {"mlp_predictor": False},
        {"span_width": 0},
        {"band": 0},
        {"biaffine_width": 0},
        {"triaffine_width": 0},
        {"rank": 0},
        {"neighbour_weight": 0.05},
        {"depth": 2},
    ],
}


def losses(factory, model):
    nlp = tiny.untrained(factory, model, vectors=True)
    return nlp, tiny.train(nlp, tiny.examples(nlp, factory), steps=4)


def differs_with_the_same_weights(factory, model):
    """Whether the setting changes the network's shape or, from equal weights and seed, its training."""
    pipelines = [tiny.untrained(factory, each, vectors=True) for each in ({}, model)]
    for nlp in pipelines:
        nlp.initialize(lambda nlp=nlp: tiny.examples(nlp, factory))
    plain, changed = (nlp.get_pipe(factory).model.shim.network for nlp in pipelines)
    shapes = [{name: tensor.shape for name, tensor in each.state_dict().items()} for each in (plain, changed)]
    if shapes[0] != shapes[1]:
        return True
    changed.load_state_dict(plain.state_dict())
    histories = []
    for nlp in pipelines:
        spacy.util.fix_random_seed(0)
        histories.append(tiny.train(nlp, tiny.examples(nlp, factory), steps=3, initialize=False))
    return histories[0] != histories[1]


@pytest.mark.slow
def test_overfitted_pipelines_find_their_corpus_in_a_new_process(saved):
    script = f"""
import json, sys, spacy
sys.path.insert(0, {tiny.__file__.removesuffix("tiny.py")!r})
pipelines = {{name: spacy.load({str(saved)!r} + "/" + name) for name in ("norg", "bem_ner", "tcaa")}}
import tiny
print(json.dumps({{n: [tiny.found(tiny.run(p, t), n) for t in tiny.texts(n)] for n, p in pipelines.items()}}))
"""
    expected = {
        name: [sorted(map(list, found)) for _, found in tiny.CORPORA[name]] for name in tiny.FACTORIES
    }
    assert json.loads(tiny.python("-c", script)) == expected


@pytest.mark.parametrize(("name", "model"), [(n, m) for n in SETTINGS for m in SETTINGS[n]], ids=str)
def test_every_setting_trains_changes_the_model_and_survives_saving(name, model):
    nlp, changed = losses(name, model)
    assert changed[-1] < changed[0]
    assert changed != losses(name, {})[1]
    # A setting may change the first weights alone, so the same weights must behave otherwise too.
    assert differs_with_the_same_weights(name, model)
    copy = tiny.untrained(name, model).from_bytes(nlp.to_bytes())
    assert copy.get_pipe(name).to_bytes() == nlp.get_pipe(name).to_bytes()
    text = tiny.texts(name)[0]
    assert tiny.found(tiny.run(copy, text), name, 6) == tiny.found(tiny.run(nlp, text), name, 6)


def test_averaging_changes_what_is_saved_and_not_what_is_learned(factory):
    (plain, plain_losses), (averaged, averaged_losses) = (
        losses(factory, {"averaging": a}) for a in (0.0, 0.9)
    )
    assert plain_losses == pytest.approx(averaged_losses, rel=1e-4)
    assert plain.get_pipe(factory).to_bytes() != averaged.get_pipe(factory).to_bytes()


@pytest.mark.slow
def test_one_seed_gives_one_model_on_two_threads(factory):
    torch.set_num_threads(2)
    try:
        first, second = (losses(factory, {"hidden_dropout": 0.3})[0].get_pipe(factory) for _ in range(2))
    finally:
        torch.set_num_threads(1)
    assert first.to_bytes() == second.to_bytes()


@pytest.mark.parametrize(
    ("name", "model", "message"),
    [
        ("norg", {"encoder": "rnn"}, "'rnn', but must be one of 'lstm'"),
        ("norg", {"depth": 0}, "depth is 0, but must be at least 1"),
        ("tcaa", {"depth": 0}, "depth is 0, but must be at least 1"),
        ("norg", {"graph_width": 7}, "multiple of n_heads"),
        ("norg", {"words": {"vectors": True}}, "pretrained vectors, but there are none"),
        ("tcaa", {"neighbour_weight": 0.1, "depth": 2}, "neighbour_weight must be 0"),
        ("tcaa", {"band": -1}, "band is -1"),
        ("tcaa", {"subtrees": True, "span_width": 0}, "only the span predictor reads grammar"),
        ("tcaa", {"span_width": 0, "mlp_predictor": False, "biaffine_width": 0}, "has no predictor"),
        ("tcaa", {"subtrees": True}, "tcaa reads grammar, but the Doc .* has no dependency parse"),
        ("bem_ner", {"window": 4}, "must be odd"),
        ("bem_ner", {"word_width": 4, "units": "words"}, "word_width must be 0"),
    ],
)
def test_a_bad_setting_is_named(name, model, message):
    with pytest.raises(ValueError, match=message):
        nlp = tiny.untrained(name, model)
        tiny.train(nlp, tiny.examples(nlp, name), steps=1)


def test_a_new_label_keeps_the_old_ones(nlp, factory):
    before = [tiny.found(tiny.run(nlp, text), factory) for text in tiny.texts(factory)]
    assert nlp.get_pipe(factory).add_label("NEW") == 1
    assert [tiny.found(tiny.run(nlp, text), factory) for text in tiny.texts(factory)] == before
    text = tiny.texts(factory)[3]
    word = nlp.make_doc(text)[1].text
    new = Example(tiny.make_input(nlp, text), tiny.gold_doc(nlp, text, [("NEW", word)]))
    tiny.train(nlp, [*tiny.examples(nlp, factory)[:3], new], initialize=False)
    after = [tiny.found(tiny.run(nlp, text), factory) for text in tiny.texts(factory)]
    assert after == [*before[:3], [("NEW", word)]]


def test_unknown_tokens_add_no_loss(nlp, factory):
    text = tiny.texts(factory)[0]

    def loss(default):
        reference = tiny.gold_doc(nlp, text, [])
        reference.set_ents([], outside=[reference[-1:]], default=default)
        return nlp.update([Example(tiny.make_input(nlp, text), reference)], sgd=False)[factory]

    assert loss("missing") < 0.05 and loss("outside") > 5


@pytest.mark.parametrize("name", ["norg", "tcaa"])
def test_gold_that_the_tokenizer_cannot_reach_is_missed(saved, name):
    nlp = spacy.load(saved / name)
    data = tiny.examples(nlp, name)[:1]
    reference = Doc(nlp.vocab, words=["mye", "regn"], spaces=[False, False], ents=["B-PER", "O"])
    reference.spans["sc"] = [Span(reference, 0, 1, "PER")]
    scores = nlp.evaluate([*data, Example(tiny.make_input(nlp, "myeregn"), reference)])
    assert scores["ents_r" if name == "norg" else "spans_sc_r"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(("moved_to", "named"), [("entities", "'entities'"), (None, "none")])
def test_tcaa_names_the_keys_that_it_found(moved_to, named):
    nlp = tiny.untrained("tcaa")
    data = tiny.examples(nlp, "tcaa")
    for example in data:
        spans = list(example.reference.spans["sc"])
        example.reference.spans.clear()
        if moved_to:
            example.reference.spans[moved_to] = spans
    with pytest.raises(InputError, match=f"Keys with spans: {named}"):
        nlp.initialize(lambda: data)


def test_gold_wider_than_the_band_is_reported_and_missed(caplog):
    with caplog.at_level(logging.WARNING, "spacy"):
        nlp = tiny.overfit("tcaa", max_width=1)
    assert "cannot hold 4 of 7 training entities (4 are wider than max_width = 1)" in caplog.text
    scores = nlp.evaluate(tiny.examples(nlp, "tcaa"))
    assert (scores["spans_sc_p"], scores["spans_sc_r"]) == (1, pytest.approx(3 / 6))
    assert scores["spans_sc_discontinuous_r"] == 0
