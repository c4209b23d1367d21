"""Fuzzy sets, significance, merged branches and costs, from the task to the ranking."""

import numpy as np
import pytest

from etree.mining.single_search import read_task_table, search_table
from etree.task import make_task
from tests.engine.helpers import get_answer, mine_case

INF = float("inf")


def generate_table(seed, rows=240):
    rng = np.random.default_rng(seed)
    a, b = rng.integers(0, 10, (2, rows)).astype(float)
    kind = rng.choice(list("pqrstu"), rows)
    level = a + b / 2 + 3 * (kind < "r") + rng.normal(0, 2, rows)
    a[rng.random(rows) < 0.05] = np.nan
    return {"a": a, "b": b, "kind": kind, "y": np.array(["low", "mid", "top"])[np.digitize(level, [6, 10])]}


@pytest.mark.parametrize("branching", ["node", "level", "siblings"])
@pytest.mark.parametrize("seed", range(3))
def test_vertical_fuzzy_sets_give_the_crisp_result(seed, branching):
    fuzzy_sets = {"s": [-INF, -INF, 3, 3], "m": [3, 3, 7, 7], "l": [7, 7, INF, INF]}

    def mine_with_setting(setting):
        task = {"target": "y", "attributes": {"a": setting, "b": setting, "kind": "each"}}
        result = mine_case(generate_table(seed), task, search__branching=branching)
        trees = [(h.score, h.attributes, h.tree.counts.tolist()) for h in result.hypotheses]
        return result.trees, result.verifications, result.sound, trees

    crisp = mine_with_setting({"cuts": [3, 7]})
    assert crisp[-1]
    assert mine_with_setting({"fuzzy": fuzzy_sets}) == crisp


def has_tree_on_noise(seed, rows, shares, values, setting):
    rng = np.random.default_rng(seed)
    columns = {name: rng.integers(0, values, rows) for name in "abcd"}
    task = {"target": "y", "attributes": dict.fromkeys(columns, setting), "output": {"reduce": "none"}}
    task["search"] = {"significance": 0.05, "max_depth": 1, "threads": 1}
    return bool(mine_case(columns | {"y": rng.choice(len(shares), rows, p=shares)}, task).hypotheses)


@pytest.mark.parametrize(
    ("rows", "shares", "values", "setting"),
    [
        (300, [0.5, 0.5], 10**6, "threshold"),
        (300, [0.5, 0.3, 0.2], 4, "each"),
        (300, [0.5, 0.5], 8, "binary"),
        (300, [0.5, 0.5], 12, {"merge": "chi2"}),
        (300, [0.5, 0.5], 12, {"merge": "class"}),
        (30, [0.5, 0.5], 10, "each"),
        (300, [0.97, 0.03], 10**6, "threshold"),
        (300, [0.97, 0.03], 40, "binary"),
        (300, [0.9, 0.08, 0.02], 20, "each"),
    ],
)
def test_significance_finds_few_trees_in_noise(rows, shares, values, setting):
    result = sum(has_tree_on_noise(seed, rows, shares, values, setting) for seed in range(100))
    assert result <= 10  # at a true rate of 5%, more has a probability of 1%


def test_significance_keeps_a_real_dependence():
    result = mine_case(generate_table(0), {"target": "y", "search": {"significance": 0.05}})
    assert "a" in result.hypotheses[0].attributes
    assert result.trees < mine_case(generate_table(0), {"target": "y"}).trees


@pytest.mark.parametrize(("merge", "max_branch_count"), [("class", 4), ("chi2", 30)])
def test_merging_turns_the_districts_into_few_branches(data_directory, merge, max_branch_count):
    task = make_task(
        {"data": {"dataset": "barbora"}, "target": "status", "attributes": {"district": {"merge": merge}}}
        | {"search": {"max_depth": 1}}
    )
    branches = search_table(read_task_table(task), task).hypotheses[0].tree.root.children
    assert 2 <= len(branches) <= max_branch_count
    assert sorted(code for branch in branches for code in branch.condition.codes) == list(range(77))


def test_costs_change_what_leaves_predict_and_how_trees_rank():
    # `sure` leaves 10 of the 30 sick rows among the well. `wide` finds them all, at 35 false alarms.
    columns = {
        "sure": ["in"] * 20 + ["out"] * 80,
        "wide": ["in"] * 65 + ["out"] * 35,
        "y": ["sick"] * 30 + ["well"] * 70,
    }
    task = {"target": "y", "search": {"max_depth": 1}, "output": {"reduce": "none"}}

    def list_ranking(**settings):
        return [
            (item.attributes, [leaf.prediction for leaf in item.tree.root.children])
            for item in mine_case(columns, task, **settings).hypotheses
        ]

    assert list_ranking() == [(["sure"], ["sick", "well"]), (["wide"], ["well", "well"])]
    cost_ranking = list_ranking(quality__costs={"sick": {"well": 10}})
    assert cost_ranking == [(["wide"], ["sick", "well"]), (["sure"], ["sick", "sick"])]


@pytest.mark.parametrize(
    "feature",
    [
        {"attributes": {"a": {"fuzzy": 3}, "b": {"fuzzy": 4}, "kind": "each"}},
        {"attributes": {"a": {"merge": "chi2"}, "b": {"merge": "class"}, "kind": {"merge": "chi2"}}},
        {"attributes": {"a": "mdl", "b": "mdl", "kind": {"ordered": list("utsrqp")}}},
        {"search": {"significance": 0.05}},
        {"quality": {"costs": {"top": {"low": 7.3, "mid": 0.1}}}},
        {"where": {"b": {"min": 2}, "kind": ["p", "q", "u"]}},
    ],
)
def test_row_order_changes_nothing(feature):
    columns, order = generate_table(1), np.random.default_rng(0).permutation(240)
    expected = get_answer(mine_case(columns, {"target": "y"} | feature))
    assert expected[-1]
    assert (
        get_answer(
            mine_case({name: cells[order] for name, cells in columns.items()}, {"target": "y"} | feature)
        )
        == expected
    )
