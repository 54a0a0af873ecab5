"""`evaluate`, and what its options add to the figures."""

import json

import pytest
import spacy
import tiny
from evaluation.scripted import counts, gold, ruler, scripted, table
from spacy.training import Example

from spacy_ner_grammar import evaluate
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.evaluation import EntityError, format_figures
from spacy_ner_grammar.runtime.entities import Entity

DOCS = [gold("Ada left Oslo", ("PER", 0, 1), ("LOC", 2, 3)), gold("Bo left Monday", ("PER", 0, 1))]


def test_paths_docs_and_examples_give_the_same_result(tmp_path):
    nlp = ruler({"Ada": "PER", "Oslo": "PER", "Bo": "PER"})
    nlp.to_disk(tmp_path / "model")
    path = tmp_path / "test.conll"
    path.write_text("Ada B-PER\nleft O\nOslo B-LOC\n\nBo B-PER\nleft O\nMonday O\n")
    result = evaluate(nlp, iter(DOCS))
    assert result.precision == result.recall == result.f1 == pytest.approx(2 / 3)
    wanted, found = (Entity(((9, 13),), label) for label in ("LOC", "PER"))
    assert result.errors == [
        EntityError("wrong_label", 1, "Ada left Oslo", wanted, "Oslo", found, "Oslo", None)
    ]
    for model, data in (tmp_path / "model", str(path)), (nlp, [path]), (nlp, [Example(d, d) for d in DOCS]):
        assert evaluate(model, data).figures == result.figures
    assert evaluate(nlp, DOCS[1]).f1 == 1
    with pytest.raises(InputError, match="has a dict"):
        evaluate(nlp, [{"text": "Ada"}])


def test_a_list_of_names_is_a_model(tmp_path):
    (tmp_path / "names.csv").write_text("name,label\n北京,LOC\n", encoding="utf-8")
    docs = [gold("在北京", ("LOC", 0, 1)), gold("北京", ("LOC", 0, 1))]
    assert counts(evaluate(tmp_path / "names.csv", docs).figures["overall"]) == (1, 2, 1)
    assert counts(evaluate(tmp_path / "names.csv", docs, lang="zh").figures["overall"]) == (1, 2, 2)


def test_labels_apply_to_the_model_the_gold_and_the_second_model():
    nlp = ruler({"Ada": "PERSON", "Oslo": "GPE", "Monday": "DATE"})
    result = evaluate(nlp, DOCS, labels="PERSON=PER,ORGG", compare=nlp, train=DOCS[:1])
    assert table(result.figures["by_label"]) == {"PER": (1, 2, 1)}
    assert counts(result.figures["comparison"]["other"]) == (1, 2, 1)
    assert counts(result.figures["lookup"]["other"]) == (1, 2, 1)
    assert result.figures["warnings"] == ["--labels lists what neither the model nor the gold has: ORGG."]
    assert "Only these labels are scored: PERSON=PER,ORGG." in str(result)


@pytest.mark.parametrize(
    ("patterns", "docs", "advice"),
    [
        (
            {"Ada": "PERSON", "Bo": "PERSON", "Oslo": "LOC", "Monday": "DATE"},
            DOCS,
            "leaving out DATE, try: --labels PERSON=PER,LOC",
        ),
        (
            {"Oslo": "LOC", "Alps": "LOC"},
            [gold("Oslo Alps", ("US$", 0, 1), ("LOC", 1, 2))],
            "mark, try: --labels 'US$=LOC'",
        ),
    ],
)
def test_the_suggested_labels_make_model_and_gold_meet(patterns, docs, advice):
    warning = evaluate(ruler(patterns), docs).figures["warnings"][0]
    assert warning.endswith(advice)
    assert evaluate(ruler(patterns), docs, labels=warning.split()[-1].strip("'")).f1 == 1


def test_labels_that_mark_other_words_get_no_suggestion():
    assert "--labels" not in str(evaluate(ruler({"Monday": "DATE"}), DOCS))


def test_the_look_up_takes_the_longest_name_with_its_commonest_label():
    train = [
        gold("Oslo Oslo Oslo", ("ORG", 0, 1), ("LOC", 1, 2), ("LOC", 2, 3)),
        gold("Oslo Bank", ("ORG", 0, 2)),
    ]
    test = [gold("Oslo Bank in Oslo or Bergen", ("ORG", 0, 2), ("LOC", 3, 4), ("LOC", 5, 6))]
    result = evaluate(ruler({"Oslo Bank": "ORG", "Ski": "LOC"}), test, train=train)
    assert counts(result.figures["lookup"]["other"]) == (2, 3, 2)
    assert "look-up of the training names beats the model, with F1 80.0" in str(result)
    assert "beats" not in str(evaluate(ruler({"Oslo Bank": "ORG", "Bergen": "LOC"}), test, train=train))


def test_a_comparison_names_the_label_that_a_better_model_lost():
    docs = (
        [gold("Ada", ("PER", 0, 1))] * 60 + [gold("Acme", ("ORG", 0, 1))] * 10 + [gold("Bo", ("PER", 0, 1))]
    )
    result = evaluate(ruler({"Ada": "PER", "Bo": "ORG"}), docs, compare=ruler({"Acme": "ORG"}))
    comparison = result.figures["comparison"]
    assert comparison["by_label"]["ORG"]["difference"]["f1"] == -1
    assert "the first model is better on this data. The first model is worse on ORG (-100.0)." in str(result)
    assert (comparison["fixed"], comparison["broke"]) == (60, 10)
    assert {error.gold_text for error in result.fixed} == {"Ada"}
    assert {error.gold_text for error in result.broke} == {"Acme"}


def test_thresholds_keep_entities_with_no_score():
    found = {("A", 0, 1): 0.9, ("A", 1, 2): 0.55, ("A", 2, 3): 0.2, ("A", 3, 4): float("nan")}
    docs = [gold("a b c d", ("A", 0, 1), ("A", 2, 3), ("A", 3, 4))]
    thresholds = evaluate(scripted({"a b c d": found}), docs, spans_key="sc").figures["thresholds"]
    rows = {row["threshold"]: (row["precision"], row["recall"]) for row in thresholds["rows"]}
    assert [rows[t] for t in (0, 0.2, 0.3, 0.9, 0.95)] == [
        (3 / 4, 1),
        (3 / 4, 1),
        (2 / 3, 2 / 3),
        (1, 2 / 3),
        (1, 1 / 3),
    ]
    assert evaluate(ruler({"Ada": "PER"}), DOCS).figures["thresholds"] is None


@pytest.mark.slow
def test_a_row_by_threshold_is_what_the_named_setting_gives(saved, factory):

    nlp = spacy.load(saved / factory)
    examples = tiny.examples(nlp, factory)
    given = "grammar" if factory == "norg" else "tokens"
    thresholds = evaluate(nlp, examples, given=given).figures["thresholds"]
    row = thresholds["rows"][-1]
    strict = evaluate(
        spacy.load(saved / factory, config={thresholds["setting"]: row["threshold"]}), examples, given=given
    )
    assert (strict.f1, strict.figures["overall"]["predicted"]) == (row["f1"], row["predicted"])
    assert thresholds["setting"] == f"components.{factory}.threshold"


def test_robustness_scores_each_untidy_copy():
    docs = [
        gold("Maße på Ås for Ada", ("LOC", 2, 3), ("PER", 4, 5)),
        *[gold("Bo Lie met Cy", ("PER", 0, 2), ("PER", 3, 4))] * 20,
    ]
    nlp = ruler({"Ås": "LOC", "ÅS": "LOC", "Ada": "PER", "ada": "PER", "Bo Lie": "PER", "Cy": "PER"})
    nlp.add_pipe("scripted")
    result = evaluate(nlp, docs, robustness=True, compare=ruler({"Ada": "PER"}))
    rows = {name: counts(scores["overall"]) for name, scores in result.figures["robustness"].items()}
    assert 22 <= rows.pop("rewrapped")[0] < 42
    assert rows == {
        "as_written": (42, 42, 42),
        "lower_case": (1, 42, 1),
        "capitals": (1, 42, 1),
        "decomposed": (41, 42, 41),
        "names_on_lines": (4, 4, 4),
        "names_with_tabs": (4, 4, 4),
    }
    assert {"Ada\nBo Lie\nCy", "Ada\tBo Lie\tCy"} <= {doc.text for doc in nlp.get_pipe("scripted").seen}
    assert counts(result.figures["comparison"]["robustness"]["names_on_lines"]["overall"]) == (1, 4, 1)
    assert format_figures(json.loads(json.dumps(result.figures))) == str(result)


def test_figures_that_the_first_release_wrote_still_print():
    figures = evaluate(ruler({"Ada": "PER"}), DOCS, compare=ruler({"Bo": "PER"})).figures
    for key in "documents", "labels", "lookup", "thresholds", "robustness":
        del figures[key]
    figures["comparison"] = {key: figures["comparison"][key] for key in ("other", "difference")}
    assert "First minus second" in format_figures(figures)
