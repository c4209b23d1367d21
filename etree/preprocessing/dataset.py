"""`Dataset`: the encoded training rows with their fitted attributes and classes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.column_selection import AttributeSelection, select_attributes
from etree.preprocessing.encoders import FuzzyEncoder, ValueEncoder
from etree.preprocessing.row_filter import RowFilter, create_row_filters
from etree.preprocessing.row_selection import get_row_weights, select_training_rows
from etree.preprocessing.statistics import ColumnStatistics, LocalColumnStatistics
from etree.preprocessing.target import Classes, fit_classes, get_target_notices, validate_target
from etree.preprocessing.target_grouping import TargetDefinition, define_target
from etree.tables.table import Column, Table
from etree.task.model import Task


class FuzzyDegrees(NamedTuple):
    """The degrees of a fuzzy attribute: row r has `by_value[values[r]]`."""

    by_value: np.ndarray  # float64 (distinct values + 1, sets + 1); the last row and column are missing
    values: np.ndarray

    @classmethod
    def compute(cls, attribute: Attribute, column: Column) -> FuzzyDegrees:
        assert isinstance(attribute.encoder, FuzzyEncoder)
        return cls(attribute.encoder.compute_degrees(column), column.codes)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Each array has one entry for each training row. On a cluster, the client's dataset has no rows."""

    attributes: tuple[Attribute, ...]
    codes: tuple[np.ndarray, ...]  # for each attribute; for a fuzzy one, the set with the highest degree
    degrees: dict[int, FuzzyDegrees]  # of the fuzzy attributes
    classes: Classes
    target: np.ndarray  # class codes
    weights: np.ndarray | None  # float64; None if all are 1
    table: Table  # the selected rows, with the raw target
    root: int | None  # search.root and search.require, as attribute indices
    required: tuple[int, ...]
    left_out: dict[str, str]  # column → reason
    notices: tuple[str, ...]
    rows_without_class: int
    row_filters: tuple[RowFilter, ...] = ()  # `where`, for new rows


def prepare_dataset(
    table: Table, task: Task, *, keep_identifiers: bool = False, full_target: Column | None = None
) -> Dataset:
    """Select the training rows, and fit the classes and attributes to them.

    `keep_identifiers` keeps all columns and spellings, as an estimator must. If `table` is a subset of the
    rows that match `where`, `full_target` is the target of the whole table, whose classes the task may
    name. The dataset of a subset has no row filters.
    """
    is_subset = full_target is not None
    rows, notices, unlabeled_count = select_training_rows(table, task, is_filtered=is_subset)
    definition = define_target(full_target or table[task.target], task)
    target, weights = definition.apply(rows[task.target]), get_row_weights(rows, task)
    grouped_rows = rows.replace_column(target) if definition.grouping else rows
    classes, selection = fit_attributes(
        grouped_rows, task, LocalColumnStatistics(target, weights), definition, keep_identifiers
    )
    pairs = list(zip(selection.attributes, selection.columns, strict=True))
    return Dataset(
        attributes=selection.attributes,
        codes=tuple([encode_training_column(attribute, column) for attribute, column in pairs]),
        degrees={
            index: FuzzyDegrees.compute(attribute, column)
            for index, (attribute, column) in enumerate(pairs)
            if attribute.fuzzy
        },
        classes=classes,
        target=target.codes,
        weights=weights,
        table=rows,
        root=selection.root,
        required=selection.required,
        left_out=selection.left_out,
        notices=notices + selection.notices,
        rows_without_class=unlabeled_count,
        row_filters=() if is_subset else create_row_filters(table, task),
    )


def fit_attributes(
    table: Table,
    task: Task,
    statistics: ColumnStatistics,
    definition: TargetDefinition,
    keep_identifiers: bool = False,
) -> tuple[Classes, AttributeSelection]:
    """Fit the classes and attributes. `table` needs no rows, since `statistics` supplies the counts."""
    target, case_sensitive = table[task.target], task.data.case_sensitive if task.data else None
    if keep_identifiers and case_sensitive is None:
        case_sensitive = True
    if not keep_identifiers:
        validate_target(target, statistics)
    classes = fit_classes(
        target,
        task.quality,
        statistics,
        case_sensitive=case_sensitive,
        definition=definition,
        free_labels=task.has_free_labels,
    )
    selection = select_attributes(
        table, task, statistics, keep_identifiers=keep_identifiers, case_sensitive=case_sensitive
    )
    target_notices = [] if keep_identifiers else get_target_notices(target)
    return classes, replace(selection, notices=(*target_notices, *selection.notices))


def encode_training_column(attribute: Attribute, column: Column) -> np.ndarray:
    """Return each row's category, in the narrowest unsigned type.

    The result has the shape (rows,).
    """
    if isinstance(attribute.encoder, ValueEncoder) and attribute.encoder.values is column.values:
        return column.codes
    return attribute.get_code_map(column).astype(np.min_scalar_type(attribute.size)).take(column.codes)
