"""Divides rows into folds, or into a training and a test or pruning part, independently of their order."""

import heapq
from collections.abc import Sequence

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.column_selection import get_column
from etree.preprocessing.dataset import Dataset
from etree.tables.loading import convert_array
from etree.tables.normalization import quote_text
from etree.tables.table import Column, Table
from etree.task import Prune, Task, Validation
from etree.utils.hashing import hash_rows

MAX_CASES = 1_000_000  # beyond this, one row stands for several
_MAX_EXPANDED_ROWS = 20_000_000  # rows that whole-number weights may stand for in the draw for pruning
MIN_DUPLICATE_FRACTION = 0.1  # of the test rows, beyond those that chance repeats


def draw_test_mask(table: Table, target: str, validation: Validation) -> np.ndarray:
    """Return bool[row]: a stratified holdout. Every class keeps a row, or a group, for training."""
    unit_indices, order, strata, sizes = _shuffle_units(table, target, validation, min_unit_count=2)
    fraction = validation.holdout or 0.0
    is_first_of_class = np.diff(strata, prepend=-1) > 0
    test_mask, deficit = np.zeros(len(order), bool), 0.0
    for unit_index, (size, is_first) in enumerate(
        zip(sizes.tolist(), is_first_of_class.tolist(), strict=True)
    ):
        deficit += fraction * size
        if not is_first and 2 * deficit >= size:
            test_mask[unit_index] = True
            deficit -= size
    if (
        not test_mask.any() and validation.group is not None
    ):  # all groups are too large, or alone in their class
        test_mask[np.lexsort((sizes, is_first_of_class))[0]] = True
    if not test_mask.any():
        raise ETreeError(
            f"validation.holdout: {fraction:g} of {len(table):,} rows leaves none to test on, as each class "
            "keeps a row for training. Hold out more, or use more rows."
        )
    return test_mask[np.argsort(order)][unit_indices]


def draw_pruning_weights(dataset: Dataset, weights: np.ndarray, prune: Prune) -> np.ndarray:
    """Return float64[row]: the held-out weight, stratified by class and independent of row order.

    `weights` is float64[row]. Unlike in `draw_test_mask`, an integer weight counts as that many rows, so that
    weighting equals repeating. Saved results are reconstructed by both draws, so neither may change.
    """
    has_integer_weights = np.array_equal(weights, np.floor(weights)) and weights.sum() <= _MAX_EXPANDED_ROWS
    unit_counts = weights.astype(np.int64) if has_integer_weights else np.ones(len(weights), np.int64)
    columns = [
        dataset.table[name].codes for name in sorted(attribute.name for attribute in dataset.attributes)
    ]
    order = np.lexsort([weights, *columns, dataset.target])
    rng, held_out = np.random.default_rng(prune.seed), np.zeros(len(weights))
    for row_indices in np.split(order, np.bincount(dataset.target).cumsum()[:-1]):
        ends = unit_counts[row_indices].cumsum()
        drawn_units = rng.choice(
            ends[-1], min(int(prune.holdout * ends[-1] + 0.5), ends[-1] - 1), replace=False
        )
        held_out[row_indices] = np.bincount(
            np.searchsorted(ends, drawn_units, side="right"), minlength=len(row_indices)
        )
    return held_out if has_integer_weights else held_out * weights


def assign_folds(table: Table, target: str, validation: Validation) -> np.ndarray:
    """Return intp[row]: each row's fold. Class by class, the next row or group joins the smallest fold."""
    fold_count = validation.folds or 1
    unit_indices, order, _, sizes = _shuffle_units(table, target, validation, min_unit_count=fold_count)
    if sizes.max() == 1:
        return (np.argsort(order) % fold_count)[unit_indices]
    folds, fold_sizes = np.zeros(len(order), np.intp), [(0, fold) for fold in range(fold_count)]
    for unit, size in zip(order.tolist(), sizes.tolist(), strict=True):
        row_count, fold = fold_sizes[0]
        folds[unit] = fold
        heapq.heapreplace(fold_sizes, (row_count + size, fold))
    return folds[unit_indices]


def _shuffle_units(
    table: Table, target: str, validation: Validation, min_unit_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's unit (its group, or itself), the units shuffled within classes, and their classes and
    sizes in that order.

    All are intp: the first is (rows,), and the others are (units,).
    """
    classes = table[target]
    if validation.group is None:
        unit_name, strata = "rows", classes.codes
        content_order = np.argsort(
            hash_rows(column.codes for column in sorted(table.columns, key=lambda column: column.name))
        )
        unit_indices, strata = np.argsort(content_order), strata[content_order]
    else:
        group = get_column(table, validation.group, "validation.group")
        if group is classes:
            raise ETreeError("validation.group is the target, so no tested class would be learnt. Remove it.")
        unit_name, unit_indices = f"groups in {quote_text(group.name)}", group.codes.astype(np.intp)
        strata = _get_majority_classes(unit_indices, classes)
    if len(strata) < min_unit_count:
        requirement = f"{min_unit_count} folds need" if validation.folds else "a holdout needs"
        remedy = "Use fewer folds" if len(strata) > 1 else "Use more data"
        raise ETreeError(
            f"validation: {requirement} at least {min_unit_count} {unit_name}, not {len(strata)}. {remedy}."
        )
    order = np.random.RandomState(validation.seed).permutation(len(strata))  # the same in every NumPy
    order = order[np.argsort(strata[order], kind="stable")]
    return unit_indices, order, strata[order].astype(np.intp), np.bincount(unit_indices)[order]


def _get_majority_classes(group_indices: np.ndarray, classes: Column) -> np.ndarray:
    """Return intp (groups,): the most frequent class code. `group_indices` is intp (rows,)."""
    cells, sizes = np.unique(group_indices * len(classes.values) + classes.codes, return_counts=True)
    groups, codes = np.divmod(cells, len(classes.values))
    order = np.lexsort((-sizes, groups))
    return codes[order][np.diff(groups[order], prepend=-1) > 0]


def expand_frequency_table(
    rows: Table, task: Task, validation: Validation | None
) -> tuple[Table, tuple[str, ...]]:
    """Return the rows to divide, with a frequency table expanded to its cases, and notices.

    Holding out a whole row of such a table would leave the other classes of its cell for training. Dividing a
    survey weight would put one person in both parts, so other weighted tables are unchanged.
    """
    if task.weights is None or not validation or validation.test or validation.group:
        return rows, ()
    weight_column, target = rows[task.weights], rows[task.target]
    weights = weight_column.values[weight_column.codes].astype(float)
    attribute_codes = [column.codes for column in rows.columns if column not in (weight_column, target)]
    if not attribute_codes or weights.max() == 1 or (weights != np.floor(weights)).any():
        return rows, ()
    cell_indices = np.unique(hash_rows(attribute_codes), return_inverse=True)[1]
    if 2 * weights[np.bincount(cell_indices)[cell_indices] > 1].sum() <= weights.sum():
        return rows, ()
    if len(np.unique(hash_rows([cell_indices, target.codes]))) < len(rows):
        return rows, (
            "Rows repeat, so each is taken for one case and is held out with all its weight. "
            "If the weights are counts, add up those of equal rows, or the held-out figures are too low.",
        )
    copies = np.ceil(weights * min(1, MAX_CASES / weights.sum())).astype(np.intp)
    cases = rows.take(np.repeat(np.arange(len(rows)), copies))
    case_weights = convert_array(weight_column.name, np.repeat(weights / copies, copies), verbatim=True)
    return cases.replace_column(case_weights), (
        f"The {len(rows):,} rows are a frequency table, so validation splits its {weights.sum():,.0f} cases.",
    )


def get_duplicate_notices(
    columns: Sequence[np.ndarray], part_indices: np.ndarray, test_mask: np.ndarray, validation: Validation
) -> tuple[str, ...]:
    """Return a notice if test rows duplicate training rows, which inflates the test metrics.

    `columns` hold codes, `part_indices` has each row's fold or part, and `test_mask` is bool[row].
    """
    fraction = _find_duplicates_across_parts(columns, part_indices)[test_mask].mean()
    if fraction < MIN_DUPLICATE_FRACTION:
        return ()
    # A few columns with few values repeat without any copying. Shuffling them shows how often.
    rng = np.random.RandomState(0)
    shuffled = [rng.permutation(np.sort(codes)) for codes in columns]
    order = np.argsort(part_indices, kind="stable")
    if (
        fraction - _find_duplicates_across_parts(shuffled, part_indices[order])[test_mask[order]].mean()
        < MIN_DUPLICATE_FRACTION
    ):
        return ()
    remedy = (
        "Check that the two tables do not overlap"
        if validation.test
        else "If they describe the same case, name the column that identifies it in validation.group"
    )
    return (
        f"{fraction:.0%} of the test rows repeat a training row in every attribute and the class, "
        f"so the held-out figures may be too good. {remedy}.",
    )


def _find_duplicates_across_parts(columns: Sequence[np.ndarray], part_indices: np.ndarray) -> np.ndarray:
    """Return bool (rows,): whether an equal row is in another part. All inputs are integer (rows,)."""
    row_hashes, hash_indices = np.unique(hash_rows(columns), return_inverse=True)
    first_parts = np.zeros(len(row_hashes), part_indices.dtype)
    first_parts[hash_indices] = part_indices
    return (np.bincount(hash_indices, part_indices != first_parts[hash_indices]) > 0)[hash_indices]
