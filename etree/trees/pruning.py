"""Pruning: each method assigns a cost to a leaf, and the subtree of minimum cost is kept."""

import heapq
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from etree.trees.encoding import EncodedRows
from etree.trees.graph import LEAF, NO_LABEL
from etree.trees.impurity import compute_node_risks, compute_risk_reductions
from etree.trees.metrics import get_cost_matrix
from etree.trees.prediction import Predictor
from etree.trees.tree import Tree, compute_class_probabilities

_COST_TOLERANCE = 1e-12  # relative; a tie is resolved to the leaf
_C45_MARGIN = 0.1  # errors by which a subtree must beat its leaf


class PruningPath(NamedTuple):
    """One entry for each step of weakest-link pruning, from the whole tree to its root."""

    alphas: np.ndarray
    impurities: np.ndarray  # summed over the leaves
    leaves: np.ndarray


def prune_by_cost_complexity(tree: Tree, criterion: str, alpha: float) -> Tree:
    """Return the smallest subtree that minimizes impurity + `alpha` × leaves."""
    return _find_min_cost_subtree(tree, compute_node_risks(tree, criterion) + alpha)


def prune_by_reduced_error(tree: Tree, rows: EncodedRows, target: np.ndarray, weights: np.ndarray) -> Tree:
    """Return the smallest subtree of minimum loss on held-out `rows`. `target` and `weights` are [row]."""
    final_counts = np.zeros(tree.counts.shape)
    for row_indices, node_indices, degrees in Predictor(tree).iterate_row_fractions(rows):
        np.add.at(final_counts, (node_indices, target[row_indices]), degrees * weights[row_indices])
    node_counts = final_counts.copy()
    for level in _group_nodes_by_depth(tree)[:0:-1]:
        np.add.at(node_counts, tree.node_records["parent"][level], node_counts[level])
    losses = get_cost_matrix(tree.classes).T[tree.predicted] * tree.classes.weights
    return _find_min_cost_subtree(
        tree, (node_counts * losses).sum(axis=1), (final_counts * losses).sum(axis=1)
    )


def prune_pessimistically(tree: Tree, confidence: float) -> Tree:
    """C4.5's subtree replacement: a leaf's errors are taken at their upper confidence limit."""
    classes, losses = tree.classes, get_cost_matrix(tree.classes)
    losses = (losses - losses.min()) / (np.ptp(losses) or 1)
    rates = (compute_class_probabilities(tree.counts, classes.weights) * losses.T[tree.predicted]).sum(axis=1)
    row_counts = tree.counts @ classes.weights * (tree.counts[0].sum() / (tree.counts[0] @ classes.weights))
    return _find_min_cost_subtree(
        tree, compute_pessimistic_errors(row_counts, rates * row_counts, confidence), margin=_C45_MARGIN
    )


def compute_pessimistic_errors(row_counts: np.ndarray, errors: np.ndarray, confidence: float) -> np.ndarray:
    """Return the upper confidence limit of `errors` in `row_counts`, elementwise.

    It is exact for no error, a normal approximation from one error on, and linear between them.
    All arrays are float64 (nodes,).
    """
    row_counts, z = np.maximum(row_counts, 1e-100), max(-NormalDist().inv_cdf(confidence), 0.0)
    corrected_errors = np.minimum(np.maximum(errors, 1) + 0.5, row_counts)
    upper = (
        row_counts
        * (
            corrected_errors
            + z * z / 2
            + z * np.sqrt(corrected_errors * (1 - corrected_errors / row_counts) + z * z / 4)
        )
        / (row_counts + z * z)
    )
    zero_error_limit = row_counts * (1 - confidence ** (1 / row_counts))
    return zero_error_limit + np.minimum(errors, 1) * (upper - zero_error_limit)


def collapse_idle_splits(tree: Tree) -> Tree:
    """Replace each subtree whose leaves all predict one class by a leaf."""
    min_labels = np.where(tree.is_leaf, tree.predicted, len(tree.classes))
    max_labels = np.where(tree.is_leaf, tree.predicted, -1)
    for level in _group_nodes_by_depth(tree)[:0:-1]:
        np.minimum.at(min_labels, tree.node_records["parent"][level], min_labels[level])
        np.maximum.at(max_labels, tree.node_records["parent"][level], max_labels[level])
    is_uniform, records = min_labels == max_labels, tree.node_records.copy()
    if (records["label"] != NO_LABEL).any():
        records["label"][is_uniform] = min_labels[is_uniform]
    return _collapse_nodes(replace(tree, node_records=records), is_uniform)


def compute_cost_complexity_path(tree: Tree, criterion: str) -> PruningPath:
    """Return the weakest-link path. Bottom-up, each subtree keeps a max-heap of its steps by alpha."""
    risk = compute_node_risks(tree, criterion)
    gains = compute_risk_reductions(tree, risk).tolist()
    heaps: dict[int, list[tuple[float, float, int]]] = {}  # −alpha, impurity added, leaves removed
    for node_index in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        *smaller_heaps, heap = sorted((heaps.pop(child, []) for child in tree.children[node_index]), key=len)
        for steps in smaller_heaps:
            for step in steps:
                heapq.heappush(heap, step)
        added_impurity, removed_leaves = gains[node_index], len(smaller_heaps)
        while (
            heap and removed_leaves and -heap[0][0] * removed_leaves >= added_impurity * (1 - _COST_TOLERANCE)
        ):  # that step is pruned with this node
            _, step_impurity, step_leaves = heapq.heappop(heap)
            added_impurity, removed_leaves = added_impurity + step_impurity, removed_leaves + step_leaves
        if removed_leaves:
            heapq.heappush(heap, (-added_impurity / removed_leaves, added_impurity, removed_leaves))
        heaps[node_index] = heap
    alphas, impurity_steps, leaf_steps = np.array([(0.0, 0.0, 0), *sorted(heaps.get(0, []), reverse=True)]).T
    leaves = tree.leaves - leaf_steps.cumsum().astype(int)
    return PruningPath(np.abs(alphas), risk[tree.is_leaf].sum() + impurity_steps.cumsum(), leaves)


def _group_nodes_by_depth(tree: Tree) -> list[np.ndarray]:
    """Return the node indices of each depth.

    Each array is intp (nodes at that depth,).
    """
    depths = tree.node_records["depth"]
    return np.split(np.argsort(depths, kind="stable"), np.bincount(depths).cumsum()[:-1])


def _find_min_cost_subtree(
    tree: Tree, leaf_costs: np.ndarray, split_costs: np.ndarray | None = None, margin: float = 0
) -> Tree:
    """Both cost arrays are float64[node]. `split_costs` excludes the costs of a node's children."""
    cost = np.zeros(len(leaf_costs)) if split_costs is None else split_costs.copy()
    is_leaf = tree.is_leaf.copy()
    for level in _group_nodes_by_depth(tree)[::-1]:
        is_leaf[level] |= leaf_costs[level] <= cost[level] + margin + _COST_TOLERANCE * np.abs(cost[level])
        cost[level] = np.where(is_leaf[level], leaf_costs[level], cost[level])
        if level[0]:
            np.add.at(cost, tree.node_records["parent"][level], cost[level])
    return _collapse_nodes(tree, is_leaf)


def _collapse_nodes(tree: Tree, is_leaf: np.ndarray) -> Tree:
    """Return the tree with a leaf wherever `is_leaf`, bool[node], is set."""
    is_kept, parents = np.ones(len(is_leaf), bool), tree.node_records["parent"]
    for level in _group_nodes_by_depth(tree)[1:]:
        is_kept[level] = is_kept[parents[level]] & ~is_leaf[parents[level]]
    records = tree.node_records[is_kept]
    records["split"][is_leaf[is_kept]] = LEAF
    records["parent"][1:] = (np.cumsum(is_kept) - 1)[records["parent"][1:]]
    return replace(tree, node_records=records)
