"""A pipeline's pretrained word vectors, and knowing them again.

Merging tokens changes spaCy's table: the merged text gets a new row, or overwrites the one that it had.
"""

import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from spacy.strings import get_string_id
from spacy.vectors import Vectors
from thinc.api import to_numpy

from ...errors import InputError

_N_SAMPLES = 16
_LONGEST_PART = 16
_BUCKET_BITS = 17
_BUCKET_SHIFT = 64 - _BUCKET_BITS


def _sample(vectors: Vectors, n_rows: int) -> np.ndarray:
    return to_numpy(vectors.data[: n_rows : max(1, n_rows // _N_SAMPLES)])


def _checksum(rows: np.ndarray) -> str:
    return f"{zlib.crc32(rows.tobytes()):08x}"


def rows_in_use(vectors: Vectors) -> int:
    return vectors.shape[0] if vectors.mode == "floret" else max(vectors.key2row.values()) + 1


def fingerprint(vectors: Vectors) -> str:
    """The table's shape, and a checksum for each of a few rows."""
    n_rows, width = rows_in_use(vectors), vectors.shape[1]
    return f"{n_rows}x{width}-" + ".".join(map(_checksum, _sample(vectors, n_rows)))


def has_fingerprint(vectors: Vectors, wanted: str) -> bool:
    """Whether this is the table that `wanted` was taken from, though it may have grown since."""
    shape, checksums = wanted.split("-")
    n_rows, width = map(int, shape.split("x"))
    if vectors.shape[0] < n_rows or vectors.shape[1] != width:
        return False
    sample = _sample(vectors, n_rows)
    if checksums == _checksum(sample):  # Format 1 has one checksum for all the rows.
        return True
    same = sum(
        _checksum(row) == checksum for row, checksum in zip(sample, checksums.split("."), strict=False)
    )
    return same > len(sample) / 2


def require_vectors(vectors: Vectors) -> None:
    if not vectors.size:
        raise InputError(
            "the model uses pretrained vectors, but there are none. Load a pipeline's vectors in the "
            "config's [initialize] block, or set vectors = false in the model's settings."
        )


def _also_in_lower_case(forms: Iterable[str]) -> Iterator[str]:
    for form in forms:
        yield form
        lower = form.lower()
        if lower != form:
            yield lower


def pack_vectors(vectors: Vectors, n_rows: int | None, *, int8: bool) -> dict[str, np.ndarray]:
    """The tables for `WordVectors.from_tables`. They hold no strings, so they load in a moment."""
    n_rows = n_rows or vectors.shape[0]
    keys, rows = np.array(sorted(vectors.key2row.items()), dtype=np.uint64).T
    data = to_numpy(vectors.data[:n_rows])
    if int8:
        # A vector is brought to one scale when it is looked up, so its own need not be kept.
        data = np.round(127 * data / np.abs(data).max(axis=1, keepdims=True).clip(1e-30)).astype(np.int8)
    return {
        "vector_keys": keys[rows < n_rows],
        "vector_rows": rows[rows < n_rows].astype(np.min_scalar_type(n_rows)),
        "vector_data": data,
    }


class _SortedKeys:
    """Finds a hash's row among sorted hashes. A dict of half a million would be slow to build, and 50 MB."""

    def __init__(self, keys: np.ndarray, rows: np.ndarray) -> None:
        buckets = np.bincount((keys >> _BUCKET_SHIFT).view(np.int64), minlength=1 << _BUCKET_BITS)
        # A memoryview gives Python's own integers, several times faster than an array does.
        self._firsts = np.append(0, buckets.cumsum()).astype(np.uint32).data
        self._keys, self._rows = keys.data, rows.data

    def find(self, key: int) -> int | None:
        bucket = key >> _BUCKET_SHIFT
        stop = self._firsts[bucket + 1]
        place = bisect_left(self._keys, key, self._firsts[bucket], stop)
        return self._rows[place] if place < stop and self._keys[place] == key else None


class WordVectors:
    """Looks words up in a table. Rows from `n_rows` on were added after training, and do not count.

    `find` gives the row of a string's hash, or None. `floret` is spaCy's table, if it has no such rows.
    """

    def __init__(
        self, find: Callable[[int], int | None], data: np.ndarray, n_rows: int, floret: Vectors | None = None
    ) -> None:
        self._find, self._data, self._n_rows, self._floret = find, data, n_rows, floret

    @classmethod
    def of(cls, vectors: Vectors, n_rows: int | None) -> "WordVectors":
        """Reads a spaCy table where it is."""
        floret = vectors if vectors.mode == "floret" else None
        return cls(vectors.key2row.get, vectors.data, n_rows or vectors.shape[0], floret)

    @classmethod
    def from_tables(cls, tables: dict[str, np.ndarray]) -> "WordVectors":
        """Reads what `pack_vectors` made."""
        keys = _SortedKeys(tables["vector_keys"], tables["vector_rows"])
        return cls(keys.find, tables["vector_data"], len(tables["vector_data"]))

    def _row(self, forms: Iterable[str]) -> int:
        """The row of the first form that has one, or -1."""
        for form in forms:
            row = self._find(get_string_id(form))
            if row is not None and row < self._n_rows:
                return row
        return -1

    def _take(self, rows: list) -> np.ndarray:
        index = np.array(rows)
        return to_numpy(self._data[index]) * (index >= 0).astype(np.float32)[..., None]

    def _end_rows(self, word: str) -> tuple[int, int]:
        """The rows of the word's longest known beginning and ending."""
        lengths = range(min(len(word) - 1, _LONGEST_PART), 1, -1)
        beginnings = _also_in_lower_case(word[:n] for n in lengths)
        endings = _also_in_lower_case(word[-n:] for n in lengths)
        return self._row(beginnings), self._row(endings)

    def look_up(self, forms: list[tuple[str, ...]], *, parts: bool) -> np.ndarray:
        """For each word, the vector of the first of its forms that has one, or zero; all at one scale.

        With `parts`, an unknown word takes the vectors of its longest known beginning and ending, and a last
        column marks it. The ending weighs more, being the head of a compound.
        """
        unknown: list[int] = []
        if self._floret is not None:
            found = to_numpy(self._floret.get_batch([word for word, *_ in forms]))
        else:
            rows = [self._row(each) for each in forms]
            unknown = [i for i, row in enumerate(rows) if row < 0]
            found = self._take(rows)
        if parts and unknown:
            ends = self._take([self._end_rows(forms[i][0]) for i in unknown])
            ends /= np.sqrt(np.square(ends).sum(axis=2, keepdims=True)) + 1e-12
            found[unknown] = 0.5 * ends[:, 0] + ends[:, 1]
        found /= np.sqrt(np.square(found).sum(axis=1, keepdims=True) / found.shape[1] + 1e-12)
        if not parts:
            return found
        marks = np.zeros((len(forms), 1), dtype=found.dtype)
        marks[unknown] = 1
        return np.concatenate([found, marks], axis=1)
