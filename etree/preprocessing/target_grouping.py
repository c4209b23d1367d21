"""Derive the classes from the target's values: by the task's `classes`, and by `quality.class`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from etree.errors import ETreeError, format_suggestion
from etree.preprocessing import schema
from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.fitting import AttributeFitter
from etree.preprocessing.formatting import format_value
from etree.preprocessing.statistics import LocalColumnStatistics
from etree.tables.dictionary_encoding import get_code_dtype
from etree.tables.normalization import quote_text
from etree.tables.table import Column, ColumnType, Table
from etree.task.model import AttributeSetting, Label, Task


@dataclass(frozen=True, eq=False)
class TargetGrouping:
    """Maps each category of the target, taken as an attribute, to a class label."""

    attribute: Attribute
    labels: tuple[str, ...]  # one for each category; several may be equal
    unseen_label: str | None = None  # of a value in no category. If None, it is a class of its own

    def apply(self, target: Column) -> Column:
        """Return the text column of classes. Its values are in category order, and may have no rows."""
        category_count = self.attribute.size
        row_labels = [
            self.labels[code]
            if code < category_count
            else self.unseen_label or format_value(target.kind, value)
            for code, value in zip(self.attribute.get_code_map(target).tolist(), target.values, strict=False)
        ]
        codes = {label: code for code, label in enumerate(dict.fromkeys([*self.labels, *row_labels]))}
        recode = np.array([*map(codes.__getitem__, row_labels), len(codes)], get_code_dtype(len(codes)))
        return Column(target.name, ColumnType.TEXT, np.array(list(codes), object), recode.take(target.codes))

    def to_dict(self) -> dict[str, Any]:
        return {"attribute": self.attribute.to_dict(), "labels": self.labels, "unseen": self.unseen_label}

    @classmethod
    def from_record(cls, record: schema.GroupingRecord) -> TargetGrouping:
        """Raise ValueError if the record is damaged."""
        attribute = Attribute.from_dict(record.attribute)
        is_valid = attribute.split_type is SplitType.MULTIWAY and len(record.labels) == attribute.size
        schema.require(is_valid, "each category of the target needs one class")
        return cls(attribute, record.labels, record.unseen)


@dataclass(frozen=True, eq=False)
class TargetDefinition:
    """How a task turns the target of a whole table into classes. It holds for every subset of the rows."""

    grouping: TargetGrouping | None  # None if each value is a class
    all_classes: Column
    positive_label: Any  # of `quality.class`, or None

    def apply(self, target: Column) -> Column:
        """Return the classes of the rows, without those that no row has."""
        return self.grouping.apply(target).take(slice(None)) if self.grouping else target


def define_target(target: Column, task: Task) -> TargetDefinition:
    """`target` is the column before any rows were dropped."""
    grouping = fit_class_setting(target, task)
    classes = grouping.apply(target) if grouping else target
    positive_codes = sorted(
        {find_class(classes, label, "quality.class") for label in task.quality.class_ or ()}
    )
    if not positive_codes:
        return TargetDefinition(grouping, classes, None)
    if len(positive_codes) == 1 and (not task.has_free_labels or len(classes.values) <= 2):
        return TargetDefinition(grouping, classes, classes.get_label(positive_codes[0]))

    grouping = grouping or _fit_grouping(target, task, AttributeSetting())
    positive_labels = dict.fromkeys(
        format_value(classes.kind, classes.values[code]) for code in positive_codes
    )
    other_labels = {*grouping.labels} - positive_labels.keys()
    positive_label, negative_label = ", ".join(positive_labels), None
    if task.has_free_labels:
        negative_label = other_labels.pop() if len(other_labels) == 1 else f"not {positive_label}"
    labels = (
        positive_label if label in positive_labels else negative_label or label for label in grouping.labels
    )
    grouping = TargetGrouping(grouping.attribute, tuple(labels), negative_label)
    return TargetDefinition(grouping, grouping.apply(target), positive_label)


def fit_class_setting(target: Column, task: Task, weights: np.ndarray | None = None) -> TargetGrouping | None:
    """Return the grouping that the task's `classes` key describes, if it has one.

    `weights` is float64 (rows,).
    """
    return None if task.classes is None else _fit_grouping(target, task, task.classes, weights)


def group_target(table: Table, task: Task) -> Table:
    """Return `table` with the target cut or grouped by the task's `classes`, for stratification."""
    grouping = fit_class_setting(table[task.target], task)
    return table.replace_column(grouping.apply(table[task.target])) if grouping else table


def find_class(classes: Column, label: Label, key: str) -> int:
    """Return the code of the class `label`, or raise an ETreeError that names the task's `key`."""
    code = classes.find(label)
    if code is None:
        hint = format_suggestion(str(label), (format_value(classes.kind, value) for value in classes.values))
        raise ETreeError(
            f"{key}: no training row has the class {quote_text(label)} in {quote_text(classes.name)}. {hint}"
        )
    return code


def _fit_grouping(
    target: Column, task: Task, setting: AttributeSetting, weights: np.ndarray | None = None
) -> TargetGrouping:
    fitter = AttributeFitter(
        LocalColumnStatistics(target, weights), "each", task.data.case_sensitive if task.data else None
    )
    attribute = fitter.fit(target, setting.model_copy(update={"split": "each"}))
    return TargetGrouping(attribute, tuple(map(attribute.get_label, range(attribute.size))))
