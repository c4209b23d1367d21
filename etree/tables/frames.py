"""Reads tables in memory: pandas, polars and Arrow tables, arrays, dicts of columns and lists of dicts."""

import ast
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
lazy import polars as pl
lazy import pyarrow as pa

from etree.errors import ETreeError
from etree.tables.fork_safety import check_polars_usable
from etree.tables.request import Batch, ReadRequest, join_header_levels
from etree.tables.transposition import split_columns


@dataclass(frozen=True)
class FrameAdapter:
    """Column access that is the same for every frame library."""

    names: Sequence[Any]  # None for a column without a name.
    get_column: Callable[[int], Any]
    row_label_indices: Collection[int] = ()  # The columns that store a pandas index.


def open_frame(frame: Any) -> FrameAdapter:
    """Wrap `frame` without copying its columns where its library allows that."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        return FrameAdapter(_flatten_labels(frame.columns), lambda index: frame.iloc[:, index])
    if isinstance(frame, Mapping):
        return _open_mapping(frame)
    is_series = hasattr(frame, "dtype") or hasattr(frame, "chunks")
    if not is_series and type(frame).__module__.startswith("polars"):
        check_polars_usable()
        table = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
        return FrameAdapter(table.columns, table.to_series)
    if not is_series and hasattr(frame, "__arrow_c_stream__"):
        check_polars_usable()
        return _open_arrow_table(pa.table(frame))
    if isinstance(frame, list) and frame and all(isinstance(row, Mapping) for row in frame):
        names = dict.fromkeys(name for row in frame for name in row)
        return _open_mapping({name: [row.get(name) for row in frame] for name in names})
    matrix = np.array(frame, object) if isinstance(frame, list | tuple) else np.asanyarray(frame)
    if matrix.dtype.names and matrix.ndim == 1:
        return _open_mapping({name: matrix[name] for name in matrix.dtype.names})
    if matrix.ndim != 2:
        raise ETreeError(
            "The data must be a data frame, a dict of columns or a two-dimensional array, "
            f"and this {type(frame).__name__} is none of them."
        )
    columns = list(matrix.T) if np.ma.isMaskedArray(matrix) else split_columns(np.asarray(matrix))
    return FrameAdapter([None] * len(columns), columns.__getitem__)


def read_frame(frame: Any, request: ReadRequest) -> Batch:
    """Return the requested columns of `frame` as one batch."""
    opened = open_frame(frame)
    indices = request.select(opened.names)
    request.unnamed_columns.clear()  # Unlike a sheet, a frame has no stray cells beside the table.
    request.auxiliary_columns.update(request.column_names[index] for index in opened.row_label_indices)
    return Batch({name: opened.get_column(index) for name, index in indices.items()})


def parse_pandas_metadata(field_names: list[str], metadata: Mapping[str, Any]) -> tuple[list[str], list[int]]:
    """Return the column names of an Arrow schema, and the indices of the fields that store a pandas index."""
    labels = {}
    if len(metadata.get("column_indexes", ())) > 1:  # A MultiIndex label is stored as the repr of a tuple.
        labels = {name: ast.literal_eval(name) for name in field_names if name.startswith("(")}
    flat_names = dict(zip(labels, _flatten_labels(labels.values()), strict=True))
    index_fields = metadata.get("index_columns", ())
    return (
        [flat_names.get(name, name) for name in field_names],
        [index for index, name in enumerate(field_names) if name in index_fields],
    )


def _flatten_labels(labels: Iterable[Any]) -> list[Any]:
    """Return pandas column labels, with the tuples of a MultiIndex joined like the rows of a header."""
    labels = list(labels)
    if not labels or not all(isinstance(label, tuple) for label in labels):
        return labels
    return join_header_levels([list(map(str, level)) for level in zip_longest(*labels, fillvalue="")])


def _open_arrow_table(table: pa.Table) -> FrameAdapter:
    def get_column(index: int) -> Any:
        column = table.column(index)
        # polars drops a dictionary's order and the meaning of an extension type.
        needs_arrow = pa.types.is_dictionary(column.type) or isinstance(column.type, pa.ExtensionType)
        return column if needs_arrow else pl.Series(column)

    names, row_label_indices = parse_pandas_metadata(table.column_names, table.schema.pandas_metadata or {})
    return FrameAdapter(names, get_column, row_label_indices)


def _open_mapping(frame: Mapping[Any, Any]) -> FrameAdapter:
    columns = list(frame.values())
    for name, column in frame.items():
        if isinstance(column, str) or not hasattr(column, "__len__") or getattr(column, "ndim", 1) != 1:
            raise ETreeError(f"Column '{name}' must be a list or a one-dimensional array.")
        if len(column) != len(columns[0]):
            raise ETreeError(f"Column '{name}' has {len(column)} rows, and the first has {len(columns[0])}.")
    return FrameAdapter(list(frame), columns.__getitem__)
