"""The kernels that count a node's rows by category and class. A *column* is a class present in the node."""

import numpy as np

from etree.search.counting.binned_data import BinnedData, Storage, allocate_bit_matrix
from etree.search.counting.histograms import Histograms
from etree.search.counting.row_masks import RowMaskCache, get_degree, load_row_mask
from etree.trees.graph import NO_EDGE
from etree.utils.array_struct import ArrayStruct
from etree.utils.float_vectors import DEGREE_LANES, add_degrees, create_zero_sums, get_lane
from etree.utils.intrinsics import ONE, count_trailing_zeros, match_range, popcount
from etree.utils.jit import Integer, inlined, kernel, subroutine

MAX_CELLS_PER_ROW = 8  # with more, marking the touched cells is faster than scanning the counts
MAX_CELLS_PER_WEIGHTED_ROW = 3


class HistogramWorkspace(ArrayStruct):
    """One thread's scratch arrays. The last four are all zero between uses."""

    classes: np.ndarray  # (column,) int32
    row_ends: np.ndarray  # (column,) int64: where each class ends among the node's rows
    bitset_counts: np.ndarray  # (column, bitset) int64
    rows: np.ndarray  # (row,) uint32; empty if all attributes are bitsets
    weights: np.ndarray  # (row,) float64 of those rows; empty without weights
    is_used_up: np.ndarray  # (attribute,) bool
    cell_weights: np.ndarray  # (cell,) float64
    cell_counts: np.ndarray  # (cell + 64,) uint32, which is faster where rows have no weights
    touched_cells: np.ndarray  # uint64: a bit for each cell
    touched_words: np.ndarray  # uint64: a bit for each word of `touched_cells`


def create_histogram_workspace(data: BinnedData) -> HistogramWorkspace:
    class_count, layouts = len(data.class_ends), data.attributes
    category_counts = layouts["category_count"][layouts["storage"] != Storage.BITS]
    cell_count = (int(category_counts.max(initial=0)) + DEGREE_LANES) << (class_count - 1).bit_length()
    return HistogramWorkspace(
        classes=np.empty(class_count, np.int32),
        row_ends=np.empty(class_count, np.int64),
        bitset_counts=allocate_bit_matrix(class_count, data.bits.shape[1]).view(np.int64),
        rows=np.empty(64 * len(data.root_mask) if len(category_counts) else 0, np.uint32),
        weights=np.empty(len(data.weights)),
        is_used_up=np.empty(len(layouts), np.bool_),
        cell_weights=np.zeros(cell_count if len(data.weights) else 0),
        cell_counts=np.zeros(0 if len(data.weights) else cell_count + 64, np.uint32),
        touched_cells=np.zeros(cell_count // 64 + 1, np.uint64),
        touched_words=np.zeros(cell_count // 4096 + 1, np.uint64),
    )


@kernel
def fill_histograms(
    data: BinnedData,
    masks: RowMaskCache,
    workspace: HistogramWorkspace,
    edges: np.ndarray,
    members: np.ndarray,
    incoming_edges: np.ndarray,
    histograms: Histograms,
    first_node: int,
    max_bin_count: int,
) -> int:
    """Count the nodes from `first_node` on, while `max_bin_count` more bins fit. Return the next node."""
    for node in range(first_node, len(incoming_edges)):
        length = histograms.offsets[node - 1, -1] if node else 0
        if length + max_bin_count > len(histograms.bins):
            return node
        edge_index = np.int64(incoming_edges[node])
        word_count = load_row_mask(data, masks, edges, members, edge_index)
        column_count = count_by_class(
            data, workspace, masks.word_indices[:word_count], masks.words[:word_count]
        )
        row_count = workspace.row_ends[column_count - 1] if column_count else 0
        _apply_path(data, workspace, edges, members, edge_index, row_count)
        histograms.offsets[node, 0] = length
        for attribute in range(len(data.attributes)):
            layout, bins = data.attributes[attribute], histograms.bins[length:]
            if column_count and not workspace.is_used_up[attribute]:
                if layout.storage == Storage.BITS:
                    length += _write_bitset_bins(workspace, layout, column_count, bins)
                elif layout.storage == Storage.CODES:
                    length += _count_codes(workspace, data.codes[layout.first], layout, column_count, bins)
                else:
                    length += _sum_degrees(workspace, data, layout, column_count, bins)
            histograms.offsets[node, attribute + 1] = length
    return len(incoming_edges)


@subroutine
def count_by_class(
    data: BinnedData, workspace: HistogramWorkspace, word_indices: np.ndarray, words: np.ndarray
) -> int:
    """Count a mask's rows in each bitset and list them, class by class. Return the number of columns."""
    column_count = start = row_count = 0
    for class_index in range(len(data.class_ends)):
        if start == len(words) or word_indices[start] >= data.class_ends[class_index]:
            continue
        counts, class_size = workspace.bitset_counts[column_count], 0
        for plane in range(data.plane_ends.shape[1]):
            stop, class_size = start, 2 * class_size
            while stop < len(words) and word_indices[stop] < data.plane_ends[class_index, plane]:
                stop += 1
            for bitset in range(len(counts)):
                counts[bitset] = 2 * counts[bitset] if plane else 0
            plane_indices, plane_words, start = word_indices[start:stop], words[start:stop], stop
            _count_bitsets(data.bits, plane_indices, plane_words, counts)
            if len(workspace.rows):
                class_size += _list_rows(plane_indices, plane_words, workspace.rows[row_count:])
            else:
                for word in plane_words:
                    class_size += popcount(word)
        row_count += class_size
        workspace.classes[column_count], workspace.row_ends[column_count] = class_index, row_count
        column_count += 1
    return column_count


@subroutine
def _count_bitsets(bits: np.ndarray, word_indices: np.ndarray, words: np.ndarray, counts: np.ndarray) -> None:
    # Four words at a time, so that the counts are loaded and stored a quarter as often.
    unrolled_length = len(words) - len(words) % 4
    for index in range(0, unrolled_length, 4):
        a, b = bits[word_indices[index]], bits[word_indices[index + 1]]
        c, d = bits[word_indices[index + 2]], bits[word_indices[index + 3]]
        mask_a, mask_b, mask_c, mask_d = words[index], words[index + 1], words[index + 2], words[index + 3]
        for bitset in range(len(counts)):
            counts[bitset] += (popcount(a[bitset] & mask_a) + popcount(b[bitset] & mask_b)) + (
                popcount(c[bitset] & mask_c) + popcount(d[bitset] & mask_d)
            )
    for index in range(unrolled_length, len(words)):
        a, mask_a = bits[word_indices[index]], words[index]
        for bitset in range(len(counts)):
            counts[bitset] += popcount(a[bitset] & mask_a)


@inlined
def _list_rows(word_indices: np.ndarray, words: np.ndarray, rows: np.ndarray) -> Integer:
    """Write the indices of a mask's rows into `rows`, and return their number."""
    row_count = np.uint64(0)
    for index in range(len(words)):
        word, first_row = words[index], 64 * np.int64(word_indices[index])
        while word:
            rows[row_count] = first_row + count_trailing_zeros(word)
            row_count += ONE
            word &= word - ONE
    return np.int64(row_count)


@subroutine
def _apply_path(
    data: BinnedData,
    workspace: HistogramWorkspace,
    edges: np.ndarray,
    members: np.ndarray,
    edge_index: Integer,
    row_count: int,
) -> None:
    """Mark the attributes that the node's path has used up, and compute the weights of its rows."""
    for attribute in range(len(workspace.is_used_up)):
        workspace.is_used_up[attribute] = False
    if len(data.weights):
        for index in range(row_count):
            workspace.weights[index] = data.weights[workspace.rows[index]]
    while edge_index != NO_EDGE:
        edge = edges[edge_index]
        layout = data.attributes[edge.attribute]
        workspace.is_used_up[edge.attribute] = layout.is_single_use
        if layout.storage == Storage.DEGREES:
            for index in range(row_count):
                weight = workspace.weights[index] * get_degree(
                    data, layout, edge, members, workspace.rows[index]
                )
                workspace.weights[index] = weight + data.rounding_offset - data.rounding_offset
        edge_index = edge.parent_edge


@inlined
def _append_bin(bins: np.ndarray, length: int, code: Integer, class_index: int, weight: float) -> int:
    """Return the new length. There is no branch: an empty bin is overwritten by the next."""
    cell = bins[np.uint64(length)]
    cell.code, cell.label, cell.weight = code, class_index, weight
    return length + (weight > 0)


@inlined
def _write_bitset_bins(
    workspace: HistogramWorkspace, layout: np.record, column_count: int, bins: np.ndarray
) -> int:
    counts, length, start = workspace.bitset_counts, 0, 0
    for column in range(column_count):
        first_count = workspace.row_ends[column] - start
        for bitset in range(layout.first, layout.first + layout.width):
            first_count -= counts[column, bitset]
        length = _append_bin(bins, length, 0, workspace.classes[column], first_count)
        start = workspace.row_ends[column]
    for bitset in range(layout.width):
        for column in range(column_count):
            count = counts[column, layout.first + bitset]
            length = _append_bin(bins, length, bitset + 1, workspace.classes[column], count)
    return length


@subroutine
def _count_codes(
    workspace: HistogramWorkspace, codes: np.ndarray, layout: np.record, column_count: int, bins: np.ndarray
) -> int:
    code_count, start = layout.category_count + 1, 0
    max_cells_per_row = MAX_CELLS_PER_WEIGHTED_ROW if len(workspace.weights) else MAX_CELLS_PER_ROW
    if max_cells_per_row * workspace.row_ends[column_count - 1] < code_count * column_count:
        return _count_sparse_codes(workspace, codes, code_count, column_count, bins)
    # Cells lie class by class, so that those in use at one time fit the first-level cache.
    for column in range(column_count):
        rows = workspace.rows[start : workspace.row_ends[column]]
        if len(workspace.weights):
            cell_weights, weights = workspace.cell_weights[column * code_count :], workspace.weights[start:]
            for index in range(len(rows)):
                cell_weights[codes[rows[index]]] += weights[index]
        else:
            cell_counts = workspace.cell_counts[column * code_count :]
            for index in range(len(rows)):
                cell_counts[codes[rows[index]]] += 1
        start = workspace.row_ends[column]
    return _collect_cells(workspace, code_count, column_count, bins)


@inlined
def _take_cell(workspace: HistogramWorkspace, cell: Integer) -> float:
    """Return a cell's weight, and reset it."""
    if len(workspace.weights):
        weight, workspace.cell_weights[np.uint64(cell)] = workspace.cell_weights[np.uint64(cell)], 0.0
    else:
        weight = np.float64(workspace.cell_counts[np.uint64(cell)])
        workspace.cell_counts[np.uint64(cell)] = 0
    return weight


@subroutine
def _collect_cells(
    workspace: HistogramWorkspace, code_count: Integer, column_count: int, bins: np.ndarray
) -> int:
    length = 0
    for first_code in range(0, code_count, 64):
        empty_codes = np.uint64(0) if len(workspace.weights) else ~np.uint64(0)
        for column in range(0 if len(workspace.weights) else column_count):
            empty_codes &= match_range(workspace.cell_counts, column * code_count + first_code, 0, 0)
        codes = ~empty_codes & (~np.uint64(0) >> np.uint64(max(first_code + 64 - code_count, 0)))
        while codes:
            code = first_code + count_trailing_zeros(codes)
            for column in range(column_count):
                weight = _take_cell(workspace, column * code_count + code)
                length = _append_bin(bins, length, code, workspace.classes[column], weight)
            codes &= codes - ONE
    return length


@inlined
def _count_sparse_codes(
    workspace: HistogramWorkspace, codes: np.ndarray, code_count: int, column_count: int, bins: np.ndarray
) -> int:
    """A small node would spend its time reading empty cells, so it marks the ones that it touches."""
    touched_cells, touched_words = workspace.touched_cells, workspace.touched_words
    shift = start = length = 0
    while 1 << shift < column_count:
        shift += 1
    for column in range(column_count):
        rows, weights = workspace.rows[start : workspace.row_ends[column]], workspace.weights[start:]
        for index in range(len(rows)):
            cell = np.uint64((np.int64(codes[rows[index]]) << shift) + column)
            if len(workspace.weights):
                workspace.cell_weights[cell] += weights[index]
            else:
                workspace.cell_counts[cell] += 1
            touched_cells[cell >> np.uint64(6)] |= ONE << (cell & np.uint64(63))
            touched_words[cell >> np.uint64(12)] |= ONE << ((cell >> np.uint64(6)) & np.uint64(63))
        start = workspace.row_ends[column]
    for block in range((code_count << shift) // 4096 + 1):
        words, touched_words[block] = touched_words[block], 0
        while words:
            word_index = np.uint64(64 * block + count_trailing_zeros(words))
            word, touched_cells[word_index] = touched_cells[word_index], 0
            while word:
                cell_index = 64 * np.int64(word_index) + count_trailing_zeros(word)
                class_index = workspace.classes[np.uint64(cell_index & ((1 << shift) - 1))]
                length = _append_bin(
                    bins, length, cell_index >> shift, class_index, _take_cell(workspace, cell_index)
                )
                word &= word - ONE
            words &= words - ONE
    return length


@subroutine
def _sum_degrees(
    workspace: HistogramWorkspace, data: BinnedData, layout: np.record, column_count: int, bins: np.ndarray
) -> int:
    offsets, rounding_offset = data.degree_offsets[layout.first], np.float64(data.rounding_offset)
    for code in range(0, layout.width, DEGREE_LANES):
        degrees, start = data.degrees[code:], 0
        for column in range(column_count):
            rows, weights = workspace.rows[start : workspace.row_ends[column]], workspace.weights[start:]
            sums = create_zero_sums()
            for index in range(len(rows)):
                sums = add_degrees(sums, degrees, offsets[rows[index]], weights[index], rounding_offset)
            for lane in range(min(DEGREE_LANES, layout.width - code)):
                workspace.cell_weights[column * layout.width + code + lane] = get_lane(sums, lane)
            start = workspace.row_ends[column]
    return _collect_cells(workspace, np.int64(layout.width), column_count, bins)
