"""Linear constraints on a tree's statistics and size. They add up over leaves, so they bound subtrees."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from etree.ranking.objective import Objective
from etree.search.loss import Loss


@dataclass(frozen=True, eq=False)
class LinearConstraint:
    """loss = coefficients · statistics + leaf_coefficient · leaves ≤ limit, for a loss of order 1."""

    coefficients: np.ndarray  # (statistic,) float64
    leaf_coefficient: float = 0.0
    limit: float = np.inf
    scale: float = 1.0  # what the original inequality was divided by

    @classmethod
    def from_form(
        cls, objective: Objective, form: np.ndarray, leaf_coefficient: float = 0.0
    ) -> LinearConstraint:
        """Return `form` · (statistics, 1) + `leaf_coefficient` · leaves ≤ 0."""
        # Losses are compared with absolute tolerances, so no term may be far above 1.
        scale = max(float(np.abs(form[:-1]) @ objective.metrics.ranges), leaf_coefficient) or 1.0
        return cls(form[:-1] / scale, leaf_coefficient / scale, -form[-1] / scale, scale)

    def with_limit(self, limit: float) -> LinearConstraint:
        return replace(self, limit=limit)

    def negate(self) -> LinearConstraint:
        """Return a constraint that every tree meets which fails this one, or only just meets it."""
        return LinearConstraint(-self.coefficients, -self.leaf_coefficient, 1e-9 - self.limit, self.scale)

    def create_loss(self, objective: Objective) -> Loss:
        metrics = objective.metrics
        brier, log_loss = (
            float(self.coefficients[metrics.offsets[kind]]) if kind in metrics.offsets else 0.0
            for kind in ("brier", "log_loss")
        )
        costs, free_labels = metrics.compute_label_costs(self.coefficients), objective.classes.free_labels
        return Loss(costs, self.leaf_coefficient, free_labels, brier, log_loss, metrics.class_weights)


_score_losses: WeakKeyDictionary[Objective, LinearConstraint | None] = WeakKeyDictionary()


def create_score_loss(objective: Objective) -> LinearConstraint | None:
    """Return `score ≥ 0` if the score is linear. A tree's score is then (limit − loss) × scale."""
    if objective not in _score_losses:  # one search asks many times
        _score_losses[objective] = _convert_score_to_loss(objective)
    return _score_losses[objective]


def _convert_score_to_loss(objective: Objective) -> LinearConstraint | None:
    ratio = objective.metrics.get_ratio(objective.rank_by, as_score=True)
    if ratio is None or ratio[1][:-1].any() or ratio[1][-1] <= 0:
        return None
    return LinearConstraint.from_form(objective, -ratio[0] / ratio[1][-1], objective.leaf_penalty)


def create_additive_loss(objective: Objective) -> LinearConstraint | None:
    """Like `create_score_loss`, if at any size a better tree meets every limit that a worse one does."""
    loss = create_score_loss(objective)
    if loss is None:
        return None
    for name, interval in objective.intervals.items():
        ratio = objective.metrics.get_ratio(name)
        if ratio is None or ratio[1][:-1].any():
            return None
        for bound, sign in zip(interval, (-1, 1), strict=True):
            coefficients = LinearConstraint.from_form(objective, sign * ratio[0]).coefficients
            if bound != sign * np.inf and not np.allclose(coefficients, loss.coefficients, 1e-12, 0):
                return None
    return loss


def bound_score(objective: Objective, get_min_loss: Callable[[LinearConstraint], float]) -> float:
    """Return a score that no tree beats. `get_min_loss` gives a lower bound on the loss of a linear score."""
    if objective.rank_by in objective.tree_scores:
        return np.inf
    if loss := create_score_loss(objective):
        return (loss.limit - get_min_loss(loss)) * loss.scale
    ranges = objective.metrics.ranges
    best_value = objective.metrics.compute_bound(objective.rank_by, 0 * ranges, ranges, 1, as_score=True)
    return float(best_value) - objective.leaf_penalty


def create_limit_constraints(objective: Objective) -> list[LinearConstraint]:
    """Return constraints that every sound tree meets: N / D ≥ m implies m · D − N ≤ 0."""
    constraints = []
    for name, interval in objective.intervals.items():
        if ratio := objective.metrics.get_ratio(name):
            for bound, sign in zip(interval, (1, -1), strict=True):
                if np.isfinite(bound):
                    constraints.append(
                        LinearConstraint.from_form(objective, sign * (bound * ratio[1] - ratio[0]))
                    )
    if objective.max_leaves:
        constraints.append(
            LinearConstraint(np.zeros_like(objective.metrics.ranges), 1.0, objective.max_leaves)
        )
    return constraints


def compute_gradient(
    function: Callable[[np.ndarray], np.ndarray], point: np.ndarray, ranges: np.ndarray
) -> np.ndarray:
    """Return the central differences of a vectorized `function` within [0, `ranges`]; 0 where not finite."""
    steps = np.diag(1e-3 * ranges)
    above, below = np.minimum(point + steps, ranges), np.maximum(point - steps, 0)
    with np.errstate(all="ignore"):
        rises = np.subtract(*function(np.concatenate([above, below])).reshape(2, -1))
        return np.nan_to_num(rises / (above - below).diagonal(), nan=0.0, posinf=0.0, neginf=0.0)


def create_tangent_loss(objective: Objective, statistics: np.ndarray | None = None) -> LinearConstraint:
    """Return a loss without a limit that agrees with the score near `statistics` or a mediocre tree."""
    metrics = objective.metrics
    if statistics is None:
        slopes = np.nan_to_num(metrics.get_slopes(objective.rank_by, as_score=True))
        statistics = metrics.ranges * (0.4 + 0.2 * slopes)
    gradient = compute_gradient(
        lambda points: metrics.compute_value(objective.rank_by, points, as_score=True),
        statistics,
        metrics.ranges,
    )
    return LinearConstraint.from_form(objective, np.append(-gradient, 0), objective.leaf_penalty).with_limit(
        np.inf
    )
