"""Bounds and the solvers of the last levels find the least loss of the full graph, for every kind of loss."""

import numpy as np
import pytest

from etree.search import depth_two_solver
from etree.search.bounds import Bounds
from etree.search.loss import Loss
from tests.search.helpers import create_case_grower, generate_numbers

WEIGHTS = np.array([1.0, 2.5, 0.7])
COSTS = np.array([[0.0, 1, -0.5], [2, -1, 0.3], [0.4, 3, 0]])
LOSSES = {
    "errors": Loss(1 - np.eye(3), 1.5),
    "class weights": Loss(WEIGHTS[:, None] * (1 - np.eye(3)), 1.5, free_labels=True),
    "costs with free labels": Loss(COSTS, 1.5, free_labels=True),
    "costs with majority labels": Loss(COSTS, 1.5),
    "brier": Loss(np.zeros((3, 3)), 1.5, brier=1.0, class_weights=WEIGHTS),
    "log loss": Loss(np.zeros((3, 3)), 1.5, log_loss=1.0),
}
SPACES = {
    "flags": ([2] * 7, "threshold", {"max_depth": 4}),
    "multiway": ([4, 2, 3, 2, 2], "each", {"max_depth": 3}),
    "all cuts": ([9, 6, 5], "threshold", {"max_depth": 3, "n_best": 2, "thresholds": "all"}),
}


def count_feasible_splits(grower, bounds, slack):
    limit = bounds.update(grower.graph).best_loss + slack
    return len(bounds.find_feasible_subgraph(grower.graph, limit, found_only=True).splits)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("loss_name", LOSSES)
def test_expanding_within_a_bound_keeps_every_near_best_split(loss_name, space):
    value_counts, setting, search = SPACES[space]
    columns = generate_numbers(3, 400, value_counts, class_count=3)
    attributes = {name: setting for name in columns if name != "y"}
    task = {"target": "y", "attributes": attributes, "search": {"n_best": "all", "min_frequency": 1} | search}
    full, pruned = create_case_grower(columns, task), create_case_grower(columns, task)
    expected, bounds = Bounds(LOSSES[loss_name]), Bounds(LOSSES[loss_name])
    full.expand_all_nodes()
    pruned.grow_greedy_tree()
    for slack in (0.001, 2.001):
        pruned.expand_within_bound(bounds, slack)
        assert (
            count_feasible_splits(pruned, bounds, slack) == count_feasible_splits(full, expected, slack) > 0
        )
    assert bounds.best_loss == pytest.approx(expected.best_loss)
    assert pruned.solved_count
    assert len(pruned.graph.splits) < len(full.graph.splits)


def test_bounds_can_be_restricted_to_a_root_or_exclude_attributes():
    grower = create_case_grower(generate_numbers(4, 200, [5, 4, 3], class_count=3), {"target": "y"})
    grower.expand_all_nodes()
    graph, shared = grower.graph, Bounds(LOSSES["errors"]).update(grower.graph)
    for attribute in range(3):
        shared.set_root_attribute(attribute)
        is_allowed = (graph.splits["node"] > 0) | (graph.splits["attribute"] == attribute)
        assert (
            shared.update(graph).best_loss
            == Bounds(shared.loss).update(graph.filter_splits(is_allowed)).best_loss
        )
        without = Bounds(shared.loss, excluded_attributes=[attribute]).update(graph)
        splits = without.find_feasible_subgraph(graph, 1e9, found_only=True).splits
        assert set(graph.splits["attribute"][splits].tolist()) == {0, 1, 2} - {attribute}


@pytest.mark.parametrize("flag_count", [9, 70])
def test_counting_equal_rows_once_changes_no_loss(flag_count, monkeypatch):
    rows = np.random.default_rng(0).geometric(0.01, size=20_000) % 400
    columns = {name: column[rows] for name, column in generate_numbers(5, 400, [2] * flag_count, 3).items()}
    task = {"target": "y", "search": {"n_best": "all", "max_depth": 3, "min_frequency": 1}}
    losses, graphs = [], []
    for min_work in (10**9, 0):
        monkeypatch.setattr(depth_two_solver, "MIN_DEDUPLICATED_WORK", min_work)
        grower, bounds = create_case_grower(columns, task), Bounds(LOSSES["errors"])
        grower.expand_within_bound(bounds, 0.0)
        losses.append(bounds.records["lower"].tolist())
        graphs.append(grower.graph)
    assert grower.histogram_builder.rows_per_frequency < 2 / 3
    assert np.array_equal(graphs[0].counts, graphs[1].counts)
    assert losses[0] == losses[1]
