"""Shortens a listing that could not be rendered and saved within the time and memory limits."""

import math
from collections.abc import Callable
from dataclasses import replace

from etree.results.compaction import detach_search_result
from etree.results.hypotheses import Hypothesis
from etree.results.task_result import TaskResult
from etree.utils.monitor import GRACE_SECONDS, get_monitor

SAMPLE_SIZE = 256  # trees that are timed; a listing is never cut below this
PACKING_BYTES_PER_NODE = 160  # the peak of packing, for each node of each tree


def get_summary_seconds(result: TaskResult) -> float:
    """Return the time for the summaries, which leaves a long listing half of what remains."""
    is_long = len(result.search_result.hypotheses) > 2 * SAMPLE_SIZE
    return get_monitor().remaining_seconds / (2 if is_long else 1)


def limit_listing(
    result: TaskResult, render: Callable[[TaskResult], object] | None, for_saving: bool
) -> TaskResult:
    """Decide the length beforehand, so that the output and the file agree and both state the cut."""
    monitor, hypotheses = get_monitor(), result.search_result.hypotheses
    has_deadline = result.interrupted or monitor.remaining_seconds < math.inf
    if len(hypotheses) <= 2 * SAMPLE_SIZE or not (for_saving or (render and has_deadline)):
        return result
    start_seconds = monitor.seconds
    sample: list[Hypothesis] = list(hypotheses[:: len(hypotheses) // SAMPLE_SIZE])
    if for_saving:
        mean_node_count = sum(len(hypothesis.tree.node_records) for hypothesis in sample) / len(sample)
        max_tree_count = int(monitor.memory_limit / (PACKING_BYTES_PER_NODE * mean_node_count))
        result = result.truncate(max(max_tree_count, SAMPLE_SIZE), "memory_limit")
    if not has_deadline:
        return result
    search_result = replace(result.search_result, hypotheses=sample)
    if for_saving:
        search_result = detach_search_result(replace(search_result, dataset=None), split_candidates=False)
    if render:
        render(replace(result, search_result=search_result))
    seconds_per_tree = max(monitor.seconds - start_seconds, 1e-6) / len(sample)
    seconds = GRACE_SECONDS if result.interrupted else max(monitor.remaining_seconds, GRACE_SECONDS)
    tree_count = max(int(seconds / seconds_per_tree), SAMPLE_SIZE)
    return result.truncate(tree_count, "interrupt" if result.interrupted else "time_limit")
