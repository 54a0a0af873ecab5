import pytest
from evaluation.scripted import gold, ruler

from spacy_ner_grammar.evaluation import evaluate_pipeline, format_figures

DOCS = [gold(name, ("PER", 0, 1)) for name in ["Ada"] * 200 + ["Bo"] * 188 + ["Cy"] * 12]


def test_interval_is_seeded_and_near_the_binomial_one():
    figures = evaluate_pipeline(ruler({"Ada": "PER"}), DOCS)
    assert figures["overall"]["intervals"]["recall"] == pytest.approx([0.451, 0.549], abs=0.007)
    assert evaluate_pipeline(ruler({"Ada": "PER"}), DOCS) == figures


def test_pairing_shows_a_gain_that_the_two_intervals_hide():
    better, worse = ruler({"Ada": "PER", "Cy": "PER"}), ruler({"Ada": "PER"})
    figures = evaluate_pipeline(better, DOCS, compare=worse)
    other, difference = figures["comparison"]["other"], figures["comparison"]["difference"]
    assert other == evaluate_pipeline(worse, DOCS)["overall"]
    assert other["intervals"]["f1"][1] > figures["overall"]["f1"]
    assert difference["recall"] == pytest.approx(0.03)
    assert 0 < difference["intervals"]["f1"][0] < difference["f1"] < difference["intervals"]["f1"][1]
    assert "the first model is better" in format_figures(figures)
    assert "the second model is better" in format_figures(evaluate_pipeline(worse, DOCS, compare=better))


def test_a_model_does_not_differ_from_itself():
    nlp = ruler({"Ada": "PER"})
    figures = evaluate_pipeline(nlp, DOCS, compare=nlp)
    assert figures["comparison"]["difference"]["intervals"]["f1"] == [0, 0]
    assert "does not tell the two models apart" in format_figures(figures)


def test_resamples_that_lack_a_rare_label_do_not_count_as_zero():
    figures = evaluate_pipeline(ruler({"Oslo": "LOC"}), [*DOCS[:20], gold("Oslo", ("LOC", 0, 1))])
    assert figures["by_label"]["LOC"]["intervals"]["f1"] == [1, 1]
    assert figures["by_label"]["PER"]["intervals"]["precision"] is None


def test_one_sentence_has_no_interval():
    nlp = ruler({"Ada": "PER"})
    figures = evaluate_pipeline(nlp, DOCS[:1], compare=nlp)
    assert figures["overall"]["intervals"] == {"precision": None, "recall": None, "f1": None}
    assert "no intervals" in format_figures(figures)
