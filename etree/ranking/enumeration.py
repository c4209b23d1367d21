"""Enumerating whole trees in the order of the stack.

A step splits a *group* of leaves at once, giving each its i-th candidate or its last. Under `node` a group
is one leaf, under `siblings` the children of a split, and under `level` all leaves. Groups are taken only in
the order in which they arose, so each tree occurs once.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from etree.ranking.groups import split_trees
from etree.ranking.objective import Objective
from etree.trees.graph import LEAF, NO_EDGE, NO_LABEL, TREE_NODE_DTYPE, Graph, NodeState
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import define_record, inlined, scalar_kernel, subroutine
from etree.utils.limits import MAX_DEPTH

STEPS_PER_BATCH = 1 << 17  # so that a batch stays in the processor's cache
MAX_BATCH_TREES = 4096
MAX_LABEL_BITS = 62

BY_NODE, BY_LEVEL, BY_SIBLINGS = range(3)
GROUP_DTYPE = define_record(start=np.int64, stop=np.int64, option_count=np.int64, creating_step=np.int64)
STEP_DTYPE = define_record(
    group=np.int64,
    option=np.int64,
    group_count=np.int64,  # before this step, as are the next two
    member_count=np.int64,
    leaf_count=np.int64,
    follower_count=np.int64,
)
FRAME_DTYPE = define_record(tree_node=np.int64, edge=np.int64, stop=np.int64)
STATE_DTYPE = define_record(
    branching=np.int64,
    max_steps=np.int64,
    grow_full=np.bool_,
    collapses_idle=np.bool_,
    free_labels=np.bool_,
    step=np.int64,  # the one being chosen; −1 at the end
    labelling=np.int64,  # bit i gives leaf i the other label than its majority
    labelling_count=np.int64,
    tree_count=np.int64,  # with each labelling
    work=np.int64,
)


class RankerParameters(NamedTuple):
    """How the graph's splits combine into trees."""

    branching: Literal["node", "level", "siblings"] = "node"
    grow_full: bool = False
    max_steps: int | None = None  # under `siblings`
    use_bounds: bool = True  # leave nodes unexpanded where no answer needs them


class Enumerator(ArrayStruct):
    state: np.record  # STATE_DTYPE
    predictions: np.ndarray  # (node,) int64: equal for leaves that predict the same, under one label
    chosen_splits: np.ndarray  # (node,) int32, in the current tree
    members: np.ndarray  # (node,) int32: the nodes of the groups
    groups: np.ndarray  # GROUP_DTYPE
    steps: np.ndarray  # STEP_DTYPE
    frames: np.ndarray  # FRAME_DTYPE


class TreeBatch(NamedTuple):
    tree_nodes: np.ndarray  # of its trees, one after another; overwritten by the next batch
    ends: np.ndarray  # (tree,) int64
    order_counts: np.ndarray  # (tree,) float64: the orders of steps that build it; 0 for a further labelling
    work: int
    is_last: bool

    def copy_trees(self) -> list[np.ndarray]:
        return split_trees(self.tree_nodes[: self.ends[-1] if len(self.ends) else 0].copy(), self.ends)


def enumerate_trees(
    graph: Graph,
    parameters: RankerParameters,
    objective: Objective | None = None,
    indices: np.ndarray | None = None,
) -> Iterator[TreeBatch]:
    """Yield every tree, or those with the ascending `indices`. An `objective` labels and collapses them."""
    enumerator = _create_enumerator(graph, parameters, objective)
    tree_nodes, state = np.empty(STEPS_PER_BATCH + 2 * len(graph.nodes), TREE_NODE_DTYPE), enumerator.state
    remaining = np.empty(0, np.int64) if indices is None else indices.astype(np.int64)
    while state["step"] >= 0 and (indices is None or len(remaining)):
        capacity = min(len(remaining) or MAX_BATCH_TREES, MAX_BATCH_TREES)
        ends, order_counts = np.empty(capacity, np.int64), np.empty(capacity)
        count = _write_trees(graph, enumerator, remaining, tree_nodes, ends, order_counts)
        remaining = remaining[count:]
        yield TreeBatch(tree_nodes, ends[:count], order_counts[:count], int(state["work"]), state["step"] < 0)


def _create_enumerator(graph: Graph, parameters: RankerParameters, objective: Objective | None) -> Enumerator:
    size, root_split_count = len(graph.nodes) + 1, graph.nodes["split_count"][0]
    state, predictions = np.zeros(1, STATE_DTYPE)[0], np.zeros(len(graph.nodes), np.int64)
    state["branching"] = ("node", "level", "siblings").index(parameters.branching)
    state["max_steps"], state["grow_full"] = min(parameters.max_steps or size, size), parameters.grow_full
    state["step"] = 0 if root_split_count else -1
    if objective:
        state["collapses_idle"], state["free_labels"] = (
            objective.collapses_idle,
            objective.classes.free_labels,
        )
        if objective.ranks_probabilities or not objective.classes.free_labels:
            predictions[:] = objective.hash_predictions(graph)[:, 0]
    enumerator = Enumerator(
        state,
        predictions,
        np.full(size, LEAF, np.int32),
        np.zeros(size, np.int32),
        np.empty(size, GROUP_DTYPE),
        np.empty(size + 1, STEP_DTYPE),
        np.empty(MAX_DEPTH + 1, FRAME_DTYPE),
    )
    enumerator.groups[0], enumerator.steps[0] = (0, 1, root_split_count, -1), (0, -1, 1, 1, 1, 0)
    return enumerator


@scalar_kernel
def _write_trees(
    graph: Graph,
    enumerator: Enumerator,
    indices: np.ndarray,
    tree_nodes: np.ndarray,
    ends: np.ndarray,
    order_counts: np.ndarray,
) -> int:
    """Write the next trees, or only those with these `indices` if there are any, and return their number."""
    state, written_count, used_length = enumerator.state, 0, 0
    state.work = 0
    while (
        state.step >= 0
        and written_count < len(ends)
        and state.work < STEPS_PER_BATCH
        and used_length + len(enumerator.members) <= len(tree_nodes)
    ):
        state.labelling += 1
        if state.labelling >= state.labelling_count:
            state.labelling = state.labelling_count = 0
            if not _take_step(graph, enumerator):
                state.step -= 1
                continue
            step = enumerator.steps[state.step]
            if state.grow_full and state.step < min(state.max_steps, step.group_count):
                continue
            state.labelling_count = 1 << min(step.leaf_count, MAX_LABEL_BITS) if state.free_labels else 1
        state.tree_count += 1
        if len(indices) == 0 or indices[written_count] == state.tree_count - 1:
            used_length += _write_tree(graph, enumerator, tree_nodes[used_length:])
            ends[written_count] = used_length
            order_counts[written_count] = 0.0 if state.labelling else _count_orders(enumerator)
            written_count += 1
    return written_count


@subroutine
def _take_step(graph: Graph, enumerator: Enumerator) -> bool:
    """Undo the current step's choice and make its next one. Return whether there is one."""
    state, groups, members = enumerator.state, enumerator.groups, enumerator.members
    step = enumerator.steps[state.step]
    if state.step == state.max_steps or step.group == step.group_count:
        return False
    step.option += 1
    if step.option == groups[step.group].option_count:
        for member in members[groups[step.group].start : groups[step.group].stop]:
            enumerator.chosen_splits[member] = LEAF
        step.group, step.option = step.group + 1, 0
        if step.group == step.group_count or (state.grow_full and state.branching != BY_SIBLINGS):
            return False
    state.step += 1
    group, after = groups[step.group], enumerator.steps[state.step]
    after.group, after.option, after.group_count = step.group + 1, -1, step.group_count
    after.member_count, after.leaf_count = step.member_count, step.leaf_count
    start, option_count, is_expanded = after.member_count, 0, True
    for index in range(group.start, group.stop):
        node = graph.nodes[members[index]]
        enumerator.chosen_splits[members[index]] = split = node.first_split + min(
            step.option, node.split_count - 1
        )
        last_edge = graph.splits[split].first_edge + graph.splits[split].edge_count - 1
        after.leaf_count += graph.splits[split].edge_count - 1
        for edge in range(graph.splits[split].first_edge, last_edge + 1):
            child = graph.nodes[graph.edges[edge].child]
            is_expanded &= child.state != NodeState.OPEN  # a stopped search leaves nodes open
            if child.split_count:
                members[after.member_count] = graph.edges[edge].child
                after.member_count, option_count = (
                    after.member_count + 1,
                    max(option_count, child.split_count),
                )
            ends_family = edge == last_edge and (state.branching == BY_SIBLINGS or index == group.stop - 1)
            if state.branching == BY_NODE or ends_family:
                if option_count and is_expanded:
                    new_group = groups[after.group_count]
                    new_group.start, new_group.stop = start, after.member_count
                    new_group.option_count, new_group.creating_step = option_count, state.step - 1
                    after.group_count += 1
                start, option_count, is_expanded = after.member_count, 0, True
            state.work += 1
    return True


@subroutine
def _write_tree(graph: Graph, enumerator: Enumerator, tree_nodes: np.ndarray) -> int:
    """Write the current tree in preorder, and return its number of nodes."""
    state, frames, flips = enumerator.state, enumerator.frames, enumerator.state.labelling
    used_length = depth = node = 0
    edge = NO_EDGE
    while True:
        split = enumerator.chosen_splits[node]
        while state.collapses_idle and split != LEAF and graph.splits[split].edge_count == 1:
            split = enumerator.chosen_splits[graph.edges[graph.splits[split].first_edge].child]
        tree_node = tree_nodes[used_length]
        tree_node.edge, tree_node.split, tree_node.depth, tree_node.label = edge, split, depth, NO_LABEL
        tree_node.parent = frames[depth - 1].tree_node if depth else -1
        if split != LEAF:
            frames[depth].tree_node, frames[depth].edge = used_length, graph.splits[split].first_edge
            frames[depth].stop = frames[depth].edge + graph.splits[split].edge_count
            depth += 1
        elif state.free_labels:
            tree_node.label, flips = graph.nodes[node].predicted ^ (flips & 1), flips >> 1
        used_length += 1
        state.work += 1
        while depth and frames[depth - 1].edge == frames[depth - 1].stop:
            depth -= 1
            subtree = tree_nodes[frames[depth].tree_node : used_length]
            if state.collapses_idle and _is_idle(graph, enumerator.predictions, subtree):
                subtree[0].split, subtree[0].label = LEAF, subtree[1].label
                used_length = frames[depth].tree_node + 1
        if depth == 0:
            return used_length
        edge = frames[depth - 1].edge
        node = graph.edges[edge].child
        frames[depth - 1].edge += 1


@inlined
def _is_idle(graph: Graph, predictions: np.ndarray, subtree: np.ndarray) -> bool:
    if len(subtree) != 1 + graph.splits[subtree[0].split].edge_count:
        return False
    prediction = predictions[graph.edges[subtree[1].edge].child]
    for leaf in subtree[2:]:
        if predictions[graph.edges[leaf.edge].child] != prediction or leaf.label != subtree[1].label:
            return False
    return True


@inlined
def _count_orders(enumerator: Enumerator) -> float:
    """Count the interleavings of the steps, where each follows the one that created its group."""
    steps, order_count = enumerator.steps[: enumerator.state.step], 1.0
    if enumerator.state.branching != BY_SIBLINGS:
        return order_count
    for step in steps:
        step.follower_count = 0
    for later in range(len(steps) - 1, 0, -1):
        earlier = steps[enumerator.groups[steps[later].group].creating_step]
        for divisor in range(1, steps[later].follower_count + 2):
            earlier.follower_count += 1
            order_count = order_count * earlier.follower_count / divisor
    return order_count
