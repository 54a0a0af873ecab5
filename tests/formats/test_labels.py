import pytest
from formats.gold_view import entities, jsonl

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats import read_docs, write_docs
from spacy_ner_grammar.formats.labels import parse_labels
from spacy_ner_grammar.runtime.entities import Entity

RECORD = {
    "text": "Bodø Havn hired Kari on Monday in north and south Norway",
    "spans": [
        [0, 9, "ORG"],
        [0, 4, "GPE"],
        [0, 4, "LOC"],
        [16, 20, "PERSON"],
        [24, 30, "DATE"],
        {"fragments": [[34, 39], [50, 56]], "label": "GPE"},
    ],
}


@pytest.mark.parametrize(
    "typed",
    [
        "PERSON=PER,GPE=LOC,ORG",
        " PERSON = PER, GPE=LOC, ORG,",
        ["PERSON=PER", "GPE=LOC", "ORG"],
        {"PERSON": "PER", "GPE": "LOC", "ORG": "ORG"},
    ],
)
def test_labels_are_renamed_and_only_those_listed_are_kept(typed):
    labels = parse_labels(typed)
    renamed = [labels.label(label) for label in ("PERSON", "PER", "GPE", "ORG", "DATE", "org")]
    assert renamed == ["PER", "PER", "LOC", "ORG", None, None]
    assert str(labels) == "PERSON=PER,GPE=LOC,ORG"


def test_no_option_keeps_everything_and_two_labels_can_swap():
    assert parse_labels(None).label("DATE") == "DATE"
    assert [parse_labels("A=B,B=A").label(label) for label in "AB"] == ["B", "A"]


@pytest.mark.parametrize("typed", ["", "A=", "=B", "A=B C=D", "A=B,A=C", {"A": None}])
def test_a_malformed_option_is_refused(typed):
    with pytest.raises(InputError, match="--labels"):
        parse_labels(typed)


def test_merged_entities_keep_the_higher_score():
    scored = {Entity(((0, 4),), label): score for label, score in [("GPE", 0.6), ("LOC", 0.9), ("X", 1.0)]}
    assert parse_labels("GPE=LOC").entities(scored) == {Entity(((0, 4),), "LOC"): 0.9}


def test_reading_applies_labels_to_nested_and_discontinuous_gold(read, blank, tmp_path):
    write_docs(read("a.jsonl", jsonl(RECORD))[0], tmp_path / "a.spacy")
    labels = "PERSON=PER,GPE=LOC,MISC"
    from_json = read("a.jsonl", jsonl(RECORD), labels=labels, strict=True)
    for (doc,), report in from_json, read_docs(tmp_path / "a.spacy", blank("xx"), labels=labels):
        assert entities(doc) == [("Bodø", "LOC"), ("Kari", "PER"), ("north ... Norway", "LOC")]
        assert [span.text for span in doc.ents] == ["Bodø", "Kari"]
        assert doc[1].ent_iob_ == "O"
        assert report.labels == {"LOC": 2, "PER": 1}
        assert "left out the label DATE" in str(report)
        assert "no entity has the label MISC" in str(report)


def test_labels_that_keep_nothing_are_refused(read):
    with pytest.raises(InputError, match=r"keeps no entity\. The labels found are ORG, GPE"):
        read("a.jsonl", jsonl(RECORD), labels="person")
