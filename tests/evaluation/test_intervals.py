import pytest
from evaluation.scripted import gold, ruler

from spacy_ner_grammar.evaluation import evaluate_pipeline, format_figures
from spacy_ner_grammar.evaluation.bootstrap import estimate_f1, estimate_f1_gain
from spacy_ner_grammar.runtime.scoring import Counts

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


FOUND, MISSED = Counts(1, 1, 1), Counts(0, 0, 1)


def test_f1_from_counts_has_the_interval_that_evaluate_gives():
    overall = evaluate_pipeline(ruler({"Ada": "PER"}), DOCS)["overall"]
    estimate = estimate_f1([FOUND] * 200 + [MISSED] * 200)
    assert list(estimate) == [overall["f1"], *overall["intervals"]["f1"]]
    assert str(estimate_f1([FOUND])) == "100.0 [0.0, 100.0]"


def test_only_a_loss_on_many_sentences_is_beyond_noise():
    baseline = [FOUND] * 40
    slight = estimate_f1_gain([MISSED] * 2 + baseline[2:], baseline)
    assert slight.low < slight.value == pytest.approx(76 / 78 - 1) and slight.high == 0
    assert estimate_f1_gain([MISSED] * 10 + baseline[10:], baseline).high < 0
    assert f"{estimate_f1_gain([FOUND], [MISSED]):+}" == "+100.0 [-100.0, +100.0]"
    with pytest.raises(ValueError):
        estimate_f1_gain(baseline[1:], baseline)
