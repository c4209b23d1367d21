"""Executors decide where a table is held and where independent searches run."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from etree.mining.single_search import read_task_table
from etree.preprocessing.dataset import Dataset
from etree.preprocessing.defaults import TableProfile
from etree.search.counting.histogram_builder import HistogramBuilder
from etree.tables.table import Table
from etree.task import Task
from etree.utils.monitor import StopReason, get_monitor


class PreparedData(NamedTuple):
    """Encoded rows. With a `histogram_builder`, workers hold the rows and `dataset` has none."""

    dataset: Dataset
    histogram_builder: HistogramBuilder | None = None
    profile: TableProfile | None = None  # of the workers' rows, for the defaults


class Executor:
    """Runs everything in this process. `distributed` has the subclasses for Dask."""

    holds_partitions = False

    def read_data(self, task: Task, frame: Any) -> Table | PreparedData:
        return frame if isinstance(frame, Table | PreparedData) else read_task_table(task, frame)

    def map[Context, Job, Value](
        self, function: Callable[[Context, Job], Value], context: Context, jobs: Iterable[Job]
    ) -> Iterator[Value]:
        """Yield `function(context, job)` for each job, in order and within the active monitor's deadline.

        A subclass may call it in other processes, so `function` is at module level and its value is small.
        """
        return (function(context, job) for job in jobs)


LOCAL_EXECUTOR = Executor()


class JobResult(Protocol):
    @property
    def stopped(self) -> StopReason | None: ...


def run_jobs[Context, Job, Value: JobResult](
    executor: Executor,
    function: Callable[[Context, Job], Value],
    context: Context,
    jobs: Iterable[Job],
    stage: str,
) -> tuple[list[Value], StopReason | None]:
    """Return the results of the jobs before Ctrl-C or the deadline, and what stopped any job."""
    results: list[Value] = []
    progress = get_monitor().progress
    try:
        for result in executor.map(_run_job, (function, context), jobs):
            if result is None:
                return results, "time_limit"
            if result.stopped == "interrupt":
                return results, "interrupt"
            results.append(result)
            if progress:
                progress(stage, len(results))
    except KeyboardInterrupt:
        return results, "interrupt"
    return results, next((result.stopped for result in results if result.stopped), None)


def _run_job(call: tuple[Callable[[Any, Any], Any], Any], job: Any) -> Any:
    """Return None where the deadline has passed. Progress is reported by job, not from within one."""
    function, context = call
    with get_monitor().create_child().activate() as monitor:
        monitor.progress = None
        return function(context, job) if monitor.remaining_seconds > 0 else None
