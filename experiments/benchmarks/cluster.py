"""A Dask cluster on loopback: a table too large for its workers, the overhead of a batch, and a sweep."""

import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import etree
from etree.mining.distributed.client import ClusterClient
from etree.mining.distributed.connection import start_local_client
from etree.mining.distributed.executor import PartitionExecutor
from etree.mining.executor import LOCAL_EXECUTOR
from etree.mining.pipeline import RunOptions, run_task
from etree.task import Task, make_task
from experiments.benchmarks.etree_jobs import to_sections
from experiments.benchmarks.runner import BenchmarkError, Runner, check_equal, format_duration, format_ratio
from experiments.benchmarks.worker import get_process_megabytes, time_call
from tests.released_defaults import RELEASED_SETTINGS

FILE_COUNT, ROWS_PER_FILE = 100, 500_000
WORKER_COUNT, WORKER_BYTES = 2, 1_500_000_000
SWEEP_ROWS = 500_000
SWEEP = {"search.criterion": ["chi2", "gini", "info_gain"], "search.min_frequency": range(100, 700, 100)}
_BATCH_REPEATS = 20
_RANKING_ONLY = RunOptions(split_candidates=False)


def run_section(runner: Runner) -> None:
    cases = {"large": _measure_large_table, "batch": _measure_batch, "sweep": _measure_sweep}
    runner.print_table(
        ("case", "figures"), cases, lambda runner, measure: ["; ".join(measure(runner.directory))]
    )


def generate_table(row_count: int, seed: int) -> pl.DataFrame:
    """Return 20 columns of 8 bytes: 12 flags, 4 with ten values, 2 with 80, one continuous, and the class."""
    rng = np.random.default_rng(seed)
    columns: dict[str, np.ndarray] = {"amount": rng.lognormal(size=row_count)}
    for name, column_count, value_count in (("flag", 12, 2), ("grade", 4, 10), ("age", 2, 80)):
        columns |= {
            f"{name}_{index}": rng.integers(0, value_count, row_count) for index in range(column_count)
        }
    risk = (
        (columns["amount"] > 1.5) * 1.0 + (columns["age_0"] < 25) + columns["flag_0"] * columns["grade_0"] / 6
    )
    return pl.DataFrame(columns | {"y": (risk + rng.normal(0, 0.5, row_count) > 1.1).astype(np.int64)})


def _write_partitions(parent_directory: Path, file_count: int, rows_per_file: int) -> Task:
    """Write generated Parquet files, and return the task that mines them."""
    directory = tempfile.mkdtemp(dir=parent_directory)
    for index in range(file_count):
        generate_table(rows_per_file, index).write_parquet(
            Path(directory, f"{index:03}.parquet"), compression="lz4"
        )
    return make_task(to_sections(RELEASED_SETTINGS) | {"data": directory, "target": "y"})


def _measure_large_table(directory: Path) -> list[str]:
    task = _write_partitions(directory, FILE_COUNT, ROWS_PER_FILE)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:  # It has its own peak memory.
        return pool.submit(_mine_large_table, task).result()


def _mine_large_table(task: Task) -> list[str]:
    get_peak_megabytes = partial(get_process_megabytes, "VmHWM")
    with start_local_client(WORKER_COUNT, memory_limit=WORKER_BYTES) as client:
        first_file = f"{task.data and task.data.path}/00[0].parquet"
        etree.mine(first_file, task=task, search={"cluster": client})  # Loads the kernels.
        cluster, workers = ClusterClient(client, None), set(client.nthreads())
        reading_seconds, data = time_call(partial(PartitionExecutor(cluster, [task]).read_data, task, None))
        held_bytes = sum(size for key, size in client.nbytes(summary=False).items() if "bin_partition" in key)
        initial_sent, initial_received = cluster.bytes_sent, cluster.bytes_received
        result = run_task(task, data, LOCAL_EXECUTOR, _RANKING_ONLY).search_result
        if not result.complete or set(client.nthreads()) != workers:
            raise BenchmarkError("a worker was lost")
        batch_count = data.histogram_builder.batch_count
        return [
            f"{result.rows:,} rows read and encoded in {format_duration(reading_seconds)}",
            f"search {format_duration(result.seconds)} for {result.nodes} nodes in {batch_count} batches",
            f"workers hold {held_bytes / 1e6:,.0f} MB, {held_bytes / result.rows:.1f} bytes a row",
            f"a worker's peak {max(client.run(get_peak_megabytes).values()):,.0f} MiB",
            f"the client's and scheduler's peak {get_peak_megabytes():,.0f} MiB",
            f"{(cluster.bytes_sent - initial_sent) / batch_count / 1e3:,.1f} kB sent a batch",
            f"{(cluster.bytes_received - initial_received) / batch_count / 1e3:,.0f} kB received a batch",
        ]


def _measure_batch(directory: Path) -> list[str]:
    """Measure on a table so small that counting takes no time."""
    task = _write_partitions(directory, WORKER_COUNT, 500)
    with start_local_client(WORKER_COUNT) as client:
        cluster = ClusterClient(client, None)
        data = PartitionExecutor(cluster, [task]).read_data(task, None)
        initial_round_trips = cluster.round_trips
        results = [run_task(task, data, LOCAL_EXECUTOR, _RANKING_ONLY) for _ in range(_BATCH_REPEATS)]
    batch_count = data.histogram_builder.batch_count
    seconds = min(result.search_result.seconds for result in results) * _BATCH_REPEATS / batch_count
    return [
        f"{(cluster.round_trips - initial_round_trips) / batch_count:g} round trips",
        format_duration(seconds),
    ]


def _measure_sweep(_: Path) -> list[str]:
    table, times, answers = generate_table(SWEEP_ROWS, 0), [], []
    for worker_count in (1, 2):
        with start_local_client(worker_count) as client:
            settings = RELEASED_SETTINGS | {
                "search.max_depth": 4,
                "search.n_best": 4,
                "search.cluster": client,
            }
            sweep = partial(etree.sweep, target="y", **to_sections(settings))
            sweep(table[:70_000], over={"search.max_depth": [2] * 8})  # Loads the kernels on each worker.
            seconds, rows = time_call(partial(sweep, table, over=SWEEP))
        times.append(seconds)
        answers.append([row | {"seconds": None} for row in rows])
    check_equal("the sweep", *answers)
    one, two = map(format_duration, times)
    return [f"{one} on one worker", f"{two} on two", f"speed-up {format_ratio(*times)}"]
