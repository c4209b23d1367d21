"""The predictions of many trees at once."""

from collections.abc import Sequence

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.trees.encoding import EncodedRows
from etree.trees.packed_trees import PackedTrees
from etree.trees.paths import PathGraph, compute_path_keys, unpack_rows
from etree.trees.prediction import Predictor
from etree.trees.tree import Tree

_MAX_GATHERED_WORDS = 1 << 20
_MAX_UNFOLDING_RATIO = 4  # edges of the unfolded graph per tree node


def predict_trees(
    trees: Sequence[Tree], rows: EncodedRows, packed_trees: PackedTrees | None = None
) -> np.ndarray:
    """Return the class codes as uint[tree, row]. `packed_trees` are `trees`, if they are already packed."""
    codes = np.zeros((len(trees), len(rows)), np.min_scalar_type(len(trees[0].classes) - 1))
    packed_trees = packed_trees or PackedTrees.from_trees(trees)
    max_edges = _MAX_UNFOLDING_RATIO * len(packed_trees.node_records)
    if rows.degrees or (paths := PathGraph.unfold(packed_trees.graph, max_edges=max_edges)) is None:
        for tree_codes, tree in zip(codes, trees, strict=True):
            tree_codes[:] = Predictor(tree).predict_codes(rows)
    else:
        _predict_with_masks(packed_trees, paths, trees[0].all_attributes, rows, codes)
    return codes


def locate_records(trees: PackedTrees, paths: PathGraph) -> np.ndarray:
    """Return intp[record]: the node of each record in `paths`, which unfolds the graph of `trees`."""
    keys, key_order = (
        compute_path_keys(trees.graph, trees.node_records, trees.parents),
        np.argsort(paths.keys),
    )
    return key_order[np.searchsorted(paths.keys[key_order], keys)]


def _predict_with_masks(
    trees: PackedTrees,
    paths: PathGraph,
    attributes: Sequence[Attribute],
    rows: EncodedRows,
    codes: np.ndarray,
) -> None:
    """Fill `codes` bit by bit. A node flips the bits in which its class differs from its parent's."""
    records, sizes = trees.node_records, np.diff(trees.offsets)
    tree_indices, nodes, predicted = (
        np.arange(len(sizes)).repeat(sizes),
        locate_records(trees, paths),
        trees.predicted,
    )
    flips = predicted ^ np.where(records["depth"] > 0, predicted[trees.parents], 0)
    for row_slice, masks in paths.iterate_node_masks(attributes, rows):
        step = max(_MAX_GATHERED_WORDS // masks.shape[1], 1)
        for bit in range(int(predicted.max()).bit_length()):
            plane, flipping = (
                np.zeros((len(sizes), masks.shape[1]), np.uint64),
                np.flatnonzero(flips >> bit & 1),
            )
            for start in range(0, len(flipping), step):
                batch = flipping[start : start + step]
                batch_trees, offsets = np.unique(tree_indices[batch], return_index=True)
                plane[batch_trees] ^= np.bitwise_xor.reduceat(masks[nodes[batch]], offsets)
            bits = unpack_rows(plane, row_slice.stop - row_slice.start).astype(codes.dtype, copy=False)
            codes[:, row_slice] |= bits * (1 << bit) if bit else bits
