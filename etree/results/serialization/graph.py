"""A graph as the arrays of a result file. Reading validates every index that a kernel will use."""

from collections.abc import Sequence

import numpy as np

from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.schema import require
from etree.results.serialization.archive import Archive
from etree.tables.values import ColumnType
from etree.trees.graph import (
    EDGE_DTYPE,
    NO_EDGE,
    NODE_DTYPE,
    SPLIT_DTYPE,
    EdgeTest,
    Graph,
    NodeState,
    concatenate_ranges,
)
from etree.utils.limits import MAX_DEPTH

# Indexed by the number that the file stores.
SAVED_TESTS = np.array([EdgeTest.EQUAL, EdgeTest.OTHER, EdgeTest.BELOW, EdgeTest.ABOVE, EdgeTest.AMONG])
MAX_DATE_SECONDS = 3e11  # past the year 9999
MAX_WEIGHT = 1e100  # its squares are still finite


def write_graph(archive: Archive, graph: Graph) -> None:
    """A node's splits must be contiguous."""
    nodes, splits = graph.nodes, graph.splits
    archive.write_array("node_depth", "i4", nodes["depth"])
    archive.write_array("node_class", "i4", nodes["predicted"])
    archive.write_array("node_open", "u1", nodes["state"] != NodeState.CLOSED)
    archive.write_array("node_counts", "f8", graph.counts)
    archive.write_array("split_node", "i4", splits["node"])
    archive.write_array("split_attribute", "i4", splits["attribute"])
    archive.write_array("split_value", "f8", splits["value"])
    archive.write_array("split_threshold", "f8", splits["threshold"])
    archive.write_array("split_branches", "i4", splits["edge_count"])

    edges = graph.edges[graph.get_edge_indices(np.arange(len(splits)))]
    is_among = edges["test"] == EdgeTest.AMONG
    lengths = np.where(is_among, edges["stop"] - edges["code"], edges["code"] >= 0)
    codes = concatenate_ranges(edges["code"], lengths)
    is_member = np.repeat(is_among, lengths)
    codes[is_member] = graph.members[codes[is_member]]
    archive.write_array("branch_child", "i4", edges["child"])
    archive.write_array("branch_test", "i4", np.argsort(SAVED_TESTS)[edges["test"]])
    archive.write_array("branch_missing", "u1", edges["missing"])
    archive.write_array("branch_codes", "i4", lengths)
    archive.write_array("codes", "i4", codes)


def read_graph(archive: Archive, attributes: Sequence[Attribute], class_count: int) -> Graph:
    nodes, counts = _read_nodes(archive, class_count)
    splits = _read_splits(archive, nodes, len(attributes))
    edges, members = _read_edges(archive, splits, len(nodes), attributes)
    parents = np.repeat(splits["node"], splits["edge_count"])
    is_descending = nodes["depth"][edges["child"]] > nodes["depth"][parents]
    require(is_descending.all(), "a branch does not lead downwards")
    _check_thresholds(np.repeat(splits["threshold"], splits["edge_count"]), edges, attributes)
    nodes["incoming_edge"] = NO_EDGE
    nodes["incoming_edge"][edges["child"]] = np.arange(len(edges))
    edges["parent_edge"] = nodes["incoming_edge"][parents]
    return Graph(nodes, counts, splits, edges, members)


def _read_nodes(archive: Archive, class_count: int) -> tuple[np.ndarray, np.ndarray]:
    depths = archive.read_indices("node_depth", 0, MAX_DEPTH + 1)
    require(len(depths) and depths[0] == 0, "a graph has no root")
    counts = archive.read_array("node_counts", "f8", len(depths), class_count)
    is_valid = ((counts >= 0) & (counts < MAX_WEIGHT)).all() and counts.any(axis=1).all()
    require(is_valid, "a node's counts are not counts of rows")
    nodes = np.zeros(len(depths), NODE_DTYPE)
    nodes["depth"], nodes["frequency"] = depths, counts.sum(axis=1)
    nodes["must_split"][0] = True  # a bare leaf is no hypothesis
    nodes["predicted"] = archive.read_indices("node_class", 0, class_count, len(nodes))
    nodes["state"] = np.where(
        archive.read_array("node_open", "u1", len(nodes)), NodeState.EXPANDED, NodeState.CLOSED
    )
    return nodes, counts


def _read_splits(archive: Archive, nodes: np.ndarray, attribute_count: int) -> np.ndarray:
    """Also sets `first_split` and `split_count` in `nodes`."""
    owner_indices = archive.read_indices("split_node", 0, len(nodes))
    edge_counts = archive.read_indices("split_branches", 1, 2**31, len(owner_indices))
    require(
        edge_counts.sum() == len(archive.read_array("branch_child", "i4")),
        "the branches do not fit the splits",
    )
    splits = np.zeros(len(owner_indices), SPLIT_DTYPE)
    splits["node"], splits["edge_count"], splits["first_edge"] = (
        owner_indices,
        edge_counts,
        np.cumsum(edge_counts) - edge_counts,
    )
    splits["attribute"] = archive.read_indices("split_attribute", 0, attribute_count, len(splits))
    splits["value"] = archive.read_array("split_value", "f8", len(splits))
    splits["threshold"] = archive.read_array("split_threshold", "f8", len(splits))
    parents, first_splits, split_counts = np.unique(owner_indices, return_index=True, return_counts=True)
    require(
        np.count_nonzero(np.diff(owner_indices, prepend=-1)) == len(parents), "a node's splits are scattered"
    )
    nodes["first_split"][parents], nodes["split_count"][parents] = first_splits, split_counts
    return splits


def _read_edges(
    archive: Archive, splits: np.ndarray, node_count: int, attributes: Sequence[Attribute]
) -> tuple[np.ndarray, np.ndarray]:
    edges = np.zeros(splits["edge_count"].sum(), EDGE_DTYPE)
    edges["split"] = np.repeat(np.arange(len(splits)), splits["edge_count"])
    edges["attribute"] = attribute_indices = np.repeat(splits["attribute"], splits["edge_count"])
    edges["child"] = archive.read_indices("branch_child", 1, node_count, len(edges))
    edges["test"] = tests = SAVED_TESTS[archive.read_indices("branch_test", 0, len(SAVED_TESTS), len(edges))]
    edges["missing"] = archive.read_array("branch_missing", "u1", len(edges))
    lengths = archive.read_indices("branch_codes", 0, 2**31, len(edges))
    is_among, is_cut = tests == EdgeTest.AMONG, (tests == EdgeTest.BELOW) | (tests == EdgeTest.ABOVE)
    is_threshold = np.array([attribute.split_type is SplitType.THRESHOLD for attribute in attributes], bool)[
        attribute_indices
    ]
    is_valid = np.where(
        is_threshold, (lengths == is_cut) & ~is_among, ~is_cut & np.where(is_among, lengths > 0, lengths < 2)
    )
    require(is_valid.all(), "a branch's test does not fit its attribute")

    codes = archive.read_array("codes", "i4", int(lengths.sum()))
    owner_indices = np.repeat(np.arange(len(edges)), lengths)
    sizes = np.array([attribute.size for attribute in attributes], np.int64)[attribute_indices] + (
        tests == EdgeTest.ABOVE
    )
    require(
        ((codes >= 0) & (codes < sizes[owner_indices])).all(), "a branch names a category that does not exist"
    )
    require(
        ((np.diff(codes) > 0) | (np.diff(owner_indices) > 0)).all(), "a branch's categories are not sorted"
    )
    starts = np.cumsum(lengths) - lengths
    edges["code"] = np.where(is_among, starts, np.append(codes, -1)[np.where(lengths, starts, -1)])
    edges["stop"] = np.where(is_among, starts + lengths, 0)
    return edges, codes.astype(np.int32)


def _check_thresholds(thresholds: np.ndarray, edges: np.ndarray, attributes: Sequence[Attribute]) -> None:
    is_cut = (edges["test"] == EdgeTest.BELOW) | (edges["test"] == EdgeTest.ABOVE)
    low, high = (
        np.array([_get_threshold_range(attribute) for attribute in attributes])
        .reshape(-1, 2)[edges["attribute"]]
        .T
    )
    require(((low < thresholds) & (thresholds <= high))[is_cut].all(), "a threshold is out of range")


def _get_threshold_range(attribute: Attribute) -> tuple[float, float]:
    if not attribute.numeric:
        return 0, attribute.size - 1
    return (-MAX_DATE_SECONDS, MAX_DATE_SECONDS) if attribute.kind is ColumnType.DATE else (-np.inf, np.inf)
