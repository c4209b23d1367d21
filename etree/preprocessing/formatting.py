"""Format values and cuts as short text that divides the rows as the exact value does."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from etree.preprocessing.discretization import compute_midpoint
from etree.tables import times
from etree.tables.table import ColumnType

_MIN_DIGITS = 6  # fewer would fit the training rows too, but mislead about new ones
_MAX_DIGITS = 15  # the decimal digits that a float64 always preserves
_UNITS: dict[Literal["D", "m", "s", "ms", "us"], int] = {
    "D": 86_400_000_000,
    "m": 60_000_000,
    "s": 1_000_000,
    "ms": 1_000,
    "us": 1,
}


def format_value(kind: ColumnType, value: Any) -> str:
    """Format a stored value without loss."""
    if kind is ColumnType.BOOLEAN:
        return "true" if value else "false"
    if kind is ColumnType.TEXT:
        return str(value)
    if kind is not ColumnType.NUMBER and math.isfinite(value):
        candidates = list(_round_seconds(kind, value))
        return next((text for text, rounded_value in candidates if rounded_value == value), candidates[-1][0])
    return repr(float(value) + 0.0).removesuffix(".0")


def format_cut(kind: ColumnType, cut: float, low: float | None = None, high: float | None = None) -> str:
    """Round `cut` as far as it stays in (low, high]. Without both bounds, drop only float noise."""
    if not math.isfinite(cut):
        return format_value(kind, cut)
    if low is None or high is None:
        return format_value(kind, cut if kind is not ColumnType.NUMBER else float(f"{cut:.{_MAX_DIGITS}g}"))
    if kind is not ColumnType.NUMBER:
        return next(
            (text for text, rounded_value in _round_seconds(kind, cut) if low < rounded_value <= high),
            format_value(kind, cut),
        )
    return format_value(
        kind,
        next(
            (rounded_value for rounded_value in _iterate_roundings(cut) if low < rounded_value <= high), cut
        ),
    )


def format_cuts(kind: ColumnType, cuts: Sequence[float], values: np.ndarray) -> tuple[str, ...]:
    """Return distinct texts for sorted `cuts`, each of which divides the sorted `values` as its cut does.

    `values` is float64 (distinct values,).
    """
    texts = []
    for index, (cut, value_index) in enumerate(
        zip(cuts, np.searchsorted(values, cuts).tolist(), strict=True)
    ):
        low = float(values[value_index - 1]) if value_index else -math.inf
        high = float(values[value_index]) if value_index < len(values) else math.inf
        if index:
            low = max(low, compute_midpoint(cuts[index - 1], cut))
        if index + 1 < len(cuts):
            high = min(high, compute_midpoint(cut, cuts[index + 1]))
        texts.append(format_cut(kind, cut, low, high))
    return tuple(texts)


def _iterate_roundings(number: float) -> Iterator[float]:
    integer_digits = len(str(int(abs(number))))
    for digits in range(max(_MIN_DIGITS, min(integer_digits + 1, _MAX_DIGITS)), 17):
        yield float(f"{number:.{digits}g}")


def _round_seconds(kind: ColumnType, seconds: float) -> Iterator[tuple[str, float]]:
    """Yield (text, seconds) from coarse to fine units. Rounding up preserves `<` for whole days."""
    microseconds = round(seconds * 1e6)
    for unit, length in _UNITS.items():
        count = -(-microseconds // length)
        rounded = count * length / 1e6
        if kind is ColumnType.DATE:
            yield str(np.datetime64(count, unit)).replace("T", " "), rounded
        elif unit != "D":
            yield (times.format_time if kind is ColumnType.TIME else times.format_duration)(rounded), rounded
