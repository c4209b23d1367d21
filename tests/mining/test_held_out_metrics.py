"""Probability metrics, limits and automatic checks, against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import etree
from etree.mining import automatic_checks
from etree.mining.pipeline import RunOptions, run_task
from etree.task import make_task

pytestmark = pytest.mark.usefixtures("released_defaults")


def generate_columns(seed, row_count=400, classes="ab"):
    rng = np.random.default_rng(seed)
    x, z = rng.integers(20, size=(2, row_count))
    codes = (x + z / 2 + rng.normal(0, 5, row_count)) * len(classes) / 29
    return {"x": x, "z": z, "y": np.array(list(classes))[codes.astype(int).clip(0, len(classes) - 1)]}


@pytest.fixture
def mine_with_test_rows(tmp_path):
    def mine_with_test_rows(classes="ab", validation=(), **sections):
        test_columns = generate_columns(1, 200, classes)
        lines = [",".join(map(str, row)) for row in zip(*test_columns.values(), strict=True)]
        (tmp_path / "test.csv").write_text("\n".join(["x,z,y", *lines]))
        validation = {"test": tmp_path / "test.csv", **dict(validation)}
        return etree.mine(
            generate_columns(0, classes=classes), "y", validation=validation, **sections
        ), test_columns

    return mine_with_test_rows


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_probability_metrics_equal_those_of_scikit_learn(classes, mine_with_test_rows):
    result, columns = mine_with_test_rows(classes, search={"max_depth": 2, "min_leaf": 40})
    record, probabilities = result.validation.trees[0], result.predict_proba(columns)
    indicators = columns["y"][:, None] == np.array(result.classes)
    assert record.auc == pytest.approx(metrics.roc_auc_score(indicators, probabilities))
    assert record.brier == pytest.approx(((probabilities - indicators) ** 2).sum(axis=1).mean())
    assert record.log_loss == pytest.approx(-np.log(probabilities[indicators]).mean())
    confidences, is_correct = probabilities.max(axis=1), result.predict(columns) == columns["y"]
    for entry in record.calibration:
        rows = (entry.low - 1e-9 <= confidences) & (confidences < entry.high - 1e-9 + (entry.high == 1))
        expected = rows.sum(), confidences[rows].mean(), is_correct[rows].mean()
        assert (entry.rows, entry.predicted, entry.observed) == pytest.approx(expected)
    assert (
        sum(entry.rows for entry in record.calibration)
        == sum(leaf.test_rows for leaf in record.leaves)
        == 200
    )
    assert sum(leaf.test_rows * leaf.test_rates[0] for leaf in record.leaves) == pytest.approx(
        indicators[:, 0].sum()
    )
    assert result.validation.baseline.auc == 0.5
    training_columns = generate_columns(0, classes=classes)
    training_indicators = training_columns["y"][:, None] == np.array(result.classes)
    assert result[0].auc == pytest.approx(
        metrics.roc_auc_score(training_indicators, result.predict_proba(training_columns))
    )


def test_limits_are_checked_with_jeffreys_intervals_and_scaled_counts(mine_with_test_rows):
    limits = {"precision": 0.7, "base": 100, "accuracy": 0.5, "fisher": {"max": 0.01}}
    result, _ = mine_with_test_rows(quality={"class": "b", "quantifiers": limits})
    record = result.validation.trees[0]
    (_, b), (_, a) = record.confusion
    precision, base, accuracy = (record.limits[name] for name in ("precision", "base", "accuracy"))
    assert (precision.low, precision.high) == pytest.approx(
        stats.beta.interval(0.95, a + 0.5, b + 0.5), abs=0.01
    )
    assert precision.holds == (a / (a + b) >= 0.7)
    assert (base.value, base.min, base.holds) == (a, 50, a >= 50)
    expected = stats.binomtest(200 - record.errors, 200).proportion_ci(method="wilson")
    assert (accuracy.low, accuracy.high) == pytest.approx(tuple(expected), abs=0.015)
    assert np.isnan(record.limits["fisher"].low)
    assert record.limits_hold == all(check.holds for check in record.limits.values())


def test_confirmed_only_lists_the_trees_whose_limits_hold(mine_with_test_rows):
    quality = {"class": "b", "quantifiers": {"precision": 0.78}}
    unrestricted, _ = mine_with_test_rows(quality=quality, output={"top": 1000})
    limit_flags = [record.limits_hold for record in unrestricted.validation.trees]
    expected = [tree.score for tree, holds in zip(unrestricted, limit_flags, strict=True) if holds][:5]
    assert expected != [tree.score for tree in unrestricted[:5]]
    result, _ = mine_with_test_rows(quality=quality, output={"top": 5}, validation={"confirmed_only": True})
    assert [tree.score for tree in result] == expected != []
    assert [record.limits_hold for record in result.validation.trees] == [True] * len(result)
    assert "uses those rows" in result.notices[-1]
    with pytest.raises(etree.ETreeError, match="needs a limit"):
        mine_with_test_rows(validation={"confirmed_only": True})


def test_the_automatic_cross_validation_equals_five_requested_folds_where_it_is_cheap(monkeypatch):
    def run(**sections):
        return run_task(
            make_task({"target": "y", **sections}),
            generate_columns(0),
            options=RunOptions(cross_validation=True),
        )

    assert (
        run().cross_validation.model_dump_json() == run(validation={"folds": 5}).validation.model_dump_json()
    )
    assert run(search={"time_limit": 100}).cross_validation is None
    monkeypatch.setattr(automatic_checks, "MAX_SEARCH_COST", 1)
    assert run().cross_validation is None


@pytest.mark.parametrize("kind", ["text", "number", "noisy"])
def test_a_column_that_gives_the_class_is_reported(kind):
    columns, rng = generate_columns(0), np.random.default_rng(0)
    is_positive = columns["y"] == "b"
    columns["outcome"] = {
        "text": np.where(is_positive, "repaid", rng.choice(["late", "lost"], 400)),
        "number": (is_positive + rng.random(400) * 0.9).round(3),
        "noisy": (is_positive + rng.random(400) * 1.2).round(3),
    }[kind]
    assert ("'outcome' alone gives the class" in " ".join(etree.mine(columns, "y").notices)) == (
        kind != "noisy"
    )
