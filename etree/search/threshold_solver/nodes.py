"""Kernels for one node of the threshold solver: its rows, its leaf, its splits and its last level."""

import numpy as np

from etree.search.parameters import SearchParameters, is_splittable, predict_class
from etree.search.threshold_solver.workspace import TOLERANCE, SolverLevel, SolverRows
from etree.utils.jit import Integer, inlined, kernel, subroutine


@kernel
def partition_rows(
    rows: SolverRows, parent: SolverLevel, child: SolverLevel, column: int, code: int, side: int
) -> None:
    """Give `child` the rows of `parent` up to `code` in `column` (`side` 0), or above it (`side` 1)."""
    for order_column in range(len(rows.codes)):
        partition_column(rows, parent, child, column, code, side, order_column)


@subroutine
def partition_column(
    rows: SolverRows,
    parent: SolverLevel,
    child: SolverLevel,
    column: int,
    code: int,
    side: int,
    order_column: int,
) -> None:
    """Like `partition_rows`, for the order of `order_column` alone."""
    source, destination = parent.order[order_column, : parent.state.row_count], child.order[order_column]
    codes, row_count = rows.codes[column], np.uint64(0)
    for index in range(len(source)):
        destination[row_count] = row = source[index]
        row_count += np.uint64((codes[row] > code) == side)
    child.state.row_count = row_count
    rows.settings.cell_count += len(source)


@kernel
def get_cut_code(rows: SolverRows, level: SolverLevel, column: int, row_count: Integer) -> int:
    """Return the last code among the first `row_count` rows, or the highest if all others are missing."""
    codes, order = rows.codes[column], level.order[column]
    if codes[order[row_count]] == rows.columns[column].missing_code:
        return rows.columns[column].missing_code - 1
    return codes[order[row_count - 1]]


@kernel
def start_node(
    rows: SolverRows,
    parameters: SearchParameters,
    level: SolverLevel,
    depth: int,
    loss_limit: float,
    known_bound: float,
    max_count: int,
) -> None:
    """Prepare to find the `max_count` best subtrees below `loss_limit` of the node at `depth` in the tree."""
    state, totals, class_units = level.state, level.totals, rows.side_counts[0]
    for class_index in range(len(totals)):
        totals[class_index] = class_units[class_index] = 0.0
    for row in level.order[0, : state.row_count]:
        totals[rows.classes[row]] += rows.weights[row]
        class_units[rows.classes[row]] += rows.units[row]
    state.frequency = state.units = max_units = 0.0
    for class_index in range(len(totals)):
        state.frequency += totals[class_index]
        state.units += class_units[class_index]
        max_units = max(max_units, class_units[class_index])
    state.leaf_loss = _compute_leaf_loss(rows, totals)
    state.leaf_bound = (state.units - max_units) * rows.settings.unit_loss + rows.settings.leaf_loss
    state.predicted = predict_class(totals, rows.class_indices, parameters)
    state.is_open = is_splittable(totals, depth, parameters)
    state.known_bound = max(known_bound, rows.settings.leaf_loss)
    for column_state in level.columns:
        column_state.interval_count = column_state.run_count = -1
        column_state.decided_bound = np.inf
        column_state.max_left_bound = column_state.max_right_bound = 0.0
    clear_splits(level, loss_limit, max_count)
    if depth:
        _update_loss_limit(level, state.leaf_loss)


@kernel
def clear_splits(level: SolverLevel, loss_limit: float, max_count: int) -> None:
    state = level.state
    state.split_count = state.next_column = 0
    state.loss_limit, state.best_loss = loss_limit, np.inf
    state.max_count = max_count if max_count < len(level.best_losses) else 0
    for index in range(state.max_count):
        level.best_losses[index] = np.inf


@kernel
def record_split(
    rows: SolverRows,
    level: SolverLevel,
    column: int,
    code: int,
    left_loss: float,
    right_loss: float,
    is_idle: bool,
) -> bool:
    """Record a split with these least losses of its sides if it is within the limit, and return whether so.

    `is_idle` says that both losses are those of leaves with one prediction. Unless such splits are listed,
    the split then stands only for worse trees, which may not exist, so it does not lower the limit.
    """
    is_idle = is_idle and rows.settings.omits_idle
    loss = left_loss + right_loss
    if loss >= level.state.loss_limit:
        return False
    split = level.splits[level.state.split_count]
    split.loss, split.left_loss, split.right_loss = loss, left_loss, right_loss
    split.column, split.code, split.is_idle = column, code, is_idle
    level.state.split_count += 1
    if not is_idle:
        _update_loss_limit(level, loss)
    return True


@subroutine
def _update_loss_limit(level: SolverLevel, loss: float) -> None:
    state, best_losses = level.state, level.best_losses
    state.best_loss = min(state.best_loss, loss)
    index = state.max_count - 1
    if index >= 0 and loss < best_losses[index]:
        while index and loss < best_losses[index - 1]:
            best_losses[index] = best_losses[index - 1]
            index -= 1
        best_losses[index] = loss
        state.loss_limit = min(state.loss_limit, best_losses[state.max_count - 1] - TOLERANCE)


@kernel
def solve_one_level(rows: SolverRows, parameters: SearchParameters, level: SolverLevel) -> None:
    """Record the splits of a started node whose children are leaves, under all the limits of the search."""
    for column in range(len(rows.codes)):
        if may_improve(rows, level):
            scan_column(rows, parameters, level, column)


@inlined
def may_improve(rows: SolverRows, level: SolverLevel) -> bool:
    """Whether a split of the node may still be within its loss limit."""
    state = level.state
    return state.is_open and state.loss_limit > max(state.known_bound, 2 * rows.settings.leaf_loss)


@subroutine
def scan_column(rows: SolverRows, parameters: SearchParameters, level: SolverLevel, column: int) -> None:
    """Record the column's splits into two leaves."""
    state, left, right = level.state, rows.side_counts[0], rows.side_counts[1]
    class_losses, total_loss = rows.class_losses, 2 * rows.settings.leaf_loss
    codes, order = rows.codes[column], level.order[column, : state.row_count]
    is_missing_first = rows.columns[column].missing_code == 0
    if level.column_bounds[column] >= state.loss_limit or (is_missing_first and codes[order[0]]):
        return
    for class_index in range(len(left)):
        left[class_index], right[class_index] = 0.0, level.totals[class_index]
        total_loss += level.totals[class_index] * class_losses[class_index]
    frequency = left_correct = 0.0
    for index in range(len(order) - 1):
        row = order[index]
        row_class = np.uint32(rows.classes[row])
        left[row_class] += rows.weights[row]
        right[row_class] -= rows.weights[row]
        frequency += rows.weights[row]
        left_correct = max(left_correct, left[row_class] * class_losses[row_class])
        right_correct = 0.0
        for class_index in range(len(right)):
            right_correct = max(right_correct, right[class_index] * class_losses[class_index])
        if total_loss - left_correct - right_correct >= state.loss_limit:
            continue
        code = codes[row]
        is_cut = code != codes[order[index + 1]] and (code > 0 or not is_missing_first)
        if is_cut and min(frequency, state.frequency - frequency) >= parameters.settings.min_leaf:
            _record_leaf_pair(rows, parameters, level, column, get_cut_code(rows, level, column, index + 1))


@subroutine
def _record_leaf_pair(
    rows: SolverRows, parameters: SearchParameters, level: SolverLevel, column: int, code: int
) -> None:
    left, right = rows.side_counts[0], rows.side_counts[1]
    left_class = predict_class(left, rows.class_indices, parameters)
    is_idle = left_class == predict_class(right, rows.class_indices, parameters)
    left_loss, right_loss = _compute_leaf_loss(rows, left), _compute_leaf_loss(rows, right)
    if is_idle and rows.settings.omits_idle:
        if not rows.settings.free_labels:
            return
        # Free labels have two classes, and one of the leaves takes the other label.
        left_gap = abs(left[0] * rows.class_losses[0] - left[1] * rows.class_losses[1])
        left_loss += min(left_gap, abs(right[0] * rows.class_losses[0] - right[1] * rows.class_losses[1]))
    record_split(rows, level, column, code, left_loss, right_loss, False)


@inlined
def _compute_leaf_loss(rows: SolverRows, counts: np.ndarray) -> float:
    total = correct = 0.0
    for class_index in range(len(counts)):
        total += counts[class_index] * rows.class_losses[class_index]
        correct = max(correct, counts[class_index] * rows.class_losses[class_index])
    return total - correct + rows.settings.leaf_loss
