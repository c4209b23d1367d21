"""Time limits, memory limits and signals in the phases after the search."""

import itertools
import json
import os
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import etree
from etree.cli import main
from etree.results.hypotheses import RankedHypotheses
from etree.search.grower import GraphGrower
from etree.utils.monitor import RunMonitor, SearchStopped, get_monitor

pytestmark = pytest.mark.usefixtures("released_defaults")

LONG_LISTING = ("output.top=200000", "output.distinct=null", "quality.leaf_penalty=0", "search.max_depth=4")


@pytest.fixture
def run_mine(tmp_path, capsys):
    rng = np.random.default_rng(0)
    np.savetxt(
        tmp_path / "table.csv",
        rng.integers(3, size=(600, 7)),
        "c%d",
        ",",
        header="a,b,c,d,e,f,y",
        comments="",
    )

    def run_mine(*settings):
        arguments = [
            "mine",
            tmp_path / "table.csv",
            "--target",
            "y",
            "--format",
            "json",
            "-o",
            tmp_path / "r.etree",
        ]
        status = main([*map(str, arguments), *(f"--set={setting}" for setting in (*LONG_LISTING, *settings))])
        output = capsys.readouterr()
        return status, json.loads(output.out), output.err, etree.load(tmp_path / "r.etree")

    return run_mine


@pytest.mark.parametrize("limit", ["time_limit=0.3", "memory_limit=20MB"])
def test_a_limit_shortens_the_listing_in_the_output_and_the_file(run_mine, limit):
    _, printed, messages, saved = run_mine(f"search.{limit}")
    assert 0 < len(printed["hypotheses"]) == len(saved) < 200_000
    assert (printed["stopped"], printed["complete"]) == (limit.partition("=")[0], False)
    assert f"only the first {len(saved):,} of" in messages


def test_ctrl_c_while_listing_saves_the_trees_listed_so_far(run_mine, monkeypatch):
    iterate_hypotheses = RankedHypotheses.__iter__

    def iterate_with_interrupt(hypotheses):
        for index, hypothesis in enumerate(iterate_hypotheses(hypotheses)):
            if index == 300:
                signal.raise_signal(signal.SIGINT)
            yield hypothesis

    monkeypatch.setattr(RankedHypotheses, "__iter__", iterate_with_interrupt)
    status, printed, _, saved = run_mine("output.top=5000")
    assert (status, saved.stopped, len(saved), len(printed["hypotheses"])) == (130, "interrupt", 512, 512)


def test_predicting_needs_no_matrix_of_rows_and_classes():
    row_count, class_count = 200_000, 250
    values = np.arange(4 * class_count) % class_count
    search = {"max_depth": 1, "min_frequency": 1}
    result = etree.mine({"x": values, "y": values}, "y", attributes={"x": "each"}, search=search)
    new_values = np.arange(row_count) % class_count
    tracemalloc.start()
    try:
        predictions = result.predict({"x": new_values})
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (predictions == new_values).all()
    assert peak_bytes < 8 * row_count * class_count * 0.6


def test_sigterm_during_a_write_leaves_only_the_earlier_file(tmp_path):
    script = (
        "import signal, sys; from etree.utils.files import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file: file.write(b'new'); signal.raise_signal(signal.SIGTERM)"
    )
    (tmp_path / "result").write_text("old")
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "result"]).returncode == -signal.SIGTERM
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_child_monitor_has_its_parents_deadline_and_memory():
    parent = RunMonitor(time_limit=0, memory_limit=100)
    child = parent.create_child(time_limit=60)
    parent.reserve_memory("graph", 70)
    for exceed_limit, reason in (
        (lambda: child.check("nodes", 0), "time_limit"),
        (lambda: child.reserve_memory("profiles", 31), "memory_limit"),
        (lambda: child.create_child(max_steps=5).spend(6), "work_budget"),
    ):
        with pytest.raises(SearchStopped, match=reason):
            exceed_limit()
    child.start_grace_period(60)
    assert (child.stop_reason, parent.stop_reason) == (None, "time_limit")
    with parent.activate():
        assert get_monitor().create_search_monitor(None, None).available_memory == 100


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux applies RLIMIT_DATA to mapped memory")
@pytest.mark.parametrize("memory_limit", ["none", "4GB"])
def test_a_data_segment_limit_gives_the_best_trees_so_far(data_directory, memory_limit):
    settings = [
        "search.max_depth=none",
        "search.n_best=all",
        "search.threads=2",
        f"search.memory_limit={memory_limit}",
    ]
    command = [sys.executable, "-m", "etree", "mine", data_directory / "classic/credit-g.arff"]
    command += ["--target=class", "--format=json", *(f"--set={setting}" for setting in settings)]
    process = subprocess.run(
        ["sh", "-c", 'ulimit -d 1000000 && exec "$@"', "sh", *command],
        capture_output=True,
        text=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each BLAS thread reserves part of the limit
    )
    assert process.returncode == 0, process.stderr
    output = json.loads(process.stdout)
    assert (output["stopped"], output["complete"]) == ("memory_limit", False)
    assert output["hypotheses"][0]["quantifiers"]["f_measure"] > 0.7  # the share of the majority class


@pytest.mark.parametrize("failing_call", [3, 5])
def test_a_memory_error_gives_the_best_trees_so_far(failing_call, monkeypatch):
    expand, calls = GraphGrower._run_expansions, itertools.count(1)

    def expand_until_memory_ends(*arguments, **keywords):
        if next(calls) >= failing_call:
            raise MemoryError
        return expand(*arguments, **keywords)

    monkeypatch.setattr(GraphGrower, "_run_expansions", expand_until_memory_ends)
    columns = dict(zip("abcdefy", np.random.default_rng(0).integers(3, size=(7, 600)), strict=True))
    result = etree.mine(
        columns, "y", search={"n_best": "all", "max_depth": "none"}, quality={"leaf_penalty": 0}
    )
    assert (result.stopped, result.complete, len(result) > 0) == ("memory_limit", False, True)
