"""One thread's scratch arrays for evaluating splits, and the callbacks through which kernels reach Python."""

import ctypes
from collections.abc import Callable

import numpy as np

from etree import plugins
from etree.errors import ETreeError
from etree.preprocessing.attribute import SplitType
from etree.search.criteria import (
    NODE_STATISTICS_DTYPE,
    Criterion,
    compute_node_statistics,
    evaluate_criterion,
)
from etree.search.parameters import SearchParameters
from etree.utils.array_struct import ArrayStruct
from etree.utils.intrinsics import CALLBACK, invoke_callback
from etree.utils.jit import define_record, inlined, subroutine
from etree.utils.limits import MAX_DEPTH

NO_MISSING, LEFT, RIGHT, ALONE = range(4)  # where a two-way split sends the rows without a value
NODE_SLOT, SCRATCH_SLOT = range(2)  # of `statistics`, `margins` and `totals`
POLL_INTERVAL = 100_000  # criterion evaluations, or some milliseconds

SPLIT_INFO_DTYPE = define_record(
    value=np.float64,  # of the criterion
    gain=np.float64,  # set under `average_gain`
    neg_log_p=np.float64,  # set under `significance`
    min_neg_log_p=np.float64,  # what `significance` demands, corrected for the splits and attributes tried
    correction=np.float64,  # under `split_correction`, the description length in bits per row
    attribute=np.int32,
    code=np.int32,  # the last code on the left of a threshold, or the only one; −1 under ALONE
    next_code=np.int32,  # the first code on the right of a threshold
    missing=np.int32,
)
POLL_DTYPE = define_record(address=np.int64, countdown=np.int64, is_cancelled=np.bool_)


class SplitWorkspace(ArrayStruct):
    """A *column* is a class that is present in the node. A *row* is a category or a branch."""

    statistics: np.ndarray  # (slot,) NODE_STATISTICS_DTYPE
    margins: np.ndarray  # (slot, 2, column) float64
    totals: np.ndarray  # (slot, column) float64, before class weights
    classes: np.ndarray  # (column,) int64
    columns: np.ndarray  # (class,) int64: the inverse of `classes`
    class_weights: np.ndarray  # (column,) float64
    counts: np.ndarray  # (row, column) float64, before class weights
    table: np.ndarray  # (row, column) float64, after them
    pair: np.ndarray  # (2, column) float64
    terms: np.ndarray  # (column,) float64 scratch
    codes: np.ndarray  # (row,) int64: the categories present
    branches: np.ndarray  # (row,) int64: the branch of each of them
    indices: np.ndarray  # (2, row) int64 scratch
    keys: np.ndarray  # (row,) float64 scratch
    branch_by_code: np.ndarray  # int32: the last grouping of each attribute, from its `offset` on
    best_splits: np.ndarray  # (attribute,) SPLIT_INFO_DTYPE
    split_order: np.ndarray  # (attribute,) int64, into `best_splits`
    split_keys: np.ndarray  # (attribute,) float64 scratch
    cuts: np.ndarray  # SPLIT_INFO_DTYPE: the further cuts of one threshold attribute
    boundaries: np.ndarray  # int64: bin indices that delimit segments of a histogram
    priorities: np.ndarray  # float64: one for each segment
    path_sides: np.ndarray  # (depth,) int64
    poll: np.record  # POLL_DTYPE


def create_workspace(parameters: SearchParameters, threshold_count: int) -> SplitWorkspace:
    class_count, attributes = len(parameters.class_weights), parameters.attributes
    code_counts, split_types = attributes["category_count"].astype(np.int64) + 1, attributes["split_type"]
    is_threshold = split_types == SplitType.THRESHOLD
    row_count = int(code_counts[~is_threshold & (split_types != SplitType.BINARY)].max(initial=2))
    cut_count = min(threshold_count, int(code_counts[is_threshold].max(initial=1)))
    return SplitWorkspace(
        statistics=np.zeros(2, NODE_STATISTICS_DTYPE),
        margins=np.empty((2, 2, class_count)),
        totals=np.empty((2, class_count)),
        classes=np.empty(class_count, np.int64),
        columns=np.zeros(class_count, np.int64),  # in bounds even where a loaded node's counts are wrong
        class_weights=np.empty(class_count),
        counts=np.empty((row_count, class_count)),
        table=np.empty((row_count, class_count)),
        pair=np.empty((2, class_count)),
        terms=np.empty(class_count),
        codes=np.empty(row_count, np.int64),
        branches=np.empty(row_count, np.int64),
        indices=np.empty((2, row_count), np.int64),
        keys=np.empty(row_count),
        branch_by_code=np.empty(int(code_counts[~is_threshold].sum()), np.int32),
        best_splits=np.empty(len(attributes), SPLIT_INFO_DTYPE),
        split_order=np.empty(len(attributes), np.int64),
        split_keys=np.empty(len(attributes)),
        cuts=np.empty(2 * cut_count + 1, SPLIT_INFO_DTYPE),
        boundaries=np.empty(cut_count + 2, np.int64),
        priorities=np.empty(cut_count + 2),
        path_sides=np.empty(MAX_DEPTH, np.int64),
        poll=np.array([(0, POLL_INTERVAL, False)], POLL_DTYPE)[0],
    )


@subroutine
def assign_columns(workspace: SplitWorkspace, parameters: SearchParameters, counts: np.ndarray) -> int:
    """Give a column to each class present in the (class,) float64 `counts`, and return their number.

    A plug-in criterion gets a column for every class.
    """
    column_count = 0
    for class_index in range(len(counts)):
        if counts[class_index] > 0 or parameters.settings.criterion == Criterion.PLUG_IN:
            workspace.classes[column_count], workspace.columns[class_index] = class_index, column_count
            workspace.class_weights[column_count] = parameters.class_weights[class_index]
            workspace.totals[NODE_SLOT, column_count] = counts[class_index]
            column_count += 1
    workspace.statistics[NODE_SLOT].column_count = column_count
    return column_count


@inlined
def get_column_count(workspace: SplitWorkspace) -> int:
    return workspace.statistics[NODE_SLOT].column_count


@subroutine
def update_statistics(workspace: SplitWorkspace, slot: int) -> None:
    """Derive the slot's `statistics` and `margins` from its `totals`."""
    column_count = get_column_count(workspace)
    for column in range(column_count):
        workspace.table[0, column] = workspace.totals[slot, column] * workspace.class_weights[column]
    compute_node_statistics(
        workspace.table, 1, column_count, workspace.margins[slot], workspace.statistics[slot]
    )


@subroutine
def evaluate_counts(workspace: SplitWorkspace, criterion: int, counts: np.ndarray) -> float:
    """Return the criterion of the node's split with these (branch, column) float64 unweighted counts."""
    for branch in range(len(counts)):
        for column in range(get_column_count(workspace)):
            workspace.table[branch, column] = counts[branch, column] * workspace.class_weights[column]
    return evaluate_criterion(
        criterion, workspace.table, len(counts), workspace.margins[NODE_SLOT], workspace.statistics[NODE_SLOT]
    )


@inlined
def sum_row(workspace: SplitWorkspace, counts: np.ndarray, row: int) -> float:
    frequency = 0.0
    for column in range(get_column_count(workspace)):
        frequency += counts[row, column]
    return frequency


@inlined
def poll_cancellation(workspace: SplitWorkspace, evaluation_count: int) -> bool:
    """Count work done within one node, and return whether the run has been stopped."""
    poll = workspace.poll
    poll.countdown -= evaluation_count
    if poll.countdown < 0 and not poll.is_cancelled:
        poll.countdown, poll.is_cancelled = POLL_INTERVAL, invoke_callback(poll.address, 0) != 0
    return poll.is_cancelled


class Callbacks:
    """Lets kernels call `check` and a plug-in criterion, and holds an exception until they have returned."""

    def __init__(self, workspace: SplitWorkspace, criterion: str, check: Callable[[], None]) -> None:
        self._workspace, self._criterion, self._check = workspace, criterion, check
        self._error: BaseException | None = None
        self._callbacks = CALLBACK(self._call_check), CALLBACK(self._call_criterion)
        addresses = [ctypes.cast(callback, ctypes.c_void_p).value or 0 for callback in self._callbacks]
        workspace.poll["address"], workspace.statistics["plug_in_address"] = addresses

    def pop_error(self) -> BaseException | None:
        error, self._error = self._error, None
        self._workspace.poll["is_cancelled"] = False
        return error

    def _call_check(self, _: int) -> float:
        try:
            self._check()
        except BaseException as error:  # ctypes would print and discard it
            self._error = self._error or error
        return float(self._error is not None)

    def _call_criterion(self, branch_count: int) -> float:
        if self._error:
            return 0.0
        try:
            value = float(plugins.criteria[self._criterion](self._workspace.table[:branch_count].copy()))
        except Exception as error:
            self._error = ETreeError(f"The criterion '{self._criterion}' failed: {error!r}")
            self._error.__cause__ = error
            return 0.0
        return float(np.nan_to_num(value, nan=-1e300, posinf=1e300, neginf=-1e300))
