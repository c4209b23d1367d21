"""Counting trees regardless of their quality: a sum over splits of products over branches."""

from collections.abc import Iterator

import numpy as np

from etree.ranking.objective import Objective
from etree.trees.graph import Graph
from etree.utils.jit import scalar_kernel
from etree.utils.monitor import RunMonitor

MAX_EXACT_FLOAT = 2.0**53
SPLITS_PER_BATCH = 1 << 17


def find_idle_splits(graph: Graph, objective: Objective) -> np.ndarray:
    """Return a (split,) mask of those that collapse if their children are leaves, under some labelling."""
    has_any_labels = objective.classes.free_labels and not objective.ranks_probabilities
    if not len(graph.splits) or not objective.collapses_idle or has_any_labels:
        return np.full(len(graph.splits), objective.collapses_idle)
    is_idle = np.empty(len(graph.splits), bool)
    _compare_children(graph, np.ascontiguousarray(objective.hash_predictions(graph)[:, 0]), is_idle)
    return is_idle


def mark_full_growth(graph: Graph, objective: Objective) -> None:
    """Set `must_split` on the nodes with candidates, unless one of their fully grown subtrees collapses."""
    must_split = graph.nodes["must_split"]
    must_split[:] = graph.nodes["split_count"] > 0
    if objective.collapses_idle:
        is_idle = find_idle_splits(graph, objective)
        for splits, children, starts in _iterate_levels(graph, np.flatnonzero(graph.nodes["split_count"])):
            collapses = is_idle[splits] & ~np.logical_or.reduceat(must_split[children], starts)
            must_split[graph.splits["node"][splits[collapses]]] = False
    must_split[0] = True


def count_trees(
    graph: Graph, may_be_leaf: np.ndarray, monitor: RunMonitor, objective: Objective | None = None
) -> int:
    """Return the number of trees as grown, whose leaves are all in the (node,) mask `may_be_leaf`.

    With an `objective`, count each labelling, and no tree with an idle split.
    """
    label_count = objective.label_count if objective else 1
    is_idle = find_idle_splits(graph, objective) if objective else np.zeros(len(graph.splits), bool)
    counts = may_be_leaf * float(label_count)
    counts[0] = 0
    nodes = np.flatnonzero(graph.nodes["split_count"])
    nodes = nodes[np.argsort(-graph.nodes["depth"][nodes], kind="stable")]
    batch_count = 1 + len(graph.splits) // SPLITS_PER_BATCH // 8
    for batch in np.array_split(nodes, batch_count):
        monitor.check("nodes counted", len(counts))
        _add_split_counts(graph, batch, may_be_leaf, is_idle, label_count, counts)
    if counts[0] < MAX_EXACT_FLOAT / 2:
        return int(counts[0])
    # The few nodes whose floats are not exact are counted again, in Python integers.
    is_large = counts >= MAX_EXACT_FLOAT / 2
    counts[is_large] = label_count * may_be_leaf[is_large]
    counts[0] = 0
    integers: dict[int, int] = {}
    for splits, children, starts in _iterate_levels(graph, np.flatnonzero(is_large)):
        monitor.check("nodes counted", len(counts))
        factors, large_children = (
            counts[children].astype(np.int64).astype(object),
            np.flatnonzero(is_large[children]),
        )
        factors[large_children] = [integers[child] for child in children[large_children].tolist()]
        idle_counts = label_count * (is_idle[splits] & np.logical_and.reduceat(may_be_leaf[children], starts))
        split_counts = np.multiply.reduceat(factors, starts) - idle_counts
        for node, split_count in zip(graph.splits["node"][splits].tolist(), split_counts, strict=True):
            integers[node] = (integers[node] if node in integers else int(counts[node])) + split_count
    return integers[0]


@scalar_kernel
def _compare_children(graph: Graph, values: np.ndarray, are_equal: np.ndarray) -> None:
    """Set the (split,) mask `are_equal` where all children have the same of the (node,) int64 `values`."""
    for index in range(len(graph.splits)):
        first_edge, is_equal = graph.splits[index].first_edge, True
        for edge in range(first_edge + 1, first_edge + graph.splits[index].edge_count):
            is_equal &= values[graph.edges[edge].child] == values[graph.edges[first_edge].child]
        are_equal[index] = is_equal


@scalar_kernel
def _add_split_counts(
    graph: Graph,
    nodes: np.ndarray,
    may_be_leaf: np.ndarray,
    is_idle: np.ndarray,
    label_count: int,
    counts: np.ndarray,
) -> None:
    """Add the subtrees that split each of `nodes`, children first, to the (node,) float64 `counts`."""
    for node in nodes:
        first_split = graph.nodes[node].first_split
        for index in range(first_split, first_split + graph.nodes[node].split_count):
            split, product, can_collapse = graph.splits[index], 1.0, is_idle[index]
            for edge in range(split.first_edge, split.first_edge + split.edge_count):
                product = min(product * counts[graph.edges[edge].child], MAX_EXACT_FLOAT)
                can_collapse = can_collapse and may_be_leaf[graph.edges[edge].child]
            counts[node] += product - label_count * can_collapse


def _iterate_levels(graph: Graph, nodes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield splits of `nodes` at one depth, deepest first, their children, and offsets into those."""
    all_splits = graph.get_split_indices(nodes)
    depths = graph.nodes["depth"][graph.splits["node"][all_splits]]
    by_depth, stop = all_splits[np.argsort(depths, kind="stable")], len(depths)
    for size in np.bincount(depths)[::-1].tolist():
        level, stop = by_depth[stop - size : stop], stop - size
        for start in range(0, size, SPLITS_PER_BATCH):
            splits = level[start : start + SPLITS_PER_BATCH]
            edge_counts = graph.splits["edge_count"][splits]
            yield (
                splits,
                graph.edges["child"][graph.get_edge_indices(splits)],
                np.cumsum(edge_counts) - edge_counts,
            )
