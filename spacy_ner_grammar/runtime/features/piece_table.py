"""A transformer's table of word pieces, cut down to one language, as fixed features of a word.

The transformer itself is never run. Its table alone knows much about names that no corpus of ours holds.
"""

import math

import numpy as np

WORD_START = "▁"
LONGEST_PIECE = 16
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
    def __init__(self, tables: dict[str, np.ndarray]) -> None:
        names = tables["piece_names"].tobytes().decode().split("\n")
        self._vectors = tables["piece_vectors"]
        self._scores = tables["piece_scores"].tolist()
        # What only begins a piece is listed as -1, so that a search can stop at anything that is not listed.
        self._rows = {name[:length]: -1 for name in names for length in range(1, len(name))}
        self._rows.update((name, row) for row, name in enumerate(names))

    def segment(self, word: str) -> list[int]:
        """The rows of the likeliest pieces that spell the word. A character in no piece is passed over."""
        text = WORD_START + word[:_LONGEST_WORD]
        rows, scores = self._rows, self._scores
        best = [0.0] + [-math.inf] * len(text)
        came_from = [(0, -1)] * (len(text) + 1)  # The start and the row of the last piece.
        for start in range(len(text)):
            so_far = best[start]
            if so_far + _UNKNOWN_SCORE > best[start + 1]:
                best[start + 1] = so_far + _UNKNOWN_SCORE
                came_from[start + 1] = start, -1
            for stop in range(start + 1, len(text) + 1):
                row = rows.get(text[start:stop])
                if row is None:
                    break
                if row >= 0 and so_far + scores[row] > best[stop]:
                    best[stop] = so_far + scores[row]
                    came_from[stop] = start, row
        found, stop = [], len(text)
        while stop:
            stop, row = came_from[stop]
            if row >= 0:
                found.append(row)
        return found[::-1]

    def look_up(self, words: list[str]) -> np.ndarray:
        """Side by side: a word's first piece, its last, and the sum of all over the root of their number."""
        # Row 0 is WORD_START alone.
        segmented = [self.segment(word) or [0] for word in words]
        counts = np.array([len(rows) for rows in segmented])
        ends = counts.cumsum()
        vectors = self._vectors[[row for rows in segmented for row in rows]] * np.float32(QUANTUM)
        sums = np.add.reduceat(vectors, ends - counts) / np.sqrt(counts, dtype=np.float32)[:, None]
        return np.hstack([vectors[ends - counts], vectors[ends - 1], sums])
