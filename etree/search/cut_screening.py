"""Narrowing the search for a threshold attribute's best cut, in constant time per histogram bin.

Gini, χ² and information gain each rise with a score that is a sum over classes, so moving one bin to the left
side changes one term. The running sums drift, so the score only selects the bins to evaluate exactly.
"""

import math

import numpy as np

from etree.search.criteria import Criterion
from etree.search.parameters import SearchParameters
from etree.search.split_workspace import SplitWorkspace
from etree.utils.jit import inlined, subroutine

MIN_SCREENED_BINS = 16
MAX_SCREENED_TOLERANCE = 1e-6  # beyond it, chains of tied cuts decide, and every cut is evaluated
SCORE_MARGIN = 2e-7  # relative: far above the drift
MIN_SIDE_FRACTION = 1e-7  # of the weight; a lighter side would magnify the drift


@inlined
def can_screen(criterion: int, tolerance: float, bin_count: int) -> bool:
    is_additive = (
        criterion == Criterion.GINI or criterion == Criterion.CHI2 or criterion == Criterion.INFO_GAIN
    )
    return is_additive and bin_count >= MIN_SCREENED_BINS and tolerance <= MAX_SCREENED_TOLERANCE


@subroutine
def screen_cuts(
    workspace: SplitWorkspace,
    parameters: SearchParameters,
    criterion: int,
    bins: np.ndarray,
    slot: int,
    left: np.ndarray,
) -> tuple[int, int, int]:
    """Return the first and the last bin that the best cut may follow, and the number of admissible cuts.

    `bins` excludes the missing values. `left` is (column,) float64: the counts that every cut has on its left
    side besides `bins`. It is overwritten.
    """
    statistics, totals, weights = workspace.statistics[slot], workspace.totals[slot], workspace.class_weights
    is_entropy, table, terms = criterion == Criterion.INFO_GAIN, parameters.x_log_x, workspace.terms
    frequency = left_size = left_weight = left_sum = right_sum = 0.0
    for column in range(statistics.column_count):
        count, other = left[column], totals[column] - left[column]
        frequency += totals[column]
        left_size += count
        left_weight += count * weights[column]
        if is_entropy:  # a class's term, for both sides
            terms[column] = weights[column] * (_look_up(table, count) + _look_up(table, other))
            left_sum += terms[column]
        else:  # the factor of a class's squared counts
            terms[column] = weights[column] ** 2
            terms[column] *= workspace.margins[slot, 1, column] if criterion == Criterion.CHI2 else 1.0
            left_sum += terms[column] * count * count
            right_sum += terms[column] * other * other
    total, min_leaf = statistics.total, parameters.settings.min_leaf
    margin = (SCORE_MARGIN + 16 * parameters.settings.tolerance) * statistics.column_count
    margin *= 1.0 if criterion == Criterion.CHI2 else total
    min_weight, max_score = MIN_SIDE_FRACTION * total, -1e300
    first_index, last_index, cut_count = len(bins), -1, 0
    first_unsure, last_unsure = len(bins), -1
    for index in range(len(bins) - 1):
        cell = bins[index]
        column = workspace.columns[np.uint64(cell.label)] & 0xFFFF  # provably not negative
        count = left[column] + cell.weight
        other, left[column] = totals[column] - count, count
        left_size += cell.weight
        left_weight += cell.weight * weights[column]
        right_weight = total - left_weight
        if is_entropy:
            term = weights[column] * (_look_up(table, count) + _look_up(table, other))
            left_sum += term - terms[column]
            terms[column] = term
            score = left_sum - _look_up(table, left_weight) - _look_up(table, right_weight)
        else:
            step = terms[column] * cell.weight
            left_sum += step * (2 * count - cell.weight)
            right_sum -= step * (2 * other + cell.weight)
            score = (left_sum * right_weight + right_sum * left_weight) / (left_weight * right_weight)
        is_cut = (cell.code != bins[index + 1].code) & (min(left_size, frequency - left_size) >= min_leaf)
        cut_count += is_cut
        if min(left_weight, right_weight) < min_weight:
            first_unsure, last_unsure = min(first_unsure, index), index
            continue
        # Conditional moves: whether a bin ends a code is too irregular for branch prediction.
        score = score if is_cut else -np.inf
        first_index = index if score > max_score + margin else first_index
        last_index = index if score >= max_score - margin else last_index
        max_score = max(max_score, score)
    return min(first_index, first_unsure), max(last_index, last_unsure), cut_count


@inlined
def _look_up(table: np.ndarray, x: float) -> float:
    """Return x log₂ x, or 0 for x ≤ 0."""
    index = np.int64(x)
    if np.uint64(index) < np.uint64(len(table)) and index == x:
        return table[np.uint64(index)]
    return x * math.log2(x) if x > 0 else 0.0
