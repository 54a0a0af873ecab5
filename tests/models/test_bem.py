"""BEM-NER's lexicon matches and window attention, against plain loops."""

import math
from itertools import combinations

import numpy as np
import pytest
import tiny
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from spacy_ner_grammar.models.bem import MatchEmbedding, WindowAttention
from spacy_ner_grammar.runtime.arrays import Batch
from spacy_ner_grammar.runtime.features.chinese import MAX_WORD_LENGTH, Lexicon, pack_lexicon, prefix_keys
from spacy_ner_grammar.runtime.features.words import spell

# Commonest first. The last two are as long as a match may be, and one character longer.
WORDS = [
    "新",
    "新华",
    "新华社",
    "王新华",
    "华社",
    "哈哈",
    "社王",
    "a😀",
    "一二三四五六七八",
    "一二三四五六七八九",
]
ROWS = [3, 0, 1, 2, 4, 5, 0, 6, 7, 8]


VECTORS = 5 * np.random.default_rng(0).normal(size=(9, 4))
TABLES = pack_lexicon(spell(WORDS), np.array(ROWS), VECTORS)
LEXICON = Lexicon(TABLES)


def test_each_word_finds_its_own_vector_at_unit_scale():
    keys = np.array([prefix_keys(spell([word]))[0, -1] for word in WORDS])
    assert LEXICON.look_up(keys) == pytest.approx(
        VECTORS[ROWS] / np.sqrt(np.square(VECTORS).mean()), abs=2e-3
    )


def test_unknown_words_are_zero():
    keys = prefix_keys(spell(["华新", "王新", "新华社社", "华"]))[:, -1]
    beyond_the_table = TABLES["lexicon_keys"][[0, -1]] + [-1, 1]
    assert not LEXICON.look_up(np.concatenate([keys, beyond_the_table])).any()


def matches_by_loop(layer, text):
    """Each character's weighted mean of the words that begin at it, run through it and end at it."""
    sums, totals = torch.zeros(len(text), 3, layer.width // 3), torch.zeros(len(text))
    kinds = layer.kinds.weight.unflatten(0, (MAX_WORD_LENGTH, -1))
    for first, last in combinations(range(len(text)), 2):
        word = text[first : last + 1]
        if word in WORDS and len(word) <= MAX_WORD_LENGTH:
            index = WORDS.index(word)
            vector = layer.projection(torch.from_numpy(TABLES["lexicon_vectors"][ROWS[index]]).float())
            vector = vector + kinds[len(word) - 1, int(math.log2(index + 1))]
            weight = F.softplus(layer.weight(vector))[0]
            for unit in range(first, last + 1):
                sums[unit, 0 if unit == first else 2 if unit == last else 1] += weight * vector
                totals[unit] += weight
    return sums.flatten(1) / (0.5 + totals[:, None])


@pytest.mark.parametrize(
    "texts",
    [["王新华社王"], ["哈哈哈", "哈"], ["王新", "华社", "王"], ["一二三四五六七八九", "a😀新华"], ["没有"]],
    ids=["overlapping", "repeated", "across sentences", "long and astral", "no match"],
)
def test_matches_equal_a_plain_loop_over_each_sentence(texts):
    layer = MatchEmbedding(4, 5, word_dropout=0.5).eval()
    sequences = tiny.sequences([len(text) for text in texts])
    expected = torch.cat([matches_by_loop(layer, text) for text in texts])
    matches = LEXICON.matches(spell(["".join(texts)])[0], sequences.remaining.numpy())
    batch = Batch(sequences.mask, sequences.slots)
    batch.match_vectors, batch.match_kinds, batch.match_places = map(torch.from_numpy, matches)
    assert_close(layer(batch), expected)


def attention_by_loop(layer, sentence, window):
    """Neighbour m scores v . tanh(W1 x_k + W2 x_m), and each place in the window has its own linear map."""
    v, w1, w2 = layer.score.weight[0], layer.centre.weight, layer.neighbour.weight
    maps, reach = layer.positions.weight.chunk(window, dim=1), window // 2
    for k, centre in enumerate(sentence):
        near = [m for m in range(len(sentence)) if abs(m - k) <= reach]
        weights = torch.stack([v @ torch.tanh(w1 @ centre + w2 @ sentence[m]) for m in near]).softmax(0)
        terms = [
            maps[m - k + reach] @ (weight * sentence[m]) for m, weight in zip(near, weights, strict=True)
        ]
        yield sum(terms) + layer.positions.bias


@pytest.mark.parametrize("window", [1, 3, 5])
@pytest.mark.parametrize("lengths", [[1], [9], [2, 8, 1, 5]], ids=str)
def test_it_equals_a_plain_loop_over_each_sentence(window, lengths):
    layer = WindowAttention(4, 6, window=window, attention_width=3)
    x = torch.randn(sum(lengths), 4)
    expected = [row for sentence in x.split(lengths) for row in attention_by_loop(layer, sentence, window)]
    assert_close(layer(x, tiny.sequences(lengths)), torch.stack(expected))


@pytest.mark.parametrize("window", [-1, 0, 4])
def test_a_window_with_no_centre_is_refused(window):
    with pytest.raises(ValueError, match=f"window is {window}"):
        WindowAttention(4, 6, window=window, attention_width=3)
