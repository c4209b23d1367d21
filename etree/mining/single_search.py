"""One search: grow the graph, rank its trees and count them."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from etree.errors import ETreeError
from etree.mining.diagnostics import diagnose_empty_result
from etree.mining.pruning import hold_out_pruning_rows, prune_search_result, remove_constraints
from etree.mining.search_setup import create_grower
from etree.preprocessing.dataset import Dataset, prepare_dataset
from etree.ranking.base import Ranker, TreeCounts
from etree.ranking.objective import Objective
from etree.results.hypotheses import RankedHypotheses
from etree.results.queries import create_objective, create_query, create_task_ranker
from etree.results.search_result import SearchResult
from etree.search.counting.histogram_builder import HistogramBuilder
from etree.tables.loading import read_table
from etree.tables.table import Table
from etree.task import Task
from etree.utils.limits import MAX_LISTED_TREES

_SHORTENED = (
    "Fewer prime trees are listed than output.top asks for. They are the best ones, and the trees that rank "
    "next are not prime. Raise search.work_budget to look further, or set output.distinct: none."
)


def read_task_table(task: Task, frame: Any = None) -> Table:
    """Read the task's table, or convert `frame`."""
    return read_table(
        task.data, frame=frame, target=task.target, requested_columns=task.get_required_columns()
    )


def search_table(table: Table, task: Task) -> SearchResult:
    return search_dataset(prepare_dataset(table, task), task)


def search_dataset(
    dataset: Dataset,
    task: Task,
    *,
    histogram_builder: HistogramBuilder | None = None,
    top: int | None = None,
    count_trees: bool = True,
) -> SearchResult:
    """After Ctrl-C this returns the best trees so far, with `stopped` set to "interrupt"."""
    if (prune := task.search.prune) is None:
        return _run_search(dataset, task, histogram_builder, top or task.output.top, count_trees)
    pruning_rows = None
    if prune.method == "reduced_error":
        if histogram_builder is not None:
            raise ETreeError("Reduced-error pruning needs all rows in one process. Prune by another method.")
        dataset, pruning_rows = hold_out_pruning_rows(dataset, task, prune)
    grown_result = _run_search(dataset, task, histogram_builder, 1, count_trees)
    return prune_search_result(grown_result, task, prune, dataset.required, pruning_rows)


def _run_search(
    dataset: Dataset,
    task: Task,
    histogram_builder: HistogramBuilder | None,
    max_listed: int | None,
    count_trees: bool,
) -> SearchResult:
    grower = create_grower(dataset, task, histogram_builder=histogram_builder)
    histogram_builder = grower.histogram_builder
    result = SearchResult(
        task=task,
        attributes=dataset.attributes,
        classes=dataset.classes,
        rows=histogram_builder.row_count,
        totals=histogram_builder.class_totals,
        majority=int(grower.graph.nodes["predicted"][0]),
        left_out=dataset.left_out,
        rows_without_class=dataset.rows_without_class,
        notices=tuple(dict.fromkeys(dataset.table.notices + dataset.notices)),
        row_filters=dataset.row_filters,
        fixed_root=dataset.root,
        dataset=dataset,
    )
    required = dataset.required if task.search.require else ()
    objective = create_objective(task, result.attributes, result.classes, result.totals, required)
    if task.search.prune:
        objective = remove_constraints(objective)
    ranker = create_task_ranker(task, grower.graph, grower.monitor, grower)
    return rank_and_count(result, ranker, objective, max_listed, count_trees)


def rank_and_count(
    result: SearchResult,
    ranker: Ranker,
    objective: Objective,
    max_listed: int | None,
    count_trees: bool = True,
) -> SearchResult:
    """Return `result` with the first `max_listed` sound trees of `ranker`, or all, and its counts."""
    task, monitor, grower = result.task, ranker.monitor, ranker.grower
    query = create_query(task, objective, max_listed or MAX_LISTED_TREES + 1)
    with monitor.defer_interrupts(), grower or nullcontext():
        ranking = ranker.rank(query)
        exceeds_limit = max_listed is None and ranking.size > MAX_LISTED_TREES
        counts = TreeCounts()
        if (count_trees and task.output.count != "none") or exceeds_limit:
            counts = ranker.count(query, include_trees=task.output.count == "all")
        if exceeds_limit:
            raise ETreeError(_format_too_many_trees(counts))
        diagnosis = None if ranking.size else diagnose_empty_result(task, ranker, query)
    return replace(
        result,
        hypotheses=RankedHypotheses(ranking, query, task.quality),
        complete=ranking.stopped is None,
        counts_exact=counts.stopped is None,
        trees=counts.trees,
        verifications=counts.verifications,
        sound=counts.sound,
        stopped="interrupt" if monitor.interrupted else ranking.stopped or counts.stopped,
        nodes=grower.expanded_count if grower else result.nodes,
        seconds=monitor.seconds,
        why_empty=diagnosis,
        notices=(
            *(text for text in result.notices if text != _SHORTENED),
            *[_SHORTENED] * ranking.is_shortened,
        ),
        score_bound=ranking.score_bound,
        sound_estimate=counts.sound_estimate,
        ranker=ranker,
        query=query,
    )


def _format_too_many_trees(counts: TreeCounts) -> str:
    sound = max(counts.sound or 0, MAX_LISTED_TREES + 1)
    number = f"{sound:,}" if sound < 10**60 else f"10^{int(sound.bit_length() * 0.30102) - 1}"
    prefix = "at least " if counts.stopped or sound >= 10**60 else ""
    return (
        f"output.top is 'all', but there are {prefix}{number} sound trees, "
        f"and the limit is {MAX_LISTED_TREES:,}. "
        "Give output.top a number, or narrow the set with quality.within or quality.quantifiers."
    )
