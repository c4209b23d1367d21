"""Paths that small random cases never take."""

import math
import random
from collections import Counter
from functools import cache

import pytest

from etree.errors import ETreeError
from etree.ranking.enumeration_ranker import EnumerationRanker
from tests.engine.helpers import get_outline, mine_case

WIDE_TASK = {"target": "y", "search": {"min_frequency": 1, "n_best": 2, "max_depth": 3}}


@cache
def generate_noisy_table(rows, values, classes=2):
    rng = random.Random(rows)
    columns = {
        f"x{index}": [f"v{rng.randrange(size)}" for _ in range(rows)] for index, size in enumerate(values)
    }
    causes = zip(columns["x0"], columns["x1"], columns["x2"], strict=True)
    rule_labels = [int(a[1:]) * (b < "v2") + (c < "v1") for a, b, c in causes]
    return columns | {
        "y": [f"c{(rule if rng.random() < 0.5 else rng.randrange(9)) % classes}" for rule in rule_labels]
    }


HUGE_TABLE = generate_noisy_table(500, (8, 7, 3, 3))


def count_trees_by_errors(graph):
    """Trees as grown, counted in Python's integers."""

    @cache
    def count_subtrees(node):
        complete = Counter({int(graph.counts[node].sum() - graph.counts[node].max()): 1} if node else {})
        for split in graph.get_split_indices([node]):
            sums = Counter({0: 1})
            for child in graph.edges["child"][graph.get_edge_indices([split])].tolist():
                pairs, sums = (
                    [(a + b, m * n) for a, m in sums.items() for b, n in count_subtrees(child).items()],
                    Counter(),
                )
                for errors, trees in pairs:
                    sums[errors] += trees
            complete += sums
        return complete

    return count_subtrees(0)


@pytest.fixture(scope="module")
def counts_by_errors():
    return count_trees_by_errors(mine_case(HUGE_TABLE, WIDE_TASK).ranker.grower.graph)


@pytest.mark.parametrize("share", [0.3, 0.5, 0.8, 1.0, 1.2])
@pytest.mark.parametrize("by_within", [False, True])
def test_counts_beyond_floats_are_exact(counts_by_errors, share, by_within):
    slack = int(share * (max(counts_by_errors) - min(counts_by_errors)))
    max_errors = min(counts_by_errors) + slack
    limit = (
        {"quality__within": slack / 500}
        if by_within
        else {"quality__quantifiers": {"accuracy": 1 - max_errors / 500}}
    )
    result = mine_case(HUGE_TABLE, WIDE_TASK, output__reduce="none", quality__leaf_penalty=0, **limit)
    assert result.counts_exact
    assert result.trees == sum(counts_by_errors.values())
    assert (
        result.sound
        == sum(trees for errors, trees in counts_by_errors.items() if errors <= max_errors)
        > 2**53
    )


def test_a_loose_limit_is_counted_by_the_trees_that_miss_it():
    loose_limit = {
        "quality__class": "c1",
        "quality__quantifiers": {"recall": 0.1},
        "search__work_budget": 2_000_000,
    }
    result, unlimited = mine_case(HUGE_TABLE, WIDE_TASK, **loose_limit), mine_case(HUGE_TABLE, WIDE_TASK)
    missing = mine_case(
        HUGE_TABLE, WIDE_TASK, quality__class="c1", quality__quantifiers={"recall": {"max": 0.1 - 1e-6}}
    )
    assert result.counts_exact
    assert missing.sound > 0
    assert result.sound == unlimited.sound - missing.sound


def assert_is_partial(partial, complete):
    assert not partial.complete
    assert not partial.counts_exact
    assert partial.score_bound >= complete.hypotheses[0].score - 1e-12
    assert partial.sound is None or partial.sound <= complete.sound
    assert partial.trees is None or partial.trees <= complete.trees
    assert len({repr(get_outline(entry.tree)) for entry in partial.hypotheses}) == len(partial.hypotheses) > 0
    for entry, best in zip(partial.hypotheses, complete.hypotheses, strict=False):
        assert entry.score == pytest.approx(entry.quantifiers["f_measure"] - 0.002 * entry.leaves)
        assert entry.score <= best.score + 1e-12
        assert entry.tree.confusion.sum() == complete.rows


@pytest.mark.parametrize(
    "settings",
    [
        {"quality__average": "macro", "quality__quantifiers": {"f_measure": 0.55}},
        {"search__branching": "siblings", "search__max_steps": 7, "search__max_depth": 4},
    ],
)
def test_a_tiny_work_budget_leaves_valid_trees_and_lower_bounds(settings):
    columns = generate_noisy_table(200, (4, 4, 3, 3, 2))
    partial = mine_case(columns, WIDE_TASK, search__work_budget=1, search__n_best=3, **settings)
    assert partial.stopped == "work_budget"
    assert_is_partial(partial, mine_case(columns, WIDE_TASK, search__n_best=3, **settings))


@pytest.mark.parametrize("branching", ["node", "level"])
def test_a_tiny_memory_limit_leaves_valid_trees(branching):
    columns, deep = (
        generate_noisy_table(2000, (4, 4, 3, 3, 3, 3, 3, 3)),
        {"search__max_depth": 6, "search__n_best": 3},
    )
    partial = mine_case(columns, WIDE_TASK, search__memory_limit="1 MB", search__branching=branching, **deep)
    assert partial.stopped == "memory_limit"
    assert_is_partial(partial, mine_case(columns, WIDE_TASK, search__branching=branching, **deep))


@pytest.mark.parametrize("penalty", [0, 0.002, 0.02])
@pytest.mark.parametrize(
    ("classes", "quality"),
    [
        (2, {"class": "c1"}),
        (2, {"class": "c0", "rank_by": "precision", "quantifiers": {"base": 20}}),
        (3, {"class": "c1", "rank_by": "kulczynski"}),
        (2, {"average": "macro"}),
        (2, {"average": "macro", "rank_by": "precision", "within": 0.02}),
        (2, {"average": "weighted", "class_weight": {"c0": 1.7}, "quantifiers": {"accuracy": 0.5}}),
        (3, {"average": "macro"}),
    ],
)
def test_regions_agree_with_enumeration(classes, quality, penalty):
    task = WIDE_TASK | {"quality": quality | {"leaf_penalty": penalty}, "output": {"top": 5}}
    result = mine_case(generate_noisy_table(300, (3, 3, 2, 2, 2), classes), task)
    ranker = result.ranker
    ranking = EnumerationRanker(ranker.source, ranker.parameters, ranker.monitor).rank(result.query)
    assert (result.complete, ranking.stopped) == (True, None)
    assert result.trees > 5_000
    assert [entry.score for entry in result.hypotheses] == pytest.approx(
        ranking.scores[:5].tolist(), abs=1e-12
    )
    assert result.sound == ranking.size


def test_listing_all_of_too_many_is_refused_with_the_count():
    sound = mine_case(HUGE_TABLE, WIDE_TASK).sound
    assert math.log10(sound) < 60
    with pytest.raises(ETreeError, match=f"there are {sound:,} sound trees"):
        mine_case(HUGE_TABLE, WIDE_TASK, output__top="all")
