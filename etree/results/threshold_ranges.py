"""How far each threshold of a tree can move, with the rest of the tree fixed, before the tree is unsound."""

from dataclasses import dataclass

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.dataset import Dataset
from etree.ranking.objective import SCORE_TOLERANCE, Objective, TreeStatistics
from etree.search.parameters import WEIGHT_TOLERANCE
from etree.trees.graph import EdgeTest
from etree.trees.tree import Tree

FIRST_STEP_COUNT = 16  # values that a threshold passes in the first batch
MAX_BATCH_CELLS = 1 << 20  # steps × nodes × classes


@dataclass(frozen=True)
class ThresholdRange:
    """On the training rows, the tree is sound with any threshold t of this node for which low < t ≤ high."""

    node: int  # in preorder
    attribute: str
    threshold: float  # for a date, seconds since 1970, as are the next two
    low: float
    high: float


def compute_threshold_ranges(
    tree: Tree, dataset: Dataset, objective: Objective, min_score: float, min_leaf: float
) -> tuple[ThresholdRange, ...]:
    """Return a range for each threshold on numbers or dates. Leaves keep their labels, and `min_leaf` rows.

    There are none for a tree with a fuzzy split, or under a plug-in tree score.
    """
    if objective.tree_scores or any(attribute.fuzzy for attribute in tree.used_attributes):
        return ()
    analyzer = _RangeAnalyzer(tree, dataset, objective, min_score, min_leaf)
    ranges, stack = [], [(0, np.arange(len(dataset.target)))]
    while stack:
        node, rows = stack.pop()
        if not tree.is_leaf[node]:
            if threshold_range := analyzer.compute_range(node, rows):
                ranges.append(threshold_range)
            stack += reversed(analyzer.partition_rows(node, rows))
    return tuple(ranges)


class _RangeAnalyzer:
    """Rows are (row,) integer indices into the dataset, and nodes are preorder indices into the tree."""

    def __init__(
        self, tree: Tree, dataset: Dataset, objective: Objective, min_score: float, min_leaf: float
    ) -> None:
        self._tree, self._dataset, self._objective, self._min_score = tree, dataset, objective, min_score
        self._splits, self._edges = (
            tree.graph.splits[tree.node_records["split"]],
            tree.graph.edges[tree.node_records["edge"]],
        )
        self._counts = tree.counts * tree.is_leaf[:, None]  # of the rows that end in each node
        min_frequency = min_leaf * (1 - WEIGHT_TOLERANCE) if min_leaf > 1 else np.finfo(float).tiny
        self._min_frequencies = np.minimum(self._counts.sum(axis=1), min_frequency)

    def partition_rows(self, node: int, rows: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Return each child with its rows. A row that is new to the node may match no branch."""
        split, graph = self._splits[node], self._tree.graph
        attribute, codes = self._get_attribute(node), self._dataset.codes[split["attribute"]][rows]
        parts = []
        for child in self._tree.children[node]:
            edge = self._edges[child]
            if edge["test"] in (EdgeTest.BELOW, EdgeTest.ABOVE):
                is_below = codes < np.searchsorted(attribute.values, split["threshold"])
                matches = is_below == (edge["test"] == EdgeTest.BELOW)
            elif edge["test"] == EdgeTest.AMONG:
                matches = np.isin(codes, graph.members[edge["code"] : edge["stop"]])
            else:
                matches = (codes == int(edge["code"])) == (edge["test"] == EdgeTest.EQUAL)
            parts.append((child, rows[np.where(codes == attribute.size, edge["missing"], matches)]))
        return parts

    def compute_range(self, node: int, rows: np.ndarray) -> ThresholdRange | None:
        attribute, children = self._get_attribute(node), self._tree.children[node]
        if not attribute.numeric or len(children) != 2 or self._edges["test"][children[0]] != EdgeTest.BELOW:
            return None
        codes, threshold = (
            self._dataset.codes[self._splits["attribute"][node]][rows],
            self._splits["threshold"][node],
        )
        order = np.argsort(codes, kind="stable")[: np.count_nonzero(codes < attribute.size)]
        rows, values = rows[order], attribute.values[codes[order]]
        middle = np.searchsorted(values, threshold)
        low = self._move_threshold(rows[:middle][::-1], values[:middle][::-1], *children)
        high = self._move_threshold(rows[middle:], values[middle:], *children[::-1])
        return ThresholdRange(node, attribute.name, float(threshold), low, high)

    def _get_attribute(self, node: int) -> Attribute:
        return self._dataset.attributes[self._splits["attribute"][node]]

    def _move_threshold(self, rows: np.ndarray, values: np.ndarray, source: int, target: int) -> float:
        """Move `rows` from one child to the other, value by value. Return the first value that must stay."""
        starts = np.append(0, np.flatnonzero(np.diff(values)) + 1)
        dataset, counts, step, step_count = self._dataset, self._counts, 0, FIRST_STEP_COUNT
        while step < len(starts) - 1:  # the last value always stays
            boundaries = starts[step : step + step_count + 1]
            moved = rows[boundaries[0] : boundaries[-1]]
            steps = np.repeat(np.arange(len(boundaries) - 1), np.diff(boundaries))
            weights = 1.0 if dataset.weights is None else dataset.weights[moved]
            changes = np.zeros((len(boundaries) - 1, *counts.shape))
            np.subtract.at(
                changes, (steps, self._find_end_nodes(source, moved), dataset.target[moved]), weights
            )
            np.add.at(changes, (steps, self._find_end_nodes(target, moved), dataset.target[moved]), weights)
            step_counts = counts + changes.cumsum(axis=0)
            if not (is_sound := self._check_soundness(step_counts)).all():
                return float(values[boundaries[is_sound.argmin()]])
            counts, step = step_counts[-1], step + len(step_counts)
            step_count = max(min(4 * step_count, MAX_BATCH_CELLS // counts.size), 1)
        return float(values[-1])

    def _find_end_nodes(self, node: int, rows: np.ndarray) -> np.ndarray:
        """Return the (row,) node of the subtree at `node` in which each of `rows` ends."""
        order = np.argsort(rows)
        end_nodes, stack = np.empty(len(rows), np.intp), [(node, rows)]
        while stack:
            node, node_rows = stack.pop()
            end_nodes[order[np.searchsorted(rows, node_rows, sorter=order)]] = node
            if len(node_rows) and not self._tree.is_leaf[node]:
                stack += self.partition_rows(node, node_rows)
        return end_nodes

    def _check_soundness(self, counts: np.ndarray) -> np.ndarray:
        """Return a (variant,) mask for the (variant, node, class) float64 counts of ending rows."""
        objective, (variant_count, node_count, class_count) = self._objective, counts.shape
        predicted = np.tile(self._tree.predicted, variant_count)
        statistics = objective.metrics.compute_leaf_statistics(counts.reshape(-1, class_count), predicted)
        variants = TreeStatistics(
            statistics.reshape(variant_count, node_count, -1).sum(axis=1),
            np.full(variant_count, self._tree.leaves),
            np.full(variant_count, objective.required_flags),
        )
        is_sound = objective.check_constraints(variants) & (counts.sum(axis=2) >= self._min_frequencies).all(
            axis=1
        )
        return is_sound & ~(objective.compute_scores(variants) < self._min_score - SCORE_TOLERANCE)
