"""A node's pair counts, mostly by subtraction from tables that nearby nodes need too.

A *base* ancestor is counted in full, and so is the smaller side of each flag within it. That gives both
children of one split. Of the four nodes below two splits, only the intersection of both smaller sides is
counted.
"""

import numpy as np

from etree.search.counting.binned_data import BinnedData, allocate_bit_matrix
from etree.search.counting.pair_counts import PairCountWorkspace, count_pairs
from etree.search.counting.row_masks import RowMaskCache, load_row_mask
from etree.trees.graph import NO_EDGE, Graph, matches_edge
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import Integer, inlined, subroutine
from etree.utils.vectors import LANES, load, store

BASE, INTERSECTION, DIFFERENCE, FIRST_SIDE = range(4)  # slots
EMPTY = NO_EDGE - 1


class PairCountCache(ArrayStruct):
    tables: np.ndarray  # (slot, bitset + 1, class, bitset) int32
    keys: np.ndarray  # (slot,) int64: the base's incoming edge, or the bitsets of a side or an intersection
    base_row_count: np.ndarray  # (1,) int64


def create_pair_cache(bitset_count: int, class_count: int, side_count: int) -> PairCountCache:
    """A base two levels up needs a side for each bitset, and any other needs one."""
    height = -(-bitset_count // 4) * 4 + 1
    tables = allocate_bitset_counts(bitset_count, FIRST_SIDE + side_count, height, class_count)
    return PairCountCache(tables, np.full(len(tables), EMPTY), np.zeros(1, np.int64))


def allocate_bitset_counts(bitset_count: int, *shape: int) -> np.ndarray:
    """Return (*shape, bitset) int32 zeros, with the last axis padded to whole vectors."""
    words = allocate_bit_matrix(int(np.prod(shape)), -(-bitset_count // LANES) * LANES // 2)
    return words.view(np.int32).reshape(*shape, -1)


@subroutine
def load_pair_counts(
    data: BinnedData,
    masks: RowMaskCache,
    workspace: PairCountWorkspace,
    cache: PairCountCache,
    graph: Graph,
    edge_index: Integer,
    distance: int,
) -> int:
    """Return the slot with the pair counts of the node below an edge, whose base is `distance` levels up.

    The attributes between the two must be flags.
    """
    base_edge = edge_index = np.int64(edge_index)
    for _ in range(distance):
        base_edge = graph.edges[base_edge].parent_edge
    if cache.keys[BASE] != base_edge:
        for slot in range(len(cache.keys)):
            cache.keys[slot] = EMPTY
        _fill_slot(data, masks, workspace, cache, graph, BASE, base_edge, base_edge, -1)
    if distance == 0:
        return BASE
    lower_bitset, lower_slot, is_in_lower = _load_side(data, masks, workspace, cache, graph, edge_index)
    if distance == 1:
        return lower_slot if is_in_lower else _subtract_slots(cache.tables, BASE, lower_slot)
    upper_edge = np.int64(graph.edges[edge_index].parent_edge)
    upper_bitset, upper_slot, is_in_upper = _load_side(data, masks, workspace, cache, graph, upper_edge)
    if not is_in_upper:  # the other edge of its two-way split
        upper_edge = 2 * graph.splits[graph.edges[upper_edge].split].first_edge + 1 - upper_edge
    key = upper_bitset << 32 | lower_bitset
    _fill_slot(data, masks, workspace, cache, graph, INTERSECTION, key, upper_edge, lower_bitset)
    if is_in_upper:
        return INTERSECTION if is_in_lower else _subtract_slots(cache.tables, upper_slot, INTERSECTION)
    _subtract_slots(cache.tables, lower_slot, INTERSECTION)
    if not is_in_lower:
        _subtract_slots(cache.tables, _subtract_slots(cache.tables, BASE, DIFFERENCE), upper_slot)
    return DIFFERENCE


@subroutine
def _load_side(
    data: BinnedData,
    masks: RowMaskCache,
    workspace: PairCountWorkspace,
    cache: PairCountCache,
    graph: Graph,
    edge_index: Integer,
) -> tuple[Integer, Integer, bool]:
    """Return an edge's bitset, the slot of its smaller side in the base, and whether the edge leads there."""
    layout = data.attributes[graph.edges[edge_index].attribute]
    bitset = np.int64(layout.first)
    slot = FIRST_SIDE + bitset % (len(cache.keys) - FIRST_SIDE)
    _fill_slot(data, masks, workspace, cache, graph, slot, bitset, cache.keys[BASE], bitset)
    is_set = matches_edge(graph.edges[edge_index], graph.members, 1, layout.category_count)
    return bitset, slot, is_set == _is_minority(cache, bitset)


@subroutine
def _fill_slot(
    data: BinnedData,
    masks: RowMaskCache,
    workspace: PairCountWorkspace,
    cache: PairCountCache,
    graph: Graph,
    slot: Integer,
    key: Integer,
    edge_index: Integer,
    bitset: Integer,
) -> None:
    """Unless the slot has `key`, count the rows below an edge, on the smaller side of `bitset` if any."""
    if cache.keys[slot] == key:
        return
    length = load_row_mask(data, masks, graph.edges, graph.members, np.int64(edge_index))
    word_indices, words = masks.word_indices[:length], masks.words[:length]
    if bitset < 0:
        cache.base_row_count[0] = graph.nodes[
            graph.edges[edge_index].child if edge_index >= 0 else 0
        ].frequency
    else:
        flip = np.uint64(0) if _is_minority(cache, bitset) else ~np.uint64(0)
        for index in range(length):
            words[index] &= data.bits[word_indices[index], np.uint64(bitset)] ^ flip
    count_pairs(data, workspace, word_indices, words, cache.tables[slot])
    cache.keys[slot] = key


@inlined
def _is_minority(cache: PairCountCache, bitset: Integer) -> bool:
    """Whether at most half of the base's rows are in the bitset."""
    singles, row_count = cache.tables[BASE, -1], 0
    for class_index in range(len(singles)):
        row_count += singles[class_index, bitset]
    return 2 * row_count <= cache.base_row_count[0]


@inlined
def _subtract_slots(tables: np.ndarray, minuend: Integer, subtrahend: Integer) -> int:
    size = tables[0].size
    for offset in range(0, size, LANES):
        difference = load(tables, minuend * size + offset) - load(tables, subtrahend * size + offset)
        store(tables, DIFFERENCE * size + offset, difference)
    return DIFFERENCE
