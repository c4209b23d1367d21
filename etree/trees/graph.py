"""The graph that all trees of a search share: node → its candidate splits → their edges → child nodes.

A tree is a choice of splits in it. Node 0 is the root. A node's splits are contiguous, best first, and so are
their edges. A search that expands a node again orphans its old splits, so reach splits through their nodes.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from etree.utils.jit import Integer, define_record, inlined, scalar_kernel

LEAF = -1  # instead of a split index
NO_EDGE = -1  # the root's incoming edge
NO_LABEL = -1  # a tree node predicts what its graph node does
TIE_TOLERANCE = 1e-12  # relative: of classes whose weights or costs are this close, the first is predicted


class NodeState(IntEnum):
    CLOSED = 0
    OPEN = 1  # may be split, and lacks some or all of its splits
    EXPANDED = 2


class EdgeTest(IntEnum):
    """The test of a category code on an edge. A `code` of −1 is no category, so OTHER then takes all."""

    EQUAL = 0
    OTHER = 1
    BELOW = 2  # up to and including `code`
    ABOVE = 3  # from `code` on
    AMONG = 4  # one of members[code:stop]


NODE_DTYPE = define_record(
    key=np.uint64,  # with `check`, a 128-bit hash of the path's conditions, in any order
    check=np.uint64,
    frequency=np.float64,
    incoming_edge=np.int32,  # one of the edges that lead here
    first_split=np.int32,
    split_count=np.int32,
    depth=np.int16,
    predicted=np.int16,
    state=np.int8,
    must_split=np.bool_,  # under `grow: full`
)
SPLIT_DTYPE = define_record(
    value=np.float64,  # of the criterion
    threshold=np.float64,  # for BELOW and ABOVE edges
    node=np.int32,
    attribute=np.int32,
    first_edge=np.int32,
    edge_count=np.int32,
)
EDGE_DTYPE = define_record(
    child=np.int32,
    split=np.int32,  # the split that it belongs to, in the graph that a search grew
    parent_edge=np.int32,  # the parent's `incoming_edge`, so edges alone define a path
    attribute=np.int32,
    code=np.int32,
    stop=np.int32,
    test=np.int8,
    missing=np.bool_,  # whether rows without a value match
)
# A tree is an array of these, one for each of its nodes, in preorder. Where a split with one branch has been
# collapsed, `split` belongs to a descendant with the same rows.
TREE_NODE_DTYPE = define_record(
    edge=np.int32, split=np.int32, parent=np.int32, depth=np.int32, label=np.int32
)


@inlined
def matches_edge(edge: np.record, members: np.ndarray, code: Integer, missing_code: int) -> bool:
    """Whether a row with this category code matches the edge.

    `edge` has EDGE_DTYPE, and `members` is the int32 array of its graph.
    """
    if code == missing_code:
        return edge.missing
    if edge.test == EdgeTest.BELOW:
        return code <= edge.code
    if edge.test == EdgeTest.ABOVE:
        return code >= edge.code
    if edge.test != EdgeTest.AMONG:
        return (code == edge.code) == (edge.test == EdgeTest.EQUAL)
    low, high = edge.code, edge.stop - 1
    while low < high:
        middle = (low + high) // 2
        if members[middle] < code:
            low = middle + 1
        else:
            high = middle
    return members[low] == code


def concatenate_ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the integers of the ranges [start, start + length), concatenated."""
    ends = lengths.cumsum()
    return (starts - ends + lengths).repeat(lengths) + np.arange(ends[-1] if len(ends) else 0)


class Graph(NamedTuple):
    nodes: np.ndarray  # (node,) NODE_DTYPE
    counts: np.ndarray  # (node, class) float64: sums of row weights, before class weights
    splits: np.ndarray  # (split,) SPLIT_DTYPE
    edges: np.ndarray  # (edge,) EDGE_DTYPE
    members: np.ndarray  # int32: sorted runs of category codes, for AMONG edges

    def get_edge_indices(self, splits: np.ndarray) -> np.ndarray:
        """Return the edge indices of all `splits` in order. Both are 1-D integer arrays."""
        return concatenate_ranges(self.splits["first_edge"][splits], self.splits["edge_count"][splits])

    def get_split_indices(self, nodes: np.ndarray) -> np.ndarray:
        """Return the split indices of all `nodes` in order. Both are 1-D integer arrays."""
        return concatenate_ranges(self.nodes["first_split"][nodes], self.nodes["split_count"][nodes])

    def filter_splits(self, is_allowed: np.ndarray) -> Graph:
        """Return the same nodes and edges, with only the splits that the (split,) bool mask allows."""
        new_indices, nodes = np.append(0, np.cumsum(is_allowed)), self.nodes.copy()
        starts = np.where(nodes["split_count"] > 0, nodes["first_split"], 0)
        nodes["split_count"] = new_indices[starts + nodes["split_count"]] - new_indices[starts]
        nodes["first_split"] = new_indices[starts]
        return self._replace(nodes=nodes, splits=self.splits.compress(is_allowed))

    def extract_subgraph(self, splits: np.ndarray) -> Graph:
        """Return the root, `splits` and their children, renumbered so that parents come before children.

        A node's splits must be adjacent in `splits`, after a split that leads to the node. They keep their
        order: split i of the subgraph is `splits[i]`.
        """
        edges = np.empty(int(self.splits["edge_count"][splits].sum()), EDGE_DTYPE)
        capacity = min(len(edges) + 1, len(self.nodes))
        nodes, new_splits = np.empty(capacity, NODE_DTYPE), np.empty(len(splits), SPLIT_DTYPE)
        new_indices, old_indices = np.zeros(len(self.nodes), np.int32), np.empty(capacity, np.intp)
        target = Graph(nodes, self.counts, new_splits, edges, self.members)
        node_count = _copy_subgraph(
            self, splits.astype(np.int32, copy=False), target, new_indices, old_indices
        )
        counts = self.counts.take(old_indices[:node_count], axis=0)
        return Graph(nodes[:node_count], counts, new_splits, edges, compact_members(edges, self.members))


def compact_members(edges: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return only the members of `edges`, and update the edges to refer to them.

    `edges` is EDGE_DTYPE (edges,), and `members` is int32 (category codes,).
    """
    indices = np.flatnonzero(edges["test"] == EdgeTest.AMONG)
    if not len(indices):
        return members[:0].copy()
    starts = edges["code"][indices]
    lengths = edges["stop"][indices] - starts
    edges["stop"][indices] = np.cumsum(lengths)
    edges["code"][indices] = edges["stop"][indices] - lengths
    return members[concatenate_ranges(starts, lengths)]


@scalar_kernel
def _copy_subgraph(
    source: Graph, splits: np.ndarray, target: Graph, new_indices: np.ndarray, old_indices: np.ndarray
) -> int:
    """Number the nodes in order of first appearance, and return their count."""
    old_indices[0], target.nodes[0] = 0, source.nodes[0]
    target.nodes[0].first_split = target.nodes[0].split_count = 0
    node_count, edge_count = 1, 0
    for split_index in range(len(splits)):
        target.splits[split_index] = source.splits[splits[split_index]]
        split = target.splits[split_index]
        first_edge, split.first_edge, split.node = split.first_edge, edge_count, new_indices[split.node]
        parent = target.nodes[split.node]
        parent.first_split, parent.split_count = split_index - parent.split_count, parent.split_count + 1
        for old_edge in range(first_edge, first_edge + split.edge_count):
            child = source.edges[old_edge].child
            if new_indices[child] == 0:
                new_indices[child], old_indices[node_count] = node_count, child
                target.nodes[node_count] = source.nodes[child]
                node = target.nodes[node_count]
                node.incoming_edge, node.first_split, node.split_count = edge_count, 0, 0
                node_count += 1
            target.edges[edge_count] = source.edges[old_edge]
            edge = target.edges[edge_count]
            edge.child, edge.split, edge.parent_edge = new_indices[child], split_index, parent.incoming_edge
            edge_count += 1
    return node_count
