"""Converts scikit-learn's `X` and `y` to tables, without normalizing any value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
lazy import polars as pl

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.tables.frames import open_frame
from etree.tables.loading import convert_array, convert_frame
from etree.tables.new_rows import parse_verbatim
from etree.tables.table import Column, Table
from etree.tables.values import ColumnType
from etree.trees.encoding import EncodedRows, encode_rows
from etree.utils.limits import get_default_memory_limit

_SPARSE_BLOCK_CELLS = 4_000_000


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "shape")


def validate_table(X: Any, estimator: Any) -> Any:
    """Return `X` as a data frame, a two-dimensional array, or a sparse matrix in CSC format."""
    if hasattr(X, "column_names") and hasattr(X, "__arrow_c_stream__"):  # pyarrow's `columns` are the arrays
        X = pl.DataFrame(X)
    if is_frame(X):
        if not all(X.shape):
            raise ETreeError(f"X needs at least one row and one column, but its shape is {X.shape}.")
        return X
    if np.ma.isMaskedArray(X):
        X = np.where(np.ma.getmaskarray(X), np.nan if X.dtype.kind == "f" else None, X.data)  # type: ignore[arg-type]
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, object)  # otherwise numpy converts the numbers to strings
    return check_array(X, "csc", dtype=None, ensure_all_finite=False, estimator=estimator, input_name="X")


def convert_features(X: Any, names: Sequence[str]) -> list[Column]:
    """Return the columns of the validated `X`. A sparse matrix is made dense in blocks of columns."""
    if not issparse(X):
        return list(convert_frame(X, verbatim=True, names=names).columns)
    row_count, column_count = X.shape
    if row_count * column_count > get_default_memory_limit():
        raise ETreeError(
            f"X has {row_count:,} × {column_count:,} cells, and needs a byte for each, zeros included. "
            "That is over half of the free memory. Select fewer columns."
        )
    width = max(_SPARSE_BLOCK_CELLS // row_count, 1)
    blocks = (slice(start, start + width) for start in range(0, column_count, width))
    return [*convert_features(X[:, block].toarray(), names[block]) for block in blocks]


def find_unused_name(name: str, used_names: Sequence[str]) -> str:
    while name in used_names:
        name += "_"
    return name


def create_target_column(name: str, y: Any, row_count: int) -> tuple[Column, np.ndarray]:
    """Return the target column, and its distinct values in the dtype of `y`, with shape (class_count,)."""
    if y is None:
        raise ETreeError("This classifier requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    if len(y) != row_count:
        raise ETreeError(f"X has {row_count:,} rows, but y has {len(y):,}.")
    column = convert_array(name, y, verbatim=True)
    if column.codes.max() == len(column.values):
        raise ETreeError("Input y contains NaN or None. Give each row a class, or leave the row out.")
    example_indices = np.zeros(len(column.values), np.intp)
    example_indices[column.codes] = np.arange(row_count)
    labels = y[example_indices]
    if (
        y.dtype == object
        and column.kind is ColumnType.TEXT
        and not all(isinstance(label, str) for label in labels)
    ):
        raise ETreeError("Unknown label type: y mixes text with other values.")
    # The distinct labels determine the target type. Repeating them avoids a warning that all are unique.
    with np.errstate(invalid="ignore"):  # an infinite label is cast before it is refused
        check_classification_targets(labels.repeat(2))
    return column, labels


def encode_inputs(X: Any, column_indices: dict[Attribute, int]) -> EncodedRows:
    """Encode the column of `X` at each index in `column_indices`. A numeric array is not copied."""
    is_numeric = all(
        attribute.numeric and attribute.kind is ColumnType.NUMBER for attribute in column_indices
    )
    if issparse(X):  # only the columns that the trees use become dense
        X = X[:, list(column_indices.values())].toarray()
        column_indices = {attribute: index for index, attribute in enumerate(column_indices)}
    if is_numeric and _is_numeric_array(X):
        return EncodedRows(X, column_indices)
    if not column_indices:
        return EncodedRows(np.empty((X.shape[0], 0)), {})
    get_column = open_frame(X).get_column if is_frame(X) else X.T.__getitem__
    columns = [get_column(column_index) for column_index in column_indices.values()]
    if is_numeric and all(_is_numeric_array(column) for column in columns):
        return EncodedRows(
            np.array(columns, np.float64).T, dict(zip(column_indices, range(len(columns)), strict=True))
        )
    pairs = zip(column_indices, columns, strict=True)
    return encode_rows(
        column_indices,
        Table(tuple(parse_verbatim(attribute.name, column, attribute) for attribute, column in pairs)),
    )


def _is_numeric_array(array: Any) -> bool:
    dtype = getattr(array, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.isnative and (dtype.kind in "iu" or dtype.char in "fd")
