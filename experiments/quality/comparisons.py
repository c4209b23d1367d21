"""The comparisons: their learners, and the summary line below each table."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from etree.results.summaries.choices import select_diverse
from etree.results.summaries.sampling import sample_trees
from experiments.quality import baselines, etree_learners
from experiments.quality.scores import Learner
from experiments.quality.tables import DISCRETE_HALVES, HALVES, MAX_DISCRETE_ROWS, MAX_ROWS, RARE_CLASS_HALVES

Accuracies = dict[str, np.ndarray]  # learner → its accuracy or AUC in percent on each table

CHANGED_SETTINGS: dict[str, dict[str, Any]] = {
    "max_depth: 3": {"search.max_depth": 3},
    "max_depth: 6": {"search.max_depth": 6},
    "n_best: 1": {"search.n_best": 1},
    "no correction": {"search.split_correction": False},
    "text: each": {"attribute_defaults.text": "each"},
    "accuracy": {"quality.rank_by": "accuracy"},
}
SIZE_SETTINGS: dict[int, dict[str, Any]] = {
    8: {"search.criterion": "gini", "search.split_correction": True, "search.max_depth": 7},
    16: {"search.max_depth": 9},
}


class Comparison(NamedTuple):
    title: str
    learners: dict[str, Learner]
    summarize: Callable[[Accuracies], str]
    halves: dict[str, list[str]] = HALVES
    max_rows: int = MAX_ROWS
    metric: str = "accuracy"  # or "auc"


def _format_difference(accuracies: Accuracies, name: str, rival: str) -> str:
    differences = accuracies[name] - accuracies[rival]
    standard_error = differences.std(ddof=1) / np.sqrt(len(differences))
    return f"{name} − {rival}: {differences.mean():+.2f} ± {standard_error:.2f} points."


def format_differences_of(name: str, accuracies: Accuracies) -> str:
    return "\n".join(_format_difference(accuracies, name, rival) for rival in accuracies if rival != name)


def format_differences_from(rival: str, accuracies: Accuracies) -> str:
    return "\n".join(_format_difference(accuracies, name, rival) for name in accuracies if name != rival)


def format_closed_gap(accuracies: Accuracies) -> str:
    cart, vote, forest = (accuracies[name].mean() for name in ("CART", "vote", "forest"))
    closed_fraction = (vote - cart) / (forest - cart)
    return f"{_format_difference(accuracies, 'vote', 'CART')} That is {closed_fraction:.0%} of the gap."


def format_majority_margin(accuracies: Accuracies) -> str:
    differences = accuracies["ETree"] - accuracies["majority"]
    return f"The least lead over the majority is {differences.min():+.2f} points."


def format_default_summary(accuracies: Accuracies) -> str:
    return f"{_format_difference(accuracies, 'ETree', 'tuned CART')} {format_majority_margin(accuracies)}"


def _create_size_comparison(max_leaves: int) -> Comparison:
    settings = {"search.max_leaves": max_leaves, "search.n_best": [6, 3, 2, 1], "search.min_leaf": 5}
    settings |= SIZE_SETTINGS[max_leaves]
    learners: dict[str, Learner] = {
        "ETree": partial(etree_learners.score_with_low_penalty, settings=settings),
        "CART": partial(baselines.score_cart, max_leaf_nodes=max_leaves),
    }
    return Comparison(f"At most {max_leaves} leaves", learners, partial(format_differences_of, "ETree"))


def _create_streed_comparison(max_leaves: int) -> Comparison:
    learners: dict[str, Learner] = {
        "ETree": partial(etree_learners.score_size_limited_tree, max_leaves),
        "STreeD": partial(baselines.score_streed, max_leaves),
    }
    summarize = partial(format_differences_of, "ETree")
    return Comparison(
        f"STreeD at {max_leaves} leaves", learners, summarize, DISCRETE_HALVES, MAX_DISCRETE_ROWS
    )


COMPARISONS = {
    "defaults": Comparison(
        "No settings",
        {
            "majority": baselines.score_majority,
            "ETree": etree_learners.score_first_tree,
            "tuned CART": partial(baselines.score_size_tuned_cart, "accuracy"),
        },
        format_default_summary,
    ),
    "barbora": Comparison(
        "No settings, split by client",
        {"majority": baselines.score_majority, "ETree": etree_learners.score_first_tree},
        format_majority_margin,
        {"tuning": [], "reporting": ["barbora"]},
    ),
    "rare-class": Comparison(
        "AUC with no settings",
        {
            "ETree": etree_learners.score_first_tree,
            "tuned CART": partial(baselines.score_size_tuned_cart, "auc"),
        },
        partial(format_differences_of, "ETree"),
        RARE_CLASS_HALVES,
        metric="auc",
    ),
    "8-leaves": _create_size_comparison(8),
    "16-leaves": _create_size_comparison(16),
    "changes": Comparison(
        "One setting changed",
        {"defaults": etree_learners.score_first_tree}
        | {
            name: partial(etree_learners.score_first_tree, settings=settings)
            for name, settings in CHANGED_SETTINGS.items()
        },
        partial(format_differences_from, "defaults"),
    ),
    "streed-8": _create_streed_comparison(8),
    "streed-16": _create_streed_comparison(16),
    "vote": Comparison(
        "A vote of 25 trees",
        {
            "CART": baselines.score_tuned_cart,
            "vote": etree_learners.score_tuned_ensemble,
            "forest": baselines.score_forest,
        },
        format_closed_gap,
        DISCRETE_HALVES,
        MAX_DISCRETE_ROWS,
    ),
    "voters": Comparison(
        "Who votes",
        {
            "first tree": partial(etree_learners.score_top_ensemble, 5, 0.002, 1),
            "first 25": partial(etree_learners.score_top_ensemble, 5, 0.002, etree_learners.ENSEMBLE_SIZE),
            "25 sampled": partial(etree_learners.score_selected_ensemble, sample_trees, 5, 0.002),
            "25 diverse": partial(etree_learners.score_selected_ensemble, select_diverse, 5, 0.002),
        },
        partial(format_differences_of, "25 diverse"),
        DISCRETE_HALVES,
        MAX_DISCRETE_ROWS,
    ),
}
