"""The rows and the per-level state that the threshold solver's kernels read and write.

A *column* is an order of the rows, and a *cut* is a position between two different codes of that order.
Bounds are those of a *relaxed* problem, with integer row losses and no limits on frequency or purity. Its
least loss never falls when a row is added, and rises by at most that row's loss.
"""

from typing import NamedTuple

import numpy as np

from etree.search.counting.binned_data import allocate_bit_matrix
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import define_record
from etree.utils.vectors import LANES

LEAF_TIE_BREAK = 1e-12  # added to the leaf penalty, so that the smaller of two equal trees wins
TOLERANCE = LEAF_TIE_BREAK / 4
MAX_TOTAL_UNITS = 2**30
NO_CLASS = -1
RUN_VECTORS = 4  # per class: its prefix sum and its best suffix, for the left and the right side

SOLVER_SETTINGS_DTYPE = define_record(
    unit_loss=np.float64,  # the loss of one integer unit
    leaf_loss=np.float64,
    omits_idle=np.bool_,  # a split into two leaves with one prediction is no tree
    free_labels=np.bool_,  # but it has trees with other labels
    is_exact=np.bool_,  # the units give every row's loss exactly
    cell_count=np.int64,  # rows × columns that have been read so far
)
COLUMN_DTYPE = define_record(
    first_cut=np.int64,  # offset into a level's cuts and intervals
    missing_code=np.int64,  # −1 for none. If it is 0, another column has the same values with it last
)
CUT_DTYPE = define_record(
    row_count=np.int32,  # left of the cut, like `units` and `frequency`
    units=np.int32,
    frequency=np.float64,
    left_bound=np.float64,  # lower bounds on the two subtrees; negative until the cut is selected
    right_bound=np.float64,
)
# The cuts `first` to `last` are undecided, and lie between the evaluated cuts `low` and `high`.
INTERVAL_DTYPE = define_record(low=np.int32, high=np.int32, first=np.int32, last=np.int32)
SELECTED_CUT_DTYPE = define_record(cut=np.int32, low=np.int32, high=np.int32)
COLUMN_STATE_DTYPE = define_record(
    interval_count=np.int64,  # negative until the cuts are listed
    run_count=np.int64,  # likewise
    decided_bound=np.float64,  # the least bound of the cuts that are evaluated or pruned
    max_left_bound=np.float64,
    max_right_bound=np.float64,
)
SOLVED_SPLIT_DTYPE = define_record(
    loss=np.float64,
    left_loss=np.float64,
    right_loss=np.float64,
    column=np.int32,
    code=np.int32,  # the last one on the left
    is_idle=np.bool_,  # then `loss` is a lower bound
)
LEVEL_STATE_DTYPE = define_record(
    row_count=np.int64,
    split_count=np.int64,
    max_count=np.int64,  # how many of the best subtrees are requested; 0 for all
    next_column=np.int64,
    predicted=np.int64,
    is_open=np.bool_,
    frequency=np.float64,
    units=np.float64,
    leaf_loss=np.float64,
    leaf_bound=np.float64,
    known_bound=np.float64,  # no subtree of the node has less
    loss_limit=np.float64,  # only splits with less are recorded
    best_loss=np.float64,
)
RUN_DTYPE = define_record(stop=np.int32, offset=np.int32, units=np.int32, ends_value=np.int32)


class SolverRows(ArrayStruct):
    """The distinct rows, sorted by class, and the scratch arrays that all levels share."""

    settings: np.record  # SOLVER_SETTINGS_DTYPE
    columns: np.ndarray  # (column,) COLUMN_DTYPE
    codes: np.ndarray  # (column, row) int32
    classes: np.ndarray  # (row,) int32
    weights: np.ndarray  # (row,) float64
    units: np.ndarray  # (row,) int32: the loss of misclassifying the row, rounded down
    class_losses: np.ndarray  # (class,) float64: the loss per unit of misclassified weight
    class_indices: np.ndarray  # (class,) int64: 0, 1, …
    side_counts: np.ndarray  # (2, class) float64
    best_columns: np.ndarray  # (2,) int64: where each side's best last split was last found
    runs: np.ndarray  # (column, row) RUN_DTYPE
    positions: np.ndarray  # (row,) int32
    run_sums: np.ndarray  # (class × RUN_VECTORS, LANES) int32
    lane_values: np.ndarray  # (5, LANES) int32
    selected_cuts: np.ndarray  # (LANES,) SELECTED_CUT_DTYPE
    spare_intervals: np.ndarray  # (row + 1,) INTERVAL_DTYPE


class SolverLevel(ArrayStruct):
    """The node that is being solved at one level of the recursion."""

    state: np.record  # LEVEL_STATE_DTYPE
    order: np.ndarray  # (column, row + 1) uint32: the node's rows by code, then by class
    totals: np.ndarray  # (class,) float64
    columns: np.ndarray  # (column,) COLUMN_STATE_DTYPE
    column_bounds: np.ndarray  # (column,) float64: lower bounds on subtrees that split by the column first
    cuts: np.ndarray  # (cut,) CUT_DTYPE
    intervals: np.ndarray  # (cut,) INTERVAL_DTYPE
    splits: np.ndarray  # (cut,) SOLVED_SPLIT_DTYPE
    best_losses: np.ndarray  # (cut,) float64: the `max_count` least losses, ascending


class SolverProblem(NamedTuple):
    codes: np.ndarray  # (column, row) int32
    missing_codes: np.ndarray  # (column,) int64: −1, 0 or the highest code
    classes: np.ndarray  # (row,) integer
    weights: np.ndarray | None  # (row,) float64
    class_losses: np.ndarray  # (class,) float64
    leaf_penalty: float
    lists_idle_splits: bool
    free_labels: bool


def create_rows(problem: SolverProblem) -> SolverRows:
    """Merge equal rows into one with their total weight, in an order that the table's does not affect."""
    multipliers = np.random.default_rng(0).integers(2**40, size=len(problem.codes))
    hashes = np.einsum("i,ij->j", multipliers, problem.codes) % 2**52 | problem.classes.astype(np.int64) << 52
    order = np.argsort(hashes)
    codes, classes = problem.codes.take(order, axis=1), problem.classes.take(order)
    differs = (codes[:, 1:] != codes[:, :-1]).any(axis=0) | (classes[1:] != classes[:-1])
    starts = np.flatnonzero(np.append(True, differs))
    weights = np.add.reduceat(
        np.ones(len(order)) if problem.weights is None else problem.weights[order], starts
    )
    codes, classes = codes.take(starts, axis=1), classes.take(starts).astype(np.int32)

    units, unit_loss, is_exact = _quantize_losses(weights * problem.class_losses[classes])
    leaf_loss = problem.leaf_penalty + LEAF_TIE_BREAK
    settings = unit_loss, leaf_loss, not problem.lists_idle_splits, problem.free_labels, is_exact, 0
    columns = np.zeros(len(codes) + 1, COLUMN_DTYPE)
    columns["first_cut"][1:] = np.cumsum(np.minimum(codes.max(axis=1), len(starts)).astype(np.int64) + 2)
    columns["missing_code"][:-1] = problem.missing_codes
    class_count = len(problem.class_losses)
    return SolverRows(
        np.array([settings], SOLVER_SETTINGS_DTYPE)[0],
        columns,
        codes,
        classes,
        weights,
        units,
        problem.class_losses,
        np.arange(class_count),
        np.empty((2, class_count)),
        np.zeros(2, np.int64),
        np.empty(codes.shape, RUN_DTYPE),
        np.empty(len(starts), np.int32),
        allocate_bit_matrix(class_count * RUN_VECTORS, LANES // 2).view(np.int32),
        allocate_bit_matrix(5, LANES // 2).view(np.int32),
        np.empty(LANES, SELECTED_CUT_DTYPE),
        np.empty(len(starts) + 1, INTERVAL_DTYPE),
    )


def create_level(rows: SolverRows) -> SolverLevel:
    (column_count, row_count), cut_count = rows.codes.shape, rows.columns["first_cut"][-1]
    return SolverLevel(
        np.zeros(1, LEVEL_STATE_DTYPE)[0],
        np.empty((column_count, row_count + 1), np.uint32),
        np.empty(len(rows.class_losses)),
        np.empty(column_count, COLUMN_STATE_DTYPE),
        np.zeros(column_count),
        np.empty(cut_count, CUT_DTYPE),
        np.empty(cut_count, INTERVAL_DTYPE),
        np.empty(cut_count, SOLVED_SPLIT_DTYPE),
        np.empty(cut_count),
    )


def create_root_level(rows: SolverRows) -> SolverLevel:
    level = create_level(rows)
    for order, codes in zip(level.order, rows.codes, strict=True):
        order[:-1] = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")  # radix sort
    level.state["row_count"] = rows.codes.shape[1]
    return level


def _quantize_losses(losses: np.ndarray) -> tuple[np.ndarray, float, bool]:
    """Return (row,) int32 units for (row,) float64 `losses`, a unit's loss, and whether they are exact."""
    unit_loss = float(losses.min(where=losses > 0, initial=losses.max())) or 1.0
    units = np.rint(losses / unit_loss)
    if units.sum() < MAX_TOTAL_UNITS and np.allclose(units * unit_loss, losses, rtol=1e-14, atol=0):
        return units.astype(np.int32), unit_loss, True
    unit_loss = float(losses.sum()) / MAX_TOTAL_UNITS
    return (losses / unit_loss).astype(np.int32), unit_loss, False
