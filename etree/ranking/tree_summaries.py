"""Kernels that reduce whole trees to their statistics, flags and hashes."""

import numpy as np

from etree.ranking.objective import FULL_DEPTH, HAS_SPLIT
from etree.search.node_keys import hash_condition
from etree.trees.graph import LEAF, NO_EDGE, NO_LABEL, Graph
from etree.utils.intrinsics import mix_bits
from etree.utils.jit import Integer, define_record, inlined, scalar_kernel
from etree.utils.limits import MAX_DEPTH

# `key` and `check` are a 128-bit hash: a sum over the leaves, by their paths and labels.
TREE_SUMMARY_DTYPE = define_record(
    key=np.uint64, check=np.uint64, flag_bits=np.int64, leaf_count=np.int32, root=np.int32
)


def create_path_stack() -> np.ndarray:
    """Return scratch space for the hash of the path to each depth."""
    return np.zeros(MAX_DEPTH + 2, np.uint64)


@inlined
def _extend_path(graph: Graph, tree_node: np.record, paths: np.ndarray) -> np.uint64:
    edge_hash = hash_condition(graph.edges[np.uint32(tree_node.edge)], graph.members)
    paths[np.uint32(tree_node.depth)] = path = mix_bits(paths[np.uint32(tree_node.depth - 1)] + edge_hash)
    return path


@inlined
def _hash_leaf(path: np.uint64, label: Integer) -> np.uint64:
    return mix_bits(path + np.uint64(label))


@scalar_kernel
def summarize_trees(
    graph: Graph,
    tree_nodes: np.ndarray,
    ends: np.ndarray,
    leaf_statistics: np.ndarray,
    attribute_bits: np.ndarray,
    full_depth: int,
    paths: np.ndarray,
    statistics: np.ndarray,
    attribute_masks: np.ndarray,
    summaries: np.ndarray,
) -> None:
    """Fill a zeroed row of `statistics`, `attribute_masks` (uint8) and `summaries` for each tree.

    `leaf_statistics` is (node, label, statistic), and `attribute_bits` has each attribute's bit in a mask.
    """
    start = 0
    for tree in range(len(ends)):
        # Sums stay in registers until the tree is done.
        key = check = np.uint64(0)
        flag_bits = leaf_count = root = 0
        mask, sums = attribute_masks[tree], statistics[tree]
        for tree_node in tree_nodes[start + 1 : ends[tree]]:
            edge, path = graph.edges[np.uint32(tree_node.edge)], _extend_path(graph, tree_node, paths)
            flag_bits |= HAS_SPLIT | FULL_DEPTH * (tree_node.depth == full_depth)
            root = edge.attribute if tree_node.depth == 1 else root
            bit, child = attribute_bits[np.uint32(edge.attribute)], np.uint32(edge.child)
            mask[np.uint32(bit >> 3)] |= 1 << (bit & 7)
            if tree_node.split == LEAF:
                predicted = graph.nodes[child].predicted
                label = predicted if tree_node.label == NO_LABEL else tree_node.label
                leaf_key = _hash_leaf(path, label)
                key, check, leaf_count = key + leaf_key, check + mix_bits(leaf_key), leaf_count + 1
                terms = leaf_statistics[child, np.uint32(label != predicted)]
                for column in range(len(sums)):
                    sums[column] += terms[column]
        summary = summaries[tree]
        summary.key, summary.check, summary.flag_bits = key, check, flag_bits
        summary.leaf_count, summary.root = leaf_count, root
        start = ends[tree]


def hash_leaves(graph: Graph, tree_nodes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return what each of `tree_nodes` adds to a tree's key as a leaf with (node, label) `labels`."""
    hashes = np.ascontiguousarray(labels, np.uint64)
    _hash_leaves(graph, tree_nodes, create_path_stack(), hashes)
    return hashes


@scalar_kernel
def _hash_leaves(graph: Graph, tree_nodes: np.ndarray, paths: np.ndarray, labels: np.ndarray) -> None:
    for index in range(len(tree_nodes)):
        if tree_nodes[index].edge != NO_EDGE:
            path = _extend_path(graph, tree_nodes[index], paths)
            for column in range(labels.shape[1]):
                labels[index, column] = _hash_leaf(path, labels[index, column])
