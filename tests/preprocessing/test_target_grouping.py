"""Classes that are intervals, groups or lists of the target's values, and settings by column type."""

import numpy as np
import pytest

import etree
from etree.errors import ETreeError
from etree.preprocessing.attribute import SplitType
from etree.preprocessing.defaults import resolve_defaults
from etree.tables.loading import convert_frame
from etree.task import make_task
from tests.preprocessing.helpers import prepare_columns

GRADES = {"x": [1, 2, 3, 4, 5, 6], "y": list("AABCDD")}
PRICES = {"x": list(range(60)), "y": [index * 1.5 for index in range(60)]}
MIXED = {"number": [1, 2, 3, 4], "text": list("abca"), "time": ["8:00", "9:00"] * 2, "y": list("AABB")}


def get_row_classes(dataset):
    return [dataset.classes.labels[code] for code in dataset.target]


@pytest.mark.parametrize(
    ("quality", "expected", "positive_label"),
    [
        ({"class": ["D", "B"], "labels": "majority"}, ["A", "A", "B, D", "C", "B, D", "B, D"], "B, D"),
        (
            {"class": ["B", "D"], "labels": "free"},
            [*["not B, D"] * 2, "B, D", "not B, D", "B, D", "B, D"],
            "B, D",
        ),
        ({"class": "A", "labels": "free"}, ["A", "A", *["not A"] * 4], "A"),
        ({"class": ["A", "B", "D"], "labels": "free"}, [*["A, B, D"] * 3, "C", *["A, B, D"] * 2], "A, B, D"),
    ],
)
def test_listed_classes_become_the_positive_class(quality, expected, positive_label):
    dataset = prepare_columns(GRADES, quality=quality)
    classes = dataset.classes
    assert get_row_classes(dataset) == expected
    assert (classes.labels[classes.chosen], classes.free_labels) == (
        positive_label,
        quality["labels"] == "free",
    )
    restored = type(classes).from_dict(classes.to_dict())
    assert restored.encode(dataset.table["y"]).tolist() == dataset.target.tolist()


def test_two_classes_keep_their_type_under_free_labels():
    classes = prepare_columns({"x": [1, 2], "y": [0, 1]}, quality={"class": 1, "labels": "free"}).classes
    assert (classes.labels, classes.chosen, classes.free_labels) == ((0, 1), 1, True)


def test_groups_are_classes_and_where_tests_the_raw_values():
    groups = {"groups": {"good": ["A", "C"], "bad": ["B", "D"]}}
    dataset = prepare_columns(GRADES, classes=groups, where={"y": ["A", "B"]}, quality={"class": "bad"})
    assert (get_row_classes(dataset), dataset.classes.chosen) == (["good", "good", "bad"], 1)


def test_intervals_are_fitted_once_to_the_selected_rows():
    task = make_task({"target": "y", "classes": {"equal_frequency": 2}, "where": {"x": {"max": 19}}})
    assert list(map(float, resolve_defaults(task, convert_frame(PRICES)).classes.cuts)) == [14.25]


@pytest.mark.parametrize("validation", [{"folds": 3}, {"holdout": 0.3}])
def test_a_cut_target_is_validated_saved_and_predicted(tmp_path, validation):
    result = etree.mine(PRICES, target="y", classes={"cuts": [7, 40]}, validation=validation)
    result.save(tmp_path / "prices.etree")
    loaded = etree.load(tmp_path / "prices.etree")
    assert loaded.classes == ("< 7", "[7, 40)", "≥ 40")
    assert loaded.predict({"x": np.array([15, 59])}).tolist() == ["[7, 40)", "≥ 40"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"classes": {"mdl": True}}, "give 'cuts'"),
        ({"classes": {"cuts": [2]}}, "`cuts` needs numbers"),
        ({"quality": {"class": ["A", "E"]}}, "no training row has the class 'E'"),
        ({"quality": {"labels": "free"}}, "needs quality.class"),
        ({"attribute_overrides": {"y": "each"}}, "under 'classes'"),
        ({"attribute_overrides": {"z": "each"}}, "attribute_overrides: There is no column 'z'"),
    ],
)
def test_invalid_settings_are_refused(keys, message):
    with pytest.raises(ETreeError, match=message):
        prepare_columns(GRADES, **keys)


def test_overrides_precede_defaults_by_type():
    defaults = {"text": "binary", "number": "each", "date": "each"}
    dataset = prepare_columns(MIXED, attribute_defaults=defaults, attribute_overrides={"number": "threshold"})
    assert [attribute.split_type for attribute in dataset.attributes] == [
        SplitType.THRESHOLD,
        SplitType.BINARY,
        SplitType.MULTIWAY,
    ]


def test_an_override_selects_no_column():
    dataset = prepare_columns(MIXED, attributes=["text"], attribute_overrides={"number": "each"})
    assert [attribute.name for attribute in dataset.attributes] == ["text"]
    assert "'number' is not an attribute" in dataset.notices[0]


def test_setting_one_attribute_keeps_the_other_columns():
    task = make_task({"target": "y"}, ["attributes.number.equal_width=2"])
    assert (task.attributes, task.attribute_overrides["number"].equal_width) == (None, 2)


@pytest.mark.parametrize(
    ("quality", "expected"),
    [({"class": 1}, ["not 1", 1, "not 1"]), ({"class": [1, 3], "labels": "majority"}, [0, "1, 3", 2])],
)
def test_a_class_of_one_value_keeps_its_type(quality, expected):
    columns = {"x": list(range(8)), "y": [0, 0, 1, 1, 2, 2, 3, 3]}
    assert etree.mine(columns, "y", quality=quality).predict({"x": [0, 2, 4]}).tolist() == expected
