"""Reader for Parquet files, with the column types that pandas and Arrow declare in their metadata."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl
lazy import pandas as pd
lazy import pyarrow.parquet as pq

from etree.errors import ETreeError
from etree.tables.fork_safety import check_polars_usable
from etree.tables.frames import parse_pandas_metadata
from etree.tables.normalization import quote_text
from etree.tables.request import ReadRequest, reading
from etree.tables.values import format_cell

_BATCH_CELLS = 32_000_000


def read(path: str, request: ReadRequest) -> Iterator[dict[str, Any]]:
    """Yield batches of the requested columns, and of those that the directory names add."""
    check_polars_usable()
    with reading(request.source, "Parquet"):
        scan = pl.scan_parquet(path, glob=False)
        scan = scan.with_columns(
            pl.lit(value, pl.String).alias(name)
            for name, value in request.partition_values.items()
            if name not in scan.collect_schema()
        )
        metadata = json.loads(pl.read_parquet_metadata(path).get("pandas", "{}"))
        field_names = scan.collect_schema().names()
        header, row_label_indices = parse_pandas_metadata(field_names, metadata)
        indices = request.select(header)
        request.auxiliary_columns.update(request.column_names[index] for index in row_label_indices)
        if request.requested_columns is None:
            indices = {
                name: index for name, index in indices.items() if not name.startswith("__index_level_")
            }
        selection = scan.select(pl.nth(index).alias(name) for name, index in indices.items())
        fields = {name: field_names[index] for name, index in indices.items()}
        _declare_categories(path, selection, fields, metadata, request)
        row_count = scan.select(pl.len()).collect().item()
        row_count = min(row_count, request.data.first_rows or row_count)
        batch_size = request.batch_size or max(_BATCH_CELLS // len(fields), 1)
        for start in range(0, max(row_count, 1), batch_size):
            frame = selection.slice(start, min(batch_size, row_count - start)).collect()
            yield {series.name: _decode_periods(series) for series in frame}


def _declare_categories(
    path: str,
    selection: pl.LazyFrame,
    field_names: dict[str, str],
    metadata: dict[str, Any],
    request: ReadRequest,
) -> None:
    """Record the categorical declarations that polars does not read."""
    pandas_columns = {column.get("field_name"): column for column in metadata.get("columns", ())}
    for name, dtype in selection.collect_schema().items():
        field_name = field_names[name]
        pandas_column = pandas_columns.get(field_name, {})
        if dtype == pl.Categorical:
            with pq.ParquetFile(path) as file:
                if getattr(file.schema_arrow.field(field_name).type, "ordered", False):
                    chunks = file.read([field_name]).column(0).unify_dictionaries().chunks
                    request.nominal_columns.add(name)
                    request.category_orders[name] = tuple(chunks[0].dictionary.to_pylist()) if chunks else ()
        elif pandas_column.get("pandas_type") == "categorical":
            request.nominal_columns.add(name)
            if pandas_column["metadata"]["ordered"]:  # Parquet keeps a declared order for text only.
                values = (
                    selection.select(pl.nth(list(field_names).index(name))).unique().collect().to_series()
                )
                request.category_orders[name] = tuple(map(format_cell, values.drop_nulls().sort()))


def _decode_periods(series: pl.Series) -> Any:
    """Return the ordinals of a pandas Period column as a pandas Series, and any other `series` unchanged."""
    dtype = series.dtype
    if not isinstance(dtype, pl.Extension) or dtype.ext_name() != "pandas.period":
        return series
    ordinals = series.ext.storage().fill_null(-(2**63)).to_numpy()  # The ordinal of NaT.
    try:
        return pd.Series(
            pd.PeriodIndex.from_ordinals(ordinals, freq=json.loads(dtype.ext_metadata() or "")["freq"])
        )
    except ImportError:
        raise ETreeError(
            f"Column {quote_text(series.name)} holds pandas periods. Install pandas to read it."
        ) from None
