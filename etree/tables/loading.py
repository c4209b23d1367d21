"""Load a training table in three steps, of which only the second needs all partitions.

1. `read_partition` returns a summary of the distinct raw values, and the raw code of each row.
2. `infer_schemas` decides the types and values from the summaries.
3. `PartitionSchema.create_table` converts the raw codes to a table with the shared values.

A local table is one partition.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.tables.dictionary_encoding import RawColumn, ValueCounts, encode_array, merge_value_counts
from etree.tables.frames import open_frame
from etree.tables.normalization import NameIndex, quote_text
from etree.tables.parsing_options import ParsingOptions
from etree.tables.recoding import Recoding
from etree.tables.request import ReadRequest
from etree.tables.sources import align_columns, iter_batches
from etree.tables.table import Column, ColumnType, Table
from etree.tables.training_parser import keep_value_counts, parse_value_counts
from etree.task.model import Data


@dataclass(frozen=True)
class PartitionSummary:
    request: ReadRequest
    row_count: int
    value_counts: dict[str, ValueCounts]


@dataclass(frozen=True)
class PartitionSchema:
    """`columns` maps each column to its name in this partition and its recoding."""

    columns: dict[str, tuple[str, Recoding]]
    notices: tuple[str, ...]
    weight_column: str | None
    auxiliary_columns: frozenset[str]

    def create_table(self, codes: dict[str, np.ndarray]) -> Table:
        """Build the table. Empties `codes`, so that at most one column is in memory twice.

        `codes` has an unsigned (rows,) array for each column.
        """
        columns = (
            recoding.create_column(name, codes.pop(local_name))
            for name, (local_name, recoding) in self.columns.items()
        )
        return Table(tuple(columns), self.notices, self.weight_column, self.auxiliary_columns)


def read_partition(
    data: Data,
    path: str | None = None,
    *,
    frame: Any = None,
    target: str | None = None,
    requested_columns: Collection[str] | None = None,
) -> tuple[PartitionSummary, dict[str, np.ndarray]]:
    """Read the file `path` of a partitioned table, or else all rows. Return the summary and the raw codes.

    The codes of each column are unsigned (rows,).
    """
    request = ReadRequest(data, target, requested_columns)
    column_batches: dict[str, list[RawColumn]] = defaultdict(list)
    for batch in iter_batches(request, frame, path):
        for name, array in batch.items():
            raw_column = encode_array(array)
            if name in request.nominal_columns:
                order = request.category_orders.get(name, raw_column.value_counts.source_type.order)
                raw_column = raw_column.declare(is_declared=True, order=order)
            column_batches[name].append(raw_column)
    column_counts, codes = {}, {}
    for name in list(column_batches):
        column_counts[name], codes[name] = _concatenate_batches(column_batches.pop(name))
    return PartitionSummary(request, len(next(iter(codes.values()), ())), column_counts), codes


def create_parsing_options(request: ReadRequest) -> ParsingOptions:
    """Combine the task's parsing options with the reader's evidence for a decimal mark."""
    data = request.data
    if data.decimal not in (None, ".", ","):
        raise ETreeError(f"data.decimal is '.' or ',', not {quote_text(data.decimal)}.")
    marks = request.decimal_hints - {"?"}
    likely_decimal = marks.pop() if len(marks) == 1 else "?" if request.decimal_hints else None
    return ParsingOptions(data.missing, data.case_sensitive, data.decimal, data.date_format, likely_decimal)


def get_column_types(request: ReadRequest) -> dict[str, ColumnType]:
    """Return `data.types`, keyed by the source's column names."""
    names = NameIndex(request.column_names)
    return {
        request.column_names[names.get_index(name)]: ColumnType(kind)
        for name, kind in request.data.types.items()
    }


def _concatenate_batches(batches: list[RawColumn]) -> tuple[ValueCounts, np.ndarray]:
    """Return the merged values, and the unsigned (rows,) codes of all batches."""
    if len(batches) == 1:
        return batches[0].value_counts, batches[0].codes
    value_counts, recodes = merge_value_counts([batch.value_counts for batch in batches])
    return value_counts, np.concatenate(
        [recode.take(batch.codes) for recode, batch in zip(recodes, batches, strict=True)]
    )


def infer_schemas(summaries: Sequence[PartitionSummary]) -> list[PartitionSchema]:
    """Return one schema for each summary. They share their values, so a partition may lack some."""
    request, row_count = summaries[0].request, sum(summary.row_count for summary in summaries)
    if not row_count:
        raise ETreeError(f"{request.source} has no rows.")
    hints = {hint for summary in summaries for hint in summary.request.decimal_hints}
    options, column_types = (
        create_parsing_options(replace(request, decimal_hints=hints)),
        get_column_types(request),
    )
    notices = [notice for summary in summaries for notice in summary.request.notices]
    names = list(summaries[0].value_counts)
    target = request.target and names[NameIndex(names).get_index(request.target)]
    name_maps = [
        align_columns(
            {name: name for name in summary.value_counts},
            names,
            summary.request.source,
            request.source,
        )
        for summary in summaries
    ]
    schema_columns: list[dict[str, tuple[str, Recoding]]] = [{} for _ in summaries]
    for name in names:
        column_counts = [
            summary.value_counts[name_map[name]]
            for summary, name_map in zip(summaries, name_maps, strict=True)
        ]
        value_counts, recodes = (
            merge_value_counts(column_counts) if len(column_counts) > 1 else (column_counts[0], [None])
        )
        source_name = request.original_names.get(name)
        recoding = parse_value_counts(
            name,
            value_counts,
            options,
            column_types.get(name),
            source_name=source_name,
            is_target=name == target,
        )
        if name in request.unnamed_columns and request.requested_columns is None and name != request.target:
            if not len(recoding.values):
                continue
            if (
                name == request.row_label_column
                and recoding.kind == ColumnType.NUMBER
                and len(recoding.values) == row_count
            ):
                notices.append("The first column has no name and numbers the rows, so it is left out.")
                continue
        notices += recoding.notices
        for columns, name_map, recode in zip(schema_columns, name_maps, recodes, strict=True):
            columns[name] = name_map[name], recoding.compose(recode)
    if not schema_columns[0]:
        raise ETreeError(f"{request.source} has no values.")
    roles = request.weight_column, frozenset(request.auxiliary_columns)
    return [PartitionSchema(columns, tuple(dict.fromkeys(notices)), *roles) for columns in schema_columns]


_DEFAULTS = Data()


def read_table(
    data: Data | None,
    *,
    frame: Any = None,
    target: str | None = None,
    requested_columns: Collection[str] | None = None,
) -> Table:
    """Read the table that `data` names, or `frame` with the parsing options of `data`.

    `target` helps to find the header. With `requested_columns`, only those and the target are kept.
    """
    summary, codes = read_partition(
        data or _DEFAULTS, frame=frame, target=target, requested_columns=requested_columns
    )
    return infer_schemas([summary])[0].create_table(codes)


def convert_frame(frame: Any, *, verbatim: bool = False, names: Sequence[str] | None = None) -> Table:
    """Convert a data frame, dict or array. `verbatim` disables normalization and type inference."""
    if not verbatim:
        return read_table(Data(columns=tuple(names)) if names is not None else None, frame=frame)
    source = open_frame(frame)
    if names is None:
        names = [f"c{number}" if name is None else str(name) for number, name in enumerate(source.names, 1)]
    elif len(names) != len(source.names):
        raise ETreeError(f"There are {len(names)} names for {len(source.names)} columns.")
    columns = []
    for index, name in enumerate(names):
        raw_column = encode_array(source.get_column(index))
        recoding = keep_value_counts(
            name,
            raw_column.value_counts,
            ColumnType.TEXT if raw_column.value_counts.source_type.is_declared else None,
        )
        columns.append(recoding.create_column(name, raw_column.codes))
    return Table(tuple(columns))


def convert_array(name: str, array: Any, *, verbatim: bool = False) -> Column:
    """Convert a list, array or series. Under `verbatim`, only None and NaN are missing."""
    raw_column = encode_array(array)
    recoding = (
        keep_value_counts(name, raw_column.value_counts)
        if verbatim
        else parse_value_counts(name, raw_column.value_counts, ParsingOptions())
    )
    return recoding.create_column(name, raw_column.codes)
