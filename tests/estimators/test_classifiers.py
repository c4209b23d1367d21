import pickle
import signal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import etree
from etree.estimators import C45Classifier, CARTClassifier, ETreeClassifier, ID3Classifier, inputs
from etree.results.serialization.result_file import deserialize_search_result, serialize_search_result
from etree.utils.monitor import RunMonitor
from etree.views.exports import list_formats
from tests.engine.helpers import get_outline
from tests.exports.helpers import classify

ALL = [ETreeClassifier, ID3Classifier, C45Classifier, CARTClassifier]


def generate_data(seed, rows=200):
    X, y = make_classification(rows, 6, n_informative=4, n_classes=3, flip_y=0.1, random_state=seed)
    return X.astype(np.float32), y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [*(item() for item in ALL), ETreeClassifier(vote=3)], ids=repr)
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert [(item["check_name"], item["exception"]) for item in results if item["status"] == "failed"] == []


@pytest.mark.parametrize(("actual", "reference"), [("gini", "gini"), ("info_gain", "entropy")])
@pytest.mark.parametrize("seed", range(3))
def test_each_node_gains_what_scikit_learns_best_split_does(seed, actual, reference):
    X, y = generate_data(seed)
    stack = [(CARTClassifier(criterion=actual).fit(X, y).tree_.root, np.arange(len(y)))]
    while stack:
        node, rows = stack.pop()
        if node.is_leaf:
            assert len(set(y[rows])) == 1
            continue
        stump = DecisionTreeClassifier(criterion=reference, max_depth=1).fit(X[rows], y[rows]).tree_
        assert node.value == pytest.approx(stump.impurity * stump.n_node_samples @ [1, -1, -1] / len(rows))
        below = X[rows, int(node.attribute.name[1:])].astype(float) < node.children[0].condition.threshold
        stack += zip(node.children, (rows[below], rows[~below]), strict=True)


@pytest.mark.parametrize("seed", range(4))
def test_cost_complexity_equals_scikit_learns(seed):
    X, y = generate_data(seed, 400)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(y))  # so that no two splits tie
    actual, reference = CARTClassifier(max_depth=3), DecisionTreeClassifier(max_depth=3, random_state=0)
    path, expected = (item.cost_complexity_pruning_path(X, y, weights) for item in (actual, reference))
    assert path.ccp_alphas == pytest.approx(expected.ccp_alphas)
    assert path.impurities == pytest.approx(expected.impurities)
    for alpha, leaves in zip(path.ccp_alphas, path.leaves, strict=True):
        actual.set_params(ccp_alpha=alpha).fit(X, y, weights)
        reference.set_params(ccp_alpha=alpha * 1.000001).fit(X, y, weights)
        assert actual.tree_.leaves == leaves == reference.get_n_leaves()
        assert actual.predict_proba(X) == pytest.approx(reference.predict_proba(X))


def test_importances_equal_scikit_learns():
    X, y = generate_data(0, 400)
    actual, reference = (item(max_depth=2).fit(X, y) for item in (CARTClassifier, DecisionTreeClassifier))
    assert actual.feature_importances_ == pytest.approx(reference.feature_importances_)


@pytest.mark.parametrize(
    "estimator",
    [
        *(item() for item in ALL),
        *(C45Classifier(prune=method) for method in ("reduced_error", "pessimistic")),
    ],
    ids=repr,
)
def test_integer_weights_equal_repeated_rows(estimator):
    X, y = generate_data(1)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = get_outline(estimator.fit(X, y, weights).tree_)
    assert len(weighted) > 3
    assert weighted == get_outline(estimator.fit(X.repeat(weights, axis=0), y.repeat(weights)).tree_)


@pytest.mark.parametrize("scale", [1e-300, 1 / 200, 1e200])
@pytest.mark.parametrize("estimator_class", ALL)
def test_the_scale_of_weights_does_not_matter(estimator_class, scale):
    X, y = generate_data(2)
    assert get_outline(estimator_class().fit(X, y, np.full(len(y), scale)).tree_) == get_outline(
        estimator_class().fit(X, y).tree_
    )


def test_a_row_of_weight_zero_is_ignored():
    model = CARTClassifier().fit([[1], [2], [3], [8], [9]], list("BBACC"), [1, 1, 0, 1, 1])
    assert str(model.tree_.root.children[0].condition) == "x0 < 5"
    assert model.predict([[4]]).tolist() == ["B"]
    assert model.predict_proba([[6]]).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, lambda cells: list(zip(*cells.values(), strict=True))]
)
def test_text_and_missing_values_are_taken_as_they_are(frame):
    words = ["Yes", "yes", "yes ", "?", "", "007", "7", "NA", None]
    X, y = frame({" class": words, "class": [1.5] * 8 + [None]}), list("abcdefghi")
    model = pickle.loads(pickle.dumps(ID3Classifier().fit(X, y)))
    assert model.predict(X).tolist() == y


def test_frames_are_matched_by_name():
    X = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    model = CARTClassifier().fit(X, [10, 10, 30, 30])
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert model.predict(pl.DataFrame({"b": [1, 0], "a": [0, 1]})).tolist() == [10, 30]
    assert model.predict(X[["a"]]).tolist() == [10, 10, 30, 30]
    with pytest.raises(ValueError, match="missing:\n- a"):
        model.predict(X[["b"]])


def test_categories_dates_and_settings_for_single_columns():
    X = pd.DataFrame(
        {"c": pd.Categorical([1, 2, 3, 1]), "d": pd.date_range("2024-01-01", periods=4), "n": [1, 2, 3, 4]}
    )
    model = ID3Classifier(attributes={"n": {"cuts": [9]}}).fit(X, [True, False, True, False])
    assert set(model.tree_.attributes) == {"c", "d"}
    assert model.predict(X).tolist() == [True, False, True, False]


@pytest.mark.parametrize("estimator_class", ALL)
def test_one_class_gives_one_leaf(estimator_class):
    model = estimator_class().fit([[1], [2]], ["ok", "ok"])
    assert model.predict([[3]]).tolist() == ["ok"]
    assert model.feature_importances_.tolist() == [0]
    assert all("ok" in model.result_.export(format) for format in list_formats())


def test_class_weights_decide_a_leaf():
    X, y = [[0]] * 4 + [[1]], ["no", "no", "no", "yes", "no"]
    assert CARTClassifier().fit(X, y).predict([[0]]) == "no"
    assert CARTClassifier(class_weight={"yes": 4}).fit(X, y).predict([[0]]) == "yes"
    assert CARTClassifier(class_weight="balanced").fit(X, y).predict([[0]]) == "yes"


def test_depth_is_unlimited():
    X, y = np.arange(60)[:, None], np.arange(60) % 2
    model = CARTClassifier().fit(X, y)
    assert model.tree_.depth == 59
    assert model.score(X, y) == 1


def test_a_grid_search_over_a_pipeline():
    grid = {"etreeclassifier__max_depth": np.arange(1, 3), "etreeclassifier__vote": [1, 3]}
    search = GridSearchCV(make_pipeline(StandardScaler(), ETreeClassifier()), grid, cv=3, error_score="raise")
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.9


def test_the_voters_are_no_near_copies():
    X, y = generate_data(0, 1200)
    single_tree, ensemble = (ETreeClassifier(max_depth=5, vote=k).fit(X[:400], y[:400]) for k in (1, 25))
    assert len(ensemble.trees_) == 25
    assert len({tree.attributes[0] for tree in ensemble.trees_}) > 1
    assert get_outline(ensemble.tree_) == get_outline(single_tree.tree_)
    assert ensemble.score(X[400:], y[400:]) > single_tree.score(X[400:], y[400:])


def test_the_result_can_be_saved_and_vote_alike():
    X, y = load_iris(return_X_y=True, as_frame=True)
    model = ETreeClassifier(vote=5, weighted_vote=True).fit(X, y)
    loaded = classify(
        deserialize_search_result(serialize_search_result(model.result_.search_result)),
        X,
        vote=5,
        weighted=True,
    )
    assert loaded.probabilities == pytest.approx(model.predict_proba(X))


def test_a_model_of_an_array_is_saved_and_applied_to_an_array(tmp_path):
    X, y = load_iris(return_X_y=True)
    model = CARTClassifier().fit(X, y)
    model.result_.save(tmp_path / "model")
    assert etree.load(tmp_path / "model").predict(X).tolist() == model.predict(X).tolist()


def test_ctrl_c_raises(monkeypatch):
    check = RunMonitor.check
    monkeypatch.setattr(
        RunMonitor,
        "check",
        lambda monitor, *step: (
            monitor.interrupted or signal.raise_signal(signal.SIGINT),
            check(monitor, *step),
        ),
    )
    with pytest.raises(KeyboardInterrupt):
        ETreeClassifier().fit(*generate_data(0))


@pytest.mark.parametrize("share", [0.003, 0.05])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 30, 1: 0.2}])
def test_min_weight_fraction_leaf_equals_scikit_learns(class_weight, share):
    X, y = generate_data(3)
    settings = {"max_depth": 2, "class_weight": class_weight, "min_weight_fraction_leaf": share}
    actual, reference = (item(**settings).fit(X, y) for item in (CARTClassifier, DecisionTreeClassifier))
    assert actual.predict_proba(X) == pytest.approx(reference.predict_proba(X))


def test_class_weight_and_costs_may_name_an_absent_class():
    X, y = [[0]] * 4 + [[1]], ["no", "no", "no", "yes", "no"]
    model = CARTClassifier(class_weight={"no": 1, "yes": 4, "rare": 9}).fit(X, y)
    assert model.predict([[0]]).tolist() == ["yes"]
    model = ETreeClassifier(quality={"costs": {"yes": {"no": 9, "rare": 2}, "rare": {"no": 5}}}).fit(X, y)
    assert model.predict([[0]]).tolist() == ["yes"]
    with pytest.warns(UserWarning, match="does not have: .'yse'"):
        assert CARTClassifier(class_weight={"yse": 4}).fit(X, y).predict([[0]]).tolist() == ["no"]


def test_a_pyarrow_table_is_a_frame():
    X = pa.table({"size": [1, 2, 8, 9], "colour": ["red", "blue", "red", None]})
    model = CARTClassifier().fit(X, pa.chunked_array([list("aabb")]))
    assert model.feature_names_in_.tolist() == ["size", "colour"]
    assert model.predict(X.select(["colour", "size"])).tolist() == list("aabb")


@pytest.mark.parametrize(
    "parameters",
    [
        {"min_samples_leaf": 12},
        {"min_samples_leaf": 0.11},
        {"min_samples_split": 70},
        {"criterion": "entropy"},
    ],
)
def test_scikit_learn_parameters_and_methods_match(parameters):
    X, y = generate_data(4, 300)
    model = CARTClassifier(max_depth=3, random_state=0, n_jobs=-1, **parameters).fit(X, y)
    expected = DecisionTreeClassifier(max_depth=3, random_state=0, **parameters).fit(X, y)
    assert model.apply(X).tolist() == expected.apply(X).tolist()
    assert (model.get_depth(), model.get_n_leaves()) == (expected.get_depth(), expected.get_n_leaves())
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(model.predict_log_proba(X), expected.predict_log_proba(X))


def test_two_spellings_of_one_parameter_are_rejected():
    with pytest.raises(ValueError, match="min_leaf and min_samples_leaf"):
        ETreeClassifier(min_leaf=3, min_samples_leaf=5).fit(*generate_data(0))


def test_random_state_seeds_reduced_error_pruning():
    X, y = generate_data(0)
    by_seed, by_state, default = (
        get_outline(C45Classifier(**parameters).fit(X, y).tree_)
        for parameters in (
            {"prune": {"method": "reduced_error", "seed": 3}},
            {"prune": "reduced_error", "random_state": 3},
            {"prune": "reduced_error"},
        )
    )
    assert by_seed == by_state != default


@pytest.mark.parametrize("to_sparse", [sparse.csr_array, sparse.coo_matrix])
def test_sparse_input_equals_dense(to_sparse, monkeypatch):
    monkeypatch.setattr(inputs, "_SPARSE_BLOCK_CELLS", 900)
    X, y = generate_data(0)
    X[X < 0.5] = 0
    expected = ETreeClassifier().fit(X, y).predict_proba(X)
    assert ETreeClassifier().fit(to_sparse(X), y).predict_proba(to_sparse(X)) == pytest.approx(expected)


def test_parameters_reach_the_task():
    model = ETreeClassifier(n_best=[2, 1], thresholds=2, max_depth=3, max_leaf_nodes=3, rank_by="accuracy")
    task = model.fit(*generate_data(0)).result_.task
    assert (task.search.n_best, task.search.thresholds, task.quality.rank_by) == ((2, 1), 2, "accuracy")
    assert model.get_n_leaves() == 3
