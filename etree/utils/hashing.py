"""Hashes rows by their content."""

from collections.abc import Iterable

import numpy as np


def hash_rows(columns: Iterable[np.ndarray]) -> np.ndarray:
    """Return uint64[row]: a hash of the codes in `columns`. Saved checksums depend on every bit."""
    hashes = np.zeros(1, np.uint64)
    for codes in columns:
        hashes = hashes + codes.astype(np.uint64, copy=False)
        hashes += np.uint64(1)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes
