"""The kernel that combines the profiles of subtrees.

A *profile* is a run of rows in one matrix. Each row is a *group*: some statistics, and the number of subtrees
that have them. A split's profile is the convolution of its children's, taken edge by edge. A node's profile
is the union of its splits' and its own leaf's. No group is created that cannot meet the linear constraints.
"""

import math
from enum import IntEnum

import numpy as np

from etree.ranking.objective import HAS_SPLIT, SCORE_TOLERANCE
from etree.ranking.structure import combine_flags
from etree.trees.graph import Graph
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import Integer, define_record, inlined, scalar_kernel, subroutine

# The columns of a group. KEY is a linear hash, so it adds up as the statistics do. LOSS is the left side of
# the first constraint. Those of the other constraints follow, then the statistics, then the count's residues.
KEY, FLAGS, COUNT, LEAF_COUNT, LOSS = range(5)
UNIT = 0  # the group without leaves; the leaves of each node follow it, one for each label
MAX_COUNT = 1e150  # keeps a product finite
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
DOMINANCE_SHAPE = 32, 2048  # the most levels of leaf counts, and of the second statistic

CURSOR_DTYPE = define_record(
    node=np.int64,
    split=np.int64,  # within the node
    edge=np.int64,  # within the split
    row=np.int64,  # within the child's profile
    start=np.int64,  # the first group of the unfinished profile
    pending_count=np.int64,  # its groups so far
    required_count=np.int64,  # the most groups that it may need
    shift=np.int64,  # from a hash to a slot
    steps=np.int64,
    is_truncated=np.bool_,
)
RULES_DTYPE = define_record(
    label_count=np.int64,
    structure_mask=np.int64,  # the bits of FLAGS that hash the structure
    keep_count=np.float64,  # keep this many trees per profile and set of flags, by rising LOSS
    dominator_count=np.float64,  # drop a group that this many trees dominate
    keeps_groups=np.bool_,  # `keep_count` counts groups, not trees
    per_leaf_count=np.bool_,  # both counts hold for each number of leaves
    requires_gain=np.bool_,  # a subtree must have a lower LOSS than its node's leaf
    has_canonical_loss=np.bool_,  # LOSS is the score's, so its order does not depend on the search
)


class ConvolutionStatus(IntEnum):
    DONE = 0
    PAUSED = 1
    FULL = 2


class ConvolutionPlan(ArrayStruct):
    min_losses: np.ndarray  # (node, constraint) float64: of any subtree
    loss_limits: np.ndarray  # (node, constraint) float64: the most that a subtree may have
    split_flags: np.ndarray  # (split,) int64; without HAS_SPLIT where that must come from the children
    moduli: np.ndarray  # (modulus,) uint64
    dominance_columns: np.ndarray  # (2,) int64: the statistics that decide dominance, as columns of a group
    dominance_signs: np.ndarray  # (2,) float64: 1 where more is worse, −1 where it is better
    rules: np.record  # RULES_DTYPE


class ProfileArena(ArrayStruct):
    groups: np.ndarray  # (group, column) float64
    words: np.ndarray  # the same memory as int64
    edge_ranges: np.ndarray  # (edge, 2) int64: the profile of the split's branches up to this edge
    node_ranges: np.ndarray  # (node, 2) int64
    branch_limits: np.ndarray  # (branch, constraint) float64: the most that the branches so far may add up to
    slots: np.ndarray  # (slot,) uint32: a hash table of groups
    order: np.ndarray  # (slot / 2,) int64
    kept_counts: np.ndarray  # (slot,) float64
    dominator_counts: np.ndarray  # float64 of DOMINANCE_SHAPE
    cursor: np.record  # CURSOR_DTYPE


@scalar_kernel
def convolve(graph: Graph, plan: ConvolutionPlan, arena: ProfileArena, max_steps: int) -> int:
    """Continue from the cursor, children before parents, and return a ConvolutionStatus."""
    cursor = arena.cursor
    cursor.steps = 0
    while cursor.node >= 0:
        node = graph.nodes[cursor.node]
        while cursor.split < node.split_count:
            split = graph.splits[node.first_split + cursor.split]
            if cursor.edge == 0:
                _set_branch_limits(graph, plan, arena.branch_limits, split)
            while cursor.edge < split.edge_count:
                status = _add_branch(graph, plan, arena, node.first_split + cursor.split, max_steps)
                if status != ConvolutionStatus.DONE:
                    return status.value
                cursor.edge, cursor.row = cursor.edge + 1, 0
            cursor.split, cursor.edge = cursor.split + 1, 0
        if not _merge_splits(graph, plan, arena, node):
            return ConvolutionStatus.FULL.value
        cursor.node, cursor.split = cursor.node - 1, 0
    return ConvolutionStatus.DONE.value


@inlined
def _set_branch_limits(graph: Graph, plan: ConvolutionPlan, limits: np.ndarray, split: np.record) -> None:
    for constraint in range(limits.shape[1]):
        limit = plan.loss_limits[split.node, constraint]
        for branch in range(split.edge_count - 1, -1, -1):
            limits[branch, constraint] = limit
            limit -= plan.min_losses[graph.edges[split.first_edge + branch].child, constraint]


@inlined
def _add_branch(
    graph: Graph, plan: ConvolutionPlan, arena: ProfileArena, split: int, max_steps: int
) -> ConvolutionStatus:
    cursor, edge_ranges, limits = arena.cursor, arena.edge_ranges, arena.branch_limits[arena.cursor.edge]
    edge = graph.splits[split].first_edge + cursor.edge
    start, stop = (edge_ranges[edge - 1, 0], edge_ranges[edge - 1, 1]) if cursor.edge else (UNIT, UNIT + 1)
    child = graph.edges[edge].child
    child_start, child_stop = arena.node_ranges[child, 0], arena.node_ranges[child, 1]
    max_loss = limits[0] - arena.groups[start, LOSS] + 2 * SCORE_TOLERANCE if stop > start else -np.inf
    while child_stop > child_start and arena.groups[child_stop - 1, LOSS] > max_loss:
        child_stop -= 1
    if (
        cursor.edge == 0 and graph.splits[split].edge_count > 1
    ):  # no copy: the next branch adds the split's flags
        edge_ranges[edge, 0], edge_ranges[edge, 1] = child_start, child_stop
        return ConvolutionStatus.DONE
    if cursor.row == 0:
        _clear_slots(arena, (stop - start) * (child_stop - child_start))
    while cursor.row < child_stop - child_start:
        if not _has_capacity(arena, stop - start):
            cursor.row = 0
            return ConvolutionStatus.FULL
        flags = plan.split_flags[split]
        _add_sums(plan, arena, child_start + cursor.row, start, stop, limits, np.int64(0), flags)
        cursor.row += 1
        if cursor.steps > max_steps:
            return ConvolutionStatus.PAUSED
    edge_ranges[edge, 0] = cursor.start
    edge_ranges[edge, 1] = _finish_profile(plan, arena)
    return ConvolutionStatus.DONE


@inlined
def _merge_splits(graph: Graph, plan: ConvolutionPlan, arena: ProfileArena, node: np.record) -> bool:
    """Build the node's profile, and return whether the arena had the capacity."""
    cursor, label_count = arena.cursor, plan.rules.label_count
    splits, group_count = graph.splits[node.first_split : node.first_split + node.split_count], label_count
    for split in splits:
        split_range = arena.edge_ranges[split.first_edge + split.edge_count - 1]
        group_count += split_range[1] - split_range[0]
    _clear_slots(arena, group_count)
    if not _has_capacity(arena, group_count):
        return False
    unit, no_flags, limits = np.int64(UNIT), np.int64(0), plan.loss_limits[cursor.node]
    if not node.must_split:
        first_leaf = UNIT + 1 + cursor.node * label_count
        for leaf in range(first_leaf, first_leaf + label_count):
            _add_sums(plan, arena, unit, leaf, leaf + 1, limits, no_flags, no_flags)
        if plan.rules.requires_gain:
            for leaf in range(first_leaf, first_leaf + label_count):
                limits[0] = min(limits[0], arena.groups[leaf, LOSS] - SCORE_TOLERANCE)
    for split in splits:
        split_range = arena.edge_ranges[split.first_edge + split.edge_count - 1]
        _add_sums(plan, arena, unit, split_range[0], split_range[1], limits, np.int64(HAS_SPLIT), no_flags)
    arena.node_ranges[cursor.node, 0] = cursor.start
    arena.node_ranges[cursor.node, 1] = _finish_profile(plan, arena)
    return True


@inlined
def _has_capacity(arena: ProfileArena, extra_count: int) -> bool:
    cursor = arena.cursor
    cursor.required_count = cursor.pending_count + extra_count
    fits_groups = cursor.start + 2 * cursor.required_count <= len(arena.groups)
    return fits_groups and cursor.required_count <= len(arena.order)


@inlined
def _clear_slots(arena: ProfileArena, max_group_count: int) -> None:
    bit_count = 1
    while 1 << bit_count < min(2 * max_group_count, len(arena.slots)):
        bit_count += 1
    for slot in range(1 << bit_count):
        arena.slots[slot] = 0
    arena.cursor.shift, arena.cursor.pending_count = 64 - bit_count, 0
    arena.cursor.steps += 1 << bit_count >> 6


@inlined
def _get_first_slot(key: Integer, flags: int, shift: int) -> np.uint64:
    return (np.uint64(key) + np.uint64(flags) * HASH_MULTIPLIER) * HASH_MULTIPLIER >> np.uint64(shift)


@subroutine
def _add_sums(
    plan: ConvolutionPlan,
    arena: ProfileArena,
    addend_index: Integer,
    start: int,
    stop: int,
    limits: np.ndarray,
    required_flags: Integer,
    added_flags: Integer,
) -> None:
    """Add one group to each from `start` to `stop` with `required_flags`, and store sums within `limits`."""
    cursor, groups, words, slots = arena.cursor, arena.groups, arena.words, arena.slots
    addend, addend_words = groups[addend_index], words[addend_index]
    structure_mask = 0 if addend_index == UNIT else plan.rules.structure_mask
    first_residue = groups.shape[1] - len(plan.moduli)
    mask, shift, steps = ~np.uint64(0) >> np.uint64(cursor.shift), cursor.shift, 4
    for other in range(np.uint64(start), np.uint64(stop)):
        steps += 1
        if addend[LOSS] + groups[other, LOSS] > limits[0]:  # profiles are sorted by LOSS
            break
        is_feasible = words[other, FLAGS] & required_flags == required_flags
        for constraint in range(1, len(limits)):
            is_feasible &= addend[LOSS + constraint] + groups[other, LOSS + constraint] <= limits[constraint]
        if not is_feasible:
            continue
        key = addend_words[KEY] + words[other, KEY]
        flags = combine_flags(words[other, FLAGS], addend_words[FLAGS], added_flags, structure_mask)
        slot = _get_first_slot(key, flags, shift)
        while slots[slot] and (words[slots[slot], KEY] != key or words[slots[slot], FLAGS] != flags):
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] == 0:
            slots[slot] = new = cursor.start + cursor.pending_count
            cursor.pending_count += 1
            words[new, KEY], words[new, FLAGS], groups[new, COUNT] = key, flags, 0.0
            for column in range(LEAF_COUNT, first_residue):
                groups[new, column] = addend[column] + groups[other, column]
            for column in range(first_residue, groups.shape[1]):
                words[new, column] = 0
        group = slots[slot]
        groups[group, COUNT] = min(groups[group, COUNT] + addend[COUNT] * groups[other, COUNT], MAX_COUNT)
        for column in range(first_residue, groups.shape[1]):
            residue = np.uint64(words[group, column] + addend_words[column] * words[other, column])
            words[group, column] = residue % plan.moduli[column - first_residue]
    cursor.steps += steps * (1 + len(plan.moduli) // 2)


@subroutine
def _finish_profile(plan: ConvolutionPlan, arena: ProfileArena) -> int:
    """Sort and trim the unfinished profile, and return its end."""
    cursor, words, rules = arena.cursor, arena.words, plan.rules
    order = arena.order[: cursor.pending_count]
    kept_count = created_count = len(order)
    if created_count > 1:
        for index in range(created_count):
            order[index] = cursor.start + index
        if rules.dominator_count < np.inf:
            _sort_groups(plan, arena, order, True)
            kept_count = _drop_dominated(plan, arena, order)
        _sort_groups(plan, arena, order[:kept_count], False)
        if rules.keep_count < np.inf:
            untruncated_count, kept_count = kept_count, _keep_first(rules, arena, order[:kept_count])
            cursor.is_truncated |= kept_count < untruncated_count
        sorted_count = 0
        while sorted_count < kept_count and order[sorted_count] == cursor.start + sorted_count:
            sorted_count += 1
        for index in range(sorted_count, kept_count):
            for column in range(words.shape[1]):
                words[cursor.start + created_count + index, column] = words[order[index], column]
        for index in range(cursor.start + sorted_count, cursor.start + kept_count):
            for column in range(words.shape[1]):
                words[index, column] = words[index + created_count, column]
        cursor.steps += created_count * (16 + words.shape[1] // 2)
    cursor.start += kept_count
    return cursor.start


@inlined
def _keep_first(rules: np.record, arena: ProfileArena, order: np.ndarray) -> int:
    """Keep `keep_count` trees for each set of flags. Move their groups to the front and count them."""
    groups, words, slots = arena.groups, arena.words, arena.slots
    _clear_slots(arena, len(order))
    mask, kept_count = ~np.uint64(0) >> np.uint64(arena.cursor.shift), 0
    for group in order:
        flags, leaf_count = words[group, FLAGS], groups[group, LEAF_COUNT] * rules.per_leaf_count
        slot = _get_first_slot(np.int64(leaf_count), flags, arena.cursor.shift)
        while slots[slot] and (
            words[slots[slot], FLAGS] != flags
            or groups[slots[slot], LEAF_COUNT] * rules.per_leaf_count != leaf_count
        ):
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] == 0:
            slots[slot], arena.kept_counts[slot] = group, 0.0
        if arena.kept_counts[slot] < rules.keep_count:
            arena.kept_counts[slot] += 1.0 if rules.keeps_groups else groups[group, COUNT]
            order[kept_count] = group
            kept_count += 1
    return kept_count


@inlined
def _drop_dominated(plan: ConvolutionPlan, arena: ProfileArena, order: np.ndarray) -> int:
    """Drop each group that `dominator_count` trees with its flags equal or beat in size and statistics.

    `order` is sorted for dominance. Moves the kept groups to its front, and returns their number.
    """
    groups, words, start, kept_count = arena.groups, arena.words, 0, 0
    for stop in range(1, len(order) + 1):
        if stop < len(order) and words[order[stop], FLAGS] == words[order[start], FLAGS]:
            is_same_size = groups[order[stop], LEAF_COUNT] == groups[order[start], LEAF_COUNT]
            if is_same_size or not plan.rules.per_leaf_count:
                continue
        kept_count = _sweep_run(plan, arena, order, start, stop, kept_count)
        start = stop
    arena.cursor.steps += 30 * len(order)
    return kept_count


@inlined
def _sweep_run(
    plan: ConvolutionPlan, arena: ProfileArena, order: np.ndarray, start: int, stop: int, kept_count: int
) -> int:
    """Count the earlier trees with no more leaves and no worse second statistic, in a 2D Fenwick tree.

    A tree enters at levels that are rounded up and queries at levels rounded down, so no count is too high.
    """
    groups, table = arena.groups, arena.dominator_counts
    column, sign = plan.dominance_columns[1], plan.dominance_signs[1]
    min_leaves = min_value = np.inf
    max_leaves = max_value = -np.inf
    for group in order[start:stop]:
        leaves, value = groups[group, LEAF_COUNT], sign * groups[group, column]
        min_leaves, max_leaves = min(min_leaves, leaves), max(max_leaves, leaves)
        min_value, max_value = min(min_value, value), max(max_value, value)
    leaf_scale = min(_get_scale(max_leaves - min_leaves, table.shape[0]), 1.0)
    value_scale = _get_scale(max_value - min_value, min(4 * (stop - start) + 4, table.shape[1]))
    row_count = math.ceil((max_leaves - min_leaves) * leaf_scale) + 1
    level_count = math.ceil((max_value - min_value) * value_scale) + 1
    for row in range(row_count):
        for level in range(level_count):
            table[row, level] = 0.0
    for index in range(start, stop):
        group = order[index]
        leaves = (groups[group, LEAF_COUNT] - min_leaves) * leaf_scale
        value, dominator_count, row = (
            (sign * groups[group, column] - min_value) * value_scale,
            0.0,
            int(leaves),
        )
        while row >= 0:
            level = int(value)
            while level >= 0:
                dominator_count += table[row, level]
                level = (level & level + 1) - 1
            row = (row & row + 1) - 1
        if dominator_count >= plan.rules.dominator_count:
            continue
        order[kept_count], kept_count, row = group, kept_count + 1, math.ceil(leaves)
        while row < row_count:
            level = math.ceil(value)
            while level < level_count:
                table[row, level] += groups[group, COUNT]
                level |= level + 1
            row |= row + 1
    return kept_count


@inlined
def _get_scale(span: float, level_count: int) -> float:
    """Return a power of two that maps `span` into `level_count` levels. It keeps whole numbers exact."""
    return 2.0 ** math.floor(math.log2((level_count - 2) / max(span, 1e-100)))


@subroutine
def _sort_groups(plan: ConvolutionPlan, arena: ProfileArena, order: np.ndarray, for_dominance: bool) -> None:
    """Shell sort: numba's own sorts allocate, and take seconds to compile."""
    groups, words, gap = arena.groups, arena.words, len(order)
    while gap > 1:
        gap = 1 if gap < 12 else (gap * 3 // 8) | 1
        for index in range(gap, len(order)):
            group = order[index]
            while index >= gap and (
                _may_dominate(plan, groups, words, group, order[index - gap])
                if for_dominance
                else _precedes(groups, words, group, order[index - gap])
            ):
                order[index] = order[index - gap]
                index -= gap
            order[index] = group


@inlined
def _may_dominate(
    plan: ConvolutionPlan, groups: np.ndarray, words: np.ndarray, group: int, other: int
) -> bool:
    if words[group, FLAGS] != words[other, FLAGS]:
        return words[group, FLAGS] < words[other, FLAGS]
    if plan.rules.per_leaf_count and groups[group, LEAF_COUNT] != groups[other, LEAF_COUNT]:
        return groups[group, LEAF_COUNT] < groups[other, LEAF_COUNT]
    for index in range(2):
        column = plan.dominance_columns[index]
        if groups[group, column] != groups[other, column]:
            return (groups[group, column] - groups[other, column]) * plan.dominance_signs[index] < 0
    return groups[group, LEAF_COUNT] < groups[other, LEAF_COUNT]


@inlined
def _precedes(groups: np.ndarray, words: np.ndarray, group: int, other: int) -> bool:
    if abs(groups[group, LOSS] - groups[other, LOSS]) > SCORE_TOLERANCE:
        return groups[group, LOSS] < groups[other, LOSS]
    if groups[group, LEAF_COUNT] != groups[other, LEAF_COUNT]:
        return groups[group, LEAF_COUNT] < groups[other, LEAF_COUNT]
    if words[group, KEY] != words[other, KEY]:
        return words[group, KEY] < words[other, KEY]
    return words[group, FLAGS] < words[other, FLAGS]
