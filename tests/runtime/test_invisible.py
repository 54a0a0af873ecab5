"""Characters that nobody can see change no entity, and lie at the edge of none."""

import pytest
import spacy
import tiny

from spacy_ner_grammar.runtime.units import Units, visible


def scored(nlp, factory, text):
    rows = tiny.found(tiny.run(nlp, text), factory, 5)
    assert all(part[0].isalnum() and part[-1].isalnum() for _, *parts, _ in rows for part in parts)
    return [(label, *map(visible, parts), score) for label, *parts, score in rows]


@pytest.fixture
def plain(nlp, factory):
    """The stand-in for a parser would tell the words apart, so `norg` is one that reads no grammar."""
    return tiny.overfit("norg", {"grammar": False}) if factory == "norg" else nlp


def test_the_entities_and_scores_are_those_of_the_text_without_them(plain, factory):
    for text, entities in tiny.CORPORA[factory][:2]:
        wanted = scored(plain, factory, text)
        assert wanted
        name = entities[-1][1]
        for marked in (
            text.replace(name, "\xad".join(name).replace("\xad \xad", " ")),
            text.replace(name, f"\ufeff{name}\u200e\u200d"),
            text.replace(name, f"\u200b {name}"),
        ):
            assert scored(plain, factory, marked) == wanted


def test_a_text_of_nothing_else_has_no_entities(nlp, factory):
    assert tiny.found(tiny.run(nlp, "\u200b\xad \ufeff"), factory) == []


@pytest.mark.parametrize("word", ["می\u200cروم", "അവന്\u200d", "👩\u200d🔬"])
def test_a_joiner_that_is_part_of_the_spelling_stays(word):
    units = Units([tiny.with_words(spacy.blank("xx"), [f"\u200f{word}\u200f"])], characters=False)
    assert visible(word) == word
    assert (units.starts.tolist(), units.ends.tolist()) == ([1], [1 + len(word)])
