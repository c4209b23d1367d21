"""The statistics that fitting needs. Each is a sum, so it can be computed by partition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from etree.tables.table import Column
from etree.utils.monitor import get_monitor

_MAX_COMPARED_VALUES = 16  # up to here, one vectorized comparison for each value is faster than bincount
_SUM_COPIES = 6  # arrays of shape (values, classes) that the search for MDL cuts holds at one time


class ColumnStatistics(Protocol):
    """Sums over the training rows. Fitting reads a column's name, kind and values, and never its codes."""

    def count_present(self, column: Column) -> float:
        """Count the rows that have a value. An integer weight counts as that many rows."""

    def sum_by_value(self, column: Column) -> np.ndarray:
        """Return the float64 weight of each distinct value."""

    def sum_by_class(self, column: Column) -> np.ndarray:
        """Return float64 weights of shape (distinct values, classes)."""


@dataclass(frozen=True, eq=False)
class LocalColumnStatistics:
    """The statistics of rows in memory."""

    target: Column
    weights: np.ndarray | None = None

    @cached_property
    def _integer_weights(self) -> np.ndarray | None:
        """The weights if all are integers, else None."""
        are_integers = self.weights is not None and np.array_equal(self.weights, np.floor(self.weights))
        return self.weights if are_integers else None

    def count_present(self, column: Column) -> float:
        has_value = column.codes < len(column.values)
        return float(
            np.count_nonzero(has_value)
            if self._integer_weights is None
            else self._integer_weights[has_value].sum()
        )

    def sum_by_value(self, column: Column) -> np.ndarray:
        if self.weights is None and len(column.values) <= _MAX_COMPARED_VALUES:
            return np.array(
                [np.count_nonzero(column.codes == code) for code in range(len(column.values))], float
            )
        return np.bincount(column.codes, self.weights, len(column.values) + 1)[:-1].astype(np.float64)

    def sum_by_class(self, column: Column) -> np.ndarray:
        class_count = len(self.target.values)
        get_monitor().check_memory(_SUM_COPIES * 8 * len(column.values) * class_count)
        cell_indices = column.codes.astype(np.intp) * class_count + self.target.codes
        sums = np.bincount(cell_indices, self.weights, (len(column.values) + 1) * class_count)
        return sums.reshape(-1, class_count)[:-1].astype(np.float64)
