"""Computes all that a result file holds, so that serialization only writes."""

from dataclasses import replace

from etree.results.compaction import detach_search_result
from etree.results.evaluation import CountEvaluator, RowEvaluator, compute_blended_metrics
from etree.results.saved_graph import MAX_GRAPH_BYTES, attach_ranker, estimate_file_bytes, extract_saved_graph
from etree.results.task_result import TaskResult
from etree.trees.paths import PathGraph
from etree.utils.monitor import STOP_ERRORS, get_monitor

MAX_UNFOLDING_RATIO = 3  # of the edges, for the test counts
MAX_TEST_CELLS = 2e10  # edges × test rows


def add_blended_metrics(result: TaskResult) -> TaskResult:
    return replace(result, blended=result.blended or compute_blended_metrics(result.search_result))


def detach_task_result(result: TaskResult, *, split_candidates: bool = True) -> TaskResult:
    """Return `result` as it would be after saving and loading."""
    return detach_graph(pack_task_result(result, split_candidates=split_candidates))


def pack_task_result(result: TaskResult, *, split_candidates: bool = True) -> TaskResult:
    """Pack the listed trees and drop the training rows. After Ctrl-C, those packed so far are listed."""
    original, overview_trees = result.search_result, result.overview_trees
    with get_monitor().create_child().activate() as monitor, monitor.defer_interrupts():
        was_interrupted = monitor.interrupted
        search_result = detach_search_result(original, split_candidates=split_candidates)
        packed = replace(
            add_blended_metrics(result),
            search_result=replace(
                search_result, ranker=original.ranker, query=original.query, saved_graph=original.saved_graph
            ),
            parts=[detach_search_result(part) for part in result.parts],
            detached_overview_trees=overview_trees
            and detach_search_result(overview_trees, split_candidates=split_candidates),
        )
    if monitor.interrupted and not was_interrupted:
        return packed.note_truncation(len(original.hypotheses), "interrupt")
    return packed


def detach_graph(result: TaskResult) -> TaskResult:
    """Replace a growing graph by a fixed copy, and the test rows by their counts in its nodes."""
    search_result = result.search_result
    if search_result.ranker is None or search_result.ranker.grower is None:
        return result
    monitor, size = get_monitor().create_child(), estimate_file_bytes(search_result.ranker.graph)
    search_result.ranker.monitor, search_monitor = monitor, search_result.ranker.monitor
    cause = f"it has {size / 1e6:,.0f} MB, and the limit is {MAX_GRAPH_BYTES / 1e6:,.0f} MB"
    try:
        monitor.start_grace_period()
        with monitor.activate():
            saved_graph = extract_saved_graph(search_result)
    except STOP_ERRORS:
        saved_graph, cause = None, "the run was stopped"
    finally:
        search_result.ranker.monitor = search_monitor
    result = replace(result, search_result=attach_ranker(replace(search_result, saved_graph=saved_graph)))
    if saved_graph is None:
        return result.add_notices(
            f"The graph of all trees is not saved, because {cause}. The listed trees are saved, "
            "and a query needs the training data."
        )
    return replace(result, test_counts=_count_test_rows(result))


def _count_test_rows(result: TaskResult) -> CountEvaluator | None:
    search_result, evaluator = result.search_result, result.evaluator
    assert search_result.saved_graph
    if not isinstance(evaluator, RowEvaluator) or any(
        attribute.fuzzy for attribute in search_result.attributes
    ):
        return result.test_counts
    graph = search_result.saved_graph.graph
    max_edges = min(
        MAX_UNFOLDING_RATIO * len(graph.edges) + 1000, MAX_TEST_CELLS / evaluator.calculator.row_count
    )
    paths = PathGraph.unfold(graph, collapse=search_result.task.output.reduce == "idle", max_edges=max_edges)
    try:
        return evaluator.count_paths(paths, search_result.attributes, get_monitor()) if paths else None
    except STOP_ERRORS:
        return None
