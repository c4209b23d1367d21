"""Flags that imply one another, so that different paths are known to lead to the same rows.

Binarised tables have many: `age < 21` implies `age < 25`, and one of a set of one-hot flags excludes the
others. A *side* is the set of rows with one value of a flag.
"""

import numpy as np

from etree.search.counting.binned_data import Storage
from etree.search.counting.histogram_builder import HistogramBuilder, LocalHistogramBuilder
from etree.search.parameters import SearchParameters
from etree.trees.graph import NO_EDGE, Graph, matches_edge
from etree.utils.array_struct import ArrayStruct
from etree.utils.intrinsics import popcount
from etree.utils.jit import inlined, kernel

NO_SIDE = -1
MAX_BITSETS = 512
MAX_WORD_PAIRS = 10**9  # a fraction of a second


class Implications(ArrayStruct):
    sides: np.ndarray  # (attribute, 2) int64: for each code of a flag, the first side with the same rows
    implies: np.ndarray  # (side, side) bool; (0, 0) where no implications are known


NO_IMPLICATIONS = Implications(np.empty((0, 2), np.int64), np.empty((0, 0), bool))


def find_implications(histogram_builder: HistogramBuilder, parameters: SearchParameters) -> Implications:
    """Compare all flags, if the search may have more nodes than there are pairs of bitsets."""
    if not isinstance(histogram_builder, LocalHistogramBuilder) or parameters.settings["siblings"]:
        return NO_IMPLICATIONS
    data = histogram_builder.data
    flags = np.flatnonzero((data.attributes["storage"] == Storage.BITS) & (data.attributes["width"] == 1))
    bitset_count = data.bits.shape[1]
    depths = np.arange(min(parameters.settings["max_depth"], 64))
    node_count = np.prod(parameters.n_best.take(depths, mode="clip"), dtype=float)
    max_pair_count = min(MAX_BITSETS**2, node_count, MAX_WORD_PAIRS / len(data.bits))
    if len(flags) < 2 or bitset_count**2 > max_pair_count:
        return NO_IMPLICATIONS
    pair_counts = np.zeros((bitset_count, bitset_count), np.int64)
    _count_overlaps(data.bits, data.root_mask, pair_counts)
    bitsets = data.attributes["first"][flags]
    both = pair_counts[bitsets][:, bitsets]
    ones = both.diagonal()
    neither = histogram_builder.row_count - ones - ones[:, None] + both
    overlaps = np.block([[neither, ones - both], [ones[:, None] - both, both]])
    implies = overlaps == overlaps.diagonal()[:, None]
    sides = np.full((len(data.attributes), 2), NO_SIDE)
    sides[flags] = (implies & implies.T).argmax(axis=1).reshape(2, -1).T
    return Implications(sides, implies)


@kernel
def _count_overlaps(bits: np.ndarray, root_mask: np.ndarray, pair_counts: np.ndarray) -> None:
    for word_index in range(len(bits)):
        for bitset in range(len(pair_counts)):
            word = bits[word_index, bitset] & root_mask[word_index]
            if word:
                for other in range(len(pair_counts)):
                    pair_counts[bitset, other] += popcount(word & bits[word_index, other])


@inlined
def get_side(
    implications: Implications, parameters: SearchParameters, edge: np.record, members: np.ndarray
) -> int:
    if len(implications.implies) == 0 or implications.sides[edge.attribute, 0] == NO_SIDE:
        return NO_SIDE
    code = matches_edge(edge, members, 1, parameters.attributes[edge.attribute].category_count)
    return implications.sides[edge.attribute, np.int64(code)]


@inlined
def list_path_sides(
    implications: Implications, parameters: SearchParameters, graph: Graph, node: np.record, sides: np.ndarray
) -> int:
    """Write the sides on the node's path that no later one implies into `sides`. Return their number."""
    side_count, edge_index = 0, node.incoming_edge
    while edge_index != NO_EDGE and len(implications.implies):
        edge = graph.edges[edge_index]
        side, edge_index = get_side(implications, parameters, edge, graph.members), edge.parent_edge
        is_needed = side != NO_SIDE
        for later_side in sides[:side_count]:
            is_needed = is_needed and not implications.implies[later_side, side]
        sides[side_count] = side
        side_count += is_needed
    return side_count
