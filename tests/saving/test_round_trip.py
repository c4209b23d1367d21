from dataclasses import replace

import numpy as np
import pytest

from etree.results.serialization.result_file import deserialize_search_result, serialize_search_result
from etree.results.split_candidates import get_split_candidates
from tests.engine.helpers import get_answer, mine_case
from tests.reference import generate_nonempty_case


def list_candidates(search_result, tree):
    return [
        [
            (
                option.attribute.name,
                option.value,
                [*map(str, option.conditions)],
                option.table.tolist(),
                option.admitted,
            )
            for option in candidates
        ]
        for candidates in (
            get_split_candidates(search_result, tree, node_index)
            for node_index in range(len(tree.node_records))
        )
    ]


@pytest.mark.parametrize("seed", range(20))
def test_loading_gives_what_was_saved(seed):
    search_result = mine_case(*generate_nonempty_case(seed), output__top=12, search__work_budget=100_000)
    loaded = deserialize_search_result(serialize_search_result(search_result))
    assert (
        get_answer(loaded)
        == get_answer(search_result)
        == get_answer(deserialize_search_result(serialize_search_result(loaded)))
    )
    assert loaded.task == search_result.task
    assert search_result.hypotheses
    for live, saved in zip(search_result.hypotheses[:2], loaded.hypotheses[:2], strict=True):
        np.testing.assert_equal(saved.quantifiers, live.quantifiers)
        np.testing.assert_equal(saved.tree.counts, live.tree.counts)
        np.testing.assert_equal(saved.tree.node_records["parent"], live.tree.node_records["parent"])
        assert list_candidates(loaded, saved.tree) == list_candidates(search_result, live.tree)


@pytest.mark.parametrize("seed", range(20))
def test_the_split_of_a_node_is_among_its_split_candidates(seed):
    columns, mapping = generate_nonempty_case(seed)
    search_result = mine_case(columns, mapping, search__branching="node", search__max_steps=None)
    assert search_result.hypotheses
    for tree in (hypothesis.tree for hypothesis in search_result.hypotheses[:3]):
        for node in (node for node in tree.nodes() if not node.is_leaf):
            (candidate,) = (
                option
                for option in get_split_candidates(search_result, tree, node.index)
                if option.attribute is node.attribute
            )
            assert candidate.admitted
            assert candidate.value == pytest.approx(node.value)
            assert candidate.conditions == tuple(child.condition for child in node.children)
            np.testing.assert_allclose(candidate.table, [child.counts for child in node.children])


@pytest.mark.parametrize("seed", range(10))
def test_trees_of_several_graphs_are_saved_together(seed):
    search_result = mine_case(*generate_nonempty_case(seed), output__top=12, search__work_budget=100_000)
    loaded = deserialize_search_result(serialize_search_result(search_result))
    mixed = replace(search_result, hypotheses=[*search_result.hypotheses[1:], *loaded.hypotheses[:2]])
    assert mixed.hypotheses
    assert get_answer(deserialize_search_result(serialize_search_result(mixed))) == get_answer(mixed)
