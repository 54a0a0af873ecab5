"""The ranking of likely annotation errors, with predictions that the test dictates."""

from evaluation.scripted import gold, scripted

from spacy_ner_grammar.evaluation.gold import gold_sentences
from spacy_ner_grammar.evaluation.predicting import run_pipeline
from spacy_ner_grammar.evaluation.suspects import find_suspects


def suspects(docs, answers=None):
    sentences = gold_sentences(docs)
    predictions = answers and run_pipeline(scripted(answers), sentences, "text", "sc").predictions
    return find_suspects(sentences, predictions, {})


def summary(found):
    return [(suspect.sentence, suspect.kind) for suspect in found]


def test_a_surer_model_ranks_a_suspect_higher():
    docs = [gold("Ada", ("ORG", 0, 1)), gold("Bo"), gold("Cy Lie", ("PER", 0, 1)), gold("it", ("PER", 0, 1))]
    answers = {"Ada": {("PER", 0, 1): 0.6}, "Bo": {("PER", 0, 1): 1.0}, "Cy Lie": {("PER", 0, 2): 0.9}}
    assert summary(suspects(docs, answers)) == [
        (2, "unmarked"),
        (3, "wrong_boundary"),
        (1, "wrong_label"),
        (4, "not_an_entity"),
    ]
    assert "does not find the annotated entity" in suspects(docs, answers)[-1].reason


def test_the_other_occurrences_of_a_name_weigh_for_and_against():
    docs = [gold("Oslo", ("ORG", 0, 1)), gold("Shell", ("ORG", 0, 1))]
    docs += [gold("in Oslo at Shell", ("LOC", 1, 2), ("ORG", 3, 4))] * 3
    answers = {
        "Oslo": {("LOC", 0, 1): 0.7},
        "Shell": {("LOC", 0, 1): 0.8},
        "in Oslo at Shell": {("LOC", 1, 2): 0.9, ("ORG", 3, 4): 0.9},
    }
    found = suspects(docs, answers)
    assert [(each.text, each.support, each.against) for each in found] == [("Oslo", 3, 0), ("Shell", 0, 3)]
    assert found[0].reason == (
        "A model that never saw this sentence suggests it, with a score of 0.70. "
        "Elsewhere, 'Oslo' is LOC 3 times, and ORG 0 times."
    )


def test_names_alone_find_the_odd_one_out():
    docs = [gold("to Oslo", ("LOC", 1, 2))] * 4 + [gold("Oslo", ("ORG", 0, 1)), gold("Oslo", ("LOC", 0, 1))]
    docs += [gold("Oslo"), gold("to", ("LOC", 0, 1))]
    assert sorted(summary(suspects(docs))) == [(5, "wrong_label"), (7, "unmarked"), (8, "not_an_entity")]
    assert all(suspect.reason.startswith("Elsewhere") for suspect in suspects(docs))


def test_words_inside_an_entity_or_of_unknown_annotation_are_no_suspects():
    docs = [gold("Oslo", ("LOC", 0, 1))] * 3
    docs += [gold("Oslo Bank", ("ORG", 0, 2)), gold("Oslo Ada", ("PER", 1, 2), unknown=[0]), gold("Oslofolk")]
    docs += [gold("Oslo", ("LOC", 0, 1), ("ORG", 0, 1))]
    assert suspects(docs) == []


def test_a_place_that_both_the_model_and_the_names_suspect_is_listed_once():
    docs = [gold("Oslo", ("LOC", 0, 1))] * 2 + [gold("Oslo Bank")]
    answers = {"Oslo": {("LOC", 0, 1): 0.9}, "Oslo Bank": {("ORG", 0, 2): 0.9}}
    [suspect] = suspects(docs, answers)
    assert suspect.to_json()["suggested"] == {"start": 0, "end": 9, "label": "ORG", "text": "Oslo Bank"}
