"""All of one model's features together: from Docs to units, and from windows of units to a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from spacy.tokens import Doc

from ..arrays import Batch, Words
from ..units import Units
from ..windows import Window, Windowing, read_units
from .word_cache import WordCache

# Their spelling takes 30 KB a word on its way through the network.
_WORDS_AT_ONCE = 256
_FEW_UNITS = 512

Project = Callable[[Words[np.ndarray]], np.ndarray]


class OwnFeatures(Protocol):
    """The features that depend on a unit alone, and can be cached."""

    characters: bool

    def keys(self, units: Units, rows: np.ndarray) -> np.ndarray: ...

    def read(self, units: Units, rows: np.ndarray) -> Words[np.ndarray]: ...


class ContextFeatures(Protocol):
    """The features that depend on a unit's place. `attributes` are the token attributes that they read."""

    @property
    def attributes(self) -> Sequence[int]: ...

    def check(self, units: Units) -> None: ...

    def add_to(self, batch: Batch[np.ndarray], units: Units, rows: np.ndarray) -> None: ...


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
    windowing: Windowing
    own: OwnFeatures
    context: ContextFeatures | None = None
    reads_words: bool = True
    """False for a network that has only an encoder's output to go by."""
    cache: WordCache = field(default_factory=WordCache)

    def units(self, docs: Sequence[Doc]) -> Units:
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
