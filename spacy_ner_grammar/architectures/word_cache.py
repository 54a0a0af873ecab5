"""Remembering, for prediction, the part of a network's input that depends on the word alone."""

from collections.abc import Callable

import numpy as np

MAX_WORDS = 32_768


class WordCache:
    """Rows by word key. It is emptied when full, and the common words are soon back.

    Threads can share it with no lock: a call reads each row once, and nothing is changed in place.
    """

    def __init__(self) -> None:
        self._rows: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self._rows)

    def __reduce__(self) -> tuple:
        return WordCache, ()

    def rows(self, keys: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """keys: (n_units,), to (n_units, width). `compute` gives the rows for some of the units."""
        words, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        found = list(map(self._rows.get, words.tolist()))
        if missing := [i for i, row in enumerate(found) if row is None]:
            computed = list(compute(firsts[missing]))
            for i, row in zip(missing, computed, strict=True):
                found[i] = row
            if len(self._rows) + len(missing) > MAX_WORDS:
                self._rows = {}
            self._rows.update(zip(words[missing].tolist(), computed, strict=True))
        return np.array(found)[inverse]
