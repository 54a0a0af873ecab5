"""Cutting units into the windows that a network reads, in training, evaluation and prediction alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from .arrays import Scores
from .units import Units


class Window(NamedTuple):
    """The network reads the units `read`, and its scores are used for `keep`."""

    read: range
    keep: range


def tile(items: range, longest: int, context: int) -> Iterator[Window]:
    """Overlapping windows of at most `longest` items.

    The kept parts tile the items, and have `context` more on either side, where there are any.
    """
    if len(items) <= longest:
        yield Window(items, items)
        return
    n_parts = ceil(len(items) / (longest - 2 * context))
    edges = [items.start + len(items) * i // n_parts for i in range(n_parts + 1)]
    for start, stop in pairwise(edges):
        read = range(max(items.start, start - context), min(items.stop, stop + context))
        yield Window(read, range(start, stop))


@dataclass(frozen=True)
class Windowing:
    whole_documents: bool
    """Whether a window runs across sentence marks."""
    longest: int
    """The most units in a window."""
    context: int
    """The units on either side of those that a window keeps."""
    batch_units: int
    """The most units, padding included, to give the network at once."""
    most_padding: int = 256
    """A further call of the network costs about as much as this many units."""

    def edges(self, units: Units) -> np.ndarray:
        """The places that no window and no entity crosses, from 0 to the number of units."""
        if not self.whole_documents:
            return units.sentence_edges()
        # An empty Doc begins where the next one does.
        return np.array(sorted(set(units.firsts.tolist())))

    def windows(self, units: Units) -> Iterator[Window]:
        for start, stop in pairwise(self.edges(units).tolist()):
            yield from tile(range(start, stop), self.longest, self.context)

    def batches(self, units: Units) -> Iterator[list[Window]]:
        """Batches of windows of like length."""
        batch: list[Window] = []
        n_units = 0
        for window in sorted(self.windows(units), key=lambda window: len(window.read)):
            length = len(window.read)
            padding = len(batch) * length - n_units
            if batch and ((len(batch) + 1) * length > self.batch_units or padding > self.most_padding):
                yield batch
                batch, n_units = [], 0
            batch.append(window)
            n_units += length
        if batch:
            yield batch


def _runs(starts: list[int], lengths: list[int]) -> np.ndarray:
    """`lengths[i]` indices from `starts[i]`, for each i in turn."""
    if len(starts) == 1:
        return np.arange(starts[0], starts[0] + lengths[0])
    ends = np.cumsum(lengths)
    return np.arange(ends[-1]) + np.repeat(starts - ends + lengths, lengths)


def read_units(windows: list[Window]) -> np.ndarray:
    """The units that the windows read, one window after another."""
    return _runs([window.read.start for window in windows], [len(window.read) for window in windows])


def _kept(windows: list[Window]) -> tuple[np.ndarray, np.ndarray]:
    """Which of a batch's rows are kept, and their units."""
    lengths = [len(window.keep) for window in windows]
    firsts = accumulate((len(window.read) for window in windows), initial=0)
    rows = [first + keep.start - read.start for (read, keep), first in zip(windows, firsts, strict=False)]
    return _runs(rows, lengths), _runs([window.keep.start for window in windows], lengths)


def score_in_windows(
    units: Units, windowing: Windowing, score: Callable[[list[Window]], Scores[np.ndarray]]
) -> Scores[np.ndarray]:
    """The scores of all the units, where `score` gives those of one batch."""
    gathered: dict[str, np.ndarray] = {}
    for windows in windowing.batches(units):
        scores = score(windows)
        if len(windows) == 1 and len(windows[0].keep) == len(units):
            return scores
        rows, kept_units = _kept(windows)
        for name, array in scores.named().items():
            if name not in gathered:
                gathered[name] = np.empty((len(units), *array.shape[1:]), array.dtype)
            gathered[name][kept_units] = array[rows]
    return Scores(**gathered)
