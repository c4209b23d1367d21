"""The classes of the target, with their weights and misclassification costs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing import schema
from etree.preprocessing.column_selection import is_mostly_unique
from etree.preprocessing.encoders import ValueEncoder
from etree.preprocessing.formatting import format_value
from etree.preprocessing.matching import NOT_FOUND, find_indices, resolve_case_sensitivity
from etree.preprocessing.statistics import ColumnStatistics
from etree.preprocessing.target_grouping import TargetDefinition, TargetGrouping, find_class
from etree.tables.column_format import ColumnFormat
from etree.tables.new_rows import parse_leniently
from etree.tables.normalization import quote_text
from etree.tables.table import Column, ColumnType
from etree.tables.values import find_value, to_python_value
from etree.task.model import Label, Quality
from etree.utils.limits import MAX_CLASSES

_NULL_WORDS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")  # what programs write for a missing text
_MAX_NUMBERED_CLASSES = 30  # room for an alphabet coded as numbers


@dataclass(frozen=True, eq=False)
class Classes:
    name: str  # of the target
    kind: ColumnType
    values: np.ndarray  # sorted, or in the order of the grouping's categories
    case_sensitive: bool | None
    weights: np.ndarray  # float64 (classes,)
    costs: np.ndarray | None  # float64 (true classes, predicted classes)
    chosen: int | None  # the code of the positive class, `quality.class`
    format: ColumnFormat | None = None  # None in a result of format 1, and under a grouping
    free_labels: bool = False  # there are two classes, and a leaf may predict either
    grouping: TargetGrouping | None = None  # None if each value of the target is a class
    prior_weight: float = 0.0  # `quality.smoothing`, in units of row weight

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def labels(self) -> tuple[Any, ...]:
        """The Python value of each class. A class that is one value of the target keeps that value's type."""
        labels = tuple(to_python_value(self.kind, value) for value in self.values)
        encoder = self.grouping.attribute.encoder if self.grouping else None
        if not isinstance(encoder, ValueEncoder):
            return labels
        target_values = {
            encoder.get_label(code): encoder.get_members(code)[0] for code in range(encoder.size)
        }
        return tuple(target_values.get(label, label) for label in labels)

    def get_label(self, code: int) -> str:
        return format_value(self.kind, self.values[code])

    def encode(self, column: Column) -> np.ndarray:
        """Return each row's int32 class code, or −1 if its value is missing or unseen."""
        source = self.grouping.attribute if self.grouping else self
        if column.kind is ColumnType.TEXT and source.format and column.format is None:
            column = parse_leniently(column, source)
        column = self.grouping.apply(column) if self.grouping else column
        indices = find_indices(self.kind, self.values, column, self.case_sensitive)
        return np.append(indices, NOT_FOUND).astype(np.int32).take(column.codes)

    def to_dict(self) -> dict[str, Any]:
        record = {field.name: schema.to_json_value(getattr(self, field.name)) for field in fields(self)}
        grouping = self.grouping.to_dict() if self.grouping else None
        return record | {"format": schema.write_format(self.format), "grouping": grouping}

    @classmethod
    def from_dict(cls, saved: Any) -> Classes:
        """Load the output of `to_dict`. Raise ValueError if it is damaged."""
        record = schema.ClassesRecord.model_validate(saved)
        values = schema.read_values(record.kind, record.values)
        class_count, weights = len(values), np.array(record.weights)
        costs = None if record.costs is None else np.array(record.costs)
        schema.require(class_count and len(weights) == class_count, "each class needs one weight")
        schema.require(
            costs is None or costs.shape == (class_count, class_count), "each pair of classes needs one cost"
        )
        schema.require(
            record.chosen is None or record.chosen < class_count, "the chosen class does not exist"
        )
        schema.require(
            not record.free_labels or (class_count == 2 and record.chosen is not None),
            "free labels need two classes",
        )
        return cls(
            record.name,
            record.kind,
            values,
            record.case_sensitive,
            weights,
            costs,
            record.chosen,
            record.format,
            record.free_labels,
            TargetGrouping.from_record(record.grouping) if record.grouping else None,
            record.prior_weight,
        )


def fit_classes(
    target: Column,
    quality: Quality,
    statistics: ColumnStatistics,
    *,
    case_sensitive: bool | None,
    definition: TargetDefinition | None = None,
    free_labels: bool = False,
) -> Classes:
    """`target` holds classes, as `definition.apply` returns them. Weights and costs may name absent ones."""
    if len(target.values) > MAX_CLASSES:
        raise ETreeError(
            f"The target {quote_text(target.name)} has {len(target.values):,} different values, "
            f"and the limit is {MAX_CLASSES:,} classes. "
            "Choose another target, or cut or group its values under `classes`."
        )
    definition = definition or TargetDefinition(None, target, None)
    all_classes, positive_label = definition.all_classes, definition.positive_label
    positive_code = None if positive_label is None else find_class(target, positive_label, "quality.class")
    weights = _compute_class_weights(target, all_classes, quality, statistics)
    costs = None if quality.costs is None else _build_cost_matrix(target, all_classes, quality.costs)
    case_sensitive = resolve_case_sensitivity(target, case_sensitive)
    return Classes(
        target.name,
        target.kind,
        target.values,
        case_sensitive,
        weights,
        costs,
        positive_code,
        target.format,
        free_labels and len(target.values) == 2,
        definition.grouping,
        # An integer weight counts as that many rows. With other weights, a row has the mean weight.
        quality.smoothing
        and quality.smoothing
        * float(statistics.sum_by_value(target).sum())
        / statistics.count_present(target),
    )


def add_unseen_classes(classes: Classes, target: Column, quality: Quality) -> tuple[Classes, np.ndarray]:
    """Append the classes that only `target` has. Return the classes and each row's intp class code."""
    target = classes.grouping.apply(target).take(slice(None)) if classes.grouping else target
    indices = find_indices(classes.kind, classes.values, target, classes.case_sensitive)
    unseen = replace(target, values=target.values[indices == NOT_FOUND])
    training_class_count, class_count = len(classes), len(classes) + len(unseen.values)
    if class_count > MAX_CLASSES:
        raise ETreeError(
            f"The test rows bring the classes to {class_count:,}, and the limit is {MAX_CLASSES:,}."
        )
    indices[indices == NOT_FOUND] = np.arange(training_class_count, class_count)
    codes = indices.take(target.codes)
    if class_count == training_class_count:
        return classes, codes

    def find_code(label: Label) -> int | None:
        if (code := find_value(classes.kind, classes.values, label)) is not None:
            return code
        return None if (code := unseen.find(label)) is None else training_class_count + code

    weights = np.append(classes.weights, np.ones(class_count - training_class_count))
    for label, weight in quality.class_weight.items() if isinstance(quality.class_weight, dict) else ():
        if (code := find_code(label)) is not None:
            weights[code] = weight
    costs = 1 - np.eye(class_count)
    for true_class, row in (quality.costs or {}).items():
        for predicted_class, cost in row.items():
            if None not in (cell := (find_code(true_class), find_code(predicted_class))):
                costs[cell] = cost
    values = np.append(classes.values, unseen.values)
    return replace(classes, values=values, weights=weights, costs=costs if quality.costs else None), codes


def validate_target(target: Column, statistics: ColumnStatistics) -> None:
    """Raise ETreeError if the target looks like an identifier or a measurement."""
    if is_mostly_unique(target, statistics):
        raise ETreeError(
            f"The target {quote_text(target.name)} has {len(target.values):,} different values in "
            f"{statistics.count_present(target):,.0f} rows, so it looks like an identifier "
            "or a measurement. Choose another target, or cut or group its values under `classes`."
        )


def get_target_notices(target: Column) -> list[str]:
    """Return notices about values that are probably not meant as classes."""
    name = quote_text(target.name)
    if target.kind is ColumnType.TEXT:
        return [
            f"{quote_text(value)} is a class of {name}. If it means that the class is unknown, "
            "list it under data.missing."
            for value in target.values
            if value.lower() in _NULL_WORDS
        ]
    if len(target.values) > _MAX_NUMBERED_CLASSES:
        return [
            f"Each of the {len(target.values):,} {target.kind}s in {name} is a class of its own. "
            "If it is a measurement, cut it under `classes`."
        ]
    return []


def _map_labels_to_codes(
    target: Column, all_classes: Column, by_label: Mapping[Label, Any], key: str
) -> dict[int, Any]:
    """Key the entries by class code, without those of classes that `target` lacks."""
    by_code = {}
    for label, entry in by_label.items():
        if (code := target.find(all_classes.get_label(find_class(all_classes, label, key)))) is None:
            continue
        if code in by_code:
            raise ETreeError(f"{key} names the class {quote_text(label)} twice. Keep one of them.")
        by_code[code] = entry
    return by_code


def _compute_class_weights(
    target: Column, all_classes: Column, quality: Quality, statistics: ColumnStatistics
) -> np.ndarray:
    """Return float64 (classes,): the weights that `quality.class_weight` gives."""
    if isinstance(quality.class_weight, str):
        totals = statistics.sum_by_value(target)
        return totals.sum() / (len(totals) * totals)
    weights = np.ones(len(target.values))
    if quality.class_weight:
        for code, weight in _map_labels_to_codes(
            target, all_classes, quality.class_weight, "quality.class_weight"
        ).items():
            weights[code] = weight
        if not weights.any():
            raise ETreeError(
                "quality.class_weight gives every class the weight 0. Make one of them positive."
            )
    return weights


def _build_cost_matrix(
    target: Column, all_classes: Column, costs_by_label: Mapping[Label, Mapping[Label, float]]
) -> np.ndarray:
    """Return float64 (true class, predicted class). An error that is not listed costs 1."""
    costs = 1 - np.eye(len(target.values))
    for true_class, row in _map_labels_to_codes(target, all_classes, costs_by_label, "quality.costs").items():
        for predicted_class, cost in _map_labels_to_codes(target, all_classes, row, "quality.costs").items():
            costs[true_class, predicted_class] = cost
    return costs
