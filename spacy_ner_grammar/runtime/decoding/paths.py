"""Entities as paths on the word-pair grid, and back.

An entity is the tuple of its units. `types[tail, tail - head]` holds its label, and `links[i, j - i - 1]`
says that j follows i in some entity.
"""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

import numpy as np

IGNORED = -1
MAX_DISCONTINUOUS = 16
"""The most discontinuous entities that may end at one unit. Without it their number can be exponential."""

Path = tuple[int, ...]


def longest_step(path: Path) -> int:
    """The greatest distance between neighbours on a path, which is 1 unless it is discontinuous."""
    return max((after - before for before, after in pairwise(path)), default=1)


def encode_entities(
    entities: Iterable[tuple[Path, int]], unknown: np.ndarray, *, max_width: int, max_step: int
) -> tuple[np.ndarray, np.ndarray]:
    """The classes of the cells: types, (n_units, max_width), and links, (n_units, max_step).

    A type is 1 + the label. Entities that do not fit in the band are left out. A cell whose span holds
    a unit that is unknown: (n_units,) is IGNORED, unless an entity fills it.
    """
    rows = np.arange(len(unknown))[:, None]
    before = np.concatenate([[0], np.cumsum(unknown)])
    firsts = np.maximum(rows - np.arange(max_width), 0)
    ends = np.minimum(rows + 2 + np.arange(max_step), len(unknown))
    types = np.where(before[rows + 1] > before[firsts], IGNORED, 0).astype(np.int16)
    links = np.where(before[ends] > before[rows], IGNORED, 0).astype(np.int16)
    for path, label in entities:
        if path[-1] - path[0] < max_width and longest_step(path) <= max_step:
            types[path[-1], path[-1] - path[0]] = 1 + label
            for unit, following in pairwise(path):
                links[unit, following - unit - 1] = 1
    return types, links


def _paths_with_gaps(head: int, tail: int, links: np.ndarray, floor: float) -> Iterator[tuple[Path, float]]:
    """Depth first, strongest link first, and only along links that lead to the tail."""
    onward: dict[int, list[tuple[float, int]]] = {tail: []}
    for unit in range(tail - 1, head - 1, -1):
        steps = [
            (strength, following)
            for following, strength in enumerate(links[unit, : tail - unit].tolist(), unit + 1)
            if strength >= floor and following in onward
        ]
        if steps:
            onward[unit] = sorted(steps)
    stack: list[tuple[Path, float]] = [((head,), 1.0)] if head in onward else []
    while stack:
        path, weakest = stack.pop()
        if path[-1] == tail and len(path) <= tail - head:
            yield path, weakest
        stack += [((*path, unit), min(weakest, strength)) for strength, unit in onward[path[-1]]]


def decode_entities(
    types: np.ndarray, labels: np.ndarray, links: np.ndarray, *, floor: float
) -> Iterator[tuple[Path, int, float]]:
    """Every path whose cells all have a probability of `floor` or more, its label, and its weakest cell.

    types, labels: (n_units, max_width), each cell's best label and its probability.
    links: (n_units, max_step). At most max_width + MAX_DISCONTINUOUS entities end at any unit.
    """
    jumps = np.concatenate([[0], np.cumsum((links[:, 1:] >= floor).any(axis=1))])
    for tail in np.flatnonzero((types >= floor).any(axis=1)).tolist():
        budget = MAX_DISCONTINUOUS
        row = types[tail, : tail + 1]
        for width in np.argsort(-row, kind="stable")[: (row >= floor).sum()].tolist():
            head, label, probability = tail - width, int(labels[tail, width]), float(row[width])
            weakest = float(links[head:tail, 0].min(initial=probability))
            if weakest >= floor:
                yield tuple(range(head, tail + 1)), label, weakest
            if budget and jumps[tail] > jumps[head]:
                for path, weakest in islice(_paths_with_gaps(head, tail, links, floor), budget):
                    budget -= 1
                    yield path, label, min(weakest, probability)
