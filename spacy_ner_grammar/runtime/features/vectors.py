"""A pipeline's pretrained word vectors, and knowing them again.

Merging tokens changes spaCy's table: the merged text gets a new row, or overwrites the one that it had.
"""

import zlib
from collections.abc import Iterable

import numpy as np
from spacy.strings import get_string_id
from spacy.vectors import Vectors
from thinc.api import to_numpy

from ...errors import InputError

_N_SAMPLES = 16
_LONGEST_PART = 16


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


class WordVectors:
    """Looks words up in a spaCy table. Rows from `n_rows` on were added after training, and do not count."""

    def __init__(self, vectors: Vectors, n_rows: int | None) -> None:
        self._vectors = vectors
        self._n_rows = n_rows or vectors.shape[0]

    def _row(self, forms: Iterable[str]) -> int:
        """The row of the first form that has one, or -1."""
        for form in forms:
            row = self._vectors.key2row.get(get_string_id(form), self._n_rows)
            if row < self._n_rows:
                return row
        return -1

    def _take(self, rows: list) -> np.ndarray:
        index = np.array(rows)
        return to_numpy(self._vectors.data[index]) * (index >= 0)[..., None]

    def _end_rows(self, word: str) -> tuple[int, int]:
        """The rows of the word's longest known beginning and ending."""
        lengths = range(min(len(word) - 1, _LONGEST_PART), 1, -1)
        beginnings = (form for n in lengths for form in (word[:n], word[:n].lower()))
        endings = (form for n in lengths for form in (word[-n:], word[-n:].lower()))
        return self._row(beginnings), self._row(endings)

    def look_up(self, forms: list[tuple[str, ...]], *, parts: bool) -> np.ndarray:
        """For each word, the vector of the first of its forms that has one, or zero; all at one scale.

        With `parts`, an unknown word takes the vectors of its longest known beginning and ending, and a last
        column marks it. The ending weighs more, being the head of a compound.
        """
        unknown: list[int] = []
        if self._vectors.mode == "floret":
            found = to_numpy(self._vectors.get_batch([word for word, *_ in forms]))
        else:
            rows = [self._row(each) for each in forms]
            unknown = [i for i, row in enumerate(rows) if row < 0]
            found = self._take(rows)
        if parts and unknown:
            ends = self._take([self._end_rows(forms[i][0]) for i in unknown])
            ends /= np.linalg.norm(ends, axis=2, keepdims=True) + 1e-12
            found[unknown] = 0.5 * ends[:, 0] + ends[:, 1]
        found /= np.sqrt(np.square(found).mean(axis=1, keepdims=True) + 1e-12)
        if not parts:
            return found
        marks = np.zeros((len(forms), 1), dtype=found.dtype)
        marks[unknown] = 1
        return np.hstack([found, marks])
