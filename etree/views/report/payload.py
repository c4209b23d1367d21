"""Builds the JSON payload that the report's scripts display."""

import math
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

import quantifiers
from etree.errors import ETreeError
from etree.results.search_result import SearchResult
from etree.results.summaries.filter_trees import find_filter_trees
from etree.results.task_result import TaskResult
from etree.results.validation_schema import HoldoutValidation
from etree.trees.metrics import get_reported_metrics
from etree.utils.text import escape_control_characters
from etree.views.captions import get_class_color
from etree.views.explanation_reasons import get_criterion_name
from etree.views.formatting import format_count, format_estimated_count
from etree.views.records import serialize_number
from etree.views.report.forest_payload import CLASS_MEASURES, build_forest_payload
from etree.views.terminal import describe_run, format_baseline, get_measure_label
from etree.views.validation import describe_test_rows
from etree.views.warnings import get_result_warnings, get_table_notices

DEFAULT_TREE_COUNT = 10_000
_EXCLUDED_CONDITION_FIELDS: dict[str, Any] = {"attributes": True, "pairs": {"__all__": {"where", "literals"}}}


def build_payload(task_result: TaskResult, top: int | None = None) -> dict[str, Any]:
    """Return the JSON values of a report with the first `top` listed trees."""
    if top is not None and top < 1:
        raise ETreeError(f"A report needs at least one tree, but top is {top}.")
    tree_count = top or DEFAULT_TREE_COUNT
    result, validation, conditions = task_result.search_result, task_result.validation, task_result.conditions
    task, classes, evaluator = result.task, result.classes, task_result.evaluator
    filter_trees, pairs = find_filter_trees(result), conditions.pairs[:tree_count] if conditions else []
    unlisted_results = [
        task_result.overview_trees,
        replace(result, hypotheses=filter_trees.hypotheses),
        task_result.summary_trees,
    ]
    rank_by = task.quality.rank_by
    held_out_metrics = validation.trees if isinstance(validation, HoldoutValidation) else []
    payload: dict[str, Any] = {
        "target": classes.name,
        "classColors": list(map(get_class_color, range(len(classes)))),
        "attributes": [attribute.name for attribute in result.attributes],
        "fuzzyAttributes": [attribute.name for attribute in result.attributes if attribute.fuzzy],
        "rowCount": result.rows,
        "costs": None if classes.costs is None else classes.costs.tolist(),
        "hasClassWeights": bool((classes.weights != 1).any()),
        "hasRowWeights": task.weights is not None,
        "treeCountText": result.trees and format_count(result.trees, result.counts_exact),
        "soundCountText": f"about {format_estimated_count(result.sound_estimate.value)}"
        if result.sound_estimate
        else result.sound and format_count(result.sound, result.counts_exact),
        "listedCount": len(result.hypotheses),
        "settings": list(describe_run(_hide_data_directory(result))),
        "baselineText": format_baseline(result),
        "warnings": get_result_warnings(result),
        "notices": get_table_notices(result),
        "criterion": get_criterion_name(task.search),
        "rankBy": rank_by,
        "isLowerBetter": rank_by in quantifiers.names() and quantifiers.get(rank_by).lower_is_better,
        "measureLabels": {name: get_measure_label(task, name) for name in get_reported_metrics(task.quality)},
        "classMeasures": CLASS_MEASURES,
        "forest": build_forest_payload(result, tree_count, evaluator, held_out_metrics),
        "unlistedForests": [
            build_forest_payload(trees, None, evaluator) for trees in unlisted_results if trees
        ],
        "pairForests": [
            build_forest_payload(part, 1, recorded_metrics=[pair.held_out])
            for part, pair in zip(task_result.parts, pairs, strict=False)
        ],
        "sizeGap": filter_trees.size_gap,
        "gapsWith": list(filter_trees.gaps_with.items()),
        "gapsWithout": list(filter_trees.gaps_without.items()),
        "taskFilters": {"with": task.search.require or [], "without": task.search.forbid or []},
        "crossValidation": task_result.cross_validation and task_result.cross_validation.model_dump(),
        "conditions": conditions and conditions.model_dump(exclude=_EXCLUDED_CONDITION_FIELDS),
        "validation": validation and validation.model_dump(exclude={"trees"}),
        "testSetText": describe_test_rows(task, validation)
        if isinstance(validation, HoldoutValidation)
        else None,
        "overview": task_result.overview and task_result.overview.model_dump(),
        "summary": task_result.summary and task_result.summary.model_dump(),
        "blendedAccuracy": task_result.blended and task_result.blended.accuracy,
    }
    return _sanitize_value(payload)


def _hide_data_directory(result: SearchResult) -> SearchResult:
    """Return `result` with `data.path` reduced to its file name."""
    task, data = result.task, result.task.data
    if data is None or data.path in (None, "-"):
        return result
    path = PureWindowsPath(data.path or "")  # Splits at both separators, whichever system saved the result.
    file_name = path.name if path.suffix else "a local table"  # Without a suffix it may be a directory.
    data = data.model_copy(update={"path": file_name})
    return replace(result, task=task.model_copy(update={"data": data}))


def _sanitize_value(value: Any) -> Any:
    """Return `value` with control characters escaped and non-finite numbers encoded for JSON."""
    if isinstance(value, dict):
        return {key: _sanitize_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        # Most lists hold only finite numbers, and need no call per item.
        is_finite = set(map(type, value)) <= {int, float} and math.isfinite(sum(value))
        return value if is_finite else list(map(_sanitize_value, value))
    if isinstance(value, float):
        return serialize_number(value)
    return escape_control_characters(value) if isinstance(value, str) else value
