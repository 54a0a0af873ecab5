import json

import pytest
from evaluation.scripted import counts, gold, ruler, scripted, table
from hypothesis import given
from hypothesis import strategies as st
from spacy.language import Language
from spacy.tokens import Doc

from spacy_ner_grammar.evaluation import evaluate_pipeline, format_figures
from spacy_ner_grammar.evaluation.gold import gold_sentences
from spacy_ner_grammar.evaluation.mistakes import find_mistakes
from spacy_ner_grammar.evaluation.predicting import run_pipeline

TEXT = "a b c d e f g h i j k l"


def score(wanted, found, **options):
    return evaluate_pipeline(scripted({TEXT: found}), [gold(TEXT, *wanted)], spans_key="sc", **options)


def test_each_kind_of_error():
    figures = score(
        [("A", 0, 1), ("A", 2, 3), ("A", 4, 6), ("B", 7, 8)],
        [("A", 0, 1), ("B", 2, 3), ("A", 4, 5), ("B", 9, 10)],
    )
    assert figures["errors"] == {"missed": 1, "spurious": 1, "wrong_label": 1, "wrong_boundary": 1}
    assert {tuple(row.values()) for row in figures["confusion"]} == {
        ("wrong_label", "A", "B", 1),
        ("wrong_boundary", "A", "A", 1),
        ("missed", "B", None, 1),
        ("spurious", None, "B", 1),
    }
    assert counts(figures["overall"]) == (1, 4, 4)
    assert counts(figures["boundary_only"]) == (2, 4, 4)
    assert json.loads(json.dumps(figures, allow_nan=False)) == figures


def test_same_boundaries_pair_before_same_label():
    figures = score([("A", 0, 2)], [("A", 0, 3), ("B", 0, 2)])
    assert figures["errors"] == {"missed": 0, "spurious": 1, "wrong_label": 1, "wrong_boundary": 0}


edges = st.sampled_from([2, 4]).flatmap(lambda n: st.sets(st.integers(0, 12), min_size=n, max_size=n))
entities = st.sets(st.builds(lambda label, e: (label, *sorted(e)), st.sampled_from("AB"), edges), max_size=8)
NLP = scripted({})


@given(entities.filter(bool), entities)
def test_every_wrong_entity_is_in_one_mistake(wanted, found):
    NLP.get_pipe("scripted").answers = {TEXT: found}
    [prediction] = run_pipeline(NLP, gold_sentences([gold(TEXT, *wanted)]), "text", "sc").predictions
    mistakes = find_mistakes(prediction)
    assert (
        len({m.gold for m in mistakes if m.gold})
        == sum(bool(m.gold) for m in mistakes)
        == len(wanted - found)
    )
    assert sum(bool(m.predicted) for m in mistakes) == len(found - wanted)


@given(entities.filter(bool))
def test_depths_equal_brute_force(wanted):
    def characters(entity):
        return {c for a, b in zip(entity[1::2], entity[2::2], strict=True) for c in range(2 * a, 2 * b - 1)}

    def depth(entity):
        return max(
            (1 + depth(other) for other in wanted if characters(entity) < characters(other)), default=0
        )

    by_depth = evaluate_pipeline(NLP, [gold(TEXT, *wanted)])["by_depth"]
    assert [int(d) for d, s in by_depth.items() for _ in range(s["gold"])] == sorted(map(depth, wanted))


def test_nested_and_discontinuous():
    wanted = [("A", 0, 4), ("B", 0, 2), ("A", 1, 2), ("A", 6, 7, 9, 10), ("A", 7, 8)]
    figures = score(wanted, [("A", 0, 4), ("B", 0, 2), ("A", 6, 7, 9, 10), ("A", 6, 10)])
    assert counts(figures["overall"]) == (3, 5, 4)
    assert counts(figures["contiguous"]) == (2, 4, 3)
    assert counts(figures["discontinuous"]) == (1, 1, 1)
    assert counts(figures["nested"]) == (1, 2, 1)
    assert table(figures["by_depth"]) == {"0": (2, 3, 3), "1": (1, 1, 1), "2": (0, 1, 0)}
    assert table(figures["by_entity_length"]) == {"1": (0, 2, 0), "2": (2, 2, 2), "4": (1, 1, 2)}
    assert table(figures["by_sentence_length"]) == {"11-20": (3, 5, 4)}
    printed = format_figures(figures)
    assert all(title in printed for title in ("Inside another", "discontinuous", "Depth of nesting"))


def test_seen_and_unseen_names():
    train = [gold("x a b", ("OTHER", 1, 3))]
    figures = score([("A", 0, 2), ("A", 3, 4)], [("A", 0, 2), ("A", 0, 1)], train_docs=train)
    assert table(figures["by_seen"]) == {"seen": (1, 1, 1), "unseen": (0, 1, 1)}
    assert score([("A", 0, 1)], [])["by_seen"] is None


def test_label_suffixes():
    figures = score(
        [("PER.NAM", 0, 1), ("GPE.NAM", 1, 2), ("PER.NOM", 2, 3)], [("PER.NAM", 0, 1), ("X", 5, 6)]
    )
    assert table(figures["by_suffix"]) == {"NAM": (1, 2, 1), "NOM": (0, 1, 0)}
    assert score([("PER", 0, 1), ("U.S", 1, 2)], [])["by_suffix"] is None


def test_expected_calibration_error():
    found = {("A", 0, 1): 1.0, ("A", 1, 2): 0.9, ("A", 2, 3): 0.25, ("A", 3, 4): float("nan")}
    calibration = score([("A", 0, 1), ("A", 2, 3)], found)["calibration"]
    assert [(row["low"], row["predicted"], row["precision"]) for row in calibration["bins"]] == [
        (0.2, 1, 1.0),
        (0.9, 2, 0.5),
    ]
    assert calibration["ece"] == pytest.approx((0.75 + 2 * 0.45) / 3)


@Language.component("scripted_heads")
def scripted_heads(doc):
    if len(doc) == 4:
        doc._.entity_starts, doc._.entity_ends = [0.9, 0.5, 0.49, 0.9], [0.1, 0.8, 0.1, 0.1]
    return doc


def test_boundary_heads():
    for name in ("entity_starts", "entity_ends"):
        if not Doc.has_extension(name):
            Doc.set_extension(name, default=None)
    nlp = scripted({})
    docs = [gold("aa bb cc dd", ("A", 0, 2), ("A", 2, 3), unknown=[3]), gold("ee", ("A", 0, 1))]
    assert evaluate_pipeline(nlp, docs)["boundary_heads"] is None
    nlp.add_pipe("scripted_heads")
    figures = evaluate_pipeline(nlp, docs)
    assert table(figures["boundary_heads"]) == {"start": (1, 2, 2), "end": (1, 2, 1)}
    assert "only 1 of 2 sentences" in figures["warnings"][-1]


def test_warns_of_flat_model_and_label_sets():
    docs = [gold("Oslo Bank", ("ORG", 0, 2), ("LOC", 0, 1))]
    figures = evaluate_pipeline(ruler({"Oslo Bank": "ORG", "Ada": "PER"}), docs)
    assert counts(figures["overall"]) == (1, 2, 1)
    flat, lacking, extra = figures["warnings"]
    assert "is flat" in flat and lacking.endswith("LOC.") and extra.endswith("PER.")
    assert flat in format_figures(figures)
    nested = ruler({"Oslo Bank": "ORG", "Oslo": "LOC"}, "span_ruler")
    assert evaluate_pipeline(nested, docs, spans_key="ruler")["warnings"] == []
