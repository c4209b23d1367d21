"""Sparse category × class histograms of a batch of nodes, and their sums and differences."""

from typing import NamedTuple

import numpy as np

from etree.utils.jit import define_record, inlined, scalar_kernel

HISTOGRAM_BIN_DTYPE = define_record(code=np.int32, label=np.int32, weight=np.float64)


class Histograms(NamedTuple):
    """Only nonempty bins, by code and then class. An attribute that a node's path has used up has none."""

    offsets: np.ndarray  # (node, attribute + 1) int64, into `bins`
    bins: np.ndarray  # (bin,) HISTOGRAM_BIN_DTYPE

    def get_bins(self, node_index: int, attribute_index: int) -> np.ndarray:
        start, stop = self.offsets[node_index, attribute_index : attribute_index + 2]
        return self.bins[start:stop]


def concatenate_histograms(batches: list[Histograms], buffer: np.ndarray | None = None) -> Histograms:
    """Each batch's `bins` must have no unused part. `buffer` receives the bins, if it is given."""
    starts = np.cumsum([0, *(len(batch.bins) for batch in batches)])
    offsets = np.concatenate([batch.offsets + start for batch, start in zip(batches, starts, strict=False)])
    bins = np.empty(starts[-1], HISTOGRAM_BIN_DTYPE) if buffer is None else buffer[: starts[-1]]
    # A byte view avoids NumPy's slower field-by-field copy of structured arrays.
    np.concatenate([batch.bins.view(np.uint8) for batch in batches], out=bins.view(np.uint8))
    return Histograms(offsets, bins)


def sum_histograms(histograms: Histograms, nodes: np.ndarray, group_ends: np.ndarray) -> Histograms:
    """Return one histogram for each group of nodes: a family, or one node's partitions on a cluster.

    `nodes` lists the integer indices into `histograms` group by group, and `group_ends` delimits the groups.
    """
    offsets = np.empty((len(group_ends), histograms.offsets.shape[1]), np.int64)
    sums, scratch = np.empty((2, len(histograms.bins)), HISTOGRAM_BIN_DTYPE)
    _sum_groups(
        histograms, nodes.astype(np.int64), group_ends.astype(np.int64), Histograms(offsets, sums), scratch
    )
    return Histograms(offsets, sums[: offsets[-1, -1]])


def subtract_histogram(parent: Histograms, child: Histograms, cells: np.ndarray) -> Histograms:
    """Return the histogram of the other child of a two-way split. Both arguments hold one node.

    `cells` is (class, code) float64 scratch space, which is zero before and after.
    """
    offsets, bins = np.zeros_like(parent.offsets), np.empty(len(parent.bins) + 1, HISTOGRAM_BIN_DTYPE)
    _subtract_bins(parent, child, cells, Histograms(offsets, bins))
    return Histograms(offsets, bins[: offsets[0, -1]])


@scalar_kernel
def _subtract_bins(parent: Histograms, child: Histograms, cells: np.ndarray, difference: Histograms) -> None:
    length = np.uint64(0)
    for attribute in range(parent.offsets.shape[1] - 1):
        child_bins = child.bins[child.offsets[0, attribute] : child.offsets[0, attribute + 1]]
        if len(child_bins):  # else the split has used the attribute up
            for cell in child_bins:
                cells[np.uint32(cell.label), np.uint32(cell.code)] = cell.weight
            for cell in parent.bins[parent.offsets[0, attribute] : parent.offsets[0, attribute + 1]]:
                label, code, result = np.uint32(cell.label), np.uint32(cell.code), difference.bins[length]
                weight, cells[label, code] = cell.weight - cells[label, code], 0.0
                result.code, result.label, result.weight = code, label, weight
                length += np.uint64(weight > 0)
        difference.offsets[0, attribute + 1] = length


@scalar_kernel
def _sum_groups(
    histograms: Histograms, nodes: np.ndarray, group_ends: np.ndarray, sums: Histograms, scratch: np.ndarray
) -> None:
    used_length = group_start = 0
    for group in range(len(group_ends)):
        sums.offsets[group, 0] = used_length
        for attribute in range(histograms.offsets.shape[1] - 1):
            total, length = sums.bins[used_length:], 0
            for node in nodes[group_start : group_ends[group]]:
                offsets = histograms.offsets[node, attribute:]
                length = _merge_bins(total[:length], histograms.bins[offsets[0] : offsets[1]], scratch)
                for index in range(length):
                    total[index] = scratch[index]
            used_length += length
            sums.offsets[group, attribute + 1] = used_length
        group_start = group_ends[group]


@inlined
def _merge_bins(left: np.ndarray, right: np.ndarray, merged: np.ndarray) -> int:
    left_index = right_index = length = 0
    while left_index < len(left) or right_index < len(right):
        left_key = _get_sort_key(left[left_index]) if left_index < len(left) else 1 << 62
        right_key = _get_sort_key(right[right_index]) if right_index < len(right) else 1 << 62
        merged[length] = left[left_index] if left_key <= right_key else right[right_index]
        if left_key == right_key:
            merged[length].weight += right[right_index].weight
        left_index += left_key <= right_key
        right_index += right_key <= left_key
        length += 1
    return length


@inlined
def _get_sort_key(cell: np.record) -> int:
    return (np.int64(cell.code) << 16) + cell.label
