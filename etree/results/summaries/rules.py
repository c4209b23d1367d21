"""The leaves that many trees share."""

import heapq
from typing import NamedTuple

import numpy as np

from etree.results.hypotheses import Hypothesis
from etree.results.rules import extract_clauses
from etree.results.summaries.records import RecurringRule
from etree.results.summaries.selection import sort_hypotheses
from etree.trees.graph import LEAF, TREE_NODE_DTYPE
from etree.trees.tree import Node, Tree

MAX_FORMATTED_LEAVES = 500  # only the most frequent leaves are written as rules
MAX_RULE_COUNT = 20


class _Rule(NamedTuple):
    conditions: list[str]
    leaf: Node
    tree_index: int  # of the best tree that has it
    tree_count: int


def find_recurring_rules(hypotheses: list[Hypothesis]) -> list[RecurringRule]:
    """Return rules by the share of the trees that have them, then by rows. The trees must share a graph."""
    if not hypotheses:
        return []
    hypotheses = sort_hypotheses(hypotheses)
    trees = [hypothesis.tree for hypothesis in hypotheses]
    leaf_indices = [np.flatnonzero(tree.is_leaf) for tree in trees]
    owners, node_indices = (
        np.repeat(np.arange(len(trees)), list(map(len, leaf_indices))),
        np.concatenate(leaf_indices),
    )
    graph_nodes = np.concatenate([tree.graph_nodes[tree.is_leaf] for tree in trees])
    _, first_leaves, counts = np.unique(
        _hash_rules(trees) + graph_nodes, return_index=True, return_counts=True
    )
    # Paths that merge into one rule have equal class counts, so each such group bounds its rules' counts.
    class_counts = trees[0].graph.counts[graph_nodes[first_leaves]]
    _, groups = np.unique(class_counts.round(6), axis=0, return_inverse=True)
    bounds, frequencies = np.bincount(groups, counts)[groups], class_counts.sum(axis=1)
    rules: dict[tuple[frozenset[str], int], _Rule] = {}
    best_rules: list[_Rule] = []
    order = np.lexsort((first_leaves, -counts, groups, -frequencies.round(6), -bounds))
    for group in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(best_rules) == MAX_RULE_COUNT and (
            len(rules) >= MAX_FORMATTED_LEAVES
            or (bounds[group[0]], frequencies[group[0]]) <= _get_merit(best_rules[-1])
        ):
            break
        group_rules = {}
        for index in group[:MAX_FORMATTED_LEAVES]:
            owner = int(owners[first_leaves[index]])
            leaf = Node(trees[owner], int(node_indices[first_leaves[index]]))
            conditions = list(map(str, extract_clauses(leaf)))
            key = frozenset(conditions), leaf.predicted
            rule = rules.get(key, _Rule(conditions, leaf, owner, 0))
            group_rules[key] = rules[key] = rule._replace(
                tree_index=min(rule.tree_index, owner), tree_count=rule.tree_count + int(counts[index])
            )
        best_rules = heapq.nlargest(MAX_RULE_COUNT, [*best_rules, *group_rules.values()], key=_get_merit)
    return [
        RecurringRule(
            conditions=conditions,
            prediction=str(leaf.tree.classes.get_label(leaf.predicted)),
            share=tree_count / len(trees),
            rows=leaf.frequency,
            confidence=leaf.counts[leaf.predicted] / leaf.frequency,
            hypothesis=hypotheses[tree_index],
        )
        for conditions, leaf, tree_index, tree_count in best_rules
        if tree_count > 1 or len(trees) == 1
    ]


def _get_merit(rule: _Rule) -> tuple[int, float]:
    return rule.tree_count, rule.leaf.frequency


def _hash_rules(trees: list[Tree]) -> np.ndarray:
    """Return an int64 hash of each leaf's label and path attributes, which may differ for one node."""
    graph, sizes = trees[0].graph, [len(tree.node_records) for tree in trees]
    nodes = np.frombuffer(b"".join([tree.node_records.tobytes() for tree in trees]), TREE_NODE_DTYPE)
    parents = nodes["parent"] + np.repeat(np.cumsum(sizes) - sizes, sizes)
    multipliers = np.random.PCG64(0).random_raw(len(trees[0].all_attributes) + 1).view(np.int64)
    hashes = np.zeros(len(nodes), np.int64)
    for depth in range(1, nodes["depth"].max() + 1):
        level = np.flatnonzero(nodes["depth"] == depth)
        hashes[level] = hashes[parents[level]] + multipliers[graph.edges["attribute"][nodes["edge"][level]]]
    return (hashes + multipliers[-1] * nodes["label"])[nodes["split"] == LEAF]
