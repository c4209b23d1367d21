"""Bounds on intervals of cuts, and the choice of the next cuts to evaluate.

Between two evaluated cuts, the left subtree loses at least as much as at the lower cut, and the right one at
least as much as at the higher cut. Each also loses at least as much as at the other cut, less the rows
between the two.
"""

import numpy as np

from etree.search.threshold_solver.workspace import INTERVAL_DTYPE, SolverLevel, SolverRows
from etree.utils.jit import Integer, inlined, kernel, subroutine


@kernel
def select_cuts(rows: SolverRows, level: SolverLevel, max_cut_count: Integer) -> int:
    """Fill `rows.selected_cuts` from the next column that has undecided cuts, and return their count.

    The columns take turns, so that a good split is found early. `level.state.next_column` − 1 is the column.
    """
    state = level.state
    for _ in range(len(level.columns)):
        column = state.next_column % len(level.columns)
        state.next_column = column + 1
        undecided_count = _prune_intervals(rows, level, column) if level.columns[column].interval_count else 0
        if undecided_count:
            return _divide_intervals(
                rows, level, column, undecided_count, min(max_cut_count, undecided_count)
            )
    return 0


@kernel
def update_cut(
    level: SolverLevel, column: int, cut_index: Integer, left_bound: float, right_bound: float
) -> None:
    """Store the bounds of an evaluated cut. `cut_index` counts from the first cut of the first column."""
    cut, column_state = level.cuts[cut_index], level.columns[column]
    cut.left_bound, cut.right_bound = max(cut.left_bound, left_bound), max(cut.right_bound, right_bound)
    column_state.decided_bound = min(column_state.decided_bound, cut.left_bound + cut.right_bound)
    column_state.max_left_bound = max(column_state.max_left_bound, cut.left_bound)
    column_state.max_right_bound = max(column_state.max_right_bound, cut.right_bound)


@kernel
def finish_node(rows: SolverRows, level: SolverLevel) -> float:
    """Return the node's lower bound, and raise `level.column_bounds` to bounds that hold for any superset."""
    lower_bound = level.state.leaf_bound
    for column in range(len(level.columns)):
        column_state, inherited_bound = level.columns[column], level.column_bounds[column]
        lower_bound = min(lower_bound, max(inherited_bound, column_state.decided_bound))
        # A superset also has cuts that put all of this node's rows on one side.
        one_sided_bound = rows.settings.leaf_loss + min(
            column_state.max_left_bound, column_state.max_right_bound
        )
        level.column_bounds[column] = max(inherited_bound, min(column_state.decided_bound, one_sided_bound))
    return max(lower_bound, level.state.known_bound)


def reopen_intervals(rows: SolverRows, level: SolverLevel) -> None:
    """Make every cut undecided again, for a higher loss limit, and keep the bounds that are known."""
    for column, column_state in enumerate(level.columns):
        first_cut, missing_code = rows.columns[column].item()
        if column_state["interval_count"] < 0 or not column_state["max_left_bound"]:
            column_state["interval_count"] = -1
            continue
        cuts = level.cuts[first_cut:]
        cut_count = int(np.argmax(cuts["row_count"] == level.state["row_count"]))
        evaluated = np.flatnonzero(cuts["left_bound"][: cut_count + 1] >= 0)
        low, high = evaluated.repeat(2)[1:-2], evaluated.repeat(2)[2:-1]  # gaps and single cuts alternate
        first, last = np.maximum(low + (low < high), 1 + (missing_code == 0)), high - (low < high)
        intervals = np.rec.fromarrays([low, high, first, last], INTERVAL_DTYPE)[first <= last]
        level.intervals[first_cut : first_cut + len(intervals)] = intervals
        column_state["interval_count"] = len(intervals)


def compute_undecided_bound(rows: SolverRows, level: SolverLevel) -> float:
    """Return the least loss that a cut in one of the node's undecided intervals may have."""
    bounds = []
    for column, interval_count in enumerate(level.columns["interval_count"].tolist()):
        first_cut = rows.columns["first_cut"][column]
        cuts, intervals = level.cuts[first_cut:], level.intervals[first_cut:][: max(interval_count, 0)]
        sums = cuts["left_bound"][intervals["low"]] + cuts["right_bound"][intervals["high"]]
        least = sums.min(initial=np.inf if interval_count >= 0 else 2 * rows.settings["leaf_loss"])
        bounds.append(max(least, level.column_bounds[column]))
    return float(min(bounds))


@subroutine
def _prune_intervals(rows: SolverRows, level: SolverLevel, column: int) -> int:
    """Copy the column's intervals that may hold a split within the limit to the spares; count their cuts."""
    state, column_state = level.state, level.columns[column]
    column_bound = max(state.known_bound, level.column_bounds[column], 2 * rows.settings.leaf_loss)
    if column_bound >= state.loss_limit:
        column_state.decided_bound = min(column_state.decided_bound, column_bound)
        column_state.interval_count = min(column_state.interval_count, 0)
        return 0
    if column_state.interval_count < 0:
        _list_cuts(rows, level, column)
    first_cut = rows.columns[column].first_cut
    cuts, kept_count, undecided_count = level.cuts[first_cut:], 0, 0
    for interval in level.intervals[first_cut : first_cut + column_state.interval_count]:
        bound = cuts[interval.low].left_bound + cuts[interval.high].right_bound
        if bound >= state.loss_limit:
            column_state.decided_bound = min(column_state.decided_bound, bound)
            continue
        # The bound is convex in the cut, so the undecided cuts stay contiguous.
        for step in (1, -1):
            while interval.first <= interval.last:
                left_bound, right_bound = _bound_cut(
                    rows, cuts, interval, interval.first if step > 0 else interval.last
                )
                if left_bound + right_bound < state.loss_limit:
                    break
                column_state.decided_bound = min(column_state.decided_bound, left_bound + right_bound)
                interval.first, interval.last = interval.first + (step > 0), interval.last - (step < 0)
        if interval.first <= interval.last:
            rows.spare_intervals[kept_count] = interval
            kept_count += 1
            undecided_count += interval.last - interval.first + 1
    column_state.interval_count = kept_count
    return undecided_count


@subroutine
def _divide_intervals(
    rows: SolverRows, level: SolverLevel, column: int, undecided_count: int, cut_count: int
) -> int:
    """Spread `cut_count` cuts over the spare intervals by their widths, and store the parts between them."""
    first_cut, column_state = rows.columns[column].first_cut, level.columns[column]
    cuts, parts = level.cuts[first_cut:], level.intervals[first_cut:]
    selected_count = part_count = total_width = 0
    for interval in rows.spare_intervals[: column_state.interval_count]:
        width = interval.last - interval.first + 1
        total_width += width
        share = (2 * total_width * cut_count + undecided_count) // (2 * undecided_count) - selected_count
        low, first = np.int64(interval.low), np.int64(interval.first)
        for index in range(1, share + 2):
            stop = interval.first - 1 + index * (width + 1) // (share + 1)
            part = parts[part_count]
            part.low, part.high, part.first, part.last = low, interval.high, first, stop - 1
            part_count += first < stop
            if index <= share:
                cuts[stop].left_bound, cuts[stop].right_bound = _bound_cut(rows, cuts, interval, stop)
                selected = rows.selected_cuts[selected_count]
                selected.cut, selected.low = first_cut + stop, first_cut + interval.low
                selected.high = first_cut + interval.high
                part.high, low, first, selected_count = stop, stop, stop + 1, selected_count + 1
    column_state.interval_count = part_count
    return selected_count


@inlined
def _bound_cut(
    rows: SolverRows, cuts: np.ndarray, interval: np.record, cut_index: Integer
) -> tuple[float, float]:
    low, high, units = cuts[interval.low], cuts[interval.high], cuts[cut_index].units
    return (
        max(low.left_bound, high.left_bound - (high.units - units) * rows.settings.unit_loss),
        max(high.right_bound, low.right_bound - (units - low.units) * rows.settings.unit_loss),
    )


@inlined
def _list_cuts(rows: SolverRows, level: SolverLevel, column: int) -> None:
    """List the column's cuts, with one before the first row and one after the last, as a single interval."""
    first_cut, is_missing_first = rows.columns[column].first_cut, rows.columns[column].missing_code == 0
    cuts, codes, order = (
        level.cuts[first_cut:],
        rows.codes[column],
        level.order[column, : level.state.row_count],
    )
    cut_count, units, frequency, previous_code = np.uint64(0), 0, 0.0, -1
    for index in range(len(order)):
        row, cut = order[index], cuts[cut_count]
        cut.row_count, cut.units, cut.frequency, cut.left_bound = index, units, frequency, -1.0
        cut_count += np.uint64(codes[row] != previous_code)
        units, frequency, previous_code = units + rows.units[row], frequency + rows.weights[row], codes[row]
    last_cut, interval = cuts[cut_count], level.intervals[first_cut]
    last_cut.row_count, last_cut.units = len(order), units
    cuts[0].left_bound = last_cut.right_bound = rows.settings.leaf_loss
    cuts[0].right_bound = last_cut.left_bound = level.state.known_bound
    # The column with the missing values last has the cut that isolates them, and all cuts if there are none.
    interval.low, interval.high = 0, cut_count
    interval.first, interval.last = 1 + is_missing_first, np.int64(cut_count) - 1
    level.columns[column].interval_count = interval.first <= interval.last and not (
        is_missing_first and codes[order[0]]
    )
