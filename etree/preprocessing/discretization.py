"""Find the cuts that divide values into intervals. `values` is always sorted, distinct and float64."""

import math
from decimal import Context, Decimal, localcontext

import numpy as np

from etree.utils.impurity import compute_entropy
from etree.utils.monitor import get_monitor

_EXACT = Context(prec=50)


def compute_midpoint(low: float, high: float) -> float:
    """Return the midpoint of (low, high] to 15 digits, or `high` if no float lies between the two.

    It equals the result of the kernel `compute_threshold`: 0.15, and not the float above it, for 0.1 and 0.2.
    """
    middle = low / 2 + high / 2
    if 1e-7 < abs(middle) < 1e14 and not (middle * 256).is_integer():
        scale = 10.0 ** (14 - math.floor(math.log10(abs(middle))))
        rounded = round(middle * scale) / scale
        middle = rounded if low < rounded <= high else middle
    return middle if low < middle <= high else high


def compute_even_points(values: np.ndarray, step_count: int) -> list[float]:
    """Return distinct, equally spaced points from the least finite value to the greatest.

    The arithmetic is decimal: in binary, 0.1 + 0.2 > 0.3, which would put 0.3 on the wrong side of its cut.
    """
    finite_values = values[int(values[0] == -math.inf) : len(values) - int(values[-1] == math.inf)]
    if not len(finite_values):
        return [0.0]
    low, high = Decimal(repr(float(finite_values[0]))), Decimal(repr(float(finite_values[-1])))
    with localcontext(_EXACT):
        return sorted({float(low + step * (high - low) / step_count) for step in range(step_count + 1)})


def find_equal_width_cuts(values: np.ndarray, interval_count: int) -> list[float]:
    return compute_even_points(values, interval_count)[1:-1]


def find_equal_frequency_cuts(values: np.ndarray, weights: np.ndarray, interval_count: int) -> list[float]:
    """Give each interval an equal share of the remaining weight, so a frequent value uses only one cut.

    `weights` is float64, with one entry for each value.
    """
    cumulative = np.cumsum(weights)
    cuts: list[float] = []
    start, assigned_weight = 0, 0.0
    for remaining_count in range(interval_count, 1, -1):
        ends = cumulative[start:-1]
        if not len(ends):
            break
        target_weight = assigned_weight + (cumulative[-1] - assigned_weight) / remaining_count
        end = min(int(np.searchsorted(ends, target_weight)), len(ends) - 1)
        if end and target_weight - ends[end - 1] <= ends[end] - target_weight:
            end -= 1
        start, assigned_weight = start + end + 1, ends[end]
        cuts.append(_compute_cut_before(values, start))
    return cuts


def find_mdl_cuts(values: np.ndarray, class_counts: np.ndarray) -> list[float]:
    """Return Fayyad and Irani's cuts. `class_counts` is float64 (values, classes).

    If the run is stopped, return the cuts found so far.
    """
    cuts = []
    stack = [(0, len(values))]
    while stack and not get_monitor().stop_reason:
        start, stop = stack.pop()
        if stop - start > 1 and (offset := _find_mdl_cut(class_counts[start:stop])):
            cuts.append(_compute_cut_before(values, start + offset))
            stack += [(start, start + offset), (start + offset, stop)]
    return sorted(cuts)


def _compute_cut_before(values: np.ndarray, index: int) -> float:
    return compute_midpoint(float(values[index - 1]), float(values[index]))


def _find_mdl_cut(class_counts: np.ndarray) -> int | None:
    """Return the number of values left of the best cut, or None if the MDL criterion rejects it.

    `class_counts` is float64 (values, classes).
    """
    cumulative = np.cumsum(class_counts, axis=0)
    total, left = cumulative[-1], cumulative[:-1]
    right = total - left
    row_count = total.sum()
    if row_count <= 1:
        return None
    split_entropies = (
        left.sum(axis=1) * compute_entropy(left) + right.sum(axis=1) * compute_entropy(right)
    ) / row_count
    best_index = int(np.argmax(split_entropies <= split_entropies.min() + 1e-12))
    parts = np.array([total, left[best_index], right[best_index]])
    present_class_counts, entropies = np.count_nonzero(parts, axis=1), compute_entropy(parts)
    entropy_change = (present_class_counts * entropies) @ (1, -1, -1)
    model_bits = math.log2(3 ** int(present_class_counts[0]) - 2) - entropy_change
    is_accepted = (
        entropies[0] - split_entropies[best_index] > (math.log2(row_count - 1) + model_bits) / row_count
    )
    return best_index + 1 if is_accepted and present_class_counts[0] > 1 else None
