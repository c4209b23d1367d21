"""The baseline learners. Each function fits one on a fold and returns its test score."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
lazy from pystreed import STreeDClassifier

from experiments.quality.scores import Score, compute_score, score_best_learner
from experiments.quality.tables import TARGET, Fold

CART_GRID: dict[str, tuple[Any, ...]] = {
    "max_depth": (3, 5, 8, None),
    "ccp_alpha": (0.01, 0.003, 0.001, 0.0),
    "criterion": ("gini", "entropy"),
}
CART_SIZES = (4, 8, 16, 32, 64, 128, 256, 512)
STREED_DEPTH = 4
STREED_BINARY_FEATURES = 50  # Its time grows with this number to the power of the depth.


def score_majority(fold: Fold) -> Score:
    return _score_model(DummyClassifier(), fold, lambda model: 1)


def score_cart(fold: Fold, **settings: Any) -> Score:
    model = DecisionTreeClassifier(random_state=0, **settings)
    return _score_model(model, fold, DecisionTreeClassifier.get_n_leaves)


def score_size_tuned_cart(metric: str, fold: Fold) -> Score:
    """Choose `max_leaf_nodes` by `metric` in inner folds."""
    return score_best_learner([partial(score_cart, max_leaf_nodes=size) for size in CART_SIZES], fold, metric)


def score_tuned_cart(fold: Fold) -> Score:
    grid = (dict(zip(CART_GRID, values, strict=True)) for values in product(*CART_GRID.values()))
    return score_best_learner([partial(score_cart, **settings) for settings in grid], fold)


def score_forest(fold: Fold) -> Score:
    model = RandomForestClassifier(random_state=0)
    return _score_model(model, fold, lambda forest: np.mean([tree.get_n_leaves() for tree in forest]))


def score_streed(max_leaves: int, fold: Fold) -> Score:
    model = STreeDClassifier(
        max_depth=STREED_DEPTH,
        max_num_nodes=max_leaves - 1,
        continuous_binarize_strategy="tree",
        max_num_binary_features=STREED_BINARY_FEATURES,
    )
    np.random.seed(0)  # The forest that selects its binary features takes no seed.
    return _score_model(model, fold, STreeDClassifier.get_n_leaves)


def _score_model(model: Any, fold: Fold, count_leaves: Callable[[Any], Any]) -> Score:
    codes, test_mask = fold.table[TARGET].codes.astype(np.int32), fold.test_mask
    model.fit(fold.matrix[~test_mask], codes[~test_mask])
    probabilities = np.zeros((np.count_nonzero(test_mask), codes.max() + 1))
    predicted_codes = model.predict(fold.matrix[test_mask])
    if hasattr(model, "classes_"):  # STreeD has none, and enters no comparison by AUC.
        probabilities[:, model.classes_] = model.predict_proba(fold.matrix[test_mask])
    return compute_score(codes[test_mask], predicted_codes, probabilities, float(count_leaves(model)))
