"""A pipeline's pretrained word vectors, and knowing them again.

Merging tokens changes spaCy's table: the merged text gets a new row, or overwrites the one that it had.
"""

import zlib

import numpy as np
from spacy.vectors import Vectors
from thinc.api import to_numpy

_N_SAMPLES = 16


def _sample(vectors: Vectors, n_rows: int) -> np.ndarray:
    return to_numpy(vectors.data[: n_rows : max(1, n_rows // _N_SAMPLES)])


def _checksum(rows: np.ndarray) -> str:
    return f"{zlib.crc32(rows.tobytes()):08x}"


def fingerprint(vectors: Vectors) -> str:
    """The table's shape, and a checksum for each of a few rows."""
    n_rows, width = vectors.shape
    n_rows = n_rows if vectors.mode == "floret" else max(vectors.key2row.values()) + 1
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
