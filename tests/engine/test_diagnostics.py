"""An empty result names the constraint that binds, and a value that can be reached."""

import re

import pytest

from tests.engine.helpers import mine_case, prepare_case
from tests.reference import generate_case, mine_reference

# The rows with x = 1 hold 4 positives of 5, and those with x ≥ 1 hold 10 of 20.
COLUMNS = {"x": [1] * 5 + [2] * 15 + [0] * 20, "y": list("ppppn" + "p" * 6 + "n" * 29)}
TASK = {
    "target": "y",
    "attributes": {"x": "threshold"},
    "search": {"max_depth": 2, "min_frequency": 1},
    "quality": {"class": "p", "labels": "free"},
}


def diagnose(limits, **settings):
    result = mine_case(COLUMNS, TASK, quality__quantifiers=limits, **settings)
    assert not result.hypotheses
    return result.why_empty


def test_each_of_two_conflicting_limits_gets_its_reachable_value():
    message = diagnose({"founded_implication": 0.7, "base": 8})
    assert "the best founded_implication is 0.5, and the limit is 0.7" in message
    assert "the best base is 4, and the limit is 8" in message


def test_a_limit_that_does_not_bind_is_not_named():
    message = diagnose({"founded_implication": 0.9, "base": 1})
    assert "the best founded_implication is 0.8," in message
    assert "base" not in message


def test_max_leaves_gets_the_size_of_the_smallest_sound_tree():
    assert "raise search.max_leaves to 3" in diagnose({"founded_implication": 0.7}, search__max_leaves=2)


def test_two_unreachable_limits_are_both_named():
    message = diagnose({"founded_implication": 0.9, "base": 11})
    assert "Loosen several" in message
    assert "the best founded_implication is 0.8," in message
    assert "the best base is 10," in message


@pytest.mark.parametrize("seed", range(12))
def test_the_reachable_value_is_the_tightest_limit_with_a_sound_tree(seed):
    columns, mapping = generate_case(seed, ["labels"])
    mapping["quality"] |= {"rank_by": "f_measure", "within": None}
    mapping["search"] |= {"full_depth_only": False, "min_leaf": 1}

    def count_sound_trees(minimum):
        limits = {"base": 1, "above_average": minimum}
        return mine_reference(*prepare_case(columns, mapping, quality__quantifiers=limits)).sound

    message = mine_case(columns, mapping, quality__quantifiers={"base": 1, "above_average": 1000}).why_empty
    value = float(re.search(r"the best above_average is (\S+),", message)[1])
    assert count_sound_trees(value) > 0
    assert count_sound_trees(value + max(abs(value), 0.1) * 0.002) == 0
