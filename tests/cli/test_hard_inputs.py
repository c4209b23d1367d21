"""Inputs of the kinds that break other tree tools."""

import csv
import io
import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import etree as api
from tests.cli.conftest import COMMAND, EXACT, TASKS, run_in_subprocess

pytestmark = pytest.mark.usefixtures("released_defaults")

TIES = ["0,0,A", "0,0,A", "1,1,B", "1,1,B"]
HUGE = ("search.n_best=all", "search.max_depth=8")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def generate_binary_table():
    bits = np.random.default_rng(0).integers(0, 2, (2000, 41))
    return [
        ",".join([*(f"b{index}" for index in range(40)), "y"]),
        *(",".join(map(str, row)) for row in bits),
    ]


@pytest.mark.parametrize(("rows", "threads"), [(TIES, 1), (TIES[::-1], 2)])
def test_a_tie_goes_to_the_first_column(mine, rows, threads):
    listed = mine(["p,q,y", *rows], f"search.threads={threads}").json["hypotheses"]
    assert [item["attributes"] for item in listed] == [["p"], ["q"]]


def test_zero_gain(mine):
    listed = mine(["a,b,y", "0,0,N", "0,1,Y", "1,0,Y", "1,1,N"], "search.max_depth=2").json["hypotheses"]
    assert [item["leaves"] for item in listed if not item["errors"]] == [4, 4]


def test_no_overflow(write):
    rows = ["a,Y"] * 60000 + ["a,N"] * 40000 + ["b,Y"] * 40000 + ["b,N"] * 60000
    assert api.mine(write("\n".join(["x,y", *rows])), "y")[0].tree.root.value == 8000


def test_constant_and_empty_columns_never_split(mine):
    result = mine(["k,e,m,y", *["5,,7,A"] * 3, *["5,,,B"] * 2]).json
    assert [(item["attributes"], item["errors"]) for item in result["hypotheses"]] == [(["m"], 0)]


def test_one_class(mine):
    command_result = mine(["x,y", "1,ok", "2,ok"], output_format="table")
    assert command_result.status == 0 and "Every row has the class 'ok'" in command_result.prose


def test_a_huge_space_is_counted(mine):
    rows = [",".join(map(str, (*bits, sum(bits) % 2))) for bits in itertools.product((0, 1), repeat=10)]
    settings = ("search.n_best=all", "search.max_depth=4", "output.reduce=none", "output.top=1000")
    result = mine(["a,b,c,d,e,f,g,h,i,j,y", *rows], *settings).json
    assert (result["trees"], len(result["hypotheses"])) == ("56098964644840", 1000)


def test_the_time_limit_holds(mine):
    mine(["p,q,y", *TIES])  # compiles
    command_result = mine(generate_binary_table(), *HUGE, "search.time_limit=0.5")
    assert (
        not command_result.json["complete"]
        and command_result.json["hypotheses"]
        and command_result.json["seconds"] < 2.5
    )
    assert "search.time_limit" in command_result.err


@posix
def test_ctrl_c_keeps_the_best_so_far(write, tmp_path):
    table, saved = write("\n".join(generate_binary_table())), tmp_path / "result"
    command = [
        *COMMAND,
        "mine",
        table,
        "--target",
        "y",
        *EXACT,
        "--set",
        HUGE[0],
        "--set",
        HUGE[1],
        "-o",
        saved,
    ]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        assert any("Ctrl-C keeps" in line for line in process.stderr)  # progress is shown
        process.send_signal(signal.SIGINT)
        sent = time.perf_counter()
        out, err = process.communicate(timeout=90)
    assert time.perf_counter() - sent < 5 or "Compiling" in err
    assert process.returncode == 130 and "was interrupted" in out and "Traceback" not in err
    assert len(api.load(saved)) and {path.name for path in tmp_path.iterdir()} == {"table.csv", "result"}


def test_ctrl_c_while_reading_is_quiet(etree, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("etree.mining.single_search.read_table", raise_interrupt)
    assert etree("mine", TASKS / "wine.yaml") == (130, "", "")


@posix
def test_a_closed_pipe_is_no_error():
    command = [*COMMAND, "mine", TASKS / "wine.yaml", "--set", "output.top=all", "--format", "csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"rank,")
        process.stdout.close()
        assert b"Error" not in process.stderr.read() and process.wait() == 0


def test_markup_is_shown_as_typed(mine):
    rows = [
        '"R&D ""tier""",y',
        "<low,</script>",
        "{x|y},it's",
        "end\\,</script>",
        "=1+1,it's",
        "[b]\x1b[2J,it's",
    ]
    out = mine(rows, output_format="table").out
    for text in ('R&D "tier" = <low → </script>', "{x|y} → it's", "end\\ →", "= =1+1", "[b]\\x1b[2J"):
        assert text in out
    assert "\x1b" not in out


def test_a_formula_stays_text_in_csv(mine):
    out = mine(["=1+1,y", "a,A", "b,B"], "quality.leaf_penalty=1", output_format="csv").out
    (row,) = csv.DictReader(io.StringIO(out))
    assert (row["attributes"], row["score"]) == ("'=1+1", "-1.0")


def test_other_scripts_survive_an_ascii_locale(write):
    table = write("\ufeffpříjem,地区,třída\n1,北,ano\n2,南,ne\n", "údaje.csv")
    ascii_only = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    out = run_in_subprocess("mine", table, "--target", "třída", **ascii_only).out
    assert all(name in out for name in ("údaje.csv", "příjem", "地区", "třída"))


def test_kernels_run_without_a_cache_directory(write):
    """`__pycache__` beside the source is a file, and so is every other cache directory."""
    blocked = write("", "__pycache__")
    source = "from etree.utils.jit import kernel\nprint(kernel(lambda number: number + 1)(1))\n"
    cache_variables = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    cache_variables["NUMBA_CACHE_LOCATOR_CLASSES"] = ""
    process = subprocess.run(
        [sys.executable, write(source, "run.py")], capture_output=True, env=os.environ | cache_variables
    )
    assert process.stdout.strip() == b"2", process.stderr


def test_help_imports_nothing_heavy():
    source = "import sys, etree.cli; etree.cli.main(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True).stdout.split()
    assert "etree.cli.mine" in loaded and not {"numpy", "numba", "pydantic", "polars"} & set(loaded)
