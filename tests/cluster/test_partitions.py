"""A table that the workers hold gives the results of a single process."""

import os
import re
from functools import cache

import numpy as np
import polars as pl
import pytest

import etree
from etree.mining.dispatch import open_executor
from etree.mining.distributed.loading import MAX_SHARED_VALUES
from etree.mining.distributed.partition_rows import SharedValues, _recode_to_shared
from etree.mining.pipeline import RunOptions, run_task
from etree.results.analyses import add_overview
from etree.results.serialization.result_file import save_task_result
from etree.tables.loading import convert_frame
from etree.task import make_task
from tests.cli.test_cases import CASES
from tests.cluster.conftest import (
    add_cluster,
    assert_same_as_local,
    describe_result,
    generate_people,
    write_parts,
)
from tests.released_defaults import add_released_settings

TASKS = {
    "defaults": {},
    "weights": {"weights": "share", "quality": {"class_weight": "balanced"}, "search": {"criterion": "gini"}},
    "where": {"where": {"town": ["town 1", "town 2", "town 38", "nowhere"], "age": {"min": 30}}},
    "intervals": {
        "attributes": {
            "age": {"mdl": True},
            "income": {"equal_frequency": 5},
            "town": {"merge": "chi2"},
            "job": {"groups": {"office": ["clerk"]}},
        },
        "search": {"min_leaf": 20, "branching": "level"},
    },
    "pruned": {"search": {"preset": "cart", "max_depth": 6, "prune": "pessimistic"}},
    "first rows": {"reading": {"first_rows": 1500}, "search": {"max_depth": 2}},
    "none sound": {"quality": {"quantifiers": {"f_measure": 0.99}}, "search": {"max_depth": 2}},
}


@pytest.fixture(scope="module")
def partitioned(data_directory, tmp_path_factory):
    @cache
    def divide_file(name):
        path, directory = data_directory / name, tmp_path_factory.mktemp("case") / "parts"
        if path.suffix == ".csv":
            return write_parts(pl.read_csv(path, infer_schema=False), directory, suffix="csv")
        frame = pl.read_parquet(path)
        write_parts(frame[:12_000], directory)
        frame[12_000:].write_parquet(directory / "rest.parquet")
        return directory

    return divide_file


@pytest.mark.skipif(not CASES, reason="needs cases/mining.json beside the folder ETREE_DATA")
@pytest.mark.parametrize("name", CASES or ["none"])
def test_case(name, client, partitioned):
    task, expected = add_released_settings(CASES[name]["task"]), CASES[name]["expect"]
    data = task.pop("data")
    data = data if isinstance(data, dict) else {"path": data}
    result = assert_same_as_local(client, data | {"path": partitioned(data["path"])}, **task)
    assert result.search_result.dataset is None and str(result.sound) == expected["sound"]
    scores = [hypothesis.score for hypothesis in result[: len(expected["scores"])]]
    assert scores == pytest.approx(expected["scores"], abs=1e-9)


@pytest.mark.parametrize("name", TASKS)
def test_features(name, client, directory):
    assert assert_same_as_local(client, directory, target="y", **TASKS[name]).search_result.dataset is None


def test_files_that_differ_in_format_order_and_directory(client, tmp_path, monkeypatch):
    frame = generate_people(900).drop("name")
    for year in (2023, 2024):
        (tmp_path / f"year={year}").mkdir()
    frame[:300].write_parquet(tmp_path / "year=2023" / "a.parquet")
    frame[:0].write_parquet(tmp_path / "year=2023" / "empty.parquet")
    frame[300:600].with_columns(year=2024).select("year", *frame.columns[::-1]).write_csv(
        tmp_path / "year=2024" / "b.csv"
    )
    frame[600:].with_columns(income=None, age=pl.col("age").cast(pl.Float32)).write_parquet(
        tmp_path / "year=2024" / "c.parquet"
    )
    monkeypatch.chdir(tmp_path)
    result = assert_same_as_local(client, ".", target="y", search={"max_depth": 2, "root": "year"})
    assert result[0].attributes[0] == "year"


def test_many_files(client, tmp_path):
    directory = write_parts(generate_people(600), tmp_path / "parts", parts=24)
    assert (
        assert_same_as_local(client, str(directory / "*.parquet"), target="y", search={"max_depth": 2}).rows
        > 500
    )


def test_the_result_explains_saves_and_predicts_without_the_cluster(client, directory, tmp_path):
    etree.mine(directory, "y", search={"cluster": client}).save(tmp_path / "saved")
    loaded, local_result = etree.load(tmp_path / "saved"), etree.mine(directory, "y")
    assert loaded.explain(rank=3) == local_result.explain(rank=3)
    assert (loaded.predict(directory) == local_result.predict(directory)).all()


def test_the_overview_is_computed_while_the_workers_hold_the_rows(client, directory, tmp_path):
    task = make_task({"data": directory, "target": "y", "search": {"max_depth": 2}})
    with open_executor([task], client=client) as executor:
        save_task_result(run_task(task, None, executor, RunOptions(for_saving=True)), tmp_path / "saved")
    loaded, local_result = (
        etree.load(tmp_path / "saved"),
        etree.Result(add_overview(etree.mine(task).task_result)),
    )
    assert re.sub("searched in .*", "", str(loaded)) == re.sub("searched in .*", "", str(local_result))
    assert loaded.explain(root="age") == local_result.explain(root="age")


@pytest.fixture(scope="module")
def high_cardinality_frame():
    rng, rows = np.random.default_rng(1), MAX_SHARED_VALUES + 9_000
    x, z = rng.lognormal(size=rows), rng.random(rows)
    y = (x > 1.3) ^ (z < 0.3) ^ (rng.random(rows) < 0.1)
    return pl.DataFrame({"x": x, "z": z, "y": y, "number": np.arange(rows)}).with_columns(
        name=pl.format("row {}", "number")
    )


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_grid_is_named_and_its_trees_have_true_metrics(client, high_cardinality_frame, tmp_path, suffix):
    directory = write_parts(high_cardinality_frame, tmp_path / "parts", suffix=suffix)
    search = {"max_depth": 2, "forbid": ["number", "name"]}
    result = etree.mine(directory, "y", search=search | {"cluster": client})
    assert sum("a grid of 4,096" in notice for notice in result.notices) == 2
    for hypothesis in result:
        assert (
            hypothesis.errors
            == (
                result.predict(high_cardinality_frame, rank=hypothesis.rank)
                != high_cardinality_frame["y"].to_numpy()
            ).sum()
        )
    assert result[0].score == pytest.approx(etree.mine(directory, "y", search=search)[0].score, abs=1e-3)


def test_cuts_ranges_and_weights_need_no_grid(client, high_cardinality_frame, tmp_path):
    directory = write_parts(high_cardinality_frame, tmp_path / "parts")
    attributes = {"x": {"cuts": [0.5, 1.3]}, "z": {"equal_width": 10}}
    task = {"target": "y", "attributes": attributes, "weights": "number", "where": {"x": {"max": 3}}}
    distributed_result, local_result = (
        etree.mine(directory, **add_cluster(client, task)),
        etree.mine(directory, **task),
    )
    assert describe_result(distributed_result)[0] == describe_result(local_result)[0]
    assert [hypothesis.errors for hypothesis in distributed_result] == [
        hypothesis.errors for hypothesis in local_result
    ]
    assert (
        distributed_result.search_result.attributes[1].encoder.cuts
        == local_result.search_result.attributes[1].encoder.cuts
    )


@pytest.mark.parametrize(
    ("task", "expected_text"),
    [
        ({}, "'name' has over 65,535"),
        ({"search": {"forbid": ["name"]}}, "'number' may be an identifier"),
        ({"attributes": {"x": "binary"}}, "'x' has over 65,535"),
        ({"attributes": ["x"], "where": {"name": "row 7"}}, "picked by `where`"),
    ],
)
def test_what_needs_every_value_is_refused(client, high_cardinality_frame, tmp_path, task, expected_text):
    with pytest.raises(etree.ETreeError, match=expected_text):
        etree.mine(write_parts(high_cardinality_frame, tmp_path / "parts"), "y", **add_cluster(client, task))


@pytest.mark.parametrize(
    ("task", "expected_text"),
    [
        ({"validation": {"folds": 3}}, "`validation` needs all rows"),
        ({"conditions": {"attributes": ["job"]}}, "`conditions` needs all rows"),
        ({"attributes": {"age": {"fuzzy": 3}}}, "fuzzy attribute needs all rows"),
        ({"search": {"preset": "c45", "prune": "reduced_error"}}, "pruning needs all rows"),
        ({"output": {"diverse": 3}}, "output.diverse needs all rows"),
        ({"attributes": ["agee"]}, "Did you mean 'age'"),
        ({"weights": "income"}, "000.parquet: weights: 'income' is missing"),
        ({"where": {"age": {"min": 200}}}, "No row is left"),
    ],
)
def test_refusals(client, directory, task, expected_text):
    with pytest.raises(etree.ETreeError, match=re.escape(expected_text)):
        etree.mine(directory, "y", **add_cluster(client, task))


def test_a_damaged_file_is_named(client, tmp_path):
    directory = write_parts(generate_people(300), tmp_path / "parts")
    os.truncate(directory / "001.parquet", 100)
    with pytest.raises(etree.ETreeError, match=r"Cannot read .*001\.parquet"):
        etree.mine(directory, "y", search={"cluster": client})


def test_a_value_at_a_threshold_joins_the_grid_point_above_it():
    shared_values = SharedValues(convert_frame({"x": [0.1, 0.2]}), {}, 2, "y", None)
    column = convert_frame({"x": [0.149, 0.15]})["x"]
    assert _recode_to_shared(column, shared_values).codes.tolist() == [0, 1]
