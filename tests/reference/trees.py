"""Whole trees, as immutable values."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from tests.reference.rows import RowSet


@dataclass(frozen=True, eq=False)
class Node:
    rows: RowSet
    counts: np.ndarray  # by class, before class weights
    path: tuple[int, ...]  # the attributes of its ancestors
    majority: int

    @cached_property
    def shares(self):
        return self.counts / self.counts.sum()


@dataclass(frozen=True, eq=False)
class Tree:
    node: Node
    attribute: int | None = None
    conditions: tuple = ()
    children: tuple[Tree, ...] = ()
    label: int | None = None  # of a leaf, under `labels: free`

    @property
    def prediction(self):
        return self.node.majority if self.label is None else self.label

    @cached_property
    def form(self):
        """Equal for trees with the same splits: () for a leaf, else (attribute, conditions, children)."""
        if not self.children:
            return ()
        return self.attribute, self.conditions, tuple(child.form for child in self.children)

    @cached_property
    def key(self):
        """Equal for trees that are the same hypothesis."""
        return self.form, tuple(leaf.prediction for leaf in self.get_leaves())

    def get_depth(self):
        return max((child.get_depth() + 1 for child in self.children), default=0)

    def iterate_subtrees(self):
        yield self
        for child in self.children:
            yield from child.iterate_subtrees()

    def get_leaves(self):
        return [leaf for child in self.children for leaf in child.get_leaves()] if self.children else [self]

    def get_attributes(self):
        return {tree.attribute for tree in self.iterate_subtrees() if tree.children}

    def replace_subtrees(self, replacements):
        """Return a copy with `replacements[node]` in place of the subtree at each such node."""
        if self.node in replacements or not self.children:
            return replacements.get(self.node, self)
        return replace(self, children=tuple(child.replace_subtrees(replacements) for child in self.children))

    def list_labelings(self):
        """Return a copy for each assignment of the labels 0 and 1 to the leaves."""
        if not self.children:
            return [Tree(self.node, label=label) for label in (0, 1)]
        combinations = product(*(child.list_labelings() for child in self.children))
        return [Tree(self.node, self.attribute, self.conditions, children) for children in combinations]

    def collapse_idle_splits(self, compare_shares):
        """Return the tree without idle splits. `compare_shares` is for a ranking by a probability score."""
        if not self.children:
            return self
        children = tuple(child.collapse_idle_splits(compare_shares) for child in self.children)
        first, *others = children
        if not others:
            return first
        is_idle = (
            not any(child.children for child in children)
            and all(child.prediction == first.prediction for child in others)
            and not (
                compare_shares and any(_has_different_shares(child.node, first.node) for child in others)
            )
        )
        if is_idle:
            return Tree(self.node, label=first.label)
        return Tree(self.node, self.attribute, self.conditions, children)


def _has_different_shares(node, other):
    return abs(node.shares - other.shares).max() > 1e-12
