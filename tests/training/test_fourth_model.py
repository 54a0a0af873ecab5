import json
import runpy
from pathlib import Path

import pytest
import spacy
import tiny
from typer.testing import CliRunner

from spacy_ner_grammar.cli import app
from spacy_ner_grammar.models.table import MODELS


@pytest.fixture
def toy():
    runpy.run_path(str(Path(__file__).with_name("toy_model.py")))
    yield
    del MODELS["toy"]


@pytest.mark.slow
def test_a_model_in_one_file_trains_saves_loads_and_is_fine_tuned(toy, train, export, tmp_path):
    data, model = export("data.jsonl", tiny.CORPORA["norg"]), tmp_path / "out" / "model-best"
    quick = "--training.max_steps", 40, "--training.optimizer.learn_rate.rate", 0.03
    train(data, data, "--model", "toy", "--lang", "nb", "--base", "none", "--output", model.parent, *quick)
    nlp = spacy.load(model)
    assert nlp.pipe_names == ["toy_ner"]
    assert [(span.label_, span.text) for span in nlp(tiny.texts("norg")[0]).ents] == tiny.CORPORA["norg"][0][
        1
    ]

    command = ["evaluate", model, data, "--json", tmp_path / "scores.json"]
    CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
    assert json.loads((tmp_path / "scores.json").read_text())["overall"]["f1"] == 1

    more = export("more.jsonl", [("Det regner i morgen .", [("TIME", "i morgen")])])
    train(more, more, "--model", "toy", "--from", model, "--output", tmp_path / "tuned", *quick)
    assert spacy.load(tmp_path / "tuned/model-best").get_pipe("toy_ner").labels == ("LOC", "PER", "TIME")
