"""A quantifier: a function of the four-fold table, with the properties that a search relies on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from quantifiers.fourfold import FourFold, Values

Needs = Literal["nothing", "class_or_average", "class"]
Coefficients = tuple[float, float, float, float]  # over the cells a, b, c, d
Ratio = tuple[Coefficients, Coefficients]


@dataclass(frozen=True, eq=False)
class Quantifier:
    """An undefined value (0/0) is NaN, and x/0 is infinite."""

    name: str
    function: Callable[..., Values] | None = None  # None unless the scope is "table"
    lower_is_better: bool = False
    unit_range: bool = False  # the score lies in [0, 1]
    needs: Needs = "nothing"
    scope: Literal["table", "rows", "costs", "probabilities"] = "table"  # what it is computed from
    parameters: Mapping[str, float] = frozendict()  # name → default
    parameter_ranges: Mapping[str, tuple[float, float]] = frozendict()  # ends excluded
    log_function: Callable[..., Values] | None = None  # ln p of a test
    linear_form: Callable[..., Ratio] | None = None
    # The next three describe the function of a and b, for tables with the same a + c and b + d.
    slopes: tuple[int, int] | None = None  # the signs of the value's change as a rises and as b rises
    convex: bool = False  # the score is convex
    bound_function: Callable[[FourFold, FourFold, int], Values] | None = None  # replaces `compute_bound`

    def value(self, table: FourFold, **parameters: float) -> Values:
        return self._evaluate(self.function, table, parameters)

    def score(self, table: FourFold, **parameters: float) -> Values:
        """The value on a scale where higher is better."""
        if self.log_function:
            return 0.0 - self._evaluate(self.log_function, table, parameters)  # never -0.0
        value = self.value(table, **parameters)
        return 0.0 - value if self.lower_is_better else value

    def ratio(self, positives: float, n: float, **parameters: float) -> Ratio | None:
        """Coefficients with value = numerator·cells / denominator·cells, or None if there are none.

        They hold for all tables with a + c = positives and a + b + c + d = n.
        """
        if self.linear_form is None:
            return None
        return self.linear_form(positives, n, **{**self.parameters, **parameters})

    def compute_bound(
        self, low: FourFold, high: FourFold, sign: int, as_score: bool = False, /, **parameters: float
    ) -> Values:
        """Return an upper (`sign` 1) or lower (`sign` −1) bound on the value or score within a box.

        The box holds the tables whose a and b lie between those of `low` and `high`. Undefined values are
        ignored. Without a declared property, the bound is infinite.
        """
        formula = self.score if as_score else self.value
        value_sign = -sign if as_score and self.lower_is_better else sign

        def evaluate_corner(a_sign: int, b_sign: int) -> Values:
            positives, negatives = (high if a_sign > 0 else low), (high if b_sign > 0 else low)
            return formula(FourFold(positives.a, negatives.b, positives.c, negatives.d), **parameters)

        if self.bound_function:
            with np.errstate(all="ignore"):
                bound = self.bound_function(low, high, sign)
        elif self.slopes:
            bound = evaluate_corner(value_sign * self.slopes[0], value_sign * self.slopes[1])
        elif self.convex and (value_sign < 0) == self.lower_is_better:
            bound = sign * np.max([sign * evaluate_corner(a, b) for a in (-1, 1) for b in (-1, 1)], axis=0)
        else:
            bound = np.full(np.shape(low.a), np.nan)
        bound = np.where(np.isnan(bound), sign * np.inf, bound)
        return bound.clip(0, 1) if self.unit_range and (as_score or not self.lower_is_better) else bound

    def _evaluate(
        self, function: Callable[..., Values] | None, table: FourFold, parameters: dict[str, float]
    ) -> Values:
        if function is None:
            raise TypeError(f"'{self.name}' is computed from the {self.scope}, not from a four-fold table")
        with np.errstate(all="ignore"):
            return np.asarray(function(table, **{**self.parameters, **parameters}), dtype=np.float64)[()]
