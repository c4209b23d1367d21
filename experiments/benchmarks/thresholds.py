"""Splits of raw numbers, against ConTree, ArborEnum and LicketySPLIT."""

from functools import partial
from statistics import fmean, geometric_mean

from experiments.benchmarks import rival_jobs
from experiments.benchmarks.rivals import get_near_best_settings
from experiments.benchmarks.runner import (
    BenchmarkError,
    Measurement,
    Runner,
    check_equal,
    format_duration,
    format_ratio,
    print_row,
)
from experiments.benchmarks.workloads import OPTIMAL_TREE, Workload, load_matrix

# The least training errors at depths 2, 3 and 4, from ConTree's runs or its repository. They check ETree's
# answer where ConTree is stopped.
KNOWN_OPTIMA = {
    "avila": (4781, 4329), "bank": (82, 19, 0), "bean": (3667, 1406), "bidding": (95, 37, 16),
    "eeg": (4012, 3495), "fault": (647, 494), "htru": (300, 275), "magic": (2971, 2567),
    "occupancy": (86, 47, 26), "page": (200, 125), "raisin": (91, 76), "rice": (203, 189),
    "room": (441, 62, 11), "segment": (786, 208), "skin": (14249, 6161), "wilt": (37, 18, 2),
}  # fmt: skip
NEAR_BEST_CASES = (("bank", 2), ("bank", 3), ("raisin", 2), ("raisin", 3), ("rice", 2))
NEAR_BEST_MARGIN = 0.05
HEURISTIC_SETTINGS = {"search.thresholds": 2, "search.n_best": ["all", 3, 1], "search.criterion": "info_gain"}


def run_section(runner: Runner) -> None:
    for depth in (2, 3, 4):
        _compare_with_contree(runner, depth)
    cases = {f"ArborEnum, {table}, depth {depth}": (table, depth) for table, depth in NEAR_BEST_CASES}
    header = "near-best set", "least loss", "trees", "the rival's trees", "ETree", "rival", "ratio", "MiB"
    runner.print_table(header, cases, _measure_near_best)
    for depth in (3, 5):
        _compare_with_licketysplit(runner, depth)


def _measure_etree(runner: Runner, table: str, depth: int, settings: dict[str, object]) -> Measurement:
    settings = {"search.thresholds": "all", "search.max_depth": depth} | settings
    measurement = Workload(f"numeric:{table}", settings, includes_typing=True).measure(runner)
    if not measurement.answer["complete"]:
        raise BenchmarkError("ETree's ranking is incomplete")
    return measurement


def _measure_learner(runner: Runner, name: str, table: str, depth: int) -> Measurement | None:
    return runner.measure_rival(
        partial(rival_jobs.prepare_single_tree, name, *load_matrix(f"numeric:{table}"), depth)
    )


def _compare_with_contree(runner: Runner, depth: int) -> None:
    ratios = []

    def measure_table(runner: Runner, table: str) -> tuple[str, ...]:
        etree = _measure_etree(runner, table, depth, OPTIMAL_TREE)
        rival = _measure_learner(runner, "ConTree", table, depth)
        errors = etree.answer["errors"]
        check_equal(
            "the optimum", errors, rival.answer["errors"] if rival else KNOWN_OPTIMA[table][depth - 2]
        )
        ratios.append((rival.seconds if rival else runner.timeout) / etree.seconds)
        return (
            f"{errors:,.0f}",
            format_duration(etree.seconds),
            *runner.format_rival(etree, rival),
            f"{etree.megabytes:.0f}",
        )

    cases = {
        f"ConTree, {name}, depth {depth}": name
        for name, optima in KNOWN_OPTIMA.items()
        if optima[depth - 2 :]
    }
    runner.print_table(("optimal tree", "errors", "ETree", "rival", "ratio", "MiB"), cases, measure_table)
    if len(ratios) > 1:
        print_row(
            "geometric mean, with a stopped run at its timeout",
            "",
            "",
            "",
            f"{geometric_mean(ratios):.1f}",
            "",
        )


def _measure_near_best(runner: Runner, case: tuple[str, int]) -> tuple[object, ...]:
    table, depth = case
    etree = _measure_etree(runner, table, depth, get_near_best_settings(f"numeric:{table}", NEAR_BEST_MARGIN))
    features, classes = load_matrix(f"numeric:{table}")
    job = partial(rival_jobs.prepare_near_best, "ArborEnum", features, classes, depth, NEAR_BEST_MARGIN)
    rival = runner.measure_rival(job)
    loss = round(etree.answer["errors"] + etree.answer["leaves"] * rival_jobs.get_leaf_cost(len(classes)))
    check_equal("the least loss", loss, rival.answer["loss"] if rival else loss)
    count = ("" if etree.answer["counts_exact"] else "inexact: ") + f"{etree.answer['sound'] or 0:,}"
    rival_count = f"{rival.answer['sound']:,}" if rival else ""
    times = format_duration(etree.seconds), *runner.format_rival(etree, rival)
    return loss, count, rival_count, *times, f"{etree.megabytes:.0f}"


def _compare_with_licketysplit(runner: Runner, depth: int) -> None:
    rows: list[tuple[float, ...]] = []

    def format_row(
        accuracy: float, rival_accuracy: float, seconds: float, rival_seconds: float
    ) -> tuple[str, ...]:
        times = map(format_duration, (seconds, rival_seconds))
        return f"{accuracy:.2%}", f"{rival_accuracy:.2%}", *times, format_ratio(rival_seconds, seconds)

    def measure_table(runner: Runner, table: str) -> tuple[str, ...]:
        etree = _measure_etree(runner, table, depth, OPTIMAL_TREE | HEURISTIC_SETTINGS)
        if not (rival := _measure_learner(runner, "LicketySPLIT", table, depth)):
            raise BenchmarkError(f"LicketySPLIT did not finish in {runner.timeout:g} s")
        accuracies = (1 - side.answer["errors"] / etree.answer["rows"] for side in (etree, rival))
        rows.append((*accuracies, etree.seconds, rival.seconds))
        return format_row(*rows[-1])

    header = "near-optimal tree", "training accuracy", "the rival's", "ETree", "rival", "ratio"
    runner.print_table(
        header, {f"LicketySPLIT, {name}, depth {depth}": name for name in KNOWN_OPTIMA}, measure_table
    )
    if len(rows) > 1:
        print_row("mean", *format_row(*map(fmean, zip(*rows, strict=True))))
