"""Chooses the executor for a task's `search.cluster`. Dask is imported only where a cluster is named."""

import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from etree.errors import ETreeError
from etree.mining.executor import LOCAL_EXECUTOR, Executor
from etree.mining.sweep import Row, Setting, SummarizeCallback, run_sweep_settings
from etree.preprocessing.dataset import Dataset
from etree.tables.request import import_extra
from etree.tables.sources import is_partitioned
from etree.task import Task
from etree.utils.monitor import ProgressCallback
lazy from etree.mining.distributed.connection import connect_cluster
lazy from etree.mining.distributed.executor import ClusterExecutor, PartitionExecutor

log = logging.getLogger("etree")


@contextmanager
def open_executor(
    tasks: Sequence[Task],
    frame: Any = None,
    *,
    client: Any = None,
    progress: ProgressCallback | None = None,
    needs_summary: bool = False,
    is_sweep: bool = False,
) -> Iterator[Executor]:
    """Yield the executor for `tasks`, which name one cluster. A Dask `client` replaces `search.cluster`."""
    task = tasks[0]
    address = client or task.search.cluster
    if address is None:
        yield LOCAL_EXECUTOR
        return
    import_extra("distributed", "cluster", "A cluster")
    if _has_partitions(task, frame):
        for partitioned_task in tasks:
            _validate_for_partitions(partitioned_task, needs_summary)
        with connect_cluster(address, task.search.threads, progress) as cluster:
            yield PartitionExecutor(cluster, tasks)
    elif is_sweep or task.conditions or (task.validation and task.validation.folds):
        with connect_cluster(address, task.search.threads, progress) as cluster:
            yield ClusterExecutor(cluster, tasks)
    else:
        if address != "local":
            with connect_cluster(address, None, None):
                pass  # an unreachable scheduler is an error, whether or not this task needs it
        log.info("One search of one table runs on this machine. Workers read a directory or a glob.")
        yield LOCAL_EXECUTOR


def dispatch_sweep(
    settings: Sequence[Setting],
    frame: Any = None,
    *,
    notify: Callable[[Dataset], None],
    summary: SummarizeCallback | None = None,
    progress: ProgressCallback | None = None,
    client: Any = None,
) -> Iterator[Row]:
    """Run a sweep with each setting on the cluster that it names."""

    def get_executor_key(setting: Setting) -> tuple[Any, bool]:
        address = client or setting.task.search.cluster
        return address, address is not None and _has_partitions(setting.task, frame)

    for _, group in itertools.groupby(settings, get_executor_key):
        group_settings = list(group)
        tasks = [setting.task for setting in group_settings]
        with open_executor(tasks, frame, client=client, progress=progress, is_sweep=True) as executor:
            yield from run_sweep_settings(
                group_settings, frame, executor, notify=notify, summarize=summary, progress=progress
            )


def _has_partitions(task: Task, frame: Any) -> bool:
    return frame is None and task.data is not None and is_partitioned(task.data)


def _validate_for_partitions(task: Task, needs_summary: bool) -> None:
    prune = task.search.prune
    for is_used, feature in (
        (task.validation, "`validation`"),
        (task.conditions, "`conditions`"),
        (any(setting.fuzzy for setting in (task.attributes or {}).values()), "A fuzzy attribute"),
        (prune and prune.method == "reduced_error", "Reduced-error pruning"),
        (task.output.selects_kinds, "output.distinct"),
        (task.output.diverse, "output.diverse"),
        (needs_summary, "The summary"),
    ):
        if is_used:
            raise ETreeError(
                f"{feature} needs all rows in one process, but on a cluster the files of a directory or glob "
                "stay with the workers. Remove it or search.cluster, or put the table in one file."
            )
