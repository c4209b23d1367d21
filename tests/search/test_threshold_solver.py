"""`thresholds: all` with the threshold solver, against the same search with a node for every cut."""

import os

import numpy as np
import polars as pl
import pytest

from etree.search.threshold_solver.planner import ThresholdPlanner
from etree.search.threshold_solver.solver import ThresholdSolver
from etree.utils.monitor import SearchStopped
from tests.engine.helpers import mine_case

SEEDS = int(os.environ.get("ETREE_TEST_SEEDS", "150"))


def generate_numeric_case(seed):
    rng = np.random.default_rng(seed)
    depth = int(rng.choice([2, 2, 3, 3, 4]))
    row_count, value_count = {2: (60, 40), 3: (36, 8), 4: (24, 4)}[depth]
    values = rng.integers(value_count, size=(3 if depth < 4 else 2, row_count)).astype(float)
    classes = (values[0] + values[1] + rng.normal(0, value_count / 4, row_count)) // (value_count / 2)
    if rng.random() < 0.4:
        values[0, rng.random(row_count) < 0.2] = np.nan
    columns = {f"x{index}": column for index, column in enumerate(values)}
    attributes = dict.fromkeys(columns, "threshold")
    search = {"n_best": "all", "thresholds": "all", "max_depth": depth}
    search |= {"min_frequency": int(rng.choice([1, 1, 9])), "min_leaf": int(rng.choice([1, 1, 3]))}
    search["min_purity"] = float(rng.choice([1, 1, 0.8]))
    if rng.random() < 0.3:
        columns["flag"] = rng.random(row_count) < 0.4
        attributes["flag"] = (
            str(rng.choice(["each", "subset", "binary"])) if search["min_leaf"] == 1 else "binary"
        )
    if rng.random() < 0.15:
        search["root"] = "x1"
    quality = {"leaf_penalty": float(rng.choice([0, 0.002, 1 / row_count, 0.05]))}
    output = {
        "top": int(rng.choice([1, 3, 40])),
        "reduce": str(rng.choice(["idle", "none"])),
        "distinct": str(rng.choice(["none", "none", "prime"])),
    }
    task = {"target": "y", "attributes": attributes, "search": search, "quality": quality, "output": output}
    if rng.random() < 0.2:
        columns["w"], task["weights"] = rng.choice([[1, 2, 3], [0.3, 1.1, 2.7]][seed % 2], row_count), "w"
    if rng.random() < 0.2:
        quality["class_weight"] = "balanced"
    if rng.random() < 0.5:
        quality["within"] = float(rng.choice([0, 0.03, 0.06]))
    elif rng.random() < 0.5:
        quality["quantifiers"] = {"f_measure": float(rng.choice([0.6, 0.75]))}
    output["count"] = "sound" if quality.keys() & {"within", "quantifiers"} else "none"
    if rng.random() < 0.15:
        search["max_leaves"] = 4
    if rng.random() < 0.2 and depth == 2 and "class_weight" not in quality:
        quality |= {"class": 1, "rank_by": str(rng.choice(["f_measure", "accuracy"]))}
    return columns | {"y": classes.astype(int) % rng.integers(2, 5)}, task


@pytest.fixture
def planners(monkeypatch):
    """The planners that have been asked to grow a graph."""
    planners, expand_within_bound = [], ThresholdPlanner.expand_within_bound

    def record_planner(planner, *arguments):
        planners.append(planner)
        expand_within_bound(planner, *arguments)

    monkeypatch.setattr(ThresholdPlanner, "expand_within_bound", record_planner)
    return planners


def summarize_result(result):
    assert result.complete
    return result.sound, [(round(hypothesis.score, 9), hypothesis.leaves) for hypothesis in result.hypotheses]


@pytest.mark.parametrize("seed", range(SEEDS // 3))
def test_the_solver_gives_the_ranking_and_count_of_the_whole_graph(seed, planners):
    columns, task = generate_numeric_case(seed)
    result = mine_case(columns, task)
    assert planners or "class" in task["quality"]  # a limit on one class may need the complete graph
    assert summarize_result(result) == summarize_result(mine_case(columns, task, search__bounds=False))


def load_numeric_table(data_directory, name):
    return pl.read_parquet(data_directory / f"numeric/{name}.parquet").filter(part="train").drop("part")


ALL_SPLITS = {"n_best": "all", "thresholds": "all", "min_frequency": 1, "min_leaf": 1}


@pytest.mark.parametrize(("name", "error_count"), [("bank", 19), ("segment", 208), ("skin", 6161)])
def test_published_optima_at_depth_three(data_directory, name, error_count):
    task = {"target": "y", "search": ALL_SPLITS | {"max_depth": 3}, "quality": {"leaf_penalty": 0}}
    result = mine_case(load_numeric_table(data_directory, name), task, output__top=1, output__count="none")
    assert result.complete
    assert result.hypotheses[0].errors == error_count


def test_a_near_best_set_is_counted_without_its_nodes(data_directory):
    table = load_numeric_table(data_directory, "raisin")
    quality = {"leaf_penalty": 4 / len(table), "within": "5%"}
    task = {"target": "y", "search": ALL_SPLITS | {"max_depth": 2}, "quality": quality}
    result = mine_case(table, task, output__reduce="none", output__count="sound")
    assert (result.sound, result.counts_exact) == (37_064, True)
    assert len(result.ranker.graph.nodes) < 5_000


@pytest.mark.parametrize("poll_count", [2, 12, 60])
def test_a_stopped_solver_lists_its_best_tree_and_bounds_the_optimum(monkeypatch, poll_count):
    rng = np.random.default_rng(0)
    values = rng.random((4, 400))
    columns = dict(zip("abcd", values, strict=True)) | {
        "y": np.sin(9 * values).sum(axis=0) > rng.normal(size=400)
    }
    task = {"target": "y", "search": ALL_SPLITS | {"max_depth": 3, "time_limit": 600}}
    task["output"] = {"top": 1, "count": "none"}
    optimum = mine_case(columns, task).hypotheses[0].score
    greedy_score = mine_case(columns, task, search__n_best=1, search__thresholds=1).hypotheses[0].score
    solve_node = ThresholdSolver._solve_node

    def stop_once(solver, *arguments):
        if solver.solved_count == poll_count:
            solver.solved_count += 1
            raise SearchStopped("time_limit")
        solve_node(solver, *arguments)

    monkeypatch.setattr(ThresholdSolver, "_solve_node", stop_once)
    result = mine_case(columns, task)
    assert result.stopped == "time_limit"
    assert greedy_score <= result.hypotheses[0].score <= optimum <= result.score_bound + 1e-9
