import signal
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

import etree
from etree.errors import ETreeError
from etree.results.summaries.analysis import Analysis
from etree.results.summaries.choices import select_distinct, select_diverse, select_output_trees
from etree.results.summaries.disagreement import MAX_COMPARED_ROWS
from etree.results.summaries.overview import compute_overview
from etree.results.summaries.sampling import sample_trees
from etree.results.summaries.summary import compute_summary
from etree.trees.prediction import predict
from tests.engine.helpers import get_outline, mine_case
from tests.ranking.test_large_spaces import HUGE_TABLE, WIDE_TASK, count_trees_by_errors, generate_noisy_table

SMALL_TABLE = generate_noisy_table(120, (3, 2, 2, 2))
LOOSE_LIMIT = {"quality__quantifiers": {"accuracy": 0.1}}


def get_outlines(hypotheses):
    return [repr(get_outline(entry.tree)) for entry in hypotheses]


@pytest.mark.parametrize("branching", ["node", "siblings"])
def test_samples_are_uniform(branching):
    result = mine_case(SMALL_TABLE, WIDE_TASK, search__branching=branching, output__top="all", **LOOSE_LIMIT)
    sample_counts = Counter(get_outlines(sample_trees(result, 3000, seed=1)))
    all_trees = get_outlines(result.hypotheses)
    assert 10 < len(all_trees) < 600
    assert set(sample_counts) <= set(all_trees)
    assert chisquare([sample_counts[entry] for entry in all_trees]).pvalue > 0.001


def test_samples_of_a_huge_set_follow_its_histogram():
    result = mine_case(HUGE_TABLE, WIDE_TASK, output__reduce="none", quality__leaf_penalty=0, **LOOSE_LIMIT)
    expected = count_trees_by_errors(result.ranker.grower.graph)
    sample_counts = Counter(entry.errors for entry in sample_trees(result, 1000))
    frequent_error_counts = [errors for errors, trees in expected.items() if trees / result.sound > 0.01]
    counts, shares = (
        [sample_counts[entry] for entry in frequent_error_counts],
        [expected[entry] / result.sound for entry in frequent_error_counts],
    )
    assert (
        chisquare([*counts, 1000 - sum(counts)], 1000 * np.array([*shares, 1 - sum(shares)])).pvalue > 0.001
    )


def test_a_seed_fixes_the_sample():
    result = mine_case(HUGE_TABLE, WIDE_TASK)
    assert (
        get_outlines(sample_trees(result, 5, 3))
        == get_outlines(sample_trees(result, 5, 3))
        != get_outlines(sample_trees(result, 5, 4))
    )
    assert "within 0.02 of the best" in sample_trees(result, 1).description


def test_a_margin_that_exceeded_the_budget_is_not_ranked_again(monkeypatch):
    result = mine_case(HUGE_TABLE, WIDE_TASK, search__work_budget=20_000, **LOOSE_LIMIT)
    first = compute_summary(result)
    rank_all, calls = Analysis.rank_all, []
    monkeypatch.setattr(Analysis, "rank_all", lambda *arguments: calls.append(1) or rank_all(*arguments))
    second = compute_summary(result)
    assert first.basis.narrowed and len(calls) == 1
    assert (second.basis, second.stopped) == (first.basis, first.stopped)


def test_a_budget_fraction_narrows_the_default_margin():
    features = np.random.default_rng(0).normal(size=(3000, 6))
    result = etree.mine(features[:, :5], features[:, [0, 1, 5]].sum(axis=1) > 0).search_result
    assert compute_summary(result, budget_fraction=1e-6).basis.narrowed
    assert not compute_summary(result).basis.narrowed


def test_a_small_budget_narrows_the_margin_and_reports_it():
    result = compute_summary(mine_case(HUGE_TABLE, WIDE_TASK, search__work_budget=20_000, **LOOSE_LIMIT))
    assert result.basis.narrowed
    assert result.stopped == "work_budget"
    assert sum(entry.root_share for entry in result.attributes) == pytest.approx(1)
    assert sum(entry.share for entry in result.histogram) == pytest.approx(1)


def test_ctrl_c_ends_a_summary_and_not_the_next():
    result, interrupts = mine_case(HUGE_TABLE, WIDE_TASK), []

    def interrupt_once(*_):
        if not interrupts:
            interrupts.append(True)
            signal.raise_signal(signal.SIGINT)

    assert compute_summary(result, progress=interrupt_once).stopped == "interrupt"
    assert compute_summary(result).stopped is None


def test_diverse_trees_differ_more_than_the_ranking():
    result = mine_case(HUGE_TABLE, WIDE_TASK, output__diverse=5)

    def measure_disagreement(hypotheses):
        codes = np.array([predict(entry.tree, result.dataset.table).codes for entry in hypotheses])
        return (codes[:, None] != codes).mean()

    diverse = select_output_trees(result)
    assert len(diverse) == 5
    assert min(entry.score for entry in diverse) >= result.hypotheses[0].score - 0.02 - 1e-12
    assert measure_disagreement(diverse) > measure_disagreement(result.hypotheses[:5])


def test_the_order_of_rows_does_not_matter():
    columns = generate_noisy_table(MAX_COMPARED_ROWS + 500, (4, 3, 3, 2))
    reversed_columns = {name: values[::-1] for name, values in columns.items()}
    first, other = mine_case(columns, WIDE_TASK), mine_case(reversed_columns, WIDE_TASK)
    assert get_outlines(select_diverse(first, 4)) == get_outlines(select_diverse(other, 4))
    assert compute_summary(first) == compute_summary(other)


def test_more_attributes_than_flags_fall_back_on_the_ranking():
    columns = {f"x{index}": SMALL_TABLE["x0"] for index in range(70)} | {"y": SMALL_TABLE["y"]}
    listed = select_distinct(
        mine_case(columns, WIDE_TASK, search__n_best="all", search__max_depth=1), "attributes"
    )
    assert len({entry.attributes[0] for entry in listed}) == 20
    assert not listed.complete


def test_bad_requests_get_a_message():
    result = mine_case(SMALL_TABLE, WIDE_TASK)
    assert select_output_trees(result) is None
    with pytest.raises(ETreeError, match="whole number"):
        sample_trees(result, 0)
    with pytest.raises(ETreeError, match="root, attributes, structure or predictions"):
        select_distinct(result, "colour")
    with pytest.raises(ETreeError, match="Mine the task again"):
        compute_overview(replace(result, ranker=None))


def test_skipped_nodes_are_expanded_where_a_summary_needs_them():
    columns, every = generate_noisy_table(300, (2,) * 7), {"search__n_best": "all", "search__max_depth": 4}
    lazy = mine_case(
        columns, WIDE_TASK, output__count="none", output__top=1, quality__leaf_penalty=0.01, **every
    )
    eager = mine_case(columns, WIDE_TASK, quality__leaf_penalty=0.01, search__bounds=False, **every)
    assert lazy.nodes < eager.nodes
    for kind in ("root", "attributes"):
        scores = [[entry.score for entry in select_distinct(result, kind, 7)] for result in (lazy, eager)]
        assert scores[0] == pytest.approx(scores[1])
    assert compute_summary(lazy).attributes == compute_summary(eager).attributes


def test_a_run_out_of_time_gets_summaries_of_what_it_found():
    result = mine_case(
        generate_noisy_table(2000, (4, 4, 3, 3, 3, 3)),
        WIDE_TASK,
        search__max_depth=6,
        search__time_limit=1e-6,
    )
    expanded = result.ranker.grower.expanded_count
    overview, summary = compute_overview(result), compute_summary(result)
    assert (overview.stopped, summary.stopped) == ("time_limit", "time_limit")
    assert not (overview.roots_complete or overview.sizes_complete or summary.basis.complete)
    assert overview.roots[0].score >= result.hypotheses[0].score
    assert result.ranker.grower.expanded_count == expanded
