import numpy as np
import pytest
import spacy
import tiny
from spacy.tokens import Doc, Span
from spacy.training import Example

from spacy_ner_grammar.training import callbacks


def chosen_threshold(monkeypatch, scores, ents=None):
    """For three words with these scores, of which the first two are gold."""
    nlp = spacy.blank("en")
    suggester = {"@misc": "spacy.ngram_suggester.v1", "sizes": [1]}
    pipe = nlp.add_pipe("spancat", config={"suggester": suggester})
    pipe.add_label("X")
    monkeypatch.setattr(pipe, "predict", lambda docs: (pipe.suggester(docs), np.array(scores)[:, None]))
    gold = Doc(nlp.vocab, ["one", "two", "three"], ents=ents)
    gold.spans["sc"] = [Span(gold, 0, 1, "X"), Span(gold, 1, 2, "X")]
    callbacks.choose_threshold(pipe, [Example(nlp.make_doc(gold.text), gold)])
    return pipe.cfg["threshold"]


@pytest.mark.parametrize(
    ("scores", "best"),
    [([0.9, 0.32, 0.27], 0.3), ([0.9, 0.67, 0.62], 0.65), ([0.9, 0.8, 0.1], 0.5)],
)
def test_the_threshold_parts_the_gold_from_the_rest(monkeypatch, scores, best):
    assert chosen_threshold(monkeypatch, scores) == best


@pytest.mark.parametrize(("last_tag", "best"), [("O", 0.65), (None, 0.5)])
def test_a_span_counts_against_a_threshold_only_where_the_gold_is_known(monkeypatch, last_tag, best):
    assert chosen_threshold(monkeypatch, [0.9, 0.67, 0.62], ["B-X", "B-X", last_tag]) == best


@pytest.mark.parametrize("options", [[], ["--refit"]])
def test_the_baseline_is_saved_with_its_threshold(monkeypatch, train, export, base, tmp_path, options):
    monkeypatch.setattr(callbacks, "_THRESHOLDS", (0.33,))
    data = export("data.jsonl", tiny.CORPORA["tcaa"])
    stock = "--model", "tcaa", "--config", "stock", "--lang", tiny.LANGS["tcaa"], "--base", base
    train(data, data, "--output", tmp_path, *stock, "--training.max_steps", 2, *options)
    assert spacy.load(tmp_path / "model-best").get_pipe("spancat").cfg["threshold"] == 0.33
