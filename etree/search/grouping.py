"""Grouping a node's categories into the branches of a multiway split.

`bins` is one attribute's histogram in one node: (bin,) HISTOGRAM_BIN_DTYPE, by code and then class.
While rows are being merged, `workspace.branches[row]` is the row itself, or an earlier row that it joined.
"""

import math

import numpy as np

from etree.search.chi_square import compute_chi2_neg_log_p
from etree.search.criteria import Criterion, compute_node_statistics, evaluate_criterion
from etree.search.parameters import MERGE_BY_CHI2, MERGE_BY_CLASS, SearchParameters, predict_class
from etree.search.split_workspace import (
    SCRATCH_SLOT,
    SplitWorkspace,
    get_column_count,
    poll_cancellation,
    sum_row,
)
from etree.trees.graph import TIE_TOLERANCE
from etree.utils.jit import inlined, subroutine

MERGE_NEG_LOG_P = -math.log(0.05)  # `merge: chi2` keeps branches apart from this significance on


@subroutine
def tabulate_categories(workspace: SplitWorkspace, bins: np.ndarray) -> int:
    """Give each category present a row of `counts`, `codes` and `branches`, and return their number."""
    row = -1
    for cell in bins:
        if row < 0 or cell.code != workspace.codes[row]:
            row += 1
            workspace.codes[row], workspace.branches[row] = cell.code, row
            for column in range(get_column_count(workspace)):
                workspace.counts[row, column] = 0.0
        workspace.counts[row, workspace.columns[cell.label]] = cell.weight
    return row + 1


@subroutine
def group_categories(
    workspace: SplitWorkspace, parameters: SearchParameters, attribute: np.record, category_count: int
) -> int:
    """Merge and pool the tabulated categories, and return the number of branches."""
    if attribute.merge == MERGE_BY_CLASS:
        _merge_by_class(workspace, parameters, category_count)
    elif attribute.merge == MERGE_BY_CHI2:
        _merge_by_chi2(workspace, attribute, category_count)
    pool_small_rows(workspace, category_count, parameters.settings.min_leaf)
    return number_branches(workspace, attribute, category_count)


@subroutine
def pool_small_rows(workspace: SplitWorkspace, category_count: int, min_frequency: float) -> None:
    pool_row = -1
    for row in range(category_count):
        if workspace.branches[row] == row and sum_row(workspace, workspace.counts, row) < min_frequency:
            if pool_row < 0:
                pool_row = row
            else:
                join_rows(workspace, pool_row, row)


@subroutine
def number_branches(workspace: SplitWorkspace, attribute: np.record, category_count: int) -> int:
    """Move the merged rows to the top of `counts`, fill `branch_by_code`, and return the branch count."""
    branch_count = 0
    for row in range(category_count):
        if workspace.branches[row] == row:
            for column in range(get_column_count(workspace)):
                workspace.counts[branch_count, column] = workspace.counts[row, column]
            workspace.branches[row] = branch_count
            branch_count += 1
        else:  # the earlier row has its final number by now
            workspace.branches[row] = workspace.branches[workspace.branches[row]]
        workspace.branch_by_code[attribute.offset + workspace.codes[row]] = workspace.branches[row]
    return branch_count


@inlined
def join_rows(workspace: SplitWorkspace, row: int, later_row: int) -> None:
    workspace.branches[later_row] = row
    for column in range(get_column_count(workspace)):
        workspace.counts[row, column] += workspace.counts[later_row, column]


@subroutine
def compute_independence_neg_log_p(workspace: SplitWorkspace, row_count: int) -> float:
    """Return −ln p of the χ² test on `counts`, by the smaller of Pearson's statistic and the G statistic.

    Pearson's alone finds one row of a rare class significant, and G alone is too liberal on sparse tables.
    """
    counts, margins = workspace.counts, workspace.margins[SCRATCH_SLOT]
    statistics = workspace.statistics[SCRATCH_SLOT]
    compute_node_statistics(counts, row_count, get_column_count(workspace), margins, statistics)
    pearson = evaluate_criterion(Criterion.CHI2.value, counts, row_count, margins, statistics)
    gain = evaluate_criterion(Criterion.INFO_GAIN.value, counts, row_count, margins, statistics)
    statistic = min(pearson, math.log(4) * (statistics.total * gain))
    return compute_chi2_neg_log_p(statistic, (row_count - 1) * (statistics.class_count - 1))


@inlined
def _merge_by_class(workspace: SplitWorkspace, parameters: SearchParameters, category_count: int) -> None:
    classes, predicted = workspace.classes[: get_column_count(workspace)], workspace.indices[0]
    for row in range(category_count):
        predicted[row] = predict_class(workspace.counts[row], classes, parameters)
        first_row = 0
        while predicted[first_row] != predicted[row]:
            first_row += 1
        if first_row < row:
            join_rows(workspace, first_row, row)


@inlined
def _merge_by_chi2(workspace: SplitWorkspace, attribute: np.record, category_count: int) -> None:
    """Join the two nearest branches until all differ. Each row caches its nearest later row."""
    nearest, distances = workspace.indices[0], workspace.keys
    for row in range(category_count):
        _find_nearest(workspace, attribute, row, category_count)
    while not poll_cancellation(workspace, category_count // 16):
        first_row, min_distance = -1, MERGE_NEG_LOG_P
        for row in range(category_count):
            if workspace.branches[row] == row and distances[row] < min_distance - TIE_TOLERANCE:
                first_row, min_distance = row, distances[row]
        if first_row < 0:
            return
        second_row = nearest[first_row]
        join_rows(workspace, first_row, second_row)
        for row in range(second_row):
            if workspace.branches[row] != row:
                continue
            is_stale = row == first_row or nearest[row] == first_row or nearest[row] == second_row
            if is_stale or (
                row < first_row
                and _compute_distance(workspace, row, first_row) < distances[row] + TIE_TOLERANCE
            ):
                _find_nearest(workspace, attribute, row, category_count)


@subroutine
def _find_nearest(workspace: SplitWorkspace, attribute: np.record, row: int, category_count: int) -> None:
    nearest_row, min_distance, is_adjacent = -1, np.inf, True
    for later_row in range(row + 1, category_count):
        if min_distance <= TIE_TOLERANCE or workspace.poll.is_cancelled:  # no distance is negative
            break
        if workspace.branches[later_row] == later_row:
            is_missing = workspace.codes[later_row] == attribute.category_count
            if is_adjacent or not attribute.is_ordered or is_missing:
                distance = _compute_distance(workspace, row, later_row)
                if distance < min_distance - TIE_TOLERANCE:
                    nearest_row, min_distance = later_row, distance
            is_adjacent = False
    workspace.indices[0, row], workspace.keys[row] = nearest_row, min_distance


@subroutine
def _compute_distance(workspace: SplitWorkspace, row: int, other_row: int) -> float:
    poll_cancellation(workspace, 1)
    pair, margins = workspace.pair, workspace.margins[SCRATCH_SLOT]
    statistics = workspace.statistics[SCRATCH_SLOT]
    for column in range(get_column_count(workspace)):
        pair[0, column], pair[1, column] = workspace.counts[row, column], workspace.counts[other_row, column]
    compute_node_statistics(pair, 2, get_column_count(workspace), margins, statistics)
    return evaluate_criterion(Criterion.CHI2_P.value, pair, 2, margins, statistics)
