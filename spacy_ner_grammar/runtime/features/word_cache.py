"""Remembering, for prediction, the part of a network's input that depends on the word alone."""

import mmap
from collections.abc import Callable
from itertools import count, islice, repeat

import numpy as np

MAX_WORDS = 32_768


class _Table:
    """Threads share it with no lock: a row is claimed, written, only then listed, and never changed."""

    def __init__(self, like: np.ndarray, n_words: int) -> None:
        # Mapped memory goes back to the system with the table, where the heap would be left in fragments.
        memory = mmap.mmap(-1, n_words * like.nbytes, access=mmap.ACCESS_COPY)
        self.rows = np.frombuffer(memory, like.dtype).reshape(n_words, -1)
        self.places: dict[int, int] = {}
        self._claimed = count()

    def add(self, words: list[int], rows: np.ndarray) -> bool:
        """Whether there was room."""
        places = list(islice(self._claimed, len(words)))
        if places[-1] >= len(self.rows):
            return False
        self.rows[places] = rows
        self.places.update(zip(words, places, strict=True))
        return True

    def first_words(self, n_words: int) -> "_Table":
        """A new table that has only this many of the words that came first."""
        table = _Table(self.rows[0], len(self.rows))
        kept = {word: place for word, place in self.places.copy().items() if place < n_words}
        if kept:
            table.add(list(kept), self.rows[list(kept.values())])
        return table


class WordCache:
    """Rows by word key. When full, it keeps the half that came first, which has the common words."""

    def __init__(self, max_words: int = MAX_WORDS) -> None:
        self.max_words = max_words
        self._table: _Table | None = None

    def __len__(self) -> int:
        return len(self._table.places) if self._table else 0

    def __reduce__(self) -> tuple:
        return WordCache, (self.max_words,)

    def rows(self, keys: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """keys: (n_units,), to (n_units, width). `compute` gives the rows for some of the units."""
        table = self._table
        known = table.places if table else {}
        places = np.fromiter(map(known.get, keys.tolist(), repeat(-1)), np.int64, len(keys))
        missing = (places < 0).nonzero()[0]
        if table and not len(missing):
            return table.rows.take(places, axis=0)
        missing_words = keys[missing].tolist()
        one_unit = dict(zip(missing_words, missing.tolist(), strict=True))
        new_words = list(one_unit)
        computed = compute(np.array(list(one_unit.values())))
        order = dict(zip(new_words, count()))
        new_rows = computed.take([order[word] for word in missing_words], axis=0)
        if not (table and table.add(new_words, computed)):
            n_kept = min(self.max_words // 2, self.max_words - len(new_words))
            new_table = table.first_words(n_kept) if table else _Table(computed[0], self.max_words)
            new_table.add(new_words, computed)
            self._table = new_table
        if not table:
            return new_rows
        found = table.rows.take(places, axis=0, mode="clip")
        found[missing] = new_rows
        return found
