"""Dividing a group of trees into the classes that predict the same for every training row.

A hash of the predictions adds up over leaves, so the classes of a group follow from those of the groups that
it was built from. Only the groups that take part in the requested ones are visited.
"""

from collections.abc import Callable

import numpy as np

from etree.ranking.convolution import COUNT, FLAGS, LOSS, UNIT, ConvolutionPlan, ProfileArena
from etree.ranking.objective import HAS_SPLIT
from etree.ranking.unranking import LOSS_TOLERANCE, find_loss, is_same_group, list_pairs
from etree.trees.graph import Graph
from etree.utils.array_struct import ArrayStruct
from etree.utils.intrinsics import mix_bits
from etree.utils.jit import define_record, inlined, scalar_kernel, subroutine
from etree.utils.monitor import RunMonitor

# `first_index` is that of the class's first tree within its group.
CLASS_DTYPE = define_record(key=np.int64, tree_count=np.float64, first_index=np.float64)
TOTALS_DTYPE = define_record(used_length=np.int64, steps=np.int64)
FIRST_CAPACITY = 1 << 14


class ClassTables(ArrayStruct):
    is_needed: np.ndarray  # (group,) bool
    ranges: np.ndarray  # (group, 2) int64: its run in `classes`
    classes: np.ndarray  # CLASS_DTYPE
    pairs: np.ndarray  # (n, 2) int64 scratch space
    slots: np.ndarray  # (slot,) int64: a hash table of one group's classes, at most half full
    max_class_count: int
    totals: np.record  # TOTALS_DTYPE


def find_classes(
    graph: Graph,
    plan: ConvolutionPlan,
    arena: ProfileArena,
    groups: np.ndarray,
    max_class_count: int,
    hash_leaves: Callable[[np.ndarray], np.ndarray],
    monitor: RunMonitor,
) -> list[np.ndarray]:
    """Return the first `max_class_count` classes (CLASS_DTYPE) of each of the root's `groups`.

    `hash_leaves` maps indices of (node, label) to int64. With more classes, counts may be too low.
    """
    group_count, leaf_count = int(arena.cursor["start"]), len(graph.nodes) * int(plan.rules["label_count"])
    is_needed, ranges = np.zeros(group_count, bool), np.zeros((group_count, 2), np.int64)
    scratch = np.empty((len(arena.slots), 2), np.int64), np.zeros(4 << max_class_count.bit_length(), np.int64)
    totals, is_needed[groups] = np.zeros(1, TOTALS_DTYPE)[0], True
    tables = ClassTables(is_needed, ranges, np.empty(0, CLASS_DTYPE), *scratch, max_class_count, totals)
    _mark_sources(graph, plan, arena, tables)
    leaves = np.flatnonzero(is_needed[UNIT + 1 : UNIT + 1 + leaf_count])
    first_classes = np.zeros(1 + len(leaves), CLASS_DTYPE)  # UNIT's comes first
    first_classes["key"][1:], first_classes["tree_count"] = hash_leaves(leaves), 1
    ranges[np.append(UNIT, UNIT + 1 + leaves)] = np.arange(len(first_classes))[:, None] + (0, 1)
    capacity = FIRST_CAPACITY + 4 * (int(is_needed.sum()) + max_class_count)
    while True:
        monitor.check_memory(capacity * CLASS_DTYPE.itemsize)
        classes, totals["used_length"] = np.empty(capacity, CLASS_DTYPE), len(first_classes)
        classes[: len(first_classes)], scratch[1][:] = first_classes, 0
        tables = ClassTables(is_needed, ranges, classes, *scratch, max_class_count, totals)
        if _combine_classes(graph, plan, arena, tables):
            monitor.spent_steps += int(totals["steps"])
            return [classes[start:stop] for start, stop in ranges[groups].tolist()]
        monitor.check("prime trees", 0)
        capacity *= 4


@scalar_kernel
def _mark_sources(graph: Graph, plan: ConvolutionPlan, arena: ProfileArena, tables: ClassTables) -> None:
    """Mark every group that a marked one was built from, parents before children."""
    for node_index in range(len(graph.nodes)):
        node = graph.nodes[node_index]
        for group in range(arena.node_ranges[node_index, 0], arena.node_ranges[node_index, 1]):
            if tables.is_needed[group]:
                for pair in range(_list_node_sources(graph, plan, arena, node_index, group, tables.pairs)):
                    tables.is_needed[tables.pairs[pair, 1]] = True
        for split_index in range(node.first_split, node.first_split + node.split_count):
            split, flags = graph.splits[split_index], plan.split_flags[split_index]
            for edge in range(split.first_edge + split.edge_count - 1, _get_first_own_edge(split) - 1, -1):
                for group in range(arena.edge_ranges[edge, 0], arena.edge_ranges[edge, 1]):
                    if tables.is_needed[group]:
                        is_first = edge == split.first_edge
                        for pair in range(
                            list_pairs(graph, plan, arena, edge, is_first, flags, group, tables.pairs)
                        ):
                            tables.is_needed[tables.pairs[pair, 0]] = True
                            tables.is_needed[tables.pairs[pair, 1]] = True


@scalar_kernel
def _combine_classes(graph: Graph, plan: ConvolutionPlan, arena: ProfileArena, tables: ClassTables) -> bool:
    """Find the classes of every marked group, children before parents. Return whether they fitted."""
    for node_index in range(len(graph.nodes) - 1, -1, -1):
        node = graph.nodes[node_index]
        for split_index in range(node.first_split, node.first_split + node.split_count):
            split, flags = graph.splits[split_index], plan.split_flags[split_index]
            for edge in range(_get_first_own_edge(split), split.first_edge + split.edge_count):
                for group in range(arena.edge_ranges[edge, 0], arena.edge_ranges[edge, 1]):
                    if tables.is_needed[group]:
                        is_first = edge == split.first_edge
                        pair_count = list_pairs(
                            graph, plan, arena, edge, is_first, flags, group, tables.pairs
                        )
                        if not _add_products(arena, tables, group, pair_count):
                            return False
        for group in range(arena.node_ranges[node_index, 0], arena.node_ranges[node_index, 1]):
            if tables.is_needed[group]:
                pair_count = _list_node_sources(graph, plan, arena, node_index, group, tables.pairs)
                if not _add_products(arena, tables, group, pair_count):
                    return False
    return True


@inlined
def _get_first_own_edge(split: np.record) -> int:
    """The first of several edges shares its child's profile."""
    return split.first_edge + (split.edge_count > 1)


@subroutine
def _list_node_sources(
    graph: Graph, plan: ConvolutionPlan, arena: ProfileArena, node_index: int, group: int, pairs: np.ndarray
) -> int:
    """List the leaves or splits' groups that a node's `group` unites, each paired with UNIT. Count them."""
    node, groups, pair_count = graph.nodes[node_index], arena.groups, 0
    if arena.words[group, FLAGS] & HAS_SPLIT != HAS_SPLIT:
        first_leaf = UNIT + 1 + node_index * plan.rules.label_count
        for leaf in range(first_leaf, first_leaf + plan.rules.label_count):
            pairs[pair_count, 0], pairs[pair_count, 1] = UNIT, leaf
            pair_count += is_same_group(arena, leaf, group)
        return pair_count
    for split in graph.splits[node.first_split : node.first_split + node.split_count]:
        split_range = arena.edge_ranges[split.first_edge + split.edge_count - 1]
        other = find_loss(groups, split_range[0], split_range[1], groups[group, LOSS])
        while other < split_range[1] and groups[other, LOSS] <= groups[group, LOSS] + LOSS_TOLERANCE:
            if is_same_group(arena, other, group) and pair_count < len(pairs):
                pairs[pair_count, 0], pairs[pair_count, 1] = UNIT, other
                pair_count += 1
            other += 1
    return pair_count


@subroutine
def _add_products(arena: ProfileArena, tables: ClassTables, group: int, pair_count: int) -> bool:
    """Append the classes of `group` from its listed pairs, in the order of their first trees."""
    classes, ranges, slots, totals = tables.classes, tables.ranges, tables.slots, tables.totals
    start = stop = totals.used_length
    if start + tables.max_class_count > len(classes):
        return False
    mask, first_index = len(slots) - 1, 0.0
    for pair in range(pair_count):
        left_group, right_group = tables.pairs[pair, 0], tables.pairs[pair, 1]
        lefts = classes[ranges[left_group, 0] : ranges[left_group, 1]]
        rights = classes[ranges[right_group, 0] : ranges[right_group, 1]]
        # The products of one pair all differ, so later ones cannot be among the first.
        for product in range(min(len(lefts) * len(rights), tables.max_class_count)):
            left, right = lefts[product // len(rights)], rights[product % len(rights)]
            key = left.key + right.key
            slot = np.int64(mix_bits(np.uint64(key)) >> np.uint64(1)) & mask
            while start <= slots[slot] < stop and classes[slots[slot]].key != key:
                slot = (slot + 1) & mask
            if start <= slots[slot] < stop:
                classes[slots[slot]].tree_count += left.tree_count * right.tree_count
            elif stop - start < tables.max_class_count:
                new, slots[slot] = classes[stop], stop
                new.key, new.tree_count = key, left.tree_count * right.tree_count
                new.first_index = (
                    first_index + left.first_index * arena.groups[right_group, COUNT] + right.first_index
                )
                stop += 1
            totals.steps += 2
        first_index += arena.groups[left_group, COUNT] * arena.groups[right_group, COUNT]
    ranges[group, 0], ranges[group, 1], totals.used_length = start, stop, stop
    return True
