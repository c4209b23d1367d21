import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from quantifiers import FourFold, average, get
from quantifiers.builtin import BUILT_IN

pytestmark = pytest.mark.filterwarnings("error")

TABLE_QUANTIFIERS = [quantifier.name for quantifier in BUILT_IN if quantifier.scope == "table"]
SMALL = np.array(list(itertools.product([0, 1, 2, 7], repeat=4)))
RANDOM = np.random.default_rng(0).integers(1, 400, (60, 4))


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "f_measure": 12 / 17,
        "base": 6,
        "founded_implication": 6 / 8,
        "precision": 6 / 8,
        "recall": 6 / 9,
        "double_founded_implication": 6 / 11,
        "founded_equivalence": 15 / 20,
        "above_average": 2 / 3,
        "below_average": -2 / 3,
        "kulczynski": 17 / 24,
        "pairing": 72 / 97,
        "above_negation": 3,
        "compared_implication": 2,
        "e": 1 / 4,
        "simple_deviation": math.log(9),
        "a+b": 8,
        "b + c+d": 14,
    }.items(),
)
def test_worked_example(name, expected):
    assert get(name).value(FourFold(6, 2, 3, 9)) == pytest.approx(expected)


def test_zero_by_zero_is_undefined_and_positive_by_zero_is_infinite():
    for name in ("precision", "kulczynski", "e", "above_average"):
        assert math.isnan(get(name).value(FourFold(0, 0, 3, 4)))
    assert get("above_negation").value(FourFold(2, 1, 0, 4)) == math.inf
    assert get("simple_deviation").value(FourFold(0, 1, 1, 4)) == -math.inf


@pytest.mark.parametrize("name", TABLE_QUANTIFIERS)
def test_arrays_give_what_single_tables_give(name):
    scores = get(name).score(FourFold(*SMALL.T.reshape(4, 16, 16)))
    assert scores.shape == (16, 16)
    np.testing.assert_allclose(scores.ravel(), [get(name).score(FourFold(*row)) for row in SMALL])
    if get(name).unit_range:
        assert np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1


def test_scores_rise_as_tables_get_better():
    for name in set(TABLE_QUANTIFIERS) - {"below_average", "pairing"}:
        assert get(name).score(FourFold(45, 5, 5, 45)) > get(name).score(FourFold(30, 20, 20, 30)), name


@pytest.mark.parametrize("method", ["macro", "weighted"])
def test_averages_agree_with_scikit_learn(method):
    random = np.random.default_rng(1)
    true, predicted = random.integers(0, 4, 200), random.integers(0, 3, 200)
    d, b, c, a = metrics.multilabel_confusion_matrix(true, predicted).reshape(-1, 4).T
    for name, parameters, sklearn_score in [
        ("f_measure", {}, metrics.f1_score),
        ("f_measure", {"beta": 2}, metrics.fbeta_score),
        ("precision", {}, metrics.precision_score),
        ("recall", {}, metrics.recall_score),
        ("double_founded_implication", {}, metrics.jaccard_score),
    ]:
        actual = average(get(name).value(FourFold(a, b, c, d), **parameters), a + c, method)
        assert actual == pytest.approx(
            sklearn_score(true, predicted, average=method, zero_division=0, **parameters)
        )


def test_average_runs_over_the_last_axis_and_skips_classes_without_rows():
    values = [[1.0, np.nan, np.inf], [0.5, 1.0, 0.0]]
    assert average(values, [1, 3, 0], "weighted").tolist() == [0.25, 0.875]


def test_tests_agree_with_scipy():
    cells = np.vstack([SMALL, RANDOM])
    a, b, _, _ = cells.T
    table = FourFold(*cells.T)
    fisher = [stats.fisher_exact(row.reshape(2, 2), "greater").pvalue for row in cells]
    chi_square = [
        stats.chi2_contingency(row.reshape(2, 2), False).pvalue if row[0] * row[3] > row[1] * row[2] else 1
        for row in cells
    ]
    np.testing.assert_allclose(get("fisher").value(table), fisher, rtol=1e-9)
    np.testing.assert_allclose(get("chi_square").value(table), chi_square, rtol=1e-9)
    lower, upper = get("lower_critical_implication"), get("upper_critical_implication")
    np.testing.assert_allclose(lower.value(table, p=0.6), stats.binom.sf(a - 1, a + b, 0.6), rtol=1e-9)
    np.testing.assert_allclose(upper.value(table, p=0.6), stats.binom.cdf(a, a + b, 0.6), rtol=1e-9)


def test_scores_stay_finite_where_p_underflows():
    table = FourFold(60000, 40000, 40000, 60000)
    binomial = np.logaddexp.reduce(stats.binom.logpmf(np.arange(60000, 100001), 100000, 0.5))
    assert get("fisher").value(table) == 0
    assert get("fisher").score(table) == pytest.approx(-stats.hypergeom.logsf(59999, 200000, 100000, 100000))
    assert get("chi_square").score(table) == pytest.approx(4000 + math.log(4000 * math.pi) / 2)
    assert get("lower_critical_implication").score(table, p=0.5) == pytest.approx(-binomial)


@pytest.mark.parametrize("name", [quantifier.name for quantifier in BUILT_IN if quantifier.needs == "class"])
def test_a_fractional_cell_lies_between_its_whole_neighbours(name):
    low, middle, high = get(name).score(FourFold([20, 20.4, 21], [3] * 3, [5] * 3, [9] * 3))
    assert low <= middle < high


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.tuples(*[st.integers(0, 4000).map(lambda x: x / 4)] * 4).filter(any), st.floats(0.1, 5))
def test_ratio_gives_the_value(cells, beta):
    table, linear = FourFold(*cells), []
    for measure in map(get, [*TABLE_QUANTIFIERS, "a+b", "d"]):
        parameters = {"beta": beta} if "beta" in measure.parameters else {}
        if ratio := measure.ratio(table.a + table.c, table.n, **parameters):
            linear.append(measure.name)
            with np.errstate(all="ignore"):
                quotient = np.dot(ratio[0], cells) / np.dot(ratio[1], cells)
            np.testing.assert_allclose(quotient, measure.value(table, **parameters), atol=1e-9)
    assert len(linear) == 11


def test_measures_of_rows_refuse_a_table():
    with pytest.raises(TypeError, match="rows"):
        get("accuracy").value(FourFold(1, 2, 3, 4))
