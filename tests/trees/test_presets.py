"""Results that are known from the textbooks."""

import pytest

from etree.mining.single_search import read_task_table, search_table
from etree.results.split_candidates import get_split_candidates
from etree.task import make_task


@pytest.fixture
def grow(data_directory):
    def run(name, target, attributes=None, **search):
        path = str(data_directory / "classic" / name)
        task = make_task({"data": path, "target": target, "attributes": attributes, "search": search})
        search_result = search_table(read_task_table(task), task)
        assert search_result.trees == 1
        return search_result, search_result.hypotheses[0].tree

    return run


@pytest.mark.parametrize(
    ("criterion", "values"),
    [
        ("info_gain", [0.2467, 0.0292, 0.1518, 0.0481]),
        ("gain_ratio", [0.1564, 0.0188, 0.1518, 0.0488]),
        ("gini", [0.1163, 0.0187, 0.0918, 0.0306]),
        ("chi2", [3.5467, 0.5704, 2.8, 0.9333]),
    ],
)
def test_weather(grow, criterion, values):
    search_result, tree = grow("weather.nominal.csv", "play", preset="id3", criterion=criterion)
    candidate_values = {
        candidate.attribute.name: candidate.value
        for candidate in get_split_candidates(search_result, tree, 0)
    }
    assert [candidate_values[attribute.name] for attribute in search_result.attributes] == pytest.approx(
        values, abs=6e-5
    )
    assert (tree.attributes[0], set(tree.attributes[1:]), tree.leaves) == (
        "outlook",
        {"humidity", "windy"},
        5,
    )


@pytest.mark.parametrize(("preset", "value"), [("id3", 0.918295834054), ("c45", 1), ("cart", 1 / 3)])
def test_iris(grow, preset, value):
    root = grow("iris.csv", "class", preset=preset)[1].root
    assert str(root.children[0].condition) == "petallength < 2.45"
    assert root.value == pytest.approx(value, abs=1e-11)


def test_mushroom(grow):
    tree = grow("mushroom.csv", "class", preset="id3")[1]
    assert (tree.attributes[0], tree.leaves, tree.depth, tree.errors) == ("odor", 24, 4, 0)


@pytest.mark.parametrize(
    ("criterion", "root", "leaves"), [("info_gain", "animal", 100), ("gain_ratio", "feathers", 11)]
)
def test_zoo(grow, data_directory, criterion, root, leaves):
    names = (data_directory / "classic" / "zoo.csv").read_text().splitlines()[0].split(",")[:-1]
    tree = grow("zoo.csv", "type", dict.fromkeys(names, "each"), preset="id3", criterion=criterion)[1]
    assert (tree.attributes[0], tree.leaves) == (root, leaves)
