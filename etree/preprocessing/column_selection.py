"""Select the columns that become attributes, and resolve the setting of each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.fitting import AttributeFitter
from etree.preprocessing.statistics import ColumnStatistics
from etree.tables.normalization import quote_text
from etree.tables.table import Column, ColumnType, Table
from etree.task.model import AttributeSetting, Task

_MIN_TEXT_IDENTIFIERS = 20
_MIN_NUMERIC_IDENTIFIERS = 100
_MAX_RANGE_PER_IDENTIFIER = 10  # (max − min + 1) / number of values


def describe_identifier(column: Column, statistics: ColumnStatistics) -> str | None:
    """Return why `column` is an identifier, or None. A split on one fits only the training rows."""
    if column.kind is ColumnType.TEXT and is_mostly_unique(column, statistics):
        row_count = statistics.count_present(column)
        return f"an identifier: {len(column.values):,} different values in {row_count:,.0f} rows"
    if column.kind is ColumnType.NUMBER and _is_numeric_identifier(column, statistics):
        return f"an identifier: {len(column.values):,} whole numbers, all different"
    return None


def is_mostly_unique(column: Column, statistics: ColumnStatistics) -> bool:
    return len(column.values) > _MIN_TEXT_IDENTIFIERS and 2 * len(column.values) > statistics.count_present(
        column
    )


def _is_numeric_identifier(column: Column, statistics: ColumnStatistics) -> bool:
    values = column.values
    return (
        len(values) > _MIN_NUMERIC_IDENTIFIERS
        and float(values[-1]) - float(values[0]) + 1 <= _MAX_RANGE_PER_IDENTIFIER * len(values)
        and statistics.count_present(column) == len(values)
        and np.array_equal(values, np.floor(values))
    )


_DEFAULT_SETTING = AttributeSetting()
_FALLBACK_TYPES = {ColumnType.TIME: ColumnType.DATE, ColumnType.DURATION: ColumnType.NUMBER}
_FORBIDDEN = "named in `search.forbid`"


@dataclass(frozen=True, eq=False)
class AttributeSelection:
    attributes: tuple[Attribute, ...]
    columns: tuple[Column, ...]  # of the attributes
    root: int | None  # search.root and search.require, as attribute indices
    required: tuple[int, ...]
    left_out: dict[str, str]  # column → reason
    notices: tuple[str, ...]


def select_attributes(
    table: Table,
    task: Task,
    statistics: ColumnStatistics,
    *,
    keep_identifiers: bool,
    case_sensitive: bool | None,
) -> AttributeSelection:
    """Select and fit the task's attributes. `table` needs no rows, since `statistics` supplies the counts."""
    left_out = {get_column(table, name, "search.forbid").name: _FORBIDDEN for name in task.search.forbid}
    settings, notices = resolve_settings(table, task)
    for column in settings if task.attributes is None and not keep_identifiers else ():
        if column.name not in left_out and (reason := describe_identifier(column, statistics)):
            left_out[column.name] = reason
    columns = tuple(column for column in settings if column.name not in left_out)
    if not columns:
        raise _create_no_attributes_error(left_out)

    def find_attribute(name: str, key: str) -> int:
        column = get_column(table, name, key)
        if column not in columns:
            reason = left_out.get(column.name, "not an attribute")
            remedy = "Remove it from one of the two" if reason == _FORBIDDEN else "List it under `attributes`"
            raise ETreeError(f"{key}: {quote_text(column.name)} is {reason}. {remedy}.")
        return columns.index(column)

    root = None if task.search.root is None else find_attribute(task.search.root, "search.root")
    required = tuple(find_attribute(name, "search.require") for name in task.search.require)
    fitter = AttributeFitter(statistics, task.text_split, case_sensitive, task.search.short_thresholds)
    attributes = tuple([fitter.fit(column, settings[column]) for column in columns])
    return AttributeSelection(attributes, columns, root, required, left_out, (*notices, *fitter.notices))


def resolve_settings(table: Table, task: Task) -> tuple[dict[Column, AttributeSetting], list[str]]:
    """Return the setting of each column that may become an attribute, and notices."""
    target = table[task.target]
    if task.attributes is None:
        settings = dict.fromkeys(_get_unreserved_columns(table, task), _DEFAULT_SETTING)
    else:
        settings = _get_listed_columns(table, task.attributes, target, "attributes")
    # With `attributes`, the table has only the columns that the task uses.
    overrides = {
        name: setting
        for name, setting in task.attribute_overrides.items()
        if task.attributes is None or name in table
    }
    overridden = _get_listed_columns(table, overrides, target, "attribute_overrides")
    settings |= {column: setting for column, setting in overridden.items() if column in settings}
    notices = [
        f"attribute_overrides: {quote_text(name)} is not an attribute, so its setting has no effect."
        for name in task.attribute_overrides
        if name not in overrides or table[name] not in settings
    ]
    for column, setting in settings.items() if task.attribute_defaults else ():
        if setting is _DEFAULT_SETTING or setting == _DEFAULT_SETTING:
            settings[column] = _get_default_setting(column, task)
    return settings, notices


def _get_default_setting(column: Column, task: Task) -> AttributeSetting:
    if column.format and column.format.order:  # the fitter keeps the declared order
        return _DEFAULT_SETTING
    defaults: dict[Any, AttributeSetting] = task.attribute_defaults
    fallback = defaults.get(_FALLBACK_TYPES.get(column.kind, column.kind), _DEFAULT_SETTING)
    return defaults.get(column.kind, fallback)


def get_column(table: Table, name: str, key: str) -> Column:
    try:
        return table[name]
    except ETreeError as error:
        raise ETreeError(f"{key}: {error}") from None


def _get_unreserved_columns(table: Table, task: Task) -> list[Column]:
    reserved = [table[task.target]]
    if task.weights is not None:
        reserved.append(table[task.weights])
    if task.validation and task.validation.group is not None:
        reserved.append(get_column(table, task.validation.group, "validation.group"))
    return [
        column
        for column in table.columns
        if column not in reserved and column.name not in table.auxiliary_columns
    ]


def _get_listed_columns(
    table: Table, settings_by_name: dict[str, AttributeSetting], target: Column, key: str
) -> dict[Column, AttributeSetting]:
    settings = {}
    for name, setting in settings_by_name.items():
        column = get_column(table, name, key)
        if column is target:
            raise ETreeError(
                f"{key}: {quote_text(name)} is the target, and cannot explain itself. Remove it."
            )
        if column in settings:
            raise ETreeError(
                f"{key}: the column {quote_text(column.name)} is listed twice. Keep one of them."
            )
        settings[column] = setting
    return settings


def _create_no_attributes_error(left_out: dict[str, str]) -> ETreeError:
    if not left_out:
        return ETreeError("There is no attribute to split on: a column other than the target is needed.")
    reasons = "; ".join(f"{quote_text(name)} is {reason}" for name, reason in list(left_out.items())[:5])
    return ETreeError(
        f"There is no attribute to split on: {reasons}. To use an identifier, list it under `attributes`."
    )
