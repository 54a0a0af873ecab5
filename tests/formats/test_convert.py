import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from formats.gold_view import entities, jsonl
from spacy.tokens import DocBin
from typer.testing import CliRunner

from spacy_ner_grammar.cli.convert import convert
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs, write_docs
from spacy_ner_grammar.formats.source import Repair, Report

NESTED = "Bodø B-ORG B-LOC\nHavn I-ORG O\nog O O\nOla I-人名 O\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.txt").write_text(NESTED, encoding="utf-8")
    app = typer.Typer()
    app.command()(convert)
    return lambda line: CliRunner().invoke(app, line, catch_exceptions=False).output


def test_it_writes_a_docbin_and_says_what_it_holds(run, blank):
    output = run("in.txt new/out.spacy --lang xx")
    assert "Documents: 1\nTokens: 4\nEntities: 3 (1 nested, 0 discontinuous)" in output
    assert "in.txt:4: began an entity that has no B tag" in output
    (doc,) = DocBin().from_disk("new/out.spacy").get_docs(blank("xx").vocab)
    assert [span.text for span in doc.spans["sc"]] == ["Bodø Havn", "Bodø", "Ola"]
    assert [span.text for span in doc.ents] == ["Bodø Havn", "Ola"]


def test_every_line_of_a_repeated_repair_is_listed(run, tmp_path):
    (tmp_path / "in.txt").write_text("a B-X\n" + "b O\nc I-X\n" * 7)
    assert "and 2 more, at lines 13, 15" in run("in.txt out.spacy --lang xx")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in.txt out.spacy --lang xx --strict", "in.txt:4: needs a repair"),
        ("in.txt out.spacy --lang xx --format json", "in.txt:1: not valid JSON"),
        ("in.txt out.spacy --lang xx --format bio", "--format must be one of bioc, brat, columns"),
        ("in.txt out.spacy --lang norsk", "language 'norsk'"),
        ("in.txt out.csv --lang xx", "ends in .spacy, .jsonl or .json"),
        ("in.txt out.json --lang xx --tool doccano", "a .jsonl file for Prodigy or doccano"),
        (". out.spacy --lang xx", "lies inside the input"),
        ("absent.txt out.spacy --lang xx", "no such file"),
    ],
)
def test_a_refusal_leaves_no_output(run, tmp_path, line, cause):
    with pytest.raises(InputError, match=cause):
        run(line)
    assert [path.name for path in tmp_path.iterdir()] == ["in.txt"]


@pytest.mark.slow
def test_the_command_prints_on_a_console_that_lacks_a_labels_characters(run):
    command = [sys.executable, "-m", "spacy_ner_grammar", "convert", "in.txt", "out.spacy", "--lang", "xx"]
    result = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert result.returncode == 0, result.stderr
    assert b"Wrote out.spacy" in result.stdout


def test_labels_are_mapped(run):
    assert "Entities: 2 (0 nested, 0 discontinuous)" in run("in.txt out.spacy --lang xx --labels ORG=X,人名")


def test_write_docs_refuses_a_name_that_promises_another_format(tmp_path):
    with pytest.raises(InputError, match=r"out\.conll: .* ends in \.spacy"):
        write_docs([], tmp_path / "out.conll")
    assert not list(tmp_path.iterdir())


def test_a_later_input_corrects_an_earlier_one(run, tmp_path, blank):
    (tmp_path / "fixed.jsonl").write_text(jsonl({"text": "Bodø Havn og Ola", "spans": [[13, 16, "PER"]]}))
    (tmp_path / "more.txt").write_text("Kari B-PER\nsover O\n")
    assert "in.txt:1: left out a text that a later input corrects" in run(
        "in.txt more.txt fixed.jsonl out.spacy --lang xx"
    )
    assert entities(*read_docs("out.spacy", blank("xx"))[0]) == [("Kari", "PER"), ("Ola", "PER")]


def test_a_link_to_the_input_is_not_written_to(run, tmp_path):
    (tmp_path / "out.jsonl").symlink_to("in.txt")
    with pytest.raises(InputError, match="overwrite the input"):
        run("in.txt out.jsonl --lang xx")


def test_repairs_that_have_no_line_are_told_apart_by_their_details():
    report = Report(repairs=[Repair(Path("in.spacy"), None, "kept a text", f"'a, {n}'") for n in range(7)])
    assert str(report).splitlines()[-3:] == ["    and 2 more", "      'a, 5'", "      'a, 6'"]
