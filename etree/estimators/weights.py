"""Converts scikit-learn's scale-free weights to the engine's weights, which count as rows."""

import math
import warnings
from typing import Any

import numpy as np
from sklearn.utils import check_array

from etree.errors import ETreeError
from etree.preprocessing.statistics import LocalColumnStatistics
from etree.preprocessing.target import fit_classes
from etree.tables.numbers import MAX_EXACT_INTEGER
from etree.tables.table import Column
from etree.task import Task


def normalize_sample_weight(sample_weight: Any, row_count: int) -> np.ndarray:
    """Return float64 weights of shape (row_count,). Integers are repeat counts; others get mean 1."""
    raw_weights = np.full(row_count, sample_weight) if np.isscalar(sample_weight) else sample_weight
    weights = check_array(raw_weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (row_count,):
        raise ETreeError(f"sample_weight has the shape {weights.shape}, but X has {row_count:,} rows.")
    if weights.min() < 0 or not weights.any():
        raise ETreeError("sample_weight must not be negative, and not every weight may be zero.")
    if _are_repeat_counts(weights):
        return weights
    weights = weights / weights.max()
    return weights / weights[weights > 0].mean()


def drop_absent_classes(task: Task, target: Column) -> Task:
    """Remove the classes that `target` lacks from `class_weight` and `costs`, as a fold may lack some.

    Warns if `class_weight` also omits a class of `target`, because the absent one may then be misspelled.
    """

    def select_present(by_class: dict[Any, Any]) -> dict[Any, Any]:
        return {label: value for label, value in by_class.items() if target.find(label) is not None}

    class_weight, costs = task.quality.class_weight, task.quality.costs
    if not isinstance(class_weight, dict) and costs is None:
        return task
    if isinstance(class_weight, dict):
        present = select_present(class_weight)
        if len(present) < min(len(class_weight), len(target.values)):
            absent = [label for label in class_weight if label not in present]
            warnings.warn(f"class_weight names classes that y does not have: {absent}.", stacklevel=3)
        class_weight = present
    if costs is not None:
        costs = {label: select_present(row) for label, row in select_present(costs).items()}
    quality = task.quality.model_copy(update={"class_weight": class_weight, "costs": costs})
    return task.model_copy(update={"quality": quality})


def apply_min_weight_fraction(
    task: Task, target: Column, weights: np.ndarray | None, fraction: float
) -> tuple[Task, np.ndarray]:
    """Express `fraction` of the total weight as `min_leaf`, and return the new task and row weights.

    `min_leaf` ignores class weights, so they are multiplied into the row weights.
    Both arrays of row weights are float64 (row_count,).
    """
    if not 0 <= fraction <= 0.5:
        raise ETreeError(f"min_weight_fraction_leaf must lie between 0 and 0.5, not {fraction}.")
    with np.errstate(divide="ignore"):  # balancing a class that has only rows of weight 0
        class_weights = fit_classes(
            target, task.quality, LocalColumnStatistics(target, weights), case_sensitive=True
        ).weights
    row_weights = np.nan_to_num(class_weights, posinf=0).take(target.codes)
    weights = normalize_sample_weight(
        row_weights if weights is None else row_weights * weights, len(row_weights)
    )
    min_weight = fraction * weights.sum() * (1 - 1e-12)
    if _are_repeat_counts(weights):
        min_leaf = math.ceil(min_weight)
    else:  # min_leaf is an integer, and 1 disables it
        min_leaf = max(math.ceil(min_weight), 2)
        weights = weights * (min_leaf / min_weight)
    search = task.search.model_copy(
        update={"min_leaf": max(min_leaf, task.search.resolve_min_leaf(weights.sum()))}
    )
    quality = task.quality.model_copy(update={"class_weight": None})
    return task.model_copy(update={"search": search, "quality": quality}), weights


def _are_repeat_counts(weights: np.ndarray) -> bool:
    return weights.max() <= MAX_EXACT_INTEGER / len(weights) and np.array_equal(weights, np.floor(weights))
