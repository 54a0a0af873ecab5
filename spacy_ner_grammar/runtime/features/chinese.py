"""The features of Chinese characters or words, from a lexicon of pretrained words saved with the model."""

from dataclasses import dataclass

import numpy as np
from spacy.attrs import ORTH

from ..arrays import N_CHARACTER_ROWS, Batch, Words, hash_rows
from ..units import Units, visible
from .reader import places_in_sequences

MAX_WORD_LENGTH = 8
N_RANKS = 24
_BASE = 0x100000001B3  # Saved keys depend on it.
_FILTER_BITS = 22
_MIXER = 0x2545F4914F6CDD1D


def prefix_keys(characters: np.ndarray) -> np.ndarray:
    """A key for each prefix of characters: (..., length), code points as int64 padded with zeros."""
    keys = characters.copy()
    for i in range(1, characters.shape[-1]):
        shorter, last = keys[..., i - 1], characters[..., i]
        keys[..., i] = np.where(last != 0, shorter * _BASE + last, shorter)
    return keys


def pack_lexicon(words: np.ndarray, rows: np.ndarray, vectors: np.ndarray) -> dict[str, np.ndarray]:
    """The tables that `Lexicon` is made from.

    words: (n_words, length) code points, commonest first. rows: (n_words,), into the vectors.
    """
    keys = prefix_keys(words)[:, -1]
    order = keys.argsort(kind="stable")
    return {
        "lexicon_keys": keys[order],
        "lexicon_rows": rows[order].astype(np.int32),
        "lexicon_ranks": np.log2(order + 1).clip(max=N_RANKS - 1).astype(np.uint8),
        "lexicon_vectors": (vectors / np.sqrt(np.square(vectors).mean())).astype(np.float16),
    }


def _filter_places(keys: np.ndarray) -> np.ndarray:
    return (keys * _MIXER >> (64 - _FILTER_BITS)) & ((1 << _FILTER_BITS) - 1)


class Lexicon:
    """Fixed vectors, found by the hash of a word's characters."""

    def __init__(self, tables: dict[str, np.ndarray]) -> None:
        self._keys = tables["lexicon_keys"]
        self._rows = tables["lexicon_rows"]
        self._ranks = tables["lexicon_ranks"]
        self._vectors = tables["lexicon_vectors"]
        # Few runs of characters are words, and this rules out most others with no search.
        self._may_hold = np.zeros(1 << _FILTER_BITS, dtype=bool)
        self._may_hold[_filter_places(self._keys)] = True

    def _find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For keys: (...,), their entries and whether they are in the table at all."""
        entries = self._keys.searchsorted(keys).clip(max=len(self._keys) - 1)
        return entries, self._keys[entries] == keys

    def _vector(self, entries: np.ndarray) -> np.ndarray:
        return self._vectors[self._rows[entries]].astype(np.float32)

    def look_up(self, keys: np.ndarray) -> np.ndarray:
        """keys: (...,) to (..., width), zero for unknown words."""
        entries, found = self._find(keys)
        return self._vector(entries) * found[..., None]

    def matches(self, characters: np.ndarray, remaining: np.ndarray) -> tuple[np.ndarray, ...]:
        """Every word of two characters or more in the text, as the `match_` fields of a `Batch`.

        characters: (n_units,) code points. remaining: (n_units,), how many follow each in its sequence.
        """
        offsets = np.arange(MAX_WORD_LENGTH)
        following = characters.take(np.arange(len(characters))[:, None] + offsets, mode="clip")
        first, last = ((offsets > 0) & (offsets <= remaining[:, None])).nonzero()
        keys = prefix_keys(following)[first, last]
        possible = self._may_hold[_filter_places(keys)].nonzero()[0]
        entries, found = self._find(keys[possible])
        entries, first, last = entries[found], first[possible[found]], last[possible[found]]
        match, offset = (offsets <= last[:, None]).nonzero()
        role = (offset > 0).astype(np.int64) + (offset == last[match])
        places = np.stack([match, 3 * (first[match] + offset) + role], axis=1)
        return self._vector(entries), last * N_RANKS + self._ranks[entries], places


def fold(characters: np.ndarray) -> np.ndarray:
    """Full-width letters, digits and punctuation as their ASCII twins, one for one."""
    characters = characters.astype(np.int64)
    return np.where((characters >= 0xFF01) & (characters <= 0xFF5E), characters - 0xFEE0, characters)


@dataclass(frozen=True)
class ChineseSettings:
    """Which features `ChineseFeatures` gives."""

    characters: bool
    """Whether the units are characters, and not words."""
    spelling: bool
    """Whether to give a character a learned embedding, or a word its characters' vectors."""


class ChineseFeatures:
    """The features of a character or word alone. Without a lexicon among the `tables`, it has no vector."""

    def __init__(self, settings: ChineseSettings, tables: dict[str, np.ndarray]) -> None:
        self.settings = settings
        self.characters = settings.characters
        self.lexicon = Lexicon(tables) if "lexicon_keys" in tables else None

    def keys(self, units: Units, rows: np.ndarray) -> np.ndarray:
        """A number for each of these units, the same wherever their features are."""
        return fold(units.code_points[rows]) if self.characters else units.column(ORTH, rows)

    def _spell(self, units: Units, rows: np.ndarray) -> np.ndarray:
        keys = self.keys(units, rows)
        if self.characters:
            return keys[:, None]
        strings = units.docs[0].vocab.strings
        words = np.array(
            [visible(strings[key]) for key in keys.view(np.uint64).tolist()], f"U{MAX_WORD_LENGTH}"
        )
        return fold(words.view(np.uint32).reshape(len(words), -1))

    def read(self, units: Units, rows: np.ndarray) -> Words[np.ndarray]:
        """The features of these units."""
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
        """Give the batch the matches among these units."""
        _, remaining = places_in_sequences(batch)
        matches = self._lexicon.matches(fold(units.code_points[rows]), remaining)
        batch.match_vectors, batch.match_kinds, batch.match_places = matches
