from functools import partial

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

import etree
from experiments.quality import baselines, etree_learners
from experiments.quality.comparisons import (
    Comparison,
    format_closed_gap,
    format_differences_from,
    format_differences_of,
)
from experiments.quality.report import cross_validate, format_comparison
from experiments.quality.scores import Score, score_best_learner
from experiments.quality.tables import GROUP, HALVES, TARGET, get_feature_names, iter_folds, load_table


def test_the_halves_share_no_table():
    assert len({*HALVES["tuning"], *HALVES["reporting"]}) == 2 * len(HALVES["tuning"]) == 24


def test_etree_metrics_are_those_of_the_products_own_validation():
    settings = {
        "search": {"min_leaf": 1, "min_frequency": 2, "max_depth": 4},
        "quality": {"leaf_penalty": 0.01},
    }
    validation = etree.mine(load_table("wine"), TARGET, validation={"folds": 5}, **settings).validation
    expected = validation.measures["accuracy"].mean, validation.leaves.mean
    assert cross_validate(partial(etree_learners.score_first_tree, settings=settings), "wine")[
        :2
    ] == pytest.approx(expected)


def test_carts_metrics_are_those_of_scikit_learn():
    folds = list(iter_folds(load_table("wine"), 5))
    splits = [(np.flatnonzero(~fold.test_mask), np.flatnonzero(fold.test_mask)) for fold in folds]
    model = DecisionTreeClassifier(max_leaf_nodes=4, random_state=0)
    expected = cross_val_score(model, folds[0].matrix, folds[0].table[TARGET].codes, cv=splits).mean()
    assert cross_validate(partial(baselines.score_cart, max_leaf_nodes=4), "wine")[:2] == pytest.approx(
        (expected, 4)
    )


def test_tuning_never_sees_the_test_rows():
    outer = next(iter_folds(load_table("wine"), 5))

    def learner(inner_accuracy, outer_accuracy, fold):
        if fold is outer:
            return Score(outer_accuracy, 1)
        assert len(fold.table) == np.count_nonzero(~outer.test_mask)
        return Score(inner_accuracy, 1)

    assert score_best_learner([partial(learner, 0.5, 1.0), partial(learner, 0.6, 0.1)], outer).accuracy == 0.1


def test_the_limit_on_leaves_holds():
    assert etree_learners.score_size_limited_tree(4, next(iter_folds(load_table("wine"), 5))).leaves == 4


def test_a_comparison_prints_means_and_its_summary():
    accuracies = {"CART": (0.6, 0.8), "vote": (0.7, 0.8), "forest": (0.9, 0.9)}
    comparison = Comparison("", accuracies, format_closed_gap)
    text = format_comparison(comparison, ["0", "1"], lambda learner, table, _: Score(learner[int(table)], 3))
    assert "| **mean** | 70.00 (3.0) | 75.00 (3.0) | 90.00 (3.0) |" in text
    assert text.endswith("+5.00 ± 5.00 points. That is 25% of the gap.")


def test_a_difference_is_the_first_learner_minus_the_second():
    accuracies = {"a": np.array([70.0, 80.0]), "b": np.array([69.0, 77.0])}
    assert (
        format_differences_of("a", accuracies)
        == format_differences_from("b", accuracies)
        == "a − b: +2.00 ± 1.00 points."
    )


@pytest.mark.usefixtures("data_directory")
def test_no_learner_sees_a_client_twice_or_by_name():
    table = load_table("barbora")
    assert not {GROUP, "loan_id", TARGET} & set(get_feature_names(table))
    for fold in iter_folds(table, 5):
        assert not set(fold.training[GROUP].values) & set(fold.test[GROUP].values)


@pytest.mark.usefixtures("data_directory")
@pytest.mark.parametrize("table", ["barbora", "credit-g", "car", "vote"])
def test_the_defaults_beat_the_majority(table):
    assert (
        cross_validate(etree_learners.score_first_tree, table).accuracy
        > cross_validate(baselines.score_majority, table).accuracy
    )
