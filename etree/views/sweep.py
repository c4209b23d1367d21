"""The rows of a sweep, in the three formats."""

from collections.abc import Iterator, Sequence
from typing import Any

from etree.mining.sweep import Row
from etree.trees.text import format_amount
from etree.views.formatting import collect_keys, format_count, format_csv, format_number, format_table
from etree.views.records import format_integer, format_json, serialize_number
from etree.views.warnings import STOP_MESSAGES

_COUNTS = ("trees", "verifications", "sound")
_STATUS_KEYS = ("complete", "counts_exact", "stopped")


def format_sweep_text(rows: Sequence[Row]) -> Iterator[str]:
    if not rows:
        return
    columns = [key for key in collect_keys(rows) if key not in _STATUS_KEYS]
    settings = {key for row in rows for key in list(row)[: list(row).index("rows")]}
    columns.sort(key=lambda key: key not in settings)
    if len({row["rows"] for row in rows}) == 1:
        columns.remove("rows")
    cells = ([_format_cell(row, key, key in settings) for key in columns] for row in rows)
    yield from format_table(columns, cells)
    yield "\nEach row shows its best sound tree, measured on the training rows.\n"
    if "test_accuracy" in columns:
        yield "Only test_accuracy comes from rows that were kept back.\n"
    for reason in dict.fromkeys(row["stopped"] for row in rows if row["stopped"]):
        cause, advice = STOP_MESSAGES[reason]
        yield f"≥ marks a lower bound: that search {cause}. {advice}\n"


def format_sweep_csv(rows: Sequence[Row]) -> Iterator[str]:
    return format_csv([{key: [row.get(key) for row in rows] for key in collect_keys(rows)}] if rows else [])


def format_sweep_json(rows: Sequence[Row]) -> Iterator[str]:
    records = ({key: _serialize_cell(key, value) for key, value in row.items()} for row in rows)
    yield "[\n" + ",\n".join(f"  {format_json(record)}" for record in records) + "\n]\n"


def _serialize_cell(key: str, value: Any) -> Any:
    if key in _COUNTS:
        return format_integer(value)
    return serialize_number(value) if isinstance(value, float) else value


def _format_cell(row: Row, key: str, is_setting: bool) -> str:
    value = row.get(key)
    if value is None:
        return "-"
    if is_setting:
        return format_json(value) if isinstance(value, dict | list | bool) else str(value)
    if key in _COUNTS:
        return format_count(value, row["counts_exact"])
    if key == "score":
        return "≥ " * (not row["complete"]) + format_number(value)
    if key == "seconds":
        return f"{value:.3f}"
    if key == "errors" or type(value) is int:
        return format_amount(value)
    return format_number(value) if isinstance(value, float) else str(value)
