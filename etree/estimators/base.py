"""The base class of the estimators: fits through `run_task`, and predicts by the listed trees."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from etree.errors import ETreeError
from etree.estimators import inputs
from etree.estimators.parameters import (
    AUTO,
    convert_criterion,
    convert_n_jobs,
    convert_random_state,
    convert_sample_count,
    drop_auto_values,
)
from etree.estimators.weights import apply_min_weight_fraction, drop_absent_classes, normalize_sample_weight
from etree.migration import upgrade_estimator_state
from etree.mining.pipeline import RunOptions, run_task
from etree.results.ensemble import VotingEnsemble, compute_vote_weights
from etree.results.hypotheses import Hypothesis, compute_quantifiers
from etree.results.search_result import SearchResult
from etree.results.serialization.result_file import deserialize_search_result, serialize_search_result
from etree.tables.loading import convert_array
from etree.tables.table import Column, Table
from etree.task import AttributeSetting, Task, make_task, with_settings
from etree.trees.encoding import EncodedRows
from etree.trees.impurity import compute_importances
from etree.trees.packed_trees import PackedTrees
from etree.trees.tree import Tree
lazy from etree.api.result import Result

# `__setstate__` derives these from the saved result, so that a pickle names no internal class.
_DERIVED_ATTRIBUTES = ("trees_", "_search_result", "_vote_weights", "_ensemble", "_column_indices")


@dataclass(kw_only=True, eq=False, repr=False)
class TreeClassifier(ClassifierMixin, BaseEstimator):
    """After `fit`, `trees_` are the trees that predict, and `tree_` is the best. No training row is kept."""

    criterion: str | None = AUTO
    max_depth: int | str | None = AUTO
    min_frequency: int | str = AUTO
    min_leaf: int | str = AUTO
    min_samples_split: float | None = None
    min_samples_leaf: float | None = None
    min_weight_fraction_leaf: float = 0.0
    class_weight: str | dict[Any, float] | None = None
    attributes: dict[str, Any] | None = None
    attribute_defaults: dict[str, Any] | None = None
    search: dict[str, Any] | None = None
    threads: int | None = None
    n_jobs: int | None = None
    random_state: Any = None

    weighted_vote = False  # a parameter of ETreeClassifier only

    def _build_sections(self, search: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Return the task's `search`, `output` and any `quality`, given the common `search` keys."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = inputs.validate_table(X, self)
        validate_data(self, X, skip_check_array=True)
        names, row_count = self._get_feature_names(), X.shape[0]
        target, labels = inputs.create_target_column(inputs.find_unused_name("class", names), y, row_count)
        task = drop_absent_classes(self._build_task(names, target, row_count), target)
        weights = None if sample_weight is None else normalize_sample_weight(sample_weight, row_count)
        if self.min_weight_fraction_leaf:
            task, weights = apply_min_weight_fraction(task, target, weights, self.min_weight_fraction_leaf)
        columns = [*inputs.convert_features(X, names), target]
        if weights is not None:
            columns.append(convert_array(inputs.find_unused_name("weight", names), weights, verbatim=True))
            task = task.model_copy(update={"weights": columns[-1].name})
        result = run_task(
            task, Table(tuple(columns)), options=RunOptions(keep_identifiers=True)
        ).search_result
        _warn_if_incomplete(result)
        self._set_model(result)
        self.classes_ = labels
        self._class_indices = np.searchsorted(target.values, result.classes.values)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted classes, of shape (row_count,) and the dtype of `classes_`."""
        rows = self._encode_inputs(X)
        return self.classes_[self._class_indices].take(self._ensemble.predict_codes(rows))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return float64 probabilities of shape (row_count, class_count), in the order of `classes_`."""
        rows = self._encode_inputs(X)
        probabilities = self._ensemble.predict(rows).probabilities
        if len(self._class_indices) == len(self.classes_):
            return probabilities
        all_probabilities = np.zeros((len(rows), len(self.classes_)))  # some class had only rows of weight 0
        all_probabilities[:, self._class_indices] = probabilities
        return all_probabilities

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`, as float64 of shape (row_count, class_count)."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def apply(self, X: Any) -> np.ndarray:
        """Return the preorder index in `tree_` of the node where each row ends, with shape (row_count,)."""
        rows = self._encode_inputs(X)
        return self._ensemble.find_nodes(rows).astype(np.intp)

    def get_depth(self) -> int:
        return self.tree_.depth

    def get_n_leaves(self) -> int:
        return self.tree_.leaves

    @property
    def tree_(self) -> Tree:
        check_is_fitted(self)
        return self.trees_[0]

    @property
    def result_(self) -> Result:
        """The trees as a `Result`, for exports, explanations and saving. A single leaf is listed too."""
        check_is_fitted(self)
        result, quality = self._search_result, self._search_result.task.quality
        if not result.hypotheses:
            score = compute_quantifiers(quality, self.tree_)[quality.rank_by] - quality.penalty
            leaf = Hypothesis(1, score, self.tree_, partial(compute_quantifiers, quality))
            result = replace(result, hypotheses=[leaf])
        return Result(result)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's fraction of the impurity that the trees remove, with shape (n_features_in_,)."""
        check_is_fitted(self)
        criterion, importances = self._search_result.task.search.criterion, np.zeros(self.n_features_in_)
        indices = [self._column_indices[attribute.name] for attribute in self._search_result.attributes]
        tree_importances = np.array([compute_importances(tree, criterion) for tree in self.trees_])
        importances[indices] = self._vote_weights @ tree_importances
        return importances / (importances.sum() or 1)

    def __getstate__(self) -> dict[str, Any]:
        """Return the parameters, scikit-learn's fitted attributes and the result in its versioned format."""
        state = dict(super().__getstate__())
        if "_search_result" in state:
            state["saved_result"] = serialize_search_result(self._search_result, split_candidates=False)
            state["class_indices"] = state.pop("_class_indices")
        return {key: value for key, value in state.items() if key not in _DERIVED_ATTRIBUTES}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(upgrade_estimator_state(state))
        saved_result, class_indices = state.pop("saved_result", None), state.pop("class_indices", None)
        super().__setstate__(state)  # a parameter that an earlier release lacks has its class default
        if saved_result is not None:
            self._class_indices = class_indices
            self._set_model(deserialize_search_result(saved_result))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _get_feature_names(self) -> list[str]:
        default_names = (f"x{index}" for index in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", default_names))

    def _build_task(self, names: list[str], target: Column, row_count: int) -> Task:
        sections = self._build_sections(self._build_search(row_count))
        if self.class_weight is not None:
            sections["quality"] = {"class_weight": self.class_weight} | sections.get("quality", {})
        sections["output"] |= {"count": "none"}
        settings = {"attributes": self.attributes, "attribute_defaults": self.attribute_defaults}
        task = make_task(
            {"target": target.name} | {key: value for key, value in settings.items() if value} | sections
        )
        if task.search.prune and self.random_state is not None:
            task = with_settings(task, {"search.prune.seed": convert_random_state(self.random_state)})
        if task.quality.class_ and len(target.values) > 2:
            if task.quality.labels == "free" or len(task.quality.class_) > 1:
                raise ETreeError("An estimator predicts the classes of y. For two groups of them, recode y.")
            task = with_settings(task, {"quality.labels": "majority"})
        if task.attributes is None:
            return task
        if unknown_names := [name for name in task.attributes if name not in names]:
            raise ETreeError(f"attributes: X has no column '{unknown_names[0]}'. An array's are x0, x1, …")
        attributes = dict.fromkeys(names, AttributeSetting()) | task.attributes
        return task.model_copy(update={"attributes": attributes})

    def _build_search(self, row_count: int) -> dict[str, Any]:
        """Return the `search` keys that every estimator has, from either of their spellings."""
        search = {
            "criterion": AUTO if self.criterion is None else convert_criterion(self.criterion),
            "max_depth": "none" if self.max_depth is None else self.max_depth,
        }
        for key, sklearn_name, sklearn_value in (
            ("min_frequency", "min_samples_split", convert_sample_count(self.min_samples_split, row_count)),
            ("min_leaf", "min_samples_leaf", convert_sample_count(self.min_samples_leaf, row_count)),
            ("threads", "n_jobs", convert_n_jobs(self.n_jobs)),
        ):
            value = getattr(self, key)
            if sklearn_value is not None and value != getattr(type(self), key):
                raise ETreeError(f"{key} and {sklearn_name} mean the same. Set only one of them.")
            search[key] = value if sklearn_value is None else sklearn_value
        return drop_auto_values(search)

    def _set_model(self, result: SearchResult) -> None:
        """Keep copies of the trees of `result` that refer neither to the rows nor to the search graph."""
        attributes = tuple(attribute.drop_training_values() for attribute in result.attributes)
        hypotheses = list(result.hypotheses)
        if hypotheses:
            packed_trees = PackedTrees.from_trees(hypothesis.tree for hypothesis in hypotheses)
            self.trees_ = [
                Tree(packed_trees.graph, packed_trees.get_node_records(index), attributes, result.classes)
                for index in range(len(hypotheses))
            ]
        else:
            self.trees_ = [Tree.create_leaf(result.totals, result.majority, attributes, result.classes)]
        scores = [hypothesis.score for hypothesis in hypotheses]
        measure = partial(compute_quantifiers, result.task.quality)
        hypotheses = [
            Hypothesis(index + 1, score, self.trees_[index], measure) for index, score in enumerate(scores)
        ]
        self._search_result = replace(
            result, attributes=attributes, hypotheses=hypotheses, dataset=None, ranker=None, query=None
        )
        self._vote_weights = compute_vote_weights(
            scores if scores and self.weighted_vote else np.ones(len(self.trees_))
        )
        self._ensemble = VotingEnsemble(self.trees_, self._vote_weights)
        self._column_indices = {name: index for index, name in enumerate(self._get_feature_names())}

    def _encode_inputs(self, X: Any) -> EncodedRows:
        """Match the columns by name if both `X` and the training data have names, and else by index."""
        check_is_fitted(self)
        X, attributes = inputs.validate_table(X, self), self._ensemble.attributes
        has_names = inputs.is_frame(X) and hasattr(self, "feature_names_in_")
        indices = {name: index for index, name in enumerate(X.columns)} if has_names else {}
        if len(indices) != X.shape[1] or any(attribute.name not in indices for attribute in attributes):
            validate_data(self, X, reset=False, skip_check_array=True)
            indices = self._column_indices
        return inputs.encode_inputs(X, {attribute: indices[attribute.name] for attribute in attributes})


def _warn_if_incomplete(result: SearchResult) -> None:
    if result.stopped == "interrupt":
        raise KeyboardInterrupt
    if not result.complete:
        reason = str(result.stopped).replace("_", " ")
        warnings.warn(f"The search ended at its {reason}, with the best trees so far.", ConvergenceWarning, 3)
    if not result.hypotheses and result.task.quality.quantifiers:
        warnings.warn(f"One class is predicted for all rows. {result.why_empty}", stacklevel=3)
