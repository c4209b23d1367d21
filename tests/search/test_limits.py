"""Limits on sums of weights, on time and on memory hold while the graph grows."""

import numpy as np
import pytest

from etree.utils.monitor import RunMonitor
from tests.engine.helpers import mine_case


@pytest.mark.parametrize("weight", [0.2, 0.1, 0.7, 1 / 3])
@pytest.mark.parametrize("limit", ["min_leaf", "min_frequency"])
def test_a_sum_of_weights_reaches_an_equal_limit(weight, limit):
    # Each value of x has 60 rows, and z divides them in half.
    columns = {"x": [0] * 60 + [1] * 60, "z": [0, 1] * 60, "y": [*"ab" * 30, *"ba" * 30], "w": [weight] * 120}
    total = round(weight * (30 if limit == "min_leaf" else 60))
    task = {"target": "y", "weights": "w", "attributes": {"x": "threshold", "z": "threshold"}}
    assert mine_case(columns, task, **{f"search__{limit}": total}).trees == 8
    assert mine_case(columns, task, **{f"search__{limit}": total + 1}).trees == 2


@pytest.mark.parametrize("weights", [(0.1, 0.4), (0.3, 1.2), (0.7, 2.8), (0.2, 0.8), (1.1, 4.4)])
def test_a_weighted_purity_reaches_an_equal_limit(weights):
    columns = {"x": [0, 0, 1, 1], "z": [0, 1, 0, 1], "y": [*"abba"], "w": [*weights, *weights]}
    task = {"target": "y", "weights": "w", "search": {"root": "x", "min_frequency": 0}}
    assert mine_case(columns, task, search__min_purity=0.8).trees == 1
    assert mine_case(columns, task, search__min_purity=0.81).trees == 4


def mine_with_slow_merging(**search):
    rng = np.random.default_rng(0)
    codes, target = rng.integers(8000, size=200_000), rng.integers(5, size=200_000)
    columns = {"code": codes, "flag": target == 0, "y": target}
    attributes = {"flag": "each", "code": {"groups": {f"g{i}": [i] for i in range(8000)}, "merge": "chi2"}}
    return mine_case(columns, {"target": "y", "attributes": attributes, "search": search})


def test_the_time_limit_stops_merging_within_one_node():
    result = mine_with_slow_merging(time_limit=0.3)
    assert (result.stopped, result.complete) == ("time_limit", False)
    assert result.seconds < 5  # merging to the end takes minutes
    assert result.hypotheses[0].leaves == 2


def test_ctrl_c_stops_merging_within_one_node():
    def is_interrupted():
        return monitor.seconds > 0.5

    monitor = RunMonitor(is_cancelled=is_interrupted)
    with monitor.activate():
        result = mine_with_slow_merging()
    assert (result.stopped, result.complete) == ("interrupt", False)
    assert result.seconds < 5


@pytest.mark.parametrize("rank_by", ["fisher", "chi_square"])
def test_an_interrupted_search_is_no_worse_than_a_shallow_one(rank_by):
    rng = np.random.default_rng(0)
    columns = {f"x{index}": rng.integers(3, size=1000) for index in range(12)}
    columns["y"] = np.where(rng.random(1000) < 0.1 + 0.2 * columns["x0"], "a", "b")
    task = {"target": "y", "quality": {"class": "a", "rank_by": rank_by}, "search": {"n_best": 6}}
    shallow = mine_case(columns, task, search__max_depth=1)
    counts = [0]
    monitor = RunMonitor(
        progress=lambda stage, count: counts.append(count) if stage == "nodes" else None,
        is_cancelled=lambda: counts[-1] > 50_000,
    )
    with monitor.activate():
        result = mine_case(columns, task, search__max_depth=7)
    assert result.stopped == "interrupt"
    assert len(result.hypotheses) > 1
    assert result.hypotheses[0].score >= shallow.hypotheses[0].score
