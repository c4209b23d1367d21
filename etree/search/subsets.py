"""The best partition of a node's categories into two branches.

An *item* is a category, or the pool of rare ones. `workspace.indices[0]` lists the items' rows, and
`workspace.pair` holds the counts of the two sides of the partition under test.
"""

import math

import numpy as np

from etree.search.criteria import Criterion, exceeds
from etree.search.grouping import join_rows, number_branches, pool_small_rows
from etree.search.split_workspace import NODE_SLOT, SplitWorkspace, evaluate_counts, get_column_count, sum_row
from etree.utils.intrinsics import count_trailing_zeros
from etree.utils.jit import inlined, subroutine

MAX_EXHAUSTIVE_ITEMS = 12
MIN_CLASS_FRACTION = 1 / 16  # of the largest class's weight, for a class to order the items by its share


@subroutine
def find_best_subset(
    workspace: SplitWorkspace, settings: np.record, criterion: int, attribute: np.record, category_count: int
) -> float:
    """Group the tabulated categories into the best two branches, as `number_branches` does.

    Return ln of the number of partitions, or −1 if none meets `min_leaf`.
    """
    pool_small_rows(workspace, category_count, attribute.pool_below)
    item_count = 0
    for row in range(category_count):
        workspace.indices[0, item_count] = row
        item_count += workspace.branches[row] == row
    if item_count < 2:
        return -1.0
    items, is_left = workspace.indices[0, :item_count], workspace.indices[1]
    is_small = item_count <= MAX_EXHAUSTIVE_ITEMS
    # With two classes, a strictly convex criterion peaks only at a prefix of the items by class share.
    is_convex = workspace.statistics[NODE_SLOT].class_count <= 2 and criterion < Criterion.MISCLASSIFICATION
    value, is_exact = -np.inf, False
    if is_convex or not is_small:
        value, is_exact = _search_prefixes(workspace, settings, criterion, items)
    if is_small and not is_exact:
        for index in range(item_count):
            workspace.keys[items[index]] = 0.0
        sort_indices(items, workspace.keys)
        value = _search_exhaustively(workspace, settings, criterion, items)
    if value == -np.inf:
        return -1.0
    first_left = first_right = -1
    for row in range(category_count):
        if workspace.branches[row] == row:
            first_row = first_left if is_left[row] else first_right
            if first_row >= 0:
                join_rows(workspace, first_row, row)
            elif is_left[row]:
                first_left = row
            else:
                first_right = row
    number_branches(workspace, attribute, category_count)
    return (item_count - 1) * math.log(2) + math.log1p(-math.exp((1 - item_count) * math.log(2))) + 1e-15


@inlined
def _search_exhaustively(
    workspace: SplitWorkspace, settings: np.record, criterion: int, items: np.ndarray
) -> float:
    """Try every partition in Gray code order, which moves one item per step. The last item stays right.

    Bit i of a mask is the i-th item, and the lowest mask wins a tie.
    """
    best_value, best_mask, mask = -np.inf, 0, 0
    _reset_sides(workspace)
    for step in range(1, 1 << len(items) - 1):
        bit = count_trailing_zeros(step)
        mask ^= 1 << bit
        value, is_admissible = _move_item(
            workspace, settings, criterion, items[bit], 2 * (mask >> bit & 1) - 1
        )
        is_tied = mask < best_mask and not exceeds(best_value, value, settings.tolerance)
        if is_admissible and (is_tied or exceeds(value, best_value, settings.tolerance)):
            best_value, best_mask = value, mask
    for bit in range(len(items)):
        workspace.indices[1, items[bit]] = best_mask >> bit & 1
    return best_value


@inlined
def _search_prefixes(
    workspace: SplitWorkspace, settings: np.record, criterion: int, items: np.ndarray
) -> tuple[float, bool]:
    """Try the prefixes of the items by ascending share of each large class, or of the first of two.

    Return the best value, and whether it beats every other prefix, even one that fails `min_leaf`.
    """
    statistics, class_totals = workspace.statistics[NODE_SLOT], workspace.margins[NODE_SLOT, 0]
    min_total = MIN_CLASS_FRACTION * statistics.max_class_weight if statistics.class_count > 2 else 0.0
    best_value = max_other_value = -np.inf
    for column in range(statistics.column_count):
        if class_totals[column] <= min_total:
            continue
        for row in items:
            weight = 0.0
            for other in range(statistics.column_count):
                weight += workspace.counts[row, other] * (workspace.class_weights[other] > 0)
            workspace.keys[row] = workspace.counts[row, column] / weight if weight > 0 else 0.0
        sort_indices(items, workspace.keys)
        _reset_sides(workspace)
        best_length = 0
        for index in range(len(items) - 1):
            value, is_admissible = _move_item(workspace, settings, criterion, items[index], 1)
            if is_admissible and exceeds(value, best_value, settings.tolerance):
                value, best_value, best_length = best_value, value, index + 1
            max_other_value = max(max_other_value, value)
        for index in range(len(items) if best_length else 0):
            workspace.indices[1, items[index]] = index < best_length
        if statistics.class_count <= 2:
            break
    return best_value, exceeds(best_value, max_other_value, settings.tolerance)


@inlined
def _reset_sides(workspace: SplitWorkspace) -> None:
    for column in range(get_column_count(workspace)):
        workspace.pair[0, column], workspace.pair[1, column] = 0.0, workspace.totals[NODE_SLOT, column]


@subroutine
def _move_item(
    workspace: SplitWorkspace, settings: np.record, criterion: int, row: int, sign: int
) -> tuple[float, bool]:
    """Move an item left (`sign` 1) or right (−1). Return the criterion and whether `min_leaf` holds."""
    sides = workspace.pair
    for column in range(get_column_count(workspace)):
        sides[0, column] += sign * workspace.counts[row, column]
        sides[1, column] -= sign * workspace.counts[row, column]
    min_size = min(sum_row(workspace, sides, 0), sum_row(workspace, sides, 1))
    return evaluate_counts(workspace, criterion, sides), min_size >= settings.min_leaf


@subroutine
def sort_indices(items: np.ndarray, keys: np.ndarray) -> None:
    """Shell sort int64 `items` by their float64 key, then by value.

    `np.argsort` would allocate, and take a second to compile.
    """
    gap = 1
    while 9 * gap < len(items):
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, len(items)):
            item, position = items[index], index
            while position >= gap:
                other = items[position - gap]
                if keys[other] < keys[item] or (keys[other] == keys[item] and other < item):
                    break
                items[position] = other
                position -= gap
            items[position] = item
        gap //= 3
