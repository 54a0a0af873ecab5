"""A transformer's table of word pieces, cut down to one language, as fixed features of a word.

The transformer itself is never run. Its table alone knows much about names that no corpus of ours holds.
"""

import math
from itertools import count

import numpy as np

WORD_START = "▁"
_LONGEST_WORD = 48
_UNKNOWN_SCORE = -30.0
QUANTUM = 1 / 24
"""What one step of the stored 8-bit vectors is worth."""


def pack_pieces(pieces: list[str], scores: list[float], vectors: np.ndarray) -> dict[str, np.ndarray]:
    """The tables that `PieceTable` is made from. `scores` are log-probabilities."""
    return {
        "piece_names": np.frombuffer("\n".join(pieces).encode(), dtype=np.uint8),
        "piece_scores": np.array(scores, dtype=np.float32),
        "piece_vectors": np.round(vectors / QUANTUM).clip(-127, 127).astype(np.int8),
    }


class PieceTable:
    """The pieces form a trie. A piece's node is its row, and what only begins a piece has a later node."""

    def __init__(self, tables: dict[str, np.ndarray]) -> None:
        names = tables["piece_names"].tobytes().decode().split("\n")
        self._vectors = tables["piece_vectors"]
        self._lengths = list(map(len, names))
        nodes = {name: row for row, name in enumerate(names)}
        beginnings = {name[:length] for name in names for length in range(len(name))}
        nodes.update(zip(beginnings.difference(nodes), count(len(names))))
        self._root = nodes.pop("")
        n_nodes = len(names) + len(beginnings)
        self._scores = tables["piece_scores"].tolist() + [-math.inf] * len(beginnings)
        nothing: dict[str, int] = {}
        self._following = [nothing] * n_nodes
        for name, node in nodes.items():
            parent = nodes.get(name[:-1], self._root)
            if self._following[parent] is nothing:
                self._following[parent] = {}
            self._following[parent][name[-1]] = node

    def segment(self, word: str) -> list[int]:
        """The rows of the likeliest pieces that spell the word. A character in no piece is passed over."""
        text = WORD_START + word[:_LONGEST_WORD]
        following, scores = self._following, self._scores
        best = [0.0] + [-math.inf] * len(text)
        last_piece = [-1] * len(best)
        for start in range(len(text)):
            so_far = best[start]
            if so_far + _UNKNOWN_SCORE > best[start + 1]:
                best[start + 1] = so_far + _UNKNOWN_SCORE
                last_piece[start + 1] = -1
            node, stop = self._root, start
            for character in text[start:]:
                node = following[node].get(character, -1)
                if node < 0:
                    break
                stop += 1
                score = so_far + scores[node]
                if score > best[stop]:
                    best[stop] = score
                    last_piece[stop] = node
        found, stop = [], len(text)
        while stop:
            row = last_piece[stop]
            if row >= 0:
                found.append(row)
            stop -= self._lengths[row] if row >= 0 else 1
        return found[::-1]

    def look_up(self, words: list[str]) -> np.ndarray:
        """Side by side: a word's first piece, its last, and the sum of all over the root of their number."""
        # Row 0 is WORD_START alone.
        segmented = [self.segment(word) or [0] for word in words]
        counts = np.array([len(rows) for rows in segmented])
        ends = counts.cumsum()
        vectors = self._vectors[[row for rows in segmented for row in rows]] * np.float32(QUANTUM)
        sums = np.add.reduceat(vectors, ends - counts) / np.sqrt(counts, dtype=np.float32)[:, None]
        return np.concatenate([vectors[ends - counts], vectors[ends - 1], sums], axis=1)
