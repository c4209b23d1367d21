"""Split criteria: functions of a (branch, column) float64 table with one column per class present."""

import math
from enum import IntEnum

import numpy as np

from etree.search.chi_square import compute_chi2_neg_log_p
from etree.utils.intrinsics import invoke_callback
from etree.utils.jit import define_record, inlined, subroutine


class Criterion(IntEnum):
    CHI2 = 0
    CHI2_P = 1
    INFO_GAIN = 2
    GAIN_RATIO = 3
    GINI = 4
    MISCLASSIFICATION = 5
    PLUG_IN = 6


# What all splits of one set of rows share. `margins`, (2, column) float64, holds the class totals and their
# reciprocals beside it.
NODE_STATISTICS_DTYPE = define_record(
    column_count=np.int64,
    class_count=np.int64,  # columns with a positive total
    total=np.float64,
    entropy=np.float64,  # in bits, times `total`
    sum_of_squares=np.float64,
    max_class_weight=np.float64,
    plug_in_address=np.int64,  # of a callback that reads the table
)
_X_LOG_X = np.arange(4096) * np.log2(np.arange(4096).clip(1))


@subroutine
def compute_node_statistics(
    table: np.ndarray, branch_count: int, column_count: int, margins: np.ndarray, statistics: np.record
) -> None:
    """Fill `margins` and `statistics`, for evaluating tables with the same class totals as `table`."""
    statistics.column_count, statistics.class_count = column_count, 0
    statistics.total = statistics.entropy = statistics.sum_of_squares = statistics.max_class_weight = 0.0
    for column in range(column_count):
        total = 0.0
        for branch in range(branch_count):
            total += table[branch, column]
        margins[0, column], margins[1, column] = total, 1 / total if total > 0 else 0.0
        statistics.class_count += total > 0
        statistics.total += total
        statistics.entropy -= compute_x_log_x(total)
        statistics.sum_of_squares += total * total
        statistics.max_class_weight = max(statistics.max_class_weight, total)
    statistics.entropy += compute_x_log_x(statistics.total)


@inlined
def evaluate_criterion_inline(
    criterion: int, table: np.ndarray, branch_count: int, margins: np.ndarray, statistics: np.record
) -> float:
    if criterion == Criterion.GINI:
        return _compute_gini_reduction(table, branch_count, statistics)
    if criterion <= Criterion.CHI2_P:
        chi2, nonempty_count = _compute_pearson_statistic(table, branch_count, margins, statistics)
        if criterion == Criterion.CHI2:
            return chi2
        return compute_chi2_neg_log_p(chi2, (nonempty_count - 1) * (statistics.class_count - 1))
    if criterion <= Criterion.GAIN_RATIO:
        gain, split_information = _compute_entropies(table, branch_count, statistics)
        if criterion == Criterion.INFO_GAIN:
            return gain
        return gain / split_information if split_information > 0 else 0.0
    if criterion == Criterion.MISCLASSIFICATION:
        return _compute_error_reduction(table, branch_count, statistics)
    return invoke_callback(statistics.plug_in_address, branch_count)


@subroutine
def evaluate_criterion(
    criterion: int, table: np.ndarray, branch_count: int, margins: np.ndarray, statistics: np.record
) -> float:
    """For callers outside the innermost loop, which share one compiled copy."""
    return evaluate_criterion_inline(criterion, table, branch_count, margins, statistics)


@inlined
def correct_criterion(value: float, gain: float, description_length: float) -> float:
    """Reduce `value` by the fraction of the information `gain` that describing the split takes."""
    return value - description_length * (abs(value) / gain if gain > 1e-12 else 1.0)


@inlined
def exceeds(value: float, best_value: float, tolerance: float) -> bool:
    """Whether `value` is better than `best_value` and not tied with it."""
    return value - tolerance * max(1.0, value) > best_value


@inlined
def compute_x_log_x(x: float) -> float:
    """Return x log₂ x for x ≥ 0."""
    if x < len(_X_LOG_X) and x == np.int64(x):
        return _X_LOG_X[np.int64(x)]
    return x * math.log2(x)


@inlined
def _compute_pearson_statistic(
    table: np.ndarray, branch_count: int, margins: np.ndarray, statistics: np.record
) -> tuple[float, int]:
    """Return the statistic and the number of branches with rows."""
    chi2, nonempty_count = 0.0, 0
    for branch in range(branch_count):
        size = deviation = 0.0
        for column in range(statistics.column_count):
            size += table[branch, column]
        for column in range(statistics.column_count):
            # Cross-multiplied, so that integer counts cancel exactly.
            excess = table[branch, column] * statistics.total - size * margins[0, column]
            deviation += excess * excess * margins[1, column]
        if size > 0:
            chi2 += deviation / (size * statistics.total)
            nonempty_count += 1
    return chi2, nonempty_count


@inlined
def _compute_entropies(table: np.ndarray, branch_count: int, statistics: np.record) -> tuple[float, float]:
    """Return the information gain and the entropy of the branch sizes, in bits."""
    cell_sum = size_sum = 0.0
    for branch in range(branch_count):
        size = 0.0
        for column in range(statistics.column_count):
            size += table[branch, column]
            cell_sum += compute_x_log_x(table[branch, column])
        size_sum += compute_x_log_x(size)
    gain = max(statistics.entropy - (size_sum - cell_sum), 0.0)
    split_information = compute_x_log_x(statistics.total) - size_sum if branch_count > 1 else 0.0
    return gain / statistics.total, split_information / statistics.total


@inlined
def _compute_gini_reduction(table: np.ndarray, branch_count: int, statistics: np.record) -> float:
    purity, total = 0.0, statistics.total
    for branch in range(branch_count):
        size = sum_of_squares = 0.0
        for column in range(statistics.column_count):
            size += table[branch, column]
            sum_of_squares += table[branch, column] * table[branch, column]
        if size > 0:
            purity += sum_of_squares / size
    return max(purity * total - statistics.sum_of_squares, 0.0) / (total * total)


@inlined
def _compute_error_reduction(table: np.ndarray, branch_count: int, statistics: np.record) -> float:
    correct_weight = 0.0
    for branch in range(branch_count):
        max_class_weight = 0.0
        for column in range(statistics.column_count):
            max_class_weight = max(max_class_weight, table[branch, column])
        correct_weight += max_class_weight
    return max(correct_weight - statistics.max_class_weight, 0.0) / statistics.total
