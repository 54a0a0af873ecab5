"""All of one model's features together: from Docs to units, and from windows of units to a batch.

For prediction, the part of a network's input that depends on the word alone is kept in a cache.
"""

import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count, islice, repeat
from typing import Protocol

import numpy as np
from spacy.tokens import Doc

from ..arrays import Batch, Words
from ..units import Units, Window, Windowing, read_units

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

    def start_with(self, keys: np.ndarray, rows: np.ndarray) -> None:
        """Hold these words and no others. keys: (n_words,). rows: (n_words, width)."""
        table = _Table(rows[0], self.max_words)
        table.add(keys.tolist(), rows)
        self._table = table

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


# Their spelling takes 30 KB a word on its way through the network.
_WORDS_AT_ONCE = 256
_FEW_UNITS = 512

Project = Callable[[Words[np.ndarray]], np.ndarray]


class OwnFeatures(Protocol):
    """The features that depend on a unit alone, and can be cached."""

    characters: bool

    def keys(self, units: Units, rows: np.ndarray) -> np.ndarray:
        """A number for each of these units, the same wherever their features are."""

    def read(self, units: Units, rows: np.ndarray) -> Words[np.ndarray]:
        """The features of these units."""


class ContextFeatures(Protocol):
    """The features that depend on a unit's place."""

    @property
    def attributes(self) -> Sequence[int]:
        """The token attributes that they read."""

    def check(self, units: Units) -> None:
        """Refuse units that lack the annotation to be read."""

    def add_to(self, batch: Batch[np.ndarray], units: Units, rows: np.ndarray) -> None:
        """Give the batch the features of these units."""


def padded_layout(lengths: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The `mask` and the `slots` of a batch of sequences."""
    mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
    return mask, mask.ravel().nonzero()[0]


def places_in_sequences(batch: Batch[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """For each unit, how many units come before it in its sequence, and how many after."""
    sequence, position = np.divmod(batch.slots, batch.mask.shape[1])
    return position, batch.mask.sum(axis=1)[sequence] - 1 - position


@dataclass
class FeatureReader:
    """Turns Docs into a network's input: the features of each unit alone, and those of its context."""

    windowing: Windowing
    own: OwnFeatures
    context: ContextFeatures | None = None
    reads_words: bool = True
    """False for a network that has only an encoder's output to go by."""
    cache: WordCache = field(default_factory=WordCache)

    def units(self, docs: Sequence[Doc]) -> Units:
        """The Docs' units, once it is clear that they have the annotation that the features read."""
        attributes = self.context.attributes if self.context else ()
        units = Units(docs, characters=self.own.characters, attributes=attributes)
        if self.context and len(units):
            self.context.check(units)
        return units

    def project_new(self, units: Units, rows: np.ndarray, project: Project) -> np.ndarray:
        """The cache's rows for units whose words it lacks."""
        parts = [rows[start : start + _WORDS_AT_ONCE] for start in range(0, len(rows), _WORDS_AT_ONCE)]
        return np.concatenate([project(self.own.read(units, part)) for part in parts])

    def cache_words(self, units: Units, project: Project) -> None:
        """Compute the new words of all the units together, which costs less than a batch at a time."""
        if self.reads_words and len(units) > _FEW_UNITS:
            rows = np.arange(min(len(units), self.cache.max_words // 4))
            keys, firsts = np.unique(self.own.keys(units, rows), return_index=True)
            self.cache.rows(keys, lambda new: self.project_new(units, firsts[new], project))

    def batch(
        self,
        units: Units,
        windows: list[Window],
        project: Project | None = None,
    ) -> Batch[np.ndarray]:
        """For training; or with `project`, the network's first step, for prediction from cached words."""
        rows = read_units(windows)
        batch = Batch(*padded_layout([len(window.read) for window in windows]))
        if self.reads_words and project:
            keys = self.own.keys(units, rows)
            batch.projected = self.cache.rows(keys, lambda new: self.project_new(units, rows[new], project))
        elif self.reads_words:
            _, distinct, batch.word = np.unique(
                self.own.keys(units, rows), return_index=True, return_inverse=True
            )
            batch.words = self.own.read(units, rows[distinct])
        if self.windowing.whole_documents:
            batch.line_breaks = units.line_breaks[rows]
        if self.context:
            self.context.add_to(batch, units, rows)
        return batch
