"""A Doc as a network sees it: units, sentences, and windows of bounded length."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from spacy.attrs import IDX, IS_SPACE, LENGTH, SENT_START
from spacy.tokens import Doc

WINDOW_CONTEXTS = 8
"""A window's length, as a multiple of the context that the network needs on each side."""


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)


class Units:
    """A Doc's tokens, or their characters, without whitespace: so no entity starts or ends with any.

    `tokens`, `starts` and `ends` give each unit's token index and character offsets.
    """

    def __init__(self, doc: Doc, *, characters: bool) -> None:
        self.doc = doc
        offsets, lengths, blank, first = doc.to_array([IDX, LENGTH, IS_SPACE, SENT_START]).view(np.int64).T
        if characters:
            self.starts = np.flatnonzero(~np.strings.isspace(code_points(self.text).view("U1")))
            self.ends = self.starts + 1
            self.tokens = np.searchsorted(offsets, self.starts, side="right") - 1
        else:
            self.tokens = np.flatnonzero(blank == 0)
            self.starts = offsets[self.tokens]
            self.ends = self.starts + lengths[self.tokens]
        self._breaks = {0, len(self), *np.searchsorted(self.tokens, np.flatnonzero(first == 1)).tolist()}

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def text(self) -> str:
        return self.doc.text

    @cached_property
    def _edges(self) -> tuple[list[int], list[int]]:
        return self.starts.tolist(), self.ends.tolist()

    def touching(self, start: int, end: int) -> range:
        """The units that overlap these characters."""
        starts, ends = self._edges
        return range(bisect_left(ends, start + 1), bisect_left(starts, end))

    def exactly(self, start: int, end: int) -> range | None:
        """The units that make up these characters, or None if an edge falls inside a unit."""
        found = self.touching(start, end)
        starts, ends = self._edges
        return found if found and starts[found[0]] >= start and ends[found[-1]] <= end else None

    def offsets(self, first: int, last: int) -> tuple[int, int]:
        return self._edges[0][first], self._edges[1][last]

    def keep_together(self, start: int, end: int) -> None:
        """Ignore sentence breaks among the units from start to end."""
        self._breaks.difference_update(range(start + 1, end))

    def sentences(self) -> Iterable[tuple[int, int]]:
        return pairwise(sorted(self._breaks))


class Window(NamedTuple):
    """The network reads `read`, and its outputs are used for `keep`. Both count the Doc's units."""

    doc: int
    read: range
    keep: range


def split_windows(docs: list[Units], context: int) -> Iterator[Window]:
    """A window for each sentence; for a long one, overlapping windows whose kept parts tile it."""
    for index, units in enumerate(docs):
        for start, end in units.sentences():
            whole = end - start <= WINDOW_CONTEXTS * context
            n_parts = 1 if whole else -((start - end) // ((WINDOW_CONTEXTS - 2) * context))
            for first, stop in pairwise(start + (end - start) * i // n_parts for i in range(n_parts + 1)):
                read = range(max(start, first - context), min(end, stop + context))
                yield Window(index, read, range(first, stop))


def batch_windows(windows: Iterable[Window], max_units: int) -> Iterator[list[Window]]:
    """Batches of like length, each within `max_units` once padded, or of a single window."""
    batch: list[Window] = []
    for window in sorted(windows, key=lambda window: len(window.read)):
        if batch and (len(batch) + 1) * len(window.read) > max_units:
            yield batch
            batch = []
        batch.append(window)
    if batch:
        yield batch


Rows = dict[str, np.ndarray]
"""Named arrays with one row a unit."""


def gather_rows(docs: list[Rows], windows: list[Window]) -> Rows:
    """The windows' rows, end to end."""
    return {
        name: np.concatenate([docs[w.doc][name][w.read.start : w.read.stop] for w in windows])
        for name in docs[windows[0].doc]
    }
