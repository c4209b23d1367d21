"""The part of expanding nodes that runs on a worker thread: histograms, then candidate splits."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from etree.preprocessing.attribute import SplitType
from etree.search.counting.histogram_builder import HistogramBuilder, LocalHistogramBuilder
from etree.search.counting.histograms import Histograms, sum_histograms
from etree.search.implications import Implications
from etree.search.leaf_loss import NO_LOSS, LeafLoss
from etree.search.parameters import ALL_THRESHOLDS, SearchOptions, SearchParameters
from etree.search.split_workspace import Callbacks, SplitWorkspace, create_workspace
from etree.search.splitter import (
    ALL_SPLITS,
    NO_FILTER,
    CandidateBatch,
    SplitFilter,
    allocate_batch,
    find_candidates,
)
from etree.trees.graph import Graph

ALL_CUTS_COST_FACTOR = 25  # writing and linking a cut, against counting a row


class Expansion(NamedTuple):
    batch: CandidateBatch
    min_dropped_losses: np.ndarray | None  # (node,) float64, under a loss limit
    error: BaseException | None  # raised by a callback; the batch then lacks some splits


class NodeExpander:
    def __init__(
        self,
        histogram_builder: HistogramBuilder,
        options: SearchOptions,
        parameters: SearchParameters,
        implications: Implications,
        check: Callable[[], None],
        has_all_splits: bool,
    ) -> None:
        """`check` raises to stop the work within one node.

        With `has_all_splits`, every edge's split is in the graph.
        """
        self._has_all_splits = has_all_splits
        self._histogram_builder, self._options, self._parameters = histogram_builder, options, parameters
        self._implications, self._check = implications, check
        self._spare_batches: deque[CandidateBatch] = deque()
        self._workspaces: dict[int, tuple[SplitWorkspace, Callbacks]] = {}
        split_types = parameters.attributes["split_type"]
        code_counts = parameters.attributes["category_count"].astype(np.int64) + 1
        is_threshold = split_types == SplitType.THRESHOLD
        has_many_cuts = bool((is_threshold & (code_counts > 2)).any())
        self.threshold_count = (options.thresholds or ALL_THRESHOLDS) if has_many_cuts else 1
        cut_counts = np.where(is_threshold, np.minimum(2 * code_counts, self.threshold_count), 1)
        edge_counts = np.where(split_types == SplitType.MULTIWAY, code_counts, 2 * cut_counts)
        self._max_attribute_count = int(parameters.n_best.max())
        self._max_edge_count = int(np.sort(edge_counts)[::-1][: self._max_attribute_count].sum())

    def estimate_costs(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        costs = self._histogram_builder.estimate_costs(graph.nodes["frequency"][nodes])
        return costs * ALL_CUTS_COST_FACTOR if self.threshold_count == ALL_THRESHOLDS else costs

    def find_group_ends(self, graph: Graph, nodes: np.ndarray) -> np.ndarray | None:
        """Return the (group,) int64 ends of the runs of `nodes` that must share a batch, if any must."""
        if self._options.siblings:
            return find_family_ends(graph, nodes)
        builder = self._histogram_builder
        if len(nodes) <= 2 or not (self._has_all_splits and isinstance(builder, LocalHistogramBuilder)):
            return None
        if builder.thread_count == 1 or not builder.subtracts_siblings:
            return None
        # On two threads, both children of a two-way split would count the smaller one.
        splits = graph.edges["split"][graph.nodes["incoming_edge"][nodes]]
        is_paired = (splits[:-1] == splits[1:]) & (graph.splits["edge_count"][splits[1:]] == 2)
        return np.append(np.flatnonzero(~is_paired) + 1, len(nodes))

    def expand(
        self,
        graph: Graph,
        nodes: np.ndarray,
        worker_index: int,
        *,
        best_only: bool = False,
        selected_keys: np.ndarray = ALL_SPLITS,
        loss: LeafLoss | None = None,
        limits: np.ndarray | None = None,
    ) -> Expansion:
        """Find the candidates of (node,) int64 `nodes`. Under `siblings`, families must be complete.

        `best_only` keeps one split per attribute. With `loss` and (node,) float64 `limits`, a split is kept
        only if its children, as leaves, are within the node's limit.
        """
        workspace, callbacks = self._get_workspace(worker_index)
        histograms = self._histogram_builder.build_histograms(
            graph.edges,
            graph.members,
            graph.nodes["incoming_edge"][nodes],
            worker_index,
            graph if self._has_all_splits else None,
            self._options.max_depth,
        )
        family_histograms, family_counts = histograms, graph.counts.take(nodes, axis=0)
        family_ends, bin_count = np.arange(1, len(nodes) + 1), len(histograms.bins)
        if self._options.siblings:
            family_ends = find_family_ends(graph, nodes)
            family_sizes = np.diff(family_ends, prepend=0)
            family_histograms = sum_histograms(histograms, np.arange(len(nodes)), family_ends)
            family_counts = np.add.reduceat(family_counts, family_ends - family_sizes)
            bin_count = int(_count_bins(family_histograms) @ family_sizes)
        # A bin adds at most one cut, with two placements of the missing values and two edges for each.
        edge_capacity = min(len(nodes) * self._max_edge_count, 4 * bin_count + 2 * len(nodes))
        batch = self._take_batch(nodes, edge_capacity + 2, len(histograms.bins), graph.counts.shape[1])
        split_filter, offsets = None, 0.0
        if loss is not None and limits is not None:
            offsets = np.einsum("ij,j->i", family_counts, loss.min_costs)
            split_filter = SplitFilter(
                limits - offsets, np.full(len(nodes), np.inf), np.empty(len(loss.classes))
            )
        find_candidates(
            graph,
            self._parameters,
            self._implications,
            workspace,
            histograms,
            family_histograms,
            family_counts,
            family_ends,
            1 if best_only else self.threshold_count,
            loss or NO_LOSS,
            split_filter or NO_FILTER,
            selected_keys,
            batch,
        )
        error = callbacks.pop_error()
        if error or (best_only and self.threshold_count > 1):
            batch.is_partial[:] = True
        return Expansion(batch, split_filter.min_dropped_losses + offsets if split_filter else None, error)

    def release(self, batch: CandidateBatch) -> None:
        """Return a linked batch to the pool. Reusing its arrays avoids their page faults."""
        self._spare_batches.append(batch)

    def clear_buffers(self) -> None:
        self._spare_batches.clear()

    def _take_batch(
        self, nodes: np.ndarray, edge_count: int, member_count: int, class_count: int
    ) -> CandidateBatch:
        with suppress(IndexError):
            batch = self._spare_batches.pop()
            if len(batch.edges) >= edge_count and len(batch.members) >= member_count:
                batch.lengths[:] = 0
                return batch._replace(nodes=nodes, is_partial=np.zeros(len(nodes), bool))
        return allocate_batch(nodes, edge_count * 5 // 4, member_count * 2, class_count)

    def _get_workspace(self, worker_index: int) -> tuple[SplitWorkspace, Callbacks]:
        if worker_index not in self._workspaces:
            workspace = create_workspace(self._parameters, self.threshold_count)
            self._workspaces[worker_index] = (
                workspace,
                Callbacks(workspace, self._options.criterion, self._check),
            )
        return self._workspaces[worker_index]


def find_family_ends(graph: Graph, nodes: np.ndarray) -> np.ndarray:
    """Return the (family,) int64 end of each run of children of one split among `nodes`."""
    if len(nodes) == 1:
        return np.ones(1, np.int64)
    splits = graph.edges["split"][graph.nodes["incoming_edge"][nodes]]
    return np.append(np.flatnonzero(np.diff(splits)) + 1, len(nodes))


def _count_bins(histograms: Histograms) -> np.ndarray:
    return histograms.offsets[:, -1] - histograms.offsets[:, 0]
