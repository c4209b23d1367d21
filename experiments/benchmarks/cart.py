"""CARTClassifier against scikit-learn's tree on raw Covertype, from one float32 array, on one thread."""

from functools import partial
from pathlib import Path

import numpy as np
lazy from sklearn.tree import DecisionTreeClassifier

from experiments.benchmarks.etree_jobs import prepare_cart, prepare_estimator
from experiments.benchmarks.runner import PROJECT_ROOT, Measurement, Runner, format_duration
from experiments.benchmarks.worker import Job
from experiments.benchmarks.workloads import load_matrix

type Case = tuple[int | None, str]  # max_depth, and the method to time.

CASES: dict[str, Case] = {
    f"CART {method}, depth {depth or 'unlimited'}": (depth, method)
    for method in ("fit", "predict")
    for depth in (3, 10, None)
}


def run_section(runner: Runner) -> None:
    runner.print_table(("work", "leaves", "ETree", "scikit-learn", "ratio"), CASES, _compare_trees)


def measure_etree(case: Case, runner: Runner, root: Path = PROJECT_ROOT) -> Measurement:
    return runner.measure_etree(partial(prepare_cart, *load_matrix("covertype"), *case), root)


def prepare_scikit_learn(
    features: np.ndarray, classes: np.ndarray, max_depth: int | None, method: str
) -> Job:
    """Time `fit` or `predict` of scikit-learn's tree. The answer is the number of leaves."""
    model = DecisionTreeClassifier(max_depth=max_depth, random_state=0)
    return prepare_estimator(model, features, classes, method, model.get_n_leaves)


def _compare_trees(runner: Runner, case: Case) -> tuple[str, ...]:
    etree = measure_etree(case, runner)
    rival = runner.measure_etree(partial(prepare_scikit_learn, *load_matrix("covertype"), *case))
    return (
        f"{etree.answer:,} / {rival.answer:,}",
        format_duration(etree.seconds),
        *runner.format_rival(etree, rival),
    )
