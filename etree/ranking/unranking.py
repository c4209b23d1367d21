"""The kernel that builds tree number i of a group, by following its count back down through the profiles."""

import numpy as np

from etree.ranking.convolution import (
    COUNT,
    FLAGS,
    HASH_MULTIPLIER,
    KEY,
    LEAF_COUNT,
    LOSS,
    UNIT,
    ConvolutionPlan,
    ProfileArena,
)
from etree.ranking.objective import HAS_SPLIT
from etree.ranking.structure import combine_flags
from etree.trees.graph import LEAF, NO_EDGE, NO_LABEL, Graph
from etree.utils.intrinsics import mix_bits
from etree.utils.jit import define_record, inlined, scalar_kernel, subroutine

# A subtree that is yet to be built: tree `index` of `group`, below `edge`.
SUBTREE_DTYPE = define_record(group=np.int64, index=np.float64, edge=np.int32, parent=np.int32)
LOSS_TOLERANCE = 1e-10
INCONSISTENT = -1  # no subtrees add up to a group


@scalar_kernel
def unrank_trees(
    graph: Graph,
    plan: ConvolutionPlan,
    arena: ProfileArena,
    groups: np.ndarray,
    indices: np.ndarray,
    rng_state: np.ndarray,
    stack: np.ndarray,
    pairs: np.ndarray,
    tree_nodes: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Write tree `indices[i]` of `groups[i]` into `tree_nodes` up to `ends[i]`, and return how many fitted.

    `stack` (SUBTREE_DTYPE) and `pairs` ((n, 2) int64) are scratch space. If `rng_state` ((1,) uint64) is not
    empty, every choice is drawn afresh, so that a tree is uniform even where its group's count is inexact.
    """
    used_length = 0
    for tree in range(len(groups)):
        root, stack_size = used_length, 1
        stack[0].group, stack[0].index = groups[tree], indices[tree]
        stack[0].edge, stack[0].parent = NO_EDGE, -1
        while stack_size:
            stack_size -= 1
            subtree, tree_node = stack[stack_size], tree_nodes[used_length]
            tree_node.edge, tree_node.parent = subtree.edge, subtree.parent
            tree_node.split, tree_node.label = LEAF, NO_LABEL
            tree_node.depth = tree_nodes[root + subtree.parent].depth + 1 if used_length > root else 0
            node = graph.edges[subtree.edge].child if used_length > root else 0
            group, index = subtree.group, _draw_index(arena, rng_state, subtree.group, subtree.index)
            if arena.words[group, FLAGS] & HAS_SPLIT == HAS_SPLIT:
                tree_node.split, group, index = _find_split(graph, arena, graph.nodes[node], group, index)
                if tree_node.split < 0:
                    return INCONSISTENT
                split, flags = graph.splits[tree_node.split], plan.split_flags[tree_node.split]
                if used_length + stack_size + split.edge_count + 2 > len(tree_nodes):
                    return tree
                for edge in range(split.first_edge + split.edge_count - 1, split.first_edge - 1, -1):
                    child, is_first = stack[stack_size], edge == split.first_edge
                    child.edge, child.parent = edge, used_length - root
                    stack_size += 1
                    index = _draw_index(arena, rng_state, group, index)
                    if is_first and split.edge_count > 1:  # the profile is the child's own
                        child.group, child.index = group, index
                        break
                    pair_count = list_pairs(graph, plan, arena, edge, is_first, flags, group, pairs)
                    if not pair_count:
                        return INCONSISTENT
                    group, index = _choose_pair(arena, pairs[:pair_count], index, child)
            elif plan.rules.label_count > 1:
                first_leaf = UNIT + 1 + 2 * node
                is_majority = index < 1 and is_same_group(arena, first_leaf, group)
                tree_node.label = graph.nodes[node].predicted ^ (0 if is_majority else 1)
            used_length += 1
        ends[tree] = used_length
    return len(groups)


@inlined
def _draw_index(arena: ProfileArena, rng_state: np.ndarray, group: int, index: float) -> float:
    if len(rng_state) == 0:
        return index
    return np.floor(draw_uniform(rng_state) * arena.groups[group, COUNT])


@inlined
def draw_uniform(rng_state: np.ndarray) -> float:
    """Advance the (1,) uint64 `rng_state`, and return a number in [0, 1)."""
    rng_state[0] += HASH_MULTIPLIER
    return (mix_bits(rng_state[0]) >> np.uint64(11)) * 2.0**-53


@inlined
def is_same_group(arena: ProfileArena, group: int, other: int) -> bool:
    words = arena.words
    return words[group, KEY] == words[other, KEY] and words[group, FLAGS] == words[other, FLAGS]


@inlined
def _find_split(
    graph: Graph, arena: ProfileArena, node: np.record, group: int, index: float
) -> tuple[int, int, float]:
    """Return the split at the root of tree `index` of `group`, its group there, and its index in that."""
    groups, last_split, last_group = arena.groups, -1, -1
    for split in range(node.first_split, node.first_split + node.split_count):
        split_range = arena.edge_ranges[graph.splits[split].first_edge + graph.splits[split].edge_count - 1]
        other = find_loss(groups, split_range[0], split_range[1], groups[group, LOSS])
        while other < split_range[1] and groups[other, LOSS] <= groups[group, LOSS] + LOSS_TOLERANCE:
            if is_same_group(arena, other, group):
                if index < groups[other, COUNT]:
                    return split, other, index
                last_split, last_group, index = split, other, index - groups[other, COUNT]
            other += 1
    return last_split, last_group, 0.0  # rounding in a huge count


@subroutine
def list_pairs(
    graph: Graph,
    plan: ConvolutionPlan,
    arena: ProfileArena,
    edge: int,
    is_first: bool,
    flags: int,
    group: int,
    pairs: np.ndarray,
) -> int:
    """List the groups of the earlier branches and of `edge`'s child that add up to `group`; count them."""
    groups, words, pair_count = arena.groups, arena.words, 0
    start, stop = UNIT, UNIT + 1
    if not is_first:
        start, stop = arena.edge_ranges[edge - 1, 0], arena.edge_ranges[edge - 1, 1]
    child_range = arena.node_ranges[graph.edges[edge].child]
    for right in range(child_range[0], child_range[1]):
        loss = groups[group, LOSS] - groups[right, LOSS]
        if loss < groups[start, LOSS] - LOSS_TOLERANCE:
            break
        left = find_loss(groups, start, stop, loss)
        while left < stop and groups[left, LOSS] <= loss + LOSS_TOLERANCE:
            has_key = words[left, KEY] + words[right, KEY] == words[group, KEY]
            if has_key and words[group, FLAGS] == combine_flags(
                words[left, FLAGS], words[right, FLAGS], flags, plan.rules.structure_mask
            ):
                index = min(pair_count, len(pairs) - 1)
                pair_count = index + 1
                # Sort by the child's statistics, so that ties do not depend on the loss that was pruned by.
                while index and not plan.rules.has_canonical_loss:
                    if not _has_fewer_leaves(arena, right, pairs[index - 1, 1]):
                        break
                    pairs[index, 0], pairs[index, 1] = pairs[index - 1, 0], pairs[index - 1, 1]
                    index -= 1
                pairs[index, 0], pairs[index, 1] = left, right
            left += 1
    return pair_count


@inlined
def _has_fewer_leaves(arena: ProfileArena, group: int, other: int) -> bool:
    """Ties go by flags, then by key."""
    groups, words = arena.groups, arena.words
    if groups[group, LEAF_COUNT] != groups[other, LEAF_COUNT]:
        return groups[group, LEAF_COUNT] < groups[other, LEAF_COUNT]
    if words[group, FLAGS] != words[other, FLAGS]:
        return words[group, FLAGS] < words[other, FLAGS]
    return words[group, KEY] < words[other, KEY]


@inlined
def _choose_pair(arena: ProfileArena, pairs: np.ndarray, index: float, child: np.record) -> tuple[int, float]:
    """Set the group and index of `child` for tree `index`, and return those of the earlier branches."""
    left = -1
    for pair in range(len(pairs)):
        left, child.group, child.index = pairs[pair, 0], pairs[pair, 1], 0.0
        left_count, right_count = arena.groups[left, COUNT], arena.groups[child.group, COUNT]
        if index < left_count * right_count:
            left_index = np.floor(index / right_count)
            child.index = max(index - left_index * right_count, 0.0)
            return left, left_index
        index -= left_count * right_count
    return left, 0.0  # rounding in a huge count


@inlined
def find_loss(groups: np.ndarray, start: int, stop: int, loss: float) -> int:
    """Return the first group from `start` to `stop` whose LOSS is about `loss` or more."""
    while start < stop:
        middle = (start + stop) // 2
        if groups[middle, LOSS] < loss - LOSS_TOLERANCE:
            start = middle + 1
        else:
            stop = middle
    return start
