"""Whole documents go to the pipeline, and the scores are still by sentence."""

import pytest
import spacy
from evaluation.scripted import counts, gold, ruler, scripted, table
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.evaluation import evaluate_pipeline, format_figures


def sentence(text, *entities, name=None):
    doc = gold(text, *entities, sent_starts=[i == 0 for i in range(len(text.split()))])
    doc.user_data["id"] = name
    return doc


def texts_given(docs, nlp=None):
    nlp = nlp or scripted({})
    figures = evaluate_pipeline(nlp, docs, documents=True)
    return [doc.text for doc in nlp.get_pipe("scripted").seen], figures


def test_a_document_goes_whole_and_an_entity_across_sentences_is_wrong():
    doc = gold("a b c d e f", ("A", 0, 1), ("A", 3, 4), ("A", 5, 6), sent_starts=[True, False] * 3)
    nlp = scripted({"a b c d e f": [("A", 0, 1), ("A", 3, 5), ("A", 5, 6)]})
    figures = evaluate_pipeline(nlp, [doc], spans_key="sc", documents=True)
    assert counts(figures["overall"]) == (2, 3, 3)
    assert figures["errors"] == {"missed": 0, "spurious": 0, "wrong_label": 0, "wrong_boundary": 1}
    assert (figures["sentences"], figures["documents"]) == (3, {"count": 1, "run_length": None})
    assert "Scored from raw text, in 1 whole document: 3 sentences" in format_figures(figures)


def test_a_model_that_reads_no_context_has_the_same_figures_either_way():
    docs = [sentence("Ada met Bo", ("PER", 0, 1), ("PER", 2, 3)), sentence("in Oslofolk", ("LOC", 1, 2))] * 15
    docs.append(Doc(docs[0].vocab, ["Oslo", "by"], [False, False], ents=["B-LOC", "O"], sent_starts=[1, -1]))
    nlp = ruler({"Ada": "PER", "met": "LOC"})
    whole, single = evaluate_pipeline(nlp, docs, documents=True), evaluate_pipeline(nlp, docs)
    assert (whole.pop("documents"), single.pop("documents")) == ({"count": 2, "run_length": 20}, None)
    assert whole == single and whole["unreachable_gold"] == 1


def test_unmarked_sentences_go_in_runs():
    texts, figures = texts_given([sentence("a b", ("A", 0, 1), name=str(i)) for i in range(41)])
    assert texts == [" ".join(["a b"] * 20)] * 2 + ["a b"]
    assert "each run of 20 sentences" in format_figures(figures)


def test_chinese_sentences_are_joined_by_nothing():
    nlp = spacy.blank("zh")
    nlp.add_pipe("scripted")
    assert texts_given([sentence("北京", ("A", 0, 1)), sentence("上海")], nlp)[0] == ["北京上海"]


def test_sentences_with_one_id_are_a_document():
    docs = [sentence(f"{name} x", ("A", 0, 1), name=name) for name in "aab"]
    texts, figures = texts_given(docs)
    assert (texts, figures["documents"]["run_length"]) == (["a x a x", "b x"], None)


def test_records_with_no_sentence_marks_stay_apart():
    assert texts_given([gold("a b", ("A", 0, 1)), gold("c d")])[0] == ["a b", "c d"]


@Language.component("capitals_start")
def capitals_start(doc):
    doc._.entity_starts = doc._.entity_ends = [float(token.is_title) for token in doc]
    return doc


def test_boundary_heads_are_shared_out_too():
    for name in ("entity_starts", "entity_ends"):
        if not Doc.has_extension(name):
            Doc.set_extension(name, default=None)
    nlp = scripted({})
    nlp.add_pipe("capitals_start")
    docs = [sentence("Ada left", ("PER", 0, 1)), sentence("with Bo Lie", ("PER", 1, 3))]
    figures = evaluate_pipeline(nlp, docs, documents=True)
    assert table(figures["boundary_heads"]) == {"start": (2, 2, 3), "end": (2, 2, 3)}


def test_bad_input():
    nlp, docs = scripted({}), [sentence("a b", ("A", 0, 1))] * 2
    with pytest.raises(InputError, match="from raw text, but given is 'tokens'"):
        evaluate_pipeline(nlp, docs, documents=True, given="tokens")
    nlp.max_length = 5
    with pytest.raises(InputError, match="the document that starts with sentence 1 has 7 characters"):
        evaluate_pipeline(nlp, docs, documents=True)
