"""The answer depends on the rows and the task alone."""

import numpy as np
import pytest

from etree.mining.single_search import search_dataset
from etree.search import depth_two_solver, grower, implications
from etree.search.counting import histogram_builder
from tests.engine.helpers import get_answer, mine_case, prepare_case
from tests.reference import generate_case


def generate_table(seed, rows, values, classes=2, missing=0.0):
    """A table whose class depends on some of its columns, one for each number of `values`."""
    rng = np.random.default_rng(seed)
    codes = [np.minimum(rng.geometric(min(1.5 / size, 0.6), rows) - 1, size - 1) for size in values]
    target = (codes[0] + codes[1] * codes[2] + (codes[3] > 0) + (rng.random(rows) < 0.2)) % classes
    columns = {
        f"x{index}": np.where(rng.random(rows) < missing, np.nan, item) for index, item in enumerate(codes)
    }
    return columns | {"y": target}


MIXED = generate_table(0, 6000, [3, 2, 5, 4, 40, 700, 2], classes=3, missing=0.03)
MIXED_TASK = {
    "target": "y",
    "attributes": {
        "x0": "each",
        "x1": None,
        "x2": "binary",
        "x3": None,
        "x4": "each",
        "x5": None,
        "x6": None,
    },
    "search": {"max_depth": 4, "min_frequency": 20, "threads": 1},
}


@pytest.mark.parametrize("branching", ["node", "level", "siblings"])
def test_row_order_threads_and_cache_change_nothing(branching, monkeypatch):
    expected = get_answer(mine_case(MIXED, MIXED_TASK, search__branching=branching))
    order = np.random.default_rng(1).permutation(6000)
    shuffled = {name: column[order] for name, column in MIXED.items()}
    assert get_answer(mine_case(shuffled, MIXED_TASK, search__branching=branching)) == expected

    monkeypatch.setattr(
        histogram_builder, "BATCH_NANOSECONDS", 1e5
    )  # many batches, so that the threads take turns
    dataset, task = prepare_case(MIXED, MIXED_TASK, search__branching=branching)
    for threads, cache_bytes in [(3, 10**7), (1, 0), (2, 5000)]:
        result = search_dataset(
            dataset,
            task,
            histogram_builder=histogram_builder.LocalHistogramBuilder(dataset, threads, cache_bytes),
        )
        assert get_answer(result) == expected


@pytest.mark.parametrize("seed", range(40))
def test_bounds_change_nothing_on_small_tables(seed):
    columns, task = generate_case(seed)
    settings = {"output__count": "sound", "search__branching": "node", "output__top": 12}
    task["search"].pop("max_steps", None)
    assert get_answer(mine_case(columns, task, **settings)) == get_answer(
        mine_case(columns, task, **settings, search__bounds=False)
    )


@pytest.mark.parametrize("seed", range(24))
def test_depth_two_solver_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    multiway, wide = seed % 2, seed % 8 == 0
    values = rng.integers(2, 5, 7) if multiway else [2] * (70 if wide else 11)
    columns = generate_table(
        seed, int(rng.choice([90, 700, 9000])), values, 2 + seed % 3, missing=0.05 * multiway
    )
    task = {
        "target": "y",
        "attributes": {name: "each" if multiway else None for name in columns if name != "y"},
        "search": {
            "n_best": "all",
            "max_depth": 2 if wide else int(rng.integers(2, 5)),
            "min_frequency": int(rng.choice([1, 30])),
            "min_purity": float(rng.choice([1, 0.85])),
            "threads": 2,
        },
        "quality": {"leaf_penalty": float(rng.choice([0.003, 0.01])), "within": 0.004},
        "output": {"count": "sound", "reduce": str(rng.choice(["idle", "none"]))},
    }
    result, baseline = mine_case(columns, task), mine_case(columns, task, search__bounds=False)
    assert get_answer(result) == get_answer(baseline)
    assert result.ranker.grower.solved_count > 0 == baseline.ranker.grower.solved_count


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("quality", "count"),
    [
        ({"within": 0.01}, "sound"),
        ({"within": 0.01, "class_weight": "balanced"}, "sound"),
        ({}, "none"),
        ({"class": 1}, "none"),
    ],
)
def test_dropping_splits_by_loss_and_equal_rows_changes_no_answer(seed, quality, count, monkeypatch):
    monkeypatch.setattr(grower, "MIN_FILTERED_NODES", 0)
    monkeypatch.setattr(depth_two_solver, "MIN_DEDUPLICATED_WORK", 0)
    columns = generate_table(seed, 9000, [2] * 6 + [3] * (seed % 3), 2 + seed % 2)
    task = {
        "target": "y",
        "attributes": {name: "each" for name in columns if name != "y"},
        "search": {"n_best": "all", "max_depth": 2 + seed // 2, "min_frequency": 1},
        "quality": {"leaf_penalty": 0.002} | quality,
        "output": {"count": count},
    }
    result = mine_case(columns, task)
    assert result.ranker.grower.histogram_builder.rows_per_frequency < 1
    assert get_answer(result) == get_answer(mine_case(columns, task, search__bounds=False))


@pytest.mark.parametrize("seed", range(12))
def test_pair_counts_may_derive_from_distant_ancestors(seed, monkeypatch):
    monkeypatch.setattr(depth_two_solver, "MIN_GRANDPARENT_ROWS", 0)
    columns = generate_table(seed, [300, 12_000][seed % 2], [2] * 8 + [3] * (seed % 3), 2 + seed % 2)
    columns["x7"] = np.where(columns["x7"], np.nan, 1)  # one value, against the missing ones
    columns["x4"] = 1 - columns["x4"]
    if seed % 4 < 2:  # flags that repeat others
        columns |= {"x5": 1 - columns["x1"], "x6": columns["x0"]}
    task = {
        "target": "y",
        "attributes": {name: ["each", "binary"][name < "x4"] for name in columns if name != "y"},
        "search": {"n_best": "all", "max_depth": 4 + seed // 8, "min_frequency": 1},
        "quality": {"leaf_penalty": 0.002, "within": 0.004},
        "output": {"count": "sound"},
    }
    result = mine_case(columns, task)
    assert result.ranker.grower.solved_count
    assert get_answer(result) == get_answer(mine_case(columns, task, search__bounds=False))


def test_paths_to_the_same_rows_share_a_node(monkeypatch):
    numbers = generate_table(0, 3000, [6, 4, 5, 2])
    columns = {f"{name}<{cut}": numbers[name] < cut for name in ("x0", "x1", "x2") for cut in (1, 2, 3)}
    task = {"target": "y", "search": {"n_best": "all", "max_depth": 4}, "quality": {"within": 0.01}}
    shared = mine_case(columns | {"y": numbers["y"]}, task)
    monkeypatch.setattr(implications, "MAX_BITSETS", 0)
    baseline = mine_case(columns | {"y": numbers["y"]}, task)
    assert get_answer(shared) == get_answer(baseline)
    assert shared.nodes < 0.9 * baseline.nodes


def test_bounds_skip_most_nodes():
    columns = generate_table(0, 4000, [2] * 16)
    task = {"target": "y", "search": {"n_best": "all", "max_depth": 4}, "output": {"count": "none"}}
    assert mine_case(columns, task).nodes * 4 < mine_case(columns, task, search__bounds=False).nodes
