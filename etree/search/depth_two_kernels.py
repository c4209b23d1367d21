"""The least loss of a node's last one or two levels, from its counts of pairs of bitsets.

`pairs` is (bitset + 1, class, bitset) int32, and its last row holds the counts of single bitsets.
`loss` is None where every misclassified row costs the same, so that only integer code is compiled for it.
"""

import numpy as np

from etree.search.leaf_loss import LeafLoss, compute_leaf_loss
from etree.search.parameters import SearchParameters, is_splittable
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import inlined, subroutine
from etree.utils.vectors import (
    LANES,
    add_scaled,
    broadcast,
    broadcast_float,
    convert_to_floats,
    load,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    store,
)


class DepthTwoWorkspace(ArrayStruct):
    counts: np.ndarray  # (class, bitset) int32, among the rows that one more level is to split
    totals: np.ndarray  # (class,) float64: the class counts of those rows
    leaf_counts: np.ndarray  # (class,) float64 scratch
    max_counts: np.ndarray  # (bitset,) int32: the largest class count within each bitset
    attributes: np.ndarray  # (attribute,) ATTRIBUTE_LAYOUT_DTYPE
    wide_attributes: np.ndarray  # those with several bitsets
    flag_mask: np.ndarray  # (bitset,) int32: −1 for an attribute's only bitset, else 0
    coefficients: np.ndarray  # (2,) float64: the loss of an error where `loss` is None, and of a leaf


@subroutine
def solve_two_levels(
    workspace: DepthTwoWorkspace,
    parameters: SearchParameters,
    loss: LeafLoss | None,
    pairs: np.ndarray,
    counts: np.ndarray,
) -> float:
    """Return the least loss of a subtree that splits the node with these (class,) float64 `counts`."""
    totals, error_cost, leaf_penalty = workspace.totals, workspace.coefficients[0], workspace.coefficients[1]
    min_loss, row_count, child_depth = np.inf, 0.0, parameters.settings.max_depth - 1
    for count in counts:
        row_count += count
    for layout in workspace.attributes:
        # The larger side goes first: its loss alone often rules the split out.
        is_swapped = (
            layout.width == 1 and 2 * _count_category(totals, pairs[-1], counts, layout, 1)[0] > row_count
        )
        split_loss = 0.0
        for branch in range(layout.width + 1):
            frequency, max_count = _count_category(totals, pairs[-1], counts, layout, branch ^ is_swapped)
            if frequency == row_count or split_loss >= min_loss:
                split_loss = np.inf
                break
            if loss is None:
                child_loss = (frequency - max_count) * error_cost + leaf_penalty * (frequency > 0)
            else:
                child_loss = compute_leaf_loss(loss, parameters, totals)
            may_improve = 2 * leaf_penalty < min(child_loss, min_loss - split_loss)
            if may_improve and is_splittable(totals, child_depth, parameters):
                select_category(workspace, pairs, layout, branch ^ is_swapped)
                child_loss = min(child_loss, solve_one_level(workspace, parameters, loss, totals))
            split_loss += child_loss
        min_loss = min(min_loss, split_loss)
    return min_loss


@inlined
def select_category(workspace: DepthTwoWorkspace, pairs: np.ndarray, layout: np.record, code: int) -> None:
    """Set `workspace.counts` to the counts among the rows of one category."""
    size = workspace.counts.size
    start = (layout.first + code - 1 if code else len(pairs) - 1) * size
    for offset in range(0, size, LANES):
        counts = load(pairs, start + offset)
        for other in range(layout.first, layout.first + (0 if code else layout.width)):
            counts = counts - load(pairs, other * size + offset)
        store(workspace.counts, offset, counts)


@inlined
def solve_one_level(
    workspace: DepthTwoWorkspace, parameters: SearchParameters, loss: LeafLoss | None, totals: np.ndarray
) -> float:
    """Return the least loss of one split of `workspace.counts`, or a loss no lower than that of a leaf."""
    if loss is None:
        return _minimize_errors(workspace, totals)
    min_loss = _minimize_flag_costs(workspace, loss, totals) if loss.coefficients.is_min_cost else np.inf
    leaf_counts = workspace.leaf_counts
    for layout in workspace.wide_attributes if loss.coefficients.is_min_cost else workspace.attributes:
        split_loss = 0.0
        for code in range(layout.width + 1):
            if split_loss < min_loss:
                _count_category(leaf_counts, workspace.counts, totals, layout, code)
                split_loss += compute_leaf_loss(loss, parameters, leaf_counts)
        min_loss = min(min_loss, split_loss)
    return min_loss


@inlined
def _minimize_errors(workspace: DepthTwoWorkspace, totals: np.ndarray) -> float:
    counts, max_counts, frequency, max_correct = workspace.counts, workspace.max_counts, 0.0, broadcast(0)
    error_cost, leaf_penalty = workspace.coefficients[0], workspace.coefficients[1]
    for total in totals:
        frequency += total
    for offset in range(0, len(max_counts), LANES):
        max_inside = max_outside = broadcast(0)
        for class_index in range(len(totals)):
            inside = load(counts, class_index * len(max_counts) + offset)
            max_inside = maximum(max_inside, inside)
            max_outside = maximum(max_outside, broadcast(np.int64(totals[class_index])) - inside)
        store(max_counts, offset, max_inside)
        max_correct = maximum(max_correct, (max_inside + max_outside) & load(workspace.flag_mask, offset))
    min_loss = (frequency - reduce_max(max_correct)) * error_cost + 2 * leaf_penalty
    for layout in workspace.wide_attributes:
        max_in_first = 0.0
        for class_index in range(len(totals)):
            if totals[class_index]:
                max_in_first = max(
                    max_in_first, _count_first_category(counts[class_index], totals[class_index], layout)
                )
        error_count, leaf_count = frequency - max_in_first, np.int64(max_in_first > 0)
        for bitset in range(layout.first, layout.first + layout.width):
            error_count -= max_counts[bitset]
            leaf_count += max_counts[bitset] > 0
        min_loss = min(min_loss, error_count * error_cost + leaf_count * leaf_penalty)
    return min_loss


@inlined
def _minimize_flag_costs(workspace: DepthTwoWorkspace, loss: LeafLoss, totals: np.ndarray) -> float:
    """Each side of each flag takes its cheapest label. The terms of a label sum to 0 or less."""
    bitset_count, min_costs, constant = len(workspace.flag_mask), broadcast_float(0.0), 0.0
    for class_index in range(len(totals)):
        constant += totals[class_index] * loss.max_costs[class_index]
    for offset in range(0, bitset_count, LANES):
        mask = load(workspace.flag_mask, offset)  # any other bitset counts as empty, which is no split
        min_inside = min_outside = broadcast_float(0.0)
        for label in range(len(totals)):
            inside, total = broadcast_float(0.0), 0.0
            for index in range(loss.term_offsets[label], loss.term_offsets[label + 1]):
                term = loss.terms[np.uint64(index)]
                counts = load(workspace.counts, term.class_index * bitset_count + offset) & mask
                inside = add_scaled(inside, convert_to_floats(counts), term.cost)
                total += totals[np.uint64(term.class_index)] * term.cost
            min_inside = minimum(min_inside, inside)
            min_outside = minimum(min_outside, add_scaled(broadcast_float(total), inside, -1.0))
        min_costs = minimum(min_costs, add_scaled(min_inside, min_outside, 1.0))
    return constant + reduce_min(min_costs) + 2 * loss.coefficients.leaf_penalty


@inlined
def _count_category(
    totals: np.ndarray, singles: np.ndarray, counts: np.ndarray, layout: np.record, code: int
) -> tuple[float, float]:
    """Write a category's class counts into `totals`. Return their sum and their maximum."""
    frequency = max_count = 0.0
    for class_index in range(len(counts)):
        if code:
            totals[class_index] = singles[class_index, layout.first + code - 1]
        else:
            totals[class_index] = _count_first_category(singles[class_index], counts[class_index], layout)
        frequency, max_count = frequency + totals[class_index], max(max_count, totals[class_index])
    return frequency, max_count


@inlined
def _count_first_category(counts: np.ndarray, total: float, layout: np.record) -> float:
    for bitset in range(layout.first, layout.first + layout.width):
        total -= counts[np.uint64(bitset)]
    return total
