"""Exported folders. Those under released/ are never made again."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import spacy
import tiny

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.runtime.exported.model import FORMAT_VERSION

RELEASED = Path(__file__).parent / "released" / "exports"
CURRENT = RELEASED / f"format-{FORMAT_VERSION}"
TEXTS = [" ".join([text] * n) for text in tiny.texts("norg") for n in range(1, 8)]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(CURRENT / "norg", tmp_path / "pipeline")


def found(docs):
    return [tiny.found(doc, "norg", 4) for doc in docs]


@pytest.mark.parametrize(
    "folder", sorted(RELEASED.glob("format-*/*")), ids=lambda p: f"{p.parent.name}-{p.name}"
)
def test_every_release_gives_its_recorded_output(folder):
    nlp = spacy.load(folder)
    for text, expected in json.loads((folder / "expected.json").read_text(encoding="utf-8")).items():
        entities = tiny.found(tiny.run(nlp, text), folder.name, 6)
        assert [list(entity[:-1]) for entity in entities] == [entity[:-1] for entity in expected]
        assert [entity[-1] for entity in entities] == pytest.approx([e[-1] for e in expected], abs=5e-3)


def test_the_current_format_has_its_recorded_pipelines(factory):
    assert (CURRENT / factory / "expected.json").is_file()


@pytest.mark.parametrize("name", ["export.json", "cfg", "tables.npz", "words.onnx", "network.onnx"])
def test_a_missing_truncated_or_foreign_file_is_named(copy, name):
    path = copy / "norg" / name
    data = path.read_bytes()
    foreign = [] if name == "export.json" else [(CURRENT / "tcaa" / "tcaa" / name).read_bytes()]
    for damaged in None, data[: len(data) // 2], *foreign:
        path.unlink() if damaged is None else path.write_bytes(damaged)
        with pytest.raises(InputError, match=f"norg/{name}: missing, damaged"):
            spacy.load(copy)


def test_a_newer_format_is_refused(copy):
    (copy / "norg" / "export.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"format 99 by a newer release.*Upgrade"):
        spacy.load(copy)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "nested", "set_ents": False}, "export.json: .*a flat model"),
        ({"set_ents": True}, "set_ents is True"),
        ({"n_threads": 0}, "n_threads is 0"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        spacy.load(CURRENT / "norg", config={"components": {"norg": settings}})


def test_saving_bytes_and_pickling(tmp_path):
    nlp = spacy.load(CURRENT / "norg")
    expected = found(nlp.pipe(TEXTS))
    nlp.to_disk(tmp_path)
    rebuilt = type(nlp).from_config(nlp.config).from_bytes(nlp.to_bytes())
    for copy in spacy.load(tmp_path), rebuilt, pickle.loads(pickle.dumps(nlp)):
        assert found(copy.pipe(TEXTS)) == expected
    assert any(expected)


def test_threads_give_what_one_does():
    nlp = spacy.load(CURRENT / "norg")
    with ThreadPoolExecutor(4) as pool:
        assert found(pool.map(nlp, TEXTS)) == found(map(nlp, TEXTS))


def test_a_memory_zone_leaves_nothing_behind():
    nlp = spacy.load(CURRENT / "norg")

    def work(i):
        with nlp.memory_zone():
            assert nlp(f"{TEXTS[0]} new{i} word{i}").ents[0].label_ == "PER"
        return len(nlp.vocab.strings)

    assert work(0) == work(1) == work(2)
