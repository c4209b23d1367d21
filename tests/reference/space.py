"""Enumerates the space of trees."""

import math
from functools import cache, reduce
from itertools import islice, product
from operator import or_

from etree.preprocessing.attribute import SplitType
from tests.reference.rows import WEIGHT_TOLERANCE, RowCounter, is_below
from tests.reference.splits import Splitter
from tests.reference.trees import Node, Tree


class TreeSpace:
    def __init__(self, dataset, search):
        self.search = search
        self.counter = RowCounter(dataset)
        self.splitter = Splitter(self.counter, search)
        self.root = self.create_leaf(self.counter.all_rows, ())
        self.max_depth = math.inf if search.max_depth is None else search.max_depth
        self.max_steps = self.max_depth if search.max_steps is None else search.max_steps
        self.min_frequency = search.min_frequency.resolve(
            float(self.root.node.counts.sum()) * (1 + WEIGHT_TOLERANCE)
        )
        # Trees share their nodes, so each node is evaluated once.
        self.is_open = cache(self.is_open)
        self.list_expansions = cache(self.list_expansions)

    def iterate_trees(self):
        """Yield every tree that has a split; under `siblings`, once for each order of its steps."""
        if self.search.branching == "node":
            yield from (tree for tree in self.list_subtrees(self.root) if tree.children)
            return
        is_siblings = self.search.branching == "siblings"
        list_successors = self.list_sibling_successors if is_siblings else self.list_level_successors
        stack = [(self.root, 0)]
        while stack:
            tree, step_count = stack.pop()
            successors = [] if is_siblings and step_count >= self.max_steps else list_successors(tree)
            if tree.children and (self.search.grow == "any" or not successors):
                yield tree
            stack += [(successor, step_count + 1) for successor in reversed(successors)]

    def count_trees(self, limit, leaf_multiplier=1):
        """Count the trees of `grow: any`, each `leaf_multiplier` times per leaf. May stop above `limit`."""

        def count_subtrees(leaf):
            total = leaf_multiplier
            for expansion in self.list_expansions((leaf.node,)):
                total += math.prod(map(count_subtrees, expansion[leaf.node].children))
                if total > limit + leaf_multiplier:
                    break
            return total

        if self.search.branching == "node":
            return count_subtrees(self.root) - leaf_multiplier
        trees = islice(self.iterate_trees(), limit + 1)
        return sum(leaf_multiplier ** len(tree.get_leaves()) for tree in trees)

    def list_subtrees(self, leaf):
        """Under `node`, a subtree is the leaf, or a candidate split with any subtree in each branch."""
        splits = [expansion[leaf.node] for expansion in self.list_expansions((leaf.node,))]
        subtrees = [leaf] if self.search.grow == "any" or not splits else []
        for split in splits:
            for children in product(*map(self.list_subtrees, split.children)):
                subtrees.append(Tree(split.node, split.attribute, split.conditions, children))
        return subtrees

    def list_level_successors(self, tree):
        by_leaf = [
            expansions for leaf in tree.get_leaves() if (expansions := self.list_expansions((leaf.node,)))
        ]
        return [
            tree.replace_subtrees(
                reduce(or_, (expansions[min(index, len(expansions) - 1)] for expansions in by_leaf))
            )
            for index in range(max(map(len, by_leaf), default=0))
        ]

    def list_sibling_successors(self, tree):
        if not tree.children:
            return self.list_level_successors(tree)
        return [
            tree.replace_subtrees(expansion)
            for split in tree.iterate_subtrees()
            if split.children and not any(child.children for child in split.children)
            if split is tree
            or self.search.stop == "purity"
            or is_below(self.min_frequency, split.node.counts.sum())
            for expansion in self.list_expansions(tuple(child.node for child in split.children))
        ]

    def list_expansions(self, nodes):
        """Return, for each candidate of the union of the open `nodes`, the map from node to its split."""
        nodes = [node for node in nodes if self.is_open(node)]
        if not nodes:
            return []
        union, path = reduce(or_, (node.rows for node in nodes)), nodes[0].path
        candidates = self.splitter.select_candidates(union, self.list_usable_attributes(path), len(path))
        return [{node: self.split_node(node, candidate) for node in nodes} for candidate in candidates]

    def list_usable_attributes(self, path):
        dataset = self.counter.dataset
        if not path and dataset.root is not None:
            return [dataset.root]
        return [
            index
            for index, attribute in enumerate(dataset.attributes)
            if attribute.split_type is not SplitType.MULTIWAY or index not in path
        ]

    def is_open(self, node):
        search = self.search
        if (node.counts > 0).sum() < 2 or len(node.path) >= self.max_depth:
            return False
        weighted = node.counts * self.counter.classes.weights
        is_frequent = search.stop == "purity" or not is_below(node.counts.sum(), self.min_frequency)
        is_impure = search.stop == "frequency" or is_below(weighted.max() / weighted.sum(), search.min_purity)
        return not node.path or (is_frequent and is_impure)

    def split_node(self, node, split):
        branches = self.splitter.partition_rows(node.rows, split)
        children = tuple(self.create_leaf(rows, (*node.path, split.attribute)) for rows in branches.values())
        return Tree(node, split.attribute, tuple(branches), children)

    def create_leaf(self, rows, path):
        counts = self.counter.count_classes(rows)
        return Tree(Node(rows, counts, path, self.counter.predict_class(counts)))
