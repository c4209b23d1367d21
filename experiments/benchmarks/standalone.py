"""Searches without a rival, on one thread and on all cores, and the accuracy of `etree estimate` for them."""

import math
from functools import partial

from experiments.benchmarks.etree_jobs import prepare_estimate
from experiments.benchmarks.runner import CORE_COUNT, Runner, format_duration, format_ratio
from experiments.benchmarks.workloads import Workload, check_same_result

_COVERTYPE_NUMBERS = (
    *("Elevation", "Aspect", "Slope", "Hillshade_9am", "Hillshade_Noon", "Hillshade_3pm"),
    *(f"Horizontal_Distance_To_{name}" for name in ("Hydrology", "Roadways", "Fire_Points")),
    "Vertical_Distance_To_Hydrology",
)
_COVERTYPE_INTERVALS = (
    {name: {"equal_width": 10} for name in _COVERTYPE_NUMBERS}
    | {f"Wilderness_Area{number}": None for number in range(1, 5)}
    | {f"Soil_Type{number}": None for number in range(1, 41)}
)
_ALL_ATTRIBUTES = {"search.n_best": "all"}
_UNCOUNTED = _ALL_ATTRIBUTES | {"output.count": "none"}


def _create_workload(table: str, depth: int, settings: dict[str, object] | None = None) -> Workload:
    return Workload(table, {"search.max_depth": depth} | (settings or {}))


WORKLOADS = {
    "Covertype, thresholds, depth 3": _create_workload("covertype", 3),
    "Covertype, thresholds, depth 5": _create_workload("covertype", 5),
    "Covertype, 10 intervals each, depth 5": _create_workload(
        "covertype", 5, {"attributes": _COVERTYPE_INTERVALS, "search.min_frequency": 100}
    ),
    "Covertype, one class's F-measure, depth 3": _create_workload("covertype", 3, {"quality.class": 3}),
    "adult, depth 3": _create_workload("adult", 3),
    "adult, 5 best, depth 6": _create_workload("adult", 6, {"search.n_best": 5}),
    "adult, one class's F-measure, depth 4": _create_workload("adult", 4, {"quality.class": ">50K"}),
    "adult, siblings, 4 best, 5 steps": _create_workload(
        "adult", 5, {"search.branching": "siblings", "search.n_best": 4}
    ),
    "adult, level, depth 6": _create_workload("adult", 6, {"search.branching": "level"}),
    "mushroom, all attributes, depth 4": _create_workload(
        "mushroom", 4, _ALL_ATTRIBUTES | {"search.min_frequency": 1}
    ),
    "bike, all attributes, depth 4": _create_workload("bike", 4, _ALL_ATTRIBUTES),
    "bike, all attributes, depth 5, uncounted": _create_workload("bike", 5, _UNCOUNTED),
    "1,000 columns of numbers, depth 3": _create_workload("numbers:20000x1000", 3),
    "1,000 columns of flags, all attributes, depth 2": _create_workload("flags:20000x1000", 2, _UNCOUNTED),
    "a column with 1,000 values, depth 4": _create_workload(
        "categories:200000x8", 4, {"search.min_frequency": 20}
    ),
    "500,000 generated rows, depth 4": _create_workload("numbers:500000x8", 4),
    "5,000,000 generated rows, depth 4": _create_workload("numbers:5000000x8", 4),
}


def run_section(runner: Runner) -> None:
    header = (
        "search",
        "nodes",
        "one thread",
        f"speed-up on {CORE_COUNT} cores",
        "MiB",
        "estimate",
        "outside its range",
    )
    runner.print_table(header, WORKLOADS, _measure_workload)


def _measure_workload(runner: Runner, workload: Workload) -> tuple[str, ...]:
    serial, speedup = workload.measure(runner), ""
    if serial.seconds > 1:
        parallel = workload.measure(runner, CORE_COUNT)
        check_same_result(serial, parallel)
        speedup = format_ratio(serial.seconds, parallel.seconds)
    actual = {"seconds": serial.seconds, "memory": serial.megabytes * 2**20}
    if tree_count := serial.answer["trees"]:
        actual |= {"nodes": serial.answer["nodes"], "log10_trees": math.log10(tree_count)}
    estimate = workload.measure(runner, prepare_job=partial(prepare_estimate, fields=list(actual)))
    misses = [
        f"{name} ({actual[name]:.3g} against {low:.3g} to {high:.3g})"
        for name, (low, _, high) in estimate.answer.items()
        if not low - 1e-6 <= actual[name] <= high + 1e-6
    ]
    return (
        f"{serial.answer['nodes']:,}" + ("" if serial.answer["complete"] else " (incomplete)"),
        *(format_duration(serial.seconds), speedup, f"{serial.megabytes:.0f}"),
        *(format_duration(estimate.seconds), ", ".join(misses)),
    )
