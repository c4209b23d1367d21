"""Warnings about a result, each with its remedy."""

import math
import re
from collections.abc import Callable

import numpy as np

from etree.preprocessing.attribute import SplitType
from etree.preprocessing.dataset import Dataset
from etree.ranking.objective import SCORE_TOLERANCE
from etree.results.queries import create_objective, create_result_objective
from etree.results.search_result import SearchResult
from etree.trees.metrics import PROBABILITY_METRICS, Metrics
from etree.utils.monitor import StopReason
from etree.views.formatting import format_number, join_names

STOP_MESSAGES: dict[StopReason, tuple[str, str]] = {
    "interrupt": ("was interrupted", "Let it run longer, or lower search.max_depth or search.n_best."),
    "time_limit": (
        "reached its time limit",
        "Raise search.time_limit, or lower search.max_depth or search.n_best.",
    ),
    "memory_limit": (
        "reached its memory limit",
        "Raise search.memory_limit, or lower search.max_depth or search.n_best.",
    ),
    "missing_nodes": (
        "needed nodes that the saved graph lacks",
        "Give the training data to the query, or mine again.",
    ),
    "work_budget": ("used up its work budget", "Raise search.work_budget."),
}
_ONE_SIDED = ("precision", "recall", "founded_implication")
_ID_NAME = re.compile(r"(?i:(^|[\W_])id$|^id[\W_])|[a-z]I[dD]$")


def get_table_notices(source: SearchResult | Dataset) -> list[str]:
    """Return the notices from reading and preprocessing the table."""
    notices = source.notices if isinstance(source, SearchResult) else source.table.notices + source.notices
    left_out = [
        f"Left out the column '{name}', which is {reason}." for name, reason in source.left_out.items()
    ]
    return list(dict.fromkeys([*notices, *left_out]))


def create_notice_printer(print_notice: Callable[[str], None]) -> Callable[[Dataset], None]:
    """Return a callback that prints the notices of a dataset, omitting those already printed."""
    printed: set[str] = set()

    def notify(dataset: Dataset) -> None:
        for notice in get_table_notices(dataset):
            if notice not in printed:
                printed.add(notice)
                print_notice(notice)

    return notify


def get_result_warnings(result: SearchResult) -> list[str]:
    """Return the reasons why the ranking is empty or inexact."""
    warnings = [result.why_empty] if result.why_empty else []
    if result.stopped is None or (result.complete and result.counts_exact):
        return warnings
    cause, advice = STOP_MESSAGES[result.stopped]
    if result.is_selection_stopped:
        warnings.append(
            f"The ranking is exact, but the selection of the listed trees {cause}, so a better selection "
            f"may exist. {advice}"
        )
    elif result.complete:
        warnings.append(
            f"The ranking is exact, but the counting {cause}, so a count is a lower bound or absent. "
            f"{advice} With output.count: none, nothing is counted."
        )
    elif result.hypotheses:
        bounds = "" if result.counts_exact else "; a count is a lower bound"
        warnings.append(
            f"Incomplete: the search {cause}. The trees are the best found so far, and better ones may "
            f"exist{bounds}. {_describe_score_bound(result)}{advice}"
        )
    else:
        warnings.append(f"Incomplete: the search {cause}. {advice}")
    return warnings


def _describe_score_bound(result: SearchResult) -> str:
    bound = result.score_bound
    if bound is None or not math.isfinite(bound):
        return ""
    gap = max(bound - result.hypotheses[0].score, 0)
    return f"No sound tree scores above {format_number(bound)}, so the gap is at most {format_number(gap)}. "


def warn_unpredicted_classes(result: SearchResult) -> str | None:
    """Warn about classes that have training rows but no leaf in the best tree."""
    tree, classes, quality = result.hypotheses[0].tree, result.classes, result.task.quality
    codes = np.setdiff1d(np.flatnonzero(result.totals), tree.predicted[tree.is_leaf]).tolist()
    if not codes or quality.rank_by in PROBABILITY_METRICS:
        return None
    names = join_names([f"'{classes.get_label(code)}'" for code in codes])
    changes = ["set quality.class_weight to balanced"] * (quality.class_weight is None)
    changes += ["name one in quality.class" if len(codes) > 1 else "name it in quality.class"] * (
        classes.chosen is None
    )
    changes += ["lower quality.leaf_penalty"] * (quality.penalty > 0)
    advice = ", ".join([*changes, "or raise search.max_depth"]).removeprefix("or ")
    return f"The best tree never predicts {names}. To change that, {advice}."


def warn_leaf_scores_better(result: SearchResult) -> str | None:
    """Warn if a single leaf within the task's limits scores at least as well. A leaf is never listed."""
    task, best = result.task, result.hypotheses[0]
    if task.output.selects or (leaf := _find_best_sound_leaf(result)) is None:
        return None
    (code, value), penalty = leaf, task.quality.penalty
    if not best.score <= value - penalty + SCORE_TOLERANCE:
        return None
    warning = (
        f"No listed tree beats a single leaf: always predicting '{result.classes.get_label(code)}' "
        f"scores {format_number(value - penalty)}."
    )
    if (tree_value := best.score + penalty * best.leaves) <= value + SCORE_TOLERANCE:
        return warning
    return (
        f"{warning} The cause is quality.leaf_penalty ({penalty:g}): without it, the best tree scores "
        f"{format_number(tree_value)} and the leaf {format_number(value)}. Lower it, or set quality.class."
    )


def _find_best_sound_leaf(result: SearchResult) -> tuple[int, float] | None:
    """Return the class and the unpenalized score of the best single leaf that meets the task's limits."""
    task, classes, totals = result.task, result.classes, result.totals
    objective = create_objective(task, result.attributes, classes, totals)
    if objective.tree_scores or task.search.require or task.search.root is not None:
        return None
    metrics = Metrics(task.quality, classes, totals, [task.quality.rank_by, *objective.limits])
    leaf_statistics = metrics.compute_leaf_statistics(
        np.tile(totals, (len(classes), 1)), np.arange(len(classes))
    )
    scores = metrics.compute_value(task.quality.rank_by, leaf_statistics, as_score=True)
    is_sound = ~np.isnan(scores)
    for name in objective.limits:
        values, (low, high) = metrics.compute_value(name, leaf_statistics), objective.intervals[name]
        is_sound &= (low <= values) & (values <= high)
    codes = np.flatnonzero(is_sound).tolist()
    return max(((code, float(scores[code])) for code in codes), key=lambda leaf: leaf[1], default=None)


def warn_identifier_split(result: SearchResult) -> str | None:
    """Warn about a threshold on a column named like an identifier, which may follow the row order."""
    if result.task.attributes is not None:
        return None
    threshold_names = {
        attribute.name for attribute in result.attributes if attribute.split_type is SplitType.THRESHOLD
    }
    names = [
        name for name in result.hypotheses[0].attributes if name in threshold_names and _ID_NAME.search(name)
    ]
    if not names:
        return None
    return (
        f"The best tree splits by '{names[0]}'. If that is an identifier, the tree will fail on new rows: "
        "name it in search.forbid."
    )


def warn_measure_equals_accuracy(result: SearchResult) -> str | None:
    """Warn about a one-class measure that is micro-averaged, and so equals the accuracy."""
    quality = result.task.quality
    names = [name for name in _ONE_SIDED if name in (quality.rank_by, *quality.quantifiers)]
    if not names or quality.class_ is not None or quality.average is not None:
        return None
    return (
        f"Summed over all classes, {names[0]} equals the accuracy. To measure one class, name it in "
        "quality.class; for the mean over the classes, set quality.average to macro."
    )


def warn_forbidden_candidates(result: SearchResult) -> str | None:
    """Warn that a query's `search.forbid` removes candidates, whereas a new search would replace them."""
    search = result.task.search
    if not search.forbid or search.n_best is None or not create_result_objective(result).forbidden:
        return None
    return (
        "In a query, search.forbid only removes saved candidates. "
        "Mining again with it lets other attributes replace them, and may find better trees."
    )
