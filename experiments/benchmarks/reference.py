"""The published tasks on one thread: against the tests' brute-force reference, and against a greedy tree."""

from functools import partial

import numpy as np

from etree.preprocessing.dataset import prepare_dataset
from etree.tables.loading import read_table
from etree.task import load_task, with_settings
from experiments.benchmarks.cart import prepare_scikit_learn
from experiments.benchmarks.runner import Runner, check_equal, format_duration
from experiments.benchmarks.worker import Job
from experiments.benchmarks.workloads import Workload, load_table
from tests.reference import mine_reference

CASES = {  # The table, the task file and its lower limit on the F-measure.
    "reference, barbora": ("barbora", "tasks/barbora.yaml", 0.8),
    "reference, forest-sample": ("covertype:10000", "tasks/forest-sample.yaml", 0.59),
}


def run_section(runner: Runner) -> None:
    header = "rival and task", "trees", "ETree", "rival", "ratio"
    runner.print_table(header, CASES, _compare_with_reference)
    cases = {"scikit-learn at depth 3, forest-full-node": "tasks/forest-full-node.yaml"}
    runner.print_table(header, cases, _compare_with_greedy_tree)


def prepare_reference(path: str, min_f_measure: float) -> Job:
    """Time the brute-force reference. The answer is its counts of all trees and of the sound ones."""
    task = with_settings(load_task(path), {"quality.quantifiers": {"f_measure": min_f_measure}})
    table = read_table(task.data)
    return Job(
        lambda: prepare_dataset(table, task),
        lambda: mine_reference(prepare_dataset(table, task), task),
        lambda result: (result.trees, result.sound),
    )


def _compare_with_reference(runner: Runner, case: tuple[str, str, float]) -> tuple[str, ...]:
    table, path, min_f_measure = case
    etree = Workload(table, {"task": path, "quality.quantifiers": {"f_measure": min_f_measure}}).measure(
        runner
    )
    reference = runner.measure_etree(partial(prepare_reference, path, min_f_measure))
    check_equal("the count", (etree.answer["trees"], etree.answer["sound"]), reference.answer)
    return (
        f"{etree.answer['trees']:,}",
        format_duration(etree.seconds),
        *runner.format_rival(etree, reference),
    )


def _compare_with_greedy_tree(runner: Runner, path: str) -> tuple[str, ...]:
    etree = Workload("covertype", {"task": path, "quality.quantifiers": None}).measure(runner)
    columns, target = load_table("covertype")
    features = np.column_stack([columns[name] for name in load_task(path).attributes or ()]).astype(
        np.float32
    )
    rival = runner.measure_etree(partial(prepare_scikit_learn, features, columns[target], 3, "fit"))
    return f"{etree.answer['trees']:.1e}", format_duration(etree.seconds), *runner.format_rival(etree, rival)
