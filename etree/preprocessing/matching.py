"""Match the values of a new column to those of the training rows."""

from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.tables.normalization import NameIndex, are_short_codes, get_category_key
from etree.tables.table import Column, ColumnType
from etree.tables.values import parse_value, to_python_value

NOT_FOUND = -1


def create_value_array(kind: ColumnType, values: Any) -> np.ndarray:
    """Return a (values,) array: float64 for a quantity, and else object."""
    return np.array(values, dtype=np.float64 if kind.is_quantity else object)


def convert_values(kind: ColumnType, column: Column) -> np.ndarray:
    """Return the column's distinct values as the type `kind`, with NaN or None for invalid ones.

    The array is (distinct values,), with the dtype of `create_value_array` if it is converted.
    """
    if column.kind is kind:
        return column.values
    return create_value_array(
        kind, [parse_or_none(kind, to_python_value(column.kind, value)) for value in column.values]
    )


def parse_or_none(kind: ColumnType, label: Any) -> Any:
    try:
        return parse_value(kind, label)
    except ETreeError:
        return None


def find_indices(
    kind: ColumnType, training_values: np.ndarray, column: Column, case_sensitive: bool | None
) -> np.ndarray:
    """Return the intp index in `training_values` of each distinct value of `column`, or NOT_FOUND."""
    values = convert_values(kind, column)
    if not len(training_values):
        return np.full(len(values), NOT_FOUND)
    if kind.is_quantity:
        order = np.argsort(training_values, kind="stable")
        nearest = order[np.searchsorted(training_values[order], values).clip(max=len(training_values) - 1)]
        return np.where(training_values[nearest] == values, nearest, NOT_FOUND)
    index_by_value = {value: training_index for training_index, value in enumerate(training_values)}
    indices = np.array([index_by_value.get(value, NOT_FOUND) for value in values], dtype=np.intp)
    if kind is ColumnType.TEXT and NOT_FOUND in indices and ignores_case(training_values, case_sensitive):
        names = NameIndex(training_values, get_category_key)
        for index in np.flatnonzero(indices == NOT_FOUND):
            if (training_index := names.find(values[index])) is not None:
                indices[index] = training_index
    return indices


def resolve_case_sensitivity(column: Column, case_sensitive: bool | None) -> bool | None:
    """Return True if the source declares categories that differ only in case, else `case_sensitive`."""
    return True if column.format and column.format.is_case_sensitive else case_sensitive


def ignores_case(training_values: np.ndarray, case_sensitive: bool | None) -> bool:
    """Whether new text matches `training_values`, an object array (categories,), in any case."""
    return not (are_short_codes(training_values) if case_sensitive is None else case_sensitive)
