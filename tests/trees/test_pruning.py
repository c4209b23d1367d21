from itertools import product

import numpy as np
import pytest

from etree.errors import ETreeError
from etree.mining.pruning import hold_out_pruning_rows
from etree.results.serialization.result_file import deserialize_search_result, serialize_search_result
from etree.trees import pruning
from etree.trees.impurity import compute_node_risks
from etree.trees.prediction import predict
from tests.engine.helpers import get_outline, mine_case, prepare_case

TASK = {"target": "y", "search": {"preset": "id3"}}
METHODS = ["cost_complexity", "reduced_error", "pessimistic"]


def generate_noisy_columns(seed, rows=300):
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(0, 3, (3, rows))
    y = np.where(rng.random(rows) < 0.2, rng.integers(0, 2, rows), (a == 0) | (b == 2))
    return {"a": [f"a{value}" for value in a], "b": b, "c": c, "y": y}


def list_pruned_subtrees(node):
    """The leaves of every tree that pruning can give."""
    child_subtrees = product(*map(list_pruned_subtrees, node.children)) if node.children else ()
    return [
        [node.index],
        *([node_index for part in parts for node_index in part] for parts in child_subtrees),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_cost_complexity_finds_the_smallest_cheapest_tree(seed):
    tree = mine_case(generate_noisy_columns(seed), TASK, search__max_depth=3).hypotheses[0].tree
    risk, path = compute_node_risks(tree, "gini"), pruning.compute_cost_complexity_path(tree, "gini")
    for alpha in [*path.alphas, *(path.alphas + 1e-4)]:
        _, min_leaves = min(
            (round(risk[leaf_nodes].sum() + alpha * len(leaf_nodes), 12), len(leaf_nodes))
            for leaf_nodes in list_pruned_subtrees(tree.root)
        )
        pruned = pruning.prune_by_cost_complexity(tree, "gini", alpha)
        step = np.flatnonzero(path.alphas <= alpha + 1e-15)[-1]
        assert pruned.leaves == min_leaves == path.leaves[step]
        assert compute_node_risks(pruned, "gini")[pruned.is_leaf].sum() == pytest.approx(
            path.impurities[step]
        )


@pytest.mark.parametrize("seed", range(4))
def test_reduced_error_does_best_on_the_rows_that_growing_did_not_see(seed):
    settings = {"search__max_depth": 3, "search__prune": {"method": "reduced_error", "seed": seed}}
    dataset, task = prepare_case(generate_noisy_columns(seed), TASK, **settings)
    growing, pruning_rows = hold_out_pruning_rows(dataset, task, task.search.prune)
    totals, held_totals = np.bincount(dataset.target), np.bincount(pruning_rows.target)
    assert held_totals == pytest.approx(totals / 4, abs=0.5)

    actual = mine_case(generate_noisy_columns(seed), TASK, **settings).hypotheses[0].tree
    assert actual.counts[0].tolist() == (totals - held_totals).tolist()
    rest = {
        column.name: [column.get_label(code) for code in column.codes] for column in growing.table.columns
    }
    grown = mine_case(rest, TASK, search__max_depth=3).hypotheses[0].tree
    options = [
        pruning._collapse_nodes(grown, np.isin(np.arange(len(grown.node_records)), leaf_nodes))
        for leaf_nodes in list_pruned_subtrees(grown.root)
    ]
    costs = [
        ((predict(tree, pruning_rows.table).codes != pruning_rows.target).sum(), tree.leaves)
        for tree in [actual, *options]
    ]
    assert costs[0] == min(costs[1:])


def test_the_order_of_rows_does_not_decide_which_are_held_out():
    columns = generate_noisy_columns(0)
    first, other = (
        get_outline(mine_case(variant, TASK, search__prune="reduced_error").hypotheses[0].tree)
        for variant in (columns, {name: cells[::-1] for name, cells in columns.items()})
    )
    assert first == other


def test_too_few_rows_to_hold_out():
    with pytest.raises(ETreeError, match="too few rows"):
        mine_case({"x": [1, 2], "y": ["a", "b"]}, TASK, search__prune="reduced_error")


def test_quinlans_example_of_pessimistic_pruning():
    rows = np.array([6.0, 9, 1, 16])
    rates = pruning.compute_pessimistic_errors(rows, np.array([0.0, 0, 0, 1]), 0.25) / rows
    assert rates == pytest.approx([0.206, 0.143, 0.75, 0.157], abs=0.003)
    columns = {"spending": ["n"] * 6 + ["y"] * 9 + ["u"], "y": ["dem"] * 15 + ["rep"]}
    search_result = mine_case(columns, TASK, search__prune="pessimistic")
    assert (len(search_result.hypotheses), search_result.sound) == (0, 0)
    assert "nothing but the root" in search_result.why_empty


@pytest.mark.parametrize("method", METHODS)
def test_the_result_holds_the_pruned_tree_with_its_own_metrics(method):
    grown = mine_case(generate_noisy_columns(1), TASK).hypotheses[0]
    search_result = mine_case(
        generate_noisy_columns(1), TASK, search__prune=method, search__max_leaves=grown.leaves - 1
    )
    best, dataset = (
        deserialize_search_result(serialize_search_result(search_result)).hypotheses[0],
        search_result.dataset,
    )
    errors = (predict(best.tree, dataset.table).codes != dataset.target).sum()
    assert 1 < best.leaves < grown.leaves
    assert (search_result.sound, best.errors) == (1, errors)
    assert best.score == pytest.approx(1 - errors / search_result.rows) == best.quantifiers["f_measure"]


def test_soundness_is_that_of_the_pruned_tree():
    columns = generate_noisy_columns(1) | {"noise": np.random.default_rng(0).random(300)}
    limit = {"quality__quantifiers": {"f_measure": 0.99}}
    assert mine_case(columns, TASK, **limit).sound == 1
    search_result = mine_case(
        columns, TASK, search__prune={"method": "cost_complexity", "alpha": 0.03}, **limit
    )
    assert (search_result.sound, len(search_result.hypotheses)) == (0, 0)
    assert "f_measure 0." in search_result.why_empty


def test_idle_splits_are_collapsed_as_the_engine_does():
    grown, reduced = (
        mine_case(generate_noisy_columns(2), TASK, output__reduce=method).hypotheses[0].tree
        for method in ("none", "idle")
    )
    assert get_outline(pruning.collapse_idle_splits(grown)) == get_outline(reduced) != get_outline(grown)
