"""Subword embeddings: a transformer's table of word pieces, cut down to one language, as features of a word.

The transformer itself is never run. Its table alone knows much about names that no corpus of ours holds.
"""

import math
from itertools import accumulate

import numpy as np

from ..units import code_points

WORD_START = "▁"
_LONGEST_WORD = 48
_UNKNOWN_SCORE = -30.0
_NO_PIECE = -1
_HASH_BASE = 0x2545F4914F6CDD1D
_FILTER_BITS = 20
_FILTER_SHIFT = np.uint64(64 - _FILTER_BITS)
QUANTUM = 1 / 24
"""What one step of the stored 8-bit vectors is worth."""


def pack_pieces(pieces: list[str], scores: list[float], vectors: np.ndarray) -> dict[str, np.ndarray]:
    """The tables that `SubwordEmbeddings` is made from. `scores` are log-probabilities."""
    return {
        "piece_names": np.frombuffer("\n".join(pieces).encode(), dtype=np.uint8),
        "piece_scores": np.array(scores, dtype=np.float32),
        "piece_vectors": np.round(vectors / QUANTUM).clip(-127, 127).astype(np.int8),
    }


def _on_best_path(starts: np.ndarray, stops: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """True for the matches that cover the text with the highest sum of scores. They are sorted by start."""
    best = [0.0] + [-math.inf] * stops[-1]
    last_start = [0] * len(best)
    for start, stop, score in zip(starts.tolist(), stops.tolist(), scores.tolist(), strict=True):
        score += best[start]
        if score > best[stop]:
            best[stop] = score
            last_start[stop] = start
    start_on_path = [-1] * len(best)
    stop = len(best) - 1
    while stop:
        start_on_path[stop] = last_start[stop]
        stop = last_start[stop]
    return np.array(start_on_path)[stops] == starts


class SubwordEmbeddings:
    """Cuts words into pieces, and looks their vectors up.

    A piece is known by a 64-bit hash of its characters, so that a whole batch is searched at once.
    """

    def __init__(self, tables: dict[str, np.ndarray]) -> None:
        names = np.array(tables["piece_names"].tobytes().decode().split("\n"))
        letters = names.view(np.uint32).reshape(len(names), -1)
        self._columns = np.arange(letters.shape[1])
        self._multipliers = np.full(letters.shape[1], _HASH_BASE, dtype=np.uint64).cumprod()
        hashes = self._hash_beginnings(letters)[np.arange(len(names)), np.strings.str_len(names) - 1]
        self._rows = hashes.argsort()
        self._hashes = hashes[self._rows]
        # Nearly every stretch of a word is no piece, which this tells with no search.
        self._filter = np.zeros(1 << _FILTER_BITS, dtype=bool)
        self._filter[(hashes >> _FILTER_SHIFT).view(np.int64)] = True
        self._scores = np.append(tables["piece_scores"].astype(np.float64), _UNKNOWN_SCORE)
        self._vectors = tables["piece_vectors"]

    def _hash_beginnings(self, letters: np.ndarray) -> np.ndarray:
        """letters: (n_rows, longest piece). A cell of the result hashes its row up to that column."""
        return ((letters + np.uint32(1)) * self._multipliers).cumsum(axis=1)

    def _matches(self, text: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The start, stop and row of each piece in the text, by start. Any other character is _NO_PIECE."""
        letters = code_points(text + "\n" * len(self._columns))
        hashes = self._hash_beginnings(letters[np.arange(len(text))[:, None] + self._columns])
        possible = self._filter.take((hashes >> _FILTER_SHIFT).view(np.int64))
        possible[:, 0] = True
        cells = possible.ravel().nonzero()[0]
        wanted = hashes.take(cells)
        places = self._hashes[:-1].searchsorted(wanted)
        rows = np.where(self._hashes[places] == wanted, self._rows[places], _NO_PIECE)
        starts, columns = np.divmod(cells, len(self._columns))
        kept = (rows != _NO_PIECE) | (columns == 0)
        return starts[kept], (starts + columns + 1)[kept], rows[kept]

    def segment(self, words: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the likeliest pieces that spell the words, end to end, and each word's edges there.

        A character in no piece is passed over. WORD_START alone is a piece, so every word has one.
        """
        # No piece has a line break, so none runs from one word into the next.
        texts = [f"{WORD_START}{word[:_LONGEST_WORD]}\n" for word in words]
        starts, stops, rows = self._matches("".join(texts))
        chosen = _on_best_path(starts, stops, self._scores[rows]) & (rows != _NO_PIECE)
        return rows[chosen], starts[chosen].searchsorted(list(accumulate(map(len, texts), initial=0)))

    def look_up(self, words: list[str]) -> np.ndarray:
        """Side by side: a word's first piece, its last, and the sum of all over the root of their number."""
        rows, edges = self.segment(words)
        firsts, counts = edges[:-1], edges[1:] - edges[:-1]
        vectors = self._vectors.take(rows, axis=0)
        found = np.empty((len(words), 3, vectors.shape[1]), dtype=np.float32)
        found[:, 0] = vectors[firsts]
        found[:, 1] = vectors[edges[1:] - 1]
        found[:, 2] = np.add.reduceat(vectors, firsts, dtype=np.int16)
        found[:, 2] /= np.sqrt(counts, dtype=np.float32)[:, None]
        found *= np.float32(QUANTUM)
        return found.reshape(len(words), -1)
