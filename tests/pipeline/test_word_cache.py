import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tiny
import torch

from spacy_ner_grammar.runtime.features.reader import WordCache

CACHING = pytest.mark.parametrize("factory", ["norg", "tcaa"])


def outputs(nlp, text):
    pipe = nlp.pipeline[-1][1]
    return pipe.decoder.model.score(pipe.decoder.read_units([tiny.make_input(nlp, text)])).named()


def uncached_outputs(nlp, text):
    pipe = nlp.pipeline[-1][1]
    units = pipe.decoder.read_units([tiny.make_input(nlp, text)])
    batch = pipe.features.batch(units, list(pipe.features.windowing.windows(units)))
    with torch.no_grad():
        return pipe.model.shim.network(batch.map(torch.from_numpy)).named()


@CACHING
@pytest.mark.parametrize("input_width", [0, 16])
@pytest.mark.parametrize("lowercase", [False, True])
def test_cached_words_give_the_plain_outputs_as_the_weights_change(factory, input_width, lowercase):
    words = {"vectors": True, "lowercase": lowercase}
    nlp = tiny.untrained(factory, {"input_width": input_width, "words": words}, vectors=True)
    data = tiny.examples(nlp, factory)
    for first in True, False:
        tiny.train(nlp, data, 2, initialize=first)
        for text in [*tiny.texts(factory), tiny.texts(factory)[0].upper()] * 2:
            found = outputs(nlp, text)
            for name, expected in uncached_outputs(nlp, text).items():
                assert found[name] == pytest.approx(expected.numpy(), abs=1e-5)


@CACHING
def test_loading_other_weights_forgets_the_words(nlp, factory):
    other, text = tiny.untrained(factory), tiny.texts(factory)[0]
    tiny.train(other, tiny.examples(other, factory), 1)
    before = outputs(other, text)
    other.get_pipe(factory).from_bytes(nlp.get_pipe(factory).to_bytes())
    np.testing.assert_equal(outputs(other, text), outputs(nlp, text))
    assert any((before[name] != array).any() for name, array in outputs(nlp, text).items())


def test_the_cache_is_bounded_and_computes_only_new_words():
    cache, random, asked = WordCache(20), np.random.default_rng(0), []

    def rows(keys):
        def compute(units):
            asked.extend(keys[units])
            return keys[units, None] * [1, 2]

        return cache.rows(keys, compute)

    rows(np.array([5, 6, 5]))
    rows(np.array([6, 7]))
    assert asked == [5, 6, 7]
    for _ in range(50):
        keys = random.integers(100, size=10)
        assert rows(keys).tolist() == [[key, 2 * key] for key in keys]
        assert 0 < len(cache) <= 20
    rows(np.array([5, 6, 7]))
    assert [asked.count(key) for key in (5, 6, 7)] == [1, 1, 1]
    assert len(pickle.loads(pickle.dumps(cache))) == 0


def test_threads_that_add_words_at_once_get_the_right_rows():
    cache, together = WordCache(20), threading.Barrier(4, timeout=60)

    def work(seed):
        # Each batch has a word of its own, so that every thread computes, and waits for the others there.
        keys = np.append(np.random.default_rng(seed).integers(30, size=8), 100 + seed)

        def compute(units):
            together.wait()
            return keys[units, None] * [1, 2]

        return cache.rows(keys, compute).tolist() == [[key, 2 * key] for key in keys]

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(200)))
