"""Boxes of statistics in which a tree may still meet the cutoff."""

from dataclasses import dataclass

import numpy as np

from etree.ranking.candidates import Cutoff
from etree.ranking.objective import SCORE_TOLERANCE
from etree.ranking.statistic_space import StatisticSpace

LOSS_TOLERANCE = 1e-10


@dataclass
class Boxes:
    low: np.ndarray  # (box, coordinate) float64, inclusive
    high: np.ndarray
    score_bounds: np.ndarray  # (box,) float64, before the leaf penalty
    min_leaf_counts: np.ndarray  # (box,) float64

    def __len__(self) -> int:
        return len(self.low)

    def select(self, indices: np.ndarray) -> Boxes:
        return Boxes(
            self.low[indices], self.high[indices], self.score_bounds[indices], self.min_leaf_counts[indices]
        )

    def concatenate(self, other: Boxes) -> Boxes:
        return Boxes(
            *(
                np.concatenate(arrays)
                for arrays in zip(vars(self).values(), vars(other).values(), strict=True)
            )
        )

    def maximize(self, directions: np.ndarray) -> np.ndarray:
        """Return the (box, direction) greatest loss in each box, without the term for the leaves."""
        coefficients = directions[:, :-1].T
        return self.high @ coefficients.clip(min=0) + self.low @ coefficients.clip(max=0)


class BoxCover:
    """Boxes that cover the points of some trees, given cuts that those trees meet: loss ≥ minimum.

    A direction has a coefficient for each coordinate of the space, and one for the leaf count.
    """

    def __init__(self, space: StatisticSpace, max_leaf_count: float, is_integral: bool) -> None:
        self.space, self._penalty = space, space.objective.leaf_penalty
        self._max_leaf_count, self._is_integral = max_leaf_count, is_integral
        self.directions, self.minima = np.empty((0, len(space.ranges) + 1)), np.empty(0)
        high = np.rint(space.ranges) if is_integral else space.ranges
        self.live = self._create_boxes(np.zeros((1, len(high))), high[None], np.full(1, 2.0))
        self._dormant = self.live.select(np.empty(0, np.intp))
        self.cutoff = Cutoff()

    @property
    def score_bound(self) -> float:
        return float(
            np.concatenate([self.get_potentials(self.live), self.get_potentials(self._dormant)]).max(
                initial=-np.inf
            )
        )

    def get_potentials(self, boxes: Boxes) -> np.ndarray:
        return boxes.score_bounds - self._penalty * boxes.min_leaf_counts

    def get_max_leaf_counts(self, boxes: Boxes) -> np.ndarray:
        """Return the most leaves with which a tree in each box can meet the cutoff."""
        score, leaf_count = self.cutoff
        if score == -np.inf:
            return np.full(len(boxes), self._max_leaf_count)
        bounds, tolerance = (
            boxes.score_bounds,
            SCORE_TOLERANCE + 1e-10 * (abs(score) if score < np.inf else 0),
        )
        if self._penalty and score < np.inf:
            leaf_counts = np.floor((bounds - score + tolerance) / self._penalty)
        else:
            tied_counts = np.where(bounds >= score - tolerance, leaf_count, 0)
            leaf_counts = np.where(bounds > score + SCORE_TOLERANCE, np.inf, tied_counts)
        return np.minimum(leaf_counts, self._max_leaf_count)

    def compute_max_losses(self, boxes: Boxes, directions: np.ndarray) -> np.ndarray:
        """Return the (box, direction) greatest loss of a tree that meets the cutoff."""
        return boxes.maximize(directions) + self.get_max_leaf_counts(boxes)[:, None] * directions[:, -1]

    def get_extents(self) -> np.ndarray:
        """Return the size of the live region along each coordinate, and the most leaves in it."""
        live, ranges = self.live, self.space.ranges
        sides = live.high.max(axis=0, initial=0) - live.low.min(axis=0, initial=np.inf)
        sides = np.maximum(sides, 0) + np.maximum(self._is_integral, 1e-4 * ranges)
        return np.append(sides, self.get_max_leaf_counts(live).max(initial=2))

    def set_cutoff(self, cutoff: Cutoff) -> None:
        self.cutoff, boxes = cutoff, self.live.concatenate(self._dormant)
        is_live = boxes.min_leaf_counts <= self.get_max_leaf_counts(boxes)
        self._dormant = boxes.select(~is_live)
        self._apply_cuts(boxes.select(is_live))

    def add_cuts(self, directions: np.ndarray, minima: np.ndarray) -> None:
        self.directions, self.minima = (
            np.concatenate([self.directions, directions]),
            np.append(self.minima, minima),
        )
        self._apply_cuts(self.live, len(minima))

    def find_large_boxes(self, box_count: int) -> np.ndarray:
        """Return a mask of the live boxes with more than 1 / `box_count` of their total volume."""
        volumes = ((self.live.high - self.live.low + self._is_integral) / self.space.ranges).prod(axis=1)
        return volumes * box_count > volumes.sum()

    def split_boxes(self, is_large: np.ndarray) -> bool:
        """Halve the marked live boxes along their longest sides, and return whether any could be."""
        ranges, live = self.space.ranges, self.live
        is_large = is_large & (live.high > live.low + (0 if self._is_integral else 1e-10 * ranges)).any(
            axis=1
        )
        if not is_large.any():
            return False
        low, high, leaf_counts = live.low[is_large], live.high[is_large], live.min_leaf_counts[is_large]
        for _ in range(4 if len(low) < 32 else 2):
            rows, widths = np.arange(len(low)), high - low
            axes = np.where(widths > 0, (widths + self._is_integral) / ranges, 0).argmax(axis=1)
            middles = low[rows, axes] + widths[rows, axes] / 2
            middles, is_split = np.floor(middles) if self._is_integral else middles, widths[rows, axes] > 0
            upper_low, lower_high = low.copy(), high.copy()
            upper_low[rows, axes], lower_high[rows, axes] = middles + self._is_integral, middles
            low, high = (
                np.concatenate([low, upper_low[is_split]]),
                np.concatenate([lower_high, high[is_split]]),
            )
            leaf_counts = np.concatenate([leaf_counts, leaf_counts[is_split]])
        self._apply_cuts(self._create_boxes(low, high, leaf_counts))
        self.live = live.select(~is_large).concatenate(self.live)
        return True

    def _create_boxes(self, low: np.ndarray, high: np.ndarray, min_leaf_counts: np.ndarray) -> Boxes:
        boxes = Boxes(low, high, self.space.bound_scores(low, high), min_leaf_counts)
        return boxes.select(~np.isnan(boxes.score_bounds))

    def _apply_cuts(self, boxes: Boxes, cut_count: int = 0) -> None:
        """Make `boxes` live, but for those that the last `cut_count` cuts exclude. 0 means all cuts."""
        directions, minima = self.directions[-cut_count:], self.minima[-cut_count:]
        deficits = minima - LOSS_TOLERANCE - boxes.maximize(directions)
        leaf_counts = (deficits / np.maximum(directions[:, -1], 1e-100)).max(axis=1, initial=0)
        boxes.min_leaf_counts = np.maximum(boxes.min_leaf_counts, np.ceil(leaf_counts))
        is_live = boxes.min_leaf_counts <= self.get_max_leaf_counts(boxes)
        is_dormant = ~is_live & (boxes.min_leaf_counts <= self._max_leaf_count)
        self.live, self._dormant = boxes.select(is_live), self._dormant.concatenate(boxes.select(is_dormant))
