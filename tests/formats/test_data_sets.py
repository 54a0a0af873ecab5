"""Hugging Face data sets, data frames and tables of sentences."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from formats.gold_view import entities, jsonl

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs, streams

NAMES = ["O", "B-PER", "I-PER", "B-LOC"]
CLASSES = {"names": NAMES, "_type": "ClassLabel"}
ROW = {"tokens": ["Kari", "Dahl", "i", "Bodø"], "pos_tags": [3, 3, 1, 3], "ner_tags": [1, 2, 0, 3]}
FOUND = [("Kari Dahl", "PER"), ("Bodø", "LOC")]


def table(rows, **features):
    metadata = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    return pa.Table.from_pylist(rows).replace_schema_metadata(metadata)


def parquet(content):
    file = io.BytesIO()
    pq.write_table(content, file)
    return file.getvalue()


@pytest.mark.parametrize(
    "feature", [{"feature": CLASSES, "_type": "Sequence"}, {"feature": CLASSES, "_type": "List"}, [CLASSES]]
)
def test_parquet_names_its_tags_and_a_negative_one_is_unknown(read, feature):
    rows = [ROW, {**ROW, "ner_tags": [-100, -100, 0, 3]}]
    docs, report = read("a.parquet", parquet(table(rows, ner_tags=feature)))
    assert [entities(doc) for doc in docs] == [FOUND, FOUND[1:]]
    assert (report.unknown_tokens, report.origins[1].line) == (2, 2)


def test_spans_as_an_object_of_lists_with_numbered_labels(read):
    row = {"text": "Kari i Bodø", "entities": {"start": [0, 7], "end": [4, 11], "label": [0, 1]}}
    feature = {"feature": {"label": {"names": ["PER", "LOC"], "_type": "ClassLabel"}}, "_type": "Sequence"}
    docs, _ = read("a.parquet", parquet(table([row], entities=feature)))
    assert entities(*docs) == [("Kari", "PER"), ("Bodø", "LOC")]


def test_a_folder_from_save_to_disk(blank, tmp_path):
    content = table([ROW], ner_tags=[CLASSES])
    for name in "data-00000-of-00001.arrow", "cache-1f.arrow":
        with pa.ipc.new_stream(str(tmp_path / name), content.schema) as stream:
            stream.write_table(content)
    for name in "state.json", "dataset_info.json":
        (tmp_path / name).write_text("{}")
    assert entities(*read_docs(tmp_path, blank("xx"))[0]) == FOUND


NUMBERED = {
    "a.parquet": parquet(table([ROW])),
    "a.jsonl": jsonl(ROW),
    "lists.csv": "tokens,ner_tags\n['Kari' 'Dahl' 'i' 'Bodø'],[1 2 0 3]\n",
    "sentences.csv": "text,tags\nKari Dahl i Bodø,1 2 0 3\n",
    "a.conll": "Kari 1\nDahl 2\ni 0\nBodø 3\n",
    "a.tsv": "word\ttag\nKari\t1\nDahl\t2\ni\t0\nBodø\t3\n",
}


@pytest.mark.parametrize("name", NUMBERED)
def test_numbered_tags_need_their_names(read, name):
    assert entities(*read(name, NUMBERED[name], tag_names=",".join(NAMES))[0]) == FOUND
    with pytest.raises(InputError, match="--tag-names"):
        read(name, NUMBERED[name])
    with pytest.raises(InputError, match="names only 0 to 2"):
        read(name, NUMBERED[name], tag_names=NAMES[:3])


@pytest.mark.parametrize(
    "content",
    [
        "text,labels\nKari Dahl i Bodø,B-PER I-PER O B-LOC\n",
        "My corpus\n\nID;Sentence;NER\n1;Kari Dahl i Bodø;B-PER I-PER O B-LOC\n",
        'sentence,word_labels\nKari Dahl i Bodø,"B-PER,I-PER,O,B-LOC"\n',
        "setning,merker\nKari Dahl i Bodø,B-PER I-PER O B-LOC\n",
        "Kari Dahl i Bodø\tB-PER I-PER O B-LOC\n",
        "tokens\ttags\nKari Dahl i Bodø\tB-PER I-PER O B-LOC\n",
        "text,tags\nKari Dahl i Bodø,\"['B-PER', 'I-PER', 'O', 'B-LOC']\"\n",
        ",tokens,tags\n0,\"['Kari' 'Dahl'\n 'i' 'Bodø']\",['B-PER' 'I-PER' 'O' 'B-LOC']\n",
        'words\ttags\n["Kari", "Dahl", "i", "Bodø"]\t["B-PER", "I-PER", "O", "B-LOC"]\n',
        "text,entities\nKari Dahl i Bodø,\"[(0, 9, 'PER'), (12, 16, 'LOC')]\"\n",
        "text,entities\nKari Dahl i Bodø,\"{'entities': [(0, 9, 'PER'), (12, 16, 'LOC')]}\"\n",
        "text,start,end,label\nKari Dahl i Bodø,0,9,PER\nKari Dahl i Bodø,12,16,LOC\n",
        "Text,Start,End,Label\nKari Dahl i Bodø,0.0,9.0,PER\nKari Dahl i Bodø,1.2E+01,16,LOC\n",
        jsonl({"text": "Kari Dahl i Bodø", "labels": "B-PER I-PER O B-LOC"}),
        jsonl({"text": "Kari Dahl i Bodø", "tags": ["B-PER", "I-PER", "O", "B-LOC"]}),
    ],
)
def test_ways_to_save_a_sentence_on_a_row(read, content):
    (doc,), _ = read("export", content)
    assert (doc.text, entities(doc)) == ("Kari Dahl i Bodø", FOUND)


def test_quotation_marks_in_unquoted_sentences_and_in_lists(read):
    for content in (
        '" Kari \'s "\tO B-PER O O\n',
        'tokens,tags\n"[\'""\' \'Kari\' ""\'s"" \'""\']",O B-PER O O\n',
    ):
        (doc,), _ = read("a.tsv", content)
        assert (doc.text, entities(doc)) == ('" Kari \'s "', [("Kari", "PER")])


def test_a_chinese_sentence_has_a_tag_for_each_character(read):
    for text in "李四在家", "李 四 在 家":
        (doc,), _ = read("a.tsv", f"text\tlabel\n{text}\tB-PER I-PER O O\n", lang="zh")
        assert (doc.text, entities(doc)) == ("李四在家", [("李四", "PER")])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "text,tags\nKari i Bodø.,B-PER O B-LOC O\n", "a.csv:2: 'tags' has 4 items for 3 tokens"),
        ("a.csv", "tokens,tags\n['a' 'b' ... 'c'],['O' 'O' ... 'O']\n", "a.csv:2: .* not a whole list"),
        ("a.csv", "file,entity,label,start,end\na.txt,Kari,PER,0,4\n", "no column named text"),
        ("a.parquet", b"PAR1", "damaged"),
        ("a.parquet", parquet(table([{"text": "Kari " * 1000, "spans": [[0]]}] * 300)), "limit of 1 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(read, monkeypatch, name, content, cause):
    monkeypatch.setattr(streams, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match=cause):
        read(name, content)


def test_the_text_may_be_under_any_name(read):
    spans = [{"start": 0, "end": 4, "label": "PER", "score": 0.9}]
    record = {
        "id": "a long id",
        "body": "Kari sover",
        "lang": "nb",
        "entities": [[5, 10, "X"]],
        "spans": spans,
    }
    assert entities(*read("a.jsonl", jsonl(record))[0]) == [("Kari", "PER")]
    content = jsonl({**record, "title": "Om søvn"})
    with pytest.raises(InputError, match="--text-field"):
        read("a.jsonl", content)
    assert entities(*read("a.jsonl", content, text_field="Body")[0]) == [("Kari", "PER")]
