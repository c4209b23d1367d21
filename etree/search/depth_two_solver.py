"""The least loss of nodes in the last two levels, found from pair counts without creating their subtrees.

It is exact where every attribute is a candidate there, has one way to split, and is stored as bitsets.
"""

import numpy as np

from etree.preprocessing.attribute import SplitType
from etree.search.counting.binned_data import BinnedData, Storage
from etree.search.counting.deduplication import deduplicate_rows
from etree.search.counting.histogram_builder import BATCH_NANOSECONDS, HistogramBuilder, LocalHistogramBuilder
from etree.search.counting.histogram_kernels import HistogramWorkspace, count_by_class
from etree.search.counting.pair_count_cache import (
    EMPTY,
    PairCountCache,
    allocate_bitset_counts,
    create_pair_cache,
    load_pair_counts,
)
from etree.search.counting.pair_counts import PairCountWorkspace, create_pair_workspace, transpose_bits
from etree.search.counting.row_masks import RowMaskCache, load_row_mask
from etree.search.depth_two_kernels import (
    DepthTwoWorkspace,
    select_category,
    solve_one_level,
    solve_two_levels,
)
from etree.search.leaf_loss import LeafLoss
from etree.search.parameters import SearchOptions, SearchParameters
from etree.trees.graph import NO_EDGE, Graph, matches_edge
from etree.utils.jit import Integer, inlined, kernel
from etree.utils.vectors import LANES, broadcast, store

MAX_PAIR_COUNTS = 1 << 23  # bitsets² × classes; each thread holds four such tables
MAX_CACHED_PAIR_COUNTS = 1 << 22  # in the sides of an ancestor two levels up
MIN_GRANDPARENT_ROWS = 8000  # with fewer, subtracting tables takes longer than counting them
MIN_DEDUPLICATED_WORK = 500_000  # rows × tables of pair counts, to repay the search for equal rows
NO_TABLE = -1  # as a distance: too few siblings share a table, so the node counts its single bitsets
COUNTED_FRACTIONS = np.array([1, 0.3, 0.1])  # of a node's rows, by the distance to its base ancestor


class DepthTwoSolver:
    def __init__(self, histogram_builder: LocalHistogramBuilder, parameters: SearchParameters) -> None:
        self._histogram_builder, self._parameters = histogram_builder, parameters
        self._data, self._max_depth = histogram_builder.data, int(parameters.settings["max_depth"])
        self._bitset_count = int(self._data.attributes["width"].sum())
        self._bits_by_row = transpose_bits(self._data.bits)
        if histogram_builder.row_count * self._bitset_count ** (self._max_depth - 2) >= MIN_DEDUPLICATED_WORK:
            self._data, self._bits_by_row = deduplicate_rows(self._data, self._bits_by_row)
            histogram_builder.replace_counted_data(self._data)
        self._class_count = len(histogram_builder.class_totals)
        self._caches_all_sides = (
            histogram_builder.row_count >= MIN_GRANDPARENT_ROWS
            and self._bitset_count**3 * self._class_count <= MAX_CACHED_PAIR_COUNTS
        )
        self.group_size = 4 * self._bitset_count  # the nodes two levels below one split, which share work
        self._workspaces: dict[int, tuple[PairCountWorkspace, PairCountCache, DepthTwoWorkspace]] = {}

    @classmethod
    def create_if_applicable(
        cls, histogram_builder: HistogramBuilder, options: SearchOptions, parameters: SearchParameters
    ) -> DepthTwoSolver | None:
        attributes = parameters.attributes
        last_n_best = parameters.n_best.take([options.max_depth - 2, options.max_depth - 1], mode="clip")
        takes_all = last_n_best.min() == len(attributes) and not options.filters_candidates
        groups = options.min_leaf > 1 or attributes["merge"].any() or attributes["pool_below"].any()
        if not takes_all or groups or not isinstance(histogram_builder, LocalHistogramBuilder):
            return None
        layouts = histogram_builder.data.attributes
        has_one_split = (attributes["split_type"] == SplitType.MULTIWAY) | (layouts["width"] < 2)
        fits = 0 < int(layouts["width"].sum()) ** 2 * len(histogram_builder.class_totals) <= MAX_PAIR_COUNTS
        is_applicable = fits and (has_one_split & (layouts["storage"] == Storage.BITS)).all()
        return cls(histogram_builder, parameters) if is_applicable else None

    def can_solve(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        """Return a (node,) bool mask of the nodes in the last two levels. It excludes the root."""
        return graph.nodes["depth"][nodes] >= max(self._max_depth - 2, 1)

    def order_nodes(self, graph: Graph, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes with those that share pair counts adjacent, and the distance of each one's table.

        A node's table holds its pair counts or, in the last level, its parent's. Both are (node,) int64.
        """
        incoming_edges, is_last = graph.nodes["incoming_edge"][nodes], self._is_last_level(graph, nodes)
        table_edges, table_indices, node_counts = np.unique(
            np.where(is_last, graph.edges["parent_edge"][incoming_edges], incoming_edges),
            return_inverse=True,
            return_counts=True,
        )
        ranks, distances = self._order_tables(graph, table_edges)
        distances = distances[table_indices]
        distances[is_last & (node_counts[table_indices] <= 3 + self._bitset_count // 8)] = NO_TABLE
        order = np.argsort(ranks[table_indices], kind="stable")
        return nodes[order], distances[order]

    def _order_tables(self, graph: Graph, table_edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rank, and the distance to the base ancestor, of the node below each ascending edge."""
        edges, is_flag = graph.edges, self._data.attributes["width"] == 1
        parent_edges, attributes = edges["parent_edge"][table_edges], edges["attribute"][table_edges]
        is_side = is_flag[attributes] & (table_edges != NO_EDGE)
        distances = (is_side & (_get_run_lengths(parent_edges) > 3)).astype(np.int64)
        if not self._caches_all_sides:
            return np.arange(len(table_edges)), distances
        base_edges, parent_attributes = edges["parent_edge"][parent_edges], edges["attribute"][parent_edges]
        row_counts = graph.nodes["frequency"][np.where(base_edges == NO_EDGE, 0, edges["child"][base_edges])]
        is_far = is_side & is_flag[parent_attributes] & (parent_edges != NO_EDGE)
        is_far &= row_counts >= MIN_GRANDPARENT_ROWS
        is_far[is_far] = _get_run_lengths(base_edges[is_far]) > self._bitset_count // 2
        distances[is_far] = 2
        order = np.lexsort((attributes * is_far, parent_attributes * is_far, base_edges * is_far, is_far))
        return np.argsort(order), distances

    def estimate_costs(self, graph: Graph, nodes: np.ndarray, distances: np.ndarray | int = 1) -> np.ndarray:
        row_counts, pair_count = graph.nodes["frequency"][nodes], self._bitset_count**2
        per_row = self._histogram_builder.rows_per_frequency * (2.5 + pair_count / 3000)
        counting = row_counts * COUNTED_FRACTIONS[distances] * per_row
        two_levels = (counting + pair_count * self._class_count / 4 + 1000) / BATCH_NANOSECONDS
        one_level = self._histogram_builder.estimate_costs(row_counts) / 8
        return np.where(self._is_last_level(graph, nodes), one_level, two_levels)

    def solve(
        self, graph: Graph, nodes: np.ndarray, distances: np.ndarray, loss: LeafLoss, worker_index: int
    ) -> np.ndarray:
        """Return the (node,) float64 least loss of a subtree that splits each node."""
        if worker_index not in self._workspaces:
            self._workspaces[worker_index] = self._create_workspaces()
        worker, losses = self._histogram_builder.get_worker(worker_index), np.empty(len(nodes))
        packer, pair_cache, workspace = self._workspaces[worker_index]
        workspace.coefficients[:] = loss.max_costs[0], loss.coefficients["leaf_penalty"]
        counting = self._data, worker.masks, worker.workspace, packer, pair_cache
        kernel_loss = None if loss.coefficients["counts_errors"] else loss
        _solve_nodes(*counting, workspace, self._parameters, kernel_loss, graph, nodes, distances, losses)
        return (
            losses + np.einsum("ij,j->i", graph.counts[nodes], loss.min_costs)
            if loss.min_costs.any()
            else losses
        )

    def _is_last_level(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        return graph.nodes["depth"][nodes] == self._max_depth - 1

    def _create_workspaces(self) -> tuple[PairCountWorkspace, PairCountCache, DepthTwoWorkspace]:
        layouts, class_count, bitset_count = self._data.attributes, self._class_count, self._bitset_count
        workspace = DepthTwoWorkspace(
            counts=allocate_bitset_counts(bitset_count, class_count),
            totals=np.empty(class_count),
            leaf_counts=np.empty(class_count),
            max_counts=allocate_bitset_counts(bitset_count),
            attributes=layouts,
            wide_attributes=layouts[layouts["width"] > 1],
            flag_mask=allocate_bitset_counts(bitset_count),
            coefficients=np.empty(2),
        )
        workspace.flag_mask[layouts["first"][layouts["width"] == 1]] = -1
        pair_cache = create_pair_cache(
            bitset_count, class_count, bitset_count if self._caches_all_sides else 1
        )
        return create_pair_workspace(self._bits_by_row), pair_cache, workspace


def _get_run_lengths(keys: np.ndarray) -> np.ndarray:
    """Return, for each key, the length of its run of equal keys."""
    run_indices = np.concatenate([[0], keys[1:] != keys[:-1]]).cumsum()[: len(keys)]
    return np.bincount(run_indices)[run_indices]


@kernel
def _solve_nodes(
    data: BinnedData,
    masks: RowMaskCache,
    histogram_workspace: HistogramWorkspace,
    packer: PairCountWorkspace,
    pair_cache: PairCountCache,
    workspace: DepthTwoWorkspace,
    parameters: SearchParameters,
    loss: LeafLoss | None,
    graph: Graph,
    nodes: np.ndarray,
    distances: np.ndarray,
    losses: np.ndarray,
) -> None:
    loaded_edge, slot = np.int64(EMPTY), 0
    for index in range(len(nodes)):
        node, counts = graph.nodes[nodes[index]], graph.counts[nodes[index]]
        edge, is_last = graph.edges[node.incoming_edge], node.depth + 1 == parameters.settings.max_depth
        table_edge = np.int64(edge.parent_edge if is_last else node.incoming_edge)
        if distances[index] != NO_TABLE and table_edge != loaded_edge:
            slot = load_pair_counts(data, masks, packer, pair_cache, graph, table_edge, distances[index])
            loaded_edge = table_edge
        if not is_last:
            losses[index] = solve_two_levels(workspace, parameters, loss, pair_cache.tables[slot], counts)
            continue
        if distances[index] == NO_TABLE:
            _count_singles(
                data, masks, histogram_workspace, workspace.counts, graph, np.int64(node.incoming_edge)
            )
        else:
            layout, code = workspace.attributes[edge.attribute], 0
            while not matches_edge(edge, graph.members, code, layout.category_count):
                code += 1
            select_category(workspace, pair_cache.tables[slot], layout, code)
        losses[index] = solve_one_level(workspace, parameters, loss, counts)


@inlined
def _count_singles(
    data: BinnedData,
    masks: RowMaskCache,
    workspace: HistogramWorkspace,
    counts: np.ndarray,
    graph: Graph,
    edge_index: Integer,
) -> None:
    """Fill the (class, bitset) int32 `counts` for the node below an edge."""
    length = load_row_mask(data, masks, graph.edges, graph.members, edge_index)
    for offset in range(0, counts.size, LANES):
        store(counts, offset, broadcast(0))
    for column in range(count_by_class(data, workspace, masks.word_indices[:length], masks.words[:length])):
        for bitset in range(workspace.bitset_counts.shape[1]):
            counts[workspace.classes[column], bitset] = workspace.bitset_counts[column, bitset]
