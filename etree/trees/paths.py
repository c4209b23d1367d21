"""Routes rows through all nodes of a graph at once, as bitsets.

A search merges nodes whose paths select the same training rows. Other rows may distinguish those paths, so
the graph is first unfolded until all paths to a node have the same conditions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.trees.encoding import EncodedRows
from etree.trees.graph import NO_EDGE, EdgeTest, Graph, concatenate_ranges
from etree.utils.hashing import hash_rows

MAX_MASK_WORDS = 1 << 22  # of all nodes, in one batch of rows
_MAX_TEST_CELLS = 1 << 22  # conditions × rows that are tested in one step
_MAX_POPCOUNT_CLASSES = 64


@dataclass(frozen=True, eq=False)
class PathGraph:
    """An unfolded graph. Its nodes are ordered by level, and a node's key identifies its conditions."""

    graph: Graph
    keys: np.ndarray  # uint64[node]: the sum of the condition hashes on its paths
    parents: np.ndarray  # intp[node]: the parent on `incoming_edge`; 0 for the root
    source_nodes: np.ndarray  # intp[node]: its index in the folded graph
    level_offsets: list[int]  # the first node of each level, and the node count
    edge_hashes: np.ndarray  # uint64[edge]

    @classmethod
    def unfold(cls, graph: Graph, *, collapse: bool = False, max_edges: float = np.inf) -> PathGraph | None:
        """Return None beyond `max_edges`. With `collapse`, a split with one branch passes all rows."""
        hashes = hash_conditions(graph, collapse)
        levels = [(np.zeros(1, np.intp), np.zeros(1, np.uint64), np.zeros(1, np.intp), np.full(1, NO_EDGE))]
        split_parts, edge_parts, child_parts, offsets, edge_count = [], [], [], [0, 1], 0
        while len(levels[-1][0]):
            nodes, keys = levels[-1][:2]
            splits = graph.get_split_indices(nodes)
            edges = graph.get_edge_indices(splits)
            if edge_count + len(edges) > max_edges:
                return None
            parents = np.arange(len(nodes)).repeat(graph.nodes["split_count"][nodes])
            parents = parents.repeat(graph.splits["edge_count"][splits])
            children, child_keys = graph.edges["child"][edges], keys[parents] + hashes[edges]
            identities = hash_rows([child_keys, children])
            _, first, inverse = np.unique(identities, return_index=True, return_inverse=True)
            levels.append(
                (children[first], child_keys[first], offsets[-2] + parents[first], edge_count + first)
            )
            split_parts.append(splits)
            edge_parts.append(edges)
            child_parts.append(offsets[-1] + inverse)
            offsets.append(offsets[-1] + len(first))
            edge_count += len(edges)
        source_nodes, keys, parents, incoming_edges = map(np.concatenate, zip(*levels, strict=True))
        source_edges = np.concatenate(edge_parts)
        nodes, splits = graph.nodes[source_nodes], graph.splits[np.concatenate(split_parts)]
        edges = graph.edges[source_edges]
        nodes["first_split"] = np.cumsum(nodes["split_count"]) - nodes["split_count"]
        nodes["incoming_edge"] = incoming_edges
        splits["node"] = np.arange(len(nodes)).repeat(nodes["split_count"])
        splits["first_edge"] = np.cumsum(splits["edge_count"]) - splits["edge_count"]
        edges["child"] = np.concatenate(child_parts)
        edges["split"] = np.arange(len(splits)).repeat(splits["edge_count"])
        edges["parent_edge"] = incoming_edges[splits["node"][edges["split"]]]
        unfolded = Graph(nodes, graph.counts[source_nodes], splits, edges, graph.members)
        return cls(unfolded, keys, parents, source_nodes, offsets[:-1], hashes[source_edges])

    @property
    def levels(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.level_offsets)]

    @property
    def attribute_indices(self) -> list[int]:
        return np.unique(self.graph.splits["attribute"]).tolist()

    @cached_property
    def _conditions(self) -> tuple[np.ndarray, np.ndarray]:
        """An edge for each distinct condition, and the condition of each node's incoming edge.

        They are integer arrays of shapes (conditions,) and (nodes,).
        """
        edges = self.graph.nodes["incoming_edge"][1:]
        _, first, inverse = np.unique(self.edge_hashes[edges], return_index=True, return_inverse=True)
        return edges[first], np.append(len(first), inverse)

    def iterate_condition_masks(
        self, attributes: Sequence[Attribute], rows: EncodedRows
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield batches of rows with uint64[node, word]: the rows that pass each node's incoming edge."""
        edges, node_conditions = self._conditions
        batch_size = 64 * max(MAX_MASK_WORDS // len(self.keys), 1)
        for start in range(0, len(rows), batch_size):
            batch = rows.slice(start, start + batch_size)
            all_rows = pack_rows(np.ones((1, len(batch)), bool))
            masks = _test_conditions(self.graph, edges, attributes, batch)
            masks[self.edge_hashes[edges] == 0] = all_rows
            yield slice(start, start + len(batch)), np.vstack([masks, all_rows])[node_conditions]

    def intersect_paths(self, masks: np.ndarray) -> np.ndarray:
        """Intersect each node's mask with those of its ancestors, in place.

        `masks` has a row of bits for each node.
        """
        for level in self.levels[1:]:
            masks[level] &= masks[self.parents[level]]
        return masks

    def iterate_node_masks(
        self, attributes: Sequence[Attribute], rows: EncodedRows
    ) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield batches of rows with uint64[node, word]: the rows that reach each node."""
        for row_slice, masks in self.iterate_condition_masks(attributes, rows):
            yield row_slice, self.intersect_paths(masks)


def hash_conditions(graph: Graph, collapse: bool = False) -> np.ndarray:
    """Return uint64[edge]. A hash does not depend on the graph, and result files store sums of hashes."""
    edge_indices = graph.get_edge_indices(np.arange(len(graph.splits)))
    edges, edge_counts = graph.edges[edge_indices], graph.splits["edge_count"]
    tests, operands = edges["test"], edges["code"].astype(np.uint64)
    is_cut = (tests == EdgeTest.BELOW) | (tests == EdgeTest.ABOVE)
    operands[is_cut] = (graph.splits["threshold"].repeat(edge_counts)[is_cut] + 0.0).view(np.uint64)
    if (is_among := tests == EdgeTest.AMONG).any():
        sums = np.append(np.uint64(0), hash_rows([graph.members, graph.members]).cumsum())
        operands[is_among] = sums[edges["stop"][is_among]] - sums[edges["code"][is_among]]
    hashes = np.zeros(len(graph.edges), np.uint64)
    hashes[edge_indices] = hash_rows([edges["attribute"], operands >> 32, operands, tests, edges["missing"]])
    if collapse:
        hashes[edge_indices[edge_counts.repeat(edge_counts) == 1]] = 0
    return hashes


def compute_path_keys(graph: Graph, records: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Return uint64[record]: the `PathGraph` key of each tree node. `parents` index `records`."""
    is_child = records["depth"] > 0
    splits, split_indices = np.unique(records["split"][parents[is_child]], return_inverse=True)
    edge_counts, used_splits = graph.splits["edge_count"][splits], graph.splits[splits]
    used_splits["first_edge"] = np.cumsum(edge_counts) - edge_counts
    used_graph = graph._replace(splits=used_splits, edges=graph.edges[graph.get_edge_indices(splits)])
    offsets = (used_splits["first_edge"] - graph.splits["first_edge"][splits])[split_indices]
    keys = np.zeros(len(records), np.uint64)
    keys[is_child] = hash_conditions(used_graph)[records["edge"][is_child] + offsets]
    ancestors = np.where(is_child, parents, np.arange(len(records)))
    while is_child[ancestors].any():  # pointer jumping; a root's key is 0
        keys, ancestors = keys + keys[ancestors], ancestors[ancestors]
    return keys


def pack_rows(flags: np.ndarray) -> np.ndarray:
    """Convert bool[mask, row] to uint64[mask, word]."""
    words = np.zeros((len(flags), -(-flags.shape[1] // 64)), np.uint64)
    packed_bytes = np.packbits(flags, axis=1)
    words.view(np.uint8)[:, : packed_bytes.shape[1]] = packed_bytes
    return words


def unpack_rows(masks: np.ndarray, row_count: int) -> np.ndarray:
    """Convert uint64[mask, word] to uint8[mask, row]."""
    return np.unpackbits(masks.view(np.uint8), axis=-1, count=row_count)


def count_classes(
    masks: np.ndarray, codes: np.ndarray, weights: np.ndarray | None, class_count: int
) -> np.ndarray:
    """Return float64[mask, class]: the rows of each mask, or their weights, by class code."""
    counts = np.zeros((len(masks), class_count))
    if weights is None and class_count <= _MAX_POPCOUNT_CLASSES:
        for code, class_mask in enumerate(pack_rows(codes == np.arange(class_count)[:, None])):
            counts[:, code] = np.bitwise_count(masks & class_mask).sum(axis=1)
        return counts
    order, batch_size = np.argsort(codes, kind="stable"), max(_MAX_TEST_CELLS // len(codes), 1)
    present_codes, offsets = np.unique(codes[order], return_index=True)
    for start in range(0, len(masks), batch_size):
        flags = unpack_rows(masks[start : start + batch_size], len(codes))[:, order]
        values = flags if weights is None else flags * weights[order]
        counts[start : start + batch_size, present_codes] = np.add.reduceat(
            values, offsets, axis=1, dtype=float
        )
    return counts


def _test_conditions(
    graph: Graph, edge_indices: np.ndarray, attributes: Sequence[Attribute], rows: EncodedRows
) -> np.ndarray:
    """Return uint64[edge, word]: the rows that pass each edge, as `Predictor` routes them."""
    masks = np.empty((len(edge_indices), -(-len(rows) // 64)), np.uint64)
    all_edges, batch_size = graph.edges[edge_indices], max(_MAX_TEST_CELLS // len(rows), 1)
    order = np.argsort(all_edges["attribute"], kind="stable")
    attribute_indices, offsets = np.unique(all_edges["attribute"][order], return_index=True)
    for attribute_index, group in zip(attribute_indices, np.split(order, offsets[1:]), strict=False):
        attribute = attributes[attribute_index]
        values = rows.matrix[:, rows.columns[attribute]]
        for start in range(0, len(group), batch_size):
            batch = group[start : start + batch_size]
            masks[batch] = pack_rows(_test_values(graph, all_edges[batch], attribute, values))
    return masks


def _test_values(graph: Graph, edges: np.ndarray, attribute: Attribute, values: np.ndarray) -> np.ndarray:
    """Return bool[edge, row] for edges of one attribute."""
    is_missing, tests, codes = np.isnan(values), edges["test"][:, None], edges["code"][:, None]
    thresholds = graph.splits["threshold"][edges["split"]][:, None]
    if attribute.numeric:
        is_below = (values < thresholds) ^ (tests == EdgeTest.ABOVE)
        passes = (is_below & (tests != EdgeTest.EQUAL)) | (tests == EdgeTest.OTHER)
        return np.where(is_missing, edges["missing"][:, None], passes)
    categories, category_indices = np.unique(
        np.where(is_missing, attribute.size, values), return_inverse=True
    )
    table = np.select(
        [tests == EdgeTest.EQUAL, tests == EdgeTest.OTHER, tests == EdgeTest.BELOW, tests == EdgeTest.ABOVE],
        [
            categories == codes,
            categories != codes,
            categories < thresholds,
            (categories >= thresholds) & (categories < attribute.size),
        ],
        False,
    )
    set_edges = np.flatnonzero(edges["test"] == EdgeTest.AMONG)
    lengths = (edges["stop"] - edges["code"])[set_edges]
    members = graph.members[concatenate_ranges(edges["code"][set_edges], lengths)]
    positions = np.searchsorted(categories, members).clip(max=len(categories) - 1)
    is_present = categories[positions] == members
    table[set_edges.repeat(lengths)[is_present], positions[is_present]] = True
    table[:, categories == attribute.size] = edges["missing"][:, None]
    return table.take(category_indices, axis=1)
