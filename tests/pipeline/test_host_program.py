"""Living inside someone else's program, and being used as spaCy's own ner is."""

import contextlib
import random
import warnings
from pathlib import Path

import pytest
import spacy
import tiny
import torch
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from thinc.api import Adam

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs

SAMPLE = Path(__file__).parents[2] / "assets" / "sample"


@contextlib.contextmanager
def doubles():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


STATES = {
    "autocast": lambda: torch.autocast("cpu"),
    "float64": doubles,
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
}


@pytest.mark.parametrize("state", STATES)
def test_the_programs_torch_state_changes_neither_prediction_nor_training(saved, factory, state):
    def work():
        nlp, text = spacy.load(saved / factory), tiny.texts(factory)[0]
        before = tiny.scores(tiny.run(nlp, text), factory)
        spacy.util.fix_random_seed(0)
        wrong = Example(tiny.make_input(nlp, text), tiny.gold_doc(nlp, text, []))
        return [*before, *tiny.train(nlp, [wrong], steps=2, initialize=False)]

    expected = work()
    with STATES[state]():
        assert work() == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_a_blank_pipeline_learns_with_no_settings_at_all(factory):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank(tiny.LANGS[factory])
    nlp.add_pipe(factory)
    data = [
        Example(nlp.make_doc(text), tiny.gold_doc(nlp, text, found)) for text, found in tiny.CORPORA[factory]
    ]
    optimizer = nlp.initialize(lambda: data)
    for _ in range(60):
        nlp.update(data, sgd=optimizer)
    scores = nlp.evaluate(data)
    assert scores["spans_sc_f" if factory == "tcaa" else "ents_f"] > 0.8
    assert not nlp.analyze_pipes()["problems"][factory]


@pytest.mark.slow
def test_forty_updates_teach_norg_as_much_as_they_teach_stock_ner():
    train, dev = (
        read_docs(SAMPLE / f"{split}.conllu", spacy.blank("nb"), sentences=True)[0]
        for split in ("train", "dev")
    )

    def f1(factory):
        spacy.util.fix_random_seed(0)
        nlp = spacy.blank("nb")
        nlp.add_pipe(factory)
        data = [Example(nlp.make_doc(doc.text), doc) for doc in train]
        optimizer = nlp.initialize(lambda: data)
        for _ in range(40):
            nlp.update(random.sample(data, 8), sgd=optimizer)
        return nlp.evaluate([Example(nlp.make_doc(doc.text), doc) for doc in dev])["ents_f"]

    assert f1("norg") > 0.9 * f1("ner") > 0.3


def test_norg_expects_grammar_from_an_earlier_component_that_has_not_run_yet():
    nlp = tiny.untrained("norg")
    spacy.Language.component("tests_promises_a_parse", assigns=["token.dep"], func=lambda doc: doc)
    nlp.add_pipe("tests_promises_a_parse", first=True)
    text, found = tiny.CORPORA["norg"][0]
    nlp.initialize(lambda: [Example(nlp.make_doc(text), tiny.gold_doc(nlp, text, found))])
    with pytest.raises(InputError, match="norg reads grammar"):
        nlp(text)


def test_weight_decay_and_a_penalty_are_different_things(saved, factory):
    def step(**settings):
        nlp = spacy.load(saved / factory)
        spacy.util.fix_random_seed(0)
        nlp.update(tiny.examples(nlp, factory), sgd=Adam(0.01, L2=0.5, **settings))
        return nlp.get_pipe(factory).to_bytes()

    assert step(L2_is_weight_decay=True) == step(L2_is_weight_decay=True) != step(L2_is_weight_decay=False)


def test_tcaa_refuses_an_update_whose_gold_is_in_ents_alone(saved):
    nlp = spacy.load(saved / "tcaa")
    weights = nlp.get_pipe("tcaa").to_bytes()
    example = Example.from_dict(nlp.make_doc("Some p53 binds"), {"entities": [(5, 8, "protein")]})
    with pytest.raises(InputError, match=r"doc.spans\['sc'\].*doc.ents alone"):
        nlp.update([example])
    assert nlp.get_pipe("tcaa").to_bytes() == weights


def test_an_entity_keeps_its_score_when_given_an_id(nlp, factory):
    doc = tiny.run(nlp, tiny.texts(factory)[0])
    span = doc.spans[tiny.KEYS[factory]][0]
    named = doc.char_span(span.start_char, span.end_char, span.label, span_id="mine")
    assert named._.ner_score == span._.ner_score > 0


def test_a_copy_can_be_merged_and_stored(nlp, factory):
    doc = tiny.run(nlp, tiny.texts(factory)[2])
    copy = doc.copy()
    with copy.retokenize() as retokenizer:
        retokenizer.merge(copy[:2])
    (stored,) = DocBin().from_bytes(DocBin(docs=[copy]).to_bytes()).get_docs(nlp.vocab)
    assert tiny.found(stored, factory, 6) == tiny.found(doc, factory, 6)


@pytest.mark.slow
def test_a_programs_own_extensions_are_neither_replaced_nor_read(saved):
    script = f"""
import spacy
spacy.tokens.Span.set_extension("ner_score", default="mine")
spacy.tokens.Doc.set_extension("entity_starts", getter=lambda doc: "mine")
from spacy_ner_grammar.runtime.entities import read_entities
doc = spacy.load({str(saved / "bem_ner")!r})("王小明住在北京。")
print(doc.ents[0]._.ner_score, doc._.entity_starts, min(read_entities(doc, None).values()) > 0.5)
"""
    assert tiny.python("-c", script).split() == ["mine", "mine", "True"]


def test_one_tag_for_words_and_punctuation_alike_is_warned_of(saved):
    nlp, words = spacy.load(saved / "norg"), ["Ola", "bor", "her", "."]
    grammar = {"lemmas": words, "heads": [0] * 4, "deps": ["ROOT", "dep", "dep", "dep"]}
    with pytest.warns(UserWarning, match="tok2vec"):
        nlp(Doc(nlp.vocab, words, pos=["PROPN"] * 4, **grammar))
    with warnings.catch_warnings(action="error"):
        nlp(Doc(nlp.vocab, ["Kari", "Holm", "Ola", "Bodø"], pos=["PROPN"] * 4, **grammar))
