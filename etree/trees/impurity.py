"""Node impurities and impurity-based attribute importances."""

import numpy as np

from etree.trees.tree import Tree, compute_class_probabilities
from etree.utils.impurity import compute_entropy, compute_gini


def compute_node_risks(tree: Tree, criterion: str) -> np.ndarray:
    """Return float64[node]: impurity times the fraction of all rows. Other criteria use Gini's impurity."""
    probabilities, weights = (
        compute_class_probabilities(tree.counts, tree.classes.weights),
        tree.counts @ tree.classes.weights,
    )
    if criterion in ("info_gain", "gain_ratio"):
        impurity = compute_entropy(probabilities)
    elif criterion == "misclassification":
        impurity = 1 - probabilities.max(axis=1)
    else:
        impurity = compute_gini(probabilities)
    return impurity * weights / weights[0]


def compute_risk_reductions(tree: Tree, risks: np.ndarray) -> np.ndarray:
    """Return float64[node]: the risk that each split removes."""
    child_risks = np.bincount(tree.node_records["parent"][1:], risks[1:], len(risks))
    return np.where(tree.is_leaf, 0, np.maximum(risks - child_risks, 0))


def compute_importances(tree: Tree, criterion: str) -> np.ndarray:
    """Return float64[attribute]: each attribute's fraction of the impurity that the tree removes."""
    is_inner = ~tree.is_leaf
    attributes = tree.graph.splits["attribute"][tree.node_records["split"][is_inner]]
    reductions = compute_risk_reductions(tree, compute_node_risks(tree, criterion))[is_inner]
    return np.bincount(attributes, reductions, len(tree.all_attributes)) / (reductions.sum() or 1.0)
