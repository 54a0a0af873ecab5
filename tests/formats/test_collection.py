import gzip
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats.collection import (
    MAX_TEXT,
    InputFormat,
    TextRecord,
    allow_long_cells,
    count_records,
    from_file,
    from_folder,
)
from spacy_ner_grammar.formats.streams import MAX_LINE, MAX_NESTING

ROWS = [{"id": "1", "text": "Oslo, Tromsø"}, {"id": "2", "text": 'said "hi"\nthen; left'}]
CLEAN = 'id,text\n1,"Oslo, Tromsø"\n2,"said ""hi""\nthen; left"\n'
SEMICOLONS = 'id;text\n1;Oslo, Tromsø\n2;"said ""hi""\nthen; left"\n'
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(from_file(path, name, **options))

    allow_long_cells()
    return read


def outcomes(items):
    return [(item.line, item.text if isinstance(item, TextRecord) else None) for item in items]


SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": SEMICOLONS,
    "excel.CSV": "\ufeff" + SEMICOLONS.replace("\n", "\r\n"),
    "separator-line.csv": "sep=;\n" + SEMICOLONS,
    "title.csv": "Letters, 1990;\n;\n" + SEMICOLONS,
    "empty-rows.csv": "\n" + CLEAN.replace("\n2", "\n,\n\n2") + ",\n",
    "empty-column.csv": 'id,text,\n1,"Oslo, Tromsø",\n2,"said ""hi""\nthen; left",\n',
    "padded.csv": 'id, text\n1, "Oslo, Tromsø"\n2, "said ""hi""\nthen; left"',
    "joined.csv": CLEAN.replace("\n2", "\nid,text\n2"),
    "tabs.tsv": 'id\ttext\n1\tOslo, Tromsø\n2\t"said ""hi""\nthen; left"\n',
    "packed.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "clean.jsonl": JSONL,
    "windows.jsonl": "\ufeff" + JSONL.replace("}\n", "}\r\n\r\n\ufeff"),
    "no-extension-csv": SEMICOLONS,
    "no-extension-jsonl": gzip.compress(JSONL.encode(), mtime=0),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, name):
    assert [item.fields for item in read(name, SAVED[name])] == ROWS


def test_the_text_field_matches_in_any_case_and_keeps_its_name(read):
    (record,) = read("a.csv", "Id, Body \n1, Oslo\n", text_field="body")
    assert (record.text, record.fields) == ("Oslo", {"Id": "1", "Body": "Oslo"})


def test_a_single_column_keeps_its_commas(read):
    assert outcomes(read("a.csv", 'text\nOslo, Norway\n"a, b"\n')) == [(2, "Oslo, Norway"), (3, "a, b")]


def test_quotes_in_unquoted_tsv_are_text(read):
    items = read("a.tsv", 'id\ttext\n1\t"Hi," she said\n2\t"open\n3\tclosed"\n')
    assert outcomes(items) == [(2, '"Hi," she said'), (3, '"open'), (4, 'closed"')]


def test_a_bad_row_costs_only_itself(read):
    items = read("a.csv", 'id,text\n1,one,extra\n2,"unclosed\n3,good\n4,\n')
    assert outcomes(items) == [(2, None), (3, None), (4, "good"), (5, "")]
    assert "3 cells under 2 columns" in items[0].reason
    assert "not closed" in items[1].reason


def test_a_cell_may_be_longer_than_the_csv_module_allows(read):
    assert outcomes(read("a.csv", f"id,text\n1,{'a' * 200_000}\n")) == [(2, "a" * 200_000)]


def test_plain_text_is_a_document_a_line_or_a_file(read):
    content = "\ufeffone\r\n\r\nthree"
    assert outcomes(read("a.txt", content)) == [(1, "one"), (2, ""), (3, "three")]
    (whole,) = read("a.txt", content, input_format=InputFormat.text)
    assert whole.fields == {"file": "a.txt", "text": "one\n\nthree"}


BAD_LINES = {
    "not one JSON object": b'{"text": "cut',
    "not a JSON object": b'"text"',
    "a JSON array": b'[{"text": "a"}]',
    "no field 'text'": b'{"body": "a"}',
    "not a string but int": b'{"text": 1}',
    "not a string but null": b'{"text": null}',
    "could all be the text": b'{"Text": "a", "TEXT": "b"}',
    "not UTF-8": '{"text": "Tromsø"}'.encode("latin-1"),
    "NUL character": b'{"text": "a\0"}',
    "levels deep": b'{"text": "a", "x": ' + b"[" * MAX_NESTING + b"]" * MAX_NESTING + b"}",
    "nested more": b'{"x": ' + b"[" * 200_000,
    "text is longer": b'{"text": "' + b"a" * (MAX_TEXT + 1) + b'"}',
    "line is longer": b"a" * (MAX_LINE + 5),
}


@pytest.mark.parametrize("reason", BAD_LINES)
def test_a_bad_line_is_rejected_with_its_reason(read, reason):
    items = read("a.jsonl", b'{"text": "a"}\n' + BAD_LINES[reason] + b'\n{"text": "b"}')
    assert outcomes(items) == [(1, "a"), (2, None), (3, "b")]
    assert reason in items[1].reason


def test_a_file_cut_short_keeps_its_good_records(read):
    packed = gzip.compress("".join(f"line {i}\n" for i in range(20_000)).encode())
    *good, last = read("a.txt.gz", packed[: len(packed) // 2])
    assert outcomes(good) == [(i + 1, f"line {i}") for i in range(len(good))]
    assert len(good) > 1000
    assert "cannot be read from here on" in last.reason


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"id": 1}\n{"body": "a"}\n', r"a.jsonl:1: no record has .* 'id', 'body'.*--text-field"),
        ("a.csv", "id;body\n1;a\n", "found are 'id', 'body'"),
        ("a.csv", CLEAN.encode("utf-16"), "a.csv:1: .*save the file as UTF-8"),
        ("a.csv", "text,text\na,b\n", "2 columns 'text'"),
        ("a.json", json.dumps(ROWS, indent=2), "a.json:1: a JSON array"),
        ("a.parquet", "not Parquet at all", "a.parquet:1: the file cannot be read"),
        ("a.xlsx", "", "unknown kind of file"),
    ],
    ids=["no field", "no column", "utf-16", "two columns", "array", "damaged", "unknown"],
)
def test_an_input_with_no_text_at_all_is_refused(read, name, content, message):
    with pytest.raises(InputError, match=message):
        count_records(read(name, content), "text")


def test_a_folder_is_read_in_name_order_whatever_its_formats(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "letter.txt").write_text("one\ntwo")
    (tmp_path / "a.jsonl").write_text('{"text": "first"}')
    pq.write_table(pa.table({"text": ["last", None]}), tmp_path / "c.parquet")
    for name in ("photo.png", ".hidden.txt", "_SUCCESS"):
        (tmp_path / name).touch()
    collection = from_folder(tmp_path)
    assert [item.file for item in collection] == ["a.jsonl", "b/letter.txt", "c.parquet", "c.parquet"]
    assert outcomes(collection) == [(1, "first"), (1, "one\ntwo"), (1, "last"), (2, "")]
    assert collection.skipped == ["photo.png"]


def test_xz_is_read_and_its_damage_costs_only_the_rest(tmp_path):
    packed = lzma.compress(b'{"text": "Oslo"}\n{"text": "Bergen"}\n')
    path = tmp_path / "texts.jsonl.xz"
    path.write_bytes(packed)
    assert [record.text for record in from_file(path, path.name)] == ["Oslo", "Bergen"]
    path.write_bytes(packed[:30] + bytes(20) + packed[50:])
    assert "cannot be read from here on" in list(from_file(path, path.name))[-1].reason
