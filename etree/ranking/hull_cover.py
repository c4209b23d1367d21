"""Where the best trees can lie, for a score of a few statistics such as one class's cells a and b.

The space of statistics is cut into boxes. A metric's declared properties bound its value in a box, and each
face of the trees' convex hull bounds the leaves that a tree needs to get there. Boxes that cannot reach the
cutoff are set aside, the others are split, and new faces are sought next to them. What remains lies close
to a few faces, where the trees are few enough to enumerate.
"""

import math

import numpy as np

from etree.ranking.box_cover import LOSS_TOLERANCE, BoxCover, Boxes
from etree.ranking.candidates import Cutoff
from etree.ranking.hull import DIRECTIONS_PER_PASS, HullOracle
from etree.ranking.linear_bounds import LinearConstraint, create_limit_constraints, create_tangent_loss
from etree.ranking.objective import Objective, TreeStatistics
from etree.ranking.statistic_space import StatisticSpace

MIN_BOX_COUNT, MAX_BOX_COUNT = 128, 8192
MAX_BOX_ERROR = 0.15  # the fraction by which the size of the boxes may widen the slack
FIRST_MARGIN = 2e-4  # relative: the first trial lies this far below the bound on the score
MAX_ROUNDS = 48
MAX_DIRECTION_COUNT = 1024
STEPS_PER_BOX = 40
TRIAL_SCALES = np.repeat(4.0 ** np.arange(-5, 2), 24)[:, None]  # of the random changes to a direction
REQUIRED_GAIN = 0.25  # the fraction of a box's slack that a new direction must be expected to remove
MIN_CUT_DEPTH = 0.01  # or how far it must be expected to cut off the most promising box
REGION_SLACK_FACTOR = 1.25  # a wider region costs more to enumerate, and a narrower one adds more regions
EXTRA_DIRECTION_COUNT = 3  # constraints of a region besides its primary one and its sides


class HullCover:
    """A BoxCover of the trees in a subgraph, with cuts from their convex hull."""

    def __init__(self, oracle: HullOracle, objective: Objective) -> None:
        self.oracle, self.objective, self.space = oracle, objective, StatisticSpace(objective)
        self._columns = np.append(self.space.columns, -1)
        self._rng = np.random.default_rng(0)
        self._signs = np.append(-self.space.get_slopes()[self.space.columns], 1)
        self.points = np.empty((0, len(objective.metrics.ranges) + 1))
        self.best_score = -np.inf  # of the points that meet the limits; such a tree may be idle
        leaf_axis = np.eye(len(objective.metrics.ranges) + 1)[-1:]
        max_leaf_count = min(
            -oracle.minimize(-leaf_axis, with_points=False)[0][0], objective.max_leaves or np.inf
        )
        counts, weights = oracle.subgraph.graph.counts, objective.metrics.class_weights
        self.is_integral = objective.metrics.offsets.keys() <= {"cells", "errors"} and all(
            (array == np.rint(array)).all() for array in (counts, weights)
        )
        self.boxes = BoxCover(self.space, max_leaf_count, self.is_integral)
        axes = np.diag(np.append(1 / self.space.ranges, 1))
        self._side_count = 2 * len(axes) - 1
        mixed = np.where(self._signs, self._signs, 1) * axes.diagonal()
        seeds = [np.append(mixed[:-1], 10.0**-power) for power in range(1, 5)]
        self.add_directions(np.array([*axes, *-axes[:-1], *seeds, self.get_tangent(None)]))

    def get_tangent(self, statistics: np.ndarray | None) -> np.ndarray:
        """Return the direction that agrees with the score near `statistics`."""
        loss = create_tangent_loss(self.objective, statistics)
        return np.append(self.space.project(loss.coefficients), loss.leaf_coefficient)

    def add_directions(self, directions: np.ndarray) -> None:
        norms = np.abs(directions[:, :-1]) @ self.space.ranges + directions[:, -1]
        directions = directions / np.maximum(norms, 1e-300)[:, None]
        full_directions = np.zeros((len(directions), self.points.shape[1]))
        full_directions[:, self._columns] = directions
        minima, points = self.oracle.minimize(full_directions)
        self.points = np.concatenate([self.points, points])
        self.boxes.add_cuts(directions, minima)
        trees = TreeStatistics(points[:, :-1], points[:, -1], np.full(len(points), -1))
        scores = self.objective.compute_scores(trees)[self.objective.check_constraints(trees)]
        self.best_score = max(self.best_score, scores[np.isfinite(scores)].max(initial=-np.inf))

    def refine(self, cutoff: Cutoff | None) -> None:
        """Narrow the live boxes for `cutoff` or, if it is None, for the best point of the hull."""
        boxes = self.boxes
        for _ in range(MAX_ROUNDS):
            if (new_cutoff := cutoff or Cutoff(self.best_score)) != boxes.cutoff:
                boxes.set_cutoff(new_cutoff)
            if not len(boxes.live):
                return
            tolerance = max(FIRST_MARGIN * abs(self.best_score), self.objective.leaf_penalty / 2)
            if cutoff is None and boxes.score_bound - self.best_score <= tolerance < np.inf:
                return
            self.oracle.monitor.spend(STEPS_PER_BOX * len(boxes.live))
            all_slacks = self.compute_slacks(boxes, boxes.live)
            nearest = all_slacks.argmin(axis=1)
            slacks = all_slacks[np.arange(len(nearest)), nearest]
            directions = self._propose_directions(nearest, slacks)
            was_split = boxes.split_boxes(
                boxes.find_large_boxes(MIN_BOX_COUNT) | self._find_wide_boxes(nearest, slacks)
            )
            if len(directions):
                self.add_directions(directions)
            elif not was_split:
                return

    def _find_wide_boxes(self, nearest: np.ndarray, slacks: np.ndarray) -> np.ndarray:
        """Return a mask of the live boxes whose size, and not their position, makes the regions wider.

        `nearest` is each box's best direction, and `slacks` its slack along that.
        """
        cover, live = self.boxes, self.boxes.live
        directions = cover.directions[nearest]
        widths = (np.abs(directions[:, :-1]) * (live.high - live.low)).sum(axis=1) / self._get_norms(
            directions, cover
        )
        # The score and the loss are bounded at opposite corners, so the width counts twice.
        is_wide = slacks > (1 + MAX_BOX_ERROR) * (slacks - 2 * widths).max(initial=0)
        return is_wide & (widths > MAX_BOX_ERROR * slacks / 2) & (len(live) < MAX_BOX_COUNT)

    def compute_slacks(self, cover: BoxCover, boxes: Boxes) -> np.ndarray:
        """Return how far each (box, direction) reaches into the hull, relative to the live region's size."""
        directions = self.boxes.directions
        losses = cover.compute_max_losses(boxes, directions)
        return (losses - self.boxes.minima) / self._get_norms(directions, cover)

    def create_constraint(self, index: int, limit: float = math.inf) -> LinearConstraint:
        coefficients = np.zeros(self.points.shape[1])
        coefficients[self._columns] = self.boxes.directions[index]
        return LinearConstraint(coefficients[:-1], coefficients[-1], limit + LOSS_TOLERANCE)

    def find_regions(self) -> list[list[LinearConstraint]]:
        """Return sets of constraints whose union holds the live boxes."""
        cover, regions = self.boxes, []
        slacks, losses = (
            self.compute_slacks(cover, cover.live),
            cover.compute_max_losses(cover.live, cover.directions),
        )
        min_slack = max(slacks.min(axis=1).max(initial=0), 0) / 8
        sides = [index for index in range(self._side_count) if cover.directions[index] @ self._signs >= 0]
        while len(slacks):
            deepest = slacks.min(axis=1).argmax()
            max_slack = REGION_SLACK_FACTOR * max(slacks[deepest].min(), min_slack) + LOSS_TOLERANCE
            is_covered, min_slack = slacks <= max_slack, 1.3 * min_slack
            # Of the directions that cover the deepest box, take the tightest of those that cover the most.
            box_counts = is_covered.sum(axis=0) * is_covered[deepest]
            primary = int(np.argmax(box_counts - np.where(is_covered, slacks, 0).max(axis=0) / max_slack))
            members = is_covered[:, primary]
            votes = np.bincount(slacks[members].argmin(axis=1))
            extras = [
                index for index in np.argsort(-votes, kind="stable")[:EXTRA_DIRECTION_COUNT] if votes[index]
            ]
            limits = losses[members].max(axis=0)
            constraints = [
                self.create_constraint(index, limits[index])
                for index in dict.fromkeys([primary, *extras, *sides])
            ]
            regions.append(constraints + create_limit_constraints(self.objective))
            slacks, losses = slacks[~members], losses[~members]
        return regions[::-1]  # the cheapest first, as their trees may raise the cutoff

    def _get_norms(self, directions: np.ndarray, cover: BoxCover) -> np.ndarray:
        return np.abs(directions) @ cover.get_extents() + 1e-300

    def _propose_directions(self, nearest: np.ndarray, slacks: np.ndarray) -> np.ndarray:
        """Return directions that the known points do not keep from cutting deeper into some live boxes."""
        cover, rng = self.boxes, self._rng
        if len(cover.minima) >= MAX_DIRECTION_COUNT:
            return cover.directions[:0]
        # The most promising box, and the deepest box below each face.
        order = np.argsort(-slacks, kind="stable")
        deepest = order[np.sort(np.unique(nearest[order], return_index=True)[1])]
        targets = np.array([cover.get_potentials(cover.live).argmax(), *deepest[: DIRECTIONS_PER_PASS - 1]])
        units = 1 / cover.get_extents()
        shape = (len(targets), len(TRIAL_SCALES), len(units))
        bases = cover.directions[nearest[targets], None]
        noise = rng.standard_normal(shape) * TRIAL_SCALES
        offsets = np.where(bases == 0, noise * np.abs(bases / units).max(axis=2, keepdims=True) * units, 0)
        trials = bases * np.exp(noise) + offsets
        trials = np.where(trials * self._signs < 0, 0, trials)
        boxes = cover.live.select(targets)
        corners = np.where(trials[..., :-1] > 0, boxes.high[:, None], boxes.low[:, None])
        losses = (corners * trials[..., :-1]).sum(axis=2) + cover.get_max_leaf_counts(boxes)[
            :, None
        ] * trials[..., -1]
        minima = (
            (trials.reshape(-1, len(units)) @ self.points[:, self._columns].T)
            .min(axis=1)
            .reshape(losses.shape)
        )
        expected = np.where(trials.any(axis=2), (losses - minima) / self._get_norms(trials, cover), np.inf)
        is_useful = slacks[targets] - expected.min(axis=1) > REQUIRED_GAIN * slacks.max() + LOSS_TOLERANCE
        is_useful[0] |= expected[0].min() < -MIN_CUT_DEPTH
        return trials[np.arange(len(targets)), expected.argmin(axis=1)][is_useful]
