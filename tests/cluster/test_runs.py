"""Sweeps, folds, conditions and classifying on the workers."""

import io
import os
import threading
import time
from functools import partial

import polars as pl
import pytest

import etree
import quantifiers.registry
from etree.api.classifiers import create_classifier
from etree.cli import main
from etree.results.reading_options import get_reading_options
from etree.utils.monitor import get_monitor
from etree.views.prediction_csv import PredictionCsvWriter, classify_partitions
from tests.cluster.conftest import add_cluster, describe_result, generate_people, write_parts

OVER = {"attributes.age": ["threshold", {"equal_width": 4}], "search.max_depth": [1, 2, 3]}
ATTRIBUTES = ["age", "income", "job", "owner"]


def drop_seconds(rows):
    return [{key: value for key, value in row.items() if key != "seconds"} for row in rows]


@pytest.mark.parametrize("single_file", [True, False])
def test_a_sweep(client, directory, single_file):
    run = partial(
        etree.sweep, generate_people() if single_file else directory, "y", over=OVER, attributes=ATTRIBUTES
    )
    rows = run(search={"cluster": client})
    assert len(rows) == 6 and drop_seconds(rows) == drop_seconds(run())


def test_a_sweep_uses_each_worker_with_one_thread(client):
    def summarize(result):
        time.sleep(0.1)
        return {"process": os.getpid(), "cores": get_monitor().thread_count}

    over = {"search.min_frequency": range(1, 9)}
    rows = etree.sweep(generate_people(300), "y", over=over, search={"cluster": client}, summary=summarize)
    assert {row["process"] for row in rows} == set(client.run(os.getpid).values())
    assert {row["cores"] for row in rows} == {1}


@pytest.mark.parametrize(
    "study", [{"validation": {"folds": 4}}, {"conditions": {"attributes": ["job", "owner"]}}]
)
def test_a_study(client, study):
    task = {"target": "y", "attributes": ["age", "income"], "search": {"max_depth": 2}} | study
    distributed_result, local_result = (
        etree.mine(generate_people(), **add_cluster(client, task)),
        etree.mine(generate_people(), **task),
    )
    assert (distributed_result.validation, distributed_result.conditions) == (
        local_result.validation,
        local_result.conditions,
    )
    assert list(map(describe_result, [distributed_result, *distributed_result.parts])) == list(
        map(describe_result, [local_result, *local_result.parts])
    )


def test_the_users_own_functions_reach_the_workers(client, monkeypatch):
    monkeypatch.setattr("etree.plugins.criteria", {})
    monkeypatch.setattr("quantifiers.registry._registered", dict(quantifiers.registry._registered))

    def get_largest_cell(table):
        return float(table.max())

    def subtract_false_negatives(table):
        return table.a - table.c

    task = {"search": {"criterion": get_largest_cell}, "quality": {"rank_by": subtract_false_negatives}}
    run = partial(
        etree.sweep, generate_people(300), "y", over={"search.max_depth": [1, 2]}, attributes=ATTRIBUTES
    )
    assert drop_seconds(run(**add_cluster(client, task))) == drop_seconds(run(**task))


def test_a_function_that_cannot_be_pickled_is_refused(client):
    lock = threading.Lock()
    with pytest.raises(etree.ETreeError, match="cannot be sent to the workers"):
        over = {"search.max_depth": [1]}
        etree.sweep(
            generate_people(99),
            "y",
            over=over,
            search={"cluster": client},
            summary=lambda _: {"a": lock.locked()},
        )


def test_classifying(client, directory, tmp_path, capsys):
    etree.mine(directory, "y").save(tmp_path / "saved")
    rows = write_parts(generate_people(900, seed=1), tmp_path / "rows", parts=7, suffix="csv")
    unusual_rows = generate_people(50, seed=2).with_columns(name=pl.lit("=1+1"), job=pl.lit("pilot"))
    unusual_rows.select(unusual_rows.columns[::-1]).write_parquet(rows / "odd.parquet")
    assert main(["classify", str(tmp_path / "saved"), str(rows), "--vote", "3", "--probabilities"]) == 0
    local_result = capsys.readouterr()

    classifier = create_classifier(etree.load(tmp_path / "saved").task_result, vote=3)
    options = {"probabilities": True, "disagreement": False, "verbatim": False}
    writer = partial(
        PredictionCsvWriter, classes=classifier.classes, column="predicted", **options, leaf_index=False
    )
    data, output = get_reading_options(classifier.search_result, str(rows)), io.BytesIO()
    lines = classify_partitions(client, classifier, data, writer, output)
    assert output.getvalue().decode() == local_result.out and local_result.out.count("\n") == 951
    assert lines == local_result.err.splitlines()
