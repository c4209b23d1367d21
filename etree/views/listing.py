"""The ranking as columns, computed for a block of trees at a time."""

from collections.abc import Iterator, Sequence
from itertools import batched, groupby, pairwise
from typing import Any

import numpy as np

from etree import plugins
from etree.results.antecedent import AntecedentBuilder
from etree.results.compaction import PackedHypotheses
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.trees.graph import LEAF, NO_LABEL, TREE_NODE_DTYPE
from etree.trees.metrics import Metrics
from etree.trees.packed_trees import PackedTrees
from etree.trees.text import format_split
from etree.views.records import list_weighted_measures
from etree.views.tree_details import describe_threshold_ranges

BLOCK_SIZE = 4096
MAX_ANTECEDENTS = 1000  # Simplifying rules costs far more than all other columns together.

type Columns = dict[str, list[Any]]


def list_measure_names(result: SearchResult) -> list[str]:
    return list(result.hypotheses[0].quantifiers) if result.hypotheses else ["f_measure"]


def tabulate_hypotheses(result: SearchResult) -> Iterator[Columns]:
    """Yield the columns of consecutive blocks of `result.hypotheses`. They are empty if there are none."""
    measure_names = list_measure_names(result)
    if not result.hypotheses:
        yield {
            name: []
            for name in (
                "rank",
                "score",
                *measure_names,
                "errors",
                "leaves",
                "depth",
                "attributes",
                "root",
                "splits",
            )
        }
    for _, hypotheses in groupby(result.hypotheses, key=lambda hypothesis: id(hypothesis.tree.graph)):
        split_texts: dict[int, str] = {}
        for block in batched(hypotheses, BLOCK_SIZE, strict=False):
            yield _TreeBlock(block, result, split_texts).tabulate(measure_names)


class _TreeBlock:
    """The nodes of trees that share a graph, in flat arrays."""

    def __init__(
        self, hypotheses: Sequence[Hypothesis], result: SearchResult, split_texts: dict[int, str]
    ) -> None:
        """`split_texts` caches the text of each split index of the graph."""
        self._hypotheses, self._result, self._split_texts = hypotheses, result, split_texts
        self._tree = hypotheses[0].tree
        records = [hypothesis.tree.node_records for hypothesis in hypotheses]
        # Joining bytes is much faster than concatenating structured arrays.
        self._records = np.frombuffer(b"".join([array.tobytes() for array in records]), TREE_NODE_DTYPE)
        self._offsets = np.cumsum([0, *map(len, records)])
        graph, self._is_leaf = self._tree.graph, self._records["split"] == LEAF
        leaf_nodes = PackedTrees(graph, self._records, self._offsets).graph_nodes[self._is_leaf]
        self._leaf_offsets = np.append(0, np.cumsum(self._is_leaf))[self._offsets]
        self._leaf_counts = graph.counts[leaf_nodes]  # float64 (leaves, classes)
        labels, majority = self._records["label"][self._is_leaf], graph.nodes["predicted"][leaf_nodes]
        self._leaf_classes = np.where(labels == NO_LABEL, majority, labels).astype(np.intp)

    def tabulate(self, measure_names: list[str]) -> Columns:
        hypotheses, counts = self._hypotheses, self._leaf_counts
        correct = counts[np.arange(len(counts)), self._leaf_classes]
        columns: Columns = {
            "rank": [hypothesis.rank for hypothesis in hypotheses],
            "score": [hypothesis.score for hypothesis in hypotheses],
            **self._compute_measures(measure_names),
            "errors": self._sum_rows(counts.sum(axis=1) - correct),
            "leaves": np.diff(self._leaf_offsets).tolist(),
            "depth": np.maximum.reduceat(self._records["depth"], self._offsets[:-1]).tolist(),
            **self._describe_splits(),
        }
        if hypotheses[0].equivalent_count is not None:
            columns["equivalent_trees"] = [hypothesis.equivalent_count for hypothesis in hypotheses]
        if hypotheses[0].threshold_ranges is not None:
            columns["threshold_ranges"] = [
                "; ".join(describe_threshold_ranges(hypothesis)) for hypothesis in hypotheses
            ]
        if (class_code := self._tree.classes.chosen) is not None:
            is_positive, positives = self._leaf_classes == class_code, counts[:, class_code]
            negatives = np.delete(counts, class_code, axis=1).sum(axis=1)
            cells = (rows * mask for mask in (is_positive, ~is_positive) for rows in (positives, negatives))
            columns |= zip("abcd", map(self._sum_rows, cells), strict=True)
            builder = AntecedentBuilder()
            columns["antecedent"] = [
                str(builder.build(hypothesis.tree, class_code))
                if hypothesis.rank <= MAX_ANTECEDENTS
                else None
                for hypothesis in hypotheses
            ]
        if weighted := list_weighted_measures(self._result.task.quality):
            columns["class_weighted"] = [", ".join(weighted)] * len(hypotheses)
        return columns

    def _sum_rows(self, leaf_values: np.ndarray) -> list[Any]:
        """Return each tree's sum of `leaf_values`, float64 (leaves,), as integers where all are so."""
        sums = np.add.reduceat(leaf_values, self._leaf_offsets[:-1])
        is_integral = (sums == np.rint(sums)).all() and sums.max() < 2**53
        return (sums.astype(np.int64) if is_integral else sums).tolist()

    def _compute_measures(self, names: list[str]) -> Columns:
        result, tree = self._result, self._tree
        if (
            isinstance(result.hypotheses, PackedHypotheses)
            or any(name in plugins.tree_scores for name in names)
            or result.dataset is None
        ):
            return {name: [hypothesis.quantifiers[name] for hypothesis in self._hypotheses] for name in names}
        metrics = Metrics(result.task.quality, tree.classes, tree.counts[0], names)
        leaf_statistics = metrics.compute_leaf_statistics(self._leaf_counts, self._leaf_classes)
        statistics = np.add.reduceat(leaf_statistics, self._leaf_offsets[:-1])
        return {name: metrics.compute_value(name, statistics).tolist() for name in names}

    def _describe_splits(self) -> Columns:
        tree = self._tree
        tree_splits = self._records["split"][~self._is_leaf]
        is_used = np.bincount(tree_splits, minlength=1) > 0
        splits, inverse = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[tree_splits]
        attribute_names = [
            tree.all_attributes[index].name for index in tree.graph.splits["attribute"][splits].tolist()
        ]
        for split in set(splits.tolist()) - self._split_texts.keys():
            self._split_texts[split] = format_split(tree, split)
        split_texts = [self._split_texts[split] for split in splits.tolist()]
        names, texts = (
            np.array(values, object)[inverse].tolist() for values in (attribute_names, split_texts)
        )
        ranges = list(pairwise((self._offsets - self._leaf_offsets).tolist()))
        return {
            "attributes": [", ".join(dict.fromkeys(names[start:stop])) for start, stop in ranges],
            "root": [texts[start] if start < stop else "" for start, stop in ranges],
            "splits": ["; ".join(texts[start:stop]) for start, stop in ranges],
        }
