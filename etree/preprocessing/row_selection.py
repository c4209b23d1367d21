"""Select the training rows, and validate their weights."""

import math
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from etree.errors import ETreeError, format_suggestion
from etree.preprocessing.column_selection import get_column
from etree.preprocessing.formatting import format_value
from etree.tables.normalization import quote_text
from etree.tables.table import Column, ColumnType, Table
from etree.tables.values import parse_value
from etree.task.model import Label, Range, Task

_EXACT_BITS = 52
_MISSING_LABELS = ("", "?")
_RANGE_PATTERN = re.compile(r"[<>≤≥]|\d+ ?(-|–|\.\.|to) ?\d+$")
_MIN_WEIGHT, _MAX_WEIGHT = 1e-50, 1e50  # a criterion multiplies several sums, and must not overflow

WhereCondition = tuple[Label, ...] | Range
Where = Mapping[str, WhereCondition]


class RowSelection(NamedTuple):
    table: Table
    notices: tuple[str, ...]
    unlabeled_count: int


def select_training_rows(table: Table, task: Task, *, is_filtered: bool = False) -> RowSelection:
    """Return the rows that match `where`, have a class and have a positive weight, without unused values.

    With `is_filtered`, all rows match `where` already, so it is neither applied nor validated.
    """
    where = {} if is_filtered else task.where
    target = get_column(table, task.target, "target")
    if not len(table):
        raise ETreeError("The table has no rows.")
    if not where and task.weights is None and target.codes.max() < len(target.values):
        return RowSelection(table, (), 0)
    notices = validate_where(table, where)
    _validate_where_matches(table, where)
    mask, unlabeled_count, zero_weight_count = mask_training_rows(table, task, where)
    if not mask.any() and not zero_weight_count:
        raise ETreeError(
            f"No row has a class: the target {quote_text(target.name)} is empty. Choose another target."
        )
    rows = table if mask.all() else table.take(np.flatnonzero(mask))
    if task.weights is not None:
        validate_max_weight(rows[task.weights])
    notices += describe_dropped_rows(target, unlabeled_count, zero_weight_count)
    return RowSelection(rows, tuple(notices), unlabeled_count)


def mask_training_rows(table: Table, task: Task, where: Where) -> tuple[np.ndarray, int, int]:
    """Return the bool mask of a table's or a partition's training rows, and the numbers of rows that match
    `where` but have no class, or have the weight 0."""
    target, mask = table[task.target], match_where(table, where)
    has_class = target.codes < len(target.values)
    unlabeled_count = int(np.count_nonzero(mask & ~has_class))
    mask &= has_class
    if task.weights is None:
        return mask, unlabeled_count, 0
    has_weight = get_valid_weights(get_column(table, task.weights, "weights"), target, mask) > 0
    return mask & has_weight, unlabeled_count, int(np.count_nonzero(mask & ~has_weight))


def get_row_weights(rows: Table, task: Task) -> np.ndarray | None:
    """Return the float64 weight of each training row, or None if all weigh 1."""
    return None if task.weights is None else quantize_weights(rows[task.weights])


def match_where(table: Table, where: Where) -> np.ndarray:
    """Return a bool mask of the rows that match `where`. It may be all false."""
    mask = np.ones(len(table), dtype=bool)
    for name, condition in where.items():
        column = get_column(table, name, "where")
        mask &= match_codes(column, condition, []).take(column.codes)
    return mask


def quantize_weights(column: Column, full_table: tuple[np.ndarray, int] | None = None) -> np.ndarray | None:
    """Return float64 row weights, rounded to a step at which all sums are exact, or None if all are 1.

    For a partition, `full_table` has the distinct weights and the row count of the whole table.
    """
    values, row_count = full_table or (column.values, len(column.codes))
    if len(values) == 1 and values[0] == 1:
        return None
    step = math.ldexp(1, math.frexp(values[-1] * row_count)[1] - _EXACT_BITS)
    return (np.maximum(np.rint(column.values / step), 1) * step).take(column.codes)


def _format_row_count(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def describe_dropped_rows(target: Column, unlabeled_count: int, zero_weight_count: int) -> list[str]:
    reasons = (
        (unlabeled_count, f"without a class in {quote_text(target.name)}"),
        (zero_weight_count, "of weight 0"),
    )
    return [f"Left out {_format_row_count(count)} {reason}." for count, reason in reasons if count]


def validate_where(table: Table, where: Where) -> list[str]:
    """Return a notice for each `where` value that no row has. Raise if a column has none of them."""
    notices = []
    for name, condition in where.items():
        column = get_column(table, name, "where")
        warnings: list[str] = []
        is_selected = match_codes(column, condition, warnings)
        if warnings and not is_selected.any():
            raise ETreeError(warnings[0])
        notices += warnings
    return notices


def _validate_where_matches(table: Table, where: Where) -> None:
    mask = np.ones(len(table), dtype=bool)
    for name, condition in where.items():
        column = table[name]
        mask &= match_where(table, {name: condition})
        if not mask.any():
            raise ETreeError(
                f"where: no row is left after the condition on {quote_text(column.name)}. Widen it."
            )


def match_codes(column: Column, condition: WhereCondition, warnings: list[str]) -> np.ndarray:
    """Return whether each code of `column` matches, and append a warning for each absent value.

    The result is bool (values + 1,), with the missing code last.
    """
    return (
        _match_range(column, condition)
        if isinstance(condition, Range)
        else _match_values(column, condition, warnings)
    )


def _match_values(column: Column, labels: tuple[Label, ...], warnings: list[str]) -> np.ndarray:
    is_selected = np.zeros(len(column.values) + 1, dtype=bool)
    for label in labels:
        if (code := column.find(label)) is not None:
            is_selected[code] = True
        elif label in _MISSING_LABELS:
            is_selected[-1] = True
        else:
            hint = format_suggestion(
                str(label), (format_value(column.kind, value) for value in column.values)
            )
            if column.kind.is_quantity and _RANGE_PATTERN.match(str(label)):
                hint = "A range is written as {min: …, max: …}, with either end or both."
            warnings.append(f"where: no row has {quote_text(label)} in {quote_text(column.name)}. {hint}")
    return is_selected


def _match_range(column: Column, condition: Range) -> np.ndarray:
    """Test a closed range."""
    if not column.kind.is_quantity:
        raise ETreeError(
            f"where: `min` and `max` need numbers or dates. For {quote_text(column.name)}, list the values."
        )
    low, high = parse_range(column, condition)
    return np.append((low <= column.values) & (column.values <= high), False)


def parse_range(column: Column, condition: Range) -> tuple[float, float]:
    low = -math.inf if condition.min is None else _parse_bound(column, condition.min)
    return low, math.inf if condition.max is None else _parse_bound(column, condition.max)


def _parse_bound(column: Column, label: Label) -> float:
    try:
        return float(parse_value(column.kind, label))
    except ETreeError as error:
        raise ETreeError(f"where: in the condition on {quote_text(column.name)}, {error}") from None


def get_valid_weights(column: Column, target: Column, mask: np.ndarray) -> np.ndarray:
    """Return each row's float64 weight. Raise ETreeError for an invalid one in `mask`."""
    if column is target:
        raise ETreeError(f"weights: {quote_text(column.name)} is the target. Name a column of weights.")
    if column.kind is not ColumnType.NUMBER and len(column.values):
        raise ETreeError(
            f"weights: {quote_text(column.name)} must hold numbers, but it is a {column.kind} column."
        )
    weights = np.append(column.values.astype(np.float64), np.nan).take(column.codes)
    for is_invalid, problem in (
        (np.isnan(weights), "is missing"),
        (weights < 0, "is negative"),
        (weights > _MAX_WEIGHT, f"is above {_MAX_WEIGHT}"),
    ):
        if len(row_indices := np.flatnonzero(is_invalid & mask)):
            raise ETreeError(
                f"weights: {quote_text(column.name)} {problem} in {_format_row_count(len(row_indices))}, "
                f"first in row {row_indices[0] + 1:,}. Give each row a weight; 0 leaves it out."
            )
    return weights


def validate_max_weight(column: Column) -> None:
    if column.values.max(initial=0) < _MIN_WEIGHT:
        raise ETreeError(
            f"weights: {quote_text(column.name)} is zero in every row, or nearly, so no row is left."
        )
