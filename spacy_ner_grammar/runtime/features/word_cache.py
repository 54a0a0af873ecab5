"""Remembering, for prediction, the part of a network's input that depends on the word alone."""

import mmap
from collections.abc import Callable
from itertools import count, islice

import numpy as np

MAX_WORDS = 32_768


class _Table:
    """Threads share it with no lock: a row is claimed, written, only then listed, and never changed."""

    def __init__(self, like: np.ndarray) -> None:
        # Mapped memory goes back to the system with the table, where the heap would be left in fragments.
        memory = mmap.mmap(-1, MAX_WORDS * like.nbytes, access=mmap.ACCESS_COPY)
        self.rows = np.frombuffer(memory, like.dtype).reshape(MAX_WORDS, -1)
        self.places: dict[int, int] = {}
        self._claimed = count()

    def add(self, words: np.ndarray, rows: np.ndarray) -> bool:
        """Whether there was room."""
        places = list(islice(self._claimed, len(words)))
        if places[-1] >= len(self.rows):
            return False
        self.rows[places] = rows
        self.places.update(zip(words.tolist(), places, strict=True))
        return True


class WordCache:
    """Rows by word key. It starts again when full, and the common words are soon back."""

    def __init__(self) -> None:
        self._table: _Table | None = None

    def __len__(self) -> int:
        return len(self._table.places) if self._table else 0

    def __reduce__(self) -> tuple:
        return WordCache, ()

    def rows(self, keys: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """keys: (n_units,), to (n_units, width). `compute` gives the rows for some of the units."""
        words, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        table = self._table
        known = table.places if table else {}
        places = np.array([known.get(word, -1) for word in words.tolist()])
        if table and places.min() >= 0:
            return table.rows[places[inverse]]
        missing = places < 0
        computed = compute(firsts[missing])
        found = table.rows[places.clip(0)] if table else computed
        found[missing] = computed
        if not (table and table.add(words[missing], computed)):
            self._table = table = _Table(computed[0])
            table.add(words[missing], computed)
        return found[inverse]
