"""Computes held-out metrics from the class counts of groups of rows that get one prediction."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

import quantifiers
from etree import plugins
from etree.preprocessing.target import Classes
from etree.ranking.objective import LIMIT_TOLERANCE
from etree.results.validation_schema import CalibrationBin, HeldOutMetrics, LimitCheck
from etree.task import Limit, Quality
from etree.trees.metrics import PROBABILITY_METRICS, Metrics, get_reported_metrics
from etree.trees.tree import to_plain_number
from quantifiers import FourFold

CONFIDENCE = 0.95
POSTERIOR_DRAWS = 2_000
CALIBRATION_BINS = 10
_NORMAL_QUANTILE = 1.959964  # of CONFIDENCE


class PredictionGroups(NamedTuple):
    """The test rows of one or more trees, by the node where they end or, for a fuzzy tree, one by one."""

    offsets: np.ndarray  # intp[tree]: its first group
    predicted: np.ndarray  # intp[group]
    probabilities: np.ndarray  # float64[group, class]
    counts: np.ndarray  # float64[group, true class]

    @property
    def tree_indices(self) -> np.ndarray:
        return np.arange(len(self.offsets)).repeat(np.diff(self.offsets, append=len(self.counts)))

    def select_tree(self, index: int) -> PredictionGroups:
        groups = slice(
            self.offsets[index], self.offsets[index + 1] if index + 1 < len(self.offsets) else None
        )
        return PredictionGroups(self.offsets[:1], *(array[groups] for array in self[1:]))


@dataclass(frozen=True, eq=False)
class MetricCalculator:
    quality: Quality
    classes: Classes  # those of the training rows, then those that only test rows have
    row_count: int
    effective_row_count: float  # Kish's (Σw)² / Σw², which sets the width of intervals

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(self.classes.get_label, range(len(self.classes))))

    def compute(
        self, groups: PredictionGroups, training_weight: float, detail_count: int
    ) -> list[HeldOutMetrics]:
        """Return the metrics of each tree, with calibration bins for the first `detail_count`.

        `training_weight` scales the limits on counts.
        """
        class_count = len(self.classes)
        padding = (0, 0), (0, class_count - groups.probabilities.shape[1])
        groups = groups._replace(probabilities=np.pad(groups.probabilities, padding))
        confusions = np.zeros((len(groups.offsets), class_count, class_count))
        np.add.at(confusions.swapaxes(1, 2), (groups.tree_indices, groups.predicted), groups.counts)
        total, correct = confusions.sum(axis=(1, 2)), confusions.trace(axis1=1, axis2=2)
        scores = {
            name: _average(compute_row_losses(name, groups.probabilities), groups)
            for name in PROBABILITY_METRICS
        }
        values = {
            name: (scores[name] if name in scores else self._compute_quantifier(name, confusions)).tolist()
            for name in get_reported_metrics(self.quality)
            if name not in plugins.tree_scores
        }
        limits = {
            name: limit
            for name, limit in self.quality.quantifiers.items()
            if name in values and (limit.min, limit.max) != (None, None)
        }
        bins, areas = (
            _compute_calibration(groups, self.classes.chosen),
            compute_auc(groups, self.classes.chosen),
        )
        calibration_errors = np.abs(bins[..., 1] - bins[..., 2]).sum(axis=1) / total
        cells = confusions.astype(
            np.int64 if (confusions == np.floor(confusions)).all() else np.float64
        ).tolist()
        records = []
        for index, confusion in enumerate(confusions):
            checks = {
                name: self._check_limit(
                    name, limit, values[name][index], groups.select_tree(index), confusion, training_weight
                )
                for name, limit in limits.items()
            }
            records.append(
                HeldOutMetrics(
                    rows=self.row_count,
                    errors=to_plain_number(total[index] - correct[index]),
                    accuracy=correct[index] / total[index],
                    quantifiers={name: tree_values[index] for name, tree_values in values.items()},
                    classes=self.labels,
                    confusion=cells[index],
                    auc=areas[index],
                    brier=scores["brier"][index],
                    log_loss=scores["log_loss"][index],
                    calibration_error=calibration_errors[index],
                    calibration=_create_bins(bins[index]) if index < detail_count else None,
                    limits=checks,
                    limits_hold=all(check.holds for check in checks.values()) if checks else None,
                )
            )
        return records

    def _compute_quantifier(self, name: str, confusions: np.ndarray) -> np.ndarray:
        """Return float64[tree] for float64[tree, true class, predicted class]."""
        values = np.empty(len(confusions))
        is_present = self._find_averaged_classes(name, confusions)
        for pattern in np.unique(is_present, axis=0):
            trees = (is_present == pattern).all(axis=1)
            matrices = confusions[trees][:, pattern][:, :, pattern]
            metrics, class_count = self._create_metrics(name, pattern, matrices[0]), matrices.shape[1]
            statistics = metrics.compute_leaf_statistics(
                matrices.swapaxes(1, 2).reshape(-1, class_count),
                np.tile(np.arange(class_count), len(matrices)),
            )
            values[trees] = metrics.compute_value(
                name, statistics.reshape(len(matrices), class_count, -1).sum(axis=1)
            )
        return values

    def _draw_quantifier(self, name: str, confusion: np.ndarray) -> np.ndarray:
        """Return float64[draw] from the posterior of `confusion` within each true class."""
        is_present = self._find_averaged_classes(name, confusion)
        confusion = confusion[np.ix_(is_present, is_present)]
        metrics, totals = self._create_metrics(name, is_present, confusion), confusion.sum(axis=1)
        identity = np.eye(len(totals))
        prior = (identity + np.roll(identity, 1, axis=1)) / len(totals)  # Jeffreys' prior for two classes
        concentrations = confusion * (self.effective_row_count / totals.sum()) + prior
        true_codes, predicted_codes = np.nonzero(concentrations * (totals > 0)[:, None])
        draws = _draw_gamma(concentrations[true_codes, predicted_codes])
        draws *= totals[true_codes] / (draws @ identity[true_codes])[:, true_codes]
        return metrics.compute_value(
            name, draws @ metrics.compute_leaf_statistics(identity[true_codes], predicted_codes)
        )

    def _find_averaged_classes(self, name: str, confusions: np.ndarray) -> np.ndarray:
        """Return bool[..., class]. A macro average omits a class that neither occurs nor is predicted."""
        is_macro = self.quality.average == "macro" and self.classes.chosen is None
        return (
            confusions.any(axis=-1)
            | confusions.any(axis=-2)
            | (not is_macro or quantifiers.get(name).scope != "table")
        )

    def _create_metrics(self, name: str, is_present: np.ndarray, confusion: np.ndarray) -> Metrics:
        classes = self.classes
        if not is_present.all():
            classes = replace(
                classes, values=classes.values[is_present], weights=classes.weights[is_present], costs=None
            )
        return Metrics(self.quality, classes, confusion.sum(axis=1), [name])

    def _check_limit(
        self,
        name: str,
        limit: Limit,
        value: float,
        groups: PredictionGroups,
        confusion: np.ndarray,
        training_weight: float,
    ) -> LimitCheck:
        scale = confusion.sum() / training_weight if _is_count(name, limit) else 1.0
        minimum, maximum = (
            None if bound is None else float(bound * scale) for bound in (limit.min, limit.max)
        )
        low, high = self._compute_interval(name, limit, value, groups, confusion)
        return LimitCheck(
            value=value,
            low=np.minimum(low, value),
            high=np.maximum(high, value),
            min=None if minimum is None or math.isinf(minimum) else minimum,
            max=None if maximum is None or math.isinf(maximum) else maximum,
            holds=(minimum is None or value >= minimum - LIMIT_TOLERANCE * abs(minimum))
            and (maximum is None or value <= maximum + LIMIT_TOLERANCE * abs(maximum)),
        )

    def _compute_interval(
        self, name: str, limit: Limit, value: float, groups: PredictionGroups, confusion: np.ndarray
    ) -> tuple[float, float]:
        quantifier, positive = quantifiers.get(name), self.classes.chosen
        if quantifier.log_function or not math.isfinite(value):  # a p-value already allows for sampling
            return math.nan, math.nan
        if name in PROBABILITY_METRICS:
            variance = _average((compute_row_losses(name, groups.probabilities) - value) ** 2, groups)[0]
            margin = _NORMAL_QUANTILE * math.sqrt(variance / self.effective_row_count)
            return max(value - margin, 0), value + margin
        if positive is None or quantifier.scope != "table":
            values = self._draw_quantifier(name, confusion)
        else:
            a, total = confusion[positive, positive], confusion.sum()
            b, c = confusion[:, positive].sum() - a, confusion[positive].sum() - a
            cells = np.array([a, b, c, total - a - b - c]).clip(0)
            draws = _draw_gamma(cells * (self.effective_row_count / total) + 0.5)
            draws *= total / draws.sum(axis=1, keepdims=True)
            values = np.asarray(quantifier.value(FourFold(*draws.T), **limit.parameters))
        low, high = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], method="nearest")
        return low, high


def compute_auc(groups: PredictionGroups, positive: int | None) -> np.ndarray:
    """Return float64[tree]: the AUC of class `positive`, or the mean of the defined one-against-rest AUCs.

    A tie counts as half.
    """
    tree_indices, group_totals, areas = groups.tree_indices, groups.counts.sum(axis=1), []
    totals = groups.select_tree(0).counts.sum(axis=0)
    for code in range(len(totals)) if positive is None else [positive]:
        if not totals[code] or np.count_nonzero(totals) < 2:
            continue
        probabilities = groups.probabilities[:, code].round(12)
        order = np.lexsort((probabilities, tree_indices))
        starts = np.flatnonzero(
            np.diff(probabilities[order], prepend=-1).astype(bool) | np.diff(tree_indices, prepend=-1)
        )
        positives = np.add.reduceat(groups.counts[order, code], starts) / totals[code]
        negatives = np.add.reduceat((group_totals - groups.counts[:, code])[order], starts) / (
            totals.sum() - totals[code]
        )
        lower_fractions = negatives.cumsum() - negatives / 2 - tree_indices[starts]  # each tree adds 1
        areas.append(np.bincount(tree_indices[starts], positives * lower_fractions))
    return np.mean(areas, axis=0).round(10) if areas else np.full(len(groups.offsets), np.nan)


def compute_row_losses(name: str, probabilities: np.ndarray) -> np.ndarray:
    """Return float64[group, true class]: one row's `brier` or `log_loss`, for float64[group, class]."""
    if name == "brier":
        return (probabilities**2).sum(axis=1, keepdims=True) - 2 * probabilities + 1
    with np.errstate(divide="ignore"):
        return -np.log(probabilities)


def _average(values: np.ndarray, groups: PredictionGroups) -> np.ndarray:
    """Return float64[tree]: the mean of float64[group, true class] over the rows."""
    sums = (np.where(groups.counts > 0, values, 0) * groups.counts).sum(axis=1)
    return np.add.reduceat(sums, groups.offsets) / np.add.reduceat(groups.counts.sum(axis=1), groups.offsets)


def _compute_calibration(groups: PredictionGroups, positive: int | None) -> np.ndarray:
    """Return float64[tree, bin, 3]: the rows, and the expected and observed number that have the class.

    That is class `positive`, or else each row's predicted class.
    """
    cells = np.arange(len(groups.counts)), groups.predicted if positive is None else positive
    probabilities, weights = groups.probabilities[cells], groups.counts.sum(axis=1)
    bin_indices = np.minimum(probabilities * CALIBRATION_BINS + 1e-9, CALIBRATION_BINS - 1).astype(np.intp)
    bins = np.zeros((len(groups.offsets), CALIBRATION_BINS, 3))
    sums = np.column_stack([weights, weights * probabilities, groups.counts[cells]])
    np.add.at(bins, (groups.tree_indices, bin_indices), sums)
    return bins


def _create_bins(bins: np.ndarray) -> list[CalibrationBin]:
    return [
        CalibrationBin(
            low=index / CALIBRATION_BINS,
            high=(index + 1) / CALIBRATION_BINS,
            rows=to_plain_number(rows),
            predicted=expected / rows,
            observed=observed / rows,
        )
        for index, (rows, expected, observed) in enumerate(bins.tolist())
        if rows
    ]


def _draw_gamma(concentrations: np.ndarray) -> np.ndarray:
    """Return float64[draw, cell], which is Dirichlet once normalized. The seed is fixed."""
    draws = np.random.default_rng(0).standard_gamma(concentrations, (POSTERIOR_DRAWS, len(concentrations)))
    return np.maximum(draws, 1e-300)


def _is_count(name: str, limit: Limit) -> bool:
    """Whether the quantifier is proportional to the number of rows, as `base` is."""
    quantifier = quantifiers.get(name)
    if quantifier.scope != "table":
        return False
    table = FourFold(*np.outer([7.0, 2.0, 3.0, 11.0], [1, 2]))
    value, doubled_value = np.asarray(quantifier.value(table, **limit.parameters))
    return bool(value) and math.isclose(doubled_value, 2 * value)
