"""The splits that competed in a node of a tree."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.results.compaction import (
    CandidateTable,
    PackedHypotheses,
    compute_candidate_table,
    get_splittable_nodes,
)
from etree.results.search_result import SearchResult
from etree.trees.conditions import Condition
from etree.trees.packed_trees import PackedTrees
from etree.trees.tree import Tree

_computed_tables: WeakKeyDictionary[Tree, tuple[CandidateTable, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class SplitCandidate:
    """One attribute's best split of one node."""

    attribute: Attribute
    value: float  # of the criterion, on this node's rows
    conditions: tuple[Condition, ...]
    table: np.ndarray  # branch × class, before class weights
    admitted: bool  # by `significance`, `average_gain` and `min_gain`


def get_split_candidates(result: SearchResult, tree: Tree, node_index: int) -> list[SplitCandidate]:
    """Return the candidates of a node, best first. A closed node has none, nor has one that was not saved.

    With a dataset, each new tree costs a pass over the rows. For many trees, call `detach_search_result`
    first.
    """
    table, nodes = _get_candidate_table(result, tree)
    if nodes[node_index] not in table.nodes:
        return []
    graph, candidates = table.graph, []
    for index in graph.get_split_indices(nodes[node_index : node_index + 1]).tolist():
        split = graph.splits[index]
        attribute = result.attributes[split["attribute"]]
        edges = graph.edges[split["first_edge"] : split["first_edge"] + split["edge_count"]]
        conditions = tuple(
            Condition.from_edge(attribute, graph, edge, float(split["threshold"])) for edge in edges
        )
        counts, admitted = graph.counts[edges["child"]], bool(table.admitted[index])
        candidates.append(SplitCandidate(attribute, float(split["value"]), conditions, counts, admitted))
    return candidates


def has_split_candidates(result: SearchResult, tree: Tree, node_index: int) -> bool:
    """Whether the node's candidates are known. A saved result holds them for a limited number of nodes."""
    table, nodes = _get_candidate_table(result, tree)
    return nodes[node_index] in table.nodes


def _get_candidate_table(result: SearchResult, tree: Tree) -> tuple[CandidateTable, np.ndarray]:
    """Return the table, and its graph node for each node of `tree`."""
    hypotheses = result.hypotheses
    if (
        result.dataset is None
        and isinstance(hypotheses, PackedHypotheses)
        and tree.graph is hypotheses.trees.graph
    ):
        return hypotheses.candidate_table, tree.graph_nodes
    if tree not in _computed_tables:
        packed_tree = PackedTrees.from_trees([tree])
        _computed_tables[tree] = (
            compute_candidate_table(result, packed_tree.graph, get_splittable_nodes(packed_tree)),
            packed_tree.graph_nodes,
        )
    return _computed_tables[tree]
