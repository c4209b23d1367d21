from dataclasses import replace

import numpy as np
import pytest

from etree.errors import ETreeError
from etree.preprocessing.column_selection import select_attributes
from etree.preprocessing.dataset import prepare_dataset
from etree.preprocessing.row_selection import select_training_rows
from etree.preprocessing.statistics import LocalColumnStatistics
from etree.tables.loading import convert_frame
from etree.tables.table import Table
from etree.task import make_task
from tests.preprocessing.helpers import create_column, prepare_columns

SMALL = {"x": [1, 2, 3, 8, 9], "zone": ["north", "north", "west", None, "west"], "y": list("AABBB")}


def get_names(dataset):
    return [attribute.name for attribute in dataset.attributes]


@pytest.mark.parametrize(
    ("values", "is_identifier"),
    [
        ([f"name{row}" for row in range(21)], True),
        ([f"name{row}" for row in range(20)], False),
        ([f"name{row // 2}" for row in range(60)], False),
        ([f"name{row}" for row in range(30)] + [None] * 100, True),
        (list(range(101)), True),
        (list(range(100)), False),
        ([*range(101), 5], False),
        ([*range(100), 1009], True),
        ([*range(100), 1010], False),
        ([row / 2 for row in range(101)], False),
    ],
)
def test_identifiers_are_left_out_unless_listed_or_kept(values, is_identifier):
    columns = {"id": values, "x": [0] * len(values), "y": [row % 2 for row in range(len(values))]}
    assert ("id" in prepare_columns(columns).left_out) == is_identifier
    assert get_names(prepare_columns(columns)) == ["id", "x"][is_identifier:]
    assert get_names(prepare_columns(columns, attributes=["id"])) == ["id"]
    assert get_names(prepare_columns(columns, keep_identifiers=True)) == ["id", "x"]


def test_columns_with_another_role_are_not_attributes():
    columns = SMALL | {"w": [1] * 5, "client": list("pqrst")}
    dataset = prepare_columns(
        columns, weights="w", validation={"folds": 2, "group": "client"}, search={"forbid": ["x"]}
    )
    assert (get_names(dataset), list(dataset.left_out), dataset.weights) == (["zone"], ["x"], None)


def test_names_are_spelled_as_the_table_spells_them():
    dataset = prepare_columns(
        SMALL, target="Y", attributes=["ZONE", "X"], search={"root": "x", "require": ["Zone"]}
    )
    assert (get_names(dataset), dataset.classes.name) == (["zone", "x"], "y")
    assert (dataset.root, dataset.required) == (1, (0,))


@pytest.mark.parametrize(
    ("where", "expected_rows"),
    [
        ({"zone": "West"}, [3, 9]),
        ({"zone": ["north", "?"]}, [1, 2, 8]),
        ({"x": {"min": 2, "max": 8}}, [2, 3, 8]),
        ({"x": {"min": 4}, "zone": "west"}, [9]),
    ],
)
def test_where_keeps_the_rows_that_meet_it(where, expected_rows):
    task = make_task({"target": "y", "where": where})
    table = select_training_rows(convert_frame(SMALL), task).table
    assert table["x"].values.tolist() == expected_rows
    assert select_training_rows(table, task).table is table


def test_rows_without_a_class_or_a_weight_are_dropped_with_their_values():
    dataset = prepare_columns(SMALL | {"w": [1, 2, 0, 1, None], "y": ["A", "A", "C", "B", None]}, weights="w")
    assert dataset.attributes[0].values.tolist() == [1, 2, 8]
    assert (dataset.classes.labels, dataset.weights.tolist()) == (("A", "B"), [1, 2, 1])
    assert (dataset.rows_without_class, len(dataset.notices)) == (1, 2)


def test_sums_of_weights_do_not_depend_on_row_order():
    random = np.random.default_rng(0)
    raw_weights = random.lognormal(size=2000)
    weights = prepare_columns({"x": raw_weights, "w": raw_weights, "y": raw_weights > 1}, weights="w").weights
    np.testing.assert_allclose(weights, raw_weights, atol=1e-10)
    assert len({np.cumsum(random.permutation(weights))[-1] for _ in range(10)}) == 1


def test_integer_weights_equal_repeated_rows():
    random = np.random.default_rng(1)
    x, repeats = random.permutation(150), random.integers(0, 6, 150)
    columns = {"x": x, "z": x + 0.5, "name": np.array([f"n{v}" for v in x]), "y": x + 9 * repeats > 100}
    repeated = {name: np.repeat(values, repeats) for name, values in columns.items()}
    for attributes in ({}, {"attributes": {"x": {"equal_frequency": 7}, "z": {"mdl": True}}}):
        task = {"quality": {"class_weight": "balanced"}, **attributes}
        first, other = (
            prepare_columns(columns | {"w": repeats}, weights="w", **task),
            prepare_columns(repeated, **task),
        )
        assert [attribute.to_dict() for attribute in first.attributes] == [
            attribute.to_dict() for attribute in other.attributes
        ]
        assert first.classes.to_dict() == other.classes.to_dict()


def test_attributes_are_fitted_from_sums_over_parts_without_rows():
    x = np.random.default_rng(2).integers(0, 50, 200)
    table = convert_frame({"x": x, "z": x, "y": x > 17})
    task = make_task({"target": "y", "attributes": {"x": {"equal_frequency": 4}, "z": {"mdl": True}}})

    def select_rows(rows):
        return Table(tuple(replace(column, codes=column.codes[rows]) for column in table.columns))

    class Summed:
        def __getattr__(self, question):
            parts = [select_rows(slice(70)), select_rows(slice(70, None))]
            return lambda column: sum(
                getattr(LocalColumnStatistics(p["y"]), question)(p[column.name]) for p in parts
            )

    chosen = select_attributes(
        select_rows(slice(0)), task, Summed(), keep_identifiers=False, case_sensitive=None
    )
    assert [a.to_dict() for a in chosen.attributes] == [
        a.to_dict() for a in prepare_dataset(table, task).attributes
    ]


def test_classes_keep_their_type_and_take_weights_and_costs():
    quality = {"class": 30, "class_weight": {10: 4}, "costs": {30: {2: 5}}}
    classes = prepare_columns({"x": [1, 2, 3], "y": [30, 10, 2]}, quality=quality).classes
    assert (classes.labels, classes.chosen, classes.weights.tolist()) == ((2, 10, 30), 2, [1, 4, 1])
    assert classes.costs.tolist() == [[0, 1, 1], [1, 0, 1], [5, 1, 0]]
    assert classes.encode(create_column([10, 11, None])).tolist() == [1, -1, -1]


def test_balanced_classes_weigh_the_same():
    assert prepare_columns(SMALL, quality={"class_weight": "balanced"}).classes.weights.tolist() == [
        5 / 4,
        5 / 6,
    ]


def test_weights_may_name_a_class_that_where_leaves_out():
    dataset = prepare_columns(SMALL, where={"zone": "west"}, quality={"class_weight": {"A": 2, "B": 3}})
    assert dataset.classes.weights.tolist() == [3]


@pytest.mark.parametrize(
    ("columns", "task", "message"),
    [
        ({}, {"attributes": ["zoen"]}, "Did you mean 'zone'"),
        ({}, {"attributes": ["Y"]}, "is the target"),
        ({}, {"attributes": ["x", "X"]}, "twice"),
        ({}, {"weights": "x", "search": {"root": "x"}}, "not an attribute"),
        ({}, {"search": {"forbid": ["x", "zone"]}}, "no attribute to split on"),
        ({}, {"search": {"require": ["size"]}}, "search.require: There is no column"),
        ({}, {"quality": {"class": "C"}}, "has the class 'C'"),
        ({}, {"quality": {"costs": {"A": {"C": 2}}}}, "quality.costs"),
        ({}, {"where": {"zone": "wets"}}, "Did you mean 'west'"),
        ({}, {"where": {"x": {"min": 10}}}, "no row is left"),
        ({}, {"where": {"zone": {"min": 1}}}, "need numbers or dates"),
        ({}, {"weights": "zone"}, "must hold numbers"),
        ({"w": [1, -1, 1, 1, 1]}, {"weights": "w"}, "negative in 1 row, first in row 2"),
        ({"w": [1, None, 1, 1, 1]}, {"weights": "w"}, "is missing"),
        ({"w": [0] * 5}, {"weights": "w"}, "zero in every row"),
        ({"y": [None] * 5}, {}, "No row has a class"),
    ],
)
def test_misuse_gets_one_clear_message(columns, task, message):
    with pytest.raises(ETreeError, match=message):
        prepare_columns(SMALL | columns, **task)


def test_a_target_must_hold_classes():
    columns = {"x": np.zeros(30), "y": np.arange(30) / 7}
    with pytest.raises(ETreeError, match="identifier or a measurement"):
        prepare_columns(columns)
    assert len(prepare_columns(columns, keep_identifiers=True).classes) == 30
    with pytest.raises(ETreeError, match="the limit is"):
        prepare_columns({"x": np.zeros(6000), "y": np.arange(6000) // 3})
