from dataclasses import replace

import numpy as np
import pytest
import spacy
import tiny
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.runtime.arrays import Scores
from spacy_ner_grammar.runtime.decoding.crf import SCHEMES, TagScheme
from spacy_ner_grammar.runtime.gazetteer import Gazetteer, Matches, Name, add_names, favour_cells, favour_tags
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
    listed = Gazetteer().extended(names[::2], LABELS).extended(names[1::2], LABELS)
    assert found(Gazetteer.from_bytes(listed.to_bytes()), docs, characters) == wanted


def test_a_name_is_kept_once_and_matches_decomposed_accents_across_a_line_break():
    names = Gazetteer().extended([Name("Åse Lie", "Y")] * 2, LABELS)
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


@pytest.mark.parametrize("listed", ["Tolly's Inn-Keep", "Tolly’s Inn\u2011Keep"])
@pytest.mark.parametrize("typed", ["Tolly's Inn-Keep", "Tolly’s Inn\u2011Keep", "Tol\xadlyʼs Inn–Keep"])
def test_a_name_matches_however_its_apostrophe_and_hyphen_are_typed(listed, typed):
    names = Gazetteer().extended([Name(listed, "X")], LABELS)
    assert found(names, [["at", *typed.split()]]) == {(1, 3, 0)}


def test_an_id_goes_by_the_label_and_the_spelling_and_then_without_case_and_punctuation():
    rows = [("U.S. Steel", "X", "steel"), ("Jordan", "X", "x"), ("Jordan", "Y", "ý"), ("Jordan", "Y", "ý")]
    rows += [("C#", "X", "sharp"), ("C", "X", "c"), ("Paris", "Y", "fr"), ("Paris", "Y", "tx")]
    names = [Name(text, label, id=id_) for text, label, id_ in rows]
    listed = Gazetteer().extended(names[:3], LABELS).extended([*names[3:], Name("Oslo", "Y")], LABELS)
    wanted = {
        ("us  STEEL", 0): "steel",
        ("U.S. Steel", 1): "",
        ("jordan", 0): "x",
        ("JORDAN", 1): "ý",
        ("C#", 0): "sharp",
        ("C", 0): "c",
        ("c", 0): "",
        ("Paris", 1): "",
        ("Oslo", 1): "",
    }
    ids = Gazetteer.from_bytes(listed.to_bytes()).ids_of(*zip(*wanted, strict=True))
    assert ids == list(wanted.values())


def test_ids_reach_the_spans_that_the_model_finds_and_are_saved(nlp, factory, tmp_path):
    text, entities = tiny.CORPORA[factory][1]
    rows = [(" ".join(parts).swapcase() + "!", label, 7 + i) for i, (label, *parts) in enumerate(entities)]
    add_names(nlp, rows)
    nlp.to_disk(tmp_path)
    doc = tiny.run(spacy.load(tmp_path), text)
    wanted = {(part, str(7 + i)) for i, (_, *parts) in enumerate(entities) for part in parts}
    assert {(span.text, span.kb_id_) for group in doc.spans.values() for span in group} == wanted
    assert factory == "tcaa" or {(span.text, span.kb_id_) for span in doc.ents} == wanted


@pytest.mark.parametrize("factory", ["norg"])
def test_a_row_with_an_id_counts_as_a_pair_does_and_other_rows_are_refused(nlp):
    add_names(nlp, [["mye", "LOC", 12.0], ("dag", "LOC", float("nan"))])
    learned = nlp.get_pipe("norg").learned
    learned.gazetteer = replace(learned.gazetteer, weight=60.0)
    doc = tiny.run(nlp, "Det regner mye i dag . Mye")
    assert {("mye", "12"), ("dag", "")} <= {(span.text, span.kb_id_) for span in doc.ents}
    for row in "ab", ("Oslo",), ("Oslo", "LOC", "1", "2"), {"name": "Oslo", "label": "LOC"}, None:
        with pytest.raises(InputError, match=r"\(name, label, id\)"):
            add_names(nlp, [row])


@pytest.mark.parametrize("factory", ["norg"])
def test_one_misleading_name_leaves_the_weight_of_a_long_list_and_many_lower_it(nlp, monkeypatch):
    pipe = nlp.get_pipe("norg")
    score = pipe.model.score

    def less_sure(units):
        emissions = score(units).emissions
        return Scores(emissions=(emissions - emissions.max(axis=1, keepdims=True)).clip(-4))

    monkeypatch.setattr(pipe.model, "score", less_sure)
    add_names(nlp, [("mye", "LOC"), *((f"Kunde {number}", "PER") for number in range(50))])
    assert tiny.found(tiny.run(nlp, tiny.texts("norg")[-1]), "norg") == [("LOC", "mye")]
    pipe.calibrate(tiny.examples(nlp, "norg") * 5)
    assert pipe.learned.gazetteer.weight == 6
    add_names(nlp, [(word, "LOC") for word in ("bor", "reiste", "igjen", "dag")])
    pipe.calibrate(tiny.examples(nlp, "norg"))
    assert pipe.learned.gazetteer.weight < 6


WORDS = st.text("abc", min_size=4, max_size=7)


def one_edit_from(word):
    cuts = [(word[:i], word[i:]) for i in range(len(word) + 1)]
    changed = {left + letter + right[n:] for left, right in cuts for letter in ["", *"abc"] for n in (0, 1)}
    return changed | {left + right[1::-1] + right[2:] for left, right in cuts}


@given(st.sets(WORDS, max_size=60), st.lists(WORDS, min_size=1, max_size=20))
def test_a_fuzzy_name_gives_its_id_to_exactly_the_texts_that_are_one_edit_from_it_alone(listed, texts):
    names = [Name(word.upper(), "A", id=word, fuzzy=True) for word in listed]
    gazetteer = Gazetteer.from_bytes(Gazetteer().extended(names, ["A", "B"]).to_bytes())
    for text in texts:
        near = {text} & listed or {word for word in listed & one_edit_from(text) if len(word) >= 5}
        assert gazetteer.ids_of([text] * 2, [0, 1]) == [min(near) if len(near) == 1 else "", ""]


def test_a_typing_mistake_is_forgiven_only_if_asked(saved):
    for fuzzy in False, True:
        nlp = spacy.load(saved / "norg")
        add_names(nlp, [("Kari Hollm", "PER", "Q1")], fuzzy=fuzzy)
        assert nlp(tiny.make_input(nlp, tiny.texts("norg")[0])).ents[0].kb_id_ == "Q1" * fuzzy
