"""A Doc as a network sees it: units, sentences, and windows of bounded length."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
from spacy.attrs import ENT_IOB, IDX, IS_SPACE, LENGTH, SENT_START
from spacy.tokens import Doc

BEGIN = 3
"""The ENT_IOB of an entity's first token, and of a blocked one."""
WINDOW_CONTEXTS = 8
"""A window's length, as a multiple of the context that the network needs on each side."""


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)


class Units:
    """A Doc's tokens, or their characters, without whitespace: so no entity starts or ends with any.

    `tokens`, `starts` and `ends` give each unit's token index and character offsets.
    """

    def __init__(self, doc: Doc, *, characters: bool) -> None:
        self.doc, self._characters = doc, characters
        self._columns = doc.to_array([IDX, LENGTH, IS_SPACE, SENT_START, ENT_IOB]).view(np.int64).T
        if characters:
            self.tokens = self._columns[0].searchsorted(self.starts, side="right") - 1
        else:
            self.tokens = (self._columns[2] == 0).nonzero()[0]
        self._breaks = {
            0,
            len(self),
            *self.tokens.searchsorted((self._columns[3] == 1).nonzero()[0]).tolist(),
        }

    @cached_property
    def starts(self) -> np.ndarray:
        if self._characters:
            return (~np.strings.isspace(code_points(self.text).view("U1"))).nonzero()[0]
        return self._columns[0][self.tokens]

    @cached_property
    def ends(self) -> np.ndarray:
        return self.starts + (1 if self._characters else self._columns[1][self.tokens])

    @property
    def had_entities(self) -> bool:
        """Whether the Doc came with an entity or a blocked token."""
        return BEGIN in self._columns[4].tolist()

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


def tile(items: range, longest: int, context: int) -> Iterator[tuple[range, range]]:
    """Overlapping parts of at most `longest` items to read, each with the part of it to keep.

    The kept parts tile the items, and have `context` more on either side, where there are any.
    """
    if len(items) <= longest:
        yield items, items
        return
    n_parts = ceil(len(items) / (longest - 2 * context))
    edges = [items.start + len(items) * i // n_parts for i in range(n_parts + 1)]
    for start, stop in pairwise(edges):
        yield range(max(items.start, start - context), min(items.stop, stop + context)), range(start, stop)


def split_windows(docs: list[Units], context: int) -> Iterator[Window]:
    """A window for each sentence; for a long one, overlapping windows whose kept parts tile it."""
    for index, units in enumerate(docs):
        for start, end in units.sentences():
            for read, keep in tile(range(start, end), WINDOW_CONTEXTS * context, context):
                yield Window(index, read, keep)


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


def first_rows(docs: list[Units]) -> list[int]:
    """Where each Doc begins when their units lie end to end, and last, where they all end."""
    return list(accumulate(map(len, docs), initial=0))


def read_columns(docs: list[Units], attributes: list) -> np.ndarray:
    """The token attributes of all the Docs' units, (n_units, n_attributes)."""
    arrays = ((units.doc.to_array(attributes), units.tokens) for units in docs)
    return np.concatenate([array if len(array) == len(tokens) else array[tokens] for array, tokens in arrays])


def _runs(starts: list[int], lengths: list[int]) -> np.ndarray | slice:
    """An index of `lengths[i]` rows from `starts[i]`, for each i in turn."""
    if len(starts) == 1:
        return slice(starts[0], starts[0] + lengths[0])
    ends = np.cumsum(lengths)
    return np.arange(ends[-1]) + np.repeat(starts - ends + lengths, lengths)


def gather_rows(rows: Rows, firsts: list[int], windows: list[Window]) -> Rows:
    """From the rows of all the Docs, those that the windows read."""
    index = _runs([firsts[w.doc] + w.read.start for w in windows], [len(w.read) for w in windows])
    return {name: array[index] for name, array in rows.items()}


def kept_rows(firsts: list[int], windows: list[Window]) -> tuple[np.ndarray | slice, np.ndarray | slice]:
    """Which of a batch's output rows are kept, and their places among the rows of all the Docs."""
    lengths, read = [len(w.keep) for w in windows], accumulate((len(w.read) for w in windows), initial=0)
    within = [row + w.keep.start - w.read.start for w, row in zip(windows, read, strict=False)]
    return _runs(within, lengths), _runs([firsts[w.doc] + w.keep.start for w in windows], lengths)
