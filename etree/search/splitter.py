"""From the histograms of a batch of nodes to their candidate splits, ready to be linked into the graph.

This runs on worker threads, and reads the graph without changing it.
"""

from typing import Any, NamedTuple

import numpy as np

from etree.preprocessing.attribute import SplitType
from etree.search.candidates import select_attributes
from etree.search.counting.histograms import Histograms
from etree.search.cuts import (
    compute_threshold,
    filter_cuts,
    list_all_cuts,
    list_min_error_cut,
    list_nested_cuts,
    tabulate_cut,
)
from etree.search.grouping import group_categories, tabulate_categories
from etree.search.implications import Implications, list_path_sides
from etree.search.leaf_loss import LeafLoss, compute_leaf_loss
from etree.search.node_keys import compute_child_key, compute_unshared_key
from etree.search.parameters import ALL_THRESHOLDS, SearchParameters
from etree.search.split_workspace import (
    ALONE,
    LEFT,
    NODE_SLOT,
    SplitWorkspace,
    assign_columns,
    evaluate_counts,
    get_column_count,
    sum_row,
    update_statistics,
)
from etree.trees.graph import EDGE_DTYPE, EdgeTest, Graph
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import Integer, define_record, inlined, scalar_kernel

NODE_MULTIPLIER = np.int64(0x1E3779B97F4A7C15)
ALL_SPLITS = np.empty(0, np.int64)

CANDIDATE_DTYPE = define_record(
    value=np.float64,
    threshold=np.float64,
    node=np.int32,  # in the graph
    attribute=np.int32,
    first_edge=np.int32,
    edge_count=np.int32,
)
LENGTHS_DTYPE = define_record(split_count=np.int64, edge_count=np.int64, member_count=np.int64)


class CandidateBatch(NamedTuple):
    """The candidate splits of some nodes, node by node. Edges and members are numbered within the batch."""

    nodes: np.ndarray  # (node,) int64, in the graph
    is_partial: np.ndarray  # (node,) bool: the node has splits that are not in the batch
    lengths: np.ndarray  # (1,) LENGTHS_DTYPE: the used length of the arrays below
    splits: np.ndarray  # (split,) CANDIDATE_DTYPE
    edges: np.ndarray  # (edge,) EDGE_DTYPE, without `child` and `split`
    keys: np.ndarray  # (edge, 2) uint64: the child's `key` and `check`
    counts: np.ndarray  # (edge, column) float64: the child's counts of the classes present in its parent
    members: np.ndarray  # int32


class SplitFilter(ArrayStruct):
    """Drops the splits whose children, as leaves, have a loss above their node's limit."""

    limits: np.ndarray  # (node,) float64; empty to keep all splits without computing their loss
    min_dropped_losses: np.ndarray  # (node,) float64, an output
    counts: np.ndarray  # (class,) float64 scratch


NO_FILTER = SplitFilter(np.empty(0), np.empty(0), np.empty(0))


def allocate_batch(
    nodes: np.ndarray, edge_capacity: int, member_capacity: int, class_count: int
) -> CandidateBatch:
    return CandidateBatch(
        nodes,
        np.zeros(len(nodes), bool),
        np.zeros(1, LENGTHS_DTYPE),
        np.empty(edge_capacity, CANDIDATE_DTYPE),
        np.empty(edge_capacity, EDGE_DTYPE),
        np.empty((edge_capacity, 2), np.uint64),
        np.empty((edge_capacity, class_count)),
        np.empty(member_capacity, np.int32),
    )


@scalar_kernel
def find_candidates(
    graph: Graph,
    parameters: SearchParameters,
    implications: Implications,
    workspace: SplitWorkspace,
    histograms: Histograms,
    family_histograms: Histograms,
    family_counts: np.ndarray,
    family_ends: np.ndarray,
    threshold_count: int,
    loss: LeafLoss,
    split_filter: SplitFilter,
    selected_keys: np.ndarray,
    batch: CandidateBatch,
) -> None:
    """Fill `batch` with the candidates of its nodes: by attribute rank, each attribute's best split first.

    Splits are chosen per family, which is one node except under `siblings`. `family_counts` is
    (family, class) float64, and `family_ends` (family,) int64 delimits the families in `batch.nodes`.
    Unless `selected_keys` is empty, only the splits with these sorted (split,) int64 keys are kept.
    """
    settings, first_member = parameters.settings, 0
    for family in range(len(family_ends)):
        depth = np.int64(graph.nodes[batch.nodes[first_member]].depth)
        assign_columns(workspace, parameters, family_counts[family])
        update_statistics(workspace, NODE_SLOT)
        attribute_count = select_attributes(workspace, parameters, family_histograms, family, depth)
        for position in range(first_member, family_ends[family]):
            node = graph.nodes[batch.nodes[position]]
            path_sides = workspace.path_sides[
                : list_path_sides(implications, parameters, graph, node, workspace.path_sides)
            ]
            first_split = batch.lengths[0].split_count
            for best_index in workspace.split_order[:attribute_count]:
                best = workspace.best_splits[best_index]
                attribute = parameters.attributes[best.attribute]
                offsets = histograms.offsets[position, best.attribute :]
                bins = histograms.bins[offsets[0] : offsets[1]]
                cut_count = 0
                if threshold_count > 1 and attribute.split_type == SplitType.THRESHOLD:
                    if settings.siblings:
                        _describe_node(workspace, parameters, family_counts[family])
                    offsets = family_histograms.offsets[family, best.attribute :]
                    family_bins = family_histograms.bins[offsets[0] : offsets[1]]
                    cut_count = _list_cuts(
                        workspace, parameters, attribute, family_bins, best, threshold_count, depth
                    )
                    cut_count = filter_cuts(workspace, settings, attribute, family_bins, best, cut_count)
                if settings.siblings:
                    _describe_node(workspace, parameters, graph.counts[batch.nodes[position]])
                start = 0
                for index in range(-1, cut_count):
                    split = best if index < 0 else workspace.cuts[index]
                    start = start if index > 0 else 0
                    if len(selected_keys) and not _is_selected(
                        selected_keys, batch.nodes[position], attribute, split
                    ):
                        batch.is_partial[position] = True
                        continue
                    if (
                        attribute.split_type == SplitType.THRESHOLD
                        or attribute.split_type == SplitType.BINARY
                    ):
                        start = tabulate_cut(workspace, attribute, split, bins, start)
                        branch_count = 2
                    else:
                        branch_count = _tabulate_groups(workspace, parameters, attribute, bins)
                    if len(split_filter.limits) and _is_dropped(
                        workspace, parameters, loss, split_filter, position, branch_count
                    ):
                        batch.is_partial[position] = True
                        continue
                    if index >= 0:
                        split.value = evaluate_counts(workspace, settings.criterion, workspace.counts[:2])
                    _append_split(workspace, parameters, batch, position, split, bins, branch_count)
            _complete_edges(graph, parameters, implications, path_sides, node, batch, first_split)
        first_member = family_ends[family]


def hash_split(node: Any, attribute: Any, code: Any, is_missing_left: Any) -> Any:
    """Return the int64 key of a split, or of arrays of splits. `code` is −1 unless it has a threshold."""
    return node * NODE_MULTIPLIER + (attribute << 33 | (code + 1) << 1 | is_missing_left)


_hash_split_inline = inlined(hash_split)


@inlined
def _is_selected(keys: np.ndarray, node: Integer, attribute: np.record, split: np.record) -> bool:
    is_threshold = attribute.split_type == SplitType.THRESHOLD
    code, is_missing_left = split.code if is_threshold else -1, is_threshold and split.missing == LEFT
    key = _hash_split_inline(node, np.int64(split.attribute), np.int64(code), np.int64(is_missing_left))
    low, high = 0, len(keys) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if keys[middle] < key else (low, middle)
    return keys[low] == key


@inlined
def _describe_node(workspace: SplitWorkspace, parameters: SearchParameters, counts: np.ndarray) -> None:
    assign_columns(workspace, parameters, counts)
    update_statistics(workspace, NODE_SLOT)


@inlined
def _list_cuts(
    workspace: SplitWorkspace,
    parameters: SearchParameters,
    attribute: np.record,
    bins: np.ndarray,
    best: np.record,
    threshold_count: int,
    depth: Integer,
) -> int:
    settings = parameters.settings
    if threshold_count == ALL_THRESHOLDS:
        return list_all_cuts(workspace, settings, attribute, bins, best)
    if 0 < depth == settings.max_depth - 1:  # no split follows, so no cut can pay further down
        return list_min_error_cut(workspace, parameters, attribute, bins, best)
    return list_nested_cuts(workspace, parameters, attribute, bins, best, threshold_count - 1)


@inlined
def _tabulate_groups(
    workspace: SplitWorkspace, parameters: SearchParameters, attribute: np.record, bins: np.ndarray
) -> int:
    """Fill a row of `counts` for each branch in `branch_by_code`, and return their number."""
    if (
        parameters.settings.siblings and attribute.split_type == SplitType.MULTIWAY
    ):  # each sibling groups its own
        return group_categories(workspace, parameters, attribute, tabulate_categories(workspace, bins))
    branch_count = 0
    for cell in bins:
        branch = workspace.branch_by_code[attribute.offset + cell.code]
        while branch_count <= branch:
            for column in range(get_column_count(workspace)):
                workspace.counts[branch_count, column] = 0.0
            branch_count += 1
        workspace.counts[branch, workspace.columns[cell.label]] += cell.weight
    return branch_count


@inlined
def _is_dropped(
    workspace: SplitWorkspace,
    parameters: SearchParameters,
    loss: LeafLoss,
    split_filter: SplitFilter,
    position: int,
    branch_count: int,
) -> bool:
    counts, split_loss = split_filter.counts, 0.0
    for class_index in range(len(counts)):
        counts[class_index] = 0.0
    for branch in range(branch_count):
        for column in range(get_column_count(workspace)):
            counts[workspace.classes[column]] = workspace.counts[branch, column]
        split_loss += compute_leaf_loss(loss, parameters, counts)
    if split_loss <= split_filter.limits[position]:
        return False
    split_filter.min_dropped_losses[position] = min(split_filter.min_dropped_losses[position], split_loss)
    return True


@inlined
def _append_split(
    workspace: SplitWorkspace,
    parameters: SearchParameters,
    batch: CandidateBatch,
    position: int,
    split: np.record,
    bins: np.ndarray,
    branch_count: int,
) -> None:
    """Append the split whose branches are the first rows of `workspace.counts`."""
    lengths, attribute = batch.lengths[0], parameters.attributes[split.attribute]
    candidate, edges = batch.splits[lengths.split_count], batch.edges[lengths.edge_count :]
    candidate.value, candidate.threshold, candidate.node = split.value, 0.0, batch.nodes[position]
    candidate.attribute, candidate.first_edge = split.attribute, lengths.edge_count
    if attribute.split_type == SplitType.THRESHOLD or attribute.split_type == SplitType.BINARY:
        _write_cut_edges(edges, attribute, split, bins[-1].code == attribute.category_count)
        if attribute.split_type == SplitType.THRESHOLD and split.missing != ALONE:
            values = parameters.values[attribute.offset :]
            candidate.threshold = compute_threshold(
                values[split.code], values[split.next_code], attribute.shortens_threshold
            )
    else:
        _write_group_edges(edges[:branch_count], workspace, attribute, bins, batch)
    edge_count = 0
    for branch in range(branch_count):
        if sum_row(workspace, workspace.counts, branch) > 0:  # a family's split may leave a sibling undivided
            if edge_count < branch:
                edges[edge_count] = edges[branch]
            for column in range(get_column_count(workspace)):
                batch.counts[lengths.edge_count + edge_count, column] = workspace.counts[branch, column]
            edge_count += 1
    candidate.edge_count = edge_count
    lengths.split_count += 1
    lengths.edge_count += edge_count


@inlined
def _write_cut_edges(edges: np.ndarray, attribute: np.record, cut: np.record, has_missing: bool) -> None:
    left, right = edges[0], edges[1]
    left.missing, right.missing = has_missing and cut.missing == LEFT, has_missing and cut.missing > LEFT
    left.code, right.code, left.stop, right.stop = cut.code, cut.code, 0, 0
    if cut.missing == ALONE:
        left.test, right.test = EdgeTest.OTHER, EdgeTest.EQUAL
    elif attribute.split_type == SplitType.BINARY:
        left.test, right.test = EdgeTest.EQUAL, EdgeTest.OTHER
    else:
        left.test, right.test, right.code = EdgeTest.BELOW, EdgeTest.ABOVE, cut.next_code


@inlined
def _write_group_edges(
    edges: np.ndarray,
    workspace: SplitWorkspace,
    attribute: np.record,
    bins: np.ndarray,
    batch: CandidateBatch,
) -> None:
    branch_by_code, lengths = workspace.branch_by_code[attribute.offset :], batch.lengths[0]
    for edge in edges:
        edge.test, edge.code, edge.stop, edge.missing = EdgeTest.EQUAL, -1, 0, False
    category_count = 0
    for cell in bins:
        edge = edges[branch_by_code[cell.code]]
        if cell.code == attribute.category_count:
            edge.missing = True
        elif cell.code != edge.code:
            edge.code, workspace.codes[category_count] = cell.code, cell.code
            edge.stop += 1  # counts the members for now
            category_count += 1
    for edge in edges:
        member_count, edge.stop = edge.stop, 0
        if member_count > 1:
            edge.test, edge.code, edge.stop = EdgeTest.AMONG, lengths.member_count, lengths.member_count
            lengths.member_count += member_count
    for code in workspace.codes[:category_count]:
        edge = edges[branch_by_code[code]]
        if edge.test == EdgeTest.AMONG:
            batch.members[edge.stop] = code
            edge.stop += 1


@inlined
def _complete_edges(
    graph: Graph,
    parameters: SearchParameters,
    implications: Implications,
    path_sides: np.ndarray,
    node: np.record,
    batch: CandidateBatch,
    first_split: int,
) -> None:
    """Give the edges of the node's splits their attribute, their parent edge and their child's key."""
    for split_index in range(first_split, batch.lengths[0].split_count):
        split = batch.splits[split_index]
        for branch in range(split.edge_count):
            edge, keys = batch.edges[split.first_edge + branch], batch.keys[split.first_edge + branch]
            edge.attribute, edge.parent_edge = split.attribute, node.incoming_edge
            if parameters.settings.siblings:
                keys[0], keys[1] = compute_unshared_key(node, split_index - first_split, branch)
            else:
                keys[0], keys[1] = compute_child_key(
                    graph, parameters, implications, path_sides, node, edge, batch.members
                )
