"""Reader for Microsoft Access databases (Access 2000 and later)."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.tables.normalization import quote_text
from etree.tables.request import ReadRequest, import_extra, reading

_DECODED_TYPES = frozenset(
    "Boolean Byte Integer Long BigInt Single Double Currency Decimal DateTime Text Memo GUID".split()  # noqa: SIM905
)
_ZERO_DATE = date(1899, 12, 30)  # Access stores a time of day as a time on this date.


def read(path: str, request: ReadRequest) -> Iterator[dict[str, Any]]:
    """Yield the requested columns of one table as a single batch."""
    access = import_extra("pyopenvba.access", "access", "Reading an Access database")
    with reading(request.source, "an Access database"):
        database = access.AccessDatabase(Path(path).read_bytes())
        table_name = request.choose_table(
            "table", database.table_names(), lambda name: database.table(name).column_names
        )
        table = database.table(table_name)
        columns = {name: table.columns[index] for name, index in request.select(table.column_names).items()}
        for name, column in list(columns.items()):
            if column.type_name not in _DECODED_TYPES:
                request.skip_undecodable_column(name, f"the Access type {column.type_name}")
                del columns[name]
        rows = list(table.rows())
    if len(rows) != table.row_count:
        raise ETreeError(
            f"Only {len(rows):,} of the {table.row_count:,} rows of {quote_text(table_name)} in "
            f"{request.source} can be read. Compact and repair the database in Access."
        )
    yield {
        name: _convert_values([row[column.name] for row in rows], column.type_name)
        for name, column in columns.items()
    }


def _convert_values(values: list[Any], type_name: str) -> Any:
    """Return the values of one column with the precision and type that Access displays."""
    if type_name == "Single":
        return np.array(values, np.float32)
    if type_name != "DateTime":
        return values
    timestamps = [value and _round_to_milliseconds(value) for value in values]
    if all(timestamp.date() == _ZERO_DATE for timestamp in timestamps if timestamp):
        return [timestamp and timestamp.time() for timestamp in timestamps]
    return timestamps


def _round_to_milliseconds(timestamp: datetime) -> datetime:
    """Remove the rounding error of the stored float64 day count."""
    return timestamp.replace(microsecond=0) + timedelta(microseconds=round(timestamp.microsecond, -3))
