"""Near-best sets and optimal trees on 0/1 columns, against the tools made for them."""

from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.benchmarks import etree_jobs, rival_jobs
from experiments.benchmarks.chart import save_chart
from experiments.benchmarks.runner import PROJECT_ROOT, Measurement, Runner, check_equal, format_duration
from experiments.benchmarks.workloads import ALL_TREES, OPTIMAL_TREE, Workload, load_matrix

CHART_PATH = Path("benchmarks.png")
MAX_RECOUNTED_ROWS = 100_000  # The recursion keeps a bitset for each node.
BUILT_TREE_COUNT = 10_000
RIVALS = {
    "near-best": ("PRAXIS", "ArborEnum"),
    "optimal": ("STreeD", "pydl8.5", "pytrees-rs"),
    "top-3": ("pytrees-rs top-3",),
    "listing": ("PRAXIS",),
}


class Problem(NamedTuple):
    kind: str  # A key of RIVALS.
    table: str
    depth: int
    margin: float = 0.05

    def __str__(self) -> str:
        return f"{self.kind}, {self.table}, depth {self.depth}"

    def to_workload(self) -> Workload:
        settings = OPTIMAL_TREE | {"search.max_depth": self.depth}
        if self.kind == "top-3":
            settings |= {"search.n_best": 3, "search.criterion": "info_gain"}
        elif self.kind != "optimal":
            settings |= get_near_best_settings(self.table, self.margin)
        if self.kind == "listing":
            settings |= {"output.count": "none", "output.top": BUILT_TREE_COUNT}
        return Workload(self.table, settings, includes_typing=True)

    def measure_etree(self, runner: Runner, threads: int = 1, root: Path = PROJECT_ROOT) -> Measurement:
        prepare_job = etree_jobs.prepare_tree_building if self.kind == "listing" else None
        measurement = self.to_workload().measure(runner, threads, root, prepare_job)
        return self._select_answer(measurement)

    def measure_rivals(self, runner: Runner) -> dict[str, Measurement]:
        """Return the measurements of the rivals that finish, the fastest first."""
        measurements = {}
        arguments = *load_matrix(self.table), self.depth
        for name in RIVALS[self.kind]:
            if self.kind == "near-best":
                job = partial(rival_jobs.prepare_near_best, name, *arguments, self.margin)
            elif self.kind == "listing":
                job = partial(rival_jobs.prepare_tree_building, *arguments, self.margin, BUILT_TREE_COUNT)
            else:
                job = partial(rival_jobs.prepare_single_tree, name, *arguments)
            if measurement := runner.measure_rival(job):
                measurements[name] = self._select_answer(measurement)
        return dict(sorted(measurements.items(), key=lambda item: item[1].seconds))

    def check_answers(self, answer: int, rivals: dict[str, Measurement]) -> str:
        """Raise unless the rivals confirm ETree's `answer`, and return it as a table cell."""
        rival_answers = [measurement.answer for measurement in rivals.values()]
        check_equal("the rivals' answer", *rival_answers)
        if not rivals or answer == rival_answers[0]:
            return f"{answer:,}"
        if self.kind == "top-3" and answer < rival_answers[0]:  # The candidate rules differ in ties.
            return f"{answer:,} (rival: {rival_answers[0]:,})"
        if self.kind != "near-best":
            check_equal("the answer", answer, rival_answers[0])
        if len(load_matrix(self.table)[1]) > MAX_RECOUNTED_ROWS:
            check_equal("the lower count", answer, min(answer, rival_answers[0]))
            return f"{answer:,} (+{rival_answers[0] - answer:,}, not recounted)"
        check_equal("ETree's count", answer, count_by_recursion(self, splits_pure_nodes=False))
        check_equal("the rivals' count", rival_answers[0], count_by_recursion(self, splits_pure_nodes=True))
        return f"{answer:,} (+{rival_answers[0] - answer:,})"

    def _select_answer(self, measurement: Measurement) -> Measurement:
        key = {"near-best": "sound", "optimal": "errors", "top-3": "errors"}.get(self.kind)
        return measurement._replace(answer=measurement.answer[key]) if key else measurement


PROBLEMS = [
    *(Problem("near-best", table, depth) for table in ("compas", "bike") for depth in (3, 4, 5)),
    Problem("near-best", "coupons", 4),
    Problem("near-best", "coupons", 5, margin=0.03),
    *(Problem("near-best", "covbin", depth, margin=0.01) for depth in (3, 4)),
    Problem("optimal", "compas", 5),
    *(Problem("optimal", table, 4) for table in ("anneal", "kr-vs-kp")),
    *(Problem("optimal", "bike", depth) for depth in (3, 4, 5)),
    *(Problem("optimal", "covbin", depth) for depth in (3, 4)),
    *(Problem("top-3", "covbin", depth) for depth in (4, 6)),
    Problem("top-3", "bike", 8),
    Problem("listing", "bike", 4),
]


def get_near_best_settings(table: str, margin: float) -> dict[str, object]:
    """Return the settings that count the trees whose loss is within `margin` of the least."""
    row_count = len(load_matrix(table)[1])
    penalty = rival_jobs.get_leaf_cost(row_count) / row_count
    return ALL_TREES | {
        "quality.leaf_penalty": penalty,
        "quality.within": f"{100 * margin}%",
        "output.count": "sound",
    }


def count_by_recursion(problem: Problem, splits_pure_nodes: bool) -> int:
    """Count the near-best trees on Python integers as bitsets. Only the rivals split pure nodes."""
    features, classes = load_matrix(problem.table)
    *columns, positive_rows, all_rows = (
        int.from_bytes(np.packbits(column).tobytes()) for column in (*features.T, classes, classes >= 0)
    )
    leaf_cost = rival_jobs.get_leaf_cost(len(classes))
    max_slack = problem.margin * (np.bincount(classes).min() + 2 * leaf_cost)

    @cache
    def count_by_loss(rows: int, depth: int) -> dict[int, int]:
        errors = min((rows & positive_rows).bit_count(), (rows & ~positive_rows).bit_count())
        counts = Counter({errors + leaf_cost: 1} if rows != all_rows else {})
        for column in columns if depth and (errors or splits_pure_nodes) else ():
            if rows & column and rows & ~column:
                for left_loss, left_count in count_by_loss(rows & column, depth - 1).items():
                    for right_loss, right_count in count_by_loss(rows & ~column, depth - 1).items():
                        counts[left_loss + right_loss] += left_count * right_count
        max_loss = min(counts) + max_slack
        return {loss: count for loss, count in counts.items() if loss <= max_loss}

    counts = count_by_loss(all_rows, problem.depth)
    return sum(count for loss, count in counts.items() if loss <= min(counts) * (1 + problem.margin))


def run_section(runner: Runner) -> None:
    ratios: dict[str, float] = {}

    def measure_problem(runner: Runner, problem: Problem) -> tuple[str, ...]:
        etree, rivals = problem.measure_etree(runner), problem.measure_rivals(runner)
        answer = problem.check_answers(etree.answer, rivals)
        name, fastest = next(iter(rivals.items()), ("all", None))
        if fastest:
            ratios[str(problem)] = fastest.seconds / etree.seconds
        rival_time, ratio = runner.format_rival(etree, fastest)
        megabytes = [etree.megabytes, *sorted(rival.megabytes for rival in rivals.values())[:1]]
        memory = ", ".join(f"{value:.0f}" for value in megabytes)
        return answer, format_duration(etree.seconds), f"{name.split()[0]} {rival_time}", ratio, memory

    header = "problem", "answer", "ETree", "fastest rival", "ratio", "MiB: ETree, leanest rival"
    runner.print_table(header, {str(problem): problem for problem in PROBLEMS}, measure_problem)
    if ratios and not runner.only.pattern:
        save_chart(ratios, CHART_PATH)
