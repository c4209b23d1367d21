"""Serializes the nodes and splits that many trees share.

A node record represents one path from the root, so it has one condition and one rule.
A tree is a list of split indices.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from etree.results.rules import extract_clauses
from etree.results.search_result import SearchResult
from etree.results.split_candidates import SplitCandidate, get_split_candidates, has_split_candidates
from etree.trees.graph import LEAF
from etree.trees.packed_trees import PackedTrees
from etree.trees.tree import Node, Tree
from etree.views.explanation import describe_candidate_statuses
from etree.views.explanation_reasons import explain_closed_node, explain_open_leaf, explain_split
from etree.views.split_statistics import compute_split_statistics

MAX_CANDIDATE_CELLS = 300_000  # Branches × classes, summed over all nodes, in rank order.
MAX_LISTED_CANDIDATES = 30
MIN_CELLS_PER_CANDIDATE = 20  # Accounts for the fixed cost of a candidate with a small table.


@dataclass(frozen=True)
class NodePayload:
    nodes: list[dict[str, Any]]
    splits: list[dict[str, Any]]
    candidate_lists: list[list[dict[str, Any]]]  # One per graph node, shared by the paths that lead to it.
    split_indices: list[list[int]]  # Per tree, in preorder.
    relabeled_nodes: list[dict[int, int]]  # Per tree: node index → class, where that is not the node's own.


@dataclass(frozen=True)
class _Candidates:
    splits: list[SplitCandidate]
    list_index: int  # In `NodePayload.candidate_lists`.


def build_node_payload(result: SearchResult, trees: list[Tree]) -> NodePayload:
    """Serialize each distinct path and split of `trees`, which must share one graph."""
    offsets = np.cumsum([0, *(len(tree.node_records) for tree in trees)])
    packed_trees = PackedTrees(trees[0].graph, np.concatenate([tree.node_records for tree in trees]), offsets)
    path_ids = _assign_path_ids(packed_trees)
    internal_indices = np.flatnonzero(packed_trees.node_records["split"] != LEAF)
    split_keys = path_ids[internal_indices] << 32 | packed_trees.node_records["split"][internal_indices]
    split_ids = _number_by_first_occurrence(split_keys)

    def iterate_first_nodes(ids: np.ndarray, node_indices: np.ndarray) -> Iterator[tuple[Node, int]]:
        """Yield the first node of each id, with the offset of its tree."""
        first_indices = node_indices[np.unique(ids, return_index=True)[1]]
        tree_indices = np.searchsorted(offsets, first_indices, side="right") - 1
        for node_index, tree_index in zip(first_indices, tree_indices, strict=True):
            yield Node(trees[tree_index], int(node_index - offsets[tree_index])), offsets[tree_index]

    serializer = _NodeSerializer(result)
    first_nodes = [node for node, _ in iterate_first_nodes(path_ids, np.arange(len(path_ids)))]
    default_classes = np.array([node.predicted for node in first_nodes])
    predicted_classes = np.concatenate([tree.predicted for tree in trees])
    relabeled_nodes: list[dict[int, int]] = [{} for _ in trees]
    for index in np.flatnonzero(predicted_classes != default_classes[path_ids]):
        tree_index = np.searchsorted(offsets, index, side="right") - 1
        relabeled_nodes[tree_index][int(path_ids[index])] = int(predicted_classes[index])
    return NodePayload(
        nodes=list(map(serializer.serialize_node, first_nodes)),
        splits=[
            serializer.serialize_split(node, path_ids[offset:])
            for node, offset in iterate_first_nodes(split_ids, internal_indices)
        ],
        candidate_lists=serializer.candidate_lists,
        split_indices=[
            ids.tolist() for ids in np.split(split_ids, np.searchsorted(internal_indices, offsets[1:-1]))
        ],
        relabeled_nodes=relabeled_nodes,
    )


def _assign_path_ids(packed_trees: PackedTrees) -> np.ndarray:
    """Return int64 ids of shape (tree_node_count,), equal for nodes that the same edges lead to."""
    tree_nodes, offsets = packed_trees.node_records, packed_trees.offsets
    parent_indices = tree_nodes["parent"] + np.repeat(offsets[:-1], np.diff(offsets))
    path_ids = np.zeros(len(tree_nodes), np.int64)
    for depth in range(1, tree_nodes["depth"].max() + 1):
        level_indices = np.flatnonzero(tree_nodes["depth"] == depth)
        keys = path_ids[parent_indices[level_indices]] << 32 | tree_nodes["edge"][level_indices]
        path_ids[level_indices] = path_ids.max() + 1 + np.unique(keys, return_inverse=True)[1]
    return _number_by_first_occurrence(path_ids)


def _number_by_first_occurrence(keys: np.ndarray) -> np.ndarray:
    """Map int64 `keys` of shape (key_count,) to 0, 1, … in the order in which they first occur."""
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[inverse]


class _NodeSerializer:
    """Serializes nodes and splits, with candidate splits until MAX_CANDIDATE_CELLS is reached."""

    def __init__(self, result: SearchResult) -> None:
        self.candidate_lists: list[list[dict[str, Any]]] = []
        self._result = result
        self._candidates_by_graph_node: dict[int, _Candidates | None] = {}
        self._remaining_cells = MAX_CANDIDATE_CELLS

    def serialize_node(self, node: Node) -> dict[str, Any]:
        stop_reason, condition = explain_closed_node(node, self._result), node.condition
        is_closed = bool(stop_reason) and node.is_leaf
        candidates = None if is_closed else self._get_candidates(node)
        record = {
            "predictedClass": node.predicted,
            "counts": node.counts.tolist(),
            "probabilities": node.probabilities.round(6).tolist(),
            "leafReason": stop_reason
            or explain_open_leaf(candidates.splits if candidates else None, self._result),
            "candidateCount": 0 if is_closed else candidates and len(candidates.splits),
            "candidateListIndex": candidates and candidates.list_index,
        }
        if condition is None:
            return record
        clause = next(clause for clause in extract_clauses(node) if clause.attribute is condition.attribute)
        return record | {
            "attribute": condition.attribute.name,
            "predicate": condition.predicate,
            "clause": str(clause),
        }

    def serialize_split(self, node: Node, path_ids: np.ndarray) -> dict[str, Any]:
        """Serialize the split of `node`. The int64 array `path_ids` is indexed by the nodes of its tree."""
        candidates = self._get_candidates(node)
        return {
            "nodeIndex": int(path_ids[node.index]),
            "attribute": node.attribute and node.attribute.name,
            "value": node.value,
            "childIndices": path_ids[node.tree.children[node.index]].tolist(),
            "reason": " ".join(explain_split(node, candidates.splits if candidates else [], self._result)),
        }

    def _get_candidates(self, node: Node) -> _Candidates | None:
        """Return the candidate splits of `node`, or None if the result or the cell limit excludes them."""
        graph_node = int(node.tree.graph_nodes[node.index])
        if graph_node not in self._candidates_by_graph_node:
            self._candidates_by_graph_node[graph_node] = None
            if self._remaining_cells > 0 and has_split_candidates(self._result, node.tree, node.index):
                splits = get_split_candidates(self._result, node.tree, node.index)
                self._remaining_cells -= sum(
                    max(split.table.size, MIN_CELLS_PER_CANDIDATE) for split in splits
                )
                self._candidates_by_graph_node[graph_node] = _Candidates(splits, len(self.candidate_lists))
                self.candidate_lists.append(self._serialize_candidates(node, splits[:MAX_LISTED_CANDIDATES]))
        return self._candidates_by_graph_node[graph_node]

    def _serialize_candidates(self, node: Node, candidates: list[SplitCandidate]) -> list[dict[str, Any]]:
        if not candidates:
            return []
        # Empty branches do not change the gain, so padded tables need only one call.
        branch_count = max(len(candidate.table) for candidate in candidates)
        tables = np.zeros((len(candidates), branch_count, len(node.counts)))
        for table, candidate in zip(tables, candidates, strict=True):
            table[: len(candidate.table)] = candidate.table
        gains = compute_split_statistics(tables * node.tree.classes.weights)["gain"].tolist()
        statuses = describe_candidate_statuses(candidates, node, self._result.task.search)
        return [
            {
                "attribute": candidate.attribute.name,
                "value": candidate.value,
                "gain": gain,
                "status": status,
                "predicates": [condition.predicate for condition in candidate.conditions],
                "branchCounts": candidate.table.tolist(),
            }
            for candidate, gain, status in zip(candidates, gains, statuses, strict=True)
        ]
