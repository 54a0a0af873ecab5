"""An exported pipeline against the trained one."""

from dataclasses import replace

import numpy as np
import pytest
import spacy
import tiny
from spacy.tokens import Span

from spacy_ner_grammar import add_names, evaluate
from spacy_ner_grammar.deployment.assembly import export_pipeline
from spacy_ner_grammar.runtime.entities import output_key

pytestmark = pytest.mark.slow
IN_FLOATS = pytest.mark.parametrize("factory", ["bem_ner", "tcaa"])
IN_INTEGERS = pytest.mark.parametrize("factory", ["norg"])


def outputs(nlp, texts):
    pipe = nlp.pipeline[-1][1]
    return pipe.decoder.model.score(
        pipe.decoder.read_units([tiny.make_input(nlp, text) for text in texts])
    ).named()


def assert_same_outputs(trained, exported, texts, tolerance):
    for batch in [texts, texts[:2], *([text] for text in texts if text.strip())]:
        expected, found = outputs(trained, batch), outputs(exported, batch)
        assert found.keys() == expected.keys()
        for name in expected:
            np.testing.assert_allclose(found[name], expected[name], atol=tolerance)


@IN_FLOATS
def test_floats_give_the_same_outputs_at_any_size(trained, exported, varied_texts):
    assert_same_outputs(trained, exported, varied_texts, 1e-4)


@pytest.mark.parametrize("factory", ["tcaa"])
def test_known_names_are_exported_and_can_be_added_afterwards(trained, exported, tmp_path):
    text = "Nothing was seen today ."
    assert tiny.found(exported(text), "tcaa") == []
    for nlp in trained, exported:
        add_names(nlp, [("seen today", "cell")])
        learned = nlp.get_pipe("tcaa").learned
        learned.gazetteer = replace(learned.gazetteer, weight=60.0)
    export_pipeline(trained, int8=False).to_disk(tmp_path / "before")
    exported.to_disk(tmp_path / "after")
    for name in "before", "after":
        assert tiny.found(spacy.load(tmp_path / name)(text), "tcaa") == [("cell", "seen today")]


@IN_FLOATS
def test_floats_give_the_same_docs(trained, exported, factory, varied_texts):
    for old, new in zip(trained.pipe(varied_texts), exported.pipe(varied_texts), strict=True):
        assert new.spans.keys() == old.spans.keys()
        assert tiny.found(new, factory) == tiny.found(old, factory)
        assert tiny.scores(new, factory) == pytest.approx(tiny.scores(old, factory), abs=1e-4)
        assert (
            new.to_array(["ENT_IOB", "ENT_TYPE"]).tolist() == old.to_array(["ENT_IOB", "ENT_TYPE"]).tolist()
        )
        if factory == "bem_ner":
            assert new._.entity_starts == pytest.approx(old._.entity_starts, abs=1e-4)
            assert new._.entity_ends == pytest.approx(old._.entity_ends, abs=1e-4)


@IN_INTEGERS
def test_integers_stay_near_floats(trained, exported, varied_texts):
    spread = outputs(trained, varied_texts)["emissions"].std()
    assert_same_outputs(trained, exported, varied_texts, spread / 8)


@IN_INTEGERS
def test_integers_give_a_text_the_same_outputs_in_any_batch(exported, export_of, varied_texts):
    together = outputs(exported, varied_texts)["emissions"]
    with_no_cache = export_of("norg")[1].load()
    alone = [outputs(with_no_cache, [text])["emissions"] for text in varied_texts if text.strip()]
    np.testing.assert_allclose(np.concatenate(alone), together, atol=1e-5)


@pytest.mark.parametrize("factory", ["norg"])
def test_grammar_and_the_graph_layer_are_exported_with_their_upstream(nlp, varied_texts):
    nlp.add_pipe("attribute_ruler", first=True).add([[{"ORTH": "bor"}]], {"TAG": "verb"})
    exported = export_pipeline(nlp, int8=False)
    assert exported.pipe_names == ["attribute_ruler", "norg"]
    assert tiny.run(exported, "Kari bor")[1].tag_ == "verb"
    assert_same_outputs(nlp, exported, varied_texts, 1e-4)


def test_subtrees_and_a_band_with_no_links_are_exported():
    nlp = tiny.untrained("tcaa", {"subtrees": True, "band": 4, "biaffine_width": 0})
    nlp.add_pipe("sentencizer", first=True)
    examples = [example for example in tiny.examples(nlp, "tcaa") if "B and T" not in example.text]
    for example in examples:
        tiny.add_grammar(example.predicted)
    tiny.train(nlp, examples)
    exported = export_pipeline(nlp, int8=False)
    assert exported.pipe_names == ["sentencizer", "tcaa"]
    for text in *tiny.texts("tcaa"), " ".join(tiny.texts("tcaa") * 20), "x":
        expected, found = (each(tiny.add_grammar(each.make_doc(text))) for each in (nlp, exported))
        assert tiny.found(found, "tcaa") == tiny.found(expected, "tcaa")
        assert tiny.scores(found, "tcaa") == pytest.approx(tiny.scores(expected, "tcaa"), abs=1e-4)
    doc = exported(tiny.add_grammar(exported.make_doc(tiny.texts("tcaa")[0])))
    assert tiny.found(doc, "tcaa") == sorted(tiny.CORPORA["tcaa"][0][1])


def test_it_finds_what_it_learned_under_the_same_names(trained, exported, factory):
    assert exported.pipe_labels == trained.pipe_labels
    assert output_key(exported) == output_key(trained)
    assert not exported.vocab.vectors.size
    for text, entities in tiny.CORPORA[factory]:
        assert tiny.found(exported(text), factory) == sorted(entities)


def test_candidates_are_the_trained_ones(trained, exported, factory):
    text = tiny.texts(factory)[1]
    old, new = (
        nlp.get_pipe(factory).likely_entities([nlp.make_doc(text)], 0.2)[0] for nlp in (trained, exported)
    )
    assert old and new == pytest.approx(old, abs=0.01)


def test_a_threshold_is_set_on_loading(export_of, factory):
    nlp = spacy.load(export_of(factory)[1].path, config={f"components.{factory}.threshold": 1.0})
    assert not tiny.found(nlp(tiny.texts(factory)[0]), factory)


@IN_INTEGERS
def test_an_earlier_entity_is_kept(exported):
    doc = exported.make_doc("Kari Holm bor i Bodø nå .")
    doc.ents = [Span(doc, 4, 5, "CITY")]
    assert [(span.text, span.label_) for span in exported(doc).ents] == [
        ("Kari Holm", "PER"),
        ("Bodø", "CITY"),
    ]


def test_our_evaluation_and_spacys_score_it(export_of, exported, factory):
    source, result = export_of(factory)
    assert evaluate(result.path, source.parent / "corpus" / "dev.spacy").f1 == 1.0
    assert (
        exported.evaluate(tiny.examples(exported, factory))["spans_sc_f" if factory == "tcaa" else "ents_f"]
        == 1
    )
