"""An in-memory table of dictionary-encoded columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from etree.tables.column_format import ColumnFormat
from etree.tables.normalization import NameIndex
from etree.tables.values import ColumnType, find_value, to_python_value

__all__ = ["Column", "ColumnType", "Table"]


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are the sorted distinct values, and `codes` index them. The code `len(values)` is missing.

    Numbers are float64. Dates, times and durations are float64 seconds. Text and booleans are objects.
    """

    name: str
    kind: ColumnType
    values: np.ndarray
    codes: np.ndarray  # uint8, uint16 or uint32
    format: ColumnFormat | None = None

    def get_label(self, code: int) -> Any:
        """Return the Python value of `code`, or None for the missing code."""
        return to_python_value(self.kind, self.values[code]) if code < len(self.values) else None

    def find(self, label: Any) -> int | None:
        """Return the code of a value as a task writes it, or None if the column lacks it."""
        return find_value(self.kind, self.values, label)

    def take(self, row_indices: np.ndarray | slice) -> Column:
        """Return the selected rows, without the values that they lack.

        `row_indices` selects rows, as an integer array (selected rows,).
        """
        codes = self.codes[row_indices]
        is_present = np.bincount(codes, minlength=len(self.values) + 1)[:-1] > 0
        recode = np.append(np.cumsum(is_present) - 1, is_present.sum()).astype(codes.dtype)
        return replace(self, values=self.values[is_present], codes=recode[codes])


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    notices: tuple[str, ...] = ()
    weight_column: str | None = None  # holds the row weights that the source declares
    auxiliary_columns: frozenset[str] = frozenset()  # attributes only if the task lists them

    def __len__(self) -> int:
        return len(self.columns[0].codes)

    def __getitem__(self, name: str) -> Column:
        return self.columns[self._names.get_index(name)]

    def __contains__(self, name: str) -> bool:
        return self._names.find(name) is not None

    @cached_property
    def _names(self) -> NameIndex:
        return NameIndex(column.name for column in self.columns)

    def replace_column(self, column: Column) -> Table:
        """Return a copy in which `column` replaces the column of the same name."""
        columns = (column if existing.name == column.name else existing for existing in self.columns)
        return replace(self, columns=tuple(columns))

    def take(self, row_indices: np.ndarray) -> Table:
        """`row_indices` selects rows, as an integer array (selected rows,)."""
        return replace(self, columns=tuple(column.take(row_indices) for column in self.columns))
