import json

import pytest
import typer
from evaluation.scripted import counts, ruler, table

from spacy_ner_grammar.cli import main
from spacy_ner_grammar.cli.evaluate import evaluate
from spacy_ner_grammar.evaluation import format_figures


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    ruler({"Ada": "PER", "Oslo": "LOC"}).to_disk(folder / "model")
    ruler({"Ada": "PER"}, "span_ruler").to_disk(folder / "spans")
    (folder / "test.conll").write_text("Ada B-PER\nleft O\nOslo B-LOC\n\nBo B-PER\nstayed O\n")
    (folder / "train.conll").write_text("Ada B-PER\nsleeps O\n")
    record = {"text": "Oslofolk met Ada here", "label": [[0, 4, "LOC"], [13, 17, "PER"]]}
    (folder / "export.jsonl").write_text(json.dumps(record) + "\n")
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    """A function from arguments to the exit status or error message, and what was printed."""
    monkeypatch.chdir(folder)
    app = typer.Typer()
    app.command()(evaluate)

    def run(arguments):
        monkeypatch.setattr("sys.argv", ["evaluate", *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main(app)
        return stop.value.code, capsys.readouterr().out

    return run


def test_prints_and_writes_the_same_figures(run, folder):
    status, printed = run(
        "model test.conll --json out/a.json --html out/a.html --train train.conll --compare spans "
        "--given tokens"
    )
    figures = json.loads((folder / "out/a.json").read_text())
    assert status == 0 and printed.startswith(format_figures(figures))
    assert (figures["given"], figures["sentences"], counts(figures["overall"])) == ("tokens", 2, (2, 3, 2))
    assert table(figures["by_seen"]) == {"seen": (1, 1, 1), "unseen": (1, 2, 1)}
    assert figures["comparison"]["difference"]["f1"] == pytest.approx(0.8)
    assert "Scored on gold tokens" in (folder / "out/a.html").read_text(encoding="utf-8")
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["a.html", "a.json"]


def test_an_export_with_repairs_and_gold_inside_a_token(run):
    status, printed = run("spans export.jsonl --spans-key ruler")
    assert status == 0
    assert "not found: 1 gold entity" in printed
    assert "Repairs and losses in reading the gold" in printed


@pytest.mark.parametrize(
    ("floors", "status"),
    [(["80"], 0), (["80.1"], 3), (["80%", "LOC=100"], 0), (["80", "PER=70"], 3), (["ORG=5"], 3)],
)
def test_fail_under_is_a_gate_that_still_writes_the_figures(run, tmp_path, floors, status):
    options = "".join(f" --fail-under {floor}" for floor in floors)
    assert run(f"model test.conll --json {tmp_path}/a.json{options}")[0] == status
    assert json.loads((tmp_path / "a.json").read_text())["overall"]["f1"] == 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent test.conll", "neither a folder nor installed"),
        ("model absent.conll", "absent.conll"),
        ("model test.conll --given grammar", "needs lemmas"),
        ("model test.conll --spans-key sc", "no span group 'sc'"),
        ("model test.conll --labels ORG", "keeps no gold entity. The gold has LOC, PER"),
        ("model test.conll --given tokens --robustness", "scored from raw text"),
        ("model test.conll --fail-under 0.8", "must be a percentage"),
        ("model test.conll --fail-under high", "must be an F1"),
        ("model test.conll --html test.conll", "would overwrite"),
        ("model test.conll --html bad.json", "would overwrite"),
    ],
)
def test_bad_input_gives_a_message_and_no_file(run, folder, arguments, message):
    status, _ = run(f"{arguments} --json bad.json")
    assert message in status
    assert not (folder / "bad.json").exists()


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ("model gold", "gold/test.conll"),
        ("model test.conll --train gold", "gold/test.conll"),
        ("model test.conll", "model/meta.json"),
        ("model test.conll --compare spans+names.csv", "names.csv"),
    ],
)
def test_no_input_is_written_to(run, folder, arguments, output):
    (folder / "gold").mkdir(exist_ok=True)
    (folder / "gold/test.conll").write_text("Ada B-PER\nleft O\n")
    (folder / "names.csv").write_text("name,label\nAda,PER\n")
    before = (folder / output).read_bytes()
    assert "the input" in run(f"{arguments} --json {output}")[0]
    assert (folder / output).read_bytes() == before
