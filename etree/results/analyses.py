"""Adds selections and summaries of the whole sound set to a task result."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from etree.errors import ETreeError
from etree.results.hypotheses import Hypothesis, compute_quantifiers
from etree.results.search_result import SearchResult
from etree.results.summaries.choices import select_output_trees
from etree.results.summaries.overview import compute_overview
from etree.results.summaries.selection import Selection
from etree.results.summaries.summary import compute_summary
from etree.results.task_result import TaskResult
from etree.trees.tree import Tree
from etree.utils.monitor import RunMonitor, SearchStopped, get_monitor
lazy from etree.results.evaluation import DETAILED_TREES

_SELECTION_PREFIX = "Listed here: "
_ITERATION_BATCH_SIZE = 256


def apply_output_selection(result: TaskResult) -> TaskResult:
    """Replace the listing by what `output.distinct`, `diverse` or `sample` selects."""
    search_result = result.search_result
    if not search_result.task.output.selects or not search_result.hypotheses or search_result.ranker is None:
        return result
    if result.conditions:
        return result.add_notices(
            "output.distinct, diverse and sample do not apply to conditions, as each pair has one tree. "
            "For several trees of one part, use `where`."
        )
    selection = select_output_trees(search_result, get_monitor().progress)
    assert selection is not None
    return replace_listing(result, selection)


def replace_listing(result: TaskResult, selection: Selection) -> TaskResult:
    result = result.replace_hypotheses(list(selection))
    search_result = drop_selection_notices(result.search_result)
    complete = search_result.complete and selection.stopped is None
    search_result = replace(
        search_result,
        complete=complete,
        is_selection_stopped=search_result.complete and not complete,
    )
    changed = replace(result, search_result=search_result)
    return changed.add_notices(f"{_SELECTION_PREFIX}{selection.description}.", stopped=selection.stopped)


def drop_selection_notices(result: SearchResult) -> SearchResult:
    """Remove the notices that describe the listing, before that is replaced."""
    notices = tuple(notice for notice in result.notices if not notice.startswith(_SELECTION_PREFIX))
    return replace(result, notices=notices)


def add_overview(result: TaskResult) -> TaskResult:
    return _add_analysis(result, "overview", compute_overview)


def add_summaries(result: TaskResult, budget_fraction: float = 1.0) -> TaskResult:
    """Add the overview and the summary, unless `result` has them."""
    return _add_analysis(
        add_overview(result), "summary", partial(compute_summary, budget_fraction=budget_fraction)
    )


def _add_analysis(result: TaskResult, field_name: str, analyze: Callable[..., Any]) -> TaskResult:
    """Nothing is added after Ctrl-C or the deadline, and neither discards the listed trees."""
    search_result, monitor = result.search_result, get_monitor()
    remaining_seconds = monitor.remaining_seconds
    has_search = search_result.ranker and search_result.hypotheses
    if getattr(result, field_name) or not has_search or result.interrupted or remaining_seconds <= 0:
        return result
    if remaining_seconds < math.inf:  # an analysis gets what `seconds` leaves of the time limit
        time_limit = search_result.task.search.time_limit or remaining_seconds
        search_result = replace(search_result, seconds=time_limit - remaining_seconds)
    try:
        analysis = analyze(search_result, progress=monitor.progress)
    except KeyboardInterrupt:
        return result.add_notices(stopped="interrupt")
    except MemoryError:
        return result.add_notices(f"The {field_name} is absent, because the memory ran out.")
    result = replace(result, **{field_name: analysis})
    return result.add_notices(stopped="interrupt") if analysis.stopped == "interrupt" else result


def walk_trees(result: SearchResult) -> Iterator[Tree]:
    """Expand the nodes that the search skipped, and iterate over all trees in the order of the stack."""
    if result.ranker is None or result.query is None:
        raise ETreeError(
            "This result has no graph of all trees. Mine again, in this process, to walk the space."
        )
    if result.ranker.grower is None:
        if not result.ranker.source.is_complete:
            raise ETreeError(
                "The saved graph lacks nodes of the space. Mine again, in this process, to walk it."
            )
        return result.ranker.iterate_grown_trees(result.query.objective)
    with result.ranker.grower as grower:
        grower.monitor = RunMonitor(
            None, grower.monitor.memory_limit
        )  # the search's deadline may have passed
        try:
            with grower.monitor.defer_interrupts():
                grower.expand_all_nodes()
        except SearchStopped as stop:
            if stop.reason == "interrupt":
                raise KeyboardInterrupt from None
            raise ETreeError("The nodes of this space do not fit in search.memory_limit. Raise it.") from None
    return result.ranker.iterate_grown_trees(result.query.objective)


def keep_confirmed_trees(result: TaskResult, top: int | None) -> TaskResult:
    """List the first `top` trees whose limits hold on the test rows."""
    hypotheses, monitor = result.search_result.hypotheses, get_monitor()
    confirmed: list[Hypothesis] = []
    tested_count, stopped = 0, None
    for index, hypothesis in enumerate(hypotheses):
        if len(confirmed) == top or (index >= DETAILED_TREES and (stopped := monitor.stop_reason)):
            break
        tested_count += 1
        if (metrics := result.get_test_metrics(index)) and metrics.limits_hold:
            confirmed.append(replace(hypothesis, rank=len(confirmed) + 1))
    result = result.replace_hypotheses(confirmed)
    if hypotheses and not confirmed:
        reason = f"None of the first {tested_count:,} sound trees meets its limits on the test rows."
        result = replace(result, search_result=replace(result.search_result, why_empty=reason))
    return result.add_notices(
        f"{_SELECTION_PREFIX}the {len(confirmed):,} of the first {tested_count:,} trees whose limits "
        "hold on the test rows. This selection uses those rows, so their test figures are optimistic.",
        stopped=stopped,
    )


def iterate_sound_hypotheses(result: SearchResult) -> Iterator[Hypothesis]:
    """Yield every sound hypothesis in rank order, prime or not. Pages of them are ranked on demand."""
    ranker, query = result.ranker, result.query
    if ranker is None or query is None:
        raise ETreeError("This result has no graph of all trees. Mine again, or query it with its data.")
    measure = partial(compute_quantifiers, result.task.quality)
    ranked_trees = ranker.iterate(query.unfiltered)
    monitor = RunMonitor(None, ranker.monitor.memory_limit)
    for start in itertools.count(1, _ITERATION_BATCH_SIZE):
        ranker.monitor = monitor  # the search's deadline may have passed
        batch: list[tuple[float, Tree]] = []
        stop_reason = None
        try:
            with ranker.grower or nullcontext():
                batch.extend(itertools.islice(ranked_trees, _ITERATION_BATCH_SIZE))
        except SearchStopped as stop:
            stop_reason = stop.reason
        yield from (Hypothesis(rank, score, tree, measure) for rank, (score, tree) in enumerate(batch, start))
        if stop_reason:
            advice = (
                "Query with the data" if stop_reason == "missing_nodes" else f"Raise search.{stop_reason}"
            )
            raise ETreeError(
                f"The trees from rank {start + len(batch):,} on cannot be ranked exactly. {advice}."
            )
        if len(batch) < _ITERATION_BATCH_SIZE:
            return
