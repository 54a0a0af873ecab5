from formats.gold_view import jsonl

from spacy_ner_grammar.formats import read_docs, write_docs

COLUMNS = "-DOCSTART- O\n\nHei O\nKari B-PER\n\nx -\n\nfra O\ni O\nBodø B-LOC\n\n-DOCSTART- O\n\nOla B-PER\n"


def test_a_document_knows_the_lines_of_its_entities_and_sentences(read):
    docs, report = read("a.conll", COLUMNS)
    assert [(origin.path.name, origin.line) for origin in report.origins] == [("a.conll", 3), ("a.conll", 14)]
    assert [report.origins[0].line_at(token.idx) for token in docs[0]] == [3, 4, 6, 8, 8, 10]
    assert not docs[0].user_data


def test_origins_stay_in_step_when_sentences_are_split_and_left_out(read):
    docs, report = read("a.conll", COLUMNS, sentences=True)
    pairs = zip(docs, report.origins, strict=True)
    lines = [(origin.line, origin.line_at(doc.ents[0].start_char)) for doc, origin in pairs]
    assert lines == [(3, 4), (8, 10), (14, 14)]


def test_a_record_has_its_line_and_id_and_a_docbin_only_the_id(read, blank, tmp_path):
    docs, report = read("a.jsonl", "\n" + jsonl({"id": 7, "text": "Kari", "spans": [[0, 4, "PER"]]}))
    assert [(origin.line, origin.id) for origin in report.origins] == [(2, "7")]
    write_docs(docs, tmp_path / "a.spacy")
    (origin,) = read_docs(tmp_path / "a.spacy", blank("xx"))[1].origins
    assert (origin.path.name, origin.line_at(0), origin.id) == ("a.spacy", None, "7")
