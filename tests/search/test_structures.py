"""`distinct: structure` lists each structure once, with the range over which each threshold stays sound."""

import numpy as np
import pytest

from etree.results.summaries.choices import select_distinct
from tests.engine.helpers import mine_case
from tests.search.helpers import generate_numbers

QUALITIES = [
    {"leaf_penalty": 0.01},
    {"leaf_penalty": 0, "within": 0.1},
    {"class": 1, "labels": "majority", "leaf_penalty": 0.01},
    {"class": 1, "labels": "free", "rank_by": "accuracy"},
]


def get_structure(tree):
    return tuple((node.depth, node.attribute and node.attribute.name) for node in tree.nodes())


@pytest.mark.parametrize("branching", ["node", "siblings"])
@pytest.mark.parametrize("seed", range(len(QUALITIES)))
def test_the_best_tree_of_each_structure_is_listed(seed, branching):
    columns = generate_numbers(seed, 60, [5, 4, 3])
    search = {
        "branching": branching,
        "n_best": "all",
        "thresholds": "all",
        "max_depth": 2,
        "min_frequency": 1,
    }
    task = {"target": "y", "search": search, "quality": QUALITIES[seed], "output": {"distinct": None}}
    best_scores = {}
    for hypothesis in mine_case(columns, task, output__top="all").hypotheses:
        best_scores.setdefault(get_structure(hypothesis.tree), hypothesis.score)
    selection = select_distinct(mine_case(columns, task, output__top=1, output__count="none"), "structure", 8)
    assert selection.complete
    assert len({get_structure(hypothesis.tree) for hypothesis in selection}) == len(selection) > 1
    scores = [hypothesis.score for hypothesis in selection]
    assert scores == pytest.approx([*best_scores.values()][:8])
    assert scores == pytest.approx([best_scores[get_structure(hypothesis.tree)] for hypothesis in selection])


def count_errors(tree, columns, moved_node, threshold):
    """Return the errors with one threshold replaced, or infinity if a leaf is left empty."""
    error_count, reached = 0, set()
    for row, label in enumerate(columns["y"]):
        node = tree.root
        while not node.is_leaf:
            split = tree.graph.splits[tree.node_records["split"][node.index]]
            limit = threshold if node.index == moved_node else split["threshold"]
            node = node.children[int(columns[node.attribute.name][row] >= limit)]
        error_count += node.prediction != label
        reached.add(node.index)
    return error_count if len(reached) == tree.leaves else np.inf


def test_a_tree_is_sound_exactly_within_each_threshold_range():
    columns = generate_numbers(7, 200, [70, 40])
    search = {"n_best": "all", "thresholds": "all", "max_depth": 2, "min_frequency": 1}
    result = mine_case(
        columns, {"target": "y", "search": search, "quality": {"leaf_penalty": 0, "within": 0.1}}
    )
    max_errors = result.hypotheses[0].errors + 20
    selection = select_distinct(result, "structure", 3)
    assert len(selection) == 3
    for hypothesis in selection:
        assert len(hypothesis.threshold_ranges) == hypothesis.leaves - 1
        for item in hypothesis.threshold_ranges:
            assert item.low < item.threshold <= item.high
            thresholds = np.arange(item.low, item.high + 2)
            is_sound = [
                count_errors(hypothesis.tree, columns, item.node, t) <= max_errors for t in thresholds
            ]
            assert is_sound == [False, *[True] * (len(thresholds) - 2), False]
