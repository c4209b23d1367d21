"""Bounds on the loss of each node's best subtree, and the part of the graph that lies within a loss limit.

A node's *loss limit* is the most that its subtree may lose in any tree whose loss is within the root's limit.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from etree.search.loss import Loss
from etree.trees.graph import Graph, NodeState
from etree.utils.arrays import ensure_capacity
from etree.utils.jit import Integer, define_record, inlined, scalar_kernel
from etree.utils.limits import MAX_DEPTH

BOUND_DTYPE = define_record(
    leaf=np.float64,
    split=np.float64,  # a lower bound for the subtrees that start with a split that the graph lacks
    lower=np.float64,  # no subtree has a lower loss
    upper=np.float64,  # some subtree has this loss
    last_update=np.int32,
    is_complete=np.bool_,  # no node below it is open
    is_solved=np.bool_,  # its bounds are exact, and were found without expanding it
)
FRAME_DTYPE = define_record(node=np.int64, edge=np.int64, stop=np.int64)


class FeasibleSubgraph(NamedTuple):
    nodes: np.ndarray  # (node,) int32, parents before children
    loss_limits: np.ndarray  # (node,) float64: their loss limits
    splits: np.ndarray  # (split,) int32: those within their node's limit
    step_count: int  # edges examined


class Bounds:
    def __init__(
        self, loss: Loss, root_attribute: int | None = None, excluded_attributes: Iterable[int] = ()
    ) -> None:
        """Consider only the trees that start with `root_attribute` and avoid `excluded_attributes`."""
        self.loss = loss
        excluded = np.fromiter(excluded_attributes, np.int64)
        self.root_attribute, self.is_excluded = root_attribute, np.bincount(excluded) > 0
        self._restrictions = -1 if root_attribute is None else root_attribute, self.is_excluded
        self.proven_bound = -np.inf  # on the loss of any tree, from a solver that builds no nodes
        self._stack = np.empty(MAX_DEPTH + 1, FRAME_DTYPE)
        self.reset()

    def reset(self) -> None:
        """Forget all bounds, so that the next `update` starts from the graph alone."""
        self._records, self._limits = np.empty(0, BOUND_DTYPE), np.empty(0)
        self._node_count = self._update_count = 0
        self._graph_size: tuple[int, int] | None = None

    def set_root_attribute(self, root_attribute: int | None) -> None:
        """Change the restriction on the root. All bounds below it stay valid, and are kept."""
        if root_attribute != self.root_attribute:
            self.root_attribute, self.proven_bound = root_attribute, -np.inf
        self._restrictions = -1 if root_attribute is None else root_attribute, self.is_excluded
        self.records["upper"][:1] = self.records["leaf"][:1]
        self._graph_size = None

    @property
    def excludes_attributes(self) -> bool:
        """If so, a solver that tries every attribute gives no upper bound."""
        return len(self.is_excluded) > 0

    @property
    def records(self) -> np.ndarray:
        """(node,) BOUND_DTYPE"""
        return self._records[: self._node_count]

    @property
    def best_loss(self) -> float:
        """The least loss of any tree found."""
        return float(self._records[0]["upper"])

    @property
    def lower_bound(self) -> float:
        """A proven lower bound on the loss of any tree, found or not."""
        return max(float(self.records[0]["lower"]), self.proven_bound)

    def update(self, graph: Graph) -> Bounds:
        """Account for the nodes and splits that the graph has gained."""
        if self._graph_size == (graph_size := (len(graph.nodes), len(graph.splits))):
            return self
        first_node, counts = self._node_count, graph.counts[self._node_count :]
        leaf_losses = self.loss.compute_leaf_losses(counts, graph.nodes["predicted"][first_node:])
        split_bounds = self.loss.compute_split_bounds(counts)
        self._records = ensure_capacity(self._records, first_node, len(graph.nodes))
        self._node_count, self._graph_size = len(graph.nodes), graph_size
        self._update_count += 1
        _update_bounds(
            graph,
            self.records,
            leaf_losses,
            split_bounds,
            *self._restrictions,
            self._update_count,
            self._stack,
        )
        return self

    def record_solutions(self, nodes: np.ndarray, min_split_losses: np.ndarray) -> None:
        """Record, for each of these open nodes, the least loss of the subtrees that split it."""
        records = self.records
        min_losses = np.minimum(records["leaf"][nodes], min_split_losses)
        records["lower"][nodes] = records["upper"][nodes] = min_losses
        records["split"][nodes], records["is_solved"][nodes] = min_split_losses, True
        self._graph_size = None

    def find_feasible_subgraph(self, graph: Graph, limit: float, *, found_only: bool) -> FeasibleSubgraph:
        """Return the nodes and splits of the trees within `limit`: of those found, or of all possible."""
        if len(self._limits) < self._node_count:
            self._limits = np.full(len(self._records), -np.inf)
        subgraph = self._propagate_limit(graph, limit, found_only, self._limits)
        self._limits.put(subgraph.nodes, -np.inf)
        return subgraph

    def compute_loss_limits(self, graph: Graph, limit: float) -> np.ndarray:
        """Return the (node,) float64 loss limits among the trees found; −inf for a node in none of them."""
        limits = np.full(self._node_count, -np.inf)
        self._propagate_limit(graph, limit, True, limits)
        return limits

    def _propagate_limit(
        self, graph: Graph, limit: float, found_only: bool, limits: np.ndarray
    ) -> FeasibleSubgraph:
        nodes, splits = np.empty(len(graph.nodes), np.int32), np.empty(len(graph.splits), np.int32)
        min_losses = self._records["upper" if found_only else "lower"]
        node_count, split_count, step_count = _propagate_limits(
            graph, min_losses, *self._restrictions, limit, limits, nodes, splits
        )
        return FeasibleSubgraph(
            nodes[:node_count], limits.take(nodes[:node_count]), splits[:split_count], step_count
        )


@inlined
def _is_allowed(split: np.record, root_attribute: int, is_excluded: np.ndarray) -> bool:
    if split.attribute < len(is_excluded) and is_excluded[split.attribute]:
        return False
    return root_attribute < 0 or split.node != 0 or split.attribute == root_attribute


@scalar_kernel
def _update_bounds(
    graph: Graph,
    bounds: np.ndarray,
    leaf_losses: np.ndarray,
    split_bounds: np.ndarray,
    root_attribute: int,
    is_excluded: np.ndarray,
    update_count: int,
    stack: np.ndarray,
) -> None:
    """Initialize the bounds of the last len(`leaf_losses`) nodes, then update incomplete nodes bottom-up."""
    first_node = len(bounds) - len(leaf_losses)
    for index in range(len(leaf_losses)):
        node, bound = graph.nodes[first_node + index], bounds[first_node + index]
        bound.leaf = bound.upper = np.inf if node.must_split else leaf_losses[index]
        bound.split, bound.last_update, bound.is_solved = split_bounds[index], 0, False
        bound.is_complete = node.state != NodeState.OPEN and node.split_count == 0
        bound.lower = min(bound.leaf, bound.split) if node.state == NodeState.OPEN else bound.leaf
    stack_size = _push_node(graph, stack, np.int64(0), np.int64(0))
    while stack_size:
        frame = stack[stack_size - 1]
        edge, child = frame.edge, 0
        while edge < frame.stop and child == 0:
            child = _select_stale_child(graph, bounds, graph.edges[np.uint64(edge)], update_count)
            edge += 1
        if child:
            frame.edge, bounds[child].last_update = edge, update_count
            stack_size = _push_node(graph, stack, stack_size, child)
        else:
            _combine_children(graph, bounds, frame.node, root_attribute, is_excluded)
            stack_size -= 1


@inlined
def _select_stale_child(graph: Graph, bounds: np.ndarray, edge: np.record, update_count: int) -> int:
    """Return the child if it needs an update, else 0. One combined test mispredicts less than three."""
    node, bound = graph.nodes[np.uint32(edge.child)], bounds[np.uint32(edge.child)]
    is_grown = (node.state != NodeState.OPEN) | (node.split_count > 0)
    return edge.child * (is_grown & (not bound.is_complete) & (bound.last_update != update_count))


@inlined
def _push_node(graph: Graph, stack: np.ndarray, stack_size: Integer, node_index: Integer) -> Integer:
    node, frame = graph.nodes[node_index], stack[stack_size]
    if node.state == NodeState.OPEN and node.split_count == 0:
        return stack_size
    frame.node, frame.edge, frame.stop = node_index, 0, 0
    if node.split_count:
        last = graph.splits[node.first_split + node.split_count - 1]
        frame.edge, frame.stop = graph.splits[node.first_split].first_edge, last.first_edge + last.edge_count
    return stack_size + 1


@inlined
def _combine_children(
    graph: Graph, bounds: np.ndarray, node_index: int, root_attribute: int, is_excluded: np.ndarray
) -> None:
    node, bound = graph.nodes[node_index], bounds[node_index]
    is_complete, min_upper = node.state != NodeState.OPEN, bound.upper
    min_lower = bound.leaf if is_complete else min(bound.leaf, bound.split)
    for split in graph.splits[node.first_split : node.first_split + node.split_count]:
        if not _is_allowed(split, root_attribute, is_excluded):
            continue
        lower = upper = 0.0
        for edge in range(np.uint32(split.first_edge), np.uint32(split.first_edge + split.edge_count)):
            child = bounds[np.uint32(graph.edges[edge].child)]
            lower += child.lower
            upper += child.upper
            is_complete &= child.is_complete
        min_lower, min_upper = min(min_lower, lower), min(min_upper, upper)
    bound.upper, bound.is_complete = min_upper, is_complete
    bound.lower = max(bound.lower, min_lower) if bound.is_solved else min_lower


@scalar_kernel
def _propagate_limits(
    graph: Graph,
    min_losses: np.ndarray,
    root_attribute: int,
    is_excluded: np.ndarray,
    root_limit: float,
    limits: np.ndarray,
    nodes: np.ndarray,
    splits: np.ndarray,
) -> tuple[int, int, int]:
    """Fill `limits`, list the nodes and splits within them, and return the two counts and the edges read."""
    # Every edge descends one level, so in a queue all of a node's parents come before it.
    nodes[0], limits[0] = 0, root_limit
    node_count, queue_index, split_count, step_count = 1, 0, 0, 0
    while queue_index < node_count:
        node, limit = graph.nodes[nodes[queue_index]], limits[nodes[queue_index]]
        queue_index += 1
        for split_index in range(node.first_split, node.first_split + node.split_count):
            split = graph.splits[split_index]
            edges = graph.edges[split.first_edge : split.first_edge + split.edge_count]
            step_count += len(edges)
            slack = limit
            for edge in edges:
                slack -= min_losses[np.uint32(edge.child)]
            if slack >= 0 and _is_allowed(split, root_attribute, is_excluded):
                splits[split_count] = split_index
                split_count += 1
                for edge in edges:
                    if limits[edge.child] == -np.inf:
                        nodes[node_count] = edge.child
                        node_count += 1
                    limits[edge.child] = max(limits[edge.child], min_losses[edge.child] + slack)
    return node_count, split_count, step_count
