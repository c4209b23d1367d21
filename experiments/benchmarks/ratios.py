"""The ratio of two times for each kind of work, on one thread and on all cores."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from experiments.benchmarks.etree_jobs import prepare_commands, prepare_frame_listing
from experiments.benchmarks.rivals import Problem
from experiments.benchmarks.runner import (
    CORE_COUNT,
    BenchmarkError,
    Runner,
    check_equal,
    format_duration,
    format_ratio,
)
from experiments.benchmarks.standalone import WORKLOADS
from experiments.benchmarks.startup import compare_compilation
from experiments.benchmarks.workloads import OPTIMAL_TREE, Workload, check_same_result, load_table

type TimePair = tuple[float, float]  # The numerator and denominator of a ratio, in seconds.
type Comparison = Callable[[Runner, int], TimePair]  # Takes the thread count.

NEAR_BEST_PROBLEMS = (
    *(Problem("near-best", "compas", depth) for depth in (3, 4, 5)),
    *(Problem("near-best", "coupons", 4), Problem("near-best", "coupons", 5, margin=0.03)),
    *(Problem("near-best", "bike", depth) for depth in (4, 5)),
    *(Problem("near-best", "covbin", depth, margin=0.01) for depth in (3, 4)),
    *(Problem("near-best", "covbin2", depth, margin=0.05) for depth in (3, 4)),
)
LISTED_TREE_COUNT = 20_000
_OPTIMAL = Workload("bike", OPTIMAL_TREE | {"search.max_depth": 4})
_RAW_COVERTYPE = Workload("covertype", {"search.max_depth": 6, "search.n_best": 5})
_ADULT = Workload("adult", {"search.max_depth": 5})
_WIDE = Workload("numbers:20000x100", {"search.max_depth": 4})
_SAVE = ("-o", "{}/result.etree")


def run_section(runner: Runner) -> None:
    columns = "one thread", "ratio", f"{CORE_COUNT} cores", "ratio"
    problems = {f"rival ÷ ETree: {problem}": problem for problem in NEAR_BEST_PROBLEMS}
    runner.print_table(("work", *columns), problems, _compare_with_rivals)
    searches = {f"threads: {name}": workload for name, workload in WORKLOADS.items()}
    runner.print_table(
        ("work", "one thread", "speed-up on two", f"on {CORE_COUNT} cores"), searches, _compare_threads
    )
    comparisons: dict[str, Comparison] = {
        "optimal tree with ÷ without `class_weight`": partial(
            _compare_loss, {"quality.class_weight": "balanced"}
        ),
        "optimal tree with ÷ without `costs`": partial(
            _compare_loss, {"quality.costs": {"1": {"0": 3}}, "quality.rank_by": "avoided_cost"}
        ),
        "baseline ÷ now: raw Covertype, 5 best, depth 6": _compare_raw_covertype,
        "listing 20,000 ÷ 20 trees as a frame": _compare_frame_listing,
        "listing 20,000 ÷ 20 trees as CSV": _compare_csv_listing,
        "mining with ÷ without `-o`": _compare_saving,
        "`-o` for a tree of depth 800 ÷ 400": _compare_saved_depth,
        "`etree report` ÷ `etree mine`, 100 columns": _compare_report,
    }
    runner.print_table(("work", *columns), comparisons, _compare_on_both_thread_counts)
    compare_compilation(runner)


def _format_times(numerator: float, denominator: float) -> tuple[str, str]:
    return f"{format_duration(numerator)} ÷ {format_duration(denominator)}", format_ratio(
        numerator, denominator
    )


def _compare_on_both_thread_counts(runner: Runner, compare: Comparison) -> tuple[str, ...]:
    return *_format_times(*compare(runner, 1)), *_format_times(*compare(runner, CORE_COUNT))


def _compare_with_rivals(runner: Runner, problem: Problem) -> tuple[str, ...]:
    serial, parallel = (problem.measure_etree(runner, threads) for threads in (1, CORE_COUNT))
    rivals = problem.measure_rivals(runner)
    check_equal("the count on all cores", serial.answer, parallel.answer)
    problem.check_answers(serial.answer, rivals)
    cells = []
    for etree in (serial, parallel):  # The rivals have no threads.
        rival_time, ratio = runner.format_rival(etree, next(iter(rivals.values()), None))
        cells += [f"{rival_time} ÷ {format_duration(etree.seconds)}", ratio]
    return tuple(cells)


def _compare_threads(runner: Runner, workload: Workload) -> tuple[str, ...]:
    serial = workload.measure(runner)
    if serial.seconds < 1:
        return format_duration(serial.seconds), "", ""
    parallel = {threads: workload.measure(runner, threads) for threads in {2, CORE_COUNT}}
    check_same_result(serial, *parallel.values())
    speedups = (format_ratio(serial.seconds, parallel[threads].seconds) for threads in (2, CORE_COUNT))
    return format_duration(serial.seconds), *speedups


def _compare_loss(settings: dict[str, Any], runner: Runner, threads: int) -> TimePair:
    weighted = _OPTIMAL.update(settings).measure(runner, threads)
    if not weighted.answer["complete"]:
        raise BenchmarkError("the weighted search is incomplete")
    return weighted.seconds, _OPTIMAL.measure(runner, threads).seconds


def _compare_raw_covertype(runner: Runner, threads: int) -> TimePair:
    baseline = _RAW_COVERTYPE.measure(runner, threads, runner.baseline_root)
    current = _RAW_COVERTYPE.measure(runner, threads)
    check_same_result(baseline, current)
    return baseline.seconds, current.seconds


def _compare_frame_listing(runner: Runner, threads: int) -> TimePair:
    long, short = (
        _ADULT.update({"output.top": top}).measure(runner, threads, prepare_job=prepare_frame_listing)
        for top in (LISTED_TREE_COUNT, 20)
    )
    check_equal("the number of rows", long.answer, LISTED_TREE_COUNT)
    return long.seconds, short.seconds


def _get_mine_command(workload: Workload, threads: int, *options: str) -> list[str]:
    settings = workload.get_settings(threads)
    command = ["mine", "{}/data.parquet", "--target", settings.pop("target"), *options]
    return command + [
        word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")
    ]


def _time_command(
    runner: Runner, workload: Workload, command: list[str], setup: list[str] | None = None
) -> float:
    return runner.measure_etree(
        partial(prepare_commands, load_table(workload.table)[0], setup or command, command)
    ).seconds


def _time_mining(runner: Runner, workload: Workload, threads: int, *options: str) -> float:
    return _time_command(runner, workload, _get_mine_command(workload, threads, *options))


def _compare_csv_listing(runner: Runner, threads: int) -> TimePair:
    long, short = (
        _time_mining(runner, _ADULT.update({"output.top": top}), threads, "--format", "csv")
        for top in (LISTED_TREE_COUNT, 20)
    )
    return long, short


def _compare_saving(runner: Runner, threads: int) -> TimePair:
    return _time_mining(runner, _ADULT, threads, *_SAVE), _time_mining(runner, _ADULT, threads)


def _compare_saved_depth(runner: Runner, threads: int) -> TimePair:
    settings = {"search.preset": "cart", "search.max_depth": "none", "attributes": ["x"]}
    deep, shallow = (
        _time_mining(runner, Workload(f"chain:{depth + 1}x1", settings), threads, *_SAVE)
        for depth in (800, 400)
    )
    return deep, shallow


def _compare_report(runner: Runner, threads: int) -> TimePair:
    command = ["report", "{}/result.etree", "-o", "{}/report.html"]
    report_seconds = _time_command(runner, _WIDE, command, _get_mine_command(_WIDE, threads, *_SAVE))
    return report_seconds, _time_mining(runner, _WIDE, threads)
