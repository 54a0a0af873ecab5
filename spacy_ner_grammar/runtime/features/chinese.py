"""The features of Chinese characters or words, from a lexicon."""

from dataclasses import dataclass

import numpy as np
from spacy.attrs import ORTH

from ..arrays import Batch, Words
from ..units import Units
from .hashing import N_CHARACTER_ROWS, hash_rows
from .lexicon import MAX_WORD_LENGTH, Lexicon, prefix_keys
from .reader import places_in_sequences


def fold(characters: np.ndarray) -> np.ndarray:
    """Full-width letters, digits and punctuation as their ASCII twins, one for one."""
    characters = characters.astype(np.int64)
    return np.where((characters >= 0xFF01) & (characters <= 0xFF5E), characters - 0xFEE0, characters)


@dataclass(frozen=True)
class ChineseSettings:
    characters: bool
    """Whether the units are characters, and not words."""
    spelling: bool
    """Whether to give a character a learned embedding, or a word its characters' vectors."""


class ChineseFeatures:
    """Without a lexicon among the `tables`, there are no vectors."""

    def __init__(self, settings: ChineseSettings, tables: dict[str, np.ndarray]) -> None:
        self.settings = settings
        self.characters = settings.characters
        self.lexicon = Lexicon(tables) if "lexicon_keys" in tables else None

    def keys(self, units: Units, rows: np.ndarray) -> np.ndarray:
        return fold(units.code_points[rows]) if self.characters else units.column(ORTH, rows)

    def _spell(self, units: Units, rows: np.ndarray) -> np.ndarray:
        keys = self.keys(units, rows)
        if self.characters:
            return keys[:, None]
        strings = units.docs[0].vocab.strings
        words = np.array([strings[key] for key in keys.view(np.uint64).tolist()], dtype=f"U{MAX_WORD_LENGTH}")
        return fold(words.view(np.uint32).reshape(len(words), -1))

    def read(self, units: Units, rows: np.ndarray) -> Words[np.ndarray]:
        characters = self._spell(units, rows)
        features: Words[np.ndarray] = Words()
        if self.lexicon:
            features.vectors = self.lexicon.look_up(prefix_keys(characters)[:, -1])
        if self.settings.spelling and self.characters:
            features.attributes = hash_rows(characters, N_CHARACTER_ROWS)
        elif self.settings.spelling and self.lexicon:
            features.spelling = self.lexicon.look_up(characters)
            features.spelled = characters != 0
        return features


class MatchFeatures:
    """The lexicon's words that run through each character."""

    attributes = ()

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon

    def check(self, units: Units) -> None:
        """Any text will do."""

    def add_to(self, batch: Batch[np.ndarray], units: Units, rows: np.ndarray) -> None:
        _, remaining = places_in_sequences(batch)
        matches = self._lexicon.matches(fold(units.code_points[rows]), remaining)
        batch.match_vectors, batch.match_kinds, batch.match_places = matches
