"""Resolve the defaults of a task that depend on its table. docs/task.md lists the rules.

The constants were chosen on the tuning half of the tables in docs/quality.md.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

import quantifiers
from etree import plugins
from etree.preprocessing.column_selection import get_column
from etree.preprocessing.encoders import IntervalEncoder
from etree.preprocessing.row_selection import get_row_weights, mask_training_rows, select_training_rows
from etree.preprocessing.score_noise import estimate_score_noise
from etree.preprocessing.statistics import ColumnStatistics, LocalColumnStatistics
from etree.preprocessing.target_grouping import fit_class_setting, group_target
from etree.tables.table import Column, Table
from etree.task import AttributeSetting, Task
from etree.task.fields import Amount
from etree.task.model import UNLIMITED

RISK_SCORE = "log_loss"
_MIN_MAJORITY_RATIO = 2.5  # largest class / all others, from which accuracy hides the others
_MIN_RISK_ROWS = 200
_MIN_PENALTY = 0.0005  # keeps the trees of large tables readable
_NOISE_FRACTION = 0.3  # see docs/quantifiers.md
_MIN_DEPTH, _MAX_DEPTH = 3, 12
_MAX_PATHS = 20_000  # of a complete binary search, before nodes are shared or closed
# Both limits keep a default search faster than tuning a CART by cross-validation.
_MIN_WIDE_SEARCH_ROWS, _MAX_WIDE_SEARCH_CELLS = 2_000, 5_000_000


@dataclass(frozen=True)
class TableProfile:
    """All that the defaults know about the training rows."""

    row_count: float  # an integer weight counts as that many rows
    class_totals: np.ndarray  # float64 (classes,): sums of row weights
    column_count: int
    positive_total: float  # the part of `class_totals` that is in `quality.class`

    @classmethod
    def compute(
        cls, target: Column, statistics: ColumnStatistics, column_count: int, positive_labels: Iterable[Any]
    ) -> TableProfile:
        totals, codes = statistics.sum_by_value(target), {target.find(label) for label in positive_labels}
        positive_total = float(sum(totals[code] for code in codes if code is not None))
        return cls(statistics.count_present(target), totals, column_count, positive_total)


def resolve_defaults(task: Task, table: Table) -> Task:
    """Return `task` with a value for each key that it leaves to the table."""
    if task.weights is None and table.weight_column is not None:
        task = task.model_copy(update={"weights": table.weight_column})
    get_column(table, task.target, "target")
    task = _fix_class_cuts(task, table)
    names = [task.target, *([task.weights] if task.weights else [])]
    mask = mask_training_rows(table, task, task.where)[0]
    if not mask.any():  # selecting the rows reports the cause
        return task
    rows = group_target(Table(tuple(table[name] for name in names)), task)
    rows = rows if mask.all() else rows.take(np.flatnonzero(mask))
    statistics = LocalColumnStatistics(rows[task.target], get_row_weights(rows, task))
    return apply_defaults(
        task,
        TableProfile.compute(rows[task.target], statistics, len(table.columns), task.quality.class_ or ()),
    )


def apply_defaults(task: Task, profile: TableProfile) -> Task:
    """Set each key of `choose_defaults` that `task` does not set."""
    updates: dict[str, dict[str, Any]] = defaultdict(dict)
    for dotted_key, value in choose_defaults(task, profile).items():
        section_name, key = dotted_key.split(".")
        if not _is_set(task, section_name, key):
            updates[section_name][key] = value
    sections = {
        name: section | values if isinstance(section, dict) else section.model_copy(update=values)
        for name, values in updates.items()
        for section in [getattr(task, name)]
    }
    return task.model_copy(update=sections)


def describe_score_choice(task: Task, resolved_task: Task) -> tuple[str, ...]:
    """Return a notice if the defaults chose the score of `resolved_task`."""
    if resolved_task.quality.rank_by == task.quality.rank_by:
        return ()
    return (
        "One class has most of the rows, so accuracy says little about the others. The trees are ranked by "
        f"{RISK_SCORE}, which rewards leaves that differ in risk. "
        "Set quality.rank_by to choose another score.",
    )


def choose_defaults(task: Task, profile: TableProfile) -> dict[str, Any]:
    """Return the default of each key, by dotted name, where it differs from the one in the task model."""
    defaults: dict[str, Any] = {}
    if task.output.reduce != "none" and not task.output.selects:
        defaults["output.distinct"] = "prime"
    if task.search.preset:
        return defaults
    defaults |= {"search.short_thresholds": True, "quality.smoothing": 1.0}
    if task.quality.class_ is not None:
        defaults["quality.labels"] = choose_labels(task)
    if task.search.branching != "node":  # these spaces are enumerated, so they must stay small
        return defaults
    defaults |= _choose_splits(task, profile)
    rank_by, is_exhaustive = task.quality.rank_by, task.search.thresholds is None
    if is_exhaustive:  # the space of all trees, whose solver bounds error counts only
        defaults |= {"search.n_best": None, "search.min_frequency": Amount(value=1)}
    elif "quality" not in task.model_fields_set and _has_rare_classes(profile):
        rank_by = defaults["quality.rank_by"] = RISK_SCORE
    if (penalty := _choose_leaf_penalty(task, rank_by, profile)) is None:
        return defaults | {"quality.leaf_penalty": _scale_leaf_penalty(task, profile)}
    # A branch with fewer rows than the penalty, in errors, cannot improve the score.
    leaf_fraction = min(penalty, 0.05)
    defaults["quality.leaf_penalty"] = penalty
    if is_exhaustive:
        return defaults
    if task.quality.leaf_penalty is None and not task.quality.class_weight and _is_pruned(task):
        defaults["search.min_leaf"] = _to_percentage(leaf_fraction)
        defaults["search.min_frequency"] = _to_percentage(2 * leaf_fraction)
    return defaults | _choose_search_size(task, profile) if _can_search_deep(task) else defaults


def choose_labels(task: Task) -> str:
    """Return the effective `quality.labels`."""
    quality, search = task.quality, task.search
    asks_about_class = quality.class_ is not None and search.branching == "node" and not search.preset
    is_weighted = quality.costs is not None or quality.class_weight is not None
    return quality.labels or ("free" if asks_about_class and not is_weighted else "majority")


def _is_set(task: Task, section_name: str, key: str) -> bool:
    section = getattr(task, section_name)
    if isinstance(section, dict):
        return key in section
    return key in section.model_fields_set and (key in UNLIMITED or getattr(section, key) is not None)


def _has_rare_classes(profile: TableProfile) -> bool:
    majority = profile.class_totals.max()
    minority = profile.class_totals.sum() - majority
    return bool(profile.row_count >= _MIN_RISK_ROWS and 0 < _MIN_MAJORITY_RATIO * minority <= majority)


def _choose_splits(task: Task, profile: TableProfile) -> dict[str, Any]:
    min_category = min(max(round(math.sqrt(profile.row_count) / 8), 1), 20)
    # Pooling and the correction take a weight for a number of rows.
    has_light_rows = 2 * profile.class_totals.sum() < profile.row_count
    if has_light_rows:
        min_category = 1
    defaults: dict[str, Any] = {
        "attribute_defaults.text": AttributeSetting(split="subset", min_category=min_category)
    }
    # `min_gain` is on the scale of the criterion, and the correction is part of the default criterion.
    if not _is_set(task, "search", "criterion") and task.search.min_gain is None:
        is_attribute_forced = bool(task.search.root or task.search.require)  # the correction may reject it
        is_corrected = not is_attribute_forced and not has_light_rows
        defaults |= {"search.criterion": "info_gain", "search.split_correction": is_corrected}
    return defaults


def _choose_leaf_penalty(task: Task, rank_by: str, profile: TableProfile) -> float | None:
    """Return the penalty for the accuracy or a probability score, or None for any other score."""
    row_count = profile.row_count
    if rank_by in (RISK_SCORE, "brier"):
        # As in the BIC, each parameter costs ln(n) / 2: a split, and a probability for all classes but one.
        parameter_count = (
            len(profile.class_totals) if rank_by == RISK_SCORE and task.quality.class_ is None else 2
        )
        return _round_to_two_digits(_MIN_PENALTY + parameter_count / 2 * math.log(row_count) / row_count)
    is_micro_average = task.quality.class_ is None and task.quality.average in (None, "micro")
    if rank_by in ("f_measure", "accuracy") and is_micro_average:
        return _round_to_two_digits(max(1 / (7 * math.sqrt(row_count)), _MIN_PENALTY))
    return None


def _scale_leaf_penalty(task: Task, profile: TableProfile) -> float:
    """Return the penalty for any other score: a fraction of its standard error."""
    if task.quality.rank_by in plugins.tree_scores:
        return 0.0
    quantifier = quantifiers.get(task.quality.rank_by)
    noise = estimate_score_noise(
        task.quality, profile.class_totals, profile.positive_total, profile.row_count
    )
    # A test can be flat at the reference table, and a leaf costs at least half a parameter's ln n.
    minimum = (
        math.log(profile.row_count) / 2 if quantifier.log_function else _MIN_PENALTY * quantifier.unit_range
    )
    return _round_to_two_digits(max(_NOISE_FRACTION * noise, minimum))


def _is_pruned(task: Task) -> bool:
    """Whether a split must pay its penalty to be in a listed tree."""
    return task.search.grow == "any" and not task.search.full_depth_only


def _can_search_deep(task: Task) -> bool:
    """Whether one search lists a few trees by a sum over their leaves."""
    has_limits = task.quality.quantifiers or task.quality.within or task.search.require
    return _is_pruned(task) and not has_limits and task.output.top is not None and task.conditions is None


def _choose_search_size(task: Task, profile: TableProfile) -> dict[str, Any]:
    search = task.search
    n_best: tuple[int, ...] = (3, 2, 1)
    if profile.row_count * profile.column_count <= _MAX_WIDE_SEARCH_CELLS:
        n_best = (6 if profile.row_count >= _MIN_WIDE_SEARCH_ROWS else 4, 3, 2, 1)
    if not _is_set(task, "search", "n_best"):
        search = search.model_copy(update={"n_best": n_best})
    depth, path_count = 0, 1
    while depth < min(math.log2(profile.row_count) - 1, _MAX_DEPTH):
        attribute_count = search.get_n_best(depth) or profile.column_count
        split_count = attribute_count * (search.thresholds or _MAX_PATHS)
        path_count *= 2 * split_count if split_count > 1 else 1
        if path_count > _MAX_PATHS:
            break
        depth += 1
    return {"search.n_best": n_best, "search.max_depth": max(depth, _MIN_DEPTH)}


def _round_to_two_digits(number: float) -> float:
    return float(f"{number:.2g}")


def _to_percentage(fraction: float) -> Amount:
    return Amount(value=_round_to_two_digits(100 * fraction), percent=True)


def _fix_class_cuts(task: Task, table: Table) -> Task:
    """Fit the target's intervals once, so that all folds and conditions have the same classes."""
    if task.classes is None or not (task.classes.equal_frequency or task.classes.equal_width):
        return task
    rows = select_training_rows(table, task).table
    grouping = fit_class_setting(rows[task.target], task, get_row_weights(rows, task))
    encoder = grouping.attribute.encoder if grouping else None
    if not isinstance(encoder, IntervalEncoder) or not encoder.cuts:
        return task
    return task.model_copy(update={"classes": AttributeSetting(cuts=encoder.texts)})
