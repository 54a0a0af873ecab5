"""The scores equal those of other scorers, where they apply."""

import random

import pytest
import spacy
from evaluation.scripted import gold, ruler, scripted
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2
from spacy.tokens import Doc
from spacy.training import Example

from spacy_ner_grammar.evaluation import evaluate_pipeline


def random_entities(rng, length):
    entities, start = [], rng.randrange(3)
    while (end := start + rng.randint(1, 2)) <= length:
        entities.append((rng.choice(["PER", "ORG", "LOC"]), start, end))
        start = end + rng.randrange(3)
    return entities


def tags(doc):
    return [f"{token.ent_iob_}-{token.ent_type_}".rstrip("-") for token in doc]


def prf(score):
    return pytest.approx([score["precision"], score["recall"], score["f1"]])


@pytest.mark.parametrize("seed", range(3))
def test_seqeval_strict_mode(seed):
    rng = random.Random(seed)
    texts = [f"s{i}" + " w" * rng.randrange(12) for i in range(100)]
    docs = [gold(text, *random_entities(rng, len(text.split()))) for text in texts]
    answers = {text: random_entities(rng, len(text.split())) for text in texts}
    figures = evaluate_pipeline(scripted(answers), docs, spans_key="sc")
    predicted = [tags(gold(text, *answers[text])) for text in texts]
    report = classification_report(
        list(map(tags, docs)), predicted, mode="strict", scheme=IOB2, output_dict=True
    )
    assert 0 < figures["overall"]["f1"] < 1
    for name, score in {"micro avg": figures["overall"], **figures["by_label"]}.items():
        assert [report[name][key] for key in ("precision", "recall", "f1-score")] == prf(score)
        assert report[name]["support"] == score["gold"]


def examples(nlp, docs):
    return [Example(nlp.make_doc(doc.text), Doc(nlp.vocab).from_bytes(doc.to_bytes())) for doc in docs]


def test_spacy_scorer_on_ents_with_unknown_tokens():
    nlp = ruler({"Ada": "PER", "Oslo": "LOC", "Acme": "PER", "Bo": "PER"})
    docs = [
        gold("Ada left Oslo for Acme", ("PER", 0, 1), ("LOC", 2, 3), ("ORG", 4, 5)),
        gold("Ada Lie met Bo", ("PER", 0, 2), unknown=[3]),
    ]
    theirs, ours = nlp.evaluate(examples(nlp, docs)), evaluate_pipeline(nlp, docs)
    assert [theirs[f"ents_{key}"] for key in "prf"] == prf(ours["overall"])
    for label, score in ours["by_label"].items():
        assert [theirs["ents_per_type"][label][key] for key in "prf"] == prf(score)


@pytest.mark.parametrize(("factory", "prefix"), [("ner", "ents"), ("spancat", "spans_sc")])
def test_spacy_scorer_on_stock_components(factory, prefix):
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    nlp.add_pipe(factory)
    docs = [gold("Ada saw Oslo Bank today", ("PER", 0, 1), ("ORG", 2, 4), ("LOC", 2, 3))]
    optimizer = nlp.initialize(lambda: examples(nlp, docs))
    for _ in range(30):
        nlp.update(examples(nlp, docs), sgd=optimizer)
    docs = [*docs, gold("Ada saw Oslo Bank again", ("LOC", 0, 1), ("ORG", 2, 4))]
    if factory == "ner":
        for doc in docs:
            doc.spans["sc"] = doc.ents
    theirs, ours = nlp.evaluate(examples(nlp, docs)), evaluate_pipeline(nlp, docs)
    assert 0 < ours["overall"]["f1"] < 1
    assert [theirs[f"{prefix}_{key}"] for key in "prf"] == prf(ours["overall"])
    assert (ours["calibration"] is None) == (factory == "ner")
