"""Evaluates trees on test rows, or on the class counts that a result file keeps of those rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import batched, pairwise, takewhile
from typing import Self

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.row_selection import quantize_weights
from etree.preprocessing.target import Classes, add_unseen_classes
from etree.results.held_out_metrics import MetricCalculator, PredictionGroups
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.results.validation_schema import HeldOutMetrics, LeafMetrics
from etree.tables.table import Table
from etree.task import Quality, Task
from etree.trees.encoding import EncodedRows, encode_rows
from etree.trees.packed_trees import PackedTrees
from etree.trees.paths import PathGraph, compute_path_keys, count_classes
from etree.trees.prediction import Predictor
from etree.trees.tree import Tree, to_plain_number
from etree.utils.monitor import RunMonitor, get_monitor

MAX_EVALUATED_TREES = 1_000  # whose metrics are recorded; those of the others are computed on demand
DETAILED_TREES = 20  # these get calibration bins and leaves, even past the time limit
TREES_PER_BATCH = 250
MIN_PACKED_TREES = 10  # from this many on, the rows are routed through all trees at once
MAX_BATCH_CELLS = 1_000_000  # of confusion matrices


class Evaluator(ABC):
    """Class weights and costs are those of the training rows. A class that they lack is always an error."""

    calculator: MetricCalculator

    @abstractmethod
    def count_final_nodes(self, trees: Sequence[Tree]) -> list[np.ndarray | None]:
        """Return float64[node, class] for each tree: the test rows that end in each node, if known."""

    def evaluate_tree(self, tree: Tree, *, details: bool = False) -> HeldOutMetrics | None:
        """`details` adds the calibration bins and the leaves."""
        return self.evaluate_trees([tree], int(details))[0]

    def evaluate_trees(self, trees: Sequence[Tree], detail_count: int = 0) -> list[HeldOutMetrics | None]:
        """Evaluate trees of one search. The first `detail_count` get calibration bins and leaves."""
        records: list[HeldOutMetrics | None] = [None] * len(trees)
        known = [
            (index, counts)
            for index, counts in enumerate(self.count_final_nodes(trees))
            if counts is not None
        ]
        batch_size = (
            1 if any(map(_is_fuzzy, trees)) else max(MAX_BATCH_CELLS // len(self.calculator.classes) ** 2, 1)
        )
        for batch in batched(known, batch_size, strict=False):
            groups = self._group_rows([trees[index] for index, _ in batch], [counts for _, counts in batch])
            batch_details = sum(index < detail_count for index, _ in batch)
            batch_records = self.calculator.compute(groups, trees[0].counts[0].sum(), batch_details)
            for (index, counts), record in zip(batch, batch_records, strict=True):
                leaves = _describe_leaves(trees[index], counts) if index < detail_count else None
                records[index] = record.model_copy(update={"leaves": leaves}) if leaves else record
        return records

    def evaluate_constant(self, result: SearchResult, class_code: int) -> HeldOutMetrics:
        """Evaluate the single leaf that predicts `class_code`."""
        metrics = self.evaluate_tree(
            Tree.create_leaf(result.totals, class_code, result.attributes, result.classes)
        )
        assert metrics
        return metrics

    def with_quality(self, quality: Quality) -> Self:
        """Return an evaluator of the same rows for other quantifiers and limits."""
        evaluator = copy(self)
        evaluator.calculator = replace(self.calculator, quality=quality)
        return evaluator

    def evaluate_listing(self, hypotheses: Sequence[Hypothesis]) -> list[HeldOutMetrics]:
        """Evaluate the first trees, until the run's deadline or a tree whose counts are unknown."""
        monitor = get_monitor()
        tree_metrics: list[HeldOutMetrics] = []
        trees = [hypothesis.tree for hypothesis in hypotheses[:MAX_EVALUATED_TREES]]
        for start, stop in pairwise([0, *range(DETAILED_TREES, len(trees), TREES_PER_BATCH), len(trees)]):
            if len(tree_metrics) < start or (start and monitor.stop_reason):
                break
            records = self.evaluate_trees(trees[start:stop], DETAILED_TREES - start)
            tree_metrics += filter(None, takewhile(bool, records))
        return tree_metrics

    def _group_rows(self, trees: list[Tree], counts: list[np.ndarray]) -> PredictionGroups:
        sizes = np.array(list(map(len, counts)))
        return PredictionGroups(
            sizes.cumsum() - sizes,
            np.concatenate([tree.predicted for tree in trees]),
            np.concatenate([tree.probabilities for tree in trees]),
            np.concatenate(counts),
        )


class RowEvaluator(Evaluator):
    def __init__(self, rows: Table, task: Task, classes: Classes) -> None:
        all_classes, self._true_codes = add_unseen_classes(classes, rows[task.target], task.quality)
        self._rows, self._encoded_rows = rows, encode_rows((), rows)
        self._weights = weights = None if task.weights is None else quantize_weights(rows[task.weights])
        effective_row_count = len(rows) if weights is None else weights.sum() ** 2 / (weights @ weights)
        self.calculator = MetricCalculator(task.quality, all_classes, len(rows), effective_row_count)
        self.unseen_labels = self.calculator.labels[len(classes) :]
        self.unseen_row_count = int(np.count_nonzero(self._true_codes >= len(classes)))

    def count_final_nodes(self, trees: Sequence[Tree]) -> list[np.ndarray | None]:
        if len(trees) >= MIN_PACKED_TREES and not any(map(_is_fuzzy, trees)):
            packed_trees = PackedTrees.from_trees(trees)
            if paths := PathGraph.unfold(packed_trees.graph, max_edges=len(packed_trees.node_records)):
                return self.count_paths(paths, trees[0].all_attributes, RunMonitor()).count_packed_trees(
                    packed_trees
                )
        return list(map(self._route_rows, trees))

    def _route_rows(self, tree: Tree) -> np.ndarray:
        shape = len(tree.node_records), len(self.calculator.classes)
        rows, predictor = self._encode(tree.used_attributes), Predictor(tree)
        if not _is_fuzzy(tree):
            cells = predictor.find_nodes(rows).astype(np.intp) * shape[1] + self._true_codes
            return np.bincount(cells, self._weights, shape[0] * shape[1]).reshape(shape).astype(float)
        counts = np.zeros(shape)
        for row_indices, node_indices, degrees in predictor.iterate_row_fractions(rows):
            weights = degrees if self._weights is None else degrees * self._weights[row_indices]
            np.add.at(counts, (node_indices, self._true_codes[row_indices]), weights)
        return counts

    def count_paths(
        self, paths: PathGraph, attributes: Sequence[Attribute], monitor: RunMonitor
    ) -> CountEvaluator:
        """Count the test rows in every node of `paths`, which has no fuzzy split. May raise SearchStopped."""
        class_count = len(self.calculator.classes)
        counts = np.zeros((len(paths.keys), class_count))
        rows = self._encode([attributes[index] for index in paths.attribute_indices])
        for row_slice, masks in paths.iterate_node_masks(attributes, rows):
            weights = None if self._weights is None else self._weights[row_slice]
            counts += count_classes(masks, self._true_codes[row_slice], weights, class_count)
            if row_slice.stop < len(rows):
                monitor.check("test rows", row_slice.stop)
        keys, node_indices = np.unique(paths.keys, return_index=True)
        return CountEvaluator(self.calculator, keys, counts[node_indices])

    def _encode(self, attributes: Sequence[Attribute]) -> EncodedRows:
        if not self._encoded_rows.columns.keys() >= set(attributes):
            self._encoded_rows = encode_rows([*self._encoded_rows.columns, *attributes], self._rows)
        return self._encoded_rows

    def _group_rows(self, trees: list[Tree], counts: list[np.ndarray]) -> PredictionGroups:
        if not _is_fuzzy(tree := trees[0]):
            return super()._group_rows(trees, counts)
        prediction = Predictor(tree).predict(self._encode(tree.used_attributes))
        row_counts = np.zeros((len(self._rows), counts[0].shape[1]))
        row_counts[np.arange(len(self._rows)), self._true_codes] = (
            1 if self._weights is None else self._weights
        )
        return PredictionGroups(np.zeros(1, np.intp), prediction.codes, prediction.probabilities, row_counts)


@dataclass(eq=False)
class CountEvaluator(Evaluator):
    """Evaluates any tree of a graph without the rows, by looking up its nodes' conditions."""

    calculator: MetricCalculator
    keys: np.ndarray  # uint64[node], sorted: see `PathGraph`
    counts: np.ndarray  # float64[node, class]: the test rows that reach it

    def count_final_nodes(self, trees: Sequence[Tree]) -> list[np.ndarray | None]:
        return self.count_packed_trees(PackedTrees.from_trees(trees)) if trees else []

    def count_packed_trees(self, trees: PackedTrees) -> list[np.ndarray | None]:
        keys = compute_path_keys(trees.graph, trees.node_records, trees.parents)
        indices = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        is_known = np.logical_and.reduceat(self.keys[indices] == keys, trees.offsets[:-1])
        counts, is_child = self.counts[indices], trees.node_records["depth"] > 0
        np.subtract.at(counts, trees.parents[is_child], self.counts[indices[is_child]])
        tree_counts = np.split(counts.clip(0), trees.offsets[1:-1])
        return [
            node_counts if known else None for node_counts, known in zip(tree_counts, is_known, strict=True)
        ]


def compute_blended_metrics(result: SearchResult) -> HeldOutMetrics | None:
    """Evaluate a fuzzy first tree's blended predictions on the training rows, if there are both."""
    if result.dataset is None or not result.dataset.degrees or not result.hypotheses:
        return None
    tree = result.hypotheses[0].tree
    if not _is_fuzzy(tree):
        return None
    return RowEvaluator(result.dataset.table, result.task, result.classes).evaluate_tree(tree)


def _is_fuzzy(tree: Tree) -> bool:
    return any(attribute.fuzzy for attribute in tree.used_attributes)


def _describe_leaves(tree: Tree, test_counts: np.ndarray) -> list[LeafMetrics]:
    with np.errstate(invalid="ignore"):
        training_rates, test_rates = (
            (counts / counts.sum(axis=1, keepdims=True)).tolist() for counts in (tree.counts, test_counts)
        )
    return [
        LeafMetrics(
            node=node.index,
            prediction=node.label,
            training_rows=node.frequency,
            training_rates=training_rates[node.index],
            test_rows=to_plain_number(test_counts[node.index].sum()),
            test_rates=test_rates[node.index],
        )
        for node in tree.nodes()
        if node.is_leaf
    ]
