import pytest
import spacy
from annotation.helpers import CODE
from typer.testing import CliRunner

from spacy_ner_grammar.cli import app


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    spacy.util.import_file("python_code", CODE)
    # This language has few tokenizer rules, so it loads quickly.
    nlp = spacy.blank("xx")
    nlp.tokenizer = spacy.tokenizer.Tokenizer(nlp.vocab)
    nlp.add_pipe("steered")
    folder = tmp_path_factory.mktemp("model")
    nlp.to_disk(folder)
    return folder


@pytest.fixture(scope="session")
def annotate(model):
    """Run the command in this process. An error that `main` would print is raised."""

    def run(*arguments, model=model, stdin=None):
        arguments = ["annotate", model, *arguments, "--code", CODE]
        return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)

    return run
