"""A tree's *structure* is its shape and the attribute of each split, without thresholds, groups or labels."""

from dataclasses import replace

import numpy as np

from etree.ranking.groups import Ranking
from etree.ranking.objective import FIRST_ATTRIBUTE_FLAG, Objective
from etree.trees.graph import LEAF, Graph
from etree.utils.intrinsics import mix_bits
from etree.utils.jit import Integer, inlined
from etree.utils.monitor import STOP_ERRORS, RunMonitor, SearchStopped, get_stop_reason

MAX_REQUIRED_ATTRIBUTES = 13  # leaves 48 bits of a group's flags for the hash
FIRST_BATCH_SIZE, MAX_BATCH_SIZE = 256, 1 << 16
STEPS_PER_TREE = 500


def get_structure_key(graph: Graph, tree_nodes: np.ndarray) -> bytes:
    """Return bytes that are equal for trees of equal structure. `tree_nodes` is (node,) TREE_NODE_DTYPE."""
    splits = tree_nodes["split"]
    attributes = np.where(splits == LEAF, LEAF, graph.splits["attribute"][splits])
    return attributes.tobytes() + tree_nodes["depth"].tobytes()


def hash_split_attributes(graph: Graph, objective: Objective) -> tuple[np.ndarray, int]:
    """Return a (split,) int64 hash of each split's attribute, and the mask of the flag bits that it uses."""
    if len(objective.required) > MAX_REQUIRED_ATTRIBUTES:
        raise SearchStopped("work_budget")
    mask = -(FIRST_ATTRIBUTE_FLAG << len(objective.required))
    hashes = np.random.PCG64(2).random_raw(len(objective.attributes)).view(np.int64) & mask
    return hashes[graph.splits["attribute"]], mask


@inlined
def combine_flags(
    flags: Integer, child_flags: Integer, split_flags: Integer, structure_mask: Integer
) -> Integer:
    """Add a branch to a split's earlier ones. Flags combine by OR, and the masked bits as an ordered hash."""
    combined = flags | child_flags | split_flags
    if structure_mask:
        word = mix_bits(np.uint64((flags ^ split_flags) & structure_mask))
        word = mix_bits(word + np.uint64(child_flags & structure_mask))
        combined = (combined & ~structure_mask) | (np.int64(word) & structure_mask)
    return combined


def select_distinct_structures(ranking: Ranking, top: float, monitor: RunMonitor) -> Ranking:
    """Return the first tree of each of `top` structures, from a ranking with one tree in each entry."""
    first_entries: dict[bytes, int] = {}
    start, batch_size, stopped = 0, FIRST_BATCH_SIZE, ranking.stopped
    while start < ranking.size and len(first_entries) < top:
        try:
            monitor.spend(STEPS_PER_TREE * batch_size if start else 0, "trees", start)
        except STOP_ERRORS as error:
            stopped = stopped or get_stop_reason(error)
            if start:
                break
        entries = np.arange(start, min(start + batch_size, int(ranking.size)))
        for entry, tree_nodes in enumerate(ranking.build_trees(entries)[1], start):
            first_entries.setdefault(get_structure_key(ranking.groups.graph, tree_nodes), entry)
        start, batch_size = start + batch_size, min(4 * batch_size, MAX_BATCH_SIZE)
    return replace(ranking.select_entries(np.array([*first_entries.values()], np.intp)), stopped=stopped)
