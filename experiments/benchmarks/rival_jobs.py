"""The rivals' side of the benchmarks. Their Python 3.12 runs this module, so it uses no later syntax.

`features` has shape (row_count, feature_count), and `classes` is int32 of shape (row_count,).
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from experiments.benchmarks.worker import Job

_WARM_UP_ROWS = 200


def get_leaf_cost(row_count: int) -> int:
    """Return the loss of one leaf in near-best sets, in misclassified rows."""
    return round(0.005 * row_count)


def prepare_near_best(name: str, features: np.ndarray, classes: np.ndarray, depth: int, margin: float) -> Job:
    """Time PRAXIS or ArborEnum. The answer has the least loss, and the trees within `margin` of it."""

    def run(rows: slice | np.ndarray, depth: int) -> dict[str, int]:
        histogram = _fit_near_best(name, features[rows], classes[rows], depth, margin).get_root_histogram()
        # The rivals round their bound up, and count the tree without a split.
        bound = histogram[0][0] * (1 + margin)
        leaf_loss = len(classes) - np.bincount(classes).max() + get_leaf_cost(len(classes))
        count = sum(count for loss, count in histogram if loss <= bound) - int(leaf_loss <= bound)
        return {"loss": histogram[0][0], "sound": count}

    return Job(lambda: run(_get_sample(classes), 1), lambda: run(slice(None), depth), lambda answer: answer)


def prepare_tree_building(
    features: np.ndarray, classes: np.ndarray, depth: int, margin: float, top: int
) -> Job:
    """Time the construction of the `top` best trees of a finished PRAXIS search."""
    model = _fit_near_best("PRAXIS", features, classes, depth, margin)
    indices = range(min(top, model.count_trees()))
    return Job(
        lambda: model.get_tree_paths(0), lambda: [model.get_tree_paths(index) for index in indices], len
    )


def prepare_single_tree(name: str, features: np.ndarray, classes: np.ndarray, depth: int) -> Job:
    """Time the fit of the learner `name`. The answer has its training errors and the F-measure of class 1."""

    def get_answer(model: Any) -> dict[str, float]:
        predicted = np.asarray(model.predict(features))
        errors, hits = int((predicted != classes).sum()), int(((predicted == 1) & (classes == 1)).sum())
        return {"errors": errors, "score": round(2 * hits / (2 * hits + errors), 9)}

    def fit(rows: slice | np.ndarray, depth: int) -> Any:
        model = _LEARNERS[name](depth)
        model.fit(features[rows], classes[rows])
        return model

    return Job(lambda: fit(_get_sample(classes), 2), lambda: fit(slice(None), depth), get_answer)


def _get_sample(classes: np.ndarray) -> np.ndarray:
    """Return the indices of a few rows that include every class."""
    spaced_rows = np.arange(0, len(classes), len(classes) // _WARM_UP_ROWS or 1)
    return np.union1d(spaced_rows, np.unique(classes, return_index=True)[1])


def _fit_near_best(name: str, features: np.ndarray, classes: np.ndarray, depth: int, margin: float) -> Any:
    options = {
        "lambda_reg": get_leaf_cost(len(classes)) / len(classes),
        "depth_budget": depth,
        "rashomon_mult": margin,
        "lookahead_k": depth - 1,  # Any smaller value is approximate.
        "majority_leaf_only": True,
    }
    model = getattr(import_module(name.lower()), name)()
    if name == "PRAXIS":
        model.fit(features, classes, **options)
    elif features.dtype == np.uint8:
        model.fit_binarized(features, classes, **options)
    else:
        model.fit(features, classes, proxy_mode="continuous", key_mode="exact", **options)
    return model


def _create_top_3_learner(depth: int) -> Any:
    rule = import_module("pytrees.rules").TopKRule(initial_value=2, limit=2)
    return import_module("pytrees").DL85Classifier(
        max_depth=depth, heuristic="information_gain", fast_d2=False, topk=rule
    )


def _create_licketysplit(depth: int) -> Any:
    licketysplit = import_module("licketysplit")
    return import_module("sklearn.pipeline").make_pipeline(
        # Column elimination refits the ensemble many times, which would inflate the time.
        licketysplit.ThresholdGuessBinarizer(n_estimators=20, max_depth=3, column_elimination=False),
        licketysplit.LicketySPLIT(lambda_leaf=0.0, depth_budget=depth),
    )


_LEARNERS: dict[str, Callable[[int], Any]] = {
    "STreeD": lambda depth: import_module("pystreed").STreeDClassifier("accuracy", max_depth=depth),
    "STreeD F1": lambda depth: import_module("pystreed").STreeDClassifier("f1-score", max_depth=depth),
    "pydl8.5": lambda depth: import_module("pydl85").DL85Classifier(max_depth=depth),
    "pytrees-rs": lambda depth: import_module("pytrees").DL85Classifier(max_depth=depth),
    "pytrees-rs top-3": _create_top_3_learner,
    "ConTree": lambda depth: import_module("pycontree").ConTree(max_depth=depth),
    "LicketySPLIT": _create_licketysplit,
}
