"""Subset splits, several thresholds per attribute, and the shortcuts that must not change a split."""

import itertools

import numpy as np
import pytest

from etree.search.counting import histogram_builder
from etree.search.cuts import compute_threshold
from tests.engine.helpers import get_answer, mine_case, prepare_case
from tests.search.helpers import create_case_grower, generate_numbers


def list_root_splits(columns, attributes, **search):
    grower = create_case_grower(columns, {"target": "y", "attributes": attributes, "search": search})
    grower.expand(grower.get_open_nodes())
    return grower.graph


def compute_gini_reduction(table):
    return (table**2 / table.sum(axis=1, keepdims=True)).sum() / table.sum() - (
        (table.sum(axis=0) / table.sum()) ** 2
    ).sum()


@pytest.mark.parametrize(("category_count", "class_count"), [(7, 2), (14, 2), (12, 4)])
def test_a_subset_split_is_the_best_partition(category_count, class_count):
    rng = np.random.default_rng(category_count)
    codes, target = rng.integers(category_count, size=600), rng.integers(class_count, size=600)
    table = np.zeros((category_count, class_count))
    np.add.at(table, (codes, target), 1)
    masks = np.array([*itertools.product([0, 1], repeat=category_count)])[1 : 2 ** (category_count - 1)]
    expected = max(
        compute_gini_reduction(np.array([left, table.sum(axis=0) - left])) for left in masks @ table
    )
    graph = list_root_splits({"x": codes, "y": target}, {"x": "subset"}, criterion="gini")
    assert graph.splits["value"].tolist() == pytest.approx([expected])
    assert compute_gini_reduction(graph.counts[graph.edges["child"]]) == pytest.approx(expected)


def test_many_categories_of_several_classes_are_grouped_by_class():
    codes = np.arange(400) % 40
    graph = list_root_splits({"x": codes, "y": (codes % 4).clip(max=2)}, {"x": "subset"}, criterion="gini")
    assert graph.counts[graph.edges["child"]].tolist() == [[100, 100, 0], [0, 0, 200]]


def test_rare_categories_stay_together():
    columns = {"x": [*"a" * 10, *"b" * 10, "c", "d", "e"], "y": [*"p" * 10, *"q" * 10, "p", "q", "q"]}
    default_splits = list_root_splits(columns, {"x": "subset"})
    pooled = list_root_splits(columns, {"x": {"split": "subset", "min_category": 2}})
    assert default_splits.counts[default_splits.edges["child"]].tolist() == [[11, 0], [0, 12]]
    assert pooled.counts[pooled.edges["child"]].tolist() == [[10, 0], [1, 12]]


def test_the_correction_drops_a_column_of_many_random_categories():
    rng = np.random.default_rng(0)
    flag = rng.integers(2, size=1000)
    columns = {"state": rng.integers(50, size=1000), "flag": flag, "y": flag ^ (rng.random(1000) < 0.44)}
    attributes = {"state": {"split": "subset", "min_category": 1}, "flag": "each"}
    assert list_root_splits(columns, attributes).splits["attribute"].tolist() == [0, 1]
    assert list_root_splits(columns, attributes, split_correction=True).splits["attribute"].tolist() == [1]


@pytest.mark.parametrize(
    ("threshold_count", "expected"),
    [(1, [49.5]), (2, [49.5, 79.5]), (3, [49.5, 9.5, 79.5]), (9, [49.5, 9.5, 79.5])],
)
def test_further_thresholds_are_the_best_cuts_of_the_remaining_segments(threshold_count, expected):
    columns = {"x": np.arange(100), "y": np.repeat([0, 1, 2, 3], [10, 40, 30, 20])}
    graph = list_root_splits(columns, None, criterion="info_gain", thresholds=threshold_count)
    assert graph.splits["threshold"].tolist() == expected


@pytest.mark.parametrize("branching", ["node", "level", "siblings"])
def test_more_thresholds_only_add_trees(branching):
    columns = generate_numbers(0, 40, [8, 6], class_count=3, missing_fraction=0.1)
    task = {"target": "y", "search": {"branching": branching, "max_depth": 2, "min_frequency": 1}}
    counts = [mine_case(columns, task, search__thresholds=count).trees for count in (1, 3, "all")]
    assert counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("seed", range(18))
def test_screening_finds_the_cuts_of_a_full_scan(seed):
    columns = generate_numbers(seed, 500, [400, 30, 90], 2 + seed % 4, missing_fraction=0.1 * (seed % 2))
    task = {
        "target": "y",
        "search": {"criterion": ["gini", "chi2", "info_gain"][seed % 3], "min_leaf": 1 + seed % 5 * 7},
        "quality": {"class_weight": "balanced"} if seed > 11 else {},
    }
    if seed % 4 == 0:
        columns["w"], task["weights"] = np.random.default_rng(seed).exponential(size=500) ** 3, "w"
    task["search"] |= {"significance": 0.5} if seed % 7 == 0 else {}
    # A larger tolerance turns screening off.
    screened, scanned = (mine_case(columns, task, search__tolerance=value) for value in (1e-6, 1.000001e-6))
    assert screened.trees
    assert get_answer(screened) == get_answer(scanned)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_subtracting_histograms_changes_nothing(is_weighted, monkeypatch):
    columns = generate_numbers(1, 4000, [60, 45, 2, 40], class_count=3, missing_fraction=0.05)
    columns["w"] = np.arange(4000) % 7 / 3 + 0.1
    attributes = {"x0": None, "x1": "binary", "x2": "each", "x3": "subset"}
    task = {"target": "y", "attributes": attributes, "search": {"max_depth": 4, "threads": 2}}
    task |= {"weights": "w"} if is_weighted else {}
    expected = get_answer(mine_case(columns, task))
    monkeypatch.setattr(histogram_builder, "MIN_CACHED_CELLS", 1000)
    builder = histogram_builder.LocalHistogramBuilder(prepare_case(columns, task)[0], 1, 10**6)
    assert builder.subtracts_siblings
    assert get_answer(mine_case(columns, task)) == expected


def test_row_hashes_add_up_over_a_split_and_tell_nodes_apart():
    grower = create_case_grower(
        generate_numbers(2, 300, [50, 3, 2]), {"target": "y", "search": {"max_depth": 1}}
    )
    grower.expand_all_nodes()
    hashes = grower.hash_node_rows(grower.graph, np.arange(7))
    assert hashes[1:].reshape(3, 2).sum(axis=1).tolist() == [hashes[0]] * 3
    assert len(set(hashes.tolist())) == 7


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (43.71, 43.88319385, 43.8),
        (0, 1, 0.5),
        (10, 20, 15),
        (900, 1180, 1000),
        (-0.3, 0.2, 0),
        (1e-9, 4e-9, 2e-9),
    ],
)
def test_a_short_threshold_has_the_fewest_digits_near_the_middle(low, high, expected):
    assert getattr(compute_threshold, "py_func", compute_threshold)(low, high, True) == expected


@pytest.mark.parametrize("tolerance", [0, 1e-9, 0.05])
def test_sorting_many_attributes_ranks_them_as_scanning_does(tolerance):
    columns = generate_numbers(6, 40, [2] * 60)
    scanned, sorted_ = (
        list_root_splits(columns, None, n_best=n_best, tolerance=tolerance).splits["attribute"].tolist()
        for n_best in (8, "all")
    )
    assert sorted_[:8] == scanned
    assert sorted(sorted_) == [*range(60)]
