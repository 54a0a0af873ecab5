"""A list of known names, and finding them among units.

A name is kept as a 64-bit hash of its characters without whitespace. So a million take 10 MB and no time to
load, and they match any tokenizer's units.
"""

import io
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from .units import Units, code_points

LONGEST_NAME = 500
"""In characters."""
DEFAULT_WEIGHT = 6.0
_BASE = 0x2545F4914F6CDD1D
_NAMES_AT_ONCE = 20_000


class Name(NamedTuple):
    text: str
    label: str
    any_case: bool = False


class Matches(NamedTuple):
    """Runs of units that spell a name, one in each place of these arrays."""

    starts: np.ndarray
    stops: np.ndarray
    labels: np.ndarray


def _spelling(text: str, *, any_case: bool) -> str:
    return unicodedata.normalize("NFD", "".join((text.casefold() if any_case else text).split()))


def _powers(base: int, n: int) -> np.ndarray:
    return np.full(n + 1, base, dtype=np.uint64).cumprod()


class _Runs:
    """Strings laid end to end, with the hash and length of any run of them."""

    def __init__(self, strings: Iterable[str], *, any_case: bool) -> None:
        spellings = [_spelling(string, any_case=any_case) for string in strings]
        letters = code_points("".join(spellings)) + np.uint32(1)
        self._edges = np.cumsum([0, *map(len, spellings)])
        sums = np.zeros(len(letters) + 1, dtype=np.uint64)
        (letters * _powers(_BASE, len(letters))[:-1]).cumsum(out=sums[1:])
        self._sums = sums[self._edges]
        # Multiplying by the base's inverse makes a hash the same wherever its run starts.
        self._shifts = _powers(pow(_BASE, -1, 1 << 64), len(letters))[self._edges]
        self._salt = np.uint64(_BASE * any_case)

    def hashes(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        return ((self._sums[stops] - self._sums[starts]) * self._shifts[starts]) ^ self._salt

    def lengths(self, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        return self._edges[stops] - self._edges[starts]


def _no_lengths() -> np.ndarray:
    return np.zeros((2, 1), dtype=bool)


@dataclass(frozen=True)
class NameList:
    """It never changes, so threads can share it."""

    hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.uint64))
    """Sorted. A name with two labels is there twice."""
    labels: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.uint16))
    """Indices among the component's labels."""
    has_length: np.ndarray = field(default_factory=_no_lengths)
    """[any_case, n] is true if there is such a name of n characters."""
    weight: float = DEFAULT_WEIGHT
    """What each unit of a match adds to the log-odds that it is an entity with that label."""

    def __len__(self) -> int:
        return len(self.hashes)

    def extended(self, names: Sequence[Name], labels: Sequence[str]) -> "NameList":
        """A list that has these names too. Their labels must be among `labels`."""
        numbers = {label: number for number, label in enumerate(labels)}
        hashes, numbered = [self.hashes], [self.labels]
        lengths = [set(row.nonzero()[0].tolist()) for row in self.has_length]
        for any_case in False, True:
            alike = [name for name in names if name.any_case == any_case]
            for first in range(0, len(alike), _NAMES_AT_ONCE):
                some = alike[first : first + _NAMES_AT_ONCE]
                runs, starts = _Runs((name.text for name in some), any_case=any_case), np.arange(len(some))
                hashes.append(runs.hashes(starts, starts + 1))
                numbered.append(np.array([numbers[name.label] for name in some], dtype=np.uint16))
                lengths[any_case].update(runs.lengths(starts, starts + 1).tolist())
        every_length = np.arange(max(lengths[0] | lengths[1], default=0) + 1)
        has_length = np.array([np.isin(every_length, list(found)) for found in lengths])
        return self._sorted(np.concatenate(hashes), np.concatenate(numbered), has_length)

    def _sorted(self, hashes: np.ndarray, labels: np.ndarray, has_length: np.ndarray) -> "NameList":
        order = np.lexsort((labels, hashes))
        hashes, labels = hashes[order], labels[order]
        is_new = np.ones(len(order), dtype=bool)
        is_new[1:] = (hashes[1:] != hashes[:-1]) | (labels[1:] != labels[:-1])
        return replace(self, hashes=hashes[is_new], labels=labels[is_new], has_length=has_length)

    def _possible(self, units: Units, words: list[str], *, any_case: bool) -> Iterable[np.ndarray]:
        """For each width, the hashes, starts and stops of the runs that are as long as some name."""
        runs, has_length = _Runs(words, any_case=any_case), self.has_length[int(any_case)]
        doc_stops = units.firsts[1:].repeat(np.diff(units.firsts))
        starts = np.arange(len(units))
        stops = starts + 1
        while len(starts):
            lengths = runs.lengths(starts, stops)
            short = lengths < len(has_length)
            fits = short & has_length.take(lengths, mode="clip")
            yield np.stack([runs.hashes(starts[fits], stops[fits]).view(np.int64), starts[fits], stops[fits]])
            grows = short & (stops < doc_stops[starts])
            starts, stops = starts[grows], stops[grows] + 1

    def find(self, units: Units) -> Matches:
        """Every match, overlapping ones included. There must be a name and a unit."""
        places = units.doc_of(np.arange(len(units))).tolist(), units.starts.tolist(), units.ends.tolist()
        words = [units.texts[doc][start:end] for doc, start, end in zip(*places, strict=True)]
        cases = [any_case for any_case in (False, True) if self.has_length[int(any_case)].any()]
        parts = [part for any_case in cases for part in self._possible(units, words, any_case=any_case)]
        hashes, starts, stops = np.concatenate(parts, axis=1)
        lows = self.hashes.searchsorted(hashes.view(np.uint64))
        counts = self.hashes.searchsorted(hashes.view(np.uint64), side="right") - lows
        entries = np.arange(counts.sum()) + (lows - counts.cumsum() + counts).repeat(counts)
        return Matches(starts.repeat(counts), stops.repeat(counts), self.labels[entries].astype(np.int64))

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        np.savez(stream, allow_pickle=False, **vars(self))
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "NameList":
        with np.load(io.BytesIO(data)) as arrays:
            return cls(arrays["hashes"], arrays["labels"], arrays["has_length"], float(arrays["weight"]))
