"""An additive loss: a tree's loss is the sum of its leaves' losses, each a function of class counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Loss:
    """A linear combination of label costs, the Brier score, log loss and a constant per leaf.

    With w = counts × `class_weights` and W = Σw, the loss of a leaf is
    counts · costs[:, label] + brier × (W − Σw² / W) + log_loss × (W ln W − Σ w ln w) + leaf_penalty.
    """

    costs: np.ndarray  # (class, label) float64: the loss per unit of row weight, of any sign
    leaf_penalty: float = 0.0
    free_labels: bool = False  # a leaf takes its cheapest label instead of the node's predicted class
    brier: float = 0.0
    log_loss: float = 0.0
    class_weights: np.ndarray | None = None  # (class,) float64, for `brier` and `log_loss`; None is all ones

    @property
    def supports_pruning(self) -> bool:
        """Whether `compute_split_bounds` is finite."""
        return min(self.leaf_penalty, self.brier, self.log_loss) >= 0

    def compute_leaf_losses(self, counts: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return the (leaf,) float64 losses for (leaf, class) float64 `counts` and (leaf,) `predicted`."""
        # einsum, unlike a matrix product, starts no BLAS threads.
        if self.free_labels:
            losses = np.einsum("ij,jk->ki", counts, self.costs).min(axis=0)
        else:
            losses = np.einsum("ij,ij->i", counts, self.costs.T.take(predicted, axis=0))
        if self.brier or self.log_loss:
            weights = counts if self.class_weights is None else counts * self.class_weights
            totals = np.einsum("ij->i", weights)[:, None]
            shares = np.divide(weights, totals, out=np.ones_like(weights), where=weights > 0)
            if self.brier:
                losses += self.brier * np.einsum("ij,ij->i", weights, 1 - shares)
            if self.log_loss:
                losses -= self.log_loss * np.einsum("ij,ij->i", weights, np.log(shares))
        return losses + self.leaf_penalty

    def compute_split_bounds(self, counts: np.ndarray) -> np.ndarray:
        """Return (node,) float64 lower bounds on the loss of any subtree that splits the node.

        `counts` is (node, class) float64. The bound gives every row its cheapest label, in two leaves.
        """
        if not self.supports_pruning:
            return np.full(len(counts), -np.inf)
        if (min_costs := self._min_costs) is None:
            return np.full(len(counts), 2 * self.leaf_penalty)
        return np.einsum("ij,j->i", counts, min_costs) + 2 * self.leaf_penalty

    @cached_property
    def _min_costs(self) -> np.ndarray | None:
        """Each class's lowest cost, (class,) float64, or None if all are 0."""
        min_costs = self.costs.min(axis=1)
        return min_costs if min_costs.any() else None
