"""Concatenates tables that have the same columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from etree.tables.table import Column, Table


def concatenate_tables(tables: Sequence[Table]) -> Table:
    """Return the rows of all `tables`, in the columns of the first."""
    if len(tables) == 1:
        return tables[0]
    return Table(
        tuple(_concatenate_columns([table[column.name] for table in tables]) for column in tables[0].columns)
    )


def _concatenate_columns(columns: Sequence[Column]) -> Column:
    values = np.unique(np.concatenate([column.values for column in columns]))
    codes = [
        np.append(np.searchsorted(values, column.values), len(values)).take(column.codes)
        for column in columns
    ]
    return replace(
        columns[0], values=values, codes=np.concatenate(codes).astype(np.min_scalar_type(len(values)))
    )
