"""The quantifiers of the GUHA literature."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from quantifiers import significance
from quantifiers.definition import Quantifier, Ratio
from quantifiers.fourfold import FourFold, Values

# The value never falls as a rises or b falls, or the reverse.
_RISING, _FALLING = (1, -1), (-1, 1)
_create_monotone = partial(Quantifier, slopes=_RISING)
_create_association = partial(_create_monotone, needs="class_or_average")


def _create_ratio(name: str, form: Callable[..., Ratio], **properties: Any) -> Quantifier:
    """Return a ratio of two sums of cells, whose coefficients do not depend on the margins."""
    return _create_monotone(
        name,
        partial(_divide_sums, form),
        unit_range=True,
        linear_form=lambda positives, n, **parameters: form(**parameters),
        **properties,
    )


def _divide_sums(form: Callable[..., Ratio], table: FourFold, **parameters: float) -> Values:
    numerator, denominator = form(**parameters)
    return _sum_cells(numerator, table) / _sum_cells(denominator, table)


def _sum_cells(coefficients: tuple[float, ...], table: FourFold) -> Values:
    return sum(weight * cell for weight, cell in zip(coefficients, table.cells, strict=True) if weight)


def parse_sum_of_cells(name: str) -> Quantifier | None:
    """Return the quantifier for a `name` such as `a+b`, or None if it is no sum of cells."""
    if not re.fullmatch(r"[abcd]( *\+ *[abcd]){0,3}", name):
        return None
    a, b, c, d = (name.count(cell) for cell in "abcd")
    return Quantifier(
        name,
        partial(_sum_cells, (a, b, c, d)),
        needs="class_or_average" if d else "nothing",
        linear_form=lambda positives, n: ((a, b, c, d), (1 / n, 1 / n, 1 / n, 1 / n)),
        slopes=(int(np.sign(a - c)), int(np.sign(b - d))),
    )


def _get_f_measure_ratio(beta: float) -> Ratio:
    weight = beta * beta
    return (1 + weight, 0, 0, 0), (1 + weight, 1, weight, 0)


def _compute_lift(t: FourFold) -> Values:
    return t.a * t.n / ((t.a + t.b) * (t.a + t.c))


def _get_above_average_ratio(positives: float, n: float) -> Ratio:
    return (n - positives, -positives, 0, 0), (positives, positives, 0, 0)


def _get_below_average_ratio(positives: float, n: float) -> Ratio:
    return (positives - n, positives, 0, 0), (positives, positives, 0, 0)


def _create_test(name: str, log_p: Callable[..., Values], **properties: Any) -> Quantifier:
    return Quantifier(
        name,
        lambda table, **parameters: np.exp(log_p(table, **parameters)),
        lower_is_better=True,
        needs="class",
        log_function=log_p,
        slopes=_FALLING,
        **properties,
    )


def _compute_pairing(t: FourFold) -> Values:
    return 2 * t.a**2 * t.d**2 / (t.a**4 + t.d**4)


def _bound_pairing(low: FourFold, high: FourFold, sign: int) -> Values:
    """The value peaks where a / d = 1. That ratio is least in `low` and greatest in `high`."""
    ends = _compute_pairing(low), _compute_pairing(high)
    if sign < 0:
        return np.minimum(*ends)
    return np.where((low.a <= low.d) & (high.a >= high.d), 1.0, np.maximum(*ends))


_BETA: dict[str, Any] = {"parameters": {"beta": 1.0}, "parameter_ranges": {"beta": (0.0, math.inf)}}
_P: dict[str, Any] = {"parameters": {"p": 0.9}, "parameter_ranges": {"p": (0.0, 1.0)}}

BUILT_IN = (
    _create_ratio("f_measure", _get_f_measure_ratio, **_BETA),
    Quantifier("accuracy", unit_range=True, scope="rows"),
    Quantifier("avoided_cost", unit_range=True, scope="costs"),
    Quantifier("brier", lower_is_better=True, scope="probabilities"),
    Quantifier("log_loss", lower_is_better=True, scope="probabilities"),
    _create_ratio("precision", lambda: ((1, 0, 0, 0), (1, 1, 0, 0))),
    _create_ratio("recall", lambda: ((1, 0, 0, 0), (1, 0, 1, 0))),
    _create_monotone("base", lambda t: t.a, linear_form=lambda positives, n: ((1, 0, 0, 0), (1 / n,) * 4)),
    _create_ratio("founded_implication", lambda: ((1, 0, 0, 0), (1, 1, 0, 0))),
    _create_ratio("double_founded_implication", lambda: ((1, 0, 0, 0), (1, 1, 1, 0))),
    _create_ratio("founded_equivalence", lambda: ((1, 0, 0, 1), (1, 1, 1, 1)), needs="class_or_average"),
    _create_association(
        "above_average", lambda t: _compute_lift(t) - 1, linear_form=_get_above_average_ratio
    ),
    _create_association(
        "below_average", lambda t: 1 - _compute_lift(t), linear_form=_get_below_average_ratio, slopes=_FALLING
    ),
    _create_monotone("kulczynski", lambda t: (t.a / (t.a + t.b) + t.a / (t.a + t.c)) / 2, unit_range=True),
    _create_association(
        "pairing", _compute_pairing, unit_range=True, slopes=None, bound_function=_bound_pairing
    ),
    _create_association("above_negation", lambda t: t.a * (t.c + t.d) / (t.c * (t.a + t.b))),
    _create_association("compared_implication", lambda t: (t.a * t.d - t.b * t.c) / (t.c * (t.a + t.b))),
    _create_association(
        "e", lambda t: np.maximum(t.b / (t.a + t.b), t.c / (t.c + t.d)), lower_is_better=True, slopes=_FALLING
    ),
    _create_association("simple_deviation", lambda t: np.log(t.a * t.d / (t.b * t.c))),
    _create_test("fisher", significance.compute_fisher_log_p),
    _create_test("chi_square", significance.compute_chi_square_log_p),
    _create_test("lower_critical_implication", significance.compute_upper_tail_log_p, **_P),
    # A high probability supports the rule here, so −ln p would rank the worst rule first.
    _create_monotone(
        "upper_critical_implication", significance.compute_lower_tail_p, unit_range=True, needs="class", **_P
    ),
)
