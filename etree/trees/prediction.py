"""Applies a tree to encoded rows.

A tree is flattened to one record per node. A missing value goes to `missing`, a value among the node's sorted
`keys` to that key's target, and any other value `below` or `above` the threshold. A leaf, and a node without
a branch for the value, point to themselves.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from etree.preprocessing.target import Classes
from etree.tables.table import Table
from etree.trees.encoding import EncodedRows, encode_rows
from etree.trees.graph import TIE_TOLERANCE, EdgeTest, concatenate_ranges
from etree.trees.tree import Tree
from etree.utils.jit import define_record, inlined, kernel

_ROW_BLOCK_SIZE = 8  # rows that descend together, so that their memory accesses overlap

FLAT_NODE_DTYPE = define_record(
    threshold=np.float64,
    column=np.int32,  # until `bind_columns`, an index among the tree's used attributes, or −1 in a leaf
    below=np.int32,
    above=np.int32,
    missing=np.int32,
    first_key=np.int32,
    key_count=np.int32,
)


class FlatTree(NamedTuple):
    nodes: np.ndarray  # FLAT_NODE_DTYPE[node]
    keys: np.ndarray  # int32[key]: category codes
    targets: np.ndarray  # int32[key]: the node that each key leads to


def flatten_tree(tree: Tree) -> FlatTree:
    inner_nodes, attributes = np.flatnonzero(~tree.is_leaf), tree.used_attributes
    splits = tree.graph.splits[tree.node_records["split"][inner_nodes]]
    flat_nodes = np.zeros(len(tree.node_records), FLAT_NODE_DTYPE)
    flat_nodes["below"] = flat_nodes["above"] = flat_nodes["missing"] = np.arange(len(flat_nodes))
    flat_nodes["threshold"][inner_nodes] = splits["threshold"]
    flat_nodes["column"] = -1
    column_indices = np.zeros(len(tree.all_attributes), np.int32)
    column_indices[tree.attribute_indices] = np.arange(len(attributes))
    flat_nodes["column"][inner_nodes] = column_indices[splits["attribute"]]

    children, parents = np.arange(1, len(flat_nodes)), tree.node_records["parent"][1:]
    edges = tree.graph.edges[tree.node_records["edge"][1:]]
    tests = edges["test"]
    for field, is_taken in (
        ("missing", edges["missing"]),
        ("below", (tests == EdgeTest.BELOW) | (tests == EdgeTest.OTHER)),
        ("above", (tests == EdgeTest.ABOVE) | (tests == EdgeTest.OTHER)),
    ):
        flat_nodes[field][parents[is_taken]] = children[is_taken]

    key_nodes, keys, targets = _get_category_branches(tree, edges, flat_nodes["column"][parents])
    flat_nodes["key_count"] = np.bincount(key_nodes, minlength=len(flat_nodes))
    flat_nodes["first_key"] = np.cumsum(flat_nodes["key_count"]) - flat_nodes["key_count"]
    return FlatTree(flat_nodes, keys.astype(np.int32), targets.astype(np.int32))


def _get_category_branches(tree: Tree, edges: np.ndarray, attributes: np.ndarray) -> np.ndarray:
    """Return int64[3, branch], sorted: the node, a category code, and the node that the code leads to."""
    children, parents = np.arange(1, len(tree.node_records)), tree.node_records["parent"][1:]
    tests, codes = edges["test"], edges["code"]
    is_equality, is_set = (tests == EdgeTest.EQUAL) & (codes >= 0), tests == EdgeTest.AMONG
    lengths = (edges["stop"] - codes)[is_set]
    members = tree.graph.members[concatenate_ranges(codes[is_set], lengths)]
    # These stop unless a branch above takes them: the value that ≠ excludes, and one outside an order.
    excluded = (tests == EdgeTest.OTHER) & (codes >= 0)
    unseen_codes = np.array(
        [0 if used_attribute.numeric else used_attribute.size + 1 for used_attribute in tree.used_attributes],
        np.intp,
    )
    is_threshold = ((tests == EdgeTest.BELOW) | (tests == EdgeTest.ABOVE)) & (unseen_codes[attributes] > 0)
    branches = np.hstack(
        [
            (parents[is_equality], codes[is_equality], children[is_equality]),
            (parents[is_set].repeat(lengths), members, children[is_set].repeat(lengths)),
            (parents[excluded], codes[excluded], parents[excluded]),
            (parents[is_threshold], unseen_codes[attributes[is_threshold]], parents[is_threshold]),
        ]
    ).astype(np.int64)
    return branches[:, np.unique(branches[0] << 32 | branches[1], return_index=True)[1]]


@inlined
def _find_child(flat_tree: FlatTree, node_index: int, value: float) -> int:
    node = flat_tree.nodes[node_index]
    if value != value:
        return node.missing
    if node.key_count:
        low, high = node.first_key, node.first_key + node.key_count - 1
        while low < high:
            middle = (low + high) // 2
            if flat_tree.keys[middle] < value:
                low = middle + 1
            else:
                high = middle
        if flat_tree.keys[low] == value:
            return flat_tree.targets[low]
    return node.below if value < node.threshold else node.above


@kernel
def descend_rows(flat_tree: FlatTree, matrix: np.ndarray, node_indices: np.ndarray) -> None:
    """Advance `node_indices`, int32[row], as far as possible. `matrix` is [row, column]."""
    for start in range(0, len(node_indices), _ROW_BLOCK_SIZE):
        block, rows = node_indices[start : start + _ROW_BLOCK_SIZE], matrix[start : start + _ROW_BLOCK_SIZE]
        has_moved = 1
        while has_moved:
            has_moved = 0
            for row in range(len(block)):
                node_index = block[row]
                node = flat_tree.nodes[np.uint32(node_index)]  # an unsigned index needs no wraparound test
                value = np.float64(rows[row, np.uint32(node.column)])
                below, above = node.below, node.above
                child = below if value < node.threshold else above
                if value != value or node.key_count:
                    child = _find_child(flat_tree, node_index, value)
                has_moved |= child ^ node_index
                block[row] = child


def bind_columns(flat_tree: FlatTree, columns: list[int]) -> FlatTree:
    """Return `flat_tree` with each used attribute read from its entry of `columns`. Descent ends at −1."""
    flat_nodes = flat_tree.nodes.copy()
    flat_nodes["column"] = np.append(columns, -1)[flat_nodes["column"]]
    terminal_nodes = np.flatnonzero(flat_nodes["column"] < 0)
    flat_nodes["column"][terminal_nodes], flat_nodes["key_count"][terminal_nodes] = max(*columns, 0), 0
    flat_nodes["below"][terminal_nodes] = flat_nodes["above"][terminal_nodes] = flat_nodes["missing"][
        terminal_nodes
    ] = terminal_nodes
    return flat_tree._replace(nodes=flat_nodes)


def follow_categories(
    flat_tree: FlatTree, node_indices: np.ndarray, codes: np.ndarray, missing_code: int
) -> np.ndarray:
    """Return int32[row]: the child of each multiway node in `node_indices` for the category in `codes`."""
    key_nodes = np.arange(len(flat_tree.nodes), dtype=np.int64).repeat(flat_tree.nodes["key_count"])
    node_keys, query_keys = (
        np.append(key_nodes << 32 | flat_tree.keys, 2**62),
        node_indices.astype(np.int64) << 32 | codes,
    )
    positions = np.searchsorted(node_keys, query_keys)
    children = np.where(
        node_keys[positions] == query_keys, np.append(flat_tree.targets, 0)[positions], node_indices
    )
    return np.where(codes == missing_code, flat_tree.nodes["missing"][node_indices], children).astype(
        np.int32
    )


_MAX_ROW_FRACTIONS = 1 << 16  # fractions of rows in one batch of a fuzzy descent

RowFractions = tuple[np.ndarray, np.ndarray, np.ndarray]  # row indices, node indices and degrees


@dataclass(frozen=True, eq=False)
class Prediction:
    codes: np.ndarray  # intp[row]
    probabilities: np.ndarray  # float64[row, class]
    stopped: np.ndarray  # bool[row]: the row, or a fraction of it, met no branch


def predict(tree: Tree, table: Table | EncodedRows) -> Prediction:
    """A row that meets no branch takes the class and probabilities of the node where it stops."""
    rows = encode_rows(tree.used_attributes, table) if isinstance(table, Table) else table
    return Predictor(tree).predict(rows)


def choose_classes(probabilities: np.ndarray, classes: Classes) -> np.ndarray:
    """Return intp[row]: the most probable or, with costs, the cheapest class. A tie goes to the first."""
    utilities = probabilities if classes.costs is None else -(probabilities @ classes.costs)
    best = utilities.max(axis=1, keepdims=True)
    return (utilities >= best - TIE_TOLERANCE * np.abs(best)).argmax(axis=1)


class Predictor:
    """A flattened tree, for any number of batches of rows."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self._flat_tree = tree, flatten_tree(tree)
        self._bound_tree: tuple[list[int], FlatTree] | None = None  # for the latest rows' columns
        self._fuzzy_mask = np.array(
            [*(used_attribute.fuzzy for used_attribute in tree.used_attributes), False]
        )

    @cached_property
    def probabilities(self) -> np.ndarray:
        """float64[node, class]"""
        return self.tree.probabilities

    def predict(self, rows: EncodedRows) -> Prediction:
        if self._fuzzy_mask.any():
            return self._predict_fuzzy(rows)
        node_indices = self.find_nodes(rows)
        probabilities = self.probabilities.take(node_indices, axis=0)
        return Prediction(
            self.tree.predicted.take(node_indices), probabilities, ~self.tree.is_leaf.take(node_indices)
        )

    def predict_codes(self, rows: EncodedRows) -> np.ndarray:
        """Return intp[row]: the class codes, without the probabilities."""
        return (
            self._predict_fuzzy(rows).codes
            if self._fuzzy_mask.any()
            else self.tree.predicted.take(self.find_nodes(rows))
        )

    def find_nodes(self, rows: EncodedRows) -> np.ndarray:
        """Return int32[row]: the node where each row ends, or meets its first fuzzy split."""
        node_indices = np.zeros(len(rows), np.int32)
        self._descend(rows, rows.matrix, node_indices)
        return node_indices

    def iterate_row_fractions(self, rows: EncodedRows) -> Iterator[RowFractions]:
        """Yield batches of rows with their final nodes. Only a fuzzy split gives a row several nodes."""
        stack = [(np.arange(len(rows)), np.zeros(len(rows), np.int32), np.ones(len(rows)))]
        while stack:
            row_indices, node_indices, row_degrees = batch = stack.pop()
            if len(row_indices) > _MAX_ROW_FRACTIONS:
                stack += zip(*(np.array_split(part, 2) for part in batch), strict=True)
                continue
            self._descend(rows, rows.matrix[row_indices], node_indices)
            attributes = self._flat_tree.nodes["column"][node_indices]
            is_final = ~self._fuzzy_mask[attributes]
            yield row_indices[is_final], node_indices[is_final], row_degrees[is_final]
            for index in np.unique(attributes[~is_final]):
                attribute, batch_indices = (
                    self.tree.used_attributes[index],
                    np.flatnonzero(attributes == index),
                )
                degrees = rows.degrees[attribute][row_indices[batch_indices]]
                fraction_indices, code = np.nonzero(degrees)
                source = batch_indices[fraction_indices]
                children = follow_categories(self._flat_tree, node_indices[source], code, attribute.size)
                child_degrees, is_stopped = (
                    row_degrees[source] * degrees[fraction_indices, code],
                    children == node_indices[source],
                )
                yield row_indices[source[is_stopped]], children[is_stopped], child_degrees[is_stopped]
                stack.append(
                    (row_indices[source[~is_stopped]], children[~is_stopped], child_degrees[~is_stopped])
                )

    def _descend(self, rows: EncodedRows, matrix: np.ndarray, node_indices: np.ndarray) -> None:
        columns = [
            -1 if used_attribute.fuzzy else rows.columns[used_attribute]
            for used_attribute in self.tree.used_attributes
        ]
        if not columns:
            return
        bound_tree = self._bound_tree
        if bound_tree is None or bound_tree[0] != columns:
            bound_tree = self._bound_tree = columns, bind_columns(self._flat_tree, columns)
        descend_rows(bound_tree[1], matrix, node_indices)

    def _predict_fuzzy(self, rows: EncodedRows) -> Prediction:
        probabilities, stopped = np.zeros((len(rows), len(self.tree.classes))), np.zeros(len(rows), bool)
        crisp_codes = np.full(len(rows), -1)
        for row_indices, node_indices, row_degrees in self.iterate_row_fractions(rows):
            np.add.at(probabilities, row_indices, self.probabilities[node_indices] * row_degrees[:, None])
            stopped[row_indices[~self.tree.is_leaf[node_indices]]] = True
            crisp_codes[row_indices[row_degrees == 1]] = self.tree.predicted[node_indices[row_degrees == 1]]
        codes = np.where(crisp_codes < 0, choose_classes(probabilities, self.tree.classes), crisp_codes)
        return Prediction(codes, probabilities, stopped)
