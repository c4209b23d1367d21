"""Read rows to classify. Each column is parsed by the type and format that it had in training."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
lazy import polars as pl

from etree.tables.column_format import ColumnFormat
from etree.tables.column_parser import ColumnParser
from etree.tables.dictionary_encoding import encode_array
from etree.tables.loading import create_parsing_options
from etree.tables.normalization import NameIndex
from etree.tables.parsing_options import ParsingOptions
from etree.tables.request import Batch, ReadRequest
from etree.tables.sources import iter_batches, slice_batch
from etree.tables.table import Column, ColumnType, Table
from etree.task.model import Data


class TrainedColumn(Protocol):
    """A Column, an Attribute or Classes."""

    @property
    def kind(self) -> ColumnType: ...

    @property
    def format(self) -> ColumnFormat | None: ...


Schema = Mapping[str, TrainedColumn | ColumnType]


def read_batches(
    data: Data | None,
    *,
    schema: Schema,
    frame: Any = None,
    batch_size: int = 100_000,
    partition: str | None = None,
    styles: dict[str, str] | None = None,
) -> Iterator[tuple[pl.DataFrame, Table]]:
    """Yield, for each batch of up to `batch_size` rows, its original cells and a table of `schema`.

    The table uses the names in `schema` and omits those that the source lacks. `partition` is one of the
    source's files. `styles` receives each decimal mark or date order that the training left open.
    """
    request = ReadRequest(data or Data(), optional_columns=schema, batch_size=batch_size, keep_all_rows=True)
    parsers = None
    for source_batch in iter_batches(request, frame, partition):
        parsers = parsers or _create_parsers(
            schema, create_parsing_options(request), {} if styles is None else styles
        )
        for start in range(0, max(source_batch.row_count, 1), batch_size):
            batch = slice_batch(source_batch, start, start + batch_size)
            original = pl.DataFrame({name: _to_series(column) for name, column in batch.items()})
            notices, request.notices = tuple(dict.fromkeys(request.notices)), []
            yield original, replace(_parse_batch(batch, parsers), notices=notices)


def parse_verbatim(name: str, array: Any, trained_column: TrainedColumn) -> Column:
    """Parse one column of an estimator's input, without normalization or missing markers."""
    parser = ColumnParser(
        name, trained_column.kind, trained_column.format, ParsingOptions(), {}, is_verbatim=True
    )
    return parser.parse(array, lambda row_index: f"row {row_index + 1}")


def parse_leniently(column: Column, trained_column: TrainedColumn) -> Column:
    """Parse a text column by the format of `trained_column`. An invalid value becomes missing."""
    parser = ColumnParser(column.name, trained_column.kind, trained_column.format, ParsingOptions(), {})
    parsed = parser.parse([*column.values, None], None)
    return replace(parsed, codes=parsed.codes.take(column.codes))


def _create_parsers(
    schema: Schema, options: ParsingOptions, styles: dict[str, str]
) -> dict[str, ColumnParser]:
    return {
        name: ColumnParser(name, column, None, options, styles)
        if isinstance(column, ColumnType)
        else ColumnParser(name, column.kind, column.format, options, styles)
        for name, column in schema.items()
    }


def _parse_batch(batch: Batch, parsers: dict[str, ColumnParser]) -> Table:
    names, arrays = NameIndex(batch), list(batch.values())
    exact_indices = {names.find(name) for name in parsers if name in batch}
    columns = []
    for name, parser in parsers.items():
        index = names.find(name)
        if index is not None and (name in batch or index not in exact_indices):
            columns.append(parser.parse(arrays[index], batch.locate))
    return Table(tuple(columns))


def _to_series(column: Any) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    if isinstance(getattr(column, "dtype", None), np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(np.asarray(column), nan_to_null=True)
    if getattr(getattr(column, "dtype", None), "storage", None) == "pyarrow":  # text of pandas
        return pl.Series(column)
    raw_column = encode_array(column)
    zone = "+00:00" if raw_column.value_counts.source_type.has_time_zone else ""
    texts = [
        text + " 00:00:00" * (len(text) == 10) + zone if zone else text
        for text in raw_column.value_counts.to_texts()
    ]
    return pl.Series([*texts, None], dtype=pl.String).gather(raw_column.codes)
