import random

import pytest

from spacy_ner_grammar.formats.noise import CHANGES, name_list, rewrapped
from spacy_ner_grammar.runtime.entities import Entity

TEXT = "İ Großstraße så Åse Ødegård og Pål"
NAME = Entity(((16, 27),), "PER")
PARTED = Entity(((2, 12), (31, 34)), "X")


def words(text, entity):
    return [text[start:end] for start, end in entity.fragments]


@pytest.mark.parametrize(
    ("change", "name", "parted"),
    [
        ("lower_case", "åse ødegård", ["großstraße", "pål"]),
        ("capitals", "ÅSE ØDEGÅRD", ["GROSSSTRASSE", "PÅL"]),
        ("decomposed", "A\u030ase Ødega\u030ard", ["Großstraße", "Pa\u030al"]),
    ],
)
def test_entities_follow_characters_that_change_their_length(change, name, parted):
    changed = CHANGES[change](TEXT, random.Random(0))
    assert len(changed.text) > len(TEXT)
    assert words(changed.text, changed.follow(NAME)) == [name]
    assert words(changed.text, changed.follow(PARTED)) == parted


def test_a_rewrapped_name_stays_whole():
    copies = [rewrapped(TEXT, random.Random(seed), share=0.5) for seed in range(30)]
    names = {words(copy.text, copy.follow(NAME))[0] for copy in copies}
    assert names == {"Åse Ødegård", "Åse\nØdegård", "Åse  Ødegård"}
    assert all(copy.text.split() == TEXT.split() for copy in copies)


@pytest.mark.parametrize(
    ("separator", "heading", "wanted"),
    [("\t", None, "Kari Nordmann\tOslo"), ("\n", "Til:", "Til:\nKari Nordmann\nOslo")],
)
def test_each_name_of_a_list_is_its_own_entity(separator, heading, wanted):
    names = [("Kari Nordmann", "PER"), ("Oslo", "LOC")]
    text, entities = name_list(names, separator, heading)
    assert text == wanted
    assert [(words(text, entity)[0], entity.label) for entity in entities] == names
