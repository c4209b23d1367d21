"""Two-way splits of a threshold or binary attribute.

`bins` is one attribute's histogram in one node: (bin,) HISTOGRAM_BIN_DTYPE, by code and then class.
"""

import math

import numpy as np

from etree.preprocessing.attribute import SplitType
from etree.search.criteria import Criterion, correct_criterion, evaluate_criterion_inline, exceeds
from etree.search.cut_screening import can_screen, screen_cuts
from etree.search.grouping import compute_independence_neg_log_p
from etree.search.parameters import SearchParameters
from etree.search.split_workspace import (
    ALONE,
    LEFT,
    NO_MISSING,
    NODE_SLOT,
    RIGHT,
    SCRATCH_SLOT,
    SplitWorkspace,
    evaluate_counts,
    get_column_count,
    update_statistics,
)
from etree.utils.jit import inlined, subroutine


@subroutine
def find_best_cut(
    workspace: SplitWorkspace,
    parameters: SearchParameters,
    criterion: int,
    attribute: np.record,
    bins: np.ndarray,
    slot: int,
    best: np.record,
) -> int:
    """Write the best cut that meets `min_leaf` into `best`, and return how many meet it.

    The workspace's `slot` must describe the rows in `bins`.
    """
    statistics, margins, totals = workspace.statistics[slot], workspace.margins[slot], workspace.totals[slot]
    settings, table, left, missing = (
        parameters.settings,
        workspace.table,
        workspace.pair[0],
        workspace.pair[1],
    )
    frequency = left_size = missing_size = 0.0
    for column in range(statistics.column_count):
        left[column] = missing[column] = 0.0
        frequency += totals[column]
    stop = _count_value_bins(attribute, bins)
    for cell in bins[stop:]:
        missing[workspace.columns[cell.label]] = cell.weight
        missing_size += cell.weight

    best.value = -np.inf
    cut_count, index, last_index = 0, 0, stop
    is_screened = attribute.split_type == SplitType.THRESHOLD and can_screen(
        criterion, settings.tolerance, stop
    )
    if is_screened:
        index, last_index = stop, -1
        for missing_factor in range(2 if missing_size else 1):
            for column in range(statistics.column_count):
                left[column] = missing_factor * missing[column]
            first, last, count = screen_cuts(workspace, parameters, criterion, bins[:stop], slot, left)
            index, last_index, cut_count = min(index, first), max(last_index, last), cut_count + count
        for column in range(statistics.column_count):
            left[column] = 0.0
        for cell in bins[:index]:
            left[workspace.columns[cell.label]] += cell.weight
            left_size += cell.weight
    # One more iteration follows the last code, for the missing values against the rest.
    for _ in range(stop + 1):
        code, first_side, last_side = -1, ALONE, ALONE
        index = stop if index > last_index else index
        if index < stop:
            code = bins[index].code
            if attribute.split_type == SplitType.BINARY:
                left_size = 0.0
                for column in range(statistics.column_count):
                    left[column] = 0.0
            while index < stop and bins[index].code == code:
                left[workspace.columns[bins[index].label]] += bins[index].weight
                left_size += bins[index].weight
                index += 1
            if left_size + missing_size == frequency:  # no value remains for the right side
                continue
            first_side, last_side = (LEFT, RIGHT) if missing_size else (NO_MISSING, NO_MISSING)
        elif missing_size:
            left_size = frequency - missing_size
            for column in range(statistics.column_count):
                left[column] = totals[column] - missing[column]
        else:
            break
        for side in range(first_side, last_side + 1):
            size = left_size + missing_size if side == LEFT else left_size
            if min(size, frequency - size) < settings.min_leaf:
                continue
            cut_count += not is_screened or side == ALONE
            for column in range(statistics.column_count):
                weight = left[column] + missing[column] if side == LEFT else left[column]
                table[0, column] = weight * workspace.class_weights[column]
                table[1, column] = (totals[column] - weight) * workspace.class_weights[column]
            value = evaluate_criterion_inline(criterion, table, 2, margins, statistics)
            if exceeds(value, best.value, settings.tolerance):
                best.value, best.code, best.missing = value, code, side
                best.next_code = bins[index].code if index < stop else attribute.category_count
        if code < 0:
            break
    return cut_count


@subroutine
def tabulate_cut(
    workspace: SplitWorkspace, attribute: np.record, cut: np.record, bins: np.ndarray, start: int
) -> int:
    """Write the two sides of `cut` into the first two rows of `counts`. Return the next call's `start`.

    `start` is 0, or the result for a lower cut of the same bins, whose sums `workspace.pair` still holds.
    """
    left, totals, columns = workspace.pair[0], workspace.totals[NODE_SLOT], workspace.columns
    if start == 0:
        for column in range(get_column_count(workspace)):
            left[column] = 0.0
    last_code = attribute.category_count - 1 if cut.missing == ALONE else cut.code
    first_code = cut.code if attribute.split_type == SplitType.BINARY else 0
    while start < len(bins) and bins[start].code <= last_code:
        if bins[start].code >= first_code:
            left[columns[bins[start].label]] += bins[start].weight
        start += 1
    for column in range(get_column_count(workspace)):
        workspace.counts[0, column] = left[column]
    if cut.missing == LEFT:
        for cell in bins[_count_value_bins(attribute, bins) :]:
            workspace.counts[0, columns[cell.label]] += cell.weight
    for column in range(get_column_count(workspace)):
        workspace.counts[1, column] = totals[column] - workspace.counts[0, column]
    return start


@subroutine
def list_all_cuts(
    workspace: SplitWorkspace, settings: np.record, attribute: np.record, bins: np.ndarray, best: np.record
) -> int:
    """Write every cut that meets `min_leaf`, except `best`, into `workspace.cuts`. Return their number."""
    stop = _count_value_bins(attribute, bins)
    frequency = missing_size = left_size = 0.0
    for index in range(len(bins)):
        frequency += bins[index].weight
        missing_size += bins[index].weight if index >= stop else 0.0
    cut_count = 0
    for index in range(min(stop, len(bins) - 1)):
        left_size += bins[index].weight
        code, next_code = bins[index].code, bins[index + 1].code
        if code == next_code:
            continue
        first_side, last_side = (LEFT, RIGHT) if missing_size else (NO_MISSING, NO_MISSING)
        if index == stop - 1:
            code, first_side, last_side = -1, ALONE, ALONE
        for side in range(first_side, last_side + 1):
            size = left_size + missing_size if side == LEFT else left_size
            if min(size, frequency - size) >= settings.min_leaf and (
                code != best.code or side != best.missing
            ):
                cut = workspace.cuts[cut_count]
                cut.attribute, cut.code, cut.next_code, cut.missing = best.attribute, code, next_code, side
                cut_count += 1
    return cut_count


@subroutine
def list_nested_cuts(
    workspace: SplitWorkspace,
    parameters: SearchParameters,
    attribute: np.record,
    bins: np.ndarray,
    best: np.record,
    max_count: int,
) -> int:
    """Write up to `max_count` cuts besides `best` into `workspace.cuts`, ascending. Return their number.

    The cuts so far divide the values into segments. The next one is the best cut within the segment that has
    the most entropy, so it is one that a tree would otherwise make further down.
    """
    settings = parameters.settings
    boundaries, priorities, cut = workspace.boundaries, workspace.priorities, workspace.cuts[0]
    boundaries[0], boundaries[1], priorities[0] = 0, _count_value_bins(attribute, bins), 1.0
    segment_count, cut_count = 1, 0
    while cut_count < max_count:
        segment = 0
        for index in range(segment_count):
            segment = (
                index if exceeds(priorities[index], priorities[segment], settings.tolerance) else segment
            )
        if priorities[segment] <= 0:
            break
        start, stop = boundaries[segment], boundaries[segment + 1]
        if segment_count == 1 and best.missing != ALONE:
            cut.code = best.code
        else:
            _describe_segment(workspace, bins[start:stop])
            if not find_best_cut(
                workspace, parameters, settings.criterion, attribute, bins[start:stop], SCRATCH_SLOT, cut
            ):
                priorities[segment] = 0.0
                continue
            cut_count += 1
        middle = start
        while bins[middle].code <= cut.code:
            middle += 1
        for index in range(segment_count, segment, -1):
            boundaries[index + 1], priorities[index] = boundaries[index], priorities[index - 1]
        boundaries[segment + 1] = middle
        priorities[segment] = _describe_segment(workspace, bins[start:middle])
        priorities[segment + 1] = _describe_segment(workspace, bins[middle:stop])
        segment_count += 1
    cut_count = 0
    for boundary in boundaries[1:segment_count]:
        cut = workspace.cuts[cut_count]
        cut.attribute, cut.code, cut.next_code = best.attribute, bins[boundary - 1].code, bins[boundary].code
        cut.missing = min(best.missing, RIGHT)
        cut_count += cut.code != best.code
    return cut_count


@inlined
def list_min_error_cut(
    workspace: SplitWorkspace,
    parameters: SearchParameters,
    attribute: np.record,
    bins: np.ndarray,
    best: np.record,
) -> int:
    """Write the cut with the fewest errors into `workspace.cuts`, if it is not `best` and beats a leaf."""
    cut = workspace.cuts[0]
    cut.attribute = best.attribute
    find_best_cut(workspace, parameters, Criterion.MISCLASSIFICATION.value, attribute, bins, NODE_SLOT, cut)
    is_new = cut.code != best.code or cut.missing != best.missing
    return 1 if is_new and cut.value > parameters.settings.tolerance else 0


@inlined
def filter_cuts(
    workspace: SplitWorkspace,
    settings: np.record,
    attribute: np.record,
    bins: np.ndarray,
    best: np.record,
    cut_count: int,
) -> int:
    """Keep those of `workspace.cuts` that pass `min_gain` and `significance`, and return their number."""
    if settings.min_gain == -np.inf and settings.min_neg_log_p == -np.inf:
        return cut_count
    kept_count = start = 0
    for cut in workspace.cuts[:cut_count]:
        start = tabulate_cut(workspace, attribute, cut, bins, start)
        value = evaluate_counts(workspace, settings.criterion, workspace.counts[:2])
        if attribute.is_corrected:
            gain = evaluate_counts(workspace, Criterion.INFO_GAIN.value, workspace.counts[:2])
            value = correct_criterion(value, gain, best.correction)
        is_significant = compute_independence_neg_log_p(workspace, 2) >= best.min_neg_log_p
        workspace.cuts[kept_count] = cut
        kept_count += is_significant and value >= settings.min_gain - settings.tolerance
    return kept_count


@inlined
def compute_threshold(low: float, high: float, is_short: bool) -> float:
    """Return a number in (`low`, `high`] whose printed form is the number itself.

    It is the midpoint to 15 digits or, if `is_short`, the shortest decimal in the middle half of the gap.
    """
    middle, margin = low / 2 + high / 2, high / 4 - low / 4
    if margin == 0.25 and low == np.floor(low) and low < middle:  # between consecutive integers
        return middle
    if is_short and 1e-15 < margin < 1e15 and abs(middle) < 1e14 * margin:
        first_digit = -np.floor(math.log10(margin)) - 1
        for step in range(3):
            digits = first_digit + step
            scale = 10.0 ** abs(digits)
            rounded = np.rint(middle * scale) / scale if digits > 0 else np.rint(middle / scale) * scale
            if abs(rounded - middle) <= margin:
                return rounded + 0.0  # not −0
    if 1e-7 < abs(middle) < 1e14 and middle * 256 != np.floor(middle * 256):
        scale = 10.0 ** (14 - np.floor(math.log10(abs(middle))))
        rounded = np.rint(middle * scale) / scale
        middle = rounded if low < rounded <= high else middle
    return middle if low < middle <= high else high


@subroutine
def _describe_segment(workspace: SplitWorkspace, bins: np.ndarray) -> float:
    """Fill the scratch slot for `bins`. Return their total entropy, or 0 if they hold one class."""
    totals = workspace.totals[SCRATCH_SLOT]
    for column in range(get_column_count(workspace)):
        totals[column] = 0.0
    for cell in bins:
        totals[workspace.columns[cell.label]] += cell.weight
    update_statistics(workspace, SCRATCH_SLOT)
    statistics = workspace.statistics[SCRATCH_SLOT]
    return statistics.entropy if statistics.class_count > 1 else 0.0


@inlined
def _count_value_bins(attribute: np.record, bins: np.ndarray) -> int:
    """Return the number of bins before those of the missing values."""
    stop = len(bins)
    while stop and bins[stop - 1].code == attribute.category_count:
        stop -= 1
    return stop
