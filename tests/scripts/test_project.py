"""project.yml, as spaCy runs it."""

import shlex
from pathlib import Path

import pytest
import spacy
import tiny
from weasel.cli.run import check_rerun, update_lockfile
from weasel.util import load_project_config

from scripts import __main__ as commands
from scripts import state
from spacy_ner_grammar.deployment.card import model_card

ROOT = Path(__file__).parents[2]


def test_every_command_gets_the_same_words_on_windows(project):
    config = load_project_config(project, overrides={"vars.config": "my configs/small.cfg"})
    lines = [line for command in config["commands"] for line in command["script"]]
    assert any("my configs/small.cfg" in shlex.split(line) for line in lines)
    for line in lines:
        assert list(map(commands.unquote, shlex.split(line, posix=False))) == shlex.split(line)


@pytest.mark.parametrize("step", ["norg-train", "tcaa-distill"])
def test_spacy_skips_a_finished_step_until_anything_changes(project, monkeypatch, step):
    files = ["own.cfg", "encoder/weights", "local/text.jsonl", "corpus/x/train.spacy", "training/x/model"]
    for path in map(Path, files):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("first")
    monkeypatch.setenv("NER_GRAMMAR_CORPORA", "local")
    variables = {"vars.config": "own.cfg", "vars.encoder": "encoder"}

    def runs_again():
        """The workflow's steps, with nothing in place of the training."""
        steps = {each["name"]: each for each in load_project_config(project, overrides=variables)["commands"]}
        state.main(*shlex.split(steps["norg-prepare"]["script"][-1])[3:])
        is_due = check_rerun(project, steps[step])
        update_lockfile(project, steps[step])
        state.main(*shlex.split(steps["finish"]["script"][-1])[3:])
        assert not all(Path(dep).exists() for dep in steps[step]["deps"])
        return is_due

    assert [runs_again(), runs_again()] == [True, False]
    for name in files:
        Path(name).write_text("the second")
        assert [runs_again(), runs_again()] == [True, False], name
    Path(files[-1]).unlink()
    assert runs_again()
    variables["vars.seed"] = 1
    assert runs_again()
    monkeypatch.setenv("SPACY_CONFIG_OVERRIDES", "--training.dropout 0.5")
    assert runs_again()


@pytest.mark.slow
def test_a_workflow_does_everything_once(project, base, monkeypatch):
    (project / "pipelines/en_core_web_md").mkdir(parents=True)
    (project / "pipelines/en_core_web_md/en_core_web_md-0").symlink_to(base)
    monkeypatch.setenv("NER_GRAMMAR_PIPELINES", str(project / "pipelines"))
    config = (ROOT / "configs/tcaa.cfg").read_text()
    (project / "small.cfg").write_text(config.replace("character_width = 160", "character_width = 0"))
    (project / "ace").mkdir()
    for split in "train", "dev", "test":
        record = '{"tokens": ["Ann", "left"], "entities": [{"start": 0, "end": 1, "type": "PER"}]}'
        (project / "ace" / f"{split}.jsonl").write_text(record)
    command = "-m spacy project run train-tcaa . --vars.corpus ace --vars.source ace --vars.config small.cfg"
    printed = tiny.python(*command.split())
    assert "Scored from raw text" in printed and "gold tokens" in printed
    output = project / "training" / "tcaa-ace-small"
    doc = spacy.load(output / "model-best")("Ann left")
    assert [span.text for span in doc.spans["sc"]] == ["Ann"]

    def ages():
        return {path: path.stat().st_mtime_ns for path in project.glob("[ct]*/*ace*/**/*")}

    before = ages()
    assert "Skipping 'tcaa-train'" in tiny.python(*command.split())
    commands.train("tcaa", "ace", "small.cfg", "default", 0)
    assert ages() == before != {}

    card = model_card(spacy.load(output / "model-best"), output / "model-best")
    assert "| ACE | the Linguistic Data Consortium | LDC user agreement |" in card
    assert "| test | raw text | 100.0 | 100.0 | 100.0 |" in card and "`tcaa`: PER" in card
