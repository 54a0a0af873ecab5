import csv
import datetime
import gzip
import json
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spacy
import srsly
from annotation.helpers import EXTENSIONS, SMALL_SHARDS, read_jsonl, write_jsonl
from spacy.tokens import Doc, DocBin, Span
from spacy.vocab import Vocab

from spacy_ner_grammar.annotation.teachers.candidates import read_ids
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.formats.outputs import docbin
from spacy_ner_grammar.runtime.entities import read_entities

ARM = "😀 Kari hurt her left and right arm"
ARM_SPANS = [
    {"start": 2, "end": 6, "label": "PER", "score": 0.9, "text": "Kari"},
    {
        "start": 16,
        "end": 34,
        "label": "BODY",
        "score": 0.6,
        "fragments": [[16, 20], [31, 34]],
        "text": "left … arm",
    },
]


@pytest.fixture
def write(annotate, tmp_path):
    def write(records, name, *options):
        source = write_jsonl(tmp_path / "in.jsonl", records)
        assert annotate(source, tmp_path / name, "--spans-key", "sc", *SMALL_SHARDS, *options).exit_code == 0
        return tmp_path / name

    return write


def load_docs(path):
    return list(DocBin().from_disk(path).get_docs(Vocab()))


def test_jsonl_keeps_every_field_and_adds_scored_spans(write):
    records = [{"id": 1, "text": ARM, "meta": {"a": [1]}}, {"text": ""}, {"text": "a\u2028b", "spans": "old"}]
    output = write(records, "out.jsonl")
    assert read_jsonl(output) == [
        {**records[0], "spans": ARM_SPANS},
        {"text": "", "spans": []},
        {"text": "a\u2028b", "input_spans": "old", "spans": []},
    ]
    assert gzip.decompress(write(records, "out.jsonl.gz").read_bytes()) == output.read_bytes()


def test_csv_has_a_row_an_entity_and_no_formulas(write):
    records = [{"text": ARM, "note": "-1.5"}, {"text": "nobody"}, {"text": "=SUM", "note": "@a", "=b": "+c"}]
    with write(records, "out.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert list(csv.reader(stream)) == [
            [
                "file",
                "line",
                "entity",
                "label",
                "start",
                "end",
                "score",
                "fragments",
                "entity_id",
                "note",
                "'=b",
            ],
            ["in.jsonl", "1", "Kari", "PER", "2", "6", "0.9", "", "", "-1.5", ""],
            [
                "in.jsonl",
                "1",
                "left … arm",
                "BODY",
                "16",
                "34",
                "0.6",
                "[[16, 20], [31, 34]]",
                "",
                "-1.5",
                "",
            ],
            ["in.jsonl", "3", "'=SUM", "ORG", "0", "4", "0.7", "", "", "'@a", "'+c"],
        ]


def test_parquet_has_one_schema_though_shards_differ(write):
    records = [{"text": ARM, "number": 1, "mixed": 1, "empty": {}}] * 8
    records.append({"text": "", "number": 0.5, "mixed": "one", "late": [True]})
    rows = pq.read_table(write(records, "out.parquet")).to_pylist()
    spans = [{"fragments": None, "id": None, **span} for span in ARM_SPANS]
    assert rows[0] == {"text": ARM, "number": 1.0, "mixed": "1", "empty": "{}", "late": None, "spans": spans}
    assert rows[8] == {**records[8], "empty": None, "spans": []}


def test_parquet_columns_keep_their_types(annotate, tmp_path):
    table = pa.table({"body": ["Oslo"], "n": pa.array([1], pa.int8()), "day": [datetime.date(2020, 1, 2)]})
    pq.write_table(table, tmp_path / "in.parquet")
    for name in ("out.parquet", "out.jsonl"):
        annotate(tmp_path / "in.parquet", tmp_path / name, "--text-field", "body")
    assert pq.read_table(tmp_path / "out.parquet").drop_columns("spans") == table
    assert read_jsonl(tmp_path / "out.jsonl")[0]["day"] == "2020-01-02"


def test_docbin_holds_the_docs_in_order_with_scores_and_fields(write):
    docs = load_docs(write([{"id": i, "text": ARM if i else ""} for i in range(20)], "out.spacy"))
    assert [doc.user_data["fields"] for doc in docs] == [{"id": i} for i in range(20)]
    assert [doc.text for doc in docs] == ["", *[ARM] * 19]
    assert set(docs[-1].user_data) == {"fields", "storable"}
    assert read_entities(docs[-1], "sc") == {(((2, 6),), "PER"): 0.9, (((16, 20), (31, 34)), "BODY"): 0.6}


def test_a_large_docbin_becomes_a_folder(write, monkeypatch):
    monkeypatch.setattr(docbin, "FILE_TOKENS", 10)
    texts = [str(i) for i in range(40)]
    parts = sorted(write([{"text": text} for text in texts], "out.spacy").iterdir())
    assert len(parts) == 3
    assert [doc.text for part in parts for doc in load_docs(part)] == texts


def test_min_score_applies_to_spans_and_to_docs(write):
    records = [{"text": "Ola and Kari and Ola in Oslo left and right arm"}]
    (row,) = read_jsonl(write(records, "out.jsonl", "--min-score", 0.8))
    assert [span["score"] for span in row["spans"]] == [0.9, 0.8]
    (doc,) = load_docs(write(records, "out.spacy", "--min-score", 0.8))
    assert [span.text for span in doc.ents] == [span.text for span in doc.spans["sc"]] == ["Kari", "Oslo"]
    assert list(doc.spans["sc"].attrs["scores"]) == [0.9, 0.8]
    assert not doc.spans["sc_discontinuous"]


def test_label_studio_tasks_come_back_corrected(write):
    text = "👩‍👩‍👧 Kari 😀😀 saw Ola in Oslo 🇳🇴 and Bergen"
    path = write([{"id": 7, "body": text}], "tasks.json", "--text-field", "body")
    (task,) = json.loads(path.read_bytes())
    assert task["data"] == {"id": 7, "text": text}
    assert task["predictions"][0]["score"] == 0.4

    kari, _, oslo = task["predictions"][0]["result"]
    value = {"start": text.index("Bergen"), "end": len(text), "text": "Bergen", "labels": ["LOC"]}
    task["annotations"] = [{"result": [kari, oslo, {**oslo, "id": "new", "value": value}]}]
    path.write_text(json.dumps([task]))
    (doc,), _ = read_docs(path, spacy.blank("xx"), strict=True)
    assert doc.text == text
    assert [(e.text, e.label_) for e in doc.ents] == [("Kari", "PER"), ("Oslo", "LOC"), ("Bergen", "LOC")]


def test_label_studio_links_the_fragments_of_an_entity(write):
    path = write([{"text": ARM}], "tasks.json")
    (task,) = json.loads(path.read_bytes())
    _, left, arm, relation = task["predictions"][0]["result"]
    assert (left["value"]["text"], arm["value"]["text"]) == ("left", "arm")
    assert (relation["from_id"], relation["to_id"]) == (left["id"], arm["id"])

    def read_back():
        path.write_text(json.dumps([{**task, "annotations": task["predictions"]}]))
        (doc,), report = read_docs(path, spacy.blank("xx"))
        return sorted(entity.fragments for entity in read_entities(doc, "sc")), len(report.repairs)

    assert read_back() == ([((2, 6),), ((16, 20), (31, 34))], 0)
    relation["labels"] = ["part_of"]
    assert read_back() == ([((2, 6),), ((16, 20),), ((31, 34),)], 1)


def test_convert_reads_the_jsonl_with_its_fragments(write):
    (doc,), _ = read_docs(write([{"text": ARM}], "out.jsonl"), spacy.blank("xx"), strict=True)
    assert set(read_entities(doc, "sc")) == {(((2, 6),), "PER"), (((16, 20), (31, 34)), "BODY")}


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_an_empty_input_gives_a_valid_empty_output(write, extension):
    load = {
        "jsonl": read_jsonl,
        "jsonl.gz": lambda path: gzip.decompress(path.read_bytes()),
        "csv": lambda path: path.read_bytes().splitlines()[1:],
        "json": lambda path: json.loads(path.read_bytes()),
        "parquet": pq.read_table,
        "spacy": load_docs,
    }[extension]
    assert len(load(write([], f"out.{extension}"))) == 0


@pytest.mark.parametrize("n_docs", [1, 15, 16, 70])
def test_joining_on_disk_gives_what_spacy_would(n_docs, tmp_path):
    vocab, merged, payloads = Vocab(), DocBin(store_user_data=True), []
    for shard in range(3):
        docs = [
            Doc(vocab, [f"w{shard}", f"x{i}"], ents=["B-A", "O"], user_data={"i": i}) for i in range(n_docs)
        ]
        part = DocBin(store_user_data=True, docs=docs)
        payloads.append(part.to_bytes())
        merged.merge(part)
    docbin.DocBinWriter().join(lambda: iter(payloads), tmp_path / "out.spacy")
    files = (tmp_path / "out.spacy").read_bytes(), merged.to_bytes()
    ours, theirs = (srsly.msgpack_loads(zlib.decompress(content)) for content in files)
    # A string that several shards use is listed once for each.
    assert ours | {"strings": sorted(set(ours["strings"]))} == theirs


def test_labels_are_renamed_and_dropped_in_spans_and_in_docs(write):
    records = [{"text": "Kari in Oslo left and right arm"}]
    (row,) = read_jsonl(write(records, "out.jsonl", "--labels", "PER=NAME,BODY"))
    assert [(span["label"], span["score"]) for span in row["spans"]] == [("NAME", 0.9), ("BODY", 0.6)]
    (doc,) = load_docs(write(records, "out.spacy", "--labels", "PER=NAME,BODY"))
    assert [(span.text, span.label_, span._.ner_score) for span in doc.ents] == [("Kari", "NAME", 0.9)]
    assert read_entities(doc, "sc") == {(((0, 4),), "NAME"): 0.9, (((13, 17), (28, 31)), "BODY"): 0.6}


@pytest.mark.parametrize("in_ensemble", [False, True])
def test_a_gazetteers_ids_reach_every_output(annotate, model, tmp_path, in_ensemble):
    source = write_jsonl(tmp_path / "in.jsonl", [{"id": 1, "text": "Bodø og Voss"}])
    names = tmp_path / "names.csv"
    names.write_text("name,label,id\nBodø,LOC,place-17\nVoss,LOC,\n", encoding="utf-8")

    def write(name):
        teacher = f"{model}+{names}" if in_ensemble else names
        annotate(source, tmp_path / name, "--labels", "LOC=PLACE", model=teacher)
        return tmp_path / name

    for (row,) in read_jsonl(write("a.jsonl")), pq.read_table(write("a.parquet")).to_pylist():
        assert [span.get("id") for span in row["spans"]] == ["place-17", None]
    (doc,) = load_docs(write("a.spacy"))
    assert [span.kb_id_ or span.id_ for span in doc.ents] == ["place-17", ""]
    for name in "a.csv", "a.json", "a.html":
        assert write(name).read_text(encoding="utf-8").count("place-17") == 1


def test_only_a_linked_fragment_has_an_id():
    nlp = spacy.blank("xx")
    doc = nlp("left and right arm")
    linked = [Span(doc, i, i + 1, "BODY", kb_id="arm-1", span_id="0") for i in (0, 3)]
    doc.spans["sc_discontinuous"] = linked + [Span(doc, i, i + 1, "BODY", span_id="2") for i in (1, 3)]
    assert read_ids(doc, ["sc"]) == {(((0, 4), (15, 18)), "BODY"): "arm-1"}
