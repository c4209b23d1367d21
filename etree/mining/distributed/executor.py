"""The executors that use Dask workers.

Running one function on each file of a table.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from distributed import get_worker

import quantifiers
from etree import plugins
from etree.mining.distributed.client import ClusterClient
from etree.mining.distributed.histograms import ClusterHistogramBuilder
from etree.mining.distributed.loading import check_readable, resolve_worker_paths
from etree.mining.distributed.preprocessing import prepare_partitions
from etree.mining.executor import Executor, PreparedData
from etree.task import Data, Task
from etree.utils.limits import get_default_memory_limit
from etree.utils.monitor import RunMonitor, get_monitor
from quantifiers.elementwise import Elementwise


@dataclass(frozen=True)
class PluginSet:
    """The user-defined functions that some tasks name, for registration on a worker."""

    criteria: dict[str, Any]
    tree_scores: dict[str, Any]
    user_quantifiers: list[quantifiers.Quantifier]

    @classmethod
    def from_tasks(cls, tasks: Sequence[Task]) -> PluginSet:
        criteria = {task.search.criterion for task in tasks}
        names = {name for task in tasks for name in (task.quality.rank_by, *task.quality.quantifiers)}
        named_quantifiers = map(quantifiers.get, names.intersection(quantifiers.names()))
        return cls(
            {name: plugins.criteria[name] for name in criteria.intersection(plugins.criteria)},
            {name: plugins.tree_scores[name] for name in names.intersection(plugins.tree_scores)},
            [quantifier for quantifier in named_quantifiers if isinstance(quantifier.function, Elementwise)],
        )

    def register(self) -> None:
        plugins.criteria.update(self.criteria)
        plugins.tree_scores.update(self.tree_scores)
        for quantifier in self.user_quantifiers:
            assert isinstance(quantifier.function, Elementwise)
            properties = {
                key: getattr(quantifier, key) for key in ("name", "lower_is_better", "unit_range", "needs")
            }
            quantifiers.quantifier(quantifier.function.function, **properties)


class ClusterExecutor(Executor):
    """Reads the table in this process, and runs independent searches on the workers."""

    def __init__(self, cluster: ClusterClient, tasks: Sequence[Task]) -> None:
        self._cluster, self._plugins = cluster, PluginSet.from_tasks(tasks)

    def map[Context, Job, Value](
        self, function: Callable[[Context, Job], Value], context: Context, jobs: Iterable[Job]
    ) -> Iterator[Value]:
        deadline = time.time() + get_monitor().remaining_seconds  # machines share only the wall clock
        call = self._cluster.broadcast((self._plugins, deadline, function, context))
        return self._cluster.gather_in_order(
            (self._cluster.submit(_run_on_worker, call, job) for job in jobs), "searches"
        )


class PartitionExecutor(ClusterExecutor):
    """Has the workers read and count the files of a directory or glob."""

    holds_partitions = True

    def read_data(self, task: Task, frame: Any) -> PreparedData:
        dataset, profile, row_count, partitions = prepare_partitions(self._cluster, task)
        is_weighted = task.weights is not None
        return PreparedData(
            dataset,
            ClusterHistogramBuilder(
                self._cluster, partitions, dataset.attributes, profile.class_totals, row_count, is_weighted
            ),
            profile,
        )


def _run_on_worker(call: tuple[PluginSet, float, Callable[[Any, Any], Any], Any], job: Any) -> Any:
    """Run on one thread, within its fraction of the worker's memory, until the client cancels."""
    plugin_set, deadline, function, context = call
    plugin_set.register()
    worker = get_worker()
    task_state = worker.state.tasks[worker.get_current_task()]
    worker_memory = min(get_default_memory_limit(), (worker.memory_manager.memory_limit or 2**62) // 2)
    monitor = RunMonitor(
        deadline - time.time(),
        worker_memory // worker.state.nthreads,
        thread_count=1,
        is_cancelled=lambda: task_state.state == "cancelled" or worker.status.name in ("closing", "closed"),
    )
    try:
        with monitor.activate():
            return function(context, job)
    except KeyboardInterrupt:  # raised on cancellation; it would end the worker
        raise InterruptedError("The search was cancelled.") from None


PREFETCHED_FILES = 2  # for each thread of the cluster: finished answers wait in the workers' memory


def map_files[Answer](
    cluster: ClusterClient, function: Callable[[Any, Data, str], Answer], shared: Any, data: Data, stage: str
) -> Iterator[Answer]:
    """Yield `function(shared, data, path)`, in the order of the files."""
    data, paths = resolve_worker_paths(data)
    context = cluster.broadcast((function, shared, data))
    window = PREFETCHED_FILES * max(sum(cluster.get_thread_counts().values()), 1)
    return cluster.gather_in_order(
        (cluster.submit(_run_on_file, context, path) for path in paths), stage, window
    )


def _run_on_file[Answer](context: tuple[Callable[[Any, Data, str], Answer], Any, Data], path: str) -> Answer:
    function, shared, data = context
    check_readable(path)
    return function(shared, data, path)
