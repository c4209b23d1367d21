import os
import re
import sys
import time
from functools import partial
from pathlib import Path

import pytest

from experiments.benchmarks import rivals
from experiments.benchmarks.__main__ import SECTIONS, main
from experiments.benchmarks.runner import BenchmarkError, Measurement, Runner, check_equal
from experiments.benchmarks.worker import Job
from experiments.benchmarks.workloads import Workload

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read memory use from /proc")


@pytest.fixture
def runner():
    with Runner(re.compile(""), "no-such-revision", Path(sys.executable), 0.2, 0) as runner:
        yield runner


def test_every_section_loads_and_honours_the_filter(capsys):
    assert main(["--only", "^no case$"]) == 0
    output = capsys.readouterr().out
    assert output.count("## ") == len(SECTIONS) and "|" not in output


def test_a_job_runs_in_a_worker_process(runner):
    measurement = Workload("wine", {"search.max_depth": 1}).measure(runner)
    assert (measurement.answer["rows"], measurement.answer["trees"]) == (178, 3)


def test_a_slow_rival_is_stopped(runner):
    assert runner.measure_rival(partial(Job, os.getpid, partial(time.sleep, 60))) is None
    assert runner.format_rival(Measurement(0.01, 0, None), None) == ("over 200 ms", "over 20.0")


def test_unequal_answers_fail_one_case_only(runner, capsys):
    runner.print_table(["case"], {"a": 1, "b": 2}, lambda _, answer: [check_equal("the answer", answer, 2)])
    assert runner.failures == ["a"] and "| b |" in capsys.readouterr().out


def test_an_unknown_baseline_is_named(runner):
    with pytest.raises(BenchmarkError, match="--baseline no-such-revision"):
        _ = runner.baseline_root


@pytest.mark.usefixtures("data_directory")
def test_the_recursive_count_matches_the_engine(runner):
    problem = rivals.Problem("near-best", "compas", 3)
    assert rivals.count_by_recursion(problem, False) == problem.measure_etree(runner).answer == 35_936
