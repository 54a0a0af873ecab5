import json
import pickle
import shutil
from pathlib import Path

import pytest
import spacy
import tiny
import torch

from spacy_ner_grammar.errors import InputError

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def copy(saved, factory, tmp_path):
    return shutil.copytree(saved / factory, tmp_path / "pipeline")


@pytest.mark.parametrize(
    "folder", sorted(RELEASED.glob("format-*/*")), ids=lambda p: f"{p.parent.name}-{p.name}"
)
def test_pipelines_saved_by_every_release_give_their_recorded_output(folder):
    nlp = spacy.load(folder)
    for text, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        found = tiny.found(tiny.run(nlp, text), folder.name, 6)
        assert [list(entity[:-1]) for entity in found] == [entity[:-1] for entity in expected]
        assert [entity[-1] for entity in found] == pytest.approx([e[-1] for e in expected], abs=1e-3)


def test_the_current_format_has_its_recorded_pipelines(copy, factory):
    version = json.loads((copy / factory / "cfg").read_text())["format_version"]
    assert (RELEASED / f"format-{version}" / factory / "expected.json").is_file()


def test_loading_uses_no_pickle(copy, factory, monkeypatch):
    for module, name in (pickle, "load"), (pickle, "loads"), (pickle, "Unpickler"), (torch, "load"):
        monkeypatch.setattr(module, name, None)
    assert spacy.load(copy).get_pipe(factory).labels
    assert sorted(path.name for path in (copy / factory).iterdir()) == ["cfg", "weights.safetensors"]


def test_a_newer_format_is_refused(copy, factory):
    path = copy / factory / "cfg"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99, "new": 1}))
    with pytest.raises(InputError, match=r"format 99 by a newer release.*Upgrade"):
        spacy.load(copy)


@pytest.mark.parametrize("name", ["cfg", "weights.safetensors"])
@pytest.mark.parametrize("kept", [None, 0.0, 0.5])
def test_a_missing_or_truncated_file_is_named(copy, factory, name, kept):
    path = copy / factory / name
    data = path.read_bytes()
    path.unlink() if kept is None else path.write_bytes(data[: int(kept * len(data))])
    with pytest.raises(InputError, match=f"{factory}/{name}: missing, damaged"):
        spacy.load(copy)


def test_weights_of_another_shape_are_named(copy, factory):
    with pytest.raises(InputError, match=f"{factory}/weights.safetensors: .*other settings"):
        spacy.load(copy, config={f"components.{factory}.model.hidden_width": 32})


def test_loading_leaves_the_random_numbers_alone(copy):
    state = torch.get_rng_state()
    spacy.load(copy)
    assert torch.equal(state, torch.get_rng_state())
