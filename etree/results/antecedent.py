"""The antecedent of a class: the leaves that predict it, as a simplified disjunction of rules."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, reduce
from operator import and_, or_
from typing import Any

from etree.results.rules import Clause
from etree.trees.tree import Node, Tree, to_plain_number

type _Path = tuple[tuple[int, int], ...]  # (attribute index, clause id) of each condition from the root
type _Rule = dict[int, int]  # attribute index → clause id


@dataclass(frozen=True)
class Conjunction:
    clauses: tuple[Clause, ...]
    leaves: tuple[int, ...]  # the indices of the leaves whose rows all satisfy it

    def __str__(self) -> str:
        return " and ".join(map(str, self.clauses)) or "true"


@dataclass(frozen=True)
class Antecedent:
    """A row that reaches a leaf satisfies one of `rules` exactly if that leaf predicts the class."""

    rules: tuple[Conjunction, ...]  # they may overlap; the one with the most rows in its leaves is first

    def __str__(self) -> str:
        is_single = len(self.rules) == 1
        texts = (str(rule) if is_single or len(rule.clauses) < 2 else f"({rule})" for rule in self.rules)
        return " or ".join(texts) or "false"


def compute_fourfold_table(tree: Tree, class_code: int) -> dict[str, int | float]:
    """Return the cells a, b, c and d of the class `class_code`, in training rows without class weights."""
    counts, is_positive_leaf = tree.counts[tree.is_leaf], tree.predicted[tree.is_leaf] == class_code
    positives = counts[:, class_code]
    negatives = counts[:, :class_code].sum(axis=1) + counts[:, class_code + 1 :].sum(axis=1)
    cells = (
        rows[mask].sum() for mask in (is_positive_leaf, ~is_positive_leaf) for rows in (positives, negatives)
    )
    return dict(zip("abcd", map(to_plain_number, cells), strict=True))


def build_antecedent(tree: Tree, class_code: int) -> Antecedent:
    """Return the antecedent of the class `class_code` in `tree`."""
    return AntecedentBuilder().build(tree, class_code)


class AntecedentBuilder:
    """Builds the antecedents of trees that share a graph, with each operation on clauses computed once.

    Clauses are interned as integer ids. A set of leaves is an integer with a bit for each node index.
    """

    def __init__(self) -> None:
        clauses: list[Clause] = []
        ids: dict[Clause, int] = {}

        def intern_clause(clause: Clause) -> int:
            if clause not in ids:
                ids[clause] = len(clauses)
                clauses.append(clause)
            return ids[clause]

        self._clauses, self._intern_clause = clauses, intern_clause
        self._intersect = cache(lambda first, second: intern_clause(clauses[first] & clauses[second]))
        self._are_disjoint = cache(lambda first, second: (clauses[first] & clauses[second]).is_empty)
        self._unite: Callable[[int, int], Any] = cache(
            lambda first, second: (union := clauses[first].unite(clauses[second])) and intern_clause(union)
        )
        self._edge_conditions: dict[int, tuple[int, int]] = {}  # edge index → (attribute index, clause id)

    def build(self, tree: Tree, class_code: int) -> Antecedent:
        """Return the antecedent of the class `class_code`.

        Each of its leaves drops the conditions that it does not need to exclude the leaves of other classes.
        Rules that differ in one attribute are then merged, and redundant ones are removed.
        """
        paths = self._list_leaf_paths(tree)
        predicted = tree.predicted.tolist()
        positive_paths = {leaf: path for leaf, path in paths.items() if predicted[leaf] == class_code}
        negative_paths = {leaf: path for leaf, path in paths.items() if leaf not in positive_paths}
        rules = self._merge_rules(self._generalize_paths(positive_paths, negative_paths))
        leaves_by_clause, frequencies = self._index_leaves(positive_paths), tree.counts.sum(axis=1).tolist()
        conjunctions = []
        for rule in rules:
            masks = (
                sum(
                    mask
                    for other, mask in leaves_by_clause[attribute].items()
                    if self._intersect(other, clause) == other
                )
                for attribute, clause in rule.items()
            )
            leaf_mask = reduce(and_, masks, -1)
            leaves = tuple(leaf for leaf in positive_paths if leaf_mask >> leaf & 1)
            conjunctions.append(Conjunction(tuple(self._clauses[clause] for clause in rule.values()), leaves))
        conjunctions.sort(key=lambda rule: -sum(frequencies[leaf] for leaf in rule.leaves))
        return Antecedent(tuple(_remove_redundant(conjunctions[::-1]))[::-1])

    def _list_leaf_paths(self, tree: Tree) -> dict[int, _Path]:
        paths: list[_Path] = [()]
        edges, parents = (tree.node_records[field].tolist() for field in ("edge", "parent"))
        for index in range(1, len(edges)):
            if edges[index] not in self._edge_conditions:
                condition = Node(tree, index).condition
                assert condition
                clause = self._intern_clause(Clause.from_condition(condition))
                self._edge_conditions[edges[index]] = tree.all_attributes.index(condition.attribute), clause
            paths.append((*paths[parents[index]], self._edge_conditions[edges[index]]))
        return {leaf: paths[leaf] for leaf in tree.is_leaf.nonzero()[0].tolist()}

    def _merge_conditions(self, path: Iterable[tuple[int, int]]) -> _Rule:
        rule: _Rule = {}
        for attribute, clause in path:
            rule[attribute] = self._intersect(rule[attribute], clause) if attribute in rule else clause
        return rule

    def _index_leaves(self, paths: dict[int, _Path]) -> dict[int, dict[int, int]]:
        """Return attribute index → clause id → the set of the leaves that have that merged clause."""
        leaves_by_clause: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for leaf, path in paths.items():
            for attribute, clause in self._merge_conditions(path).items():
                leaves_by_clause[attribute][clause] |= 1 << leaf
        return leaves_by_clause

    def _generalize_paths(self, paths: dict[int, _Path], negative_paths: dict[int, _Path]) -> list[_Rule]:
        """Return for each of `paths` a minimal subset of conditions that excludes all `negative_paths`."""
        leaves_by_clause, all_leaves = (
            self._index_leaves(negative_paths),
            sum(1 << leaf for leaf in negative_paths),
        )
        excluded_leaves = {
            (attribute, clause): sum(
                mask
                for other, mask in leaves_by_clause[attribute].items()
                if self._are_disjoint(clause, other)
            )
            for attribute, clause in {*path for path in paths.values()}
        }
        rules = []
        for path in paths.values():
            masks = [excluded_leaves[condition] for condition in path]
            kept_conditions, kept_mask = [], 0
            for index, condition in enumerate(path):
                if reduce(or_, masks[index + 1 :], kept_mask) != all_leaves:
                    kept_conditions.append(condition)
                    kept_mask |= masks[index]
            rules.append(self._merge_conditions(kept_conditions))
        return rules

    def _merge_rules(self, rules: list[_Rule]) -> list[_Rule]:
        """Merge the rules that are equal except in one attribute, until none are left to merge."""
        while True:
            merged: list[_Rule] = []
            neighbors: dict[tuple[int, frozenset[int]], list[tuple[int, _Rule]]] = defaultdict(list)
            for rule in rules:
                clauses = frozenset(rule.values())
                keys = [(attribute, clauses - {clause}) for attribute, clause in rule.items()]
                if not any(self._absorb_rule(merged, neighbors[key], rule, key[0]) for key in keys):
                    for key in keys:
                        neighbors[key].append((len(merged), rule))
                    merged.append(rule)
            if len(merged) == len(rules):
                return merged
            rules = merged

    def _absorb_rule(
        self, merged: list[_Rule], neighbors: list[tuple[int, _Rule]], rule: _Rule, attribute: int
    ) -> bool:
        """Try to widen `attribute` in one of `neighbors`, (index in `merged`, rule), to cover `rule`."""
        for index, original in neighbors:
            current = merged[index]
            is_comparable = current | {attribute: original[attribute]} == original
            if is_comparable and (union := self._unite(current[attribute], rule[attribute])) is not None:
                merged[index] = current | {attribute: union}
                return True
        return False


def _remove_redundant(rules: list[Conjunction]) -> Iterator[Conjunction]:
    """Yield `rules` without each one whose leaves are all in other remaining rules."""
    rule_counts: dict[int, int] = defaultdict(int)
    for leaf in (leaf for rule in rules for leaf in rule.leaves):
        rule_counts[leaf] += 1
    for rule in rules:
        if any(rule_counts[leaf] == 1 for leaf in rule.leaves):
            yield rule
        else:
            for leaf in rule.leaves:
                rule_counts[leaf] -= 1
