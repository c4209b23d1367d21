"""A task's quality metrics, as functions of a few *statistics* that add up over a tree's leaves.

Accuracy depends on the misclassified rows, a micro average on their weight, `avoided_cost` on their cost, a
metric of one class on its cells a and b, and another average on a and b of every class.
"""

from collections.abc import Iterable
from typing import Literal

import numpy as np

import quantifiers
from etree.preprocessing.target import Classes
from etree.task import Quality
from etree.trees.tree import Tree
from quantifiers import FourFold

StatisticKind = Literal["errors", "weighted_errors", "cost", "cells", "brier", "log_loss"]
PROBABILITY_METRICS: tuple[StatisticKind, ...] = ("brier", "log_loss")


def get_cost_matrix(classes: Classes) -> np.ndarray:
    """Return the (true class, predicted class) float64 costs. Without `costs`, every error costs 1."""
    return 1 - np.eye(len(classes)) if classes.costs is None else classes.costs


def get_reported_metrics(quality: Quality) -> list[str]:
    """Return the F-measure, and every metric that the task names."""
    return list(dict.fromkeys(["f_measure", quality.rank_by, *quality.quantifiers]))


class Metrics:
    """Computes the statistics and values of the metrics `names`, for rows with (class,) float64 `totals`.

    All arrays of statistics are float64, with the statistics along the last axis.
    """

    def __init__(self, quality: Quality, classes: Classes, totals: np.ndarray, names: Iterable[str]) -> None:
        self._quality, self._classes, self.totals = quality, classes, totals
        # The table of `quality.class` counts real rows: p-values of weighted cells would mean nothing.
        self.class_weights = classes.weights if classes.chosen is None else np.ones(len(classes))
        self._class_sizes = totals * self.class_weights
        self._total_weight = float(self._class_sizes.sum())
        self._costs = get_cost_matrix(classes)
        self._is_micro = classes.chosen is None and quality.average in (None, "micro")
        self.is_averaged = classes.chosen is None and not self._is_micro
        self.table_classes = np.arange(len(classes)) if classes.chosen is None else np.array([classes.chosen])
        self.offsets: dict[StatisticKind, int] = {}  # "cells" are a of each table class, then b of each
        ranges: list[float] = []
        for kind in dict.fromkeys(map(self.get_kind, names)):
            self.offsets[kind] = len(ranges)
            ranges += self._compute_ranges(kind)
        self.ranges = np.array(ranges)  # each statistic lies between 0 and its range

    def get_kind(self, name: str) -> StatisticKind:
        """Return the statistics that the metric `name` depends on."""
        match quantifiers.get(name).scope:
            case "rows":
                return "errors"
            case "costs":
                return "cost"
            case "probabilities":
                return "brier" if name == "brier" else "log_loss"
        return self._table_kind

    def compute_leaf_statistics(
        self, counts: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the statistics of leaves with (leaf, class) `counts` and (leaf,) `predicted` class codes.

        The (leaf, class) `probabilities` default to the class shares in `counts`, as on training rows.
        """
        statistics, weights = np.zeros((len(counts), len(self.ranges))), self.class_weights
        correct = counts[np.arange(len(counts)), predicted]
        for kind, offset in self.offsets.items():
            if kind == "errors":
                statistics[:, offset] = np.einsum("ij->i", counts) - correct
            elif kind == "cost":
                costs = self._costs.T[predicted]
                statistics[:, offset] = np.einsum("ij,j,ij->i", counts, self._classes.weights, costs)
            elif kind in PROBABILITY_METRICS:
                statistics[:, offset] = _sum_probability_losses(kind, counts * weights, probabilities)
            else:
                error_weights = np.einsum(
                    "ij,j,ij->i", counts, weights, predicted[:, None] != np.arange(len(weights))
                )
                if kind == "weighted_errors":
                    statistics[:, offset] = error_weights
                else:
                    is_predicted = predicted[:, None] == self.table_classes
                    a, b = self.get_cells(statistics)
                    a[:] = is_predicted * (correct * weights[predicted])[:, None]
                    b[:] = is_predicted * error_weights[:, None]
        return statistics

    def summarize_tree(self, tree: Tree) -> np.ndarray:
        """Return the statistics of `tree` on the training rows."""
        return self.compute_leaf_statistics(tree.counts[tree.is_leaf], tree.predicted[tree.is_leaf]).sum(
            axis=0
        )

    def summarize_confusion(self, confusion: np.ndarray) -> np.ndarray:
        """Return the statistics of a (true, predicted) matrix. It does not determine probability metrics."""
        return self.compute_leaf_statistics(confusion.T, np.arange(len(confusion))).sum(axis=0)

    def compute_label_costs(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the (class, label) change in `coefficients` · statistics per row, but for probabilities."""
        is_correct = np.eye(len(self._classes))
        costs, weights = np.zeros_like(is_correct), self.class_weights[:, None]
        for kind, offset in self.offsets.items():
            if kind in ("errors", "weighted_errors"):
                costs += coefficients[offset] * (1 - is_correct) * (1 if kind == "errors" else weights)
            elif kind == "cost":
                costs += coefficients[offset] * self._costs * self._classes.weights[:, None]
            elif kind == "cells":
                is_true = is_correct[:, self.table_classes] > 0
                costs[:, self.table_classes] += weights * np.where(is_true, *self.get_cells(coefficients))
        return costs

    def get_cells(self, statistics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return views of a and b, with the table classes along the last axis."""
        offset, count = self.offsets["cells"], len(self.table_classes)
        return statistics[..., offset : offset + count], statistics[..., offset + count : offset + 2 * count]

    def compute_value(self, name: str, statistics: np.ndarray, *, as_score: bool = False) -> np.ndarray:
        """Return the metric `name`. With `as_score`, it is on a scale where higher is better."""
        quantifier = quantifiers.get(name)
        if quantifier.scope != "table":
            offset = self.offsets[self.get_kind(name)]
            loss, full_range = statistics[..., offset], self.ranges[offset]
            with np.errstate(invalid="ignore"):
                if quantifier.scope == "probabilities":
                    return (0.0 - loss if as_score else loss) / self._total_weight
                return (full_range - loss) / full_range
        formula = quantifier.score if as_score else quantifier.value
        return self._average_over_classes(
            formula(self.compute_four_fold(statistics), **self._get_parameters(name))
        )

    def compute_bound(
        self, name: str, low: np.ndarray, high: np.ndarray, sign: int, *, as_score: bool = False
    ) -> np.ndarray:
        """Return an upper (`sign` 1) or lower (−1) bound on `name` for statistics from `low` to `high`."""
        if quantifiers.get(name).scope != "table":
            ends = [sign * self.compute_value(name, end, as_score=as_score) for end in (low, high)]
            return sign * np.maximum(*ends)
        with np.errstate(invalid="ignore"):
            bound = self._average_over_classes(
                self.compute_table_bounds(name, low, high, sign, as_score=as_score)
            )
        return np.where(np.isnan(bound), sign * np.inf, bound)

    def compute_table_bounds(
        self, name: str, low: np.ndarray, high: np.ndarray, sign: int, *, as_score: bool = False
    ) -> np.ndarray:
        """Like `compute_bound`, but under an average with a bound for each class along a last axis."""
        first, last = self.compute_four_fold(low), self.compute_four_fold(high)
        if self._is_micro:  # there a falls as the errors rise
            first, last = (
                FourFold(last.a, first.b, last.c, first.d),
                FourFold(first.a, last.b, first.c, last.d),
            )
        bounds = quantifiers.get(name).compute_bound(
            first, last, sign, as_score, **self._get_parameters(name)
        )
        if self.is_averaged:  # an undefined value counts as 0
            may_be_undefined = (first.a + first.b == 0) | (last.c + last.d == 0) | (last.a + last.c == 0)
            bounds = np.where(may_be_undefined, sign * np.maximum(sign * bounds, 0), bounds)
        return bounds

    def get_slopes(self, name: str, *, as_score: bool = False) -> np.ndarray:
        """Return the sign of the change in `name` as each statistic rises; NaN where it is not known."""
        quantifier, kind = quantifiers.get(name), self.get_kind(name)
        slopes, signs = np.zeros(len(self.ranges)), np.array(quantifier.slopes or (np.nan, np.nan), float)
        if kind == "cells":
            a, b = self.get_cells(slopes)
            a[:], b[:] = signs
        elif quantifier.scope == "table":
            slopes[self.offsets[kind]] = np.nan if signs[0] * signs[1] > 0 else np.sign(signs[1] - signs[0])
        else:
            slopes[self.offsets[kind]] = 1 if quantifier.lower_is_better else -1
        return -slopes if as_score and quantifier.lower_is_better else slopes

    def compute_four_fold(self, statistics: np.ndarray) -> FourFold:
        """Return the micro table, the chosen class's, or every class's along a last axis."""
        total = self._total_weight
        if self._is_micro:
            error_weights = statistics[..., self.offsets[self._table_kind]]
            return FourFold(
                _subtract(total, error_weights),
                error_weights,
                error_weights,
                _subtract((len(self._classes) - 1) * total, error_weights),
            )
        (a, b), positives = self.get_cells(statistics), self._class_sizes[self.table_classes]
        cells = (a, b, _subtract(positives, a), _subtract(total - positives, b))
        return FourFold(*(cells if self.is_averaged else (cell[..., 0] for cell in cells)))

    def get_ratio(self, name: str, *, as_score: bool = False) -> tuple[np.ndarray, np.ndarray] | None:
        """Return `name` as a ratio of linear forms, each (statistic + 1,) with its constant last, or None."""
        quantifier, offset = quantifiers.get(name), self.offsets[self.get_kind(name)]
        if quantifier.scope == "table" and self.is_averaged:
            return None
        units, total = np.eye(len(self.ranges) + 1), self._total_weight
        one, first = units[-1], units[offset]
        if quantifier.scope == "probabilities":
            return -first if as_score else first, total * one
        if quantifier.scope != "table":
            full_range = self.ranges[offset]
            return (full_range * one - first, full_range * one) if full_range else None
        if self._is_micro:
            positives, n = total, len(self._classes) * total
            cells = [total * one - first, first, first, (n - total) * one - first]
        else:
            positives, n, second = self._class_sizes[self._classes.chosen], total, units[offset + 1]
            cells = [first, second, positives * one - first, (n - positives) * one - second]
        forms = quantifier.ratio(positives, n, **self._get_parameters(name)) if positives else None
        if forms is None or quantifier.lower_is_better:
            return None
        numerator, denominator = np.array(forms) @ np.array(cells)
        denominator[:-1] *= np.abs(denominator[:-1]) > 1e-14 * np.abs(forms[1]).max()  # drop rounding errors
        return numerator, denominator

    def get_class_ratios(self, name: str) -> np.ndarray | None:
        """Return `name` for each class as a ratio: (2, class, 3) coefficients of a, b and 1; or None."""
        quantifier, total, ratios = quantifiers.get(name), self._total_weight, []
        if quantifier.linear_form is None or quantifier.lower_is_better:
            return None
        for positives in self._class_sizes:
            cells = np.array([(1, 0, 0), (0, 1, 0), (-1, 0, positives), (0, -1, total - positives)])
            ratios.append(np.array(quantifier.ratio(positives, total, **self._get_parameters(name))) @ cells)
        return np.stack(ratios, axis=1)

    @property
    def average_weights(self) -> np.ndarray:
        """The (class,) float64 weights of the macro or weighted average."""
        sizes = self._class_sizes if self._quality.average == "weighted" else np.ones(len(self._classes))
        return sizes / sizes.sum()

    def _average_over_classes(self, values: np.ndarray) -> np.ndarray:
        if not self.is_averaged:
            return values
        return quantifiers.average(values, self._class_sizes, str(self._quality.average))

    def _get_parameters(self, name: str) -> dict[str, float]:
        limit = self._quality.quantifiers.get(name)
        return limit.parameters if limit else {}

    @property
    def _table_kind(self) -> StatisticKind:
        if not self._is_micro:
            return "cells"
        return "errors" if (self.class_weights == 1).all() else "weighted_errors"

    def _compute_ranges(self, kind: StatisticKind) -> list[float]:
        match kind:
            case "cells":
                positives = self._class_sizes[self.table_classes]
                return [*positives, *(self._total_weight - positives)]
            case "cost":
                return [self.totals * self._classes.weights @ self._costs.max(axis=1)]
            case "errors":
                return [float(self.totals.sum())]
            case "log_loss":
                return [self._total_weight * max(np.log(len(self._classes)), 1.0)]
        return [self._total_weight]


def _sum_probability_losses(
    kind: StatisticKind, weights: np.ndarray, shares: np.ndarray | None
) -> np.ndarray:
    """Return each leaf's summed Brier or log loss, from (leaf, class) `weights` and `shares`."""
    totals = np.einsum("ij->i", weights)
    if shares is None:
        shares = np.divide(weights, totals[:, None], out=np.zeros_like(weights), where=weights > 0)
    if kind == "brier":
        return np.einsum("ij,ij->i", weights, 1 - 2 * shares) + totals * np.einsum("ij,ij->i", shares, shares)
    with np.errstate(divide="ignore"):
        return 0.0 - np.einsum("ij,ij->i", weights, np.log(np.where(weights > 0, shares, 1.0)))


def _subtract(total: float | np.ndarray, part: np.ndarray) -> np.ndarray:
    """Return `total` − `part`, with a rounding remainder set to 0: x/0 must not become x/1e-16."""
    difference = total - part
    return np.where(difference > 1e-13 * total, difference, 0.0)
