import random
from dataclasses import replace

import numpy as np
import pytest

from etree.errors import ETreeError
from etree.results.ensemble import compute_vote_weights, vote
from etree.tables.loading import convert_frame
from etree.trees.graph import EdgeTest as Asks
from etree.trees.prediction import predict
from etree.trees.tree import compute_class_probabilities
from tests.engine.helpers import mine_case
from tests.exports.helpers import classify
from tests.reference import FEATURES, generate_nonempty_case
from tests.tables.helpers import parse_frame

CASES = [(seed, []) for seed in range(40)] + [(seed, [name]) for name in FEATURES for seed in range(6)]
STUMPS = {"target": "y", "search": {"min_frequency": 1}, "quality": {"leaf_penalty": 0}}


def matches_condition(condition, column, row):
    """The degree to which a row meets a condition, by Condition's own words."""
    attribute = condition.attribute
    if attribute.fuzzy:
        degrees = attribute.compute_degrees(column)[row]
        return degrees[list(condition.codes)].sum() + condition.missing * degrees[-1]
    code = attribute.encode(column)[row]
    if code == attribute.size:
        return condition.missing
    if condition.test in (Asks.BELOW, Asks.ABOVE):
        number = attribute.encode_numbers(column)[row]
        return number < condition.threshold if condition.test is Asks.BELOW else number >= condition.threshold
    return (code in condition.codes) != (condition.test is Asks.OTHER)


def route_row(node, table, row):
    """The row's probabilities, and whether it stopped."""
    if node.is_leaf:
        return node.probabilities, False
    probabilities, rest, stopped = 0, 1.0, False
    for child in node.children:
        if degree := matches_condition(child.condition, table[node.attribute.name], row):
            child_probabilities, stopped_below = route_row(child, table, row)
            probabilities, rest, stopped = (
                probabilities + degree * child_probabilities,
                rest - degree,
                stopped or stopped_below,
            )
    return probabilities + rest * node.probabilities, stopped or rest > 1e-12


def generate_new_rows(columns, search_result, seed):
    rng = random.Random(seed)
    schema_columns = {attribute.name: attribute.kind for attribute in search_result.attributes}
    cells = {}
    for name, kind in schema_columns.items():
        unseen_value = {"text": ["never seen"], "number": [-1e9, 0.5, 1.5, 2.25, 1e9]}.get(kind.value, [])
        cells[name] = rng.choices([*dict.fromkeys(columns[name]), None, *unseen_value], k=25)
    return parse_frame(cells, schema_columns)


@pytest.mark.parametrize(("seed", "features"), CASES)
def test_training_rows_give_the_confusion_and_new_rows_follow_the_conditions(seed, features):
    columns, mapping = generate_nonempty_case(seed, features)
    search_result = mine_case(columns, mapping, output__top=4)
    dataset, new = search_result.dataset, generate_new_rows(columns, search_result, seed)
    assert search_result.hypotheses
    for tree in (hypothesis.tree for hypothesis in search_result.hypotheses):
        if not any(attribute.fuzzy for attribute in tree.used_attributes):
            prediction, confusion = predict(tree, dataset.table), np.zeros_like(tree.confusion)
            np.add.at(
                confusion,
                (dataset.target, prediction.codes),
                1 if dataset.weights is None else dataset.weights,
            )
            assert confusion == pytest.approx(tree.confusion)
            assert not prediction.stopped.any()
        stripped = replace(
            tree, all_attributes=tuple(attribute.drop_training_values() for attribute in tree.all_attributes)
        )
        prediction = predict(stripped, new)
        probabilities, stopped = zip(
            *(route_row(tree.root, new, row) for row in range(len(new))), strict=True
        )
        assert prediction.probabilities == pytest.approx(np.array(probabilities))
        assert prediction.stopped.tolist() == list(stopped)


def test_a_row_without_a_branch_stops():
    columns = {"zone": list("nnnwwww"), "size": list("ssmssml"), "y": list("AABCCCC")}
    actual = classify(
        mine_case(columns, STUMPS, search__preset="id3"), {"zone": ["n", "east"], "size": ["l", "s"]}
    )
    assert actual.labels.tolist() == ["A", "C"]
    assert actual.probabilities == pytest.approx(np.array([[2 / 3, 1 / 3, 0], [2 / 7, 1 / 7, 4 / 7]]))
    assert actual.stopped.all()


def test_columns_are_matched_by_name():
    search_result = mine_case({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": list("LLRR")}, STUMPS)
    assert classify(search_result, {"b": [1, 0], "a": [0, 1]}).labels.tolist() == ["L", "R"]
    assert classify(search_result, {"a": [1]}).labels.tolist() == ["R"]
    with pytest.raises(ETreeError, match="lacks the column 'a'"):
        classify(search_result, {"b": [1]})


@pytest.mark.parametrize("values", [[16777216, 16777217], [2.00000001, 2.00000003]])
def test_close_numbers_stay_apart_and_labels_keep_their_type(values):
    labels = classify(mine_case({"x": values, "y": [10, 30]}, STUMPS), {"x": values}).labels
    assert labels.tolist() == [10, 30]
    assert labels.dtype.kind == "i"


def test_a_wide_split():
    names = [f"v{number}" for number in range(5000)]
    columns = {"x": names, "y": [number % 3 for number in range(5000)]}
    search_result = mine_case(columns, STUMPS | {"attributes": ["x"]})
    assert classify(search_result, columns).labels.tolist() == columns["y"]


def test_a_vote_adds_probabilities_and_the_first_class_wins_a_tie():
    search_result = mine_case({"p": [0, 0, 1, 1], "q": [0, 0, 1, 1], "y": list("AABB")}, STUMPS)
    trees, table = (
        [hypothesis.tree for hypothesis in search_result.hypotheses],
        convert_frame({"p": [1, 0], "q": [0, 1]}),
    )
    assert vote(trees, table).codes.tolist() == [0, 0]
    weighted = vote(trees, table, [3, 1])
    assert weighted.codes.tolist() == [1, 0]
    assert weighted.probabilities.tolist() == [[0.25, 0.75], [0.75, 0.25]]


def test_costs_decide_a_vote():
    columns = {"p": list("aaaabbbb"), "q": list("aaaabbbb"), "y": list("AAABAAAA")}
    search_result = mine_case(columns, STUMPS, quality__costs={"B": {"A": 10}})
    actual = classify(search_result, {"p": ["a", "a", "b"], "q": ["a", "b", "b"]}, vote=2)
    assert actual.labels.tolist() == ["B", "B", "A"]
    assert actual.probabilities[0] == pytest.approx(compute_class_probabilities(np.array([3, 1]), np.ones(2)))


@pytest.mark.parametrize(
    ("scores", "weights"),
    [
        ([3, 1], [0.75, 0.25]),
        ([1, -1, np.nan], [1, 0, 0]),
        ([np.inf, np.inf, 5], [0.5, 0.5, 0]),
        ([-1, -np.inf], [0.5, 0.5]),
        ([1e308, 1e308], [0.5, 0.5]),
    ],
)
def test_any_scores_give_weights(scores, weights):
    assert compute_vote_weights(scores).tolist() == pytest.approx(weights)
