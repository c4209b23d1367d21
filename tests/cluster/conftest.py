import numpy as np
import polars as pl
import pytest

import etree
from etree.mining.distributed.connection import start_local_client
from etree.preprocessing.row_filter import format_row_filters


@pytest.fixture(scope="session")
def client():
    """Two worker processes on loopback, started as `search.cluster: local` starts them."""
    with start_local_client(2) as started:
        yield started


def write_parts(frame, directory, parts=3, suffix="parquet"):
    directory.mkdir()
    size = -(-len(frame) // parts)
    for number, part in enumerate(frame.iter_slices(size)):
        getattr(part, f"write_{suffix}")(directory / f"{number:03}.{suffix}")
    return directory


def generate_people(rows=3000, seed=0):
    """Sorted by town, so that every part lacks some values."""
    rng = np.random.default_rng(seed)
    age, town = rng.integers(18, 90, rows), np.sort(rng.integers(0, 40, rows))
    income, job = rng.normal(30, 9, rows).round(1), rng.choice(["clerk", "Clerk", "cook", "?"], rows)
    risk = (age < 35) + (income < 27) * 1.0 + (job == "cook") + (town % 3 == 0) + rng.normal(0, 0.6, rows)
    label = np.where(town == 39, "rare", np.where(risk > 1.4, "bad", "good"))
    return pl.DataFrame(
        {
            "name": [f"person {row}" for row in range(rows)],
            "age": age,
            "income": pl.Series(np.where(rng.random(rows) < 0.05, np.nan, income)).fill_nan(None),
            "job": job,
            "town": [f"town {number}" for number in town],
            "since": np.datetime64("2020-01-01") + rng.integers(0, 300, rows),
            "owner": rng.random(rows) < 0.5,
            "share": rng.integers(0, 30, rows) / 7,
            "y": np.where(rng.random(rows) < 0.01, "?", label),
        }
    )


@pytest.fixture(scope="session")
def directory(tmp_path_factory):
    return write_parts(generate_people(), tmp_path_factory.mktemp("people") / "parts")


def add_cluster(cluster, task):
    return task | {"search": task.get("search", {}) | {"cluster": cluster}}


def describe_result(result):
    field_names = (
        "rows",
        "trees",
        "verifications",
        "sound",
        "complete",
        "counts_exact",
        "left_out",
        "notices",
    )
    tree_texts = [
        (hypothesis.score, hypothesis.quantifiers, result.export(rank=hypothesis.rank))
        for hypothesis in result
    ]
    return (
        {name: getattr(result, name) for name in (*field_names, "why_empty")},
        tree_texts,
        format_row_filters(result.search_result.row_filters),
    )


def assert_same_as_local(client, data, **task):
    """The result from the cluster, once it is found equal to the one from this process."""
    distributed_result = etree.mine(data, **add_cluster(client, task))
    assert describe_result(distributed_result) == describe_result(etree.mine(data, **task))
    return distributed_result
