"""A list of names as partial annotation."""

from itertools import product

import numpy as np
import pytest
import spacy
import srsly

from spacy_ner_grammar import distill
from spacy_ner_grammar.distillation import run
from spacy_ner_grammar.distillation.guessing import _PENALTY, _left_out_scores

PEOPLE = ["Ann", "Bob", "Cyd", "Dov", "Eve", "Flo", "Gus"]
PLACES = ["Rome", "Oslo", "Lima", "Bern", "Graz", "Riga", "Zug"]
FOODS = ["kale", "rice", "leek", "tofu", "corn", "plum", "feta"]
THINGS = ["forks", "pans", "cups", "mugs", "jars", "pots", "lids", "bags", "tins", "mats", "keys", "pens"]
LETTERS = [f"Then {a} flew to {b} with the {c}." for a, b, c in product(PEOPLE, PLACES, THINGS[:4])]


class Labelled(Exception):
    """Stops a run before its training."""


@pytest.fixture
def label(tmp_path, monkeypatch):
    """Distil as far as the silver labels, and give the names in them."""

    def stop(options):
        raise Labelled

    def label(names, texts, **options):
        if isinstance(names, dict):
            patterns = [{"label": label, "pattern": name} for label in names for name in names[label]]
            srsly.write_jsonl(names := tmp_path / "names.jsonl", patterns)
        with pytest.raises(Labelled):
            distill(names, texts, output=tmp_path / "out", **{"lang": "en", "base": "none"} | options)
        records = srsly.read_jsonl(tmp_path / "out/silver.jsonl")
        return {(r["text"][s["start"] : s["end"]], s["label"]) for r in records for s in r["candidates"]}

    monkeypatch.setattr(run, "run_training", stop)
    return label


def named(**names):
    return {(name, label) for label in names for name in names[label]}


def test_without_vectors_each_label_gets_the_words_that_are_used_like_its_own(label):
    assert label({"PER": PEOPLE[:5], "LOC": PLACES[:5]}, LETTERS) == named(PER=PEOPLE, LOC=PLACES)


def test_vectors_tell_words_apart_that_are_used_alike(label, tmp_path):
    base, rng = spacy.blank("en"), np.random.default_rng(0)
    for word in FOODS + THINGS:
        base.vocab.set_vector(word, rng.normal([word in FOODS, word in THINGS, 0], 0.1).astype("float32"))
    base.to_disk(tmp_path / "base")
    texts = [f"We got {word} on day {day}." for word in FOODS + THINGS for day in range(6)]
    assert label({"FOOD": FOODS[:5]}, texts, base=tmp_path / "base") == named(FOOD=FOODS)


def test_a_guess_lengthens_a_match_but_never_joins_two(label):
    texts = [*LETTERS, "Later Ann Gus flew home.", "Later Bob Flo Eve flew away."]
    found = label({"PER": PEOPLE[:5], "LOC": PLACES[:5]}, texts, choose="random")
    assert found == named(PER=[*PEOPLE, "Ann Gus"], LOC=PLACES)


def test_a_short_list_is_not_added_to_and_a_label_that_is_left_out_rules_a_word_out(label):
    assert label({"PER": PEOPLE[:4]}, LETTERS) == named(PER=PEOPLE[:4])
    names = {"PER": PEOPLE[:5], "LOC": PLACES[:5], "OTHER": ["Gus"]}
    assert label(names, LETTERS, labels="PER") == named(PER=PEOPLE[:6])


def test_the_suggestions_can_be_edited_and_given_back_and_are_never_overwritten(label, tmp_path):
    label({"PER": PEOPLE[:5], "LOC": PLACES[:5]}, LETTERS)
    path = tmp_path / "out/suggested-names.jsonl"
    rows = list(srsly.read_jsonl(path))
    assert {(row["pattern"], row["label"]) for row in rows[:4]} == named(PER=PEOPLE[5:], LOC=PLACES[5:])
    assert rows[0]["mentions"] == 28 and [row["pattern"] for row in rows[4:]] == PEOPLE[:5] + PLACES[:5]

    kept = [row for row in rows if row["pattern"] != "Zug"]
    srsly.write_jsonl(path, kept)
    assert label(path, LETTERS) == named(PER=PEOPLE, LOC=PLACES[:6])
    assert list(srsly.read_jsonl(path)) == kept


def test_a_word_is_scored_by_a_fit_to_the_other_words():
    rng = np.random.default_rng(0)
    features, weights = rng.normal(size=(12, 3)), rng.uniform(1, 2, 12)
    listed = np.eye(3)[[0, 0, 1, *[2] * 9]][:, :2]
    scores = _left_out_scores(features, listed, weights)

    x = np.c_[features - features.mean(axis=0), np.full(12, 3)]
    balanced = np.r_[weights[:3] * weights[3:].sum() / weights[:3].sum(), weights[3:]] / weights.sum()
    for word in range(12):
        others = x * np.where(np.arange(12) == word, 0, balanced)[:, None]
        fit = np.linalg.solve(others.T @ x + _PENALTY * np.eye(4), others.T @ listed)
        assert scores[word] == pytest.approx(x[word] @ fit)
