"""Each attribute's best split of a node, and the choice of the `n_best` attributes among them."""

import math

import numpy as np

from etree.preprocessing.attribute import SplitType
from etree.search.counting.histograms import Histograms
from etree.search.criteria import Criterion, correct_criterion, exceeds
from etree.search.cuts import find_best_cut, tabulate_cut
from etree.search.grouping import compute_independence_neg_log_p, group_categories, tabulate_categories
from etree.search.parameters import SearchParameters
from etree.search.split_workspace import NODE_SLOT, SplitWorkspace, evaluate_counts, sum_row
from etree.search.subsets import find_best_subset, sort_indices
from etree.utils.jit import Integer, inlined, subroutine

INFO_GAIN = Criterion.INFO_GAIN.value
MAX_SCANNED_RANKS = 8  # for more, sorting is faster than one scan of the attributes per rank
# A corrected subset split of more items than 5 is dropped unless its gain exceeds its description length.
MAX_UNTESTED_LOG_PARTITIONS = 4 * math.log(2)


@subroutine
def select_attributes(
    workspace: SplitWorkspace,
    parameters: SearchParameters,
    histograms: Histograms,
    node_index: int,
    depth: Integer,
) -> int:
    """Fill `best_splits`, list the node's `n_best` of them in `split_order`, and return their number.

    The workspace's node slot must describe the node.
    """
    settings, offsets = parameters.settings, histograms.offsets[node_index]
    split_count = varying_count = 0
    for attribute_index in range(len(parameters.attributes)):
        bins = histograms.bins[offsets[attribute_index] : offsets[attribute_index + 1]]
        if len(bins) == 0 or (depth == 0 and 0 <= settings.root_attribute != attribute_index):
            continue
        varies = bins[0].code != bins[-1].code
        varying_count += varies
        if varies or settings.siblings:
            split = workspace.best_splits[split_count]
            split.attribute = attribute_index
            split_count += _find_best_split(
                workspace, parameters, parameters.attributes[attribute_index], bins, split
            )
    if settings.drops_low_gain or settings.min_neg_log_p > -np.inf or settings.min_gain > -np.inf:
        split_count = _filter_splits(settings, workspace.best_splits[:split_count], varying_count)
    n_best = parameters.n_best[min(depth, len(parameters.n_best) - 1)]
    return _rank_splits(workspace, split_count, n_best, settings.tolerance)


@inlined
def _find_best_split(
    workspace: SplitWorkspace,
    parameters: SearchParameters,
    attribute: np.record,
    bins: np.ndarray,
    split: np.record,
) -> bool:
    """Fill `split`, and return whether the attribute can split the node."""
    settings = parameters.settings
    is_tested = settings.min_neg_log_p > -np.inf
    criterion = INFO_GAIN if settings.average_gain else settings.criterion
    branch_count, split.min_neg_log_p = 2, settings.min_neg_log_p
    if attribute.split_type == SplitType.MULTIWAY:
        category_count = tabulate_categories(workspace, bins)
        if is_tested:
            split.neg_log_p = compute_independence_neg_log_p(workspace, category_count)
        branch_count = group_categories(workspace, parameters, attribute, category_count)
        if (branch_count < 2 and not settings.siblings) or workspace.poll.is_cancelled:
            return False
        description_length = max(category_count - 2, 0) * math.log(2)
    else:
        if attribute.split_type == SplitType.SUBSET:
            category_count = tabulate_categories(workspace, bins)
            description_length = find_best_subset(workspace, settings, criterion, attribute, category_count)
            if description_length < 0:
                return False
        else:
            cut_count = find_best_cut(workspace, parameters, criterion, attribute, bins, NODE_SLOT, split)
            if not cut_count or not (is_tested or settings.average_gain or attribute.is_corrected):
                return cut_count > 0
            tabulate_cut(workspace, attribute, split, bins, 0)
            description_length = math.log(cut_count)
        if is_tested:
            split.neg_log_p = compute_independence_neg_log_p(workspace, 2)
            split.min_neg_log_p += description_length
    counts = workspace.counts[:branch_count]
    split.value = evaluate_counts(workspace, settings.criterion, counts)
    if settings.average_gain or attribute.is_corrected:
        split.gain = evaluate_counts(workspace, INFO_GAIN, counts)
    if not attribute.is_corrected:
        return True
    split.correction = bits_per_row = (
        description_length / math.log(2) / sum_row(workspace, workspace.totals, NODE_SLOT)
    )
    split.value = correct_criterion(split.value, split.gain, bits_per_row)
    is_large_subset = (
        attribute.split_type == SplitType.SUBSET and description_length > MAX_UNTESTED_LOG_PARTITIONS
    )
    return not (settings.drops_uninformative and is_large_subset and split.gain < bits_per_row)


@inlined
def _filter_splits(settings: np.record, splits: np.ndarray, test_count: int) -> int:
    """Move the splits that pass `significance`, `average_gain` and `min_gain` to the front. Count them."""
    significant_count, gain_sum = 0, 0.0
    correction = math.log(max(test_count, 1))
    for split in splits:
        split.min_neg_log_p += correction
        if settings.min_neg_log_p == -np.inf or split.neg_log_p >= split.min_neg_log_p:
            gain_sum += split.gain
            splits[significant_count] = split
            significant_count += 1
    kept_count = 0
    for split in splits[:significant_count]:
        is_low = settings.drops_low_gain and split.gain < gain_sum / significant_count - settings.tolerance
        if not is_low and split.value >= settings.min_gain - settings.tolerance:
            splits[kept_count] = split
            kept_count += 1
    return kept_count


@inlined
def _rank_splits(workspace: SplitWorkspace, split_count: int, max_count: int, tolerance: float) -> int:
    """Put the indices of the best `max_count` of `best_splits` first in `split_order`. Return their number.

    Equality within `tolerance` is not transitive, so sorting only divides the splits into runs of near ties.
    """
    order, keys = workspace.split_order[:split_count], workspace.split_keys
    for index in range(split_count):
        order[index], keys[index] = index, -workspace.best_splits[index].value
    is_sorted, start = min(max_count, split_count) > MAX_SCANNED_RANKS, 0
    if is_sorted:
        sort_indices(order, keys)
    while start < min(max_count, split_count):
        stop = start + 1 if is_sorted else split_count
        while stop < split_count and not exceeds(-keys[order[stop - 1]], -keys[order[stop]], tolerance):
            stop += 1
        if stop > start + 1:
            _rank_run(workspace, order[start:stop], max_count - start, tolerance, is_sorted)
        start = stop
    return min(max_count, split_count)


@inlined
def _rank_run(
    workspace: SplitWorkspace, run: np.ndarray, max_count: int, tolerance: float, is_sorted: bool
) -> None:
    """Order the (split,) int64 indices in `run` by a stable selection sort, as far as `max_count`."""
    splits = workspace.best_splits
    if is_sorted:
        is_one_tie = not exceeds(splits[run[0]].value, splits[run[-1]].value, tolerance)
        for index in run:
            workspace.split_keys[index] = 0.0
        sort_indices(run, workspace.split_keys)
        if is_one_tie:
            return
    for rank_index in range(min(max_count, len(run))):
        best_position, best_value = rank_index, -np.inf
        for position in range(rank_index, len(run)):
            value = splits[run[position]].value
            if value > best_value and exceeds(value, best_value, tolerance):
                best_position, best_value = position, value
        for position in range(best_position, rank_index, -1):
            run[position], run[position - 1] = run[position - 1], run[position]
