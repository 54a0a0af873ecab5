import random

import numpy as np
import pytest
import spacy
import tiny
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.runtime.units import Units, Windowing

ODD = [
    "",
    " ",
    " \n\t\u3000\u00a0 ",
    "🙂",
    "x" * 20_000,
    "a\x00b \u200d",
    "Ola\n\nKari  Holm \n 王 小明 IL2 \n gene",
]


def check_edges(doc, factory):
    for span in [*doc.ents, *doc.spans[tiny.KEYS[factory]]]:
        assert span.text and span.text == span.text.strip()


@pytest.mark.parametrize("text", ODD, ids=lambda text: ascii(text[:10]))
def test_odd_text(nlp, factory, text):
    doc = tiny.run(nlp, text)
    assert doc.text == text
    check_edges(doc, factory)


def test_a_batch_of_empty_docs(nlp, factory):
    assert [tiny.found(doc, factory) for doc in nlp.pipe(["", "", ""])] == [[], [], []]
    assert list(nlp.pipe([])) == []


def test_no_entity_has_whitespace_at_an_edge_even_untrained(factory):
    nlp = tiny.untrained(factory, threshold=0.0)
    nlp.initialize(lambda: tiny.examples(nlp, factory))
    if factory == "norg":
        # It starts out leaning towards "outside", and would find nothing to check.
        nlp.get_pipe(factory).model.shim.network.head.output.bias.data[0] = -2
    words, n_found = " ".join(tiny.texts(factory)).split(), 0
    for seed in range(10):
        choose = random.Random(seed).choice
        doc = tiny.run(nlp, "".join(choose(words) + choose([" ", "  ", "\n", " \t "]) for _ in range(20)))
        check_edges(doc, factory)
        n_found += len(doc.spans[tiny.KEYS[factory]])
    assert n_found


@pytest.mark.slow
def test_a_long_text_with_no_marks_is_read_to_its_end(factory):
    text, entities = tiny.CORPORA[factory][0]
    text = text.rstrip(".。")
    nlp = tiny.untrained(factory)
    # The model learns that a sentence may follow another with no mark between them.
    reference = Doc.from_docs([tiny.gold_doc(nlp, text, entities)] * 4, ensure_whitespace=False)
    tiny.train(nlp, [spacy.training.Example(tiny.make_input(nlp, text * 4), reference)], steps=40)
    assert tiny.found(tiny.run(nlp, text * 700), factory) == sorted(entities * 700)


@given(st.lists(st.integers(1, 120), min_size=1, max_size=4), st.integers(1, 6), st.booleans())
def test_windows_tile_the_text_with_context_and_bounded_length(lengths, context, whole):
    starts = [i == 0 for length in lengths for i in range(length)]
    units = Units([Doc(spacy.vocab.Vocab(), ["a"] * len(starts), sent_starts=starts)], characters=False)
    windows = list(Windowing(whole, 8 * context, context, 100).windows(units))
    assert [i for window in windows for i in window.keep] == list(range(len(starts)))
    edges = {0, len(starts)} if whole else {0, *np.cumsum(lengths).tolist()}
    for read, keep in windows:
        assert len(read) <= 8 * context and not edges & set(read[1:])
        assert read.start in edges or keep.start - read.start == context
        assert read.stop in edges or read.stop - keep.stop == context


@pytest.mark.slow
def test_entities_do_not_depend_on_the_batch(nlp, factory):
    words, generator = " ".join(tiny.texts(factory)).split(), random.Random(0)
    texts = [" ".join(generator.choices(words, k=k)) for k in [0, 400, *range(1, 25)]]
    alone = {text: tiny.run(nlp, text) for text in texts}
    assert sum(len(tiny.found(doc, factory)) for doc in alone.values()) > 20
    for batch_size in 2, 7, 100:
        generator.shuffle(texts)
        for doc in nlp.pipe((tiny.make_input(nlp, text) for text in texts), batch_size=batch_size):
            assert tiny.found(doc, factory) == tiny.found(alone[doc.text], factory)
            assert tiny.scores(doc, factory) == pytest.approx(tiny.scores(alone[doc.text], factory), abs=1e-4)


@pytest.mark.parametrize(
    ("attribute", "advice"), [("LEMMA", "lemmatizer"), ("POS", "tagger"), ("DEP", "parser")]
)
def test_norg_says_what_grammar_is_missing(saved, attribute, advice):
    nlp = spacy.load(saved / "norg")
    doc = tiny.make_input(nlp, "Ola bor her .")
    for token in doc:
        setattr(token, attribute.lower(), 0)
    with pytest.raises(InputError, match=advice):
        nlp(doc)
