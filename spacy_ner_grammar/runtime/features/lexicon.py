"""A table of pretrained words that is saved with the model, and its matches in running text."""

import numpy as np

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
