"""GLiNER as a teacher. Its weights are random, so it is compared with GLiNER itself."""

import re
import shutil
import sys
from pathlib import Path

import pytest
import torch

from spacy_ner_grammar import annotate
from spacy_ner_grammar.annotation.teachers import describe_teacher
from spacy_ner_grammar.annotation.workspace import model_digest
from spacy_ner_grammar.errors import InputError

PAGE = (Path(__file__).parents[2] / "docs" / "describe.md").read_text(encoding="utf-8")
LABEL_FILE = re.findall(r"```toml\n(.*?)```", PAGE, re.S)[1].replace("urchade/gliner_small-v2.1", "model")


@pytest.fixture
def teacher(tmp_path):
    """The manual's label file, for the model in a folder beside it."""
    (tmp_path / "model").mkdir()
    (tmp_path / "gliner.toml").write_text(LABEL_FILE, encoding="utf-8")
    return tmp_path / "gliner.toml"


@pytest.mark.slow
def test_every_passage_gets_gliners_spans_under_our_labels(teacher, tiny_bert, tmp_path):
    from gliner import GLiNER

    torch.manual_seed(0)
    encoder = shutil.copytree(tiny_bert, tmp_path / "encoder")
    model = GLiNER.from_config({"model_name": str(encoder), "hidden_size": 16, "max_width": 3, "max_len": 60})
    model.save_pretrained(tmp_path / "model")
    paragraph = " ".join(["Kari bor i Bergen ."] * 8)
    [own] = model.inference([paragraph], ["ingredient", "person"], threshold=0.02)
    labels = {"ingredient": "INGRED", "person": "PER"}
    expected = [
        (shift + span["start"], shift + span["end"], labels[span["label"]], span["score"])
        for shift in (1, len(paragraph) + 3)
        for span in own
    ]
    long, empty = annotate(teacher, [f" {paragraph}\n\n{paragraph}", " "], candidates=True)
    assert own and not empty.spans
    assert [(span["start"], span["end"], span["label"]) for span in long.spans] == [e[:3] for e in expected]
    assert [span["score"] for span in long.spans] == pytest.approx([e[3] for e in expected], abs=1e-4)
    shutil.rmtree(tmp_path / "model")
    (tmp_path / "model").mkdir()
    with pytest.raises(InputError, match="is no GLiNER model that can be loaded"):
        annotate(teacher, ["Kari"])


def test_labels_may_be_a_list_and_must_differ(teacher):
    assert describe_teacher(teacher).labels == ["INGRED", "PER"]
    teacher.write_text('gliner = "model"\nlabels = ["person", "ingredient"]')
    assert describe_teacher(teacher).labels == ["ingredient", "person"]
    teacher.write_text(LABEL_FILE.replace("ingredient", "person"))
    with pytest.raises(InputError, match="cannot tell two labels apart"):
        describe_teacher(teacher)


def test_other_weights_in_its_folder_make_it_another_teacher(teacher, tmp_path):
    before = model_digest([teacher])
    (tmp_path / "model" / "pytorch_model.bin").write_bytes(b"new")
    assert model_digest([teacher]) != before


def test_a_missing_extra_is_named(teacher, monkeypatch):
    monkeypatch.setitem(sys.modules, "gliner", None)
    with pytest.raises(InputError, match=r"pip install \"\.\[gliner\]\""):
        annotate(teacher, ["Kari"])
