"""What release 0.1 stored still opens with the same results, and its networks still learn the same way.

The files under released/ are never made again. These tests use only the names that the manual shows.
"""

import json
import shutil
from pathlib import Path

import pytest
import spacy
from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.util import fix_random_seed
from thinc.api import Adam

from spacy_ner_grammar import train
from spacy_ner_grammar.formats import read_docs

RELEASED = Path(__file__).parent / "released"
CORPUS = RELEASED / "corpora" / "converted.spacy"
FLOAT_TOLERANCE = 1e-4
INT8_TOLERANCE = 2e-2  # Processors round 8-bit products in different ways.


def recorded(name):
    return json.loads((RELEASED / name).read_text(encoding="utf-8"))


def silver_labels(path):
    """Each text of a silver file with its candidates, whose order means nothing."""
    records = map(json.loads, path.read_text(encoding="utf-8").splitlines())
    return [(record["text"], sorted(sorted(c.items()) for c in record["candidates"])) for record in records]


def parsed(nlp, words):
    """A Doc with a stand-in for a parse: a binary tree whose root is the first word."""
    return Doc(
        nlp.vocab,
        words=words,
        spaces=[True] * (len(words) - 1) + [False],
        lemmas=[word.lower() for word in words],
        pos=["PROPN" if word.istitle() else "NOUN" for word in words],
        heads=[i // 2 for i in range(len(words))],
        deps=["ROOT", *["dep"] * (len(words) - 1)],
    )


def entities(doc, key):
    """The entities in a span group and its discontinuous twin, as {"LABEL start:end ...": score}."""
    found = {f"{s.label_} {s.start_char}:{s.end_char}": s._.ner_score for s in doc.spans[key]}
    fragments = {}
    for span in doc.spans.get(f"{key}_discontinuous", []):
        fragments.setdefault(span.id_, []).append(span)
    for spans in fragments.values():
        offsets = sorted((span.start_char, span.end_char) for span in spans)
        found[" ".join([spans[0].label_, *(f"{a}:{b}" for a, b in offsets)])] = spans[0]._.ner_score
    return found


def predict(case, texts):
    nlp = spacy.load(RELEASED / "pipelines" / case["pipeline"], config=case["overrides"])
    inputs = [parsed(nlp, text.split()) for text in texts] if case["parsed"] else texts
    return [entities(doc, case["spans_key"]) for doc in nlp.pipe(inputs)]


def losses(factory, model):
    """The loss at each of four seeded steps."""
    nlp = spacy.blank("xx")
    gold = DocBin().from_disk(CORPUS).get_docs(nlp.vocab)
    examples = [Example(parsed(nlp, [token.text for token in doc]), doc) for doc in gold]
    nlp.add_pipe(factory, config={"model": model})
    fix_random_seed(0)
    nlp.initialize(lambda: examples)
    optimizer = Adam(0.01)
    return [float(nlp.update(examples, drop=0.2, sgd=optimizer)[factory]) for _ in range(4)]


def describe_gold(docs):
    return [
        {
            "words": [token.text_with_ws for token in doc],
            "entities": sorted(entities(doc, "sc")),
            "ents": [f"{span.label_} {span.start_char}:{span.end_char}" for span in doc.ents],
            "marked_labels": sorted(doc.user_data.get("marked_labels", [])),
        }
        for doc in docs
    ]


@pytest.mark.parametrize("name", recorded("predictions.json"))
def test_a_stored_pipeline_gives_its_recorded_entities_and_scores(name):
    case = recorded("predictions.json")[name]
    assert any(case["entities"].values())
    tolerance = INT8_TOLERANCE if case["int8"] else FLOAT_TOLERANCE
    found = predict(case, list(case["entities"]))
    assert found == [pytest.approx(expected, abs=tolerance) for expected in case["entities"].values()]


@pytest.mark.parametrize("name", recorded("losses.json"))
def test_seeded_training_gives_its_recorded_losses(name, monkeypatch):
    case = recorded("losses.json")[name]
    monkeypatch.chdir(RELEASED)  # The transformer's settings name its folder by a relative path.
    assert losses(case["factory"], case["model"]) == pytest.approx(case["losses"], rel=FLOAT_TOLERANCE)


@pytest.mark.parametrize("name", recorded("corpora.json"))
def test_a_stored_corpus_opens_whole(name):
    docs, _ = read_docs(RELEASED / "corpora" / name, spacy.blank("xx"), strict=True)
    assert describe_gold(docs) == recorded("corpora.json")[name]


def test_training_takes_every_stored_silver_label(tmp_path):
    silver = sorted(shutil.copytree(RELEASED / "silver", tmp_path / "silver").iterdir())
    result = train(
        CORPUS,
        CORPUS,
        output=tmp_path / "student",
        model="tcaa",
        lang="xx",
        base="none",
        grammar="none",
        silver=silver,
        overrides={"training.max_steps": 2},
        quiet=True,
    )
    (copy,) = (tmp_path / "student" / "corpus").glob("silver-*.jsonl")
    assert silver_labels(copy) == [labelled for path in silver for labelled in silver_labels(path)]
    assert set(result.load().get_pipe("tcaa").labels) == {"LOC", "ORG", "PER"}
