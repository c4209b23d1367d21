"""Encoders from a column's values to categories.

An encoder has `size` categories. `encode_values` returns an integer for each distinct value of a column:
its category, `size` if it counts as missing, or `size + 1` if it belongs to no category.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from etree.preprocessing.formatting import format_value
from etree.preprocessing.matching import NOT_FOUND, convert_values, find_indices
from etree.tables.table import Column, ColumnType
from etree.tables.values import to_python_value
from etree.utils.monitor import get_monitor

OTHERS = "all others"


class Interval(NamedTuple):
    """low ≤ value < high"""

    low: float
    high: float


Members = tuple[Any, ...] | Interval | str


@dataclass(frozen=True, eq=False)
class ValueEncoder:
    """One category for each value: sorted, or in the order that the task declares."""

    kind: ColumnType
    values: np.ndarray
    case_sensitive: bool | None = None
    declared: bool = False

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def ordered(self) -> bool:
        return self.declared or self.kind.is_quantity

    def encode_values(self, column: Column) -> np.ndarray:
        """Return intp (distinct values,): the category of each value of `column`."""
        indices = find_indices(self.kind, self.values, column, self.case_sensitive)
        return np.where(indices == NOT_FOUND, self.size + 1, indices)

    def get_label(self, code: int) -> str:
        return format_value(self.kind, self.values[code])

    def get_members(self, code: int) -> Members:
        return (to_python_value(self.kind, self.values[code]),)


@dataclass(frozen=True, eq=False)
class IntervalEncoder:
    """Closed on the left; the outer two are unbounded."""

    kind: ColumnType
    cuts: tuple[float, ...]
    texts: tuple[str, ...]  # of the cuts
    ordered = True

    @property
    def size(self) -> int:
        return len(self.cuts) + 1

    def encode_values(self, column: Column) -> np.ndarray:
        """Return intp (distinct values,): the category of each value of `column`."""
        values = convert_values(self.kind, column)
        return np.where(np.isnan(values), self.size + 1, np.searchsorted(self.cuts, values, side="right"))

    def get_label(self, code: int) -> str:
        return self.format_span(code, code)

    def format_span(self, first: int, last: int) -> str:
        """Return the label of the union of the intervals `first` to `last`."""
        if last == len(self.cuts):
            return f"≥ {self.texts[first - 1]}" if first else "any value"
        return f"[{self.texts[first - 1]}, {self.texts[last]})" if first else f"< {self.texts[last]}"

    def get_members(self, code: int) -> Members:
        return Interval(*(-math.inf, *self.cuts, math.inf)[code : code + 2])


@dataclass(frozen=True, eq=False)
class GroupEncoder:
    """The named groups, and a last one for all unlisted values.

    Ordered groups are intervals of a declared order, and have no group for unlisted values.
    """

    kind: ColumnType
    names: tuple[str, ...]
    values: np.ndarray
    group_of: tuple[int, ...]  # for each of the values
    case_sensitive: bool | None = None
    ordered: bool = False

    @property
    def size(self) -> int:
        return len(self.names) + (not self.ordered)

    def encode_values(self, column: Column) -> np.ndarray:
        """Return intp (distinct values,): the category of each value of `column`."""
        indices = find_indices(self.kind, self.values, column, self.case_sensitive)
        unlisted_code = self.size + 1 if self.ordered else self.size - 1
        return np.array([*self.group_of, unlisted_code])[indices]  # NOT_FOUND is -1

    def get_label(self, code: int) -> str:
        return self.names[code] if code < len(self.names) else f"({OTHERS})"

    def get_members(self, code: int) -> Members:
        if code == len(self.names):
            return OTHERS
        return tuple(
            to_python_value(self.kind, value) for value in self.values[np.equal(self.group_of, code)]
        )


@dataclass(frozen=True, eq=False)
class FuzzyEncoder:
    """Trapezoids (a, b, c, d), from left to right: the degree rises from a to b and falls from c to d."""

    kind: ColumnType
    names: tuple[str, ...]
    corners: tuple[tuple[float, float, float, float], ...]
    ordered = True

    @property
    def size(self) -> int:
        return len(self.names)

    def compute_degrees(self, column: Column) -> np.ndarray:
        """Return float64 degrees of shape (distinct values + 1, size + 1). The last of each is missing."""
        values = np.append(convert_values(self.kind, column), np.nan)
        get_monitor().check_memory(2 * 8 * len(values) * (self.size + 1))
        degrees = np.zeros((len(values), self.size + 1))
        for code, corners in enumerate(self.corners):
            degrees[:, code] = _evaluate_trapezoid(values, *corners)
        # A vertical right side is open, as an interval is, unless no other set would take the value.
        is_uncovered = ~degrees.any(axis=1)
        for code, (_, _, c, d) in enumerate(self.corners):
            degrees[is_uncovered & (values == d) & (c == d or d == math.inf), code] = 1
        degrees[:, -1] = ~degrees.any(axis=1)
        return degrees / degrees.sum(axis=1, keepdims=True)

    def encode_values(self, column: Column) -> np.ndarray:
        """Return intp (distinct values,): the category of each value of `column`."""
        return self.compute_degrees(column)[:-1].argmax(axis=1)

    def get_label(self, code: int) -> str:
        return self.names[code]

    def get_members(self, code: int) -> Members:
        return Interval(self.corners[code][0], self.corners[code][3])


CategoryEncoder = ValueEncoder | IntervalEncoder | GroupEncoder | FuzzyEncoder


def _evaluate_trapezoid(values: np.ndarray, a: float, b: float, c: float, d: float) -> np.ndarray:
    """Return the membership degrees of `values`. Both are float64 (values,)."""
    degrees = ((a <= values) & (values < d)).astype(np.float64)
    if a > -math.inf:
        rising = (a <= values) & (values < b)
        degrees[rising] = (values[rising] / 2 - a / 2) / (b / 2 - a / 2)  # halves cannot overflow
    if d < math.inf:
        falling = (c < values) & (values < d)
        degrees[falling] = (d / 2 - values[falling] / 2) / (d / 2 - c / 2)
    return degrees
