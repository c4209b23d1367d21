"""Column types, and conversions of single values between stored, Python and text forms."""

from bisect import bisect_left
from datetime import date, time, timedelta
from enum import StrEnum
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.tables import times
from etree.tables.dates import DAY_FIRST, MONTH_FIRST, date_to_seconds, parse_date, seconds_to_date
from etree.tables.normalization import fold_text, get_category_key, normalize_text, quote_text
from etree.tables.numbers import MAX_EXACT_INTEGER, parse_number

BOOLEAN_WORDS = dict.fromkeys(("true", "yes", "t", "y", "1"), True)
BOOLEAN_WORDS |= dict.fromkeys(("false", "no", "f", "n", "0"), False)


class ColumnType(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    TIME = "time"
    DURATION = "duration"

    @property
    def is_quantity(self) -> bool:
        """Whether the values are ordered and stored as float64."""
        return self is not ColumnType.TEXT and self is not ColumnType.BOOLEAN


TYPE_DESCRIPTIONS = {
    ColumnType.NUMBER: "a number",
    ColumnType.BOOLEAN: "true or false",
    ColumnType.DATE: "a date such as 2024-01-31",
    ColumnType.TIME: "a time such as 14:30",
    ColumnType.DURATION: "a duration such as 26:30:00",
}


def to_python_value(kind: ColumnType, value: Any) -> Any:
    """Convert a stored value to an int, float, str, bool, date, datetime, time or timedelta."""
    if kind == ColumnType.NUMBER:
        number = float(value)
        return int(number) if number.is_integer() and abs(number) <= MAX_EXACT_INTEGER else number
    if kind == ColumnType.DATE:
        return seconds_to_date(float(value))
    if kind == ColumnType.TIME:
        return times.seconds_to_time(float(value))
    if kind == ColumnType.DURATION:
        return times.seconds_to_duration(float(value))
    return bool(value) if kind == ColumnType.BOOLEAN else str(value)


def format_cell(value: Any) -> str:
    """Format a Python value as a text file would store it."""
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return str(to_python_value(ColumnType.NUMBER, str(value)))
    if isinstance(value, date):
        return str(seconds_to_date(date_to_seconds(value)))
    if isinstance(value, time) and value.tzinfo is None:
        return times.format_time(times.time_to_seconds(value))
    if isinstance(value, timedelta):
        return times.format_duration(value.total_seconds())
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def parse_value(kind: ColumnType, label: Any) -> Any:
    """Convert a value from a task or from `to_python_value` to its stored form, or raise ETreeError."""
    text = format_cell(label)
    value: Any = text
    if kind == ColumnType.BOOLEAN:
        value = BOOLEAN_WORDS.get(fold_text(text))
    elif kind == ColumnType.NUMBER:
        value = (
            float(label)
            if isinstance(label, bool | float | np.floating)
            else parse_number(normalize_text(text))
        )
    elif kind == ColumnType.DATE:
        candidates = {parse_date(normalize_text(text), order) for order in (DAY_FIRST, MONTH_FIRST)} - {None}
        value = candidates.pop() if len(candidates) == 1 else None
    elif kind == ColumnType.TIME:
        value = times.parse_time(normalize_text(text))
    elif kind == ColumnType.DURATION:
        value = parse_number(normalize_text(text))  # seconds
        value = times.parse_duration(normalize_text(text)) if value is None else value
    if value is None:
        raise ETreeError(f"{quote_text(text)} is not {TYPE_DESCRIPTIONS[kind]}.")
    return value


def find_value(kind: ColumnType, values: Any, label: Any) -> int | None:
    """Return the index of a task's value in the sorted `values`, or None."""
    try:
        value = parse_value(kind, label)
    except ETreeError:
        return None
    for spelling in (value, normalize_text(value)) if kind == ColumnType.TEXT else (value,):
        index = bisect_left(values, spelling)
        if index < len(values) and values[index] == spelling:
            return index
    if kind != ColumnType.TEXT:
        return None
    if isinstance(label, bool):
        matches = [index for index, text in enumerate(values) if BOOLEAN_WORDS.get(fold_text(text)) is label]
    else:
        key = get_category_key(value)
        matches = [index for index, text in enumerate(values) if get_category_key(text) == key]
    return matches[0] if len(matches) == 1 else None
