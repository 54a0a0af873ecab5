"""Gold and raw text are read by the same steps, so they agree on compression, encoding and limits."""

import gzip
import io
import lzma
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from formats.gold_view import jsonl

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs, records, streams
from spacy_ner_grammar.formats.collection import open_collection, open_texts

MB = 2**20
GOOD = jsonl({"text": "Kari", "spans": [[0, 4, "PER"]]}).encode()


@pytest.fixture(params=["gold", "raw"])
def texts_of(request, blank, tmp_path):
    def texts_of(name, content):
        (tmp_path / name).write_bytes(content)
        if request.param == "gold":
            return [doc.text for doc in read_docs(tmp_path / name, blank("xx"))[0]]
        return [record.text for record in open_collection(tmp_path / name).records()]

    return texts_of


@pytest.mark.parametrize(("suffix", "pack"), [(".gz", gzip.compress), (".xz", lzma.compress)])
def test_compression(texts_of, suffix, pack):
    assert texts_of(f"a.jsonl{suffix}", pack(GOOD)) == ["Kari"]
    with pytest.raises(InputError, match=r"cut short|cannot be read from here on"):
        texts_of(f"a.jsonl{suffix}", pack(GOOD)[:-20])


def test_nesting(texts_of):
    def nested(depth):
        return GOOD[:-2] + b', "x": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    assert texts_of("a.jsonl", nested(100)) == ["Kari"]
    with pytest.raises(InputError, match=r"a\.jsonl:1: .*limit of 100 levels"):
        texts_of("a.jsonl", nested(101))


def test_half_of_a_surrogate_pair(texts_of):
    assert texts_of("a.jsonl", GOOD.replace(b"Kari", rb"Kari \ud83d")) == ["Kari \ufffd"]


def test_another_encoding(texts_of):
    with pytest.raises(InputError, match=r"a\.jsonl:2: not UTF-8"):
        texts_of("a.jsonl", GOOD + GOOD.replace(b"Kari", "Bodø".encode("latin-1")))


def repeated(kind, n_rows=400):
    """A small file in which every row has the same 100 KB."""
    column = pa.DictionaryArray.from_arrays(pa.array([0] * n_rows, pa.int32()), ["Kari " * 20_000])
    if kind == "nested":
        column = pa.ListArray.from_arrays(range(n_rows + 1), column)
    table, file = pa.table({"text": column, "spans": [[[0, 4]]] * n_rows}), io.BytesIO()
    if kind == "arrow":
        with pa.ipc.new_stream(file, table.schema) as stream:
            stream.write_table(table)
    else:
        pq.write_table(table, file, store_schema=kind != "plain")
    return file.getvalue()


@pytest.mark.parametrize("kind", ["categories", "plain", "nested", "arrow"])
def test_a_value_that_is_stored_once_counts_for_every_row(read, monkeypatch, kind):
    monkeypatch.setattr(streams, "MAX_BYTES", MB)
    content = repeated(kind)
    assert len(content) < MB / 4
    sizes = [batch.nbytes for batch in records.open_arrow(io.BytesIO(content))[1]]
    assert max(sizes) <= MB
    assert sum(sizes) > 30 * MB
    with pytest.raises(InputError, match="limit of 1 MB"):
        read("a.parquet", content)


def test_a_row_past_the_limit_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_LINE", 1000)
    pq.write_table(pa.table({"text": ["a", "b", "c"], "x": ["", "x" * 2000, ""]}), tmp_path / "a.parquet")
    first, second, third = open_collection(tmp_path / "a.parquet")
    assert (first.text, second.line, third.text) == ("a", 2, "c")
    assert "limit of 1,000 bytes" in second.reason


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress])
def test_an_archives_files_share_its_limit(read, blank, tmp_path, monkeypatch, pack):
    monkeypatch.setattr(streams, "MAX_BYTES", MB)
    content, file = pack(GOOD + b" " * (MB // 3)), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number in range(4):
            archive.writestr(f"{number}.jsonl.gz", content)
        archive.extractall(tmp_path)
    with pytest.raises(InputError, match=r"2\.jsonl\.gz: .*archive expands past the limit of 1 MB"):
        read("a.zip", file.getvalue())
    assert len(read_docs(tmp_path, blank("xx"))[0]) == 4


def test_an_empty_cell_is_an_empty_text():
    with open_texts(["a", None, float("nan"), {"Text": None}, "nan"]) as collection:
        assert [record.text for record in collection.records()] == ["a", "", "", "", "nan"]
