import json
import time

import numpy as np
import polars as pl
import pytest
from pydantic import TypeAdapter
from sklearn import metrics

import etree
from etree.errors import ETreeError
from etree.mining import data_splitting
from etree.mining.data_splitting import assign_folds, draw_test_mask
from etree.mining.reconstruction import reconstruct_rows
from etree.results import evaluation
from etree.results.checksum import compute_data_checksum
from etree.results.validation_schema import ValidationRecord
from etree.tables.loading import convert_frame
from etree.task import Validation
from etree.trees.prediction import predict
from tests.mining.helpers import PicklingExecutor, describe_trees, generate_columns, run_study, select_rows

pytestmark = pytest.mark.usefixtures("released_defaults")

FITTED = {
    "attributes": {"region": "each", "x": {"equal_frequency": 4}, "z": "threshold", "size": "each"},
    "quality": {"class_weight": "balanced"},
}


@pytest.fixture
def validate_against(tmp_path):
    def run(training_columns, test, **task):
        pl.DataFrame(test).write_csv(tmp_path / "test.csv")
        return run_study(training_columns, validation={"test": str(tmp_path / "test.csv")}, **task)

    return run


def predict_labels(hypothesis, columns):
    tree = hypothesis.tree
    return np.array(tree.classes.labels)[predict(tree, convert_frame(columns)).codes]


def test_a_holdout_lists_the_trees_of_the_training_part_alone():
    columns = generate_columns()
    test_mask = draw_test_mask(convert_frame(columns), "y", Validation(holdout=0.25))
    task_result = run_study(columns, validation={"holdout": 0.25}, **FITTED)
    assert describe_trees(task_result.search_result) == describe_trees(
        run_study(select_rows(columns, ~test_mask), **FITTED).search_result
    )
    assert (task_result.validation.training_rows, task_result.validation.baseline.rows) == (300, 100)
    test = select_rows(columns, test_mask)
    for hypothesis, test_metrics in zip(
        task_result.search_result.hypotheses, task_result.validation.trees, strict=True
    ):
        assert (
            test_metrics.confusion
            == metrics.confusion_matrix(test["y"], predict_labels(hypothesis, test)).tolist()
        )


def test_permuted_test_labels_change_the_metrics_and_no_tree(validate_against):
    test = generate_columns(seed=1)
    permuted = test | {"y": np.random.default_rng(0).permutation(test["y"])}
    original, scrambled_result = (
        validate_against(generate_columns(), test, **FITTED),
        validate_against(generate_columns(), permuted, **FITTED),
    )
    assert (
        describe_trees(original.search_result)
        == describe_trees(scrambled_result.search_result)
        == describe_trees(run_study(generate_columns(), **FITTED).search_result)
    )
    assert original.get_test_metrics(0).accuracy > scrambled_result.get_test_metrics(0).accuracy + 0.1


@pytest.mark.parametrize(
    ("quality", "options"),
    [
        ({}, {"average": "micro"}),
        ({"average": "macro"}, {"average": "macro"}),
        ({"average": "weighted"}, {"average": "weighted"}),
        ({"class": "yes"}, {"average": "macro", "labels": ["yes"]}),
    ],
)
def test_weighted_metrics_agree_with_scikit_learn_when_the_classes_differ(validate_against, quality, options):
    training_columns, test = (generate_columns(seed=seed) | {"w": np.arange(400) % 4 / 2} for seed in (0, 1))
    training_columns["y"][1], test["y"][1:4] = "old", "new"
    task_result = validate_against(
        training_columns, test, weights="w", quality=quality, search={"max_depth": 2}
    )
    predictions, test_metrics = (
        predict_labels(task_result.search_result.hypotheses[0], test),
        task_result.get_test_metrics(0),
    )
    expected = metrics.f1_score(test["y"], predictions, sample_weight=test["w"], **options)
    assert test_metrics.quantifiers["f_measure"] == pytest.approx(expected)
    assert test_metrics.accuracy == pytest.approx(np.average(test["y"] == predictions, weights=test["w"]))
    assert task_result.validation.baseline.accuracy == pytest.approx(
        np.average(test["y"] == "no", weights=test["w"])
    )
    assert test_metrics.classes == ("no", "old", "yes", "new")
    assert any("3 of the test rows have a class" in notice for notice in task_result.search_result.notices)


def test_a_cost_holds_for_a_class_that_only_the_test_rows_have(validate_against):
    training_columns = {"x": [1, 1, 2, 2, 9], "y": [*"aabbc"]}
    task = {"where": {"x": {"max": 5}}, "quality": {"costs": {"c": {"a": 8}}}}
    task_result = validate_against(training_columns, {"x": [1, 2, 1, 7], "y": [*"abca"]}, **task)
    assert task_result.get_test_metrics(0).rows == 3
    assert task_result.get_test_metrics(0).quantifiers["avoided_cost"] == pytest.approx(1 - 8 / 10)


def test_a_test_table_is_read_as_the_training_table_was(validate_against):
    training_columns = {"code": ["01", "1", "x"] * 2, "y": ["good", "fair", "poor"] * 2}
    assert (
        validate_against(training_columns, {"other": [1, 2], "Y": ["Fair", "Good"], "CODE": ["1", "01"]})
        .get_test_metrics(0)
        .errors
        == 0
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": None}, "validation.test: The table lacks 'x'"),
        ({"y": None}, "validation.test: The table lacks 'y'"),
        ({"y": ["maybe"] * 400}, "only classes that no training row has: 'maybe'"),
        ({"y": ["?"] * 400}, "validation.test: No row has a class"),
    ],
)
def test_an_invalid_test_table_is_refused(validate_against, change, message):
    test = {name: cells for name, cells in (generate_columns() | change).items() if cells is not None}
    with pytest.raises(ETreeError, match=message):
        validate_against(generate_columns(), test)


COUNTS = {"x": list("aabb"), "n": [90, 10, 10, 90], "y": list("ABAB")}


@pytest.mark.parametrize("max_cases", [10**6, 100])
def test_a_frequency_table_is_split_by_its_cases(max_cases, monkeypatch):
    monkeypatch.setattr(data_splitting, "MAX_CASES", max_cases)
    folds = run_study(COUNTS, weights="n", validation={"folds": 2}).validation
    assert folds.measures["accuracy"].mean == pytest.approx(0.9)
    test_mask = run_study(COUNTS, weights="n", validation={"holdout": 0.5})
    assert test_mask.search_result.totals.tolist() == [50, 50]
    assert test_mask.get_test_metrics(0).accuracy == pytest.approx(0.9, abs=0.08)


@pytest.mark.parametrize("validation", [{"folds": 2}, {"holdout": 0.5}])
def test_a_frequency_table_gives_its_training_rows(validation):
    result = etree.mine(COUNTS, "y", weights="n", validation=validation)
    reconstructed = reconstruct_rows(convert_frame(COUNTS), result.search_result)[0]
    assert compute_data_checksum(reconstructed) == compute_data_checksum(result.search_result.dataset)


def test_a_surveys_rows_stay_whole():
    survey = generate_columns() | {"n": np.arange(400) + 1000}
    assert run_study(survey, weights="n", validation={"holdout": 0.25}).validation.training_rows == 300
    small_columns = {name: survey[name] for name in ("region", "n", "y")}
    assert run_study(small_columns, weights="n", validation={"holdout": 0.25}).validation.training_rows == 300


def test_later_trees_of_a_long_list_are_evaluated_on_demand(monkeypatch):
    expected = run_study(generate_columns(), validation={"holdout": 0.25}).validation.trees
    monkeypatch.setattr(evaluation, "MAX_EVALUATED_TREES", 3)
    task_result = run_study(generate_columns(), validation={"holdout": 0.25})
    assert len(task_result.validation.trees) == 3
    assert [task_result.get_test_metrics(index) for index in range(20)] == expected


def test_folds_measure_the_first_tree_of_each_and_list_the_trees_of_all_rows():
    columns = generate_columns()
    fold_indices = assign_folds(convert_frame(columns), "y", Validation(folds=3))
    task_result = run_study(columns, validation={"folds": 3}, **FITTED)
    assert describe_trees(task_result.search_result) == describe_trees(
        run_study(columns, **FITTED).search_result
    )
    assert task_result.get_test_metrics(0) is None
    accuracies = []
    for number, fold in enumerate(task_result.validation.folds):
        best = run_study(select_rows(columns, fold_indices != number), **FITTED).search_result.hypotheses[0]
        test = select_rows(columns, fold_indices == number)
        accuracies.append(np.mean(predict_labels(best, test) == test["y"]))
        assert (fold.leaves, fold.tree.accuracy) == (best.leaves, pytest.approx(accuracies[-1]))
    spread = task_result.validation.measures["accuracy"]
    assert (spread.mean, spread.deviation) == pytest.approx((np.mean(accuracies), np.std(accuracies, ddof=1)))


def test_a_fold_without_a_tree_predicts_the_majority():
    record = run_study(
        generate_columns(), validation={"folds": 3}, quality={"quantifiers": {"accuracy": 1}}
    ).validation
    assert [(fold.leaves, fold.tree) for fold in record.folds] == [
        (1, fold.baseline) for fold in record.folds
    ]
    assert record.measures["accuracy"].mean == pytest.approx(
        np.mean(generate_columns()["y"] == "no"), abs=0.01
    )


def test_a_class_of_one_row_gives_a_notice_unless_it_is_the_measured_one():
    columns = generate_columns()
    columns["y"][0] = "odd"
    task_result = run_study(columns, validation={"folds": 3}, quality={"class_weight": {"odd": 2}})
    assert sum(fold.tree.rows for fold in task_result.validation.folds) == 400
    assert "no row of 'odd'" in task_result.search_result.notices[0]
    with pytest.raises(ETreeError, match="'odd' fall in one fold"):
        run_study(columns, validation={"folds": 3}, quality={"class": "odd"})


@pytest.mark.parametrize("method", [{"folds": 3}, {"holdout": 0.3}])
def test_copied_rows_give_a_notice_and_a_group_removes_it(method):
    def get_notices(columns, attributes, **extra_settings):
        return run_study(
            columns, attributes=attributes, validation=method | extra_settings
        ).search_result.notices

    copies = select_rows(generate_columns(100) | {"client": np.arange(100)}, np.arange(400) % 100)
    assert "repeat a training row" in get_notices(copies, ["x", "z", "region"])[0]
    assert get_notices(copies, ["x", "z", "region"], group="client") == ()
    assert get_notices(generate_columns(), ["region", "size"]) == ()


@pytest.mark.parametrize("method", [{"folds": 3}, {"holdout": 0.3}])
def test_the_record_survives_json_row_order_and_other_processes(method):
    task = {"validation": method, "quality": {"class": "yes", "rank_by": "precision"}}
    saved = run_study(generate_columns(), **task).validation.model_dump(mode="json")
    read = TypeAdapter(ValidationRecord).validate_python(json.loads(json.dumps(saved, allow_nan=False)))
    assert read.model_dump(mode="json") == saved
    reversed_result = run_study(
        select_rows(generate_columns(), slice(None, None, -1)), executor=PicklingExecutor(), **task
    )
    assert reversed_result.validation.model_dump(mode="json") == saved


def test_ctrl_c_keeps_the_finished_folds():
    def on_progress(stage, completed_count):
        if (stage, completed_count) == ("folds", 2):
            raise KeyboardInterrupt

    task_result = run_study(generate_columns(), on_progress, validation={"folds": 5})
    assert task_result.interrupted
    assert task_result.search_result.hypotheses
    assert (len(task_result.validation.folds), task_result.validation.planned) == (2, 5)


def test_the_time_limit_covers_all_folds():
    run_study(generate_columns(), validation={"folds": 2})  # loads the kernels
    started = time.perf_counter()
    search = {"n_best": "all", "max_depth": 30, "min_frequency": 1, "time_limit": 0.5}
    task_result = run_study(generate_columns(5000), validation={"folds": 40}, search=search)
    assert time.perf_counter() - started < 5
    assert task_result.search_result.stopped == "time_limit"
    assert task_result.search_result.hypotheses
    assert not any(fold.complete for fold in task_result.validation.folds)
