"""Creating the graph grower that a task describes."""

from dataclasses import replace

from etree.mining.precompilation import start_precompilation
from etree.preprocessing.dataset import Dataset
from etree.results.search_options import create_search_options
from etree.search.counting.histogram_builder import HistogramBuilder, LocalHistogramBuilder
from etree.search.grower import GraphGrower
from etree.task import Task
from etree.utils.monitor import RunMonitor, get_monitor

CACHE_DIVISOR = 8  # cached row masks and histograms may take the memory limit divided by this


def create_grower(
    dataset: Dataset,
    task: Task,
    *,
    histogram_builder: HistogramBuilder | None = None,
    monitor: RunMonitor | None = None,
    thread_count: int | None = None,
) -> GraphGrower:
    """`monitor` and `thread_count` replace the task's limits and `search.threads`."""
    settings = task.search
    monitor = monitor or get_monitor().create_search_monitor(settings.time_limit, settings.memory_limit)
    thread_count = thread_count or settings.threads or monitor.thread_count
    if thread_count > 1:
        start_precompilation()
    histogram_builder = histogram_builder or LocalHistogramBuilder(
        dataset, thread_count, monitor.memory_limit // CACHE_DIVISOR
    )
    options = create_search_options(settings, histogram_builder.class_totals.sum(), dataset.root)
    options = replace(
        options, lists_idle_splits=task.output.reduce == "none", counts_trees=task.output.count != "none"
    )
    return GraphGrower(histogram_builder, options, dataset.attributes, dataset.classes, monitor)
