"""Registries of user-defined criteria and tree scores. A task refers to them by name."""

from collections.abc import Callable
from typing import Any

import numpy as np

from etree.errors import ETreeError
from quantifiers import names as quantifier_names

BUILT_IN_CRITERIA = ("chi2", "chi2_p", "info_gain", "gain_ratio", "gini", "misclassification")

criteria: dict[str, Callable[[np.ndarray], float]] = {}
tree_scores: dict[str, Callable[[Any], float]] = {}


def criterion[Function: Callable[..., float]](function: Function) -> Function:
    """Register a function of the branch × class table as a `search.criterion`. Higher is better."""
    if function.__name__ in BUILT_IN_CRITERIA:
        raise ETreeError(f"'{function.__name__}' is a built-in criterion. Give yours another name.")
    criteria[function.__name__] = function
    return function


def tree_score[Function: Callable[..., float]](function: Function) -> Function:
    """Register a function of a whole `Tree` for `quality.rank_by` and limits. Higher is better."""
    if function.__name__ in quantifier_names():
        raise ETreeError(f"'{function.__name__}' is a quantifier. Give your score another name.")
    tree_scores[function.__name__] = function
    return function
