"""Partial annotation: tokens marked unknown become spaCy's missing entity annotation."""

import pytest
from formats.gold_view import entities, jsonl, notes

from spacy_ner_grammar.formats import read_docs, write_docs

WORDS, TAGS = ["Kari", "ser", "Bodø"], ["B-PER", "O", "_"]
ROWS = list(enumerate(zip(WORDS, TAGS, strict=True), 1))
FILES = {
    "dash.txt": "Kari B-PER\nser O\nBodø -\n",
    "question.txt": "Kari B-PER\nser O\nBodø ?\n",
    "a.conllu": "".join(f"{i}\t{word}" + "\t_" * 7 + f"\tner={tag}\n" for i, (word, tag) in ROWS),
    "tags.jsonl": jsonl({"tokens": WORDS, "tags": ["B-PER", "O", None]}),
    "spans.jsonl": jsonl({"text": "Kari ser Bodø", "label": [[0, 4, "PER"], [10, 13, "?"]]}),
    "a.ann": "T1\tPER 0 4\tKari\nT2\t_ 9 13\tBodø\n",
}


@pytest.mark.parametrize("name", FILES)
def test_unknown_tokens_are_missing_and_stay_so_in_a_docbin(read, blank, tmp_path, name):
    docs, report = read(name, FILES[name], beside={"a.txt": "Kari ser Bodø"}, strict=True, sentences=True)
    write_docs(docs, tmp_path / "a.spacy")
    for (doc,) in (docs, read_docs(tmp_path / "a.spacy", blank("xx"))[0]):
        assert [token.ent_iob_ for token in doc] == ["B", "O", ""]
        assert entities(doc) == [("Kari", "PER")]
    assert report.unknown_tokens == 1


def test_a_document_that_is_all_unknown_is_left_out(read):
    docs, report = read("a.txt", "Kari B-PER\nser O\n\nOla -\nsover -\n")
    assert [doc.text for doc in docs] == ["Kari ser"]
    assert notes(report) == [(4, "left out a document in which every token is unknown")]
