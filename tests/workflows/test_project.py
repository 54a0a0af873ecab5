import json
import shlex
from pathlib import Path

import spacy
from weasel.util import load_project_config

from spacy_ner_grammar.cli.project import unquote
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.workflows.conversion import prepare_corpus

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
