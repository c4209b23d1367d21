"""Histograms of large nodes, so that the larger child of a two-way split is its parent minus its sibling."""

import threading
from collections import OrderedDict
from collections.abc import Callable

import numpy as np

from etree.search.counting.histograms import Histograms, subtract_histogram
from etree.trees.graph import Graph

MIN_CELLS_PER_BIN = 3  # rows × attributes; with fewer, counting is as fast as subtracting


class HistogramCache:
    """A least-recently-used cache that all threads share. Each entry holds one node and never changes."""

    def __init__(self, max_bytes: int, cells_per_frequency: float) -> None:
        """`cells_per_frequency` converts a node's frequency to the number of codes that counting it reads."""
        self._free_bytes, self._cells_per_frequency = max_bytes, cells_per_frequency
        self._entries: OrderedDict[int, Histograms] = OrderedDict()
        self._lock = threading.Lock()

    def build_histograms(
        self,
        graph: Graph,
        incoming_edges: np.ndarray,
        count_rows: Callable[[int], Histograms],
        cells: np.ndarray,
        max_depth: int,
    ) -> list[Histograms]:
        """Return the histogram of the node below each of the (node,) int32 edges, none of which is NO_EDGE.

        `count_rows` builds that of any edge from its rows. `cells` is for `subtract_histogram`.
        Nodes at `max_depth` are never counted, so those just above are cached only for their siblings.
        """
        splits, frequencies = graph.splits[graph.edges["split"][incoming_edges]], graph.nodes["frequency"]
        is_two_way = splits["edge_count"] == 2
        sibling_edges = np.where(is_two_way, 2 * splits["first_edge"] + 1 - incoming_edges, incoming_edges)
        nodes, siblings = graph.edges["child"][incoming_edges], graph.edges["child"][sibling_edges]
        parents = np.where(is_two_way, splits["node"], -1)
        columns = (
            nodes,
            incoming_edges,
            parents,
            siblings,
            sibling_edges,
            frequencies[nodes],
            frequencies[siblings],
        )
        has_children = (graph.nodes["depth"][nodes] + 1 < max_depth).tolist()
        histograms: list[Histograms] = []
        for node, edge, parent, sibling, sibling_edge, frequency, sibling_frequency in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            is_parent = has_children[len(histograms)]
            if (histogram := self._get(node)) is None:
                total = self._get(parent)
                if total and (sibling_frequency < frequency or sibling in self._entries):
                    other = self._get(sibling) or self.put(sibling, count_rows(sibling_edge))
                    histogram, is_needed = subtract_histogram(total, other, cells), is_parent
                else:
                    histogram, is_needed = count_rows(edge), is_parent or total is not None
                if is_needed and frequency * self._cells_per_frequency >= MIN_CELLS_PER_BIN * len(
                    histogram.bins
                ):
                    self.put(node, histogram)
            histograms.append(histogram)
        return histograms

    def _get(self, node: int) -> Histograms | None:
        with self._lock:
            if node in self._entries:
                self._entries.move_to_end(node)
            return self._entries.get(node)

    def put(self, node: int, histogram: Histograms) -> Histograms:
        with self._lock:
            if node not in self._entries:
                self._entries[node] = histogram
                self._free_bytes -= _count_bytes(histogram)
            while self._free_bytes < 0:
                self._free_bytes += _count_bytes(self._entries.popitem(last=False)[1])
        return histogram


def _count_bytes(histogram: Histograms) -> int:
    allocation = histogram.bins.base if isinstance(histogram.bins.base, np.ndarray) else histogram.bins
    return histogram.offsets.nbytes + allocation.nbytes
