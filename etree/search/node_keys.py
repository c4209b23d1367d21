"""The identity of a node: a 128-bit sum of hashes over the conditions on its path, in any order.

A condition that a later one implies is replaced by a constant, so that paths of one length to the same rows
meet in one node. A threshold attribute thus contributes one interval.
"""

import numpy as np

from etree.search.implications import NO_SIDE, Implications, get_side
from etree.search.parameters import SearchParameters
from etree.trees.graph import NO_EDGE, EdgeTest, Graph
from etree.utils.intrinsics import mix_bits
from etree.utils.jit import Integer, inlined

SALT = np.uint64(0x9E3779B97F4A7C15)


@inlined
def hash_condition(edge: np.record, members: np.ndarray) -> np.uint64:
    word = mix_bits(np.uint64(edge.attribute * 16 + edge.test * 2 + edge.missing) + SALT)
    if edge.test != EdgeTest.AMONG:
        return mix_bits(word + np.uint64(edge.code + 1))
    for index in range(edge.code, edge.stop):
        word = mix_bits(word + np.uint64(members[index] + 1))
    return word


@inlined
def compute_child_key(
    graph: Graph,
    parameters: SearchParameters,
    implications: Implications,
    path_sides: np.ndarray,
    parent: np.record,
    edge: np.record,
    members: np.ndarray,
) -> tuple[np.uint64, np.uint64]:
    """Return `key` and `check` of the node below `edge`. `path_sides` is from `list_path_sides`."""
    side = get_side(implications, parameters, edge, members)
    word = hash_condition(edge, members) if side == NO_SIDE else hash_integer(side)
    key, check = parent.key + word, parent.check + mix_bits(word + SALT)
    if side != NO_SIDE:
        for earlier_side in path_sides:
            if implications.implies[side, earlier_side]:
                key, check = _replace_condition(key, check, hash_integer(earlier_side))
    elif (edge.test == EdgeTest.BELOW or edge.test == EdgeTest.ABOVE) and parameters.attributes[
        edge.attribute
    ].category_count > 2:
        edge_index = parent.incoming_edge
        while edge_index != NO_EDGE:
            earlier = graph.edges[edge_index]
            if earlier.attribute == edge.attribute and earlier.test == edge.test:
                return _replace_condition(key, check, hash_condition(earlier, graph.members))
            edge_index = earlier.parent_edge
    return key, check


@inlined
def compute_unshared_key(parent: np.record, split_number: int, branch: int) -> tuple[np.uint64, np.uint64]:
    """Under `siblings` a node's candidates depend on its siblings, so no two paths share a node."""
    word = hash_integer(split_number << 16 | branch)
    return mix_bits(parent.key + word), mix_bits(parent.check + mix_bits(word + SALT))


@inlined
def hash_integer(number: Integer) -> np.uint64:
    return mix_bits(np.uint64(number) + SALT)


@inlined
def _replace_condition(key: np.uint64, check: np.uint64, word: np.uint64) -> tuple[np.uint64, np.uint64]:
    return key - word + SALT, check - mix_bits(word + SALT) + SALT
