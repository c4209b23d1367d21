"""Converts columns of values into a polars frame."""

from collections.abc import Mapping, Sequence
from typing import Any

lazy import polars as pl

from etree.views.records import format_integer, format_json


def create_data_frame(*blocks: Mapping[str, Sequence[Any]]) -> Any:
    """Return the concatenation of `blocks`, which all have the same columns."""
    columns = {
        name: _convert_column([*block[name] for block in blocks]) for name in (blocks[0] if blocks else ())
    }
    return pl.DataFrame(columns, strict=False)


def _convert_column(values: list[Any]) -> list[Any]:
    types = set(map(type, values))
    if int in types and max(value for value in values if type(value) is int) >= 2**63:
        return list(map(format_integer, values))
    if types & {dict, list}:
        return [format_json(value) if isinstance(value, dict | list) else value for value in values]
    return values
