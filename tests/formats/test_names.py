"""Entities given by name alone, as language models answer."""

import pytest
from formats.gold_view import entities, jsonl, notes

from spacy_ner_grammar.errors import InputError

TEXT = "Acme Bank owns Acme, not Acmeville. Acme\nBank pays Kari."
FOUND = [("Acme Bank", "BANK"), ("Acme", "ORG"), ("Acme\nBank", "BANK")]


@pytest.mark.parametrize(
    "names",
    [
        [{"text": "Acme", "label": "ORG"}, {"text": "Acme Bank", "label": "BANK"}],
        [{"Name": "Acme", "Type": "ORG"}, {"entity": " Acme  Bank", "type": "BANK", "start": None}],
        [["Acme", "ORG"], ["Acme Bank", "BANK"], ["Acme", "ORG"]],
        {"ORG": ["Acme"], "BANK": ["Acme Bank"], "LOC": [], "PER": None},
        {"ORG": "Acme", "BANK": "Acme Bank"},
        {"Acme": "ORG", "Acme Bank": "BANK"},
    ],
)
def test_every_whole_token_occurrence_is_marked_the_longest_first(read, names):
    docs, _ = read("a.jsonl", jsonl({"text": TEXT, "entities": names}), strict=True)
    assert entities(*docs) == FOUND


def test_names_in_a_table_and_in_chinese(read):
    docs, _ = read(
        "a.csv", 'text,entities\n李四在北京,"{""PER"": [""李四""], ""LOC"": [""北京""]}"\n', lang="zh"
    )
    assert entities(*docs) == [("李四", "PER"), ("北京", "LOC")]


def test_doubtful_names_are_reported(read):
    names = {"ORG": ["Acme", "Acme Bank", "Bank", "ville", "Initech"], "PER": ["KARI"], "LOC": ["Acme"]}
    content = jsonl({"text": TEXT, "entities": names})
    (doc,), report = read("a.jsonl", content)
    assert entities(doc) == [("Acme Bank", "ORG"), ("Acme\nBank", "ORG"), ("Kari", "PER")]
    assert [token.text for token in doc if not token.ent_iob_] == ["Acme"]
    assert [(repair.message.split()[0], repair.detail) for repair in report.repairs] == [
        ("marked", "'Acme'"),
        ("left", "'Bank'"),
        ("dropped", "'ville'"),
        ("dropped", "'Initech'"),
        ("matched", "'KARI'"),
    ]
    assert {line for line, _ in notes(report)} == {1}
    with pytest.raises(InputError, match="needs a repair"):
        read("a.jsonl", content, strict=True)


def test_a_fenced_answer_with_accents_composed_otherwise(read):
    content = "```json\n" + jsonl({"text": "Rene\u0301 sover", "entities": {"PER": ["Ren\u00e9"]}}) + "```\n"
    assert entities(*read("answer.txt", content, strict=True)[0]) == [("Rene\u0301", "PER")]
