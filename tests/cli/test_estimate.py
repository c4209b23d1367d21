import math

import pytest

import etree as api
from tests.cli.conftest import TASKS
from tests.cli.test_hard_inputs import generate_binary_table

WINE = TASKS / "wine.yaml"


def test_a_small_space_is_counted_in_full(etree):
    forecast, result = api.estimate(WINE), api.mine(WINE)
    assert forecast.is_exact
    assert forecast.nodes == (result.nodes,) * 3
    assert forecast.log10_trees.likely == pytest.approx(math.log10(result.trees))
    assert etree("estimate", WINE, "--format", "json").json["nodes"]["likely"] == result.nodes
    assert f"Counted in full: Nodes {result.nodes:,}" in etree("estimate", WINE).prose


def test_the_time_includes_the_ranking():
    quality = {"class": "cultivar_1", "rank_by": "fisher"}
    additive, other = api.estimate(WINE), api.estimate(WINE, quality=quality)
    assert additive.ranking_seconds.likely < other.ranking_seconds.likely < other.seconds.likely
    assert "Ranking and counting take about" in repr(other)


def test_the_estimated_range_contains_the_exact_count(write):
    task = {"target": "y", "search": {"n_best": 20, "max_depth": 4}, "output": {"top": 1}}
    table = write("\n".join(generate_binary_table()))
    forecast, result = api.estimate(table, **task), api.mine(table, **task)
    assert not forecast.is_exact
    assert forecast.nodes.low < result.nodes < forecast.nodes.high
    assert forecast.log10_trees.low < math.log10(result.trees) < forecast.log10_trees.high


def test_a_frame_is_accepted_and_an_infeasible_search_is_reported():
    header, *rows = (line.split(",") for line in generate_binary_table())
    frame = dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))
    text = str(api.estimate(frame, "y", search={"n_best": "all", "max_depth": 3, "memory_limit": "1MB"}))
    assert "beyond the memory limit" in text


def test_bad_input_gets_a_message(etree):
    command_result = etree("estimate", WINE, "--target", "nothing")
    assert command_result.status == 2 and "'nothing'" in command_result.err
    with pytest.raises(AttributeError, match="log10_trees"):
        _ = api.estimate(WINE).trees
