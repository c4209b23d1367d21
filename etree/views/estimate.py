"""A search estimate as text and as JSON."""

from collections.abc import Callable, Iterator
from typing import Any

from etree.mining.estimation import Estimate, Range
from etree.task import Task


def serialize_estimate(estimate: Estimate) -> dict[str, Any]:
    return {
        key: value._asdict() if isinstance(value, Range) else value
        for key, value in estimate._asdict().items()
    }


def format_estimate(estimate: Estimate, task: Task) -> Iterator[str]:
    yield "Counted in full:\n" if estimate.is_exact else "Estimated from random samples of the nodes:\n"
    yield _format_range(
        "Nodes",
        estimate.nodes,
        lambda nodes: f"{nodes if estimate.is_exact else _round_to_two_digits(nodes):,.0f}",
    )
    yield _format_range("Trees", estimate.log10_trees, _format_tree_count)
    yield _format_range("Time", estimate.seconds, _format_duration)
    yield _format_range("Memory", estimate.memory, _format_byte_count)
    yield "Time and memory are those of one search, after the table has been read.\n"
    _, likely, high = map(_format_duration, estimate.ranking_seconds)
    yield f"Ranking and counting take about {likely} of that time, and up to {high}.\n"
    if task.conditions or (task.validation and task.validation.folds):
        yield "This task repeats the search for each fold or condition.\n"
    if estimate.may_skip:
        yield "Bounds will skip many of these nodes, so expect the lower end.\n"
    elif estimate.seconds.likely > 10 and task.search.branching == "node" and task.output.count == "all":
        yield "With output.count: none, bounds may skip most of these nodes.\n"
    if estimate.memory.likely > estimate.memory_limit and not estimate.may_skip:
        yield (
            f"That is beyond the memory limit of {_format_byte_count(estimate.memory_limit)}, "
            "where the search will stop with its best trees so far. "
            "Lower search.max_depth or search.n_best, or raise search.min_frequency.\n"
        )


def _format_range(name: str, values: Range, format_value: Callable[[float], str]) -> str:
    low, likely, high = map(format_value, values)
    return f"  {name:<8}{likely}\n" if low == high else f"  {name:<8}{likely:<16}({low} to {high})\n"


def _round_to_two_digits(number: float) -> float:
    return float(f"{number:.2g}")


def _format_tree_count(log10: float) -> str:
    if log10 < 9:
        return f"{_round_to_two_digits(10**log10):,.0f}"
    if log10 < 100:
        digits, _, power = f"{10**log10:.1e}".partition("e+")
        return f"{digits} × 10^{int(power)}"
    return f"10^{_round_to_two_digits(log10):,.0f}"


def _format_duration(seconds: float) -> str:
    units = (("years", 31_557_600), ("days", 86_400), ("hours", 3600), ("minutes", 60))
    name, length = next(((name, length) for name, length in units if seconds >= 2 * length), ("s", 1))
    return f"{_round_to_two_digits(seconds / length):,g} {name}"


def _format_byte_count(size: float) -> str:
    name, length = next(
        ((name, 10**power) for name, power in (("TB", 12), ("GB", 9)) if size >= 10**power), ("MB", 1e6)
    )
    return f"{_round_to_two_digits(size / length):,g} {name}" if size >= 1e6 else "< 1 MB"
