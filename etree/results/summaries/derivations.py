"""The good trees as an AND-OR graph, over which a sum can be minimized without listing the trees.

An *item* is a set of subtrees, or of the first children of a split, that agree in all that decides soundness.
A *derivation* joins two items into a third. A tree is a derivation of a root item from *terminals*: one for
each of its leaves, and one for each of its splits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etree.ranking.objective import HAS_SPLIT, SCORE_TOLERANCE, Objective, TreeStatistics
from etree.trees.graph import concatenate_ranges
from etree.trees.paths import PathGraph
from etree.utils.hashing import hash_rows
from etree.utils.monitor import RunMonitor

_PRUNING_TOLERANCE = 1e-8
_KEY_SCALE = 2.0**42  # values that round to the same multiple of its inverse are merged
_STEPS_PER_DERIVATION = 10
_BYTES_PER_DERIVATION = 160  # while a step is built; it then keeps _KEPT_BYTES_PER_DERIVATION
_KEPT_BYTES_PER_DERIVATION = 24


class Step(NamedTuple):
    """Derivations whose inputs come from earlier steps. Each array is intp[derivation], of item indices."""

    left: np.ndarray
    right: np.ndarray
    output: np.ndarray


@dataclass(frozen=True, eq=False)
class DerivationGraph:
    """Item 0 is empty. The leaf terminals follow by (node, label), and then one terminal for each split."""

    steps: list[Step]  # only the derivations that occur in a good tree
    root_items: np.ndarray
    is_used: np.ndarray  # bool[item]: it occurs in a good tree

    def compute_range(self, terminal_values: np.ndarray) -> tuple[float, float]:
        """Return the least and greatest sum of float64[terminal] over the terminals of a good tree."""
        extremes = []
        for sign in (1, -1):
            sums = np.full(len(self.is_used), np.inf)
            sums[: 1 + len(terminal_values)] = np.append(0, sign * terminal_values)
            for step in self.steps:
                np.minimum.at(sums, step.output, sums[step.left] + sums[step.right])
            extremes.append(sign * float(sums[self.root_items].min()))
        return extremes[0], extremes[1]


class _Items(NamedTuple):
    indices: np.ndarray  # intp[item]
    owners: np.ndarray  # intp[item]: a node or a split
    values: np.ndarray  # float64[item, 2 + statistic]: the loss, the leaf count and the statistics
    flags: np.ndarray  # int64[item]: of the required attributes
    predictions: np.ndarray  # int64[item]: the hash shared by a leaf, or by only leaves; else 0

    def select(self, selection: np.ndarray) -> _Items:
        return _Items(*(array[selection] for array in self))


def build_derivation_graph(
    paths: PathGraph, objective: Objective, min_score: float, monitor: RunMonitor
) -> DerivationGraph:
    """Derive the sound trees of `paths` with at least `min_score`. May raise SearchStopped.

    The score must add over leaves, and any node must be able to be a leaf.
    """
    return _Builder(paths, objective, min_score, monitor).build()


class _Builder:
    def __init__(self, paths: PathGraph, objective: Objective, min_score: float, monitor: RunMonitor) -> None:
        self._paths, self._graph, self._objective, self._monitor = paths, paths.graph, objective, monitor
        statistics = objective.compute_leaf_statistics(paths.graph)
        statistics = statistics.reshape(-1, statistics.shape[-1])
        ones = np.ones(len(statistics))
        empty_score = objective.compute_scores(TreeStatistics(0 * statistics[:1], 0 * ones[:1], ones[:1]))[0]
        losses = empty_score - objective.compute_scores(TreeStatistics(statistics, ones, ones))
        self._max_loss = empty_score - min_score + SCORE_TOLERANCE
        self._leaves = _Items(
            1 + np.arange(len(losses)),
            np.arange(len(losses)) // objective.label_count,
            np.column_stack([losses, ones, statistics]),
            np.zeros(len(losses), np.int64),
            objective.hash_predictions(paths.graph).ravel() | 1,
        )
        self._key_width = (
            self._leaves.values.shape[1] if objective.limits else 2 if objective.max_leaves else 1
        )
        self._item_count = 1 + len(losses) + len(paths.graph.splits)
        self._steps: list[Step] = []
        self._kept_bytes = 0
        self._compute_bounds(losses.reshape(-1, objective.label_count).min(axis=1))

    def build(self) -> DerivationGraph:
        items = self._leaves.select(np.empty(0, np.intp))
        for level in reversed(self._paths.levels):
            items = self._derive_level(level, items)
        trees = TreeStatistics(items.values[:, 2:], items.values[:, 1], items.flags | HAS_SPLIT)
        root_items = items.indices[
            self._objective.check_constraints(trees) & (items.values[:, 0] <= self._max_loss)
        ]
        is_used, steps = np.zeros(self._item_count, bool), []
        is_used[root_items] = True
        for step in reversed(self._steps):
            steps.append(Step(*(array[is_used[step.output]] for array in step)))
            is_used[steps[-1].left] = is_used[steps[-1].right] = True
        return DerivationGraph(steps[::-1], root_items, is_used)

    def _compute_bounds(self, leaf_losses: np.ndarray) -> None:
        """Find each node's least loss, and by how much a good tree may exceed it in each node and split."""
        graph, levels = self._graph, self._paths.levels
        self._min_losses, split_losses = leaf_losses.copy(), np.zeros(len(graph.splits))
        level_splits = [graph.get_split_indices(np.arange(level.start, level.stop)) for level in levels]
        for splits in reversed(level_splits):
            edges = graph.edges[graph.get_edge_indices(splits)]
            np.add.at(split_losses, edges["split"], self._min_losses[edges["child"]])
            np.minimum.at(self._min_losses, graph.splits["node"][splits], split_losses[splits])
        self._node_slacks = np.full(len(graph.nodes), -1.0)
        self._node_slacks[0] = self._max_loss + _PRUNING_TOLERANCE - self._min_losses[0]
        self._split_slacks = self._min_losses[graph.splits["node"]] - split_losses
        for splits in level_splits:
            self._split_slacks[splits] += self._node_slacks[graph.splits["node"][splits]]
            edges = graph.edges[graph.get_edge_indices(splits)]
            np.maximum.at(self._node_slacks, edges["child"], self._split_slacks[edges["split"]])

    def _derive_level(self, level: slice, child_items: _Items) -> _Items:
        """Return the items of the nodes of `level`. The root has no leaf item."""
        graph, label_count = self._graph, self._objective.label_count
        leaves = self._leaves.select(np.arange(max(level.start, 1) * label_count, level.stop * label_count))
        parts = [
            leaves.select(
                leaves.values[:, 0] - self._min_losses[leaves.owners] <= self._node_slacks[leaves.owners]
            )
        ]
        splits = graph.get_split_indices(np.arange(level.start, level.stop))
        splits = splits[self._split_slacks[splits] >= 0]
        if not len(splits):
            return parts[0]
        subtrees = self._join_children(splits, child_items)
        if self._objective.collapses_idle:
            subtrees = subtrees.select(subtrees.predictions == 0)
        subtrees = subtrees._replace(
            owners=graph.splits["node"][subtrees.owners], predictions=0 * subtrees.predictions
        )
        return _concatenate_items([*parts, self._add_step(subtrees, subtrees.indices, 0 * subtrees.indices)])

    def _join_children(self, splits: np.ndarray, child_items: _Items) -> _Items:
        """Extend the terminal of each of `splits` by one child at a time, within the split's slack."""
        graph = self._graph
        # Sorted by node and then by excess loss, so that one search finds the items that fit.
        stride = 2 * self._node_slacks[0] + 1
        sort_keys = (
            child_items.owners * stride + child_items.values[:, 0] - self._min_losses[child_items.owners]
        )
        child_items, sort_keys = child_items.select(np.argsort(sort_keys)), np.sort(sort_keys)
        items = _Items(
            1 + len(self._leaves.indices) + splits,
            splits,
            np.zeros((len(splits), child_items.values.shape[1])),
            self._objective.attribute_flags[graph.splits["attribute"][splits]],
            np.zeros(len(splits), np.int64),
        )
        loss_limits, finished = self._split_slacks.copy(), []
        for branch in range(graph.splits["edge_count"][splits].max()):
            children = graph.edges["child"][graph.splits["first_edge"][items.owners] + branch]
            starts = np.searchsorted(sort_keys, children * stride - 0.5)
            slacks = loss_limits[items.owners] - items.values[:, 0] + _PRUNING_TOLERANCE
            counts = np.maximum(np.searchsorted(sort_keys, children * stride + slacks) - starts, 0)
            self._monitor.spend(_STEPS_PER_DERIVATION * int(counts.sum()))
            self._monitor.check_memory(self._kept_bytes + _BYTES_PER_DERIVATION * int(counts.sum()))
            loss_limits[items.owners] += self._min_losses[children]
            left = items.select(np.arange(len(counts)).repeat(counts))
            right = child_items.select(concatenate_ranges(starts, counts))
            joined = left._replace(
                values=left.values + right.values,
                flags=left.flags | right.flags,
                predictions=right.predictions * ((left.predictions == right.predictions) | (branch == 0)),
            )
            items = self._add_step(joined, left.indices, right.indices)
            is_finished = graph.splits["edge_count"][items.owners] == branch + 1
            finished.append(items.select(is_finished))
            items = items.select(~is_finished)
        return _concatenate_items(finished)

    def _add_step(self, outputs: _Items, left: np.ndarray, right: np.ndarray) -> _Items:
        """Merge equal `outputs` into new items, and record their derivations."""
        rounded_values = (np.rint(outputs.values[:, : self._key_width].T * _KEY_SCALE) + 0.0).view(np.uint64)
        columns = [outputs.owners, outputs.flags, outputs.predictions, *rounded_values, *rounded_values >> 32]
        _, first, inverse = np.unique(hash_rows(columns), return_index=True, return_inverse=True)
        self._steps.append(Step(left, right, self._item_count + inverse))
        self._item_count += len(first)
        self._kept_bytes += _KEPT_BYTES_PER_DERIVATION * len(left)
        return outputs.select(first)._replace(
            indices=np.arange(self._item_count - len(first), self._item_count)
        )


def _concatenate_items(parts: list[_Items]) -> _Items:
    return _Items(*map(np.concatenate, zip(*parts, strict=True)))
