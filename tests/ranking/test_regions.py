"""Rankings by scores that do not add up over leaves, against an enumeration of every hypothesis."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from etree.ranking import dp_ranker, region_search
from etree.ranking.count_estimation import estimate_sound_count
from etree.ranking.enumeration_ranker import EnumerationRanker
from quantifiers import quantifier
from quantifiers.builtin import BUILT_IN
from tests.engine.helpers import mine_case
from tests.ranking.test_large_spaces import HUGE_TABLE, WIDE_TASK, generate_noisy_table

TABLE = generate_noisy_table(300, (3, 3, 2, 2, 2))
FREE_TASK = {
    "target": "y",
    "search": {"n_best": 3, "max_depth": 2, "min_frequency": 1},
    "quality": {"class": "c1", "labels": "free"},
    "output": {"top": 7},
}
TABLE_QUANTIFIERS = [definition.name for definition in BUILT_IN if definition.scope == "table"]


@quantifier(monotone=True, unit_range=True, needs="class")
def monotone_plug_in(table):
    return np.sqrt(table.a / (table.a + table.c) * table.d / (table.b + table.d))


@quantifier(convex=True, needs="class")
def convex_plug_in(table):
    return (table.a * table.d - table.b * table.c) ** 2 / table.n**4


@quantifier(needs="class")
def undeclared_plug_in(table):
    return np.sin(table.a) - table.b / table.n


@pytest.fixture(autouse=True)
def disable_direct_listing(monkeypatch):
    monkeypatch.setattr(region_search, "MAX_DIRECT_EDGES", 0)


def assert_matches_enumeration(result):
    ranker = result.ranker
    expected = EnumerationRanker(ranker.source, ranker.parameters, ranker.monitor).rank(result.query)
    top = len(result.hypotheses)
    assert (result.complete, expected.stopped) == (True, None)
    assert top == min(result.query.top, expected.size) > 0
    assert [hypothesis.score for hypothesis in result.hypotheses] == pytest.approx(
        expected.scores[:top].tolist(), rel=1e-9, nan_ok=True
    )
    assert [hypothesis.leaves for hypothesis in result.hypotheses] == expected.leaf_counts[:top].tolist()
    assert result.sound == expected.size


@pytest.mark.parametrize("penalty", [0, 0.004])
@pytest.mark.parametrize(
    "name", [*TABLE_QUANTIFIERS, "b+c", "monotone_plug_in", "convex_plug_in", "undeclared_plug_in"]
)
def test_every_quantifier_ranks_exactly(name, penalty):
    limits = {"base": 30} if penalty else {}
    settings = {"quality__rank_by": name, "quality__leaf_penalty": penalty, "quality__quantifiers": limits}
    assert_matches_enumeration(mine_case(TABLE, FREE_TASK, **settings))


@pytest.mark.parametrize("name", TABLE_QUANTIFIERS)
def test_every_quantifier_limits_exactly(name):
    listed = mine_case(TABLE, FREE_TASK, quality__quantifiers={name: {}}, output__top=400).hypotheses
    low, high = np.quantile(
        [hypothesis.quantifiers[name] for hypothesis in listed], [0.2, 0.6], method="lower"
    )
    assert_matches_enumeration(
        mine_case(TABLE, FREE_TASK, quality__quantifiers={name: {"min": low, "max": high}})
    )


@pytest.mark.parametrize(
    ("name", "penalty"),
    [("f_measure", 0), ("f_measure", 0.01), ("chi_square", 2), ("founded_implication", 0.01)],
)
def test_bounded_growth_skips_nodes_and_no_tree(name, penalty, monkeypatch):
    monkeypatch.setattr(dp_ranker, "MAX_NARROW_SPLIT_COUNT", 0)
    table = generate_noisy_table(400, (2,) * 9)
    settings = {
        "search__n_best": "all",
        "search__max_depth": 4,
        "output__count": "none",
        "quality__rank_by": name,
    }
    settings |= {"quality__quantifiers": {"base": 80} if penalty else {}, "quality__leaf_penalty": penalty}
    bounded, unbounded = (
        mine_case(table, FREE_TASK, **settings, search__bounds=bounds) for bounds in (True, False)
    )
    assert bounded.complete and bounded.nodes < unbounded.nodes
    scores = [[hypothesis.score for hypothesis in result.hypotheses] for result in (bounded, unbounded)]
    assert scores[0] == pytest.approx(scores[1])


@pytest.mark.parametrize(
    "quality", [{"class": "c1", "labels": "free", "rank_by": "fisher"}, {"average": "macro"}]
)
def test_a_stopped_ranking_beats_a_shallower_one_and_bounds_the_best(quality):
    table, task = generate_noisy_table(500, (4, 4, 3, 3, 3), 3), WIDE_TASK | {"quality": quality}
    best_score, stopped_count = mine_case(table, task, search__max_depth=4).hypotheses[0].score, 0
    for budget in (10_000, 40_000, 160_000):
        shallow, deep = (
            mine_case(table, task, search__max_depth=depth, search__work_budget=budget) for depth in (2, 4)
        )
        if shallow.complete:
            assert deep.hypotheses[0].score >= shallow.hypotheses[0].score - 1e-9
        if not deep.complete:
            stopped_count += 1
            assert deep.hypotheses[0].score - 1e-9 <= best_score <= deep.score_bound + 1e-9
    assert stopped_count


@pytest.mark.parametrize(
    "quality",
    [
        {"class": "c1", "labels": "free", "quantifiers": {"precision": 0.7, "recall": 0.5}},
        {"class": "c1", "labels": "free", "quantifiers": {"fisher": 1e-12}},
        {"class": "c1", "within": 0.04},
    ],
)
def test_an_estimate_is_close_to_the_exact_count(quality):
    table, task = generate_noisy_table(200, (3, 3, 2, 2, 2)), WIDE_TASK | {"quality": quality}
    exact = mine_case(table, task, search__work_budget=10**11)
    assert exact.counts_exact and exact.sound > 20
    estimate = estimate_sound_count(
        region_search.extract_subgraph(exact.ranker.source, exact.query.objective),
        exact.query.objective,
        exact.hypotheses[0].score,
        exact.ranker.monitor,
    )
    assert estimate.value == pytest.approx(exact.sound, rel=0.15)
    assert estimate.low < estimate.value < estimate.high < 1.3 * estimate.value


def test_a_count_out_of_reach_is_estimated():
    quality = {"class": "c1", "labels": "free", "quantifiers": {"precision": 0.7, "recall": 0.5}}
    result = mine_case(HUGE_TABLE, WIDE_TASK | {"quality": quality})
    assert result.complete and not result.counts_exact
    assert (
        result.sound < result.sound_estimate.low < result.sound_estimate.high < 2 * result.sound_estimate.low
    )


@pytest.mark.parametrize("quality", [{}, FREE_TASK["quality"]])
def test_iteration_follows_the_ranking_across_pages(quality):
    result = mine_case(TABLE, WIDE_TASK | {"quality": quality}, output__top=2500)
    scores, trees = zip(*islice(result.ranker.iterate(result.query), 2500), strict=True)
    assert list(scores) == pytest.approx([hypothesis.score for hypothesis in result.hypotheses])
    assert len({tree.node_records.tobytes() for tree in trees}) == 2500


def test_equivalent_trees_are_counted_in_large_groups():
    """Each of 9 copies of x0 can be the root, above any of 9 copies of x1."""
    x0, x1 = np.tile([0, 0, 1, 1], 10), np.tile([0, 1, 0, 1], 10)
    columns = {f"{name}{copy}": values for name, values in (("p", x0), ("q", x1)) for copy in range(9)}
    task = {"target": "y", "search": {"n_best": "all", "max_depth": 2, "min_frequency": 1}}
    result = mine_case(columns | {"y": x0 & x1}, task, output__distinct="prime")
    assert (result.hypotheses[0].errors, result.hypotheses[0].equivalent_count) == (0, 2 * 9 * 9)
    assert sum(hypothesis.errors == 0 for hypothesis in result.hypotheses) == 1


def test_a_sample_holds_only_sound_trees():
    result = mine_case(TABLE, FREE_TASK, quality__within=0.01)
    best_score, objective = result.hypotheses[0].score, result.query.objective
    scores, trees = result.ranker.sample(replace(result.query, best_score=best_score), 50, seed=0)
    assert len({tree_nodes.tobytes() for tree_nodes in trees}) > 1
    for score, tree_nodes in zip(scores, trees, strict=True):
        tree = objective.create_tree(result.ranker.graph, tree_nodes)
        value = objective.metrics.compute_value("f_measure", objective.metrics.summarize_tree(tree))
        assert (
            best_score - 0.01 - 1e-12 <= score == pytest.approx(value - objective.leaf_penalty * tree.leaves)
        )
