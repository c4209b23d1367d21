"""The `HistogramBuilder` of a cluster: every partition counts the same nodes, and their tables are summed."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import numpy as np
from distributed import Future

from etree.mining.distributed.client import ClusterClient
from etree.preprocessing.attribute import Attribute
from etree.search.counting.binned_data import MAX_BITSET_CATEGORIES, BinnedData
from etree.search.counting.histogram_builder import HistogramWorker, compute_row_hashes
from etree.search.counting.histograms import (
    HISTOGRAM_BIN_DTYPE,
    Histograms,
    concatenate_histograms,
    sum_histograms,
)
from etree.search.counting.row_masks import BYTES_PER_WORD
from etree.trees.graph import EDGE_DTYPE, NO_EDGE, Graph, compact_members

BATCH_NANOSECONDS = 3e8  # long enough to hide a round trip, short enough for time limits and Ctrl-C
BATCH_BYTES = 16 << 20  # of one response
MAX_TASK_PARTITIONS = 8  # of one task, which needs them all in memory at once
CACHED_MASKS = 16  # as large as the root's

Paths = tuple[
    np.ndarray, np.ndarray, np.ndarray
]  # edges, members and incoming_edges, as `build_histograms` takes them


class ClusterHistogramBuilder:
    """Workers keep no state between batches, so any of them can take over from a lost one."""

    thread_count = 1

    def __init__(
        self,
        cluster: ClusterClient,
        partitions: Sequence[Future],
        attributes: Sequence[Attribute],
        class_totals: np.ndarray,
        row_count: int,
        is_weighted: bool,
    ) -> None:
        self.cluster, self._partitions, self.class_totals, self.row_count = (
            cluster,
            partitions,
            class_totals,
            row_count,
        )
        self.batch_count = 0
        sizes = np.array([attribute.size for attribute in attributes])
        self._cell_counts = (sizes + 1) * len(class_totals)
        self._coded_attribute_count = int(np.count_nonzero(is_weighted | (sizes > MAX_BITSET_CATEGORIES)))
        self._bitset_count = 0 if is_weighted else int(sizes[sizes <= MAX_BITSET_CATEGORIES].sum())
        # Binning and compiling come before the search, whose time limit they should not use up.
        for _ in cluster.gather_in_order(
            (cluster.submit(_warm_up, partition) for partition in partitions), "files encoded"
        ):
            pass
        self._core_count = max(min(sum(cluster.get_thread_counts().values()), len(partitions)), 1)

    def estimate_costs(self, frequencies: np.ndarray) -> np.ndarray:
        row_counts = frequencies * (self.row_count / self.class_totals.sum())
        bin_counts = np.minimum(self._cell_counts.sum(), len(self._cell_counts) * row_counts)
        summing = len(self._partitions) * (100 * len(self._cell_counts) + 10 * bin_counts)
        counting = 3 * self._coded_attribute_count * row_counts + (5 + self._bitset_count / 4) * np.minimum(
            row_counts, self.row_count / 64
        )
        time = (summing + counting) / self._core_count / BATCH_NANOSECONDS
        return np.maximum(
            time, (HISTOGRAM_BIN_DTYPE.itemsize * bin_counts + 8 * len(self._cell_counts)) / BATCH_BYTES
        )

    def build_histograms(
        self,
        edges: np.ndarray,
        members: np.ndarray,
        incoming_edges: np.ndarray,
        worker_index: int,
        graph: Graph | None = None,
        max_depth: int = 0,
    ) -> Histograms:
        cluster, paths, futures = self.cluster, _extract_paths(edges, members, incoming_edges), []
        thread_counts = cluster.get_thread_counts()
        for worker, partitions in self._group_by_worker().items():
            task_count = min(
                max(thread_counts.get(worker or "", 1), -(-len(partitions) // MAX_TASK_PARTITIONS)),
                len(partitions),
            )
            partial_sums = [
                cluster.submit(
                    _build_partition_histograms, paths, *partitions[first::task_count], worker=worker
                )
                for first in range(task_count)
            ]
            futures.append(
                cluster.submit(_add_all, *partial_sums, worker=worker) if task_count > 1 else partial_sums[0]
            )
        self.batch_count += 1
        return _add_all(*cluster.gather(futures))

    def hash_rows(self, edges: np.ndarray, members: np.ndarray, incoming_edges: np.ndarray) -> np.ndarray:
        paths = _extract_paths(edges, members, incoming_edges)
        futures = [
            self.cluster.submit(compute_row_hashes, partition, *paths, seed, BATCH_BYTES)
            for seed, partition in enumerate(self._partitions)
        ]
        return reduce(np.add, self.cluster.gather(futures))

    def _group_by_worker(self) -> dict[str | None, list[Future]]:
        """The partitions under None were lost, and are being recomputed."""
        groups: dict[str | None, list[Future]] = defaultdict(list)
        for partition, addresses in zip(
            self._partitions, self.cluster.get_worker_addresses(self._partitions), strict=True
        ):
            groups[min(addresses, key=lambda worker: len(groups.get(worker, ())), default=None)].append(
                partition
            )
        return groups


def _extract_paths(edges: np.ndarray, members: np.ndarray, incoming_edges: np.ndarray) -> Paths:
    """Return only the edges on the paths to the nodes, renumbered.

    `edges` has EDGE_DTYPE, `members` is int32, and `incoming_edges` is an integer array (nodes,).
    """
    steps, step = [np.empty(0, np.int64)], incoming_edges
    while len(step := np.unique(step[step != NO_EDGE])):
        steps.append(step)
        step = edges["parent_edge"][step]
    edge_indices = np.unique(np.concatenate(steps))

    def renumber(old_indices: np.ndarray) -> np.ndarray:
        return np.where(old_indices == NO_EDGE, NO_EDGE, np.searchsorted(edge_indices, old_indices)).astype(
            old_indices.dtype
        )

    path_edges = edges[edge_indices]
    path_edges["parent_edge"] = renumber(path_edges["parent_edge"])
    return path_edges, compact_members(path_edges, members), renumber(incoming_edges)


def _warm_up(partition: BinnedData) -> None:
    root = np.empty(0, EDGE_DTYPE), np.empty(0, np.int32), np.array([NO_EDGE], np.int32)
    _build_partition_histograms(root, partition, partition)


def _build_partition_histograms(paths: Paths, *partitions: BinnedData) -> Histograms:
    workers = (
        HistogramWorker(data, CACHED_MASKS * BYTES_PER_WORD * len(data.root_mask)) for data in partitions
    )
    return reduce(_add_pair, (worker.build_histograms(*paths) for worker in workers))


def _add_all(*batches: Histograms) -> Histograms:
    return reduce(_add_pair, batches)


def _add_pair(left: Histograms, right: Histograms) -> Histograms:
    node_count = len(left.offsets)
    pairs = np.arange(2 * node_count).reshape(2, node_count).T.ravel()
    return sum_histograms(concatenate_histograms([left, right]), pairs, 2 * np.arange(1, node_count + 1))
