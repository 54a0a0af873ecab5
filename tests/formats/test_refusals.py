import gzip
import re
import zlib
from pathlib import Path

import pytest
from formats.gold_view import jsonl
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import streams

GOOD = {"text": "Kari", "label": [[0, 4, "PER"]]}
WORD = "{}\tKari" + "\t_" * 7 + "\t{}\n"
NAME = "a 0 0 {} NN * - - - - {} -\n"
TERMS = "<set><article>\n<sentence>{}</sentence></article></set>"
REFUSED = [
    ("a.txt", "Kari B-PER\nser O\nBodø\n", 3, "has no tag"),
    ("a.txt", "Kari B-PER\nser O\nBodø LOC\n", 3, "'LOC' is not a tag"),
    ("a.txt", "Kari B-PER\nser O\n10 000 B-MONEY\n", 3, "separate the columns with tabs"),
    ("a.txt", "Just some prose.\n", 1, "no column of tags"),
    ("a.txt", "B-PER\tO\n" * 6, 1, "no tokens"),
    ("a.txt", "Kari B-PER\nBodø B-LOC\n".encode("latin-1"), 2, "not UTF-8"),
    ("a.txt", "Kari B-PER\n".encode("utf-16"), 1, "not UTF-8"),
    ("a.iob", "a|O b|O c|O d|O\ne|O f\n", 2, "expected word|tag"),
    ("a.txt", "", None, "no annotated documents"),
    ("a.xlsx", b"PK\x03\x04", None, "spreadsheet"),
    ("a.txt.gz", gzip.compress(b"Kari B-PER\n", mtime=0)[:-9], None, "cut short"),
    ("a.conllu", WORD.format(1, "ner=O") + WORD.format(3, "ner=O"), 2, "not numbered in order"),
    ("a.conllu", WORD.format(1, "ner=O") + "2\tser\t_\n", 2, "10 tab-separated columns"),
    ("a.conllu", WORD.format(1, "_"), 1, "no word has an entity tag"),
    ("a.gold_conll", NAME.format("a", "*") + NAME.format("b", "(ORG*"), 2, "not closed"),
    ("a.gold_conll", NAME.format("a", "*") + NAME.format("b", "*)"), 2, "never opened"),
    ("a.gold_conll", NAME.format("a", "*") * 2 + "a 0 2 b\n", 3, "11 columns"),
    ("a.gold_skel", NAME.format("[WORD]", "*"), 1, "skeleton"),
    ("b.ann", "T1\tPER 0 4\tKari\nT2\tPER 1 4\tKari\n", 2, "is 'ari', but the entity says 'Kari'"),
    ("b.ann", "T1\tPER 0 4\tKari\nT2\tPER 0\tKari\n", 2, "expected an entity"),
    ("alone.ann", "T1\tPER 0 4\tKari\n", None, "NAME.txt"),
    ("a.jsonl", jsonl(GOOD) + '{"text": "Ola",\n', 2, "not valid JSON"),
    ("a.json", "[\n" + jsonl(GOOD), 2, "cut short"),
    ("a.jsonl", jsonl(GOOD, {**GOOD, "text": "Ola"}), 2, "does not fit a text of 3"),
    ("a.jsonl", jsonl(GOOD, {**GOOD, "text": None}), 2, "no string under 'text'"),
    ("a.jsonl", jsonl(GOOD, {**GOOD, "label": [[0, 1.5, "X"]]}), 2, "not a whole number"),
    ("a.jsonl", jsonl({"text": "Kari"}), 1, "found no entities or tags"),
    ("a.jsonl", jsonl({"text": "🎉 abcdef", "label": [[4, 6, "X"]]}), 1, "--offsets"),
    ("a.jsonl", jsonl({"tokens": ["Kari"], "ner_tags": [1]}), 1, "write tags by name"),
    ("a.jsonl", jsonl({"tokens": ["a", "b"], "tags": ["O"]}), 1, "1 items for 2 tokens"),
    ("a.csv", 'text,label\n"a\nb",[]\nKari,"[[0, 4, PER]]"\n', 4, "not a whole list"),
    ("a.xml", TERMS.format("a & b"), 2, "not valid XML"),
    ("a.xml", '<?xml version="1.0"?><html/>', None, "GENIA"),
    ("a.xml", '<!DOCTYPE set [<!ENTITY a "b">]>' + TERMS.format("&a;"), 1, "declares the XML entity"),
    ("a.spacy", b"Kari", None, "not a spaCy DocBin"),
]
TOO_DEEP = [
    ("a.txt", "Kari" + " B-PER" * 101, 1),
    ("a.txt", "Kari " + "|".join(["B-PER"] * 101), 1),
    ("a.json", '{"text": ' + "[" * 100_000, 1),
    ("a.json", '{"text": ' + "[" * 101 + "]" * 101 + "}", 1),
    ("a.jsonl", jsonl(GOOD, {"text": "Kari", "label": [[0, 4, f"X{i}"] for i in range(101)]}), 2),
    ("a.gold_conll", NAME.format("a", "(X" * 101 + "*"), 1),
    ("a.xml", TERMS.format("<cons>" * 101), 2),
    ("a.xml", TERMS.format('<cons sem="(AND G#DNA)">' + "<cons>a</cons>" * 101 + "</cons>"), 2),
]


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    REFUSED + [(*case, "limit of 100") for case in TOO_DEEP],
    ids=lambda value: str(value)[:20],
)
def test_the_message_names_the_file_line_and_cause(read, name, content, line, cause):
    place = name if line is None else f"{name}:{line}"
    with pytest.raises(InputError, match=f"{re.escape(place)}: .*{re.escape(cause)}"):
        read(name, content, beside={"b.txt": "Kari"})


@pytest.mark.parametrize(
    ("name", "pack"), [("a", bytes), ("a.gz", gzip.compress), ("a.spacy", zlib.compress)]
)
def test_the_size_limit_counts_bytes_after_decompression(read, monkeypatch, name, pack):
    monkeypatch.setattr(streams, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read(name, pack(b"Kari B-PER\n" * 100_000))


CASES = Path(__file__).parent / "cases"
DAMAGE = [b"", b"\n", b"\t", b" ", b"-", b"#", b'"', b"9", b"[]", b"{}", b"null", b"\xff"]


@pytest.mark.parametrize(
    "name",
    [
        "iob1_adjacent.conll",
        "conllu_name_mwt_empty_node.conllu",
        "brat_discontinuous.ann",
        "prodigy_answers.jsonl",
        "labelstudio_min_unannotated.json",
        "pandas_list_cells.csv",
        "csv_sentence_and_tags.csv",
        "webanno_tsv3.tsv",
        "pubtator.txt",
        "bioc.xml",
        "argilla2.json",
        "dataturks.json",
    ],
)
@settings(max_examples=40)
@given(at=st.integers(0, 2000), size=st.integers(0, 12), damage=st.sampled_from(DAMAGE))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, name, at, size, damage):
    data = (CASES / name).read_bytes()
    at %= len(data)
    beside = {"brat_discontinuous.txt": (CASES / "brat_discontinuous.txt").read_bytes()}
    try:
        docs, report = read(name, data[:at] + damage + data[at + size :], beside=beside, sentences=True)
    except InputError as error:
        assert name in str(error)
    else:
        assert report.documents == len(docs) > 0
