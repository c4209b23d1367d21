"""The expected values come from an independent, plain implementation of the same definitions."""

from dataclasses import replace
from pathlib import Path

import pytest

import etree
from experiments.published.held_out import compute_accuracy_curves
from experiments.published.markdown import format_held_out_table, format_reproduced_table
from experiments.published.reproduce import compute_best_accuracies, reproduce_table
from experiments.published.scoring import count_step_orders
from experiments.published.slides import BARBORA, EXPERIMENTS, FOREST_FULL, FOREST_SAMPLE, TASK_DIRECTORY

REFERENCE = {  # verifications, hypotheses, best F of 2007, best accuracy
    BARBORA: [
        (5, 1, 0.7595, 0.6931),
        (17, 7, 0.8815, 0.7881),
        (193, 30, 0.8851, 0.7939),
        (7910, 245, 0.9008, 0.8194),
    ],
    FOREST_SAMPLE: [
        (2, 1, 0.5068, 0.5526),
        (3, 1, 0.7124, 0.5533),
        (10, 8, 0.7189, 0.5612),
        (59, 22, 0.7252, 0.5689),
        (4, 1, 0.5068, 0.5526),
        (21, 5, 0.7224, 0.5654),
        (273, 77, 0.7427, 0.5907),
        (6673, 78, 0.7505, 0.6007),
        (6, 1, 0.5068, 0.5526),
        (31, 7, 0.7295, 0.5742),
        (551, 29, 0.7427, 0.5907),
        (17381, 158, 0.7505, 0.6007),
    ],
    FOREST_FULL: [(12, None, 0.3854, 0.6716), (333, None, 0.5188, 0.6770)],
}
PAGE = Path(__file__).parents[2] / "docs" / "experiments.md"


@pytest.mark.usefixtures("data_directory")
@pytest.mark.parametrize("experiment", EXPERIMENTS, ids=lambda experiment: experiment.task.stem)
def test_reference_metrics_are_reproduced_and_documented(experiment):
    rows = reproduce_table(experiment)
    actual = [
        (row.verifications, row.hypotheses, round(row.best_f_2007, 4), round(row.best_accuracy, 4))
        for row in rows
    ]
    assert actual == REFERENCE[experiment]
    assert format_reproduced_table(rows) in PAGE.read_text(encoding="utf-8")


@pytest.mark.usefixtures("data_directory")
def test_three_candidates_give_fewer_verifications_than_published():
    rows = compute_best_accuracies(FOREST_SAMPLE, [(3, steps) for steps in (1, 2, 3, 4)])
    assert [row["verifications"] for row in rows] == [4, 13, 142, 2695]


@pytest.mark.usefixtures("data_directory")
@pytest.mark.parametrize(
    ("name", "accuracy"),
    [
        ("barbora", 0.8194),
        ("barbora-node", 0.8690),
        ("forest-sample", 0.6007),
        ("forest-sample-node", 0.6207),
        ("forest-full", 0.6770),
        ("forest-full-node", 0.6859),
    ],
)
def test_each_task_lists_trees(name, accuracy):
    result = etree.mine(TASK_DIRECTORY / f"{name}.yaml")
    assert result.complete and result.counts_exact and round(result[0].score, 4) == accuracy


@pytest.mark.usefixtures("data_directory")
def test_barbora_is_held_out_by_client():
    by_client, by_row = (
        compute_accuracy_curves(BARBORA),
        compute_accuracy_curves(replace(BARBORA, group=None)),
    )
    assert by_client.training[-1].round(4).tolist() == [row[-1] for row in REFERENCE[BARBORA]]
    assert by_row.held_out[-1, -1] > by_client.held_out[-1, -1] + 0.1
    printed = format_held_out_table({BARBORA: by_client}).splitlines()[-1]
    assert printed.replace(" ", "") in PAGE.read_text(encoding="utf-8").replace(" ", "")


def test_the_orders_of_all_trees_add_up_to_the_verifications():
    search = {"branching": "siblings", "max_depth": 5, "n_best": 2}
    result = etree.mine({"dataset": "wine"}, "class", search=search)
    assert 1 + sum(map(count_step_orders, result.walk())) == result.verifications > result.trees + 1
