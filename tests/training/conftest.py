import json
import re
from pathlib import Path

import pytest
import spacy
import tiny
from typer.testing import CliRunner

from spacy_ner_grammar.cli import app
from spacy_ner_grammar.training import template

SAMPLE = Path(__file__).parents[2] / "assets" / "sample"


def run_train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False).output


@pytest.fixture
def train():
    """Runs `ner-grammar train` in this process, and returns what it printed."""
    return run_train


@pytest.fixture(scope="session")
def sample():
    return SAMPLE


@pytest.fixture(scope="session")
def treebank(tmp_path_factory):
    """The output folder of the demo's command, on the sample's two small splits."""
    output = tmp_path_factory.mktemp("treebank")
    files = SAMPLE / "dev.conllu", SAMPLE / "test.conllu"
    options = "--lang nb --base none --grammar treebank --training.max_steps 50"
    run_train(*files, "--output", output, *options.split())
    return output


@pytest.fixture(scope="session")
def base(treebank, tmp_path_factory):
    """A stand-in for a pretrained pipeline: grammar, vectors, and an entity recogniser of its own."""
    nlp = spacy.load(treebank / "grammar" / "model-best")
    tiny.add_vectors(nlp)
    nlp.add_pipe("entity_ruler", name="ner").add_patterns([{"label": "BASE", "pattern": "i"}])
    nlp.meta.update(name="base", license="CC0", author="Nobody")
    folder = tmp_path_factory.mktemp("base")
    nlp.to_disk(folder)
    return folder


@pytest.fixture(autouse=True)
def no_piece_table(request, monkeypatch):
    """With a base pipeline, norg and tcaa read a pretrained table, which these tests must not need."""
    if "base" in request.fixturenames:
        read = template.shipped_text
        monkeypatch.setattr(
            template, "shipped_text", lambda name: re.sub(r'(, )?\bpieces = "[^"]*"', "", read(name))
        )


@pytest.fixture
def export(tmp_path):
    """Writes (text, entities) pairs, as in tiny.CORPORA, the way an annotation tool exports them."""

    def export(name, corpus):
        records = []
        for text, found in corpus:
            whole = [(text.index(parts[0]), len(parts[0]), label) for label, *parts in found if not parts[1:]]
            records.append({"text": text, "label": [[at, at + length, label] for at, length, label in whole]})
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / name

    return export
