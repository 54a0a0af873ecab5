import pytest
from spacy.scorer import PRFScore

from spacy_ner_grammar.runtime.entities import Entity
from spacy_ner_grammar.runtime.scoring import Counts, spacy_scores

ADA, BO, OSLO = Entity(((0, 3),), "PER"), Entity(((4, 6),), "PER"), Entity(((7, 11),), "LOC")


def test_counts_give_spacys_own_precision_recall_and_f1():
    counts = Counts.total([Counts.of([ADA, ADA, OSLO], [ADA, BO]), Counts.of([], [BO])])
    assert counts == Counts(correct=1, predicted=2, gold=3)
    theirs = PRFScore(tp=1, fp=1, fn=2)
    assert (counts.precision, counts.recall, counts.f1) == pytest.approx(
        (theirs.precision, theirs.recall, theirs.fscore)
    )


def test_nothing_to_divide_by_scores_zero():
    counts = Counts.total([])
    assert (counts, counts.precision, counts.recall, counts.f1) == ((0, 0, 0), 0, 0, 0)


def test_spacy_scores_compare_each_text_with_its_own_gold():
    scores = spacy_scores("ents", [(iter([ADA, OSLO]), [ADA]), ([BO], []), ([], [BO])])
    assert scores == {
        "ents_p": 1 / 3,
        "ents_r": 0.5,
        "ents_f": 0.4,
        "ents_per_type": {"LOC": {"p": 0, "r": 0, "f": 0}, "PER": {"p": 0.5, "r": 0.5, "f": 0.5}},
    }
    assert spacy_scores("ents", [([], [])]) == dict.fromkeys(scores)
