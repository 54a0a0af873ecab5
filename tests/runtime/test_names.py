import numpy as np
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_ner_grammar.runtime.decoding.evidence import favour_cells, favour_tags
from spacy_ner_grammar.runtime.decoding.tags import SCHEMES, TagScheme
from spacy_ner_grammar.runtime.names import Matches, Name, NameList
from spacy_ner_grammar.runtime.units import Units

VOCAB = spacy.blank("xx").vocab
LABELS = ["X", "Y"]
WORDS = st.lists(st.text("aAb", min_size=1, max_size=2), min_size=1, max_size=6)
NAMES = st.builds(Name, WORDS.map(lambda words: " ".join(words[:2])), st.sampled_from(LABELS), st.booleans())


def found(names, docs, characters=False):
    units = Units([Doc(VOCAB, words) for words in docs], characters=characters)
    return set(zip(*(column.tolist() for column in names.find(units)), strict=True))


@given(st.lists(NAMES, min_size=1, max_size=8), st.lists(WORDS, min_size=1, max_size=3), st.booleans())
def test_the_matches_are_those_of_trying_every_run(names, docs, characters):
    wanted, first = set(), 0
    for words in docs:
        units = list("".join(words)) if characters else words
        for start in range(len(units)):
            for stop in range(start + 1, len(units) + 1):
                text = "".join(units[start:stop])
                for name in names:
                    spelled = name.text.replace(" ", "")
                    if text == spelled or (name.any_case and text.lower() == spelled.lower()):
                        wanted.add((first + start, first + stop, LABELS.index(name.label)))
        first += len(units)
    listed = NameList().extended(names[::2], LABELS).extended(names[1::2], LABELS)
    assert found(NameList.from_bytes(listed.to_bytes()), docs, characters) == wanted


def test_a_name_is_kept_once_and_matches_decomposed_accents_across_a_line_break():
    names = NameList().extended([Name("Åse Lie", "Y")] * 2, LABELS)
    assert len(names.extended([Name("Åse  Lie", "Y")], LABELS)) == 1
    assert found(names, [["til", "A\u030ase", "\n", "Lie"]]) == {(1, 3, 1)}


@pytest.mark.parametrize("name", SCHEMES)
def test_a_match_raises_exactly_the_tags_that_spell_it(name):
    scheme = TagScheme(name, 2)
    entities = [(0, 1, 1), (2, 5, 0)]
    emissions = np.zeros((6, scheme.n_tags))
    favour_tags(emissions, scheme, Matches(*np.array(entities + entities).T), 2.0)
    wanted = 2.0 * scheme.allowed(np.zeros(6, dtype=bool), entities)
    wanted[:, 0] = 0
    assert (emissions == wanted).all()


def test_a_match_multiplies_the_odds_of_its_cell_and_its_links():
    types, links = np.full((4, 2, 2), 0.1), np.full((4, 1), 0.2)
    too_wide = 0, 3, 0
    favour_cells(types, links, Matches(*np.array([(1, 3, 1), too_wide]).T), np.log(2))
    assert types[2, 1] == pytest.approx(np.array([0.1, 0.4]) / 1.3)
    assert np.delete(types.reshape(8, 2), 5, axis=0) == pytest.approx(0.1)
    assert links[:, 0] == pytest.approx([0.2, 0.5, 0.2, 0.2])


def test_a_match_raises_a_link_that_was_rounded_to_nothing():
    types, links = np.full((3, 2, 1), 0.1), np.zeros((3, 1))
    favour_cells(types, links, Matches(*np.array([(1, 3, 0)]).T), 14.0)
    assert links[:, 0] == pytest.approx([0, 1, 0], abs=1e-5)
