"""The baseline of a tree: predicting one class for all rows."""

import math
from dataclasses import replace

import numpy as np

from etree import plugins
from etree.ranking.objective import SCORE_TOLERANCE, compute_tree_score
from etree.results.search_result import SearchResult
from etree.trees.graph import LEAF
from etree.trees.metrics import Metrics


def find_best_constant(result: SearchResult) -> tuple[int, float]:
    """Return the class with the best score as a single leaf, and that score. Undefined counts as 0.

    The majority class would be a trivial baseline where one rare class is measured: it scores 0.
    """
    quality, classes = result.task.quality, result.classes
    if quality.rank_by in plugins.tree_scores:
        tree = result.hypotheses[0].tree
        root = tree.node_records[:1].copy()
        root["split"] = LEAF
        return result.majority, compute_tree_score(
            quality.rank_by, replace(tree, node_records=root)
        ) - quality.penalty
    metrics = Metrics(quality, classes, result.totals, [quality.rank_by])
    statistics = metrics.compute_leaf_statistics(
        np.tile(result.totals, (len(classes), 1)), np.arange(len(classes))
    )
    scores = metrics.compute_value(quality.rank_by, statistics, as_score=True)
    if np.isnan(scores).all():
        return result.majority, 0.0 - quality.penalty
    scores = np.where(np.isnan(scores), -math.inf, scores)
    best_code = (
        result.majority if scores[result.majority] >= scores.max() - SCORE_TOLERANCE else int(scores.argmax())
    )
    return best_code, float(scores[best_code]) - quality.penalty
