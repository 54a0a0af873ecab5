"""`convert` reads what `annotate` writes."""

import pytest
import spacy
from annotation.helpers import write_jsonl

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.runtime.entities import read_entities

ARM = "😀 Kari hurt her left and right arm"


@pytest.fixture
def write(annotate, tmp_path):
    def write(name, field):
        records = [
            {"id": 1, field: ARM, "lang": "en", "entities": [[7, 11, "OLD"]]},
            {"id": 2, field: "Rain"},
        ]
        source = write_jsonl(tmp_path / "in.jsonl", records)
        assert annotate(source, tmp_path / name, "--spans-key", "sc", "--text-field", field).exit_code == 0
        return tmp_path / name

    return write


@pytest.mark.parametrize("field", ["text", "body"])
@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.parquet", "a.json", "a.spacy"])
def test_every_output_that_has_the_texts(write, name, field):
    spans_key = "predictions" if name == "a.json" else None
    docs, _ = read_docs(write(name, field), spacy.blank("xx"), strict=True, spans_key=spans_key)
    assert [(doc.text, set(read_entities(doc, "sc"))) for doc in docs] == [
        (ARM, {(((2, 6),), "PER"), (((16, 20), (31, 34)), "BODY")}),
        ("Rain", set()),
    ]


def test_the_table_of_entities_is_refused_with_advice(write):
    with pytest.raises(InputError, match=r"convert the \.jsonl or \.parquet output"):
        read_docs(write("a.csv", "text"), spacy.blank("xx"))
