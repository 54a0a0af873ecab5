import numpy as np
import pytest
import spacy
import tiny

from spacy_ner_grammar.deployment.common_words import add_common_words, common_words, stop_words
from spacy_ner_grammar.runtime.exported.model import COMMON_WORDS, READY_KEYS, READY_ROWS, ExportedModel


def vocab_with(words):
    vocab = spacy.blank("en").vocab
    for word in words:
        vocab.set_vector(word, np.ones(4, dtype="f"))
    return vocab


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["the", "of", "Tuesday", "soup", "ox"], ["Tuesday", "soup"]),
        ([*(f"A{i}" for i in range(400)), "of", "ox", "soup", "the"], ["ox", "soup"]),
    ],
    ids=["by frequency", "by the alphabet"],
)
def test_the_stop_words_come_first_and_then_the_commonest(words, expected):
    vocab = vocab_with(words)
    stops = stop_words(vocab)
    assert common_words(vocab, len(words), len(stops) + 2) == stops + expected


def test_a_vector_that_was_added_after_training_is_left_out():
    vocab = vocab_with(["the", "soup", "Kari Holm"])
    assert common_words(vocab, 2, 1000) == [*stop_words(vocab), "soup"]


@pytest.mark.slow
@pytest.mark.parametrize("factory", ["norg"])
def test_text_that_a_pipeline_has_read_leaves_no_trace(trained, exported):
    parts = exported.get_pipe("norg").exported.parts
    before = dict(parts.tables)
    trained("Hemmeligsen bor her")
    add_common_words(parts, trained.vocab, trained.vocab.vectors.n_keys)
    for name in COMMON_WORDS, READY_KEYS, READY_ROWS:
        np.testing.assert_array_equal(parts.tables[name], before[name])


@pytest.mark.slow
def test_ready_rows_are_those_that_would_be_computed(exported, factory):
    ready = exported.get_pipe(factory).exported
    del ready.parts.tables[READY_KEYS]
    empty = ExportedModel(ready.parts, n_threads=1)
    assert len(ready.features.cache) > len(empty.features.cache) == 0
    units = ready.features.units([exported.make_doc(text) for text in tiny.texts(factory)])
    for name, scores in ready.score(units).named().items():
        np.testing.assert_allclose(scores, empty.score(units).named()[name], atol=1e-5)
