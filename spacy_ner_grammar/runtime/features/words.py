"""The features of a word: its pretrained vectors, hashed attributes and spelling."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from spacy.attrs import ORTH
from spacy.vocab import Vocab

from ..arrays import Words
from ..units import Units
from .hashing import N_LETTER_ROWS, hash_rows
from .piece_table import PieceTable
from .vectors import WordVectors

ATTRIBUTES = ("ORTH", "LOWER", "PREFIX", "SUFFIX", "SHAPE")
_SPELLING_ENDS = 7
_LONGEST_ACRONYM = 4


@dataclass(frozen=True)
class WordSettings:
    """The arguments of `spacy_ner_grammar.Words.v2`."""

    vectors: bool | None
    parts: bool
    lowercase: bool
    normalise: bool
    attributes: tuple[str, ...]
    attribute_width: int
    n_rows: int
    character_width: int
    word_dropout: float
    pieces: str | None
    piece_width: int
    n_pieces: int


def spell(words: Iterable[str]) -> np.ndarray:
    """Code points padded with zeros, (n_words, length). A long word keeps its two ends."""
    n = _SPELLING_ENDS
    short = np.array([word if len(word) <= 2 * n else word[:n] + word[-n:] for word in words])
    return short.view(np.uint32).reshape(len(short), -1).astype(np.int64)


def usual_case(word: str) -> str:
    """A word in capitals as a name is usually written, unless it is short enough to be an acronym."""
    return word.title() if len(word) > _LONGEST_ACRONYM and word.isupper() else word


class WordFeatures:
    """`sizes` and `tables` are what the model took from its training data."""

    characters = False

    def __init__(self, settings: WordSettings, sizes: dict[str, int], tables: dict[str, np.ndarray]) -> None:
        self.settings = settings
        self.sizes = sizes
        self._own_vectors = WordVectors.from_tables(tables) if "vector_keys" in tables else None
        self._piece_table = PieceTable(tables) if sizes.get("piece_width") else None
        lowered = {"ORTH": "LOWER"} if settings.lowercase else {}
        self._attributes = [lowered.get(name, name).lower() for name in settings.attributes]

    def keys(self, units: Units, rows: np.ndarray) -> np.ndarray:
        """A number for each of these units, the same wherever their features are."""
        return units.column(ORTH, rows)

    def read(self, units: Units, rows: np.ndarray) -> Words[np.ndarray]:
        vocab = units.docs[0].vocab
        words = [vocab.strings[key] for key in self.keys(units, rows).view(np.uint64).tolist()]
        return self.of_words(words, vocab)

    def of_words(self, words: list[str], vocab: Vocab) -> Words[np.ndarray]:
        settings = self.settings
        features: Words[np.ndarray] = Words()
        if settings.normalise:
            words = [unicodedata.normalize("NFC", word) for word in words]
        lexemes = [vocab[word] for word in words]
        if settings.lowercase:
            words = [lexeme.lower_ for lexeme in lexemes]
        if self._attributes:
            values = list(map(attrgetter(*self._attributes), lexemes))
            # The attributes share one table, so each is told apart by its number.
            keys = np.array(values, dtype=np.uint64).view(np.int64).reshape(len(words), -1)
            keys += np.arange(len(self._attributes))
            features.attributes = hash_rows(keys, settings.n_rows)
        if settings.character_width:
            letters = spell(words)
            features.spelling = hash_rows(letters, N_LETTER_ROWS)
            features.spelled = letters != 0
        if self.sizes["vector_width"]:
            vectors = self._own_vectors or WordVectors.of(vocab.vectors, self.sizes.get("n_vectors"))
            forms = [self._forms(word, lexeme.lower_) for word, lexeme in zip(words, lexemes, strict=True)]
            features.vectors = vectors.look_up(forms, parts=settings.parts)
        if self._piece_table:
            features.pieces = self._piece_table.look_up([usual_case(word) for word in words])
        return features

    def _forms(self, word: str, lower: str) -> tuple[str, ...]:
        """The forms to look for in the table of vectors, in order."""
        forms = (word,) if word == lower else (word, lower)
        return (*forms, word.title()) if self.settings.normalise else forms
