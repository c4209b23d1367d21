"""The report of a search, for a terminal."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.encoders import GroupEncoder, IntervalEncoder
from etree.preprocessing.row_filter import format_row_filters
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.tables.normalization import fold_text
from etree.task import Data, Search, Task, task_to_dict
from etree.trees.metrics import PROBABILITY_METRICS, Metrics
from etree.trees.text import format_amount, format_quantity, format_tree
from etree.utils.text import escape_control_characters
from etree.views.antecedent import format_antecedent
from etree.views.formatting import (
    format_count,
    format_estimated_count,
    format_number,
    format_paragraph,
    join_names,
    wrap_line,
    wrap_text,
)
from etree.views.ranking import format_ranking
from etree.views.records import format_json, format_limit, get_measure_label, label_weighted
from etree.views.tree_details import format_risk_leaves, format_threshold_ranges
from etree.views.warnings import (
    get_result_warnings,
    warn_forbidden_candidates,
    warn_identifier_split,
    warn_leaf_scores_better,
    warn_measure_equals_accuracy,
    warn_unpredicted_classes,
)

MAX_RULES = 12
MAX_TREE_LINES = 40
MAX_LISTED_ATTRIBUTES = 12
_BRANCH_PREFIX = re.compile("[│├└─ ]*")
_BRANCH_CONTINUATION = str.maketrans("├└─", "│  ")
_PRUNING_PARAMETERS = {"cost_complexity": "alpha", "reduced_error": "holdout", "pessimistic": "confidence"}
_ALWAYS_SHOWN = ("branching", "criterion", "n_best", "max_depth", "min_frequency", "min_purity")


def format_search_result(
    result: SearchResult, max_listed: int | None = None, extra_lines: Iterable[str] = ()
) -> Iterator[str]:
    """Yield the heading, the ranking, `extra_lines`, the baseline, the best tree and warnings."""
    yield from format_heading(result)
    if result.hypotheses:
        yield from format_ranking(result, max_listed)
    yield from extra_lines
    yield format_paragraph(format_baseline(result))
    warnings = get_result_warnings(result)
    if result.hypotheses:
        yield "\n"
        yield from map(_wrap_tree_line, format_hypothesis(result.hypotheses[0], MAX_TREE_LINES).split("\n"))
        yield from format_threshold_ranges(result.hypotheses[0])
        yield "\n" * (result.classes.chosen is not None)
        yield from format_antecedent(result.hypotheses[0], result, MAX_RULES)
        if result.task.quality.rank_by in PROBABILITY_METRICS:
            yield from format_risk_leaves(result.hypotheses[0])
        checks = (
            warn_leaf_scores_better,
            warn_unpredicted_classes,
            warn_identifier_split,
            warn_measure_equals_accuracy,
            warn_forbidden_candidates,
        )
        warnings += filter(None, (check(result) for check in checks))
    yield from map(format_paragraph, warnings)


def format_hypothesis(hypothesis: Hypothesis, max_lines: int | None = None) -> str:
    title = (
        f"{escape_control_characters(hypothesis.name)}: score {format_number(hypothesis.score)}, "
        f"{format_quantity(hypothesis.leaves, 'leaf', 'leaves')}, "
        f"{format_quantity(hypothesis.errors, 'error')} on the training rows"
    )
    return f"{title}\n{format_tree(hypothesis.tree, max_lines)}"


def _wrap_tree_line(line: str) -> str:
    prefix = _BRANCH_PREFIX.findall(line)[0]
    return wrap_line(line, 0, prefix.translate(_BRANCH_CONTINUATION) + "    ") + "\n"


def format_heading(result: SearchResult) -> Iterator[str]:
    return (_format_heading_entry(*entry) for entry in describe_run(result))


def describe_run(result: SearchResult) -> Iterator[tuple[str, str]]:
    """Yield (label, text) for the data, the settings and the counts of `result`."""
    task, classes = result.task, result.classes
    totals = [
        f"{classes.get_label(code)}: {format_amount(total)}" for code, total in enumerate(result.totals)
    ]
    yield (
        "Data",
        f"{_describe_source(task.data)}, {format_quantity(result.rows, 'row')}"
        f"{_describe_row_selection(result)}",
    )
    yield "Target", f"{classes.name} ({join_names(totals)})"
    yield "Attributes", _describe_attributes(result.attributes)
    yield "Search", _describe_search(task)
    yield "Score", _describe_score(task)
    if limits := _describe_limits(task):
        yield "Sound if", limits
    yield "Found", _describe_counts(result)


def _format_heading_entry(name: str, text: str) -> str:
    return wrap_text(text, f"{name:<12}", " " * 12)


def _describe_source(data: Data | None) -> str:
    if data and data.url:
        return f"the database table {data.table}" if data.table else "a database query"
    if data and data.path == "-":
        return "standard input"
    return (data and (data.path or data.dataset)) or "a table in memory"


def _describe_row_selection(result: SearchResult) -> str:
    task = result.task
    where_settings = task_to_dict(task).get("where", {})
    target_filters = {
        name: entry
        for name, entry in where_settings.items()
        if fold_text(name) == fold_text(result.classes.name)
    }
    parts = [format_row_filters(result.row_filters), _format_settings(target_filters)]
    where = f" where {' and '.join(filter(None, parts))}" * any(parts)
    return where + (f", weighted by {task.weights}" if task.weights else "")


def _describe_attributes(attributes: tuple[Attribute, ...]) -> str:
    splits = list(map(_describe_split_type, attributes))
    if len(attributes) > 1 and len(set(splits)) == 1:
        names = [attribute.name for attribute in attributes]
        return f"{join_names(names, MAX_LISTED_ATTRIBUTES)} (all: {splits[0]})"
    named = [f"{attribute.name} ({split})" for attribute, split in zip(attributes, splits, strict=True)]
    return join_names(named, MAX_LISTED_ATTRIBUTES)


def _describe_split_type(attribute: Attribute) -> str:
    if attribute.split_type is not SplitType.MULTIWAY:
        return attribute.split_type.name.lower()
    kinds = {IntervalEncoder: "interval", GroupEncoder: "group"}
    return format_quantity(
        attribute.size, "fuzzy set" if attribute.fuzzy else kinds.get(type(attribute.encoder), "value")
    )


def _describe_search(task: Task) -> str:
    defaults = task_to_dict(Search())
    settings = task_to_dict(task.search)
    if prune := task.search.prune:
        settings["prune"] = (
            f"{prune.method} ({(key := _PRUNING_PARAMETERS[prune.method])} {getattr(prune, key):g})"
        )
    settings.pop("cluster", None)  # an address may hold a secret
    return _format_settings(
        {
            key: value
            for key, value in settings.items()
            if key in _ALWAYS_SHOWN or value not in (defaults.get(key), [])
        }
    )


def _format_settings(settings: dict[str, Any]) -> str:
    return ", ".join(
        f"{key}: {entry if isinstance(entry, str) else format_json(entry)}" for key, entry in settings.items()
    )


def _describe_score(task: Task) -> str:
    quality = task.quality
    measure = get_measure_label(task, quality.rank_by)
    settings = task_to_dict(quality)
    shown = {
        key: settings[key]
        for key in ("class", "labels", "average", "class_weight", "costs", "smoothing")
        if key in settings
    }
    details = _format_settings(quality.rank_parameters | shown)
    return (
        "−" * (quality.rank_by in PROBABILITY_METRICS)
        + measure
        + f" − {quality.penalty:g} × leaves" * (quality.penalty > 0)
        + (f"; {details}" if details else "")
    )


def _describe_limits(task: Task) -> str:
    limits = [
        f"{label_weighted(task.quality, name)} {bounds}"
        for name, limit in task.quality.quantifiers.items()
        if (bounds := format_limit(limit.min, limit.max))
    ]
    if task.quality.within:
        limits.append(f"within {task.quality.within} of the best")
    return ", ".join(limits)


def _describe_counts(result: SearchResult) -> str:
    counts = (
        ("tree", result.trees),
        ("verification", result.verifications),
        ("sound tree", result.sound),
    )
    parts = [
        f"{format_count(count, result.counts_exact)} {noun}{'s' * (count != 1)}"
        for noun, count in counts
        if count is not None
    ]
    if estimate := result.sound_estimate:
        value, low, high = map(format_estimated_count, estimate)
        parts.append(f"by sampling about {value} sound (95% interval: {low} to {high})")
    work = f"{format_quantity(result.nodes, 'node')} searched in {result.seconds:.2f} s"
    return f"{', '.join(parts) or 'trees not counted'}; {work}"


def format_baseline(result: SearchResult) -> str:
    totals, most_frequent = result.totals, int(result.totals.argmax())
    text = (
        f"Baseline: always predicting the majority class '{result.classes.get_label(most_frequent)}' "
        f"has accuracy {format_number(totals[most_frequent] / totals.sum())}, "
        f"with {format_quantity(totals.sum() - totals[most_frequent], 'error')}."
    )
    quality = result.task.quality
    if quality.rank_by not in PROBABILITY_METRICS:
        return text
    metrics = Metrics(quality, result.classes, totals, [quality.rank_by])
    loss = metrics.compute_value(
        quality.rank_by, metrics.compute_leaf_statistics(totals[None], np.array([most_frequent]))[0]
    )
    label = label_weighted(quality, quality.rank_by)
    return f"{text} The overall class rates have {label} {format_number(float(loss))}."
