import csv
import io

import pytest

from etree.mining import sweep as sweeping
from tests.cli.conftest import TASKS

WINE = ("mine", TASKS / "wine.yaml")
GRID = (*WINE, "--sweep", "search.n_best=1,3", "--sweep", "search.max_depth=1,3")


def record_calls(monkeypatch, name, before=lambda calls: None):
    calls, function = [], getattr(sweeping, name)

    def wrapper(*arguments, **keywords):
        before(calls)
        calls.append(arguments)
        return function(*arguments, **keywords)

    monkeypatch.setattr(sweeping, name, wrapper)
    return calls


@pytest.mark.parametrize(
    "sweep",
    [
        "search.n_best=1,all",
        "quality.class=cultivar_1,cultivar_3",
        "quality.class_weight=balanced,{cultivar_1: 9}",
        "attributes=[flavanoids, proline],[alcohol, hue, proline]",
        "data.first_rows=100,178",
        "validation.seed=1,2",
    ],
)
def test_each_row_is_that_of_a_run_of_its_own(etree, sweep):
    key, values = sweep.split("=")
    task = (*WINE, "--set", "search.max_depth=2", "--set", "quality.quantifiers={}", "--format", "json")
    task += ("--set", "validation.holdout=0.3") * key.startswith("validation")
    rows = etree(*task, "--sweep", sweep).json
    for row, value in zip(rows, values.replace(", ", "~").split(","), strict=True):
        single_run = etree(*task, "--set", f"{key}={value.replace('~', ', ')}").json
        assert (row["trees"], row["sound"]) == (single_run["trees"], single_run["sound"])
        assert row["score"] == single_run["hypotheses"][0]["score"]


def test_the_data_is_read_and_encoded_once(etree, monkeypatch):
    reads, encodings = record_calls(monkeypatch, "read_table"), record_calls(monkeypatch, "prepare_dataset")
    rows = list(csv.DictReader(io.StringIO(etree(*GRID, "--format", "csv").out)))
    assert [row["search.n_best"] + row["search.max_depth"] for row in rows] == ["11", "13", "31", "33"]
    assert len(reads) == len(encodings) == 1


def test_the_table_has_a_line_for_each_setting(etree):
    header, first, *rest = etree(*GRID).out.split("\n\n")[0].splitlines()
    assert header.split()[:5] == ["search.n_best", "search.max_depth", "trees", "verifications", "sound"]
    assert first.split()[:6] == ["1", "1", "1", "2", "0", "-"] and len(rest) == 3


def test_ctrl_c_keeps_the_finished_rows(etree, monkeypatch):
    def interrupt(calls):
        if len(calls) == 2:
            raise KeyboardInterrupt

    record_calls(monkeypatch, "run_task", interrupt)
    command_result = etree(*GRID, "--format", "csv")
    assert (command_result.status, len(command_result.out.splitlines())) == (
        130,
        3,
    ) and "2 of 4" in command_result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--sweep", "search.n_best"), "KEY=VALUES"),
        (("--sweep", "search.n_best=1,many"), "'many'"),
        (("--sweep", "search.n_bets=1"), "n_best"),
        (("--sweep", "search.n_best=1", "--sweep", "search.n_best=2"), "twice"),
        (("--sweep", "search.n_best=1", "-o", "result"), "--sweep"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_search(etree, arguments, message):
    command_result = etree(*WINE, *arguments)
    assert (command_result.status, command_result.out) == (2, "") and message in command_result.err


def test_sweeping_one_attribute_keeps_the_other_columns(etree, write):
    table = write("a,b,y\n0,0,L\n0,1,R\n")
    sweep = ("mine", table, "--target", "y", "--sweep", "attributes.a=each,threshold")
    assert etree(*sweep).out.count("1.0000") == 2
    assert etree(*sweep, "--set", "attributes=[a, b]")[::2] == (0, "")
