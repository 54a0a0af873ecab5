"""Running text: sentence marks, line breaks and decomposed accents."""

import unicodedata

import numpy as np
import pytest
import spacy
import tiny
from spacy.tokens import Doc
from spacy.training import Example

from spacy_ner_grammar.runtime.units import Units


@pytest.mark.parametrize(("version", "whole"), [(1, False), (2, True)])
def test_a_sentence_mark_inside_a_name_cuts_it_only_in_the_first_version(factory, version, whole):
    model = {"grammar": False} if factory == "norg" else {}
    nlp = tiny.overfit(factory, model, version=version)
    text, (name, *_) = tiny.CORPORA[factory][0]
    doc = nlp.make_doc(text)
    start = text.index(name[1])
    doc[doc.char_span(start, start + len(name[1])).start + 1].is_sent_start = True
    assert (name in tiny.found(nlp(doc), factory)) == whole


@pytest.mark.parametrize("characters", [False, True])
def test_a_line_break_or_tab_marks_the_next_unit_of_its_own_doc(characters):
    texts = ["a  b\r\nc \t d\n", "", "e\u2028 f", "\ng"]
    units = Units(list(spacy.blank("xx").pipe(texts)), characters=characters)
    assert units.line_breaks.tolist() == [False, False, True, True, False, True, False]
    assert units.doc_of(np.arange(7)).tolist() == [0, 0, 0, 0, 2, 2, 3]


def test_a_model_can_learn_that_a_line_break_parts_two_names(factory):
    nlp = tiny.untrained(factory)
    cases = {"甲 乙": [("PER", "甲 乙")], "甲\n乙": [("PER", "乙"), ("PER", "甲")]}
    data = [Example(nlp.make_doc(text), tiny.gold_doc(nlp, text, found)) for text, found in cases.items()]
    tiny.train(nlp, data, steps=50)
    assert {text: tiny.found(nlp(text), factory) for text in cases} == cases
    assert tiny.found(nlp("甲\t乙"), factory) == cases["甲\n乙"]
    assert tiny.found(nlp("甲  乙"), factory) == [("PER", "甲  乙")]


@pytest.mark.parametrize("name", ["norg", "tcaa"])
def test_decomposed_accents_give_the_same_scores(name):
    nlp = tiny.overfit(name, {"grammar": False} if name == "norg" else {}, threshold=0.0)
    text = "nå så " + tiny.texts(name)[0]
    composed, decomposed = (nlp(unicodedata.normalize(form, text)) for form in ("NFC", "NFD"))
    assert decomposed.text != text
    assert tiny.scores(decomposed, name) == pytest.approx(tiny.scores(composed, name), abs=1e-6) != []


def test_a_label_that_a_corpus_does_not_mark_is_unknown_there(nlp, factory):
    text, (kept, dropped) = tiny.CORPORA[factory][0]

    def loss(entities, **user_data):
        reference = tiny.gold_doc(nlp, text, entities)
        reference.user_data.update(user_data)
        return nlp.update([Example(tiny.make_input(nlp, text), reference)], sgd=False)[factory]

    assert loss([kept], marked_labels=[kept[0]]) <= loss([kept, dropped]) + 1e-4 < loss([kept]) - 1


def test_a_head_that_is_whitespace_or_outside_the_window_makes_a_root(saved):
    pipe = spacy.load(saved / "norg").get_pipe("norg")
    grammar = {"heads": [2, 0, 2, 1], "deps": ["dep", "dep", "ROOT", "dep"], "pos": ["NOUN"] * 4}
    words = ["a", "\n", "b", "c"]
    units = pipe.decoder.read_units([Doc(pipe.vocab, words, lemmas=words, **grammar)] * 2)
    windows = list(pipe.features.windowing.windows(units))
    assert pipe.features.batch(units, windows).head.tolist() == [1, 1, 2, 4, 4, 5]
    assert pipe.features.batch(units, [windows[1]._replace(read=range(3, 4))]).head.tolist() == [0]
