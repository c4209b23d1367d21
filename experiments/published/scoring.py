"""How the 2007 experiments scored and counted trees. This file also works with `etree mine --plugin`."""

import math

import numpy as np

import etree
from etree.trees.tree import Tree


@etree.tree_score
def f_2007(tree: Tree) -> float:
    """Return 2a / (2a + b + c) of a four-fold table that adds the rows of each unpredicted class to a."""
    class_totals, predicted = tree.counts[0], tree.predicted[tree.is_leaf]
    is_unpredicted = np.ones(len(class_totals), bool)
    is_unpredicted[predicted] = False
    if is_unpredicted[0] and _has_empty_category(tree):  # It was a leaf of the first class.
        is_unpredicted[0] = False
    row_count, correct_count = class_totals.sum(), tree.counts[tree.is_leaf, predicted].sum()
    a = correct_count + class_totals[is_unpredicted].sum()
    b = row_count - correct_count
    c = (row_count - class_totals[is_unpredicted]).sum()
    return float(2 * a / (2 * a + b + c))


def _has_empty_category(tree: Tree) -> bool:
    return any(node.attribute and len(node.children) < node.attribute.size for node in tree.nodes())


def count_step_orders(tree: Tree) -> int:
    """Return the number of orders in which the steps of `branching: siblings` build `tree`.

    A step splits the children of one node, after the step that split that node. The steps so form a tree,
    whose orders number k! over the product of its subtrees' sizes.
    """
    parents, split_indices = tree.node_records["parent"].tolist(), np.flatnonzero(~tree.is_leaf).tolist()
    subtree_sizes = dict.fromkeys(
        sorted({parents[node_index] for node_index in split_indices[1:]}, reverse=True), 1
    )
    for step in subtree_sizes:
        if step:
            subtree_sizes[parents[step]] += subtree_sizes[step]
    return math.factorial(len(subtree_sizes)) // math.prod(subtree_sizes.values())
