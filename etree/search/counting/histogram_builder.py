"""The interface between the search and the rows, and its implementation for rows in this process."""

from functools import cached_property
from typing import Protocol

import numpy as np

from etree.preprocessing.dataset import Dataset
from etree.search.counting.binned_data import BinnedData, Storage, create_binned_data
from etree.search.counting.histogram_cache import HistogramCache
from etree.search.counting.histogram_kernels import create_histogram_workspace, fill_histograms
from etree.search.counting.histograms import HISTOGRAM_BIN_DTYPE, Histograms, concatenate_histograms
from etree.search.counting.row_masks import BYTES_PER_WORD, create_mask_cache, hash_row_masks
from etree.trees.graph import NO_EDGE, Graph
from etree.utils.arrays import ensure_capacity
from etree.utils.limits import MAX_DEPTH

BATCH_NANOSECONDS = 8e6  # long enough to hide Python's overhead, short enough for time limits and Ctrl-C
BIN_NANOSECONDS = 4  # to write and scan one; this also bounds the memory of a batch
MIN_CACHED_CELLS = 40_000  # rows × attributes of a node, for the cache to repay Python's overhead
MIN_HISTOGRAM_CACHE_BYTES, MAX_HISTOGRAM_CACHE_BYTES = 16 << 20, 128 << 20


class HistogramBuilder(Protocol):
    """`edges` and `members` are a graph's, and `incoming_edges` is (node,) int32 or NO_EDGE."""

    row_count: int
    class_totals: np.ndarray  # (class,) float64 sums of row weights
    thread_count: int

    def estimate_costs(self, frequencies: np.ndarray) -> np.ndarray:
        """Return, for nodes of these frequencies, the fraction of a batch that each takes."""

    def build_histograms(
        self,
        edges: np.ndarray,
        members: np.ndarray,
        incoming_edges: np.ndarray,
        worker_index: int,
        graph: Graph | None = None,
        max_depth: int = MAX_DEPTH,
    ) -> Histograms:
        """Return the histograms of the nodes below `incoming_edges`, valid until the worker's next call.

        An edge's `child` must mean the same rows in every call, since it is the key of caches. Passing the
        `graph` that is being grown, and its `max_depth`, allows subtraction from a parent's histogram.
        """

    def hash_rows(self, edges: np.ndarray, members: np.ndarray, incoming_edges: np.ndarray) -> np.ndarray:
        """Return a (node,) uint64 hash of each node's rows that is additive over disjoint nodes.

        The edges may be those of any graph on these rows.
        """


class LocalHistogramBuilder:
    def __init__(self, dataset: Dataset, thread_count: int, cache_bytes: int) -> None:
        self.dataset = dataset
        self.data = self._counted_data = data = create_binned_data(dataset, thread_count)
        self.row_count, self.thread_count = len(dataset.target), thread_count
        if dataset.weights is None:
            word_counts = np.append(0, np.cumsum(np.bitwise_count(data.root_mask), dtype=np.int64))
            self.class_totals = np.diff(word_counts[data.class_ends], prepend=0).astype(np.float64)
        else:
            self.class_totals = np.bincount(dataset.target, dataset.weights, len(data.class_ends))
        self.rows_per_frequency = self.row_count / self.class_totals.sum()
        # Whole levels of masks with one row per word. Where another thread may have counted a node's parent,
        # the nearest ancestor in this thread's cache is further up.
        level_count = 2 if thread_count == 1 else 6
        self._mask_bytes = min(
            cache_bytes // 2 // thread_count, level_count * BYTES_PER_WORD * self.row_count + 2**20
        )
        is_coded = data.attributes["storage"] == Storage.CODES
        self._category_count = int(data.attributes["category_count"][is_coded].sum())
        self._workers: dict[int, HistogramWorker] = {}
        # Fuzzy branches overlap and are rounded, so they cannot be subtracted.
        self._cells_per_frequency = 0.0 if dataset.degrees else len(data.codes) * self.rows_per_frequency
        # Several threads expand more nodes in a round, so a parent is needed for longer.
        useful_bytes = max(8 * thread_count * data.codes.nbytes, MIN_HISTOGRAM_CACHE_BYTES)
        self._cache = HistogramCache(
            min(cache_bytes // 2, useful_bytes, MAX_HISTOGRAM_CACHE_BYTES), self._cells_per_frequency
        )

    def estimate_costs(self, frequencies: np.ndarray) -> np.ndarray:
        row_counts = frequencies * self.rows_per_frequency
        word_counts = np.minimum(row_counts, len(self._counted_data.root_mask))
        per_code = 1 if self.subtracts_siblings else 4  # subtraction saves most of the counting
        per_row = per_code * len(self.data.codes) + 4 * len(self.data.degree_offsets)
        per_word = 3 + self.data.bits.shape[1] / 10
        per_node = 100 * len(self.data.attributes)
        bin_counts = np.minimum(
            row_counts * len(self.data.codes), self._category_count * len(self.class_totals)
        )
        nanoseconds = per_node + per_row * row_counts + per_word * word_counts + BIN_NANOSECONDS * bin_counts
        return nanoseconds / BATCH_NANOSECONDS

    def build_histograms(
        self,
        edges: np.ndarray,
        members: np.ndarray,
        incoming_edges: np.ndarray,
        worker_index: int,
        graph: Graph | None = None,
        max_depth: int = MAX_DEPTH,
    ) -> Histograms:
        worker = self.get_worker(worker_index)
        if graph is None or not self.subtracts_siblings:
            return worker.build_histograms(edges, members, incoming_edges)

        def count_rows(edge_index: int) -> Histograms:
            offsets, bins = worker.build_histograms(edges, members, np.array([edge_index], np.int32))
            return Histograms(offsets, bins.view(np.uint8).copy().view(HISTOGRAM_BIN_DTYPE))

        if incoming_edges[0] == NO_EDGE and len(incoming_edges) == 1:
            return self._cache.put(0, count_rows(NO_EDGE))
        frequencies = graph.nodes["frequency"][edges["child"][incoming_edges]]
        is_large = (frequencies * self._cells_per_frequency >= MIN_CACHED_CELLS) & (incoming_edges != NO_EDGE)
        batches = self._cache.build_histograms(
            graph, incoming_edges[is_large], count_rows, worker.cells, max_depth
        )
        if not is_large.all():
            batches.append(worker.build_histograms(edges, members, incoming_edges[~is_large]))
        offsets, bins = batches[0] if len(batches) == 1 else worker.concatenate(batches)
        return Histograms(offsets[np.argsort(np.argsort(~is_large, kind="stable"))], bins)

    def hash_rows(self, edges: np.ndarray, members: np.ndarray, incoming_edges: np.ndarray) -> np.ndarray:
        return compute_row_hashes(self.data, edges, members, incoming_edges, 0, self._mask_bytes)

    def replace_counted_data(self, data: BinnedData) -> None:
        """Count `data` from now on, which must give equal counts. Row hashes keep to the original rows."""
        if data is not self._counted_data:
            self.rows_per_frequency *= len(data.root_mask) / len(self._counted_data.root_mask)
            self._counted_data, self._workers = data, {}

    def get_worker(self, worker_index: int) -> HistogramWorker:
        if worker_index not in self._workers:
            self._workers[worker_index] = HistogramWorker(self._counted_data, self._mask_bytes)
        return self._workers[worker_index]

    @cached_property
    def subtracts_siblings(self) -> bool:
        """Whether even the root's children have many more rows than distinct values."""
        return self._cells_per_frequency * self.class_totals.sum() >= max(
            4 * MIN_CACHED_CELLS, 16 * self._category_count
        )


class HistogramWorker:
    """One thread's mask cache, workspace and output buffer."""

    def __init__(self, data: BinnedData, cache_bytes: int) -> None:
        self._data = data
        self.masks = create_mask_cache(len(data.root_mask), cache_bytes)
        self.workspace = create_histogram_workspace(data)
        cell_counts = (data.attributes["category_count"].astype(np.int64) + 1) * len(data.class_ends)
        is_fuzzy = data.attributes["storage"] == Storage.DEGREES
        bin_counts = np.where(is_fuzzy, cell_counts, np.minimum(cell_counts, 64 * len(data.root_mask)))
        self._max_bin_count = int(bin_counts.sum()) + 1
        self._bins = np.empty(self._max_bin_count + 2**15, HISTOGRAM_BIN_DTYPE)
        self._joined_bins = np.empty(0, HISTOGRAM_BIN_DTYPE)

    @cached_property
    def cells(self) -> np.ndarray:
        """(class, code) float64 zeros."""
        return np.zeros((len(self._data.class_ends), self._data.attributes["category_count"].max() + 1))

    def concatenate(self, batches: list[Histograms]) -> Histograms:
        self._joined_bins = ensure_capacity(self._joined_bins, 0, sum(len(batch.bins) for batch in batches))
        return concatenate_histograms(batches, self._joined_bins)

    def build_histograms(
        self, edges: np.ndarray, members: np.ndarray, incoming_edges: np.ndarray
    ) -> Histograms:
        offsets = np.empty((len(incoming_edges), len(self._data.attributes) + 1), np.int64)
        arguments, node_count = (self._data, self.masks, self.workspace, edges, members, incoming_edges), 0
        while True:
            node_count = fill_histograms(
                *arguments, Histograms(offsets, self._bins), node_count, self._max_bin_count
            )
            length = offsets[node_count - 1, -1] if node_count else 0
            if node_count == len(incoming_edges):
                return Histograms(offsets, self._bins[:length])
            self._bins = ensure_capacity(self._bins, length, length + self._max_bin_count)


def compute_row_hashes(
    data: BinnedData,
    edges: np.ndarray,
    members: np.ndarray,
    incoming_edges: np.ndarray,
    seed: int,
    cache_bytes: int,
) -> np.ndarray:
    """As `HistogramBuilder.hash_rows`. Partitions of one table need different seeds."""
    hashes, masks = (
        np.empty(len(incoming_edges), np.uint64),
        create_mask_cache(len(data.root_mask), cache_bytes),
    )
    hash_row_masks(data, masks, edges, members, np.ascontiguousarray(incoming_edges, np.int32), seed, hashes)
    return hashes
