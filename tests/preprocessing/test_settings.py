import math
from datetime import date
from itertools import pairwise

import numpy as np
import pytest
from sklearn.datasets import load_iris

from etree.errors import ETreeError
from etree.preprocessing.attribute import SplitType
from etree.preprocessing.discretization import compute_midpoint
from etree.preprocessing.encoders import OTHERS, Interval
from etree.search.cuts import compute_threshold
from tests.preprocessing.helpers import create_column, fit_column, get_labels, prepare_columns

MIXED = {"t": ["oak", "elm"], "b": [True, False], "n": [1.5, 2], "d": [date(2020, 1, 1)] * 2, "y": ["A", "B"]}


@pytest.mark.parametrize(
    ("search", "text"), [({}, SplitType.MULTIWAY), ({"preset": "cart"}, SplitType.BINARY)]
)
def test_a_columns_kind_decides_its_default_split(search, text):
    dataset = prepare_columns(MIXED, search=search)
    assert [attribute.split_type for attribute in dataset.attributes] == [
        text,
        text,
        SplitType.THRESHOLD,
        SplitType.THRESHOLD,
    ]
    assert [attribute.numeric for attribute in dataset.attributes] == [False, False, True, True]
    for attribute, codes in zip(dataset.attributes, dataset.codes, strict=True):
        assert codes is dataset.table[attribute.name].codes


def test_merge_alone_makes_each_number_a_category():
    attribute, _ = fit_column([3, 1, 2], {"merge": "chi2"})
    assert (attribute.split_type, attribute.ordered, attribute.merge) == (SplitType.MULTIWAY, True, "chi2")


def test_equal_width_is_closed_on_the_left_and_unbounded_outside():
    attribute, codes = fit_column([0, 2, 5, 10, None], {"equal_width": 2})
    assert codes == [0, 0, 1, 1, 2]
    assert attribute.encode(create_column([-9, 4.9, 100, None])).tolist() == [0, 0, 1, 2]
    assert get_labels(attribute) == ["< 5", "≥ 5"]
    assert attribute.get_members(1) == Interval(5, math.inf)


def test_equal_width_cuts_are_decimal():
    assert fit_column([0.1, 0.3, 0.5], {"equal_width": 2})[1] == [0, 1, 1]


def test_equal_width_of_constant_and_empty_columns_has_one_category():
    assert fit_column([5, 5], {"equal_width": 3})[1] == [0, 0]
    assert fit_column([None, None], {"equal_width": 3})[1] == [0, 0]


@pytest.mark.parametrize(
    ("values", "intervals", "sizes"),
    [
        ([0] * 9 + [40, 40, 70], 3, [9, 2, 1]),
        ([1] + [2] * 50, 4, [1, 50]),
        (list(range(12)), 4, [3, 3, 3, 3]),
        ([7] * 4, 3, [4]),
    ],
)
def test_equal_frequency_keeps_equal_values_together(values, intervals, sizes):
    assert np.bincount(fit_column(values, {"equal_frequency": intervals})[1]).tolist() == sizes


def test_mdl_finds_the_published_intervals_of_iris():
    iris = load_iris()
    cuts = [["5.55", "6.15"], ["2.95", "3.35"], ["2.45", "4.75"], ["0.8", "1.75"]]
    for values, (low, high) in zip(iris.data.T, cuts, strict=True):
        attribute, _ = fit_column(values.tolist(), {"mdl": True}, iris.target.tolist())
        assert get_labels(attribute) == [f"< {low}", f"[{low}, {high})", f"≥ {high}"]


def test_mdl_does_not_cut_noise():
    assert fit_column(list(range(40)), {"mdl": True})[0].size == 1


def test_interval_labels_are_distinct_and_true():
    attribute, codes = fit_column([0.1230, 0.1232, 0.1235], {"cuts": [0.1231, 0.1234]})
    assert (codes, get_labels(attribute)) == ([0, 1, 2], ["< 0.1231", "[0.1231, 0.1234)", "≥ 0.1234"])
    assert get_labels(fit_column([0, 100], {"equal_width": 3})[0])[1] == "[33.3333, 66.6667)"
    assert get_labels(fit_column([0, 33.33331, 100], {"equal_width": 3})[0])[0] == "< 33.33333"
    assert len(set(get_labels(fit_column([1, 1.00000001], {"equal_width": 7})[0]))) == 7


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [(1.9, 3.0, "2.45"), (16777216, 16777217, "16777216.5"), (2.00000001, 2.00000003, "2.00000002")],
)
def test_a_threshold_is_printed_between_its_values(low, high, text):
    attribute, _ = fit_column([low, high], "threshold")
    assert attribute.format_value(compute_midpoint(low, high), low, high) == text
    assert attribute.format_value(compute_midpoint(low, high)) == text


def test_the_midpoint_of_neighbouring_floats_separates_them():
    high = math.nextafter(1, 2)
    assert compute_midpoint(1, high) == high


@pytest.mark.parametrize("setting", [{"equal_width": 2}, {"equal_frequency": 2}, {"fuzzy": 2}])
def test_the_largest_numbers_do_not_overflow(setting):
    attribute, codes = fit_column(np.array([-1.7e308, -1e308, 1e308, 1.7e308]), setting)
    assert (codes, len(set(get_labels(attribute)))) == ([0, 0, 1, 1], 2)


def test_dates_are_cut_and_printed_as_dates():
    days = [date(2024, 1, 1), date(2024, 1, 2), date(2024, 3, 1)]
    attribute, _ = fit_column(days, "threshold")
    low, high = attribute.values[:2]
    assert attribute.format_value(compute_midpoint(low, high), low, high) == "2024-01-02"
    attribute, codes = fit_column(days, {"cuts": ["2024-02-01"]})
    assert (codes, get_labels(attribute)) == ([0, 0, 1], ["< 2024-02-01", "≥ 2024-02-01"])


def test_groups_take_unlisted_and_new_values():
    attribute, codes = fit_column(
        ["oak", "fir", "ash", None], {"groups": {"hard": ["Oak", "elm"], "soft": ["fir"]}}
    )
    assert codes == [0, 1, 2, 3]
    assert attribute.encode(create_column(["elm", "yew", "FIR"])).tolist() == [0, 2, 1]
    assert [attribute.get_members(code) for code in range(3)] == [("oak", "elm"), ("fir",), OTHERS]


def test_a_declared_order_gives_thresholds_category_indices():
    attribute, codes = fit_column(
        ["high", "low", "mid"], {"ordered": ["low", "mid", "high"], "split": "threshold"}
    )
    assert (codes, attribute.values.tolist(), attribute.numeric) == ([2, 0, 1], [0, 1, 2], False)
    np.testing.assert_array_equal(
        attribute.encode_numbers(create_column(["mid", "odd", None])), [1, np.nan, np.nan]
    )
    assert attribute.format_value(0.5) == "mid"


@pytest.mark.parametrize("setting", [{"cuts": ["High"]}, {"equal_frequency": 2}, {"mdl": True}])
def test_a_declared_order_can_be_cut_into_intervals(setting):
    values, classes = ["high", "low", "high", "mid"] * 5, list("ABAB") * 5
    attribute, codes = fit_column(values, {"ordered": ["low", "mid", "high"], **setting}, classes)
    assert (codes[:4], get_labels(attribute), attribute.ordered) == (
        [1, 0, 1, 0],
        ["low to mid", "high"],
        True,
    )
    assert attribute.encode(create_column(["odd", None])).tolist() == [3, 2]


def test_new_values_are_matched_as_training_spelled_them():
    new = create_column(["YES", "maybe", None])
    assert fit_column(["yes", "not"], "each")[0].encode(new).tolist() == [1, 3, 2]
    exact = prepare_columns({"x": ["yes", "not"], "y": ["A", "B"]}, keep_identifiers=True)
    assert exact.attributes[0].encode(new).tolist() == [3, 3, 2]
    assert fit_column(["aa", "bb"], "each")[0].encode(create_column(["Aa", "bb"])).tolist() == [3, 1]


def test_a_new_column_of_another_kind_is_matched_by_value():
    assert fit_column(["7", "many"], "each")[0].encode(create_column([7, 8])).tolist() == [0, 3]
    assert fit_column([1, 7], {"cuts": [5]})[0].encode(create_column(["7", "many"])).tolist() == [1, 3]


def test_an_even_fuzzy_partition():
    attribute, codes = fit_column([0, 1, 4, 8, None], {"fuzzy": 3})
    assert (codes, get_labels(attribute)) == ([0, 0, 1, 2, 3], ["about 0", "about 4", "about 8"])
    degrees = attribute.compute_degrees(create_column([-5, 1, 99, None]))
    assert degrees.tolist() == [[1, 0, 0, 0], [0.75, 0.25, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


def test_fuzzy_degrees_are_scaled_and_an_uncovered_value_is_missing():
    attribute, _ = fit_column(
        [0, 9], {"fuzzy": {"far": [7, 8, 9, 9], "wide": [0, 0, 4, 6], "near": [2, 2, 3, 3]}}
    )
    assert get_labels(attribute) == ["wide", "near", "far"]
    degrees = attribute.compute_degrees(create_column([2.5, 5, 6.5]))
    assert degrees.tolist() == [[0.5, 0.5, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]]


def test_fuzzy_sets_with_vertical_sides_are_intervals():
    values = [0, 3, 5, 7, 10, None]
    attribute, codes = fit_column(values, {"fuzzy": {"low": [0, 0, 5, 5], "high": [5, 5, 10, 10]}})
    assert codes == fit_column(values, {"cuts": [5]})[1]
    assert attribute.compute_degrees(create_column(values)).tolist() == np.eye(3)[codes].tolist()


@pytest.mark.parametrize(
    ("values", "setting", "message"),
    [
        (["1", "lots"], {"equal_width": 2}, "`equal_width` needs numbers or dates.*'lots'"),
        (["oak", "elm"], "threshold", "`threshold` needs numbers"),
        ([1, 2], {"cuts": ["many"]}, "'many' is not a number"),
        (["low", "mid"], {"ordered": ["low", "high"]}, "Add 'mid'"),
        (["oak", "elm"], {"groups": {"p": ["oak"], "q": ["OAK"]}}, "twice"),
    ],
)
def test_a_setting_that_does_not_fit_its_column_is_refused(values, setting, message):
    with pytest.raises(ETreeError, match=message):
        fit_column(values, setting)


def test_too_many_branches_are_refused():
    with pytest.raises(ETreeError, match="70,000 branches"):
        fit_column(np.arange(70_000), "each")


def test_the_midpoint_equals_the_threshold_of_the_kernel():
    rng = np.random.default_rng(0)
    values = np.unique(rng.normal(size=2000).round(3) * 10.0 ** rng.integers(-9, 17, size=2000)).tolist()
    compute_kernel_midpoint = getattr(compute_threshold, "py_func", compute_threshold)
    for low, high in pairwise([-np.inf, *values, np.inf]):
        assert compute_midpoint(low, high) == compute_kernel_midpoint(low, high, False)
