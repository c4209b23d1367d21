"""The same work on this checkout and on the revision `--baseline`, on one thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from experiments.benchmarks import cart, fuzzy, published, rivals, standalone, startup
from experiments.benchmarks.runner import (
    PROJECT_ROOT,
    Measurement,
    Runner,
    check_equal,
    format_duration,
    format_ratio,
)
from experiments.benchmarks.workloads import check_same_result

type Case = Callable[..., Measurement]  # Takes the runner, and the revision's directory as `root`.


def run_section(runner: Runner) -> None:
    workloads = standalone.WORKLOADS | published.WORKLOADS
    cases: dict[str, Case] = {
        **{str(problem): problem.measure_etree for problem in rivals.PROBLEMS},
        **{name: workload.measure for name, workload in workloads.items()},
        **{
            f"fuzzy, {name}": partial(fuzzy.measure_search, case, "fuzzy")
            for name, case in fuzzy.CASES.items()
        },
        **{name: partial(cart.measure_etree, case) for name, case in cart.CASES.items()},
        "startup, wine": startup.measure_warm_start,
    }
    runner.print_table(
        ("work", "now", "baseline", "speed-up", "MiB: now, baseline"), cases, _compare_revisions
    )


def _compare_revisions(runner: Runner, measure_case: Case) -> tuple[str, ...]:
    roots: tuple[Path, Path] = PROJECT_ROOT, runner.baseline_root
    current, baseline = (measure_case(runner, root=root) for root in roots)
    if isinstance(current.answer, dict):
        check_equal(
            "completeness",
            current.answer["complete"],
            current.answer["complete"] or baseline.answer["complete"],
        )
        check_same_result(current, baseline)
    else:
        check_equal("the answer", current.answer, baseline.answer)
    return (
        *map(format_duration, (current.seconds, baseline.seconds)),
        format_ratio(baseline.seconds, current.seconds),
        f"{current.megabytes:.0f}, {baseline.megabytes:.0f}",
    )
