"""Plans: the splits of the best subtrees, which are the only ones that the graph needs nodes for."""

from typing import NamedTuple

import numpy as np

from etree.search.threshold_solver.solver import BestSplit, ThresholdSolver
from etree.search.threshold_solver.workspace import TOLERANCE
from etree.trees.graph import concatenate_ranges

# (column, last code on the left) → the plans of the left and the right side.
type SplitPlan = dict[tuple[int, int], tuple[SplitPlan, SplitPlan]]


class PlannedSide(NamedTuple):
    plan: SplitPlan
    losses: np.ndarray  # (subtree,) float64, ascending: the least losses of its subtrees, the leaf included
    leaf_index: int  # into `losses`
    leaf_class: int


def plan_subtrees(
    solver: ThresholdSolver, depth: int, loss_limit: float, max_count: int
) -> tuple[SplitPlan, np.ndarray]:
    """Plan the `max_count` best subtrees below `loss_limit` that split the node at `depth`, or all for 0.

    Also returns their (subtree,) float64 losses in ascending order, unless `max_count` is 0.
    """
    splits = solver.find_splits(depth, loss_limit, max_count)
    if depth + 1 == solver.max_depth:
        keys = zip(splits["column"].tolist(), splits["code"].tolist(), strict=True)
        return dict.fromkeys(keys, ({}, {})), splits["loss"][~splits["is_idle"]]
    loss_limit = min(loss_limit, solver.states[depth]["loss_limit"] + 2 * TOLERANCE)
    plan: SplitPlan = {}
    losses = np.empty(0)
    for loss, left_loss, right_loss, column, code, _ in splits.tolist():
        if loss >= loss_limit:
            break
        side_count = max_count + (max_count > 0)  # an idle pair of leaves may be among them
        left = _plan_side(solver, depth, column, code, 0, loss_limit - right_loss, side_count)
        right = _plan_side(solver, depth, column, code, 1, loss_limit - left_loss, side_count)
        plan[column, code] = left.plan, right.plan
        if max_count:
            sums = _add_losses(left, right, side_count, solver.rows.settings["omits_idle"])
            losses = np.sort(np.append(losses, sums[sums < loss_limit]))[:max_count]
            loss_limit = losses[-1] - TOLERANCE if len(losses) == max_count else loss_limit
    return plan, losses


def plan_best_subtree(solver: ThresholdSolver, depth: int, best_split: BestSplit) -> SplitPlan:
    """Plan a subtree that the solver has found, solving only its last two levels again."""
    column, code, side_losses, side_splits = best_split
    plans: list[SplitPlan] = []
    for side, side_split in enumerate(side_splits):
        solver.enter_side(depth, column, code, side)
        if side_split:
            plans.append(plan_best_subtree(solver, depth + 1, side_split))
        elif depth + 3 >= solver.max_depth:
            plans.append(plan_subtrees(solver, depth + 1, side_losses[side] + TOLERANCE, 1)[0])
        else:
            plans.append({})
    return {(column, code): (plans[0], plans[1])}


def _plan_side(
    solver: ThresholdSolver, depth: int, column: int, code: int, side: int, loss_limit: float, max_count: int
) -> PlannedSide:
    solver.enter_side(depth, column, code, side)
    plan, losses = plan_subtrees(solver, depth + 1, loss_limit, max_count)
    state = solver.states[depth + 1]
    leaf_index = int(np.searchsorted(losses, state["leaf_loss"]))
    losses = np.concatenate([losses[:leaf_index], [state["leaf_loss"]], losses[leaf_index:]])
    return PlannedSide(plan, losses, leaf_index, int(state["predicted"]))


def _add_losses(left: PlannedSide, right: PlannedSide, max_count: int, omits_idle: bool) -> np.ndarray:
    """Return sums of a left and a right loss that include the `max_count` least: (i + 1)(j + 1) ≤ that."""
    lengths = np.minimum(max_count // np.arange(1, len(left.losses) + 1), len(right.losses))
    left_indices, right_indices = (
        np.arange(len(lengths)).repeat(lengths),
        concatenate_ranges(0 * lengths, lengths),
    )
    sums = left.losses[left_indices] + right.losses[right_indices]
    if omits_idle and left.leaf_class == right.leaf_class:
        return sums[(left_indices != left.leaf_index) | (right_indices != right.leaf_index)]
    return sums
