"""A node's rows as a sparse bitset: its nonzero words (uint64) and their indices (uint32).

A node's mask is its parent's, filtered by one edge. Recent masks stay in a ring buffer, and one that has been
overwritten is derived again from the nearest ancestor that is still there.
"""

import numpy as np

from etree.search.counting.binned_data import BinnedData, Storage
from etree.trees.graph import NO_EDGE, EdgeTest, matches_edge
from etree.utils.array_struct import ArrayStruct
from etree.utils.intrinsics import ONE, count_trailing_zeros, match_range, mix_bits
from etree.utils.jit import Integer, define_record, inlined, kernel, subroutine
from etree.utils.limits import MAX_DEPTH

BYTES_PER_WORD = 12
CACHE_ENTRY_DTYPE = define_record(node=np.int64, start=np.int64, length=np.int64)


class RowMaskCache(ArrayStruct):
    word_indices: np.ndarray  # with `words`, the current mask
    words: np.ndarray
    ring_indices: np.ndarray
    ring_words: np.ndarray
    entries: np.ndarray  # CACHE_ENTRY_DTYPE, by the low bits of the node's index
    write_position: np.ndarray  # (1,) int64: the ring's position, not wrapped
    path: np.ndarray  # (depth,) int32 scratch


def create_mask_cache(word_count: int, cache_bytes: int) -> RowMaskCache:
    capacity = max(cache_bytes // BYTES_PER_WORD, 1)
    return RowMaskCache(
        np.empty(word_count, np.uint32),
        np.empty(word_count, np.uint64),
        np.empty(capacity, np.uint32),
        np.empty(capacity, np.uint64),
        np.zeros(1 << min(capacity // 8, 1 << 16).bit_length(), CACHE_ENTRY_DTYPE),  # node 0 is never cached
        np.zeros(1, np.int64),
        np.empty(MAX_DEPTH + 1, np.int32),
    )


@subroutine
def load_row_mask(
    data: BinnedData, masks: RowMaskCache, edges: np.ndarray, members: np.ndarray, edge_index: Integer
) -> int:
    """Make the mask of the node below an edge the current one, and return its length."""
    step_count, length = 0, -1
    while edge_index != NO_EDGE and length < 0:
        length = _read_cache(masks, edges[edge_index].child)
        if length < 0:
            masks.path[step_count] = edge_index
            step_count += 1
            edge_index = edges[edge_index].parent_edge
    if length < 0:
        length = len(data.root_mask)
        for index in range(length):
            masks.word_indices[index], masks.words[index] = index, data.root_mask[index]
    for step in range(step_count - 1, -1, -1):
        edge = edges[masks.path[step]]
        length = _filter_mask(data, edge, members, masks.word_indices[:length], masks.words[:length])
        _write_cache(masks, edge.child, length)
    return length


@kernel
def hash_row_masks(
    data: BinnedData,
    masks: RowMaskCache,
    edges: np.ndarray,
    members: np.ndarray,
    incoming_edges: np.ndarray,
    seed: int,
    hashes: np.ndarray,
) -> None:
    """Set each (node,) uint64 hash to the sum, modulo 2⁶⁴, of a pseudorandom number for each of its rows."""
    half = np.uint64(32)
    for node in range(len(incoming_edges)):
        total = np.uint64(0)
        for index in range(load_row_mask(data, masks, edges, members, np.int64(incoming_edges[node]))):
            word, factor = (
                masks.words[index],
                mix_bits(np.uint64((seed << 32) + masks.word_indices[index] + 1)),
            )
            # By halves, so that every row's number keeps 32 significant bits.
            total += (word >> half) * (factor | ONE) + (word << half >> half) * (mix_bits(factor) | ONE)
        hashes[node] = total


@inlined
def get_degree(
    data: BinnedData, layout: np.record, edge: np.record, members: np.ndarray, row: Integer
) -> float:
    """Return the degree to which a row belongs to a branch of a fuzzy attribute."""
    offset = data.degree_offsets[np.uint64(layout.first), row]
    if edge.test == EdgeTest.EQUAL and not edge.missing:
        return data.degrees[offset + np.uint64(edge.code)]
    degree = 0.0
    for code in range(layout.width):
        if matches_edge(edge, members, code, layout.category_count):
            degree += data.degrees[offset + np.uint64(code)]
    return degree


@subroutine
def _filter_mask(
    data: BinnedData, edge: np.record, members: np.ndarray, word_indices: np.ndarray, words: np.ndarray
) -> int:
    """Keep the rows that match the edge, and return the mask's new length."""
    layout = data.attributes[edge.attribute]
    if layout.first_list >= 0 and edge.test == EdgeTest.EQUAL and not edge.missing:
        offsets = data.row_list_offsets[layout.first_list + edge.code :]
        if offsets[1] - offsets[0] < 2 * len(words):
            return _intersect_with_list(data.row_lists[offsets[0] : offsets[1]], word_indices, words)
    if layout.storage == Storage.BITS:
        _filter_by_bitsets(data.bits, layout, edge, members, word_indices, words)
    elif layout.storage == Storage.CODES and edge.test != EdgeTest.AMONG:
        _filter_by_range(data.codes[layout.first], layout.category_count, edge, word_indices, words)
    else:
        _filter_row_by_row(data, layout, edge, members, word_indices, words)
    length = 0
    for index in range(len(words)):
        word = words[index]
        word_indices[np.uint64(length)], words[np.uint64(length)] = word_indices[index], word
        length += word != 0
    return length


@inlined
def _filter_by_bitsets(
    bits: np.ndarray,
    layout: np.record,
    edge: np.record,
    members: np.ndarray,
    word_indices: np.ndarray,
    words: np.ndarray,
) -> None:
    # The first category has no bitset, so a branch that takes it is the complement of the others.
    takes_first = matches_edge(edge, members, 0, layout.category_count)
    bitsets = np.uint64(0)
    for code in range(1, layout.width + 1):
        if matches_edge(edge, members, code, layout.category_count) != takes_first:
            bitsets |= ONE << np.uint64(code - 1)
    flip = ~np.uint64(0) if takes_first else np.uint64(0)
    for index in range(len(words)):
        union, remaining = np.uint64(0), bitsets
        while remaining:
            union |= bits[word_indices[index], np.uint64(layout.first + count_trailing_zeros(remaining))]
            remaining &= remaining - ONE
        words[index] &= union ^ flip


@inlined
def _filter_by_range(
    codes: np.ndarray, missing_code: int, edge: np.record, word_indices: np.ndarray, words: np.ndarray
) -> None:
    low = 0 if edge.test == EdgeTest.BELOW else edge.code
    high = missing_code if edge.test == EdgeTest.ABOVE else edge.code
    if edge.code < 0:  # no category: the range holds only the missing code, which is decided separately
        low = high = missing_code
    flip = ~np.uint64(0) if edge.test == EdgeTest.OTHER else np.uint64(0)
    missing_mask = ~np.uint64(0) if edge.missing else np.uint64(0)
    for index in range(len(words)):
        first_row = 64 * np.int64(word_indices[index])
        matches = match_range(codes, first_row, low, high) ^ flip
        is_missing = match_range(codes, first_row, missing_code, missing_code)
        words[index] &= (matches & ~is_missing) | (missing_mask & is_missing)


@inlined
def _intersect_with_list(rows: np.ndarray, word_indices: np.ndarray, words: np.ndarray) -> int:
    length = index = position = 0
    while position < len(rows):
        word_index, word = rows[position] >> 6, np.uint64(0)
        while position < len(rows) and rows[position] >> 6 == word_index:
            word |= ONE << np.uint64(rows[position] & 63)
            position += 1
        while index < len(word_indices) and word_indices[index] < word_index:
            index += 1
        if index < len(word_indices) and word_indices[index] == word_index and words[index] & word:
            word_indices[length], words[length] = word_index, words[index] & word
            length, index = length + 1, index + 1
    return length


@inlined
def _filter_row_by_row(
    data: BinnedData,
    layout: np.record,
    edge: np.record,
    members: np.ndarray,
    word_indices: np.ndarray,
    words: np.ndarray,
) -> None:
    for index in range(len(words)):
        matched, remaining = np.uint64(0), words[index]
        while remaining:
            bit = count_trailing_zeros(remaining)
            row = np.uint64(64 * word_indices[index] + bit)
            if layout.storage == Storage.CODES:
                code = np.int64(data.codes[layout.first, row])
                matches = matches_edge(edge, members, code, layout.category_count)
            else:
                matches = get_degree(data, layout, edge, members, row) > 0
            matched |= np.uint64(matches) << np.uint64(bit)
            remaining &= remaining - ONE
        words[index] = matched


@inlined
def _read_cache(masks: RowMaskCache, node: int) -> int:
    """Make the node's mask the current one and return its length, or −1 if it is not cached."""
    entry = masks.entries[node & (len(masks.entries) - 1)]
    if entry.node != node or masks.write_position[0] - entry.start > len(masks.ring_words):
        return -1
    start = entry.start % len(masks.ring_words)
    indices, words = masks.ring_indices[start:], masks.ring_words[start:]
    for index in range(entry.length):
        masks.word_indices[index], masks.words[index] = indices[index], words[index]
    return entry.length


@inlined
def _write_cache(masks: RowMaskCache, node: int, length: int) -> None:
    capacity = len(masks.ring_words)
    if length > capacity:
        return
    start = masks.write_position[0] % capacity
    if start + length > capacity:
        masks.write_position[0] += capacity - start
        start = 0
    indices, words = masks.ring_indices[start:], masks.ring_words[start:]
    for index in range(length):
        indices[index], words[index] = masks.word_indices[index], masks.words[index]
    entry = masks.entries[node & (len(masks.entries) - 1)]
    entry.node, entry.start, entry.length = node, masks.write_position[0], length
    masks.write_position[0] += length
