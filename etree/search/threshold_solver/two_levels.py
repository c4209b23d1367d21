"""The last two levels without nodes: one pass over each column evaluates a cut in every vector lane."""

import numpy as np

from etree.search.parameters import SearchParameters
from etree.search.threshold_solver.intervals import select_cuts, update_cut
from etree.search.threshold_solver.nodes import (
    get_cut_code,
    may_improve,
    partition_column,
    record_split,
    scan_column,
    start_node,
)
from etree.search.threshold_solver.workspace import RUN_VECTORS, SolverLevel, SolverRows
from etree.utils.jit import Integer, inlined, kernel, subroutine
from etree.utils.vectors import LANES, broadcast, load, maximum, select_less, store

MAX_CELLS_PER_CALL = 4_000_000  # about 10 ms, so that time limits and Ctrl-C hold
# The rows of `lane_values`: each cut's position, then the units that a leaf and a split classify correctly.
POSITION, LEFT_LEAF, RIGHT_LEAF, LEFT_SPLIT, RIGHT_SPLIT = range(5)


@kernel
def solve_two_levels(
    rows: SolverRows, parameters: SearchParameters, level: SolverLevel, child: SolverLevel, depth: int
) -> bool:
    """Record splits of the started node at `depth`. Return False if it must be called again to finish."""
    state, settings, lane_values = level.state, rows.settings, rows.lane_values
    for _ in range(1 + MAX_CELLS_PER_CALL // (state.row_count * len(rows.codes))):
        cut_count = select_cuts(rows, level, np.int64(LANES))
        if not cut_count:
            return True
        column = state.next_column - 1
        for lane in range(cut_count):
            lane_values[POSITION, lane] = level.cuts[rows.selected_cuts[lane].cut].row_count
        _evaluate_lanes(rows, level, column)
        settings.cell_count += state.row_count * len(rows.codes)
        best_lane, best_bound = 0, np.inf
        for lane in range(cut_count):
            cut_index = np.int64(rows.selected_cuts[lane].cut)
            left_units = level.cuts[cut_index].units
            left_bound = _compute_side_bound(
                settings, left_units, lane_values[LEFT_LEAF, lane], lane_values[LEFT_SPLIT, lane]
            )
            right_bound = _compute_side_bound(
                settings,
                state.units - left_units,
                lane_values[RIGHT_LEAF, lane],
                lane_values[RIGHT_SPLIT, lane],
            )
            update_cut(level, column, cut_index, left_bound, right_bound)
            if left_bound + right_bound < best_bound:
                best_lane, best_bound = lane, left_bound + right_bound
        for offset in range(cut_count):  # the best lane first: it usually rules out the others
            _record_lane(rows, parameters, level, child, depth, (best_lane + offset) % cut_count)
    return False


@subroutine
def _record_lane(
    rows: SolverRows,
    parameters: SearchParameters,
    level: SolverLevel,
    child: SolverLevel,
    depth: int,
    lane: int,
) -> None:
    """Record the lane's cut with its true losses, which differ from its bounds where a limit applies."""
    state, limits, cut = level.state, parameters.settings, level.cuts[rows.selected_cuts[lane].cut]
    left_loss, right_loss = cut.left_bound, cut.right_bound
    min_frequency = min(cut.frequency, state.frequency - cut.frequency)
    if left_loss + right_loss >= state.loss_limit or min_frequency < limits.min_leaf:
        return
    column = state.next_column - 1
    code = get_cut_code(rows, level, column, np.int64(cut.row_count))
    values, is_idle = rows.lane_values, False
    gain = max(
        values[LEFT_SPLIT, lane] - values[LEFT_LEAF, lane],
        values[RIGHT_SPLIT, lane] - values[RIGHT_LEAF, lane],
    )
    is_unlimited = limits.min_leaf < 1 and limits.min_purity >= 1 and min_frequency >= limits.min_frequency
    if not (
        is_unlimited and rows.settings.is_exact and gain * rows.settings.unit_loss > rows.settings.leaf_loss
    ):
        solve_side(rows, parameters, level, child, depth, column, code, 0, np.inf, left_loss, 1)
        left_loss, left_class, is_idle = (
            child.state.best_loss,
            child.state.predicted,
            child.state.best_loss == child.state.leaf_loss,
        )
        solve_side(rows, parameters, level, child, depth, column, code, 1, np.inf, right_loss, 1)
        right_loss = child.state.best_loss
        is_idle = is_idle and right_loss == child.state.leaf_loss and left_class == child.state.predicted
    record_split(rows, level, column, code, left_loss, right_loss, is_idle)


@subroutine
def solve_side(
    rows: SolverRows,
    parameters: SearchParameters,
    level: SolverLevel,
    child: SolverLevel,
    depth: int,
    column: Integer,
    code: Integer,
    side: Integer,
    loss_limit: float,
    known_bound: float,
    max_count: Integer,
) -> None:
    """Solve one side of a cut of the node at `depth`, in `child`, where one level is left."""
    partition_column(rows, level, child, column, code, side, 0)
    start_node(rows, parameters, child, depth + 1, loss_limit, known_bound, max_count)
    # Neighbouring cuts tend to share their best column, which often reaches `known_bound` at once.
    first_column = rows.best_columns[side]
    for offset in range(len(rows.codes)):
        if not may_improve(rows, child):
            break
        scanned_column, best_loss = (first_column + offset) % len(rows.codes), child.state.best_loss
        partition_column(rows, level, child, column, code, side, scanned_column)
        child.column_bounds[scanned_column] = 0.0
        scan_column(rows, parameters, child, scanned_column)
        if child.state.best_loss < best_loss:
            rows.best_columns[side] = scanned_column


@inlined
def _compute_side_bound(settings: np.record, units: float, leaf_correct: int, split_correct: int) -> float:
    leaf_bound = (units - leaf_correct) * settings.unit_loss + settings.leaf_loss
    return min(leaf_bound, (units - split_correct) * settings.unit_loss + 2 * settings.leaf_loss)


@subroutine
def _evaluate_lanes(rows: SolverRows, level: SolverLevel, cut_column: int) -> None:
    """Fill `rows.lane_values` for the cuts of `cut_column` at its positions.

    A side's best split is a prefix under its majority class and a suffix under one class. Each class keeps
    its best prefix and suffix so far, and only that of a run's class can improve, so the number of classes
    does not affect the time.
    """
    sums, positions, units = rows.run_sums, rows.positions, rows.units
    order = level.order[cut_column, : level.state.row_count]
    for position in range(len(order)):
        positions[order[position]] = position
    cut_positions = load(rows.lane_values, POSITION * LANES)
    left_leaf = right_leaf = left_split = right_split = broadcast(0)
    for column in range(len(rows.codes)):
        if level.columns[column].run_count < 0:
            _list_runs(rows, level, column)
        for offset in range(0, sums.size, LANES):
            store(sums, offset, broadcast(0))
        order, index = level.order[column, : level.state.row_count], np.uint64(0)
        left_leaf = right_leaf = left_prefix = right_prefix = broadcast(0)
        for run in rows.runs[column, : level.columns[column].run_count]:
            left, stop, offset = broadcast(0), np.uint64(run.stop), run.offset
            while True:
                row = order[index]
                left = left + select_less(broadcast(positions[row]), cut_positions, broadcast(units[row]))
                index += np.uint64(1)
                if index == stop:
                    break
            right = broadcast(run.units) - left
            left_sum, right_sum = load(sums, offset) + left, load(sums, offset + LANES) + right
            store(sums, offset, left_sum)
            store(sums, offset + LANES, right_sum)
            store(sums, offset + 2 * LANES, maximum(load(sums, offset + 2 * LANES), left_prefix) + left)
            store(sums, offset + 3 * LANES, maximum(load(sums, offset + 3 * LANES), right_prefix) + right)
            left_leaf, right_leaf = maximum(left_leaf, left_sum), maximum(right_leaf, right_sum)
            if run.ends_value:
                left_prefix, right_prefix = left_leaf, right_leaf
        for offset in range(0, sums.size, RUN_VECTORS * LANES):
            left_split = maximum(left_split, load(sums, offset + 2 * LANES))
            right_split = maximum(right_split, load(sums, offset + 3 * LANES))
    store(rows.lane_values, LEFT_LEAF * LANES, left_leaf)
    store(rows.lane_values, RIGHT_LEAF * LANES, right_leaf)
    store(rows.lane_values, LEFT_SPLIT * LANES, left_split)
    store(rows.lane_values, RIGHT_SPLIT * LANES, right_split)


@subroutine
def _list_runs(rows: SolverRows, level: SolverLevel, column: int) -> None:
    """Group the column's rows into runs of one class. No cut inside a run beats both of the run's ends."""
    order, codes, classes = level.order[column, : level.state.row_count], rows.codes[column], rows.classes
    runs, run_count, start, pure_class = rows.runs[column], 0, 0, -1
    while start < len(order):
        stop, first_class = start + 1, classes[order[start]]
        while stop < len(order) and codes[order[stop]] == codes[order[start]]:
            stop += 1
        is_pure, units = classes[order[stop - 1]] == first_class, 0
        if is_pure and first_class == pure_class:
            run_count -= 1
            units = runs[run_count].units
        for index in range(start, stop):
            row = order[index]
            units += rows.units[row]
            if index + 1 == stop or classes[order[index + 1]] != classes[row]:
                run = runs[run_count]
                run.stop, run.offset = index + 1, classes[row] * RUN_VECTORS * LANES
                run.units, run.ends_value = units, index + 1 == stop
                run_count, units = run_count + 1, 0
        start, pure_class = stop, first_class if is_pure else -1
    level.columns[column].run_count = run_count
