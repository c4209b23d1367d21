import numpy as np
import pytest

from etree.errors import ETreeError
from etree.mining.data_splitting import assign_folds, draw_test_mask
from etree.tables.loading import convert_frame
from etree.task import Validation
from tests.mining.helpers import generate_columns, select_rows


def split_rows(columns, **settings):
    split_function = assign_folds if "folds" in settings else draw_test_mask
    return split_function(convert_frame(columns), "y", Validation(**settings))


def create_grouped_columns():
    columns = generate_columns(1000)
    return columns | {"client": np.random.default_rng(1).integers(0, 150, 1000)}


def test_each_class_is_divided_evenly():
    columns = generate_columns()
    folds, test_mask = split_rows(columns, folds=7), split_rows(columns, holdout=0.3)
    assert test_mask.sum() == 120
    for label in ("yes", "no"):
        rows = columns["y"] == label
        assert np.ptp(np.bincount(folds[rows])) <= 1
        assert abs(test_mask[rows].sum() - 0.3 * rows.sum()) <= 1


@pytest.mark.parametrize("group", [None, "client"])
@pytest.mark.parametrize("method", [{"folds": 4}, {"holdout": 0.25}])
def test_the_seed_decides_and_the_order_of_rows_and_columns_does_not(method, group):
    columns, order = create_grouped_columns(), np.random.default_rng(2).permutation(1000)
    expected = split_rows(columns, group=group, **method)
    shuffled = dict(reversed(select_rows(columns, order).items()))
    assert np.array_equal(split_rows(shuffled, group=group, **method), expected[order])
    assert not np.array_equal(split_rows(columns, group=group, seed=1, **method), expected)


@pytest.mark.parametrize(("method", "sizes"), [({"folds": 4}, [250] * 4), ({"holdout": 0.2}, [800, 200])])
def test_a_group_stays_together(method, sizes):
    columns = create_grouped_columns()
    part_indices = split_rows(columns, group="client", **method)
    assert len(set(zip(columns["client"], part_indices, strict=True))) == len(set(columns["client"]))
    assert np.bincount(part_indices) == pytest.approx(sizes, abs=15)


def test_a_holdout_leaves_every_class_to_learn_from():
    columns = {"x": range(12), "y": [*"aaaaaaaaa", *"bcd"]}
    assert not split_rows(columns, holdout=0.9)[-3:].any()


def test_two_groups_give_two_parts_whatever_the_share():
    columns = {"g": [*"aaaabbbb"], "y": [*"pqpqpqpq"]}
    assert [split_rows(columns, holdout=fraction, group="g").sum() for fraction in (0.01, 0.99)] == [4, 4]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": 7}, "7 folds need at least 7 rows, not 6"),
        ({"folds": 3, "group": "g"}, "at least 3 groups in 'g', not 2"),
        ({"holdout": 0.01}, "leaves none to test on"),
        ({"holdout": 0.5, "group": "y"}, "group is the target"),
        ({"holdout": 0.5, "group": "gg"}, "validation.group: .*'gg'"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(settings, message):
    with pytest.raises(ETreeError, match=message):
        split_rows({"g": [*"aaabbb"], "y": [*"pqpqpq"]}, **settings)
