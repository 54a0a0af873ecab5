import json
import shlex
from pathlib import Path

import spacy
from weasel.util import load_project_config

from spacy_ner_grammar.cli import project as commands
from spacy_ner_grammar.cli.project import unquote
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.workflows.conversion import prepare_corpus
from spacy_ner_grammar.workflows.experiments import Experiment

ROOT = Path(__file__).parents[2]


def test_every_command_gets_the_same_words_on_windows():
    project = load_project_config(ROOT, overrides={"vars.config": "my configs/small.cfg"})
    lines = [line for command in project["commands"] for line in command["script"]]
    assert any("my configs/small.cfg" in shlex.split(line) for line in lines)
    for line in lines:
        words = shlex.split(line, posix=False)
        if "spacy_ner_grammar.cli.project" in words:
            words = list(map(unquote, words))
        assert words == shlex.split(line)


def test_ace_keeps_its_seven_types_and_no_values_or_times(tmp_path):
    labels = ["PER:Individual", "GPE:Nation", "TIM:time", "Numeric:Money", "Job-Title", "WEA"]
    entities = [{"start": i, "end": i + 1, "type": label} for i, label in enumerate(labels)]
    for split in "train", "dev", "test":
        (tmp_path / f"{split}.jsonl").write_text(json.dumps({"tokens": list("abcdef"), "entities": entities}))
    prepare_corpus("ace", tmp_path, tmp_path / "assets", tmp_path / "out")
    (doc,), _ = read_docs(tmp_path / "out/test.spacy", spacy.blank("en"))
    assert [(span.text, span.label_) for span in doc.spans["sc"]] == [
        ("a", "PER"),
        ("b", "GPE"),
        ("f", "WEA"),
    ]


def test_nynorsk_takes_the_finished_transformer_of_bokmal_without_its_scores(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bokmal, nynorsk = (Experiment("norg", name, "transformer").output for name in ("norne-nob", "norne-nno"))
    (bokmal / "model-best").mkdir(parents=True)
    for name in "history.json", "model-best/meta.json", "test-text.json":
        (bokmal / name).write_text("{}")
    commands.train("norg", "norne-nno", "transformer", "default", 0)
    assert {file.name for file in nynorsk.rglob("*.json")} == {"history.json", "meta.json"}
