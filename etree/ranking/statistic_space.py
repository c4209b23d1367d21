"""Coordinates for the statistics of trees, and bounds on the score within a box of them."""

import numpy as np

import quantifiers
from etree.ranking.candidates import Cutoff
from etree.ranking.objective import Objective


class StatisticSpace:
    """Coordinates for the statistics. With two classes, a and b of one class determine the others."""

    def __init__(self, objective: Objective) -> None:
        metrics, self.objective = objective.metrics, objective
        statistic_count = len(metrics.ranges)
        self.columns, self._origin, self._axes = (
            np.arange(statistic_count),
            np.zeros(statistic_count),
            np.eye(statistic_count),
        )
        has_probabilities = {"brier", "log_loss"} & metrics.offsets.keys()
        if len(objective.classes) == 2 and "cells" in metrics.offsets and not has_probabilities:
            code = metrics.table_classes[0]
            self.columns = np.array([cells[0] for cells in metrics.get_cells(self.columns)])
            rows = np.diag(metrics.totals)[[code, 1 - code]]
            inside, outside = (
                metrics.compute_leaf_statistics(rows, np.full(2, label)) for label in (code, 1 - code)
            )
            self._origin = outside.sum(axis=0)
            self._axes = (inside - outside) / np.maximum(metrics.ranges[self.columns, None], 1e-300)
        self.ranges = np.maximum(metrics.ranges[self.columns], 1e-300)

    def project(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the coefficients of the coordinates, for a linear function of the statistics."""
        return self._axes @ coefficients

    def bound_scores(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return an upper bound on `rank_by` in each (box, coordinate) box; NaN where a limit excludes it."""
        objective, rising, falling = self.objective, self._axes.clip(min=0), self._axes.clip(max=0)
        metrics, is_point = objective.metrics, (low == high).all(axis=1)
        low, high = (
            (self._origin + first @ rising + last @ falling).clip(0, metrics.ranges)
            for first, last in ((low, high), (high, low))
        )
        indices = np.arange(len(low))
        for name, interval in objective.intervals.items():
            for limit, sign in zip(interval, (1, -1), strict=True):
                if limit != -sign * np.inf:
                    indices = indices[
                        sign * metrics.compute_bound(name, low[indices], high[indices], sign) >= sign * limit
                    ]
        bounds = np.full(len(low), np.nan)
        boxes, points = indices[~is_point[indices]], indices[is_point[indices]]
        bounds[boxes] = metrics.compute_bound(objective.rank_by, low[boxes], high[boxes], 1, as_score=True)
        if len(points):
            scores = metrics.compute_value(objective.rank_by, low[points], as_score=True)
            bounds[points] = np.where(np.isnan(scores), -np.inf, scores)
        return bounds

    def get_slopes(self) -> np.ndarray:
        """Return, for each statistic, the direction in which no metric gets worse; 0 where there is none."""
        objective, metrics = self.objective, self.objective.metrics
        slopes = [metrics.get_slopes(objective.rank_by, as_score=True)]
        for name, (low, high) in objective.intervals.items():
            slopes += [
                sign * metrics.get_slopes(name)
                for sign, bound in ((1, low), (-1, high))
                if bound != -sign * np.inf
            ]
        can_rise, can_fall = (np.array(slopes) >= 0).all(axis=0), (np.array(slopes) <= 0).all(axis=0)
        return np.where(can_fall, -1.0, 1.0 * can_rise)

    def get_dominance_signs(self, cutoff: Cutoff) -> np.ndarray | None:
        """Return `get_slopes` of the coordinates alone, if they decide which tree dominates."""
        slopes, signs = self.get_slopes(), np.zeros(len(self._origin))
        signs[self.columns] = slopes[self.columns]
        is_consistent = slopes.all() and (signs[self.columns, None] * self._axes * slopes >= 0).all()
        return (
            signs
            if len(self.columns) <= 2 and is_consistent and self._has_defined_dominators(cutoff)
            else None
        )

    def _has_defined_dominators(self, cutoff: Cutoff) -> bool:
        """Whether no tree within `cutoff` is dominated by one whose value is undefined (0/0).

        Only a tree without true positives or without true negatives can be.
        """
        objective, metrics = self.objective, self.objective.metrics
        if "cells" not in metrics.offsets:
            return True
        if metrics.is_averaged:  # there an undefined value counts as 0
            return all(quantifiers.get(name).unit_range for name in (objective.rank_by, *objective.limits))
        corners = self._origin + np.outer([0, 1], self.ranges) @ self._axes
        if not any(
            np.isnan(metrics.compute_value(name, corners)).any()
            for name in (objective.rank_by, *objective.limits)
        ):
            return True
        (positives, negatives), tiny = self.ranges, 1e-6
        low = np.array([(0, tiny * min(negatives, 1)), (0, negatives)])
        high = np.array([(0, negatives), (positives - tiny * min(positives, 1), negatives)])
        if (self.get_slopes()[self.columns] != (1, -1)).any():
            return False
        return not (self.bound_scores(low, high) - 2 * objective.leaf_penalty >= cutoff.score).any()
