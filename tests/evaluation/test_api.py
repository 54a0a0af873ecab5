"""`evaluate`, and what its options add to the figures."""

import json
import shutil
from pathlib import Path

import pytest
import spacy
import tiny
from evaluation.scripted import counts, gold, ruler, scripted, table
from spacy.tokens import DocBin
from spacy.training import Example

from spacy_ner_grammar import evaluate
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.evaluation import EntityError, format_figures
from spacy_ner_grammar.pipeline.provenance import META_KEY, record_training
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
    with pytest.raises(InputError, match="has a float"):
        evaluate(nlp, [1.5])


@pytest.mark.parametrize("kind", ["pairs", "dicts", "frame"])
def test_gold_in_memory_gives_the_same_result_as_docs(kind):
    nlp = ruler({"Ada": "PER", "Oslo": "PER", "Bo": "PER"})
    pairs = [
        (doc.text, {"entities": [(e.start_char, e.end_char, e.label_) for e in doc.ents]}) for doc in DOCS
    ]
    data = pairs if kind == "pairs" else [{"text": text, **entities} for text, entities in pairs]
    if kind == "frame":
        data = pytest.importorskip("pandas").DataFrame(data)
    assert evaluate(nlp, data).figures == evaluate(nlp, DOCS).figures


def test_a_list_of_names_is_a_model(tmp_path):
    (tmp_path / "names.csv").write_text("name,label\n北京,LOC\n", encoding="utf-8")
    docs = [gold("在北京", ("LOC", 0, 1)), gold("北京", ("LOC", 0, 1))]
    assert counts(evaluate(tmp_path / "names.csv", docs).figures["overall"]) == (1, 2, 2)
    # The English tokenizer does not part the characters, so it cannot find the name after 在.
    assert counts(evaluate(tmp_path / "names.csv", docs, lang="en").figures["overall"]) == (1, 2, 1)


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


@pytest.mark.parametrize(
    ("first", "second", "fixed", "broke"),
    [
        ([("PER", 1, 2)], [("ORG", 1, 2)], [], []),
        ([("PER", 1, 2)], [("PER", 1, 3)], [], []),
        ([("PER", 0, 1)], [("ORG", 0, 1)], [], []),
        ([("PER", 1, 2)], [("PER", 2, 3)], ["c"], ["b"]),
        ([("PER", 1, 2), ("PER", 1, 3)], [("PER", 1, 2)], [], ["b c"]),
    ],
)
def test_words_that_both_models_get_wrong_are_neither_fixed_nor_broken(first, second, fixed, broke):
    docs = [gold("a b c", ("LOC", 0, 1))]
    result = evaluate(scripted({"a b c": first}), docs, compare=scripted({"a b c": second}), spans_key="sc")
    assert [error.predicted_text for error in result.fixed] == fixed
    assert [error.predicted_text for error in result.broke] == broke


def test_thresholds_leave_out_entities_with_no_score():
    none = float("nan")
    found = {("A", 0, 1): 0.9, ("A", 1, 2): 0.55, ("A", 2, 3): 0.2, ("A", 3, 4): none, ("A", 4, 5): none}
    docs = [gold("a b c d e", ("A", 0, 1), ("A", 2, 3), ("A", 3, 4))]
    result = evaluate(scripted({"a b c d e": found}), docs, spans_key="sc")
    rows = {r["threshold"]: (r["precision"], r["recall"]) for r in result.figures["thresholds"]["rows"]}
    assert [rows[t] for t in (0, 0.2, 0.3, 0.9)] == [(2 / 3, 1), (2 / 3, 1), (1 / 2, 1 / 2), (1, 1 / 2)]
    assert "leaves out 2 entities with no score" in str(result)
    assert evaluate(ruler({"Ada": "PER"}), DOCS).figures["thresholds"] is None


def follow_the_line(nlp, data, threshold, **options):
    """Run the printed line with this threshold. Returns that row of the table, and what the pipeline does."""
    before = evaluate(nlp, data, **options)
    [row] = [row for row in before.figures["thresholds"]["rows"] if row["threshold"] == threshold]
    assert row["predicted"] < before.figures["overall"]["predicted"]
    [line] = [line.strip() for line in str(before).splitlines() if "get_pipe" in line]
    exec(f"{line.rpartition('=')[0]}= {threshold}", {"nlp": nlp})
    after = evaluate(nlp, data, **options).figures["overall"]
    return (row["f1"], row["predicted"]), (after["f1"], after["predicted"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "factory"),
    [
        *((f"pipeline/released/format-2/{factory}", factory) for factory in tiny.FACTORIES),
        *((f"deployment/released/exports/format-1/{factory}", factory) for factory in tiny.FACTORIES),
        ("deployment/released/cascades/format-1", "norg"),
    ],
)
def test_the_threshold_line_gives_its_row(folder, factory, monkeypatch):
    nlp = spacy.load(Path(__file__).parents[1] / folder)
    examples = tiny.examples(nlp, factory)
    given = "grammar" if factory == "norg" else "tokens"
    # The models are overfitted, so all their scores are above the table's usual thresholds.
    surest = evaluate(nlp, examples, given=given).figures["calibration"]["bins"][-1]
    threshold = (surest["mean_score"] + 1) / 2
    monkeypatch.setattr("spacy_ner_grammar.evaluation.scores.THRESHOLDS", [threshold])
    promised, actual = follow_the_line(nlp, examples, threshold, given=given)
    assert promised == actual


def test_the_threshold_line_keeps_a_labels_own_threshold(saved):
    nlp = spacy.load(saved / "bem_ner", config={"components.bem_ner.threshold": "0.1,LOC=1"})
    [line] = [
        line for line in str(evaluate(nlp, tiny.examples(nlp, "bem_ner"))).splitlines() if "cfg" in line
    ]
    assert line.endswith('.cfg["threshold"] = "0.1,LOC=1.0"')


@pytest.mark.slow
def test_an_ensemble_of_nested_models_is_scored_on_its_nested_entities():
    folder = Path(__file__).parents[1] / "pipeline/released/format-2/tcaa"
    examples = tiny.examples(spacy.load(folder), "tcaa")
    alone, ensemble = (evaluate(model, examples).figures["nested"] for model in (folder, [folder, folder]))
    assert ensemble["correct"] == alone["correct"] > 0


def test_the_threshold_line_works_for_a_saved_spancat_too(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("spancat", name="my spans")
    nlp.initialize(lambda: [Example(doc, doc) for doc in DOCS])
    nlp.to_disk(tmp_path)
    promised, actual = follow_the_line(spacy.load(tmp_path), DOCS, 0.9)
    assert promised == actual


def save_run(folder, nlp, train, dev, *, is_refitted=False):
    """A pipeline in a folder as `train` leaves it."""
    (folder / "corpus").mkdir(parents=True)
    DocBin(docs=train).to_disk(folder / "corpus" / "train.spacy")
    DocBin(docs=dev).to_disk(folder / "corpus" / "dev.spacy")
    nlp.meta[META_KEY] = record_training(folder / "corpus", is_gold=True, is_refitted=is_refitted)
    nlp.to_disk(folder / "model-best")
    return folder / "model-best"


def test_scoring_on_training_data_says_so(tmp_path):
    nlp = ruler({"Ada": "PER", "Oslo": "LOC"})
    model = save_run(tmp_path, ruler({"Ada": "PER", "Oslo": "LOC"}), DOCS[:1], DOCS[1:])
    [warning] = evaluate(model, DOCS).figures["warnings"]
    assert warning.startswith("The model was trained on the sentences of 2 of these 3 gold entities.")
    assert evaluate(spacy.load(model), DOCS).figures["warnings"] == [warning]
    assert "second model was trained on" in str(evaluate(nlp, DOCS, compare=model))
    assert "trained on" not in str(evaluate(model, DOCS[1:]))
    loaded = spacy.load(model)
    shutil.rmtree(model)
    assert evaluate(loaded, DOCS).f1 == 0.8


def test_a_refitted_model_is_scored_on_its_dev_by_the_run_that_held_it_out(tmp_path):
    model = save_run(tmp_path, ruler({"Ada": "PER", "Bo": "PER"}), DOCS, DOCS[1:], is_refitted=True)
    save_run(tmp_path / "held-out", ruler({"Ada": "PER"}), DOCS[:1], DOCS[1:])
    result = evaluate(model, tmp_path / "corpus" / "dev.spacy")
    assert result.f1 == 0 and "those of its first run" in str(result) and "trained on" not in str(result)
    result = evaluate(model, DOCS[1:])
    assert result.f1 == 1 and "trained on the sentences of 1 of these 1" in str(result)


def test_scores_and_errors_as_data_frames():
    pytest.importorskip("pandas")
    result = evaluate(ruler({"Ada": "PER", "Oslo": "PER"}), DOCS)
    assert result.to_pandas()[["gold", "f1"]].to_dict("index") == {
        "LOC": {"gold": 1, "f1": 0},
        "PER": {"gold": 2, "f1": 0.5},
    }
    errors = result.to_pandas("errors")
    assert errors[["kind", "gold_text", "gold_label", "gold_start"]].to_numpy().tolist() == [
        ["wrong_label", "Oslo", "LOC", 9],
        ["missed", "Bo", "PER", 0],
    ]
    no_errors = evaluate(ruler({"Bo": "PER"}), DOCS[1:]).to_pandas("errors")
    assert no_errors.empty and list(no_errors) == list(errors)


def test_robustness_scores_each_noisy_copy():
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
