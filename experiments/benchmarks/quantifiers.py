"""Rankings by 4ft-quantifiers: against the ranking by accuracy, and against STreeD's best F-measure."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from experiments.benchmarks import rival_jobs
from experiments.benchmarks.etree_jobs import Settings, prepare_mining
from experiments.benchmarks.runner import Measurement, Runner, check_equal, format_duration, format_ratio
from experiments.benchmarks.workloads import OPTIMAL_TREE, Workload, load_matrix, load_table

POSITIVE_CLASSES: dict[str, list[Any]] = {
    "barbora": ["B", "D"],
    "adult": [">50K"],
    "credit-g": ["bad"],
    "car": ["good", "vgood"],
    "lending": ["bad"],
    "covertype": [3],
}
QUESTIONS = ("F", "founded implication", "above average", "Fisher", "χ²", "precision and recall", "macro F")


def run_section(runner: Runner) -> None:
    cases = {
        f"grid, {table}, depth {depth}": (table, depth)
        for table, depth in product(POSITIVE_CLASSES, (3, 4, 5))
    }
    header = (
        "† is incomplete",
        "accuracy",
        *QUESTIONS,
        "slowest ÷ (5 × accuracy + 1 s), without macro F",
        "MiB",
    )
    runner.print_table(header, cases, _measure_grid_row)
    cases = {
        f"STreeD, {table}, depth {depth}": (table, depth)
        for table, depth in product(("compas", "anneal", "bike"), (3, 4))
    }
    runner.print_table(("best F-measure", "value", "ETree", "rival", "ratio"), cases, _measure_best_f)


def _get_questions(table: str) -> list[Settings]:
    """Return the quality settings of QUESTIONS. The limits scale with the class's frequency."""
    columns, target = load_table(table)
    is_positive = np.isin(columns[target], POSITIVE_CLASSES[table])
    base = {"base": max(int(is_positive.sum()) // 5, 20)}
    both_limits = {"precision": round(min(1.5 * float(is_positive.mean()), 0.9), 3), "recall": 0.5}
    rankings = [
        *(("f_measure", {}), ("founded_implication", base), ("above_average", base)),
        *(("fisher", {}), ("chi_square", {}), ("f_measure", both_limits)),
    ]
    return [
        *(
            {"quality.class": POSITIVE_CLASSES[table], "quality.rank_by": name, "quality.quantifiers": limits}
            for name, limits in rankings
        ),
        {"quality.rank_by": "f_measure", "quality.average": "macro"},
    ]


def _measure_grid_row(runner: Runner, case: tuple[str, int]) -> tuple[str, ...]:
    table, depth = case
    columns, target = load_table(table)
    settings = {"target": target, "search.max_depth": depth, "search.n_best": 3, "search.threads": 1}
    if table == "barbora":
        settings["search.forbid"] = ["birth_number"]  # It identifies a client.

    def measure_question(question: Settings) -> Measurement:  # All other keys have their current defaults.
        return runner.measure_etree(partial(prepare_mining, columns, {**settings, **question}))

    accuracy = measure_question({"quality.rank_by": "accuracy"})
    measurements = list(map(measure_question, _get_questions(table)))
    return (
        *(
            format_duration(item.seconds) + "†" * (not item.answer["complete"])
            for item in (accuracy, *measurements)
        ),
        format_ratio(max(item.seconds for item in measurements[:-1]), 5 * accuracy.seconds + 1),
        f"{max(item.megabytes for item in measurements):.0f}",
    )


def _measure_best_f(runner: Runner, case: tuple[str, int]) -> tuple[str, ...]:
    table, depth = case
    question = {"quality.class": 1, "quality.labels": "free", "quality.rank_by": "f_measure"}
    settings = OPTIMAL_TREE | question | {"search.max_depth": depth}
    etree = Workload(table, settings, includes_typing=True).measure(runner)
    rival = runner.measure_rival(
        partial(rival_jobs.prepare_single_tree, "STreeD F1", *load_matrix(table), depth)
    )
    check_equal("the best F-measure", *(side.answer["score"] for side in (etree, rival) if side))
    value = f"{etree.answer['score']:.4f}" + "†" * (not etree.answer["complete"])
    return value, format_duration(etree.seconds), *runner.format_rival(etree, rival)
