"""ETree as a learner. The settings here were chosen on the tuning half."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from etree.mining.pipeline import run_task
from etree.mining.single_search import search_table
from etree.results.ensemble import vote
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.results.summaries.choices import select_diverse
from etree.results.summaries.selection import Selection
from etree.tables.values import ColumnType
from etree.task import make_task
from experiments.quality.scores import Score, compute_score, score_best_learner
from experiments.quality.tables import TARGET, Fold, get_feature_names

ENSEMBLE_SIZE = 25
DEPTHS_AND_PENALTIES = ((3, 0.01), (3, 0.002), (5, 0.002), (8, 0.0005))


def score_first_tree(fold: Fold, settings: Mapping[str, Any] | None = None) -> Score:
    """Run a task that has only `settings`, by dotted key, and otherwise the defaults."""
    task = {"target": TARGET, "attributes": get_feature_names(fold.table)}
    options: dict[str, Any] = {
        "search.threads": 1,
        "output.top": 1,
        "output.count": "none",
    }  # These change no tree.
    result = run_task(make_task(task, options | dict(settings or {})), fold.training).search_result
    return _score_hypotheses(fold, result, result.hypotheses[:1])


def score_with_low_penalty(fold: Fold, settings: Mapping[str, Any]) -> Score:
    """Use under half of the default penalty, for a task whose `max_leaves` limits the size."""
    return score_first_tree(fold, {"quality.leaf_penalty": 0.06 / len(fold.training) ** 0.5, **settings})


def score_size_limited_tree(leaves: int, fold: Fold) -> Score:
    result = _mine_binary_splits(fold, 0, max_depth=7, max_leaves=leaves)
    return _score_hypotheses(fold, result, result.hypotheses[:1])


def score_selected_ensemble(
    select_trees: Callable[[SearchResult, int], Selection], depth: int, penalty: float, fold: Fold
) -> Score:
    result = _mine_binary_splits(fold, penalty, max_depth=depth)
    voters = select_trees(result, ENSEMBLE_SIZE)
    if voters.stopped == "interrupt":
        raise KeyboardInterrupt
    return _score_hypotheses(fold, result, voters)


def score_top_ensemble(depth: int, penalty: float, voters: int, fold: Fold) -> Score:
    result = _mine_binary_splits(fold, penalty, max_depth=depth)
    return _score_hypotheses(fold, result, result.hypotheses[:voters])


def score_tuned_ensemble(fold: Fold) -> Score:
    return score_best_learner(
        [partial(score_selected_ensemble, select_diverse, *setting) for setting in DEPTHS_AND_PENALTIES], fold
    )


def _mine_binary_splits(fold: Fold, penalty: float, **search: Any) -> SearchResult:
    """Mine with CART's splits: one category against the others."""
    splits = {
        name: "binary" if fold.table[name].kind is ColumnType.TEXT else None
        for name in get_feature_names(fold.table)
    }
    return _mine_fold(fold, splits, search | {"criterion": "info_gain"}, penalty)


def _mine_fold(fold: Fold, attributes: Any, search: dict[str, Any], penalty: float | None) -> SearchResult:
    task = {
        "target": TARGET,
        "attributes": attributes,
        "search": search | {"threads": 1},
        "quality": {"leaf_penalty": penalty},
        "output": {"top": ENSEMBLE_SIZE, "count": "none"},
    }
    return search_table(fold.training, make_task(task))


def _score_hypotheses(fold: Fold, result: SearchResult, voters: Sequence[Hypothesis]) -> Score:
    if result.stopped == "interrupt":
        raise KeyboardInterrupt
    assert result.complete, f"The search ended at its {result.stopped}."
    trees = [hypothesis.tree for hypothesis in voters]
    true_codes = result.classes.encode(fold.test[TARGET])
    if not trees:
        probabilities = np.zeros((len(true_codes), len(result.classes)))
        return compute_score(true_codes, np.array(result.majority), probabilities, 1)
    prediction = vote(trees, fold.test)
    leaves = float(np.mean([tree.leaves for tree in trees]))
    return compute_score(true_codes, prediction.codes, prediction.probabilities, leaves)
