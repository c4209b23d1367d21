"""Limits on quantifiers and on memory, and default leaf penalties."""

import tracemalloc

import polars as pl
import pytest
from scipy.stats import fisher_exact

import etree
from etree.preprocessing.defaults import resolve_defaults
from etree.tables.loading import convert_frame
from etree.task import make_task
from tests.engine.helpers import mine_case
from tests.ranking.test_large_spaces import generate_noisy_table

# The rows with x = 1 hold 15 of the 20 positives and 45 of the 380 negatives.
RARE_CLASS = {"x": [1] * 60 + [0] * 340, "y": ["bad"] * 15 + ["good"] * 45 + ["bad"] * 5 + ["good"] * 335}


def mine_rare_class(**limits):
    quality = {"class": "bad", "class_weight": "balanced", "quantifiers": limits}
    return mine_case(RARE_CLASS, {"target": "y", "quality": quality}).hypotheses


def test_the_table_of_a_class_ignores_class_weights():
    values = mine_rare_class(base=1, precision=0.1, fisher=0.05)[0].quantifiers
    assert (values["base"], values["precision"]) == (15, 0.25)
    expected = fisher_exact([[15, 45], [5, 335]], alternative="greater").pvalue
    assert values["fisher"] == pytest.approx(expected, abs=0, rel=1e-9)
    assert not mine_rare_class(base=16)


def test_a_limit_on_a_tiny_p_value_is_relative():
    columns = {"x": [1] * 30 + [0] * 30, "y": ["bad"] * 30 + ["good"] * 30}  # p = 8.5e-18
    task = {"target": "y", "quality": {"class": "bad"}}
    assert mine_case(columns, task, quality__quantifiers={"fisher": 1e-17}).hypotheses
    assert not mine_case(columns, task, quality__quantifiers={"fisher": 1e-18}).hypotheses


@pytest.mark.parametrize("weight", [0.1, 0.2, 0.7, 1000.1])
def test_a_sum_of_weights_meets_the_limit_that_it_equals(weight):
    columns = {"x": [0] * 1000 + [1] * 1000, "w": [weight] * 2000, "y": ["a"] * 1000 + ["b"] * 1000}
    base = round(1000 * weight)
    quality = {"class": "a", "quantifiers": {"base": {"min": base, "max": base}}}
    assert len(mine_case(columns, {"target": "y", "weights": "w", "quality": quality}).hypotheses) == 1


def test_the_memory_limit_holds_in_ranking_and_counting():
    columns = generate_noisy_table(3000, (5, 5, 4, 4, 4, 3, 3, 3), classes=4)
    quality = {"average": "macro", "quantifiers": {"f_measure": 0.3}}
    task = {
        "target": "y",
        "search": {"max_depth": 5, "min_frequency": 20, "memory_limit": "30 MB"},
        "quality": quality,
    }
    mine_case(generate_noisy_table(100, (3, 2, 2), classes=4), task)  # compiles the kernels
    tracemalloc.start()
    try:
        result = mine_case(columns, task, search__work_budget=10**9, quality__leaf_penalty=0)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.stopped, len(result.hypotheses)) == ("memory_limit", 20)
    assert peak_bytes < 40e6


@pytest.mark.parametrize("rank_by", ["f_measure", "fisher", "above_average", "e"])
def test_every_score_has_a_default_penalty_on_its_own_scale(rank_by):
    def get_penalty(copy_count):
        table = convert_frame({name: values * copy_count for name, values in RARE_CLASS.items()})
        task = make_task({"target": "y", "quality": {"class": "bad", "rank_by": rank_by}})
        return resolve_defaults(task, table).quality.leaf_penalty

    # The noise of −ln p grows with the root of the rows, and that of a rate falls with it.
    assert get_penalty(64) / get_penalty(16) == pytest.approx(2 if rank_by == "fisher" else 0.5, rel=0.1)


def test_lending_has_the_table_of_real_rows_under_balanced_weights(data_directory):
    quality = {
        "class": "bad",
        "class_weight": "balanced",
        "quantifiers": {"base": 1, "precision": 0, "fisher": 1},
    }
    path = data_directory / "mixed/lending.parquet"
    result = etree.mine(path, "y", search={"max_depth": 1}, quality=quality)
    is_predicted, is_bad = result.predict(path) == "bad", pl.read_parquet(path)["y"].to_numpy() == "bad"
    table = [
        [(rows & labels).sum() for labels in (is_bad, ~is_bad)] for rows in (is_predicted, ~is_predicted)
    ]
    values = result[0].quantifiers
    assert (values["base"], values["precision"]) == pytest.approx((table[0][0], is_bad[is_predicted].mean()))
    assert values["fisher"] == pytest.approx(fisher_exact(table, "greater").pvalue, abs=0, rel=1e-9)
