"""brat and the JSON exports, whose entities are offsets."""

import pytest
from formats.gold_view import entities, jsonl, notes
from spacy.tokens import DocBin, Span

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs

TEXT = "Kari og Ola Nordmann\nbor i Hamar."


def test_brat_keeps_gaps_and_reports_what_is_not_an_entity(read):
    rows = [
        "T1\tPER 0 4;12 20\tKari Nordmann",
        "T2\tPER 8 11;12 20\tOla Nordmann",
        "T3\tLive 21 24\tbor",
        "E1\tLive:T3 Who:T1",
        "R1\tSibling Arg1:T1 Arg2:T2",
        "#1\tAnnotatorNotes T1\tcheck",
    ]
    (doc,), report = read("a.txt", TEXT, beside={"a.ann": "\n".join(rows)}, strict=True)
    assert entities(doc) == [("Kari ... Nordmann", "PER"), ("Ola Nordmann", "PER")]
    assert [span.text for span in doc.ents] == ["Ola Nordmann"]
    assert sorted(line for line, _ in notes(report)) == [3, 4, 5, 6]
    assert (doc.text, doc.user_data["id"], report.discontinuous) == (TEXT, "a", 1)


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n")])
def test_brat_offsets_survive_a_text_saved_again(read, text):
    docs, _ = read("a.ann", "T1\tLOC 27 32\tHamar\n", beside={"a.txt": text})
    assert entities(*docs) == [("Hamar", "LOC")]


def test_a_brat_folder(blank, tmp_path):
    files = {"a.txt": TEXT, "a.ann": "T1 PER 0 4 Kari", "b.txt": "Hei", "b.ann": "", "c.txt": "Ny"}
    for name, content in files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    docs, report = read_docs(tmp_path, blank("xx"))
    assert [entities(doc) for doc in docs] == [[("Kari", "PER")], []]
    assert [repair.detail for repair in report.repairs] == ["c.txt"]


def test_an_edge_inside_a_token_splits_it(read):
    content = jsonl({"text": "Hei", "label": []}, {"text": "Oslofjorden  er blå", "label": [[0, 4, "LOC"]]})
    docs, report = read("a.jsonl", content)
    assert [token.text for token in docs[1]] == ["Oslo", "fjorden", " ", "er", "blå"]
    assert notes(report) == [(2, "split a token at an entity's edge")]
    with pytest.raises(InputError, match=r"a\.jsonl:2: needs a repair"):
        read("a.jsonl", content, strict=True)


def test_a_quotation_settles_the_unit_for_the_whole_file(read):
    quoted = {"text": "🎉 abcdef", "entities": [{"start": 3, "end": 5, "label": "X", "text": "ab"}]}
    docs, _ = read("a.jsonl", jsonl(quoted, {"text": "🎉 abcdef", "label": [[4, 6, "X"]]}))
    assert entities(*docs) == [("ab", "X"), ("bc", "X")]


def test_an_entity_across_sentences_keeps_them_together(read):
    record = {"text": "St. Olav. Hei", "sents": [0, 4, 10], "spans": [{"start": 0, "end": 8, "label": "PER"}]}
    docs, _ = read("a.jsonl", jsonl(record), sentences=True)
    assert [doc.text for doc in docs] == ["St. Olav.", "Hei"]


def test_golden_mentions_win_over_a_taggers_tags(read):
    mention = {"start": 0, "end": 2, "entity-type": "PER:Group", "text": "the Danes"}
    tagged = {"words": ["the", "Danes"], "sentence": "the Danes", "ner": ["O", "B-MISC"]}
    content = jsonl({**tagged, "golden-entity-mentions": [mention]}, {**tagged, "golden-entity-mentions": []})
    assert [entities(doc) for doc in read("a.json", content)[0]] == [[("the Danes", "PER:Group")], []]


@pytest.mark.parametrize("top", ["", "My export\n,,\n"])
@pytest.mark.parametrize("separator", [",", ", ", ";"])
def test_spans_in_a_table(read, top, separator):
    rows = [["ID", "Text", "Label"], ["1", "Kari sover", '"[[0,4,""PER""]]"'], ["", "", ""], ["2", "Hei", ""]]
    docs, _ = read("a.csv", top + "\n".join(map(separator.join, rows)))
    assert [(doc.text, entities(doc)) for doc in docs] == [("Kari sover", [("Kari", "PER")]), ("Hei", [])]


def test_a_docbin_with_gold_under_another_key(read, blank):
    doc = blank("xx")("Kari sover")
    doc.spans["gold"] = [Span(doc, 0, 1, "PER")]
    data = DocBin(docs=[doc]).to_bytes()
    with pytest.raises(InputError, match=r"keys found are \['gold'\]"):
        read("a.spacy", data)
    assert entities(*read("a.spacy", data, spans_key="gold")[0]) == [("Kari", "PER")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", jsonl({"text": "i \u200eBodø\u200b nå", "spans": [[2, 8, "LOC"]]})),
        ("a.conll", "i O\n\u200b B-LOC\nBodø\u00ad I-LOC\n"),
        (
            "a.conllu",
            "1\ti\t_\t_\t_\t_\t2\tcase\t_\tner=O\n2\t\u200eBodø\u200b\t_\t_\t_\t_\t0\troot\t_\tner=B-LOC\n",
        ),
    ],
    ids=["offsets", "tags", "treebank"],
)
def test_invisible_characters_at_an_entitys_edge_are_trimmed(read, name, content):
    assert entities(*read(name, content)[0]) == [("Bodø", "LOC")]
