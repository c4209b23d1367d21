"""The reference against results that were computed without it."""

import math

import numpy as np
import pytest
from scipy.stats import chi2_contingency, norm

from etree.preprocessing.dataset import prepare_dataset
from etree.tables.loading import convert_frame, read_table
from etree.task import make_task
from tests.cases import load_cases, locate_table
from tests.reference import FEATURES, criteria, generate_case, mine_reference

QUICK_CASES = [
    "weather-all",
    "weather-reduced",
    "weather-full-depth",
    "barbora-siblings-3",
    "barbora-level",
    "barbora-one-class",
    "car-macro",
    "iris-thresholds",
    "car-binary",
]


def mine_columns(columns, mapping):
    task = make_task(mapping)
    return mine_reference(prepare_dataset(convert_frame(columns), task), task)


def summarize_result(result):
    """Without the forms, and with NaN equal to itself."""
    return result[:3], sorted(f"{entry.score + 1e-10:.8f} {entry[1:4]}" for entry in result.ranking)


@pytest.mark.parametrize("name", QUICK_CASES)
def test_known_cases(request, name):
    case = load_cases("mining")[name]
    task = make_task(locate_table(case["task"], request))
    result = mine_reference(prepare_dataset(read_table(task.data, target=task.target), task), task)
    expected = case["expect"]
    for count in {"trees", "verifications", "sound"} & set(expected):
        assert getattr(result, count) == int(expected[count]), count
    scores, leaves = expected["scores"], expected["leaves"]
    assert [entry.score for entry in result.ranking[: len(scores)]] == pytest.approx(scores, abs=1e-9)
    assert [entry.leaves for entry in result.ranking[: len(leaves)]] == leaves


def test_criteria_of_the_weather_outlook():
    table = np.array([[0.0, 4], [2, 3], [3, 2]])
    values = [criteria.CRITERIA[name](table) for name in ("info_gain", "gain_ratio", "gini", "chi2")]
    assert values == pytest.approx([0.2467, 0.1564, 0.1163, 3.5467], abs=1e-4)
    assert criteria.compute_p(table) == pytest.approx(chi2_contingency(table).pvalue)


def test_chi2_p_is_finite_where_p_underflows():
    table = np.array([[60_000.0, 40_000], [40_000, 60_000]])
    assert criteria.compute_chi2_neg_log_p(table) == pytest.approx(-math.log(2) - norm.logsf(math.sqrt(8000)))


def test_a_gain_of_zero_does_not_hide_parity():
    columns = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": list("NYYN")}
    result = mine_columns(
        columns, {"target": "y", "search": {"max_depth": 2}, "quality": {"leaf_penalty": 0}}
    )
    assert (result.trees, result.sound) == (8, 6)
    assert [entry[:4] for entry in result.ranking[:3]] == [(1, 4, 0, 2), (1, 4, 0, 2), (0.75, 3, 1, 2)]


@pytest.mark.parametrize(
    ("setting", "branches"),
    [
        ({"merge": "class"}, ((0, 2, 3), (1,))),
        ({"merge": "chi2"}, ((0,), (1,), (2, 3))),
    ],
)
def test_merging_joins_only_neighbours_by_chi2(setting, branches):
    columns = {"x": [1, 2, 3, 4] * 10, "y": list("ABAA") * 10}
    (hypothesis,) = mine_columns(columns, {"target": "y", "attributes": {"x": setting}}).ranking
    assert hypothesis.form[1] == branches


@pytest.mark.parametrize("seed", range(4, 12))
def test_integer_weights_equal_repeated_rows(seed):
    columns, task = generate_case(seed)
    repeats = [1 + (row % 3 == 0) for row in range(len(columns["y"]))]
    repeated = {
        name: [value for value, times in zip(values, repeats, strict=True) for _ in range(times)]
        for name, values in columns.items()
    }
    weighted = mine_columns(columns | {"w": repeats}, task | {"weights": "w"})
    assert summarize_result(weighted) == summarize_result(mine_columns(repeated, task))


@pytest.mark.parametrize("features", [(), *((name,) for name in FEATURES), FEATURES])
def test_random_cases_do_not_depend_on_row_order(features):
    for seed in range(2):
        columns, task = generate_case(seed, features)
        reversed_columns = {name: values[::-1] for name, values in columns.items()}
        assert summarize_result(mine_columns(columns, task)) == summarize_result(
            mine_columns(reversed_columns, task)
        )
