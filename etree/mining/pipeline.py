"""`run_task`: the pipeline behind the command, the Python API, the estimators and the cluster."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from etree.errors import ETreeError
from etree.mining.automatic_checks import add_cross_validation, get_leak_notices
from etree.mining.executor import LOCAL_EXECUTOR, Executor, PreparedData
from etree.mining.listing import get_summary_seconds, limit_listing
from etree.mining.single_search import search_dataset
from etree.preprocessing.dataset import prepare_dataset
from etree.preprocessing.defaults import apply_defaults, describe_score_choice, resolve_defaults
from etree.preprocessing.row_filter import create_row_filters
from etree.preprocessing.row_selection import select_training_rows
from etree.results.analyses import add_overview, add_summaries, apply_output_selection, keep_confirmed_trees
from etree.results.task_result import TaskResult
from etree.search.counting.histogram_builder import HistogramBuilder
from etree.tables.table import Table
from etree.task import Task
from etree.utils.monitor import ProgressCallback, SearchStopped, get_monitor
lazy from etree.mining.conditions import Procedure
lazy from etree.mining.cross_validation import cross_validate
lazy from etree.mining.data_splitting import expand_frequency_table
lazy from etree.mining.holdout import validate_on_test_rows
lazy from etree.results.detaching import detach_task_result
lazy from etree.results.evaluation import MAX_EVALUATED_TREES


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """What the caller needs beside the task's ranking. All of it counts towards `search.time_limit`."""

    overview: bool = False
    summary: bool = False
    cross_validation: bool = False  # added where it is cheap
    for_saving: bool = False  # adds the summaries, and all else that a result file holds
    split_candidates: bool = True  # matters for partitions, whose rows are gone after the run
    render: Callable[[TaskResult], object] | None = None  # is timed on a sample of a long listing
    top: int | None = None  # overrides `output.top`
    apply_selection: bool = True  # of `output.distinct`, `diverse` and `sample`
    keep_identifiers: bool = False  # takes every column and spelling as it is, as an estimator must


DEFAULT_OPTIONS = RunOptions()
SAVED_SUMMARY_BUDGET = 0.05  # of the work budget, for a summary that is only saved


def run_task(
    task: Task,
    frame: Any = None,
    executor: Executor = LOCAL_EXECUTOR,
    options: RunOptions = DEFAULT_OPTIONS,
    progress: ProgressCallback | None = None,
) -> TaskResult:
    """Mine `frame`, or else the task's data. `frame` is a data frame, a `Table` or `PreparedData`.

    After Ctrl-C or a limit, the result holds what was finished, and `stopped` names the cause.
    """
    data = executor.read_data(task, frame)
    if isinstance(data, Table):
        resolved_task = resolve_defaults(task, data)
        task, data = (
            resolved_task,
            replace(data, notices=data.notices + describe_score_choice(task, resolved_task)),
        )
    elif data.profile:
        task = apply_defaults(task, data.profile)
    monitor = get_monitor().create_search_monitor(task.search.time_limit, task.search.memory_limit, progress)
    with monitor.activate():
        result = _mine_data(data, task, executor, options)
        result = result.add_notices(*get_leak_notices(result.search_result))
        if options.cross_validation and isinstance(data, Table):
            result = add_cross_validation(result, data)
        return finish_result(
            result, options, data.histogram_builder if isinstance(data, PreparedData) else None
        )


def finish_result(
    result: TaskResult, options: RunOptions, remote_builder: HistogramBuilder | None = None
) -> TaskResult:
    """Select, summarize and detach the ranked trees. With a `remote_builder`, workers hold the rows."""
    task = result.search_result.task
    if options.apply_selection:
        result = apply_output_selection(result)
    if task.validation and task.validation.confirmed_only:
        result = keep_confirmed_trees(result, None if task.output.selects else options.top or task.output.top)
    with get_monitor().create_child(get_summary_seconds(result)).activate():
        if options.overview or options.for_saving:
            result = add_overview(result)
        if options.summary or (options.for_saving and not remote_builder):
            result = add_summaries(result, 1.0 if options.summary else SAVED_SUMMARY_BUDGET)
    result = limit_listing(result, options.render, options.for_saving)
    if remote_builder:  # the result outlives the cluster
        search_result = replace(result.search_result, dataset=None, histogram_builder=remote_builder)
        result = replace(result, search_result=search_result)
    if options.for_saving or remote_builder:
        result = detach_task_result(result, split_candidates=options.split_candidates)
    return result


def get_ranked_count(task: Task, top: int | None) -> int | None:
    """Return how many trees to rank, for a listing of `top` or else `output.top`. None is all."""
    top = top or task.output.top
    return (
        max(top, MAX_EVALUATED_TREES) if top and task.validation and task.validation.confirmed_only else top
    )


def _mine_data(data: Table | PreparedData, task: Task, executor: Executor, options: RunOptions) -> TaskResult:
    try:
        if isinstance(data, Table):
            if task.validation or task.conditions:
                return _mine_subsets(data, task, executor, get_ranked_count(task, options.top))
            data = PreparedData(prepare_dataset(data, task, keep_identifiers=options.keep_identifiers))
        return TaskResult(
            search_dataset(data.dataset, task, histogram_builder=data.histogram_builder, top=options.top)
        )
    except SearchStopped as stop:
        if stop.reason == "interrupt":
            raise KeyboardInterrupt from None
        raise ETreeError(f"search.{stop.reason} was reached before the search began. Raise it.") from None
    except MemoryError:
        raise ETreeError("The memory ran out before a tree was found. Use fewer rows or columns.") from None


def _mine_subsets(table: Table, task: Task, executor: Executor, top: int | None) -> TaskResult:
    """Select the task's rows once, for validation and conditions to divide."""
    rows, row_notices, rows_without_class = select_training_rows(table, task)
    rows, case_notices = expand_frequency_table(replace(rows, notices=()), task, task.validation)
    procedure = Procedure.create(task, table, executor, top)
    if task.validation is None:
        result = procedure.mine(procedure.prepare(rows))
    elif task.validation.folds:
        result = cross_validate(rows, procedure, task.validation)
    else:
        result = validate_on_test_rows(rows, procedure, task, task.validation)
    row_filters = create_row_filters(table, task)
    search_result = replace(
        result.search_result,
        task=task,
        row_filters=row_filters,
        notices=(*table.notices, *row_notices, *case_notices, *result.search_result.notices),
        rows_without_class=rows_without_class,
    )
    parts = [replace(part, task=task, row_filters=row_filters + part.row_filters) for part in result.parts]
    return replace(result, search_result=search_result, parts=parts)
