"""A search together with its validation and conditions, in the three formats of `etree mine`."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from etree.results.evaluation import compute_blended_metrics
from etree.results.task_result import TaskResult
from etree.results.tree_choice import get_ranked_hypotheses
from etree.results.validation_schema import HoldoutValidation
from etree.views.conditions import format_conditions
from etree.views.formatting import format_csv, format_paragraph
from etree.views.held_out import tabulate_test_metrics
from etree.views.listing import Columns, tabulate_hypotheses
from etree.views.records import serialize_hypothesis, serialize_model, serialize_run, stream_json_object
from etree.views.summaries import format_overview, format_summary
from etree.views.terminal import format_heading, format_search_result
from etree.views.validation import format_automatic_validation, format_validation

_PAIR_COLUMNS = ("rank", "condition", "rows", "score", "baseline", "gain", "leaves")


def format_result_text(
    task_result: TaskResult, max_listed: int | None = None, *, with_summary: bool = False
) -> Iterator[str]:
    if task_result.conditions:
        yield from format_heading(task_result.search_result)
        yield from format_conditions(task_result, max_listed)
    else:
        yield from format_search_result(
            task_result.search_result,
            max_listed,
            chain(
                format_automatic_validation(task_result),
                format_overview(task_result, is_brief=not with_summary),
            ),
        )
    yield from format_validation(task_result, max_listed)
    if with_summary:
        if task_result.conditions:
            yield format_paragraph("What follows is about the trees of the whole table.")
            yield from format_overview(task_result)
        yield from format_summary(task_result.summary)


def format_result_json(task_result: TaskResult) -> Iterator[str]:
    sections = {
        "validation": task_result.validation,
        "cross_validation": task_result.cross_validation,
        "conditions": task_result.conditions,
        "blended": task_result.blended or compute_blended_metrics(task_result.search_result),
        "overview": task_result.overview,
        "summary": task_result.summary,
    }
    fields = serialize_run(task_result.search_result) | {
        key: serialize_model(section) for key, section in sections.items() if section
    }
    records: Iterator[dict[str, Any]] = map(serialize_hypothesis, get_ranked_hypotheses(task_result))
    if task_result.conditions:
        records = (
            record | serialize_model(pair, {"condition", "rows", "baseline", "gain"})
            for record, pair in zip(records, task_result.conditions.pairs, strict=True)
        )
    return stream_json_object(fields, "hypotheses", records)


def format_result_csv(task_result: TaskResult) -> Iterator[str]:
    return format_csv(tabulate_result(task_result))


def tabulate_result(task_result: TaskResult) -> Iterator[Columns]:
    """Yield the ranking in blocks of columns: that of the pairs under `conditions`, and else of the trees."""
    result, validation = task_result.search_result, task_result.validation
    baseline = validation.baseline if isinstance(validation, HoldoutValidation) else None
    if task_result.conditions:
        pairs = task_result.conditions.pairs
        columns = {key: [getattr(pair, key) for pair in pairs] for key in _PAIR_COLUMNS}
        columns["attributes"] = [", ".join(pair.attributes) for pair in pairs]
        if result.classes.chosen is not None:
            hypotheses = get_ranked_hypotheses(task_result)
            columns |= {
                cell: [(hypothesis.table or {}).get(cell) for hypothesis in hypotheses] for cell in "abcd"
            }
            columns["antecedent"] = [str(hypothesis.antecedent) for hypothesis in hypotheses]
        if baseline:
            columns |= tabulate_test_metrics([pair.held_out for pair in pairs], baseline, result.task.quality)
        yield columns
        return
    start = 0
    for columns in tabulate_hypotheses(result):
        stop = start + len(columns["rank"])
        if baseline:
            tests = task_result.list_test_metrics(start, stop)
            columns |= tabulate_test_metrics(tests, baseline, result.task.quality)
        yield columns
        start = stop
