import json
import math
import pickle
from datetime import date

import numpy as np
import pytest

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.dataset import prepare_dataset
from etree.preprocessing.target import Classes
from etree.tables.loading import convert_frame
from etree.task import make_task
from tests.preprocessing.helpers import create_column, fit_column, get_labels, prepare_columns

NUMBERS = [0.1, 1 / 3, 2.00000001, 7, None]
WORDS = ["oak", "inf", "elm", None]
CASES = [
    (NUMBERS, "threshold"),
    (NUMBERS, "each"),
    (NUMBERS, {"equal_width": 3, "merge": "chi2"}),
    (NUMBERS, {"fuzzy": 3}),
    (WORDS, "binary"),
    (WORDS, {"groups": {"trees": ["oak", "elm"]}}),
    (WORDS, {"ordered": ["oak", "inf", "elm"], "split": "threshold"}),
    (WORDS, {"ordered": ["oak", "inf", "elm"], "cuts": ["elm"]}),
    ([True, False], "each"),
    ([date(2024, 1, 1), date(2024, 5, 1)], {"equal_frequency": 2}),
]
DAMAGE = [None, -1, "x", [], [[]], {}, [math.nan], 1e99, True]


def round_trip_json(saved):
    return json.loads(json.dumps(saved, allow_nan=False))


def generate_damaged_records(saved):
    for key, value in saved.items():
        yield {other: other_value for other, other_value in saved.items() if other != key}
        for damaged_value in generate_damaged_records(value) if isinstance(value, dict) else DAMAGE:
            yield saved | {key: damaged_value}


@pytest.mark.parametrize(("values", "setting"), CASES)
def test_an_attribute_survives_saving_and_pickling(values, setting):
    attribute, codes = fit_column(values, setting)
    for copy in (
        Attribute.from_dict(round_trip_json(attribute.to_dict())),
        pickle.loads(pickle.dumps(attribute)),
    ):
        assert copy.to_dict() == attribute.to_dict()
        assert copy.encode(create_column(values)).tolist() == codes
        assert get_labels(copy) == get_labels(attribute)


@pytest.mark.parametrize(("values", "setting"), CASES)
def test_a_damaged_attribute_is_refused_or_still_works(values, setting):
    refused = 0
    for saved in generate_damaged_records(fit_column(values, setting)[0].to_dict()):
        try:
            attribute = Attribute.from_dict(saved)
        except ValueError:
            refused += 1
        else:
            assert attribute.encode(create_column(values)).max() <= attribute.size + 1
    assert refused > 50


def test_a_threshold_attribute_needs_no_training_values():
    attribute, _ = fit_column(np.arange(500) / 7, "threshold")
    saved = round_trip_json(attribute.drop_training_values().to_dict())
    assert len(json.dumps(saved)) < 300
    stripped = Attribute.from_dict(saved)
    np.testing.assert_array_equal(stripped.encode_numbers(create_column([0.3, None])), [0.3, np.nan])
    assert stripped.encode(create_column([0.3, None])).tolist() == [501, 500]


@pytest.mark.parametrize(
    "target", [[10, 30], ["no", "yes"], [False, True], [date(2024, 1, 1), date(2024, 1, 2)]]
)
def test_classes_survive_saving(target):
    classes = prepare_columns({"x": [1, 2], "y": target}, quality={"class_weight": "balanced"}).classes
    copy = Classes.from_dict(round_trip_json(classes.to_dict()))
    assert copy.labels == tuple(target)
    assert [type(label) for label in copy.labels] == [type(label) for label in target]


@pytest.mark.parametrize(
    "damage", [{"chosen": 2}, {"weights": [1.0]}, {"costs": [[0.0], [1.0, 0.0]]}, {"values": [1, 2]}]
)
def test_damaged_classes_are_refused(damage):
    saved = prepare_columns({"x": [1, 2], "y": ["A", "B"]}).classes.to_dict()
    with pytest.raises(ValueError):
        Classes.from_dict(saved | damage)


@pytest.mark.parametrize("setting", [{"equal_width": 2}, {"equal_frequency": 4}, {"fuzzy": 2}, "each"])
def test_infinite_values_of_a_verbatim_table_fall_into_the_outer_categories(setting):
    table = convert_frame({"x": np.array([-np.inf, 1, 2, np.inf]), "y": list("AABB")}, verbatim=True)
    dataset = prepare_dataset(table, make_task({"target": "y", "attributes": {"x": setting}}))
    attribute = Attribute.from_dict(round_trip_json(dataset.attributes[0].to_dict()))
    assert attribute.encode(table["x"])[[0, -1]].tolist() == [0, attribute.size - 1]
