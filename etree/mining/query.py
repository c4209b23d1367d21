"""Queries: ranking and counting the graph of a result again, under other constraints or another score."""

from dataclasses import replace
from typing import Any

from etree.errors import ETreeError, format_suggestion
from etree.mining.pipeline import DEFAULT_OPTIONS, RunOptions, finish_result, get_ranked_count
from etree.mining.reconstruction import reconstruct_rows
from etree.mining.search_setup import create_grower
from etree.mining.single_search import rank_and_count
from etree.results.analyses import drop_selection_notices
from etree.results.evaluation import CountEvaluator, RowEvaluator
from etree.results.queries import create_result_objective, create_task_ranker
from etree.results.reading_options import read_training_table
from etree.results.reattaching import attach_dataset
from etree.results.search_result import SearchResult
from etree.results.task_result import TaskResult
from etree.results.validation_schema import HoldoutValidation
from etree.tables.normalization import NameIndex, quote_text
from etree.task import Task, restore_task, task_to_dict, with_settings
from etree.task.settings import Settings
from etree.utils.monitor import ProgressCallback, get_monitor

QUERY_KEYS = {
    "search": {
        "max_leaves",
        "require",
        "forbid",
        "root",
        "work_budget",
        "time_limit",
        "memory_limit",
        "threads",
    },
    "quality": {"quantifiers", "rank_by", "leaf_penalty", "average", "within"},
    "validation": {"confirmed_only"},
}


def query_result(
    result: TaskResult,
    settings: Settings,
    data: Any = None,
    options: RunOptions = DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
) -> TaskResult:
    """Rank the graph of `result` with `settings` applied to its task.

    `data`, a frame or a path, is the training table. With it, nodes that the graph lacks are grown again.
    """
    task = _apply_query(result.search_result, settings)
    result = _reset_result(result, task)
    if data is not None:
        result = _attach_rows(result, data)
    monitor = get_monitor().create_search_monitor(task.search.time_limit, task.search.memory_limit, progress)
    with monitor.activate():
        search_result = _rank_graph(result.search_result, get_ranked_count(task, options.top))
        result = replace(result, search_result=search_result).replace_hypotheses(search_result.hypotheses)
        return finish_result(result, options)


def _apply_query(result: SearchResult, settings: Settings) -> Task:
    """Return the changed task. Raises ETreeError for a change that needs another graph."""
    if result.task.search.prune:
        raise ETreeError("A result with search.prune holds one pruned tree, so it cannot be queried.")
    saved_document = task_to_dict(result.task)  # with every default made explicit
    task = with_settings(restore_task(saved_document), settings)
    document = task_to_dict(task)
    for section in (saved_document.keys() | document.keys()) - {"output"}:
        saved_value, value = saved_document.get(section), document.get(section)
        if saved_value == value:
            continue
        changed_keys = [section]
        if section in QUERY_KEYS and saved_value and value:
            keys = (saved_value.keys() | value.keys()) - QUERY_KEYS[section]
            changed_keys = [
                f"{section}.{key}" for key in sorted(keys) if saved_value.get(key) != value.get(key)
            ]
        if changed_keys:
            raise ETreeError(
                f"A query cannot change {changed_keys[0]}, because that would change the rows, the "
                "classes or the candidate splits of the graph. Mine again with it."
            )
    names = [attribute.name for attribute in result.attributes]
    name_index, search = NameIndex(names), task.search
    excluded = [name for name in result.task.search.forbid if name_index.find(name) is None]
    forbidden = [name for name in search.forbid if name not in (*excluded, *result.left_out)]
    for key, values in (
        ("forbid", forbidden),
        ("require", search.require),
        ("root", filter(None, [search.root])),
    ):
        for name in values:
            if name_index.find(name) is None:
                raise ETreeError(
                    f"search.{key}: the graph has no attribute {quote_text(name)}. "
                    + format_suggestion(name, names)
                )
    if result.fixed_root is not None and name_index.find(search.root or "") != result.fixed_root:
        raise ETreeError(
            f"A query cannot change search.root, because the graph has only the root "
            f"{quote_text(names[result.fixed_root])}. Mine again with it."
        )
    # Columns that the search excluded stay excluded.
    search = search.model_copy(update={"forbid": tuple(dict.fromkeys([*excluded, *search.forbid]))})
    return task.model_copy(update={"search": search, "conditions": None})


def _reset_result(result: TaskResult, task: Task) -> TaskResult:
    """Drop what describes the previous ranking. Under `conditions`, the graph is that of the whole table."""
    search_result = replace(
        drop_selection_notices(result.search_result), task=task, is_selection_stopped=False
    )
    validation = result.validation if isinstance(result.validation, HoldoutValidation) else None
    evaluator, test_counts = (
        evaluator and evaluator.with_quality(task.quality)
        for evaluator in (result.evaluator, result.test_counts)
    )
    assert test_counts is None or isinstance(test_counts, CountEvaluator)
    baseline = evaluator and evaluator.evaluate_constant(search_result, search_result.majority)
    validation = validation.model_copy(update={"baseline": baseline}) if validation and baseline else None
    if task.validation and task.validation.confirmed_only and validation is None:
        raise ETreeError("validation.confirmed_only needs the test rows' counts, which this result lacks.")
    return TaskResult(search_result, validation, evaluator=evaluator, test_counts=test_counts)


def _attach_rows(result: TaskResult, data: Any) -> TaskResult:
    search_result = result.search_result
    dataset, test_rows = reconstruct_rows(read_training_table(search_result.task, data), search_result)
    result = replace(result, search_result=attach_dataset(search_result, dataset))
    if test_rows is None:
        return result
    evaluator = RowEvaluator(test_rows, search_result.task, search_result.classes)
    validation = HoldoutValidation(
        method="holdout",
        training_rows=search_result.rows,
        baseline=evaluator.evaluate_constant(search_result, search_result.majority),
        trees=[],
    )
    return replace(result, validation=validation, evaluator=evaluator)


def _rank_graph(result: SearchResult, max_listed: int | None) -> SearchResult:
    task, objective = result.task, create_result_objective(result)
    grower = result.ranker.grower if result.ranker else None
    monitor = get_monitor().create_search_monitor(None, None)
    if grower is None and result.saved_graph is not None:
        ranker = create_task_ranker(
            task, result.saved_graph.graph, monitor, None, result.saved_graph.row_hashes
        )
        ranked_result = rank_and_count(result, ranker, objective, max_listed)
        if result.dataset is None or ranked_result.stopped != "missing_nodes":
            return ranked_result
    if grower is None and result.dataset is None:
        raise ETreeError(
            "This result has no graph of all trees: it is in format 1, a single tree, or its graph was too "
            "large to save. Give the training data to grow the graph again."
        )
    if grower is None:
        assert result.dataset
        grower = create_grower(replace(result.dataset, root=result.fixed_root), task)
    ranker = create_task_ranker(task, grower.graph, monitor, grower)
    ranker.monitor = monitor
    return rank_and_count(result, ranker, objective, max_listed)
