import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from etree.cli import main

EXACT = ("--set", "search.min_frequency=1", "--set", "quality.leaf_penalty=0")
COMMAND = (sys.executable, "-m", "etree")
TASKS = Path(__file__).parents[2] / "tasks"


class CommandResult(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def prose(self):
        return " ".join(self.out.split())


@pytest.fixture
def etree(capsys):
    def run(*arguments):
        return CommandResult(main(list(map(str, arguments))), *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def mine(etree, write):
    """Mines rows whose class is `y`, without a frequency limit or a leaf penalty."""

    def mine(rows, *settings, output_format="json"):
        set_arguments = [word for setting in settings for word in ("--set", setting)]
        return etree(
            "mine",
            write("\n".join(rows) + "\n"),
            "--target",
            "y",
            *EXACT,
            *set_arguments,
            "--format",
            output_format,
        )

    return mine


def run_in_subprocess(*arguments, **environment):
    process = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, env=os.environ | environment
    )
    return CommandResult(process.returncode, process.stdout.decode(), process.stderr.decode())
