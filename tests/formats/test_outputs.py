"""Gold written as JSONL or as an annotation tool's tasks."""

import json

import pytest
from formats.gold_view import entities, jsonl

from spacy_ner_grammar.formats import read_docs, write_docs
from spacy_ner_grammar.formats.collection import TextRecord
from spacy_ner_grammar.formats.outputs.base import Annotated
from spacy_ner_grammar.formats.outputs.tasks import write_tasks

TEXT = "🎉 Kari took 250mcg in Bodø  Havn"
SPANS = [[2, 6, "PER"], [12, 15, "DOSE"], [22, 26, "LOC"], [22, 32, "ORG"]]


@pytest.fixture
def docs(read):
    records = {"doc_id": "a", "text": TEXT, "spans": SPANS}, {"text": "Ola sover", "spans": [[0, 3, "?"]]}
    return read("a.jsonl", jsonl(*records))[0]


def written(docs, tmp_path, tool):
    write_docs(docs, tmp_path / "out.jsonl", tool=tool)
    return [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize(
    ("name", "tool"), [("a.jsonl", None), ("a.jsonl", "prodigy"), ("a.jsonl", "doccano"), ("a.json", None)]
)
def test_what_is_written_reads_back_the_same(docs, blank, tmp_path, name, tool):
    write_docs(docs, tmp_path / name, tool=tool)
    again, _ = read_docs(tmp_path / name, blank("xx"), spans_key="predictions" if name == "a.json" else None)
    assert [(doc.text, entities(doc)) for doc in again] == [(doc.text, entities(doc)) for doc in docs]
    assert [token.ent_iob_ for token in again[1]] == ["", "O"]


def test_jsonl_keeps_ids_sentences_and_discontinuous_entities(read, blank, tmp_path):
    record = {"doc_id": "a", "text": "B and T cells. Yes.", "sents": [{"start": 0}, {"start": 15}]}
    record["spans"] = [{"start": 0, "end": 13, "label": "X", "fragments": [[0, 1], [8, 13]]}]
    assert written(read("a.jsonl", jsonl(record))[0], tmp_path, None) == [record]


def test_doccano_gets_utf16_offsets_and_the_same_keys_in_every_row(docs, tmp_path):
    first, second = written(docs, tmp_path, "doccano")
    assert first["label"][0] == [3, 7, "PER"]
    assert list(first) == list(second)
    assert second["doc_id"] == ""


def test_prodigys_spans_start_and_end_with_its_tokens(docs, blank, tmp_path):
    doc = blank("xx")("Take IL2x now")
    task = written(docs, tmp_path, "prodigy")[0]
    tokens = task["tokens"]
    assert "".join(token["text"] + " " * token["ws"] for token in tokens) == TEXT
    assert [token["id"] for token in tokens] == list(range(len(tokens)))
    found = [
        [tokens[s["token_start"]]["start"], tokens[s["token_end"]]["end"], s["label"]] for s in task["spans"]
    ]
    assert sorted(found) == SPANS
    row = Annotated(
        TextRecord("a", 1, {"body": doc.text}, "body"), [{"start": 5, "end": 8, "label": "X"}], doc
    )
    write_tasks([row], tmp_path / "cut.jsonl", "prodigy", "")
    task = json.loads((tmp_path / "cut.jsonl").read_bytes())
    assert [token["text"] for token in task["tokens"]] == ["Take", "IL2", "x", "now"]
