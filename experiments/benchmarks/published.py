"""The published tasks and tables on all cores, against one full scikit-learn tree on Covertype."""

from functools import partial

from etree.tables.loading import read_table
from etree.task import load_task
from experiments.benchmarks.cart import prepare_scikit_learn
from experiments.benchmarks.runner import CORE_COUNT, Runner, format_duration
from experiments.benchmarks.worker import Job
from experiments.benchmarks.workloads import Workload, load_matrix
from experiments.published.reproduce import compute_best_accuracies, reproduce_table
from experiments.published.slides import EXPERIMENTS

WORKLOADS = {
    f"tasks/{name}{suffix}.yaml": Workload(table, {"task": f"tasks/{name}{suffix}.yaml"})
    for name, table in (
        ("barbora", "barbora"),
        ("forest-sample", "covertype:10000"),
        ("forest-full", "covertype"),
    )
    for suffix in ("", "-node")
}


def run_section(runner: Runner) -> None:
    runner.print_table(
        ("task", "time"),
        WORKLOADS,
        lambda runner, workload: [format_duration(workload.measure(runner, CORE_COUNT).seconds)],
    )
    jobs = {
        "all settings, by the true F-measure": partial(prepare_reproduction, includes_2007_score=False),
        "the same, and again with the 2007 score": partial(prepare_reproduction, includes_2007_score=True),
        "scikit-learn, one full tree on Covertype": _prepare_full_tree,
    }
    runner.print_table(
        ("work", "time"), jobs, lambda runner, job: [format_duration(runner.measure_etree(job).seconds)]
    )


def prepare_reproduction(includes_2007_score: bool) -> Job:
    """Time every setting of the three published tables, from tables in memory."""
    tables = {experiment: read_table(load_task(experiment.task).data) for experiment in EXPERIMENTS}

    def run() -> None:
        for experiment, table in tables.items():
            if includes_2007_score:
                reproduce_table(experiment, table)
            else:
                compute_best_accuracies(
                    experiment, [(row.n_best, row.steps) for row in experiment.published_rows], table
                )

    return Job(run, run)


def _prepare_full_tree() -> Job:
    return prepare_scikit_learn(*load_matrix("covertype"), None, "fit")
