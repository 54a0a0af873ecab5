import math
from itertools import combinations

import pytest
import torch
import torch.nn.functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from spacy_ner_grammar.layers.batch import Sequences
from spacy_ner_grammar.layers.lexicon import MAX_WORD_LENGTH, Lexicon, WordMatches, prefix_keys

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


def code_points(words):
    return pad_sequence([torch.tensor([*map(ord, word)]) for word in words], batch_first=True)


@pytest.fixture
def vectors():
    return 5 * torch.randn(9, 4)


@pytest.fixture
def lexicon(vectors):
    lexicon = Lexicon(len(WORDS), *vectors.shape)
    lexicon.fill(code_points(WORDS), torch.tensor(ROWS), vectors)
    return lexicon


def test_each_word_finds_its_own_vector_at_unit_scale(lexicon, vectors):
    keys = torch.stack([prefix_keys(code_points([word]))[0, -1] for word in WORDS])
    assert_close(lexicon(keys), vectors[ROWS] / vectors.square().mean().sqrt(), atol=2e-3, rtol=0)


def test_unknown_words_are_zero(lexicon):
    keys = prefix_keys(code_points(["华新", "王新", "新华社社", "华"]))[:, -1]
    beyond_the_table = torch.stack([lexicon.keys[0] - 1, lexicon.keys[-1] + 1])
    assert not lexicon(torch.cat([keys, beyond_the_table])).any()


def plain_loop(layer, lexicon, text):
    """Each character's weighted mean of the words that begin at it, run through it and end at it."""
    sums, totals = torch.zeros(len(text), 3, layer.width // 3), torch.zeros(len(text))
    kinds = layer.kinds.weight.unflatten(0, (MAX_WORD_LENGTH, -1))
    for first, last in combinations(range(len(text)), 2):
        word = text[first : last + 1]
        if word in WORDS and len(word) <= MAX_WORD_LENGTH:
            index = WORDS.index(word)
            vector = layer.projection(lexicon.vectors[ROWS[index]].float())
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
def test_matches_equal_a_plain_loop_over_each_sentence(lexicon, texts):
    layer = WordMatches(4, 5, word_dropout=0.5).eval()
    sequences = Sequences(torch.tensor([len(text) for text in texts]))
    expected = torch.cat([plain_loop(layer, lexicon, text) for text in texts])
    assert_close(layer(code_points(["".join(texts)])[0], sequences, lexicon), expected)
