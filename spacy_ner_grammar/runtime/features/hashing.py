"""Hashing any 64-bit key to two rows of a table, so that there is no vocabulary to store or outgrow."""

import numpy as np

# Odd multipliers for multiply-shift hashing. Saved weights depend on them, and on the sizes below.
_MULTIPLIERS = np.array([0x2545F4914F6CDD1D, 0x5851F42D4C957F2D])
N_LETTER_ROWS = 1024
N_CHARACTER_ROWS = 8192
N_DEPENDENCY_ROWS = 512


def hash_rows(keys: np.ndarray, n_rows: int) -> np.ndarray:
    """keys: (...,) of int64, to (..., 2)."""
    return (keys[..., None] * _MULTIPLIERS >> 32) % n_rows
