import re
import subprocess
import sys
from itertools import product

import numpy as np
import pyarrow as pa
import pytest
import spacy
import tiny
from annotation.helpers import SMALL_SHARDS, read_jsonl, write_jsonl

import spacy_ner_grammar
from spacy_ner_grammar.annotation.teachers import load_teacher
from spacy_ner_grammar.annotation.teachers.candidates import find_candidates
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.training.silver.sources import read_silver


def found(text, spans):
    return [(text[span["start"] : span["end"]], span["label"], span["score"]) for span in spans]


@pytest.fixture
def names(tmp_path):
    (tmp_path / "names.csv").write_text(
        "Label;Name\nPER;Kari\nLOC;Mo\xa0i  Rana\nORG;Oslo\n", encoding="utf-8"
    )
    return tmp_path / "names.csv"


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """A BERT with no layers and a window of 14 pieces, whose tags follow from the word alone."""
    import torch
    from transformers import BertConfig, BertForTokenClassification, BertTokenizer

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "og", "Kari", "Holm", "##en", "北"]
    tags = {0: "O", 1: "B-PER", 2: "I-PER", 3: "B-LOC"}
    sizes = {
        "hidden_size": 4,
        "num_hidden_layers": 0,
        "num_attention_heads": 1,
        "max_position_embeddings": 16,
    }
    model = BertForTokenClassification(BertConfig(vocab_size=len(pieces), id2label=tags, **sizes))
    with torch.no_grad():
        model.bert.embeddings.word_embeddings.weight[:] = torch.eye(4)[[0, 0, 0, 0, 0, 0, 1, 2, 0, 3]] * 100
        model.classifier.weight[:] = torch.eye(4) * 10
    folder = tmp_path_factory.mktemp("classifier")
    model.save_pretrained(folder)
    BertTokenizer({piece: i for i, piece in enumerate(pieces)}, do_lower_case=False).save_pretrained(folder)
    return folder


@pytest.mark.slow
def test_loading_a_classifier_draws_no_bar_in_a_log(classifier, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_PROGRESS_BARS", raising=False)
    (tmp_path / "in.txt").write_text("Kari Holm")
    command = [sys.executable, "-m", "spacy_ner_grammar", "annotate"]
    done = subprocess.run([*command, classifier, "in.txt", "out.jsonl"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"\r" not in done.stderr


@pytest.mark.slow
def test_a_token_classifier_reads_texts_longer_than_its_window(classifier):
    long = "og Kari Holmen og " * 50 + "Kari"
    docs = list(load_teacher(classifier).pipe([long, "", " ", "去北京"]))
    assert [span.text for span in docs[0].ents] == ["Kari Holmen"] * 50 + ["Kari"]
    assert docs[0].ents[0]._.ner_score > 0.99
    assert [[(span.text, span.label_) for span in doc.ents] for doc in docs[1:]] == [[], [], [("北", "LOC")]]


@pytest.mark.slow
def test_span_probabilities_are_those_of_every_tagging():
    from spacy_ner_grammar.annotation.teachers.classifier import span_probabilities

    tags = np.random.default_rng(0).dirichlet(np.ones(5), size=4)
    wanted = {}
    for tagging in product(range(5), repeat=4):
        probability = np.prod(tags[range(4), tagging])
        for span in re.finditer("[BI]I*E?|[ES]", "".join("BIESO"[tag] for tag in tagging)):
            key = span.start(), span.end() - 1
            wanted[key] = wanted.get(key, 0) + probability
    assert {(a, b): p for a, b, p in span_probabilities(tags[:, :4], 1e-12)} == pytest.approx(wanted)


@pytest.mark.slow
def test_an_encoder_with_no_tagging_layer_is_refused(tiny_bert):
    with pytest.raises(InputError, match="no layer that tags tokens"):
        load_teacher(tiny_bert)


def test_an_ensemble_averages_its_members(model, names, annotate, tmp_path):
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": "Kari og Ola i Oslo"}])
    annotate(source, tmp_path / "out.jsonl", "--candidates", model=f"{model}+{names}")
    (row,) = read_jsonl(tmp_path / "out.jsonl")
    wanted = [("Kari", "PER", 0.95), ("Ola", "PER", 0.2), ("Oslo", "LOC", 0.4), ("Oslo", "ORG", 0.5)]
    assert found(row["text"], row["candidates"]) == wanted and "spans" not in row
    doc = load_teacher([model, names])(row["text"])
    assert [(span.text, span.label_) for span in doc.ents] == [("Kari", "PER"), ("Oslo", "ORG")]
    (merged,) = spacy_ner_grammar.annotate([model, names], ["Oslo"], candidates=True, labels="ORG=LOC")
    assert found(*merged) == [("Oslo", "LOC", 0.9)]


def test_a_list_of_names_is_a_table_or_patterns(names, tmp_path):
    patterns = [{"label": "PER", "pattern": "Kari"}, {"label": "LOC", "pattern": [{"LOWER": "mo"}, {}, {}]}]
    for path in names, write_jsonl(tmp_path / "names.jsonl", patterns):
        assert [span.text for span in load_teacher(path)("Kari i Mo i Rana.").ents] == ["Kari", "Mo i Rana"]
    names.write_text("name,label\nKari,PER\n,LOC\n")
    with pytest.raises(InputError, match=r"names\.csv:3: no name"):
        load_teacher(names)


@pytest.mark.slow
def test_our_components_give_rivals_and_keep_a_rulers_entities(saved):
    nlp = spacy.load(saved / "bem_ner")
    text = tiny.texts("bem_ner")[0]
    ((_, candidates),) = find_candidates(nlp, [text], floor=1e-9)
    assert candidates == nlp.get_pipe("bem_ner").likely_entities([nlp.make_doc(text)], 1e-9)[0]
    assert len(candidates) > len(nlp(text).ents) == 2
    nlp.add_pipe("entity_ruler", first=True).add_patterns([{"label": "X", "pattern": "北京"}])
    (_, empty), (_, candidates) = find_candidates(nlp, ["", text])
    assert empty == {} and candidates[((5, 7),), "X"] == 1


def test_texts_in_memory_give_annotations_or_a_file(model, tmp_path):
    nlp = spacy.load(model)
    for texts in ["Kari", "Hei"], pa.array(["Kari", "Hei"]), map(nlp.make_doc, ["Kari", "Hei"]):
        assert [found(*each) for each in spacy_ner_grammar.annotate(nlp, texts)] == [
            [("Kari", "PER", 0.9)],
            [],
        ]
    with pytest.raises(InputError, match=r"<texts>:2: .*not a string"):
        spacy_ner_grammar.annotate(nlp, ["Kari", float("nan")])
    summary = spacy_ner_grammar.annotate(model, [{"id": 7, "text": "Oslo"}, None], tmp_path / "out.jsonl")
    assert (summary.counts.records, summary.counts.rejects) == (1, 1)
    assert read_jsonl(summary.output)[0]["id"] == 7


def test_an_unfinished_labelling_is_silver_already(annotate, tmp_path, monkeypatch):
    from spacy_ner_grammar.annotation.workspace import Workspace

    def save_two(self, result, save=Workspace.save):
        if result.number == 2:
            raise InputError("stopped")
        save(self, result)

    monkeypatch.setattr(Workspace, "save", save_two)
    source = write_jsonl(tmp_path / "in.jsonl", [{"text": f"Kari {i}"} for i in range(30)])
    with pytest.raises(InputError, match="stopped"):
        annotate(source, tmp_path / "silver/out.jsonl", "--candidates", *SMALL_SHARDS)
    for path in "silver/out.jsonl", "silver":
        assert list(read_silver(tmp_path / path)) == [
            (f"Kari {i}", {(((0, 4),), "PER"): 0.9}) for i in range(16)
        ]


def test_a_folder_that_is_no_pipeline_is_called_that(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run" / "model-best").mkdir(parents=True)
    with pytest.raises(InputError, match=r"run: not a spaCy pipeline: it has no config\.cfg\. Did you mean"):
        load_teacher("run")
    (tmp_path / "run" / "config.cfg").touch()
    with pytest.raises(InputError, match=r"no meta\.json\. Did you mean run/model-best"):
        load_teacher("run")
    with pytest.raises(InputError, match="no such folder"):
        load_teacher("run/model-bets")
