"""Reports of questions about one class."""

import numpy as np
import pytest
from playwright.sync_api import expect

import etree
from etree.results.antecedent import build_antecedent
from tests.report.helpers import click_control, get_table_rows

pytestmark = pytest.mark.usefixtures("released_defaults")


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    x, z = rng.integers(0, 4, (2, 800))
    is_bad = rng.random(800) < 0.03 + 0.3 * (x == 3) + 0.3 * (z == 0)
    return {"x": x, "z": z, "y": np.where(is_bad, "bad", "good")}


def test_hypothesis_has_antecedent_and_table_of_real_rows(open_report, columns):
    result = etree.mine(columns, target="y", quality={"class": "bad", "class_weight": "balanced"})
    page = open_report(result)
    rules = [str(rule) for rule in build_antecedent(result[0].tree, 0).rules]
    assert len(rules) > 1
    expect(page.locator(".antecedent p")).to_have_text([rules[0], *(f"or {rule}" for rule in rules[1:])])
    is_predicted, is_bad = result.predict(columns) == "bad", columns["y"] == "bad"
    expected_cells = [
        [str((rows & labels).sum()) for labels in (is_bad, ~is_bad)] for rows in (is_predicted, ~is_predicted)
    ]
    assert [row[1:3] for row in get_table_rows(page, "Four-fold table of the training")[:2]] == expected_cells


def test_free_labels_and_held_out_limits(open_report, columns):
    quality = {"class": "bad", "labels": "free", "quantifiers": {"above_average": 0.5, "base": 20}}
    result = etree.mine(
        columns, target="y", quality=quality, output={"distinct": "none"}, validation={"holdout": 0.3}
    )
    page = open_report(result)
    limits = result.validation.trees[0].limits
    assert [row[1:] for row in get_table_rows(page, "Limits on the held-out rows")] == [
        [
            f"{check.value:.4f}",
            f"{check.low:.4f} to {check.high:.4f}",
            "✓ holds" if check.holds else "✗ fails",
        ]
        for check in limits.values()
    ]
    assert len(limits) == 2
    click_control(page, "Rules", "tab")
    for metrics in result.validation.trees[:6]:
        expected_rules = [
            (leaf.prediction, str(leaf.training_rows), str(leaf.test_rows)) for leaf in metrics.leaves
        ]
        assert sorted((row[1], row[2], row[5]) for row in get_table_rows(page, "rules")) == sorted(
            expected_rules
        )
        page.get_by_role("grid").press("ArrowDown")


def test_probability_score_shows_auc(open_report, columns):
    result = etree.mine(
        columns, target="y", quality={"class": "bad", "rank_by": "log_loss"}, validation={"holdout": 0.3}
    )
    page, metrics = open_report(result, "#details=Quantifiers"), result.validation.trees[0]
    rows = {row[0]: row[1:3] for row in get_table_rows(page, "The whole tree")}
    assert rows["AUC"] == [f"{result[0].auc:.4f}", f"{metrics.auc:.4f}"]
    assert rows["log loss"] == [f"{result[0].quantifiers['log_loss']:.4f}", f"{metrics.log_loss:.4f}"]
    assert len(get_table_rows(page, "Held-out calibration")) == len(metrics.calibration)
    page.get_by_role("button", name="Training").click()
    expect(page.locator("[aria-sort=ascending]")).to_have_text("Training")
