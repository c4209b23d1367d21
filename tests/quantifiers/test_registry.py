import math

import numpy as np
import pytest

from quantifiers import FourFold, get, names, quantifier

pytestmark = pytest.mark.filterwarnings("error")

A = np.arange(6.0)
TABLES = FourFold(A, A[::-1].copy(), np.ones(6), np.ones(6))


@pytest.mark.parametrize("name", ["nope", "a+", "a+e", "ab", ""])
def test_unknown_names(name):
    with pytest.raises(KeyError):
        get(name)


def test_sums_with_d_need_a_class_or_an_average():
    assert (get("a+b").needs, get("a+d").needs) == ("nothing", "class_or_average")


def test_properties_and_parameters():
    @quantifier(lower_is_better=True, needs="class")
    def priced_errors(table, price=2.0):
        return table.b + price * table.c

    assert "priced_errors" in names()
    assert priced_errors(FourFold(0, 1, 1, 0)) == 3
    assert get("priced_errors").parameters == {"price": 2.0}
    assert get("priced_errors").score(FourFold(0, 1, 1, 0), price=5) == -6
    assert get("priced_errors").ratio(1, 2) is None


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda t: t.a if t.a > t.b else 0, [0, 0, 0, 3, 4, 5]),
        (lambda t: math.log(t.a), [np.nan, *np.log(A[1:])]),
        (lambda t: t.a / t.b, [0, 1 / 4, 2 / 3, 3 / 2, 4, np.inf]),
        (lambda t: 1 / int(t.a), [np.nan, *1 / A[1:]]),
        (lambda t: t.a / np.max([t.b, t.c]), [0, 1 / 4, 2 / 3, 3 / 2, 4, 5]),
        (lambda t: 7, [7] * 6),
    ],
)
def test_functions_written_for_one_table(function, expected):
    quantifier(function, name="for_one_table")
    np.testing.assert_allclose(get("for_one_table").value(TABLES), expected)


def test_a_function_cannot_change_the_callers_tables():
    @quantifier
    def smoothed(table):
        hits = table.a
        hits += 1
        return hits

    assert get("smoothed").value(TABLES).tolist() == (TABLES.a + 1).tolist() == [1, 2, 3, 4, 5, 6]


def test_an_error_in_a_function_is_not_hidden():
    quantifier(lambda table: float("x"), name="faulty")
    with pytest.raises(ValueError, match="convert"):
        get("faulty").value(TABLES)


@pytest.mark.parametrize("name", ["recall", "a"])
def test_built_in_names_are_kept(name):
    with pytest.raises(ValueError, match="built-in"):
        quantifier(lambda table: 0, name=name)
