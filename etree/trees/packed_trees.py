"""Many trees on one small graph that holds only what they use."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from etree.preprocessing.schema import require
from etree.trees.graph import LEAF, NO_EDGE, NO_LABEL, TREE_NODE_DTYPE, EdgeTest, Graph, concatenate_ranges
from etree.trees.tree import Tree, resolve_labels


@dataclass(frozen=True, eq=False)
class PackedTrees:
    """Each split belongs to the node that uses it, also where a split with one branch was collapsed."""

    graph: Graph
    node_records: np.ndarray  # TREE_NODE_DTYPE[record], tree after tree
    offsets: np.ndarray  # int[tree + 1], into `node_records`

    def get_node_records(self, index: int) -> np.ndarray:
        """Return a TREE_NODE_DTYPE (nodes,) view of tree `index`."""
        return self.node_records[self.offsets[index] : self.offsets[index + 1]]

    @property
    def graph_nodes(self) -> np.ndarray:
        """int64[record]: the graph node of each record."""
        return _get_graph_nodes(self.graph, self.node_records)

    @cached_property
    def parents(self) -> np.ndarray:
        """intp[record]: the index of the parent's record; undefined for a root."""
        return self.node_records["parent"] + self.offsets[:-1].repeat(np.diff(self.offsets))

    @cached_property
    def predicted(self) -> np.ndarray:
        """intp[record]: the predicted class code."""
        return resolve_labels(self.graph, self.node_records, self.graph_nodes)

    @classmethod
    def from_trees(cls, trees: Iterable[Tree]) -> PackedTrees:
        """Pack one or more trees. Their graphs may differ, but must have the same root."""
        runs: list[tuple[Graph, list[np.ndarray]]] = []
        for tree in trees:
            if not runs or tree.graph is not runs[-1][0]:
                runs.append((tree.graph, []))
            runs[-1][1].append(tree.node_records)
        parts = [_compact_trees(*run) for run in runs]
        return parts[0] if len(parts) == 1 else _concatenate_packed_trees(parts)

    @classmethod
    def from_choices(
        cls, graph: Graph, choices: np.ndarray, sizes: np.ndarray, labels: np.ndarray | int = NO_LABEL
    ) -> PackedTrees:
        """Rebuild the trees from the split of each node in preorder, and the node count of each tree.

        Raises ValueError where `choices` and `sizes` do not describe trees of `graph`.
        `choices` and `labels` are integer arrays (all nodes,), and `sizes` is (trees,).
        """
        require(sizes.sum() == len(choices), "the trees' sizes do not add up")
        offsets = np.append(0, np.cumsum(sizes))
        child_counts = np.append(graph.splits["edge_count"], 0)[choices].astype(np.int64)
        tree_indices = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        # A preorder traversal keeps a stack of branches. This is its height after each node is popped.
        heights = np.cumsum(child_counts - 1) - child_counts + 1 + tree_indices
        last = offsets[1:] - 1
        require((heights >= 0).all() and not (heights + child_counts)[last].any(), "a tree is incomplete")
        require(np.count_nonzero(heights + child_counts == 0) == len(sizes), "a tree ends early")

        # At each stack height, pushes and pops alternate, so a stable sort pairs branches with nodes.
        inner_nodes = np.flatnonzero(child_counts)
        parents, branches = (
            np.repeat(inner_nodes, child_counts[inner_nodes]),
            concatenate_ranges(0 * inner_nodes, child_counts[inner_nodes]),
        )
        pushed = _argsort_stable((heights + child_counts - 1)[parents] - branches)
        non_root_nodes = np.delete(np.arange(len(choices)), offsets[:-1])
        popped = non_root_nodes[_argsort_stable(heights[non_root_nodes])]
        parents, branches = parents[pushed], branches[pushed]

        records = np.zeros(len(choices), TREE_NODE_DTYPE)
        records["split"], records["edge"], records["parent"] = choices, NO_EDGE, -1
        records["label"] = labels
        records["edge"][popped] = graph.splits["first_edge"][choices[parents]] + branches
        records["parent"][popped] = parents - offsets[tree_indices[parents]]
        records["depth"] = _compute_depths(len(records), popped, parents)
        split_nodes = graph.splits["node"][choices[inner_nodes]]
        require(
            np.array_equal(split_nodes, _get_graph_nodes(graph, records)[inner_nodes]),
            "a tree uses another node's split",
        )
        return cls(graph, records, offsets)


def _get_graph_nodes(graph: Graph, records: np.ndarray) -> np.ndarray:
    """Return int64 (records,): the graph node of each record of TREE_NODE_DTYPE."""
    nodes = np.zeros(len(records), np.int64)
    is_child = records["depth"] > 0
    nodes[is_child] = graph.edges["child"][records["edge"][is_child]]
    return nodes


def _argsort_stable(values: np.ndarray) -> np.ndarray:
    """Argsort 1-D non-negative integers. A narrow dtype lets NumPy use radix sort."""
    return np.argsort(values.astype(np.min_scalar_type(values.max(initial=0))), kind="stable")


def _compute_depths(node_count: int, children: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return int32[node], by pointer jumping."""
    depths, ancestors = np.zeros(node_count, np.int32), np.arange(node_count)
    depths[children], ancestors[children] = 1, parents
    while (ancestor_depths := depths[ancestors]).any():
        depths, ancestors = depths + ancestor_depths, ancestors[ancestors]
    return depths


def _compact_trees(graph: Graph, trees: list[np.ndarray]) -> PackedTrees:
    """Pack `trees`, each TREE_NODE_DTYPE (nodes,), with only the part of `graph` that they use."""
    records = np.frombuffer(b"".join([tree.tobytes() for tree in trees]), TREE_NODE_DTYPE)
    is_inner = records["split"] != LEAF
    pairs = _get_graph_nodes(graph, records)[is_inner] << 32 | records["split"][is_inner]
    pairs, pair_indices = np.unique(pairs, return_inverse=True)
    splits = graph.splits[pairs & 0xFFFFFFFF]
    splits["node"] = pairs >> 32
    order = np.argsort(graph.nodes["depth"][splits["node"]], kind="stable")
    choices = np.full(len(records), LEAF)
    choices[is_inner] = np.argsort(order)[pair_indices]
    subgraph = graph._replace(splits=splits).extract_subgraph(order)
    return PackedTrees.from_choices(
        subgraph, choices, np.array([len(tree) for tree in trees]), records["label"]
    )


def _concatenate_packed_trees(parts: list[PackedTrees]) -> PackedTrees:
    """Renumbers `parts` in place, so they cannot be used afterwards."""
    node_offset = split_offset = edge_offset = member_offset = 0
    for part in parts:
        graph, records = part.graph, part.node_records
        graph.splits["first_edge"] += edge_offset
        graph.edges["child"] += node_offset
        for bound in ("code", "stop"):
            graph.edges[bound][graph.edges["test"] == EdgeTest.AMONG] += member_offset
        records["edge"] += edge_offset
        records["split"][records["split"] != LEAF] += split_offset
        node_offset, split_offset = node_offset + len(graph.nodes), split_offset + len(graph.splits)
        edge_offset, member_offset = edge_offset + len(graph.edges), member_offset + len(graph.members)
    columns = zip(*(part.graph for part in parts), strict=True)
    combined_graph = Graph(*(np.concatenate(arrays, dtype=arrays[0].dtype) for arrays in columns))
    trees = [part.get_node_records(index) for part in parts for index in range(len(part.offsets) - 1)]
    return _compact_trees(combined_graph, trees)
