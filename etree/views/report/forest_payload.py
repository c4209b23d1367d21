"""Serializes the trees of one search, with their metrics, for the report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import quantifiers
from etree.results.antecedent import build_antecedent, compute_fourfold_table
from etree.results.compaction import PackedHypotheses, detach_search_result
from etree.results.evaluation import Evaluator
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.results.validation_schema import HeldOutMetrics
from etree.trees.metrics import Metrics
from etree.trees.tree import Tree
from etree.views.formatting import format_count
from etree.views.report.node_payload import build_node_payload

CLASS_MEASURES = ("precision", "recall", "f_measure", "founded_equivalence", "above_average")
MAX_MATRIX_CLASSES = 30
MAX_DETAILED_LEAVES = 3_000  # Summed over the trees, in rank order.
_EXCLUDED_HELD_OUT_FIELDS: dict[str, Any] = {
    "leaves": {"__all__": {"prediction", "training_rows", "training_rates"}}
}


def build_forest_payload(
    result: SearchResult,
    tree_count: int | None = None,
    evaluator: Evaluator | None = None,
    recorded_metrics: Sequence[HeldOutMetrics | None] = (),
) -> dict[str, Any]:
    """Serialize the first `tree_count` hypotheses, which refer by index to their splits and class metrics.

    `recorded_metrics` are the held-out metrics of the first hypotheses. `evaluator` adds those of further
    ones, and the metrics of leaves, until MAX_DETAILED_LEAVES is reached.
    """
    if not isinstance(result.hypotheses, PackedHypotheses):
        result = detach_search_result(replace(result, hypotheses=result.hypotheses[:tree_count]))
    hypotheses, classes = result.hypotheses[:tree_count], result.classes
    forest = {
        "classLabels": list(map(classes.get_label, range(len(classes)))),
        "positiveClass": classes.chosen,
    }
    if not hypotheses:
        return forest | {"trees": []}
    node_payload = build_node_payload(result, [hypothesis.tree for hypothesis in hypotheses])
    class_metrics, tree_records, remaining_leaves = _ClassMetricsTable(result), [], MAX_DETAILED_LEAVES
    for index, hypothesis in enumerate(hypotheses):
        tree = replace(hypothesis.tree)  # The tree's cached arrays are freed with this copy.
        record = _serialize_hypothesis(hypothesis, tree) | {
            "metricsIndex": class_metrics.add_confusion(tree.confusion),
            "splitIndices": node_payload.split_indices[index],
            "relabeledNodes": node_payload.relabeled_nodes[index],
        }
        held_out = recorded_metrics[index] if index < len(recorded_metrics) else None
        if is_detailed := remaining_leaves > 0:
            remaining_leaves -= tree.leaves
            record["auc"] = hypothesis.auc
            if classes.chosen is not None:
                record["antecedent"] = _serialize_antecedent(tree, classes.chosen)
        # Without `tree_count`, these are the best trees of filters, which all need held-out metrics.
        if evaluator and (is_detailed or tree_count is None) and not (held_out and held_out.leaves):
            held_out = evaluator.evaluate_tree(tree, details=is_detailed) or held_out
        record["heldOut"] = held_out and held_out.model_dump(exclude=_EXCLUDED_HELD_OUT_FIELDS)
        tree_records.append(record)
    return forest | {
        "rowFilter": " and ".join(row_filter.text for row_filter in result.row_filters),
        "nodes": node_payload.nodes,
        "splits": node_payload.splits,
        "candidateLists": node_payload.candidate_lists,
        "classMetrics": class_metrics.get_records(),
        "trees": tree_records,
    }


def _serialize_hypothesis(hypothesis: Hypothesis, tree: Tree) -> dict[str, Any]:
    record = {
        "rank": hypothesis.rank,
        "score": hypothesis.score,
        "quantifiers": hypothesis.quantifiers,
        "errors": tree.errors,
        "leafCount": tree.leaves,
        "depth": tree.depth,
        "attributes": tree.attributes,
    }
    if (hypothesis.equivalent_count or 0) > 1:
        record["equivalentCountText"] = format_count(hypothesis.equivalent_count)
    if tree.classes.chosen is not None:
        record["fourFoldTable"] = compute_fourfold_table(tree, tree.classes.chosen)
    if hypothesis.threshold_ranges:
        attributes = {attribute.name: attribute for attribute in tree.used_attributes}
        record["thresholdRanges"] = {
            interval.node: list(
                map(attributes[interval.attribute].format_value, (interval.low, interval.high))
            )
            for interval in hypothesis.threshold_ranges
        }
    return record


def _serialize_antecedent(tree: Tree, class_code: int) -> list[list[str]]:
    """Return the clauses of each rule."""
    return [list(map(str, rule.clauses)) for rule in build_antecedent(tree, class_code).rules]


class _ClassMetricsTable:
    """One record per distinct confusion matrix, with per-class measures that ignore `class_weight`."""

    def __init__(self, result: SearchResult) -> None:
        quality = result.task.quality.model_copy(update={"average": "macro"})
        classes = replace(result.classes, chosen=None, weights=np.ones(len(result.classes)))
        self._measures = Metrics(quality, classes, result.totals, CLASS_MEASURES)
        self._has_matrices = len(classes) <= MAX_MATRIX_CLASSES
        self._index_by_key: dict[bytes | float, int] = {}
        self._records: list[dict[str, Any]] = []
        self._statistics: list[np.ndarray] = []

    def add_confusion(self, confusion: np.ndarray) -> int:
        """Return the record index of `confusion`, a float64 array of shape (class_count, class_count)."""
        accuracy = float(confusion.trace() / confusion.sum())
        key = confusion.tobytes() if self._has_matrices else accuracy
        index = self._index_by_key.setdefault(key, len(self._records))
        if index == len(self._records):
            self._records.append({"accuracy": accuracy})
            if self._has_matrices:
                self._records[-1]["confusion"] = confusion.tolist()
                self._statistics.append(self._measures.summarize_confusion(confusion))
        return index

    def get_records(self) -> list[dict[str, Any]]:
        """Return the records. `byClass` has a row per class and a column per name in CLASS_MEASURES."""
        if self._has_matrices:
            tables = self._measures.compute_four_fold(np.array(self._statistics))
            values = np.stack([quantifiers.get(name).value(tables) for name in CLASS_MEASURES], axis=-1)
            for record, by_class in zip(self._records, values.round(6).tolist(), strict=True):
                record["byClass"] = by_class
        return self._records
