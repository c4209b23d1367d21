"""Arrays that grow."""

import numpy as np

GROWTH_FACTOR = 4  # pages that are never written use no physical memory


def ensure_capacity(array: np.ndarray, used_length: int, min_capacity: int) -> np.ndarray:
    """Return `array` if its length is at least `min_capacity`, else a longer copy of its used part."""
    if min_capacity <= len(array):
        return array
    resized = np.empty((GROWTH_FACTOR * min_capacity, *array.shape[1:]), array.dtype)
    # Structured arrays copy faster as bytes than field by field.
    resized[:used_length].view(np.uint8)[...] = array[:used_length].view(np.uint8)
    return resized
