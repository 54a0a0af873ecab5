import numpy as np
import pytest
import spacy

from spacy_ner_grammar.models.words import word_settings
from spacy_ner_grammar.runtime.features.words import WordFeatures

TABLE = {"bergen": [9, 0, 0], "avisen": [0, 2, 0], "en": [0, 0, 1]}


@pytest.mark.parametrize(
    ("word", "parts", "direction", "mark"),
    [
        ("avisen", True, [0, 1, 0], [0]),
        ("Bergen", True, [1, 0, 0], [0]),
        ("Bergensavisen", True, [1, 2, 0], [1]),
        ("xyz", True, [0, 0, 0], [1]),
        ("Bergensavisen", False, [0, 0, 0], []),
    ],
)
def test_an_unknown_word_takes_the_vectors_of_its_longest_known_ends(word, parts, direction, mark):
    vocab = spacy.vocab.Vocab(lex_attr_getters={spacy.attrs.LOWER: str.lower})
    for known, vector in TABLE.items():
        vocab.set_vector(known, np.array(vector, dtype="float32"))
    features = WordFeatures(word_settings(parts=parts), {"vector_width": 3 + parts}, {})
    (found,) = features.of_words([word], vocab).vectors
    scale = np.sqrt(np.mean(np.square(direction))) or 1
    assert found.tolist() == pytest.approx([*(np.array(direction) / scale), *mark], abs=1e-5)
