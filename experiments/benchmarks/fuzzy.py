"""A fuzzy search against the crisp one with as many intervals, on one thread."""

from pathlib import Path

from experiments.benchmarks.runner import PROJECT_ROOT, Measurement, Runner, format_duration, format_ratio
from experiments.benchmarks.workloads import Workload, load_table

type Case = tuple[str, int, int]  # The table, how many of its first columns to use, and the depth.

SET_COUNT = 4
CASES: dict[str, Case] = {
    "breast_cancer, 569 rows": ("breast_cancer", 30, 4),
    "barbora, 6,181 rows": ("barbora", 7, 4),
    "Covertype, 100,000 rows": ("covertype:100000", 10, 3),
    "Covertype, 581,012 rows": ("covertype", 10, 3),
}


def run_section(runner: Runner) -> None:
    runner.print_table(("table", "crisp", "nodes", "fuzzy", "nodes", "ratio"), CASES, _compare_searches)


def measure_search(case: Case, discretization: str, runner: Runner, root: Path = PROJECT_ROOT) -> Measurement:
    """Measure the search in which each numeric column has the attribute setting `discretization`."""
    table, column_count, depth = case
    columns = list(dict(load_table(table)[0]).items())[:column_count]
    attributes = {name: {discretization: SET_COUNT} for name, values in columns if values.dtype != object}
    return Workload(table, {"attributes": attributes, "search.max_depth": depth}).measure(runner, root=root)


def _compare_searches(runner: Runner, case: Case) -> tuple[str, ...]:
    crisp, fuzzy = (measure_search(case, name, runner) for name in ("equal_width", "fuzzy"))
    cells = (
        cell
        for side in (crisp, fuzzy)
        for cell in (format_duration(side.seconds), f"{side.answer['nodes']:,}")
    )
    return *cells, format_ratio(fuzzy.seconds, crisp.seconds)
