"""Counting the trees within a loss limit by their errors and leaves, without building their nodes."""

from collections import Counter

import numpy as np

from etree.search.parameters import SearchParameters
from etree.search.threshold_solver.solver import ThresholdSolver
from etree.search.threshold_solver.two_levels import MAX_CELLS_PER_CALL, solve_side
from etree.search.threshold_solver.workspace import SolverLevel, SolverRows
from etree.utils.jit import Integer, inlined, kernel

type TreeHistogram = Counter[tuple[int, int]]  # (misclassified units, leaves) → trees

MAX_LEAVES = 4  # of two levels


def count_subtrees(solver: ThresholdSolver, depth: int, loss_limit: float) -> TreeHistogram:
    """Count the subtrees below `loss_limit` that split the node at `depth`. The units must be exact."""
    splits, settings = solver.find_splits(depth, loss_limit, 0), solver.rows.settings
    unit_loss, leaf_loss = float(settings["unit_loss"]), float(settings["leaf_loss"])
    if depth + 1 == solver.max_depth:
        return Counter((round((loss - 2 * leaf_loss) / unit_loss), 2) for loss in splits["loss"].tolist())
    if depth + 2 == solver.max_depth:
        return _count_last_levels(solver, depth, splits, loss_limit)
    histogram: TreeHistogram = Counter()
    for _, left_loss, right_loss, column, code, _ in splits.tolist():
        sides, leaf_classes = [], set()
        for side, other_loss in enumerate((right_loss, left_loss)):
            solver.enter_side(depth, column, code, side)
            sides.append(count_subtrees(solver, depth + 1, loss_limit - other_loss))
            state = solver.levels[depth + 1].state
            units = round((state["leaf_loss"] - leaf_loss) / unit_loss)
            sides[side][units, 1] += 1
            leaf_classes.add(state["predicted"])
        omits_leaves = len(leaf_classes) == 1 and settings["omits_idle"]
        for (left_units, left_leaves), left_count in sides[0].items():
            for (right_units, right_leaves), right_count in sides[1].items():
                units, leaves = left_units + right_units, left_leaves + right_leaves
                if units * unit_loss + leaves * leaf_loss < loss_limit and not (omits_leaves and leaves == 2):
                    histogram[units, leaves] += left_count * right_count
    return histogram


def _count_last_levels(
    solver: ThresholdSolver, depth: int, splits: np.ndarray, loss_limit: float
) -> TreeHistogram:
    if not len(splits):
        return Counter()
    rows, level, child = solver.rows, solver.levels[depth], solver.levels[depth + 1]
    max_units = int(min(loss_limit / rows.settings["unit_loss"], level.state["units"]))
    side_counts = np.zeros((2, max_units + 2), np.int64)
    batch_size = 1 + MAX_CELLS_PER_CALL // (int(level.state["row_count"]) * len(rows.codes))
    histogram: TreeHistogram = Counter()
    for start in range(0, len(splits), batch_size):
        counts = np.zeros((2 * max_units + 3, MAX_LEAVES + 1), np.int64)
        batch = splits[start : start + batch_size]
        _count_two_levels(
            rows, solver.parameters, level, child, depth, batch, loss_limit, side_counts, counts
        )
        units, leaves = counts.nonzero()
        histogram.update(
            dict(
                zip(
                    zip(units.tolist(), leaves.tolist(), strict=True),
                    counts[units, leaves].tolist(),
                    strict=True,
                )
            )
        )
        solver.poll(solver.solved_count)
    return histogram


@kernel
def _count_two_levels(
    rows: SolverRows,
    parameters: SearchParameters,
    level: SolverLevel,
    child: SolverLevel,
    depth: int,
    splits: np.ndarray,
    loss_limit: float,
    side_counts: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the trees under `splits` to the (units, leaves) int64 `counts`.

    `side_counts` is (2, units) int64 scratch for each side's last splits, and is zero between uses.
    """
    settings = rows.settings
    for split in splits:
        column, code = np.int64(split.column), np.int64(split.code)
        solve_side(
            rows, parameters, level, child, depth, column, code, 0, loss_limit - split.right_loss, 0.0, 0
        )
        left_leaf, left_min, left_max = _count_side(settings, child, side_counts[0])
        left_class = child.state.predicted
        solve_side(
            rows, parameters, level, child, depth, column, code, 1, loss_limit - split.left_loss, 0.0, 0
        )
        right_leaf, right_min, right_max = _count_side(settings, child, side_counts[1])
        if left_class != child.state.predicted or not settings.omits_idle:
            _add_trees(settings, counts, left_leaf + right_leaf, 2, 1, loss_limit)
        for left in range(left_min, left_max + 1):
            _add_trees(settings, counts, left + right_leaf, 3, side_counts[0, left], loss_limit)
            for right in range(right_min, right_max + 1):
                _add_trees(
                    settings,
                    counts,
                    left + right,
                    4,
                    side_counts[0, left] * side_counts[1, right],
                    loss_limit,
                )
            side_counts[0, left] = 0
        for right in range(right_min, right_max + 1):
            _add_trees(settings, counts, left_leaf + right, 3, side_counts[1, right], loss_limit)
            side_counts[1, right] = 0


@inlined
def _count_side(settings: np.record, child: SolverLevel, counts: np.ndarray) -> tuple[Integer, int, int]:
    """Count the child's splits by units. Return its leaf's units, and the least and most of a split."""
    min_units, max_units = len(counts), -1
    for split in child.splits[: child.state.split_count]:
        units: Integer = np.int64((split.loss - 2 * settings.leaf_loss) / settings.unit_loss + 0.5)
        counts[units] += 1
        min_units, max_units = min(min_units, units), max(max_units, units)
    return (
        np.int64((child.state.leaf_loss - settings.leaf_loss) / settings.unit_loss + 0.5),
        min_units,
        max_units,
    )


@inlined
def _add_trees(
    settings: np.record, counts: np.ndarray, units: int, leaves: int, tree_count: int, loss_limit: float
) -> None:
    if units * settings.unit_loss + leaves * settings.leaf_loss < loss_limit:
        counts[units, leaves] += tree_count
