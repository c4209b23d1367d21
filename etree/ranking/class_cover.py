"""Branch and bound for macro and weighted averages over three or more classes.

An average is a sum of terms, each a function of one class's cells a and b. Within a box of cells, each term
lies below a plane, and the planes add up to a loss over leaves. Tilting one class's plane shows which of its
cells a good tree cannot have, so the box shrinks and the planes fit more tightly. Where that stalls while
too many trees remain, the box is split.
"""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from etree.ranking.candidates import Candidates
from etree.ranking.graph_source import Subgraph
from etree.ranking.hull import HullOracle
from etree.ranking.linear_bounds import LinearConstraint, compute_gradient, create_limit_constraints
from etree.utils.monitor import RunMonitor

GRID_SIZE = 20  # cells along each side of a class's box
_GRID = np.argwhere(np.ones((GRID_SIZE, GRID_SIZE)))
_ANGLES = np.arange(8) * np.pi / 4
# Changes to one class's slopes, in units that change the loss by the current slack across its box.
TILTS = np.concatenate([scale * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1) for scale in (1, 4, 24)])
NORMAL_TILTS = np.array([1, -1, 4, -4, 16, -16, 64, -64])[:, None]  # these only rescale the slopes
MAX_SINGLE_MOVES = 12  # classes whose tilt is also tried alone
MAX_THRESHOLD = 1e15  # planes bound an infinite term by a finite value, which is far above this
MAX_ROUNDS = 12
REQUIRED_SHRINKAGE = 0.85  # of the slack, for another round
FIRST_BEAM_WIDTH = 24
ENUMERATION_STEPS = 1_500_000  # for one box, before it is split instead
STEPS_PER_ROUND = 30_000  # for each class
TOLERANCE = 1e-10


class _Goal(NamedTuple):
    """sign × metric − leaf_penalty × leaves must reach `threshold`, or the cutoff if that is None."""

    name: str
    sign: int
    leaf_penalty: float
    threshold: float | None


class _Box(NamedTuple):
    low: np.ndarray  # (class, 2) float64: a and b
    high: np.ndarray
    subgraph: Subgraph
    slopes: list[np.ndarray | None]  # (class, 2) float64 for each goal, once there are any


class _Planes(NamedTuple):
    """For each (class, grid cell): a plane above the class's term. All arrays are float64."""

    centers: np.ndarray  # (class, cell, 2)
    radii: np.ndarray  # (class, 1, 2)
    values: np.ndarray  # (class, cell): at the center
    slopes: np.ndarray  # (class, cell, 2)

    def maximize(self, slopes: np.ndarray) -> np.ndarray:
        """Return the (class, cell, trial) greatest term − slopes · cells, for (class, trial, 2) `slopes`."""
        excess = self.values[..., None] - self.centers @ slopes.transpose(0, 2, 1)
        for axis in range(2):
            excess += (
                np.abs(self.slopes[..., axis, None] - slopes[:, None, :, axis]) * self.radii[..., axis, None]
            )
        return excess


class ClassCover:
    def __init__(self, candidates: Candidates, subgraph: Subgraph, monitor: RunMonitor) -> None:
        self._candidates, self._monitor, self._objective = candidates, monitor, candidates.objective
        objective, metrics = self._objective, self._objective.metrics
        self._columns = np.stack(metrics.get_cells(np.arange(len(metrics.ranges))), axis=1)
        self._goals = [_Goal(objective.rank_by, 1, objective.leaf_penalty, None)]
        for name, interval in objective.intervals.items():
            if metrics.get_kind(name) == "cells":
                bounds = zip(interval, (1, -1), strict=True)
                self._goals += [
                    _Goal(name, sign, 0.0, sign * bound) for bound, sign in bounds if np.isfinite(bound)
                ]
        self._limits = create_limit_constraints(objective)
        ranges = metrics.ranges[self._columns]
        root = _Box(np.zeros_like(ranges), ranges, subgraph, [None] * len(self._goals))
        self._order = itertools.count()
        self._heap = [(-math.inf, next(self._order), root)]  # by the negated bound on the score

    @property
    def score_bound(self) -> float:
        """No tree of a remaining box scores higher."""
        return -self._heap[0][0] if self._heap else -math.inf

    def search(self) -> None:
        """Add every tree that meets the cutoff to the candidates."""
        while (
            self._heap and self.score_bound >= min(self._candidates.cutoff.score, MAX_THRESHOLD) - TOLERANCE
        ):
            bound, parts = self._search_box(self._heap[0][2], self.score_bound)
            heapq.heappop(self._heap)
            for part in parts:
                heapq.heappush(self._heap, (-bound, next(self._order), part))

    def _search_box(self, box: _Box, bound: float) -> tuple[float, list[_Box]]:
        """Return a bound on the scores in `box`, and its halves unless it was searched to the end."""
        candidates, last_slack = self._candidates, math.inf
        constraints: list[LinearConstraint] = []
        gaps = box.high - box.low
        for round_index in range(MAX_ROUNDS):
            constraints, slack = [], math.inf
            for index, goal in enumerate(self._goals):
                threshold = candidates.cutoff.score if goal.threshold is None else goal.threshold
                threshold = min(threshold, MAX_THRESHOLD)
                box, constraint, goal_bound, goal_gaps = self._tighten(box, index, threshold)
                if goal_bound < threshold - TOLERANCE:
                    return bound, []
                constraints.append(constraint)
                bound = min(bound, goal_bound) if index == 0 else bound
                if goal_bound - threshold < slack:
                    slack, gaps = goal_bound - threshold, goal_gaps
            constraints += self._limits
            is_stalled = not slack < REQUIRED_SHRINKAGE * last_slack
            if round_index == 0 or is_stalled:  # better trees raise the cutoff
                cutoff = candidates.cutoff
                if candidates.query.top < math.inf and candidates.add_region(
                    box.subgraph, constraints, self._monitor, FIRST_BEAM_WIDTH
                ):
                    return bound, []
                if is_stalled and not candidates.cutoff.score > cutoff.score + slack / 8:
                    break
            last_slack = slack
        class_index, axis = np.unravel_index(gaps.argmax(), gaps.shape)
        is_tiny = (box.high - box.low)[class_index, axis] < 1e-7 * self._objective.metrics.ranges.max()
        max_steps = math.inf if is_tiny or slack == math.inf else ENUMERATION_STEPS
        if candidates.try_region(box.subgraph, constraints, self._monitor, max_steps):
            return bound, []
        low, high = box.low.copy(), box.high.copy()
        low[class_index, axis] = high[class_index, axis] = (box.low + box.high)[class_index, axis] / 2
        return bound, [box._replace(low=low), box._replace(high=high)]

    def _tighten(
        self, box: _Box, goal_index: int, threshold: float
    ) -> tuple[_Box, LinearConstraint, float, np.ndarray]:
        """Shrink `box` to the trees that may meet a goal.

        Returns it with their constraint, a bound on the goal's value, and how much each side loosens that.
        """
        goal, objective = self._goals[goal_index], self._objective
        self._monitor.spend(STEPS_PER_ROUND * len(box.low))
        oracle, planes = HullOracle(box.subgraph, objective, self._monitor), self._fit_planes(box, goal)
        widths = np.maximum(box.high - box.low, 1e-9)
        base, constant = self._get_linear_part(goal)

        def maximize_trees(slopes: np.ndarray) -> np.ndarray:
            directions = np.tile(base, (len(slopes), 1))
            directions[:, self._columns] -= slopes
            return constant - oracle.minimize(directions, with_points=False)[0]

        trials = self._propose_slopes(box, goal, box.slopes[goal_index])
        bounds = maximize_trees(trials) + planes.maximize(trials.transpose(1, 0, 2)).max(axis=1).sum(axis=0)
        slopes, bound = trials[bounds.argmin()], bounds.min()
        is_live = np.ones(planes.values.shape, bool)
        if threshold - TOLERANCE <= bound < math.inf and threshold > -math.inf:
            normals = slopes / np.maximum(np.abs(slopes * widths).sum(axis=1, keepdims=True), 1e-300)
            tilts = np.concatenate([TILTS / widths[:, None], NORMAL_TILTS * normals[:, None]], axis=1)
            tilts *= bound - threshold + TOLERANCE
            trials = np.tile(slopes, (*tilts.shape[:2], 1, 1))
            classes = np.arange(len(slopes))
            trials[classes, :, classes] += tilts
            tree_bounds = maximize_trees(trials.reshape(-1, *slopes.shape)).reshape(tilts.shape[:2])
            cell_bounds = planes.maximize(slopes[:, None] + tilts) + tree_bounds[:, None]
            excess, tightest = planes.maximize(slopes[:, None])[..., 0], cell_bounds.min(axis=2)
            for _ in range(3):
                offsets = np.where(is_live, excess, -np.inf).max(axis=1)
                is_live &= tightest + (offsets.sum() - offsets)[:, None] >= threshold - TOLERANCE
                if not is_live.any(axis=1).all():
                    return box, LinearConstraint(base[:-1]), -math.inf, widths
            # Move each class's slopes towards the tilt that gives the least bound.
            best_tilts = tilts[
                classes, np.where(is_live[..., None], cell_bounds, -np.inf).max(axis=1).argmin(axis=1)
            ]
            singles = np.eye(len(slopes))[:MAX_SINGLE_MOVES, :, None] * best_tilts
            trials = slopes + np.concatenate(
                [np.array([0, 0.25, 0.5, 1])[:, None, None] * best_tilts, singles]
            )
            offsets = np.where(is_live[..., None], planes.maximize(trials.transpose(1, 0, 2)), -np.inf).max(
                axis=1
            )
            bounds = maximize_trees(trials) + offsets.sum(axis=0)
            slopes, bound = trials[bounds.argmin()], bounds.min()
        excess = np.where(is_live, planes.maximize(slopes[:, None])[..., 0], np.nan)
        offsets = np.nanmax(excess, axis=1)
        coefficients = base.copy()
        coefficients[self._columns] -= slopes
        with np.errstate(invalid="ignore"):
            form = np.append(coefficients[:-1], threshold - TOLERANCE - constant - offsets.sum())
            gaps = np.nan_to_num(offsets - np.nanmin(excess, axis=1), nan=1.0)[:, None]
        constraint = LinearConstraint.from_form(
            objective, np.nan_to_num(form, nan=-np.inf, neginf=-np.inf), coefficients[-1]
        )
        low = np.where(is_live[..., None], planes.centers - planes.radii, np.inf).min(axis=1).clip(box.low)
        high = (
            np.where(is_live[..., None], planes.centers + planes.radii, -np.inf)
            .max(axis=1)
            .clip(max=box.high)
        )
        subgraph = (
            box.subgraph.restrict(constraint.create_loss(objective), constraint.limit)
            if bound >= threshold - TOLERANCE
            else box.subgraph
        )
        all_slopes = [*box.slopes[:goal_index], slopes, *box.slopes[goal_index + 1 :]]
        sides = (high - low) + 1e-300
        return (
            _Box(low, high, subgraph, all_slopes),
            constraint,
            float(bound),
            gaps * (sides == sides.max(axis=1, keepdims=True)) * (sides > 1e-6),
        )

    def _get_linear_part(self, goal: _Goal) -> tuple[np.ndarray, float]:
        """Return the direction and constant of the goal's value without its class terms."""
        metrics = self._objective.metrics
        ratio = metrics.get_ratio(goal.name, as_score=True)
        form = np.zeros(len(metrics.ranges) + 1) if ratio is None else ratio[0] / ratio[1][-1]
        return np.append(-form[:-1], goal.leaf_penalty), float(form[-1])

    def _propose_slopes(self, box: _Box, goal: _Goal, previous: np.ndarray | None) -> np.ndarray:
        """Return (trial, class, 2) slopes: `previous`, and gradients at the center and the best tree."""
        metrics, best = self._objective.metrics, self._candidates.best_statistics
        center = np.zeros(len(metrics.ranges))
        center[self._columns] = (box.low + box.high) / 2

        def evaluate_goal(points: np.ndarray) -> np.ndarray:
            return goal.sign * metrics.compute_value(goal.name, points, as_score=goal.threshold is None)

        points = [center] if best is None else [center, best]
        trials = [compute_gradient(evaluate_goal, point, metrics.ranges)[self._columns] for point in points]
        return np.array(trials if previous is None else [previous, *trials])

    def _fit_planes(self, box: _Box, goal: _Goal) -> _Planes:
        metrics = self._objective.metrics
        radii = ((box.high - box.low) / (2 * GRID_SIZE))[:, None]
        centers = box.low[:, None] + (2 * _GRID + 1) * radii
        values, slopes = np.zeros(centers.shape[:2]), np.zeros(centers.shape)
        if metrics.get_kind(goal.name) != "cells":
            return _Planes(centers, radii, values, slopes)
        low, high = np.zeros((2, centers.shape[1], len(metrics.ranges)))
        low[:, self._columns] = box.low + (2 * _GRID[:, None]) * radii[:, 0]  # exact at the box's own corner
        high[:, self._columns] = box.high - 2 * (GRID_SIZE - 1 - _GRID[:, None]) * radii[:, 0]
        values = (
            goal.sign
            * metrics.compute_table_bounds(goal.name, low, high, goal.sign, as_score=goal.threshold is None).T
        )
        if (ratios := metrics.get_class_ratios(goal.name)) is not None:
            # N / D differs from its tangent at the center by (f − f₀)(D₀ − D) / D₀.
            numerators, denominators = (centers @ form[:, :2, None] + form[:, 2:, None] for form in ratios)
            spreads = radii @ np.abs(ratios[1][:, :2, None])
            with np.errstate(all="ignore"):
                center_values = goal.sign * numerators / denominators
                gradients = (
                    goal.sign * ratios[0][:, None, :2] - center_values * ratios[1][:, None, :2]
                ) / denominators
                rises = (np.abs(gradients) * radii).sum(axis=2, keepdims=True)
                tangent_values = (center_values + rises * spreads / (denominators - spreads))[..., 0]
            is_tighter = (denominators > 2 * spreads)[..., 0]
            values, slopes = (
                np.where(is_tighter, tangent_values, values),
                np.where(is_tighter[..., None], gradients, 0),
            )
        weights = metrics.average_weights[:, None]
        values = np.where(weights > 0, values.clip(-1e30, 1e30), 0) * weights
        return _Planes(centers, radii, values, slopes * weights[..., None])
