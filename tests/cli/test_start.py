"""What the command does before it loads a library."""

import re

import pytest
import tiny
from typer.testing import CliRunner

import spacy_ner_grammar
from spacy_ner_grammar.cli import app

PROGRAM = """
import sys
from spacy_ner_grammar.cli import main
try:
    main()
except SystemExit as stop:
    print(stop.code, sorted({"spacy", "torch"} & sys.modules.keys()))
"""


def test_the_version_is_the_packages():
    assert re.fullmatch(r"\d+\.\d+\.\d+", spacy_ner_grammar.__version__)
    assert CliRunner().invoke(app, ["--version"]).output == f"{spacy_ner_grammar.__version__}\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train missing.jsonl --lang en --output out", "missing.jsonl: no such file"),
        ("train . --lang en --output out --optimize speed", "--optimize is 'speed'"),
        ("distill teacher texts --output out --choose best", "--choose is 'best'"),
    ],
)
def test_a_mistake_is_reported_before_spacy_and_pytorch_load(words, message):
    printed = tiny.python("-c", PROGRAM, *words.split())
    assert message in printed and printed.strip().endswith("[]")
