"""Messages name the real cause, and weighted metrics are labelled."""

import json

import pytest

import etree
from etree.errors import ETreeError
from etree.results.summaries.selection import Selection
from etree.views.output import format_result_csv, format_result_json

RARE_CLASS = {"x": ["a"] * 1596 + ["b"] * 4, "y": ["common"] * 1596 + ["rare"] * 4}
SEARCH = {"min_frequency": 1, "min_leaf": 1}


def get_prose(result):
    return " ".join(str(result).split())


def test_leaf_penalty_is_named_where_it_favours_a_single_leaf():
    result = etree.mine(RARE_CLASS, "y", search=SEARCH, quality={"leaf_penalty": 0.005})
    assert "The cause is quality.leaf_penalty (0.005): without it, the best tree scores 1.0" in get_prose(
        result
    )


def test_unsound_leaf_is_no_baseline():
    quality = {"leaf_penalty": 0.005, "quantifiers": {"accuracy": 0.999}}
    result = etree.mine(RARE_CLASS, "y", search=SEARCH, quality=quality)
    assert result[0].errors == 0
    assert "single leaf" not in get_prose(result)


def test_selection_after_pruning_names_the_pruning():
    result = etree.mine(RARE_CLASS, "y", search={"preset": "cart", "prune": "pessimistic"})
    with pytest.raises(ETreeError, match=r"Remove search\.prune"):
        result.distinct("root")


@pytest.mark.parametrize(
    "quality, expected", [({"average": "macro"}, ["f_measure"]), ({"class": "rare"}, [])]
)
def test_class_weighted_measures_are_labelled(quality, expected):
    result = etree.mine(RARE_CLASS, "y", search=SEARCH, quality=quality | {"class_weight": "balanced"})
    assert json.loads("".join(format_result_json(result.task_result)))["class_weighted"] == expected
    assert ("class_weighted" in next(format_result_csv(result.task_result))) == bool(expected)
    assert ("weighted F-measure" in str(result)) == bool(expected)
    assert ("weighted score" in result.export("text")) == bool(expected)


def test_stopped_selection_is_not_attributed_to_the_search(monkeypatch):
    search = {"n_best": 5, "max_depth": 3}
    result = etree.mine({"dataset": "wine"}, "class", search=search, output={"count": "none"})
    assert result.complete
    monkeypatch.setattr(
        Selection, "stopped", property(lambda _: "work_budget", lambda *_: None), raising=False
    )
    text = get_prose(result.diverse(5))
    assert "the selection of the listed trees used up its work budget" in text
    assert "the search used up" not in text
