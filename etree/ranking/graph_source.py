"""The graph that a ranker reads: a fixed one, or one that a grower extends on demand."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from etree.ranking.objective import Objective
from etree.search.bounds import Bounds
from etree.search.grower import LOSS_TOLERANCE, GraphGrower
from etree.search.loss import Loss
from etree.trees.graph import LEAF, NO_EDGE, Graph, NodeState
from etree.utils.monitor import SearchStopped


@dataclass(frozen=True, eq=False)
class Subgraph:
    """A compact copy of some splits of `base`, with parents numbered before their children."""

    graph: Graph
    base: Graph
    base_splits: np.ndarray  # (split,) int32: the index in `base`

    @classmethod
    def from_bounds(
        cls, base: Graph, bounds: Bounds, loss_limit: float = np.inf, max_depth: int | None = None
    ) -> Subgraph:
        """Return the splits above `max_depth` in the trees of `base` with a loss of at most `loss_limit`."""
        splits = (
            bounds.update(base)
            .find_feasible_subgraph(base, loss_limit + LOSS_TOLERANCE, found_only=True)
            .splits.copy()
        )
        if max_depth is not None:
            splits = splits[_get_split_depths(base)[splits] < max_depth]
        return cls(base.extract_subgraph(splits), base, splits)

    def restrict(self, loss: Loss, loss_limit: float) -> Subgraph:
        """Return the part that occurs in a tree with a `loss` of at most `loss_limit`."""
        part = Subgraph.from_bounds(self.graph, Bounds(loss), loss_limit)
        return Subgraph(part.graph, self.base, self.base_splits[part.base_splits])

    def limit_depth(self, max_depth: int) -> Subgraph:
        """Return the part that a search with this `max_depth` has."""
        splits = np.flatnonzero(_get_split_depths(self.graph) < max_depth)
        graph = self.graph.extract_subgraph(splits)
        return Subgraph(graph, self.base, self.base_splits[splits])

    @cached_property
    def base_edges(self) -> np.ndarray:
        return self.base.get_edge_indices(self.base_splits)

    @cached_property
    def base_nodes(self) -> np.ndarray:
        nodes = np.zeros(len(self.graph.nodes), np.int64)
        nodes[self.graph.edges["child"]] = self.base.edges["child"][self.base_edges]
        return nodes

    def map_to_base(self, tree_nodes: np.ndarray) -> None:
        """Replace the split and edge indices in `tree_nodes` with those of `base`."""
        splits, edges = tree_nodes["split"], tree_nodes["edge"]
        splits[:] = np.where(splits == LEAF, LEAF, self.base_splits[splits])
        edges[:] = np.where(edges == NO_EDGE, NO_EDGE, self.base_edges[edges])


def _get_split_depths(graph: Graph) -> np.ndarray:
    """Return the (split,) depth of each split's node."""
    return graph.nodes["depth"][graph.splits["node"]]


class GraphSource:
    """Without a grower, a request for unexpanded nodes raises SearchStopped("missing_nodes")."""

    def __init__(self, graph: Graph, grower: GraphGrower | None, row_hashes: np.ndarray | None) -> None:
        """`row_hashes` is (node,) uint64, as `hash_node_rows` of a grower returns."""
        self._graph, self.grower = graph, grower
        self._row_hashes = np.zeros(0, np.uint64) if row_hashes is None else row_hashes  # 0 until needed
        self._complete_size = -1

    @property
    def graph(self) -> Graph:
        return self.grower.graph if self.grower else self._graph

    @property
    def is_complete(self) -> bool:
        nodes = self.graph.nodes
        if self._complete_size != len(nodes) and not (nodes["state"] == NodeState.OPEN).any():
            self._complete_size = len(nodes)
        return self._complete_size == len(nodes)

    @property
    def can_hash_rows(self) -> bool:
        return self.grower is not None or len(self._row_hashes) > 0

    def grow_greedy_tree(self) -> None:
        if self.grower:
            self.grower.grow_greedy_tree()

    def expand_all_nodes(self) -> None:
        if self.is_complete:
            return
        if self.grower is None:
            raise SearchStopped("missing_nodes")
        self.grower.expand_all_nodes()

    def expand_within_bound(
        self,
        bounds: Bounds,
        slack: float,
        ceiling: float,
        top: float | None = None,
        requires_gain: bool = False,
    ) -> None:
        """Expand for the trees within `slack` of the least loss and within `ceiling`, or their `top`."""
        if self.is_complete:
            return
        if self.grower:
            self.grower.expand_within_bound(
                bounds, slack, ceiling, None if top is None else int(top), requires_gain
            )
            return
        graph = self.graph
        limit = min(bounds.update(graph).best_loss + slack, ceiling) + LOSS_TOLERANCE
        feasible = bounds.find_feasible_subgraph(graph, limit, found_only=False)
        may_split = feasible.loss_limits >= bounds.records["split"][feasible.nodes]
        if (graph.nodes["state"][feasible.nodes[may_split]] == NodeState.OPEN).any():
            raise SearchStopped("missing_nodes")

    def hash_rows(self, nodes: np.ndarray) -> np.ndarray:
        """Return an int64 hash of the training rows in each of `nodes`, which adds up over disjoint nodes."""
        if self.grower:
            if (extra_count := len(self.graph.nodes) - len(self._row_hashes)) > 0:
                self._row_hashes = np.append(self._row_hashes, np.zeros(extra_count, np.uint64))
            if len(new_nodes := np.unique(nodes[self._row_hashes[nodes] == 0])):
                self._row_hashes[new_nodes] = self.grower.hash_node_rows(self.graph, new_nodes)
        return self._row_hashes[nodes].view(np.int64)


def create_bounds(loss: Loss, objective: Objective) -> Bounds:
    """Return bounds for the trees that `objective.root` and `objective.forbidden` allow."""
    return Bounds(loss, root_attribute=objective.root, excluded_attributes=objective.forbidden)
