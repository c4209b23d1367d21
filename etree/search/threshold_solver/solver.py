"""The threshold solver's recursion. Python drives all but the last two levels, so that it can be stopped."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from etree.search.parameters import SearchParameters
from etree.search.threshold_solver.intervals import (
    compute_undecided_bound,
    finish_node,
    reopen_intervals,
    select_cuts,
    update_cut,
)
from etree.search.threshold_solver.nodes import (
    clear_splits,
    get_cut_code,
    partition_rows,
    record_split,
    solve_one_level,
    start_node,
)
from etree.search.threshold_solver.two_levels import solve_two_levels
from etree.search.threshold_solver.workspace import (
    LEVEL_STATE_DTYPE,
    NO_CLASS,
    TOLERANCE,
    SolverProblem,
    create_level,
    create_root_level,
    create_rows,
)


class BestSplit(NamedTuple):
    """The root of a node's best subtree, with the best splits of its sides where more levels are left."""

    column: int
    code: int
    side_losses: tuple[float, float]
    side_splits: tuple[BestSplit | None, BestSplit | None]


class SideSolution(NamedTuple):
    lower_bound: float
    loss: float
    leaf_class: int  # NO_CLASS where a split beats the leaf
    column_bounds: np.ndarray  # (column,) float64
    best_split: BestSplit | None
    loss_limit: float  # `loss` is exact if it is below this, and else no subtree is


class ThresholdSolver:
    """Finds the best subtrees of nodes. Level d holds the node at depth d of the current path."""

    def __init__(
        self, problem: SolverProblem, parameters: SearchParameters, poll: Callable[[int], None]
    ) -> None:
        """`poll` gets the count of solved nodes every few milliseconds, and may raise to stop the solver."""
        self.rows, self.parameters, self.poll = create_rows(problem), parameters, poll
        self.max_depth = int(parameters.settings["max_depth"])
        self.levels = [
            create_root_level(self.rows),
            *(create_level(self.rows) for _ in range(1, self.max_depth)),
        ]
        self._best_splits: list[BestSplit | None] = [None] * self.max_depth  # so far, at each level
        self.solved_count = self.split_count = 0
        # np.record reads its fields in Python, and np.void does not.
        self.states = [
            np.asarray(level.state).view((np.void, LEVEL_STATE_DTYPE))[()] for level in self.levels
        ]
        self._min_leaf, self._unit_loss = parameters.settings["min_leaf"], self.rows.settings["unit_loss"]
        self.requires_gain = False  # only subtrees that beat their node's leaf are requested
        self._is_root_started = False
        self._root_solutions: dict[int, tuple[SideSolution, SideSolution]] = {}
        self._pending_bound = np.inf  # of the root's cut that is being evaluated

    def enter_side(self, depth: int, column: int, code: int, side: int) -> None:
        """Make one side of a cut of the node at `depth` the node at the next level."""
        partition_rows(self.rows, self.levels[depth], self.levels[depth + 1], column, code, side)
        self.levels[depth + 1].column_bounds[:] = 0

    def find_splits(self, depth: int, loss_limit: float, max_count: int) -> np.ndarray:
        """Return the splits that the `max_count` best subtrees below `loss_limit` need, or all for 0.

        The result is a (split,) SOLVED_SPLIT_DTYPE array in ascending order of loss.
        """
        state = self.states[depth]
        self._solve_node(depth, loss_limit, 0.0, max_count)
        splits = self.levels[depth].splits[: state["split_count"] if state["is_open"] else 0]
        self.split_count += len(splits)
        splits = splits[np.argsort(splits["loss"], kind="stable")]
        if max_count:
            splits = splits[np.cumsum(~splits["is_idle"]) - ~splits["is_idle"] < max_count]
        return splits[splits["loss"] <= state["loss_limit"] + 2 * TOLERANCE]

    def get_best_split(self, depth: int) -> BestSplit | None:
        """Return the best split found for the node at `depth`, also if solving it was stopped."""
        level = self.levels[depth]
        splits = level.splits[: level.state["split_count"]]
        splits = splits[~splits["is_idle"]]
        if self._best_splits[depth] or not (len(splits) and level.state["is_open"]):
            return self._best_splits[depth] if level.state["is_open"] else None
        _, left_loss, right_loss, column, code, _ = splits[np.argmin(splits["loss"])].item()
        return BestSplit(column, code, (left_loss, right_loss), (None, None))

    def compute_root_bound(self) -> float:
        """Return a lower bound on the loss of every tree, also while the root is not finished."""
        level = self.levels[0]
        if not self._is_root_started:
            return 0.0
        return min(
            compute_undecided_bound(self.rows, level),
            self._pending_bound,
            level.state["best_loss"],
            level.state["loss_limit"],
        )

    def _solve_node(self, depth: int, loss_limit: float, known_bound: float, max_count: int) -> None:
        rows, level, remaining_depth = self.rows, self.levels[depth], self.max_depth - depth
        if depth == 0 and self._is_root_started and self._pending_bound == np.inf:
            clear_splits(level, loss_limit, max_count)
            reopen_intervals(rows, level)
        else:
            start_node(rows, self.parameters, level, depth, loss_limit, known_bound, max_count)
        if self.requires_gain and depth:
            state = self.states[depth]
            state["loss_limit"] = min(state["loss_limit"], state["leaf_loss"] - TOLERANCE)
        self._is_root_started |= depth == 0
        self._best_splits[depth] = None
        self.solved_count += 1
        self.poll(self.solved_count)
        if remaining_depth == 1:
            solve_one_level(rows, self.parameters, level)
        elif remaining_depth == 2:
            while not solve_two_levels(rows, self.parameters, level, self.levels[depth + 1], depth):
                self.poll(self.solved_count)
        else:
            solutions = self._root_solutions if depth == 0 else {}
            while select_cuts(rows, level, 1):
                self._evaluate_cut(depth, solutions)

    def _evaluate_cut(self, depth: int, solutions: dict[int, tuple[SideSolution, SideSolution]]) -> None:
        """Solve both sides of the selected cut. `solutions` has those of earlier cuts, by cut index."""
        rows, level, state = self.rows, self.levels[depth], self.states[depth]
        cut_index, low, high = rows.selected_cuts[0].item()
        column, loss_limit = int(state["next_column"]) - 1, state["loss_limit"]
        row_count, units, frequency, *known_bounds = level.cuts[cut_index].item()
        code = get_cut_code(rows, level, column, row_count)
        if depth == 0:
            self._pending_bound = sum(known_bounds)
        sides = []
        # Each side is solved just far enough to prune the interval between the cut and its superset's.
        for side, subset, superset, other_bound in (
            (0, low, high, "right_bound"),
            (1, high, low, "left_bound"),
        ):
            side_limit = loss_limit - level.cuts[other_bound][superset]
            earlier = solutions[cut_index][side] if cut_index in solutions else None
            if earlier and earlier.loss_limit > min(earlier.loss, side_limit - TOLERANCE):
                sides.append(earlier)
                continue
            self.enter_side(depth, column, code, side)
            child = self.levels[depth + 1]
            if superset in solutions:
                removed_loss = abs(level.cuts["units"][superset] - units) * self._unit_loss
                np.subtract(solutions[superset][side].column_bounds, removed_loss, out=child.column_bounds)
            if subset in solutions:
                np.maximum(
                    child.column_bounds, solutions[subset][side].column_bounds, out=child.column_bounds
                )
            sides.append(self._solve_side(depth + 1, side_limit, known_bounds[side]))
        left, right = solutions[cut_index] = sides[0], sides[1]
        update_cut(level, column, cut_index, left.lower_bound, right.lower_bound)
        if min(frequency, state["frequency"] - frequency) >= self._min_leaf:
            is_idle, best_loss = left.leaf_class == right.leaf_class != NO_CLASS, state["best_loss"]
            record_split(rows, level, column, code, left.loss, right.loss, is_idle)
            if state["best_loss"] < best_loss:
                self._best_splits[depth] = BestSplit(
                    column, code, (left.loss, right.loss), (left.best_split, right.best_split)
                )
        if depth == 0:
            self._pending_bound = np.inf

    def _solve_side(self, depth: int, loss_limit: float, known_bound: float) -> SideSolution:
        level, state = self.levels[depth], self.states[depth]
        self._solve_node(depth, loss_limit, known_bound, 1)
        lower_bound, leaf_loss = finish_node(self.rows, level), float(state["leaf_loss"])
        if state["is_open"] and state["best_loss"] < leaf_loss:
            return SideSolution(
                lower_bound,
                float(state["best_loss"]),
                NO_CLASS,
                level.column_bounds.copy(),
                self._best_splits[depth],
                loss_limit,
            )
        return SideSolution(
            lower_bound, leaf_loss, int(state["predicted"]), level.column_bounds.copy(), None, loss_limit
        )
