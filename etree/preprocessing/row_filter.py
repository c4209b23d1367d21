"""Row filters: the task's `where` and a pair's condition, as tests for new rows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.encoders import IntervalEncoder, ValueEncoder
from etree.preprocessing.formatting import format_value
from etree.preprocessing.matching import ignores_case, resolve_case_sensitivity
from etree.preprocessing.row_selection import match_codes, parse_range
from etree.preprocessing.schema import Count, Record, require
from etree.tables.normalization import quote_text
from etree.tables.table import Column, ColumnType, Table
from etree.task.model import Label, Range, Task

_MICROSECOND = 1e-6


class RowFilterRecord(Record):
    attribute: Any
    codes: tuple[Count, ...]
    text: str


@dataclass(frozen=True, eq=False)
class RowFilter:
    attribute: Attribute
    codes: tuple[int, ...]  # the categories that pass; `attribute.size` stands for a missing value
    text: str

    def to_dict(self) -> dict[str, Any]:
        return {"attribute": self.attribute.to_dict(), "codes": self.codes, "text": self.text}

    @classmethod
    def from_dict(cls, saved: Any) -> RowFilter:
        """Load the output of `to_dict`. Raise ValueError if it is damaged."""
        record = RowFilterRecord.model_validate(saved)
        attribute = Attribute.from_dict(record.attribute)
        require(
            attribute.split_type is SplitType.MULTIWAY and not attribute.fuzzy, "a condition is not crisp"
        )
        require(all(code <= attribute.size for code in record.codes), "a condition names no category")
        return cls(attribute, record.codes, record.text)


def format_row_filters(row_filters: Iterable[RowFilter]) -> str:
    return " and ".join(row_filter.text for row_filter in row_filters)


def match_row_filters(table: Table, row_filters: Sequence[RowFilter]) -> np.ndarray:
    """Return a bool mask of the rows that pass all `row_filters`."""
    for row_filter in row_filters:
        if row_filter.attribute.name not in table:
            raise ETreeError(
                f"The data lacks the column {quote_text(row_filter.attribute.name)}. "
                f"It is needed, as the tree applies only to rows where {row_filter.text}."
            )
    mask = np.ones(len(table), bool)
    for row_filter in row_filters:
        column = table[row_filter.attribute.name]
        mask &= np.isin(row_filter.attribute.get_code_map(column), row_filter.codes).take(column.codes)
    return mask


def create_row_filters(table: Table, task: Task) -> tuple[RowFilter, ...]:
    """Convert the task's `where`, except a condition on the target, which new rows need not have."""
    case_sensitive = task.data.case_sensitive if task.data else None
    return tuple(
        _create_range_filter(table[name], condition)
        if isinstance(condition, Range)
        else _create_value_filter(table[name], condition, case_sensitive)
        for name, condition in task.where.items()
        if table[name] is not table[task.target]
    )


def _create_value_filter(column: Column, labels: tuple[Label, ...], case_sensitive: bool | None) -> RowFilter:
    is_selected = match_codes(column, labels, [])
    if column.kind is ColumnType.TEXT:  # decided by the whole column, as it was in reading
        case_sensitive = not ignores_case(column.values, resolve_case_sensitivity(column, case_sensitive))
    encoder = ValueEncoder(column.kind, column.values[is_selected[:-1]], case_sensitive)
    names = ", ".join(map(encoder.get_label, range(encoder.size)))
    clauses = [f"{column.name} = {names}" if encoder.size == 1 else f"{column.name} in {{{names}}}"]
    clauses = clauses * bool(encoder.size) + [f"{column.name} is missing"] * bool(is_selected[-1])
    return RowFilter(
        Attribute(column.name, SplitType.MULTIWAY, encoder, encoder.size, format=column.format),
        tuple(range(encoder.size + bool(is_selected[-1]))),
        clauses[0] if len(clauses) == 1 else f"({' or '.join(clauses)})",
    )


def _create_range_filter(column: Column, condition: Range) -> RowFilter:
    """Convert a closed range to a half-open interval."""
    (low, high), kind, name = parse_range(column, condition), column.kind, column.name
    exclusive_high = max(
        math.nextafter(high, math.inf), high + _MICROSECOND * (kind is not ColumnType.NUMBER)
    )
    cuts = tuple(cut for cut in (low, exclusive_high) if math.isfinite(cut))
    encoder = IntervalEncoder(kind, cuts, tuple(format_value(kind, cut) for cut in cuts))
    text = f"{format_value(kind, low)} ≤ " * math.isfinite(low) + f"{name} ≤ {format_value(kind, high)}"
    if high == math.inf:
        text = f"{name} ≥ {format_value(kind, low)}"
    return RowFilter(
        Attribute(name, SplitType.MULTIWAY, encoder, encoder.size, format=column.format),
        (int(math.isfinite(low)),),
        text,
    )
