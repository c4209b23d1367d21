"""The command against the results of an independent implementation."""

import json

import pytest

from tests.cases import load_cases, locate_table
from tests.cli.conftest import run_in_subprocess
from tests.released_defaults import RELEASED_SETTINGS

RELEASED_CASES = load_cases("mining")  # written for the defaults of 0.1.0
CASES = RELEASED_CASES | load_cases("labels", "scores", "splits")


def list_upgrade_arguments(task):
    """Return `--set` arguments that restore the defaults of 0.1.0 for the keys that `task` leaves unset."""
    task_keys = {f"{name}.{key}" for name in ("search", "quality", "output") for key in task[name]}
    return [f"--set={key}={value}" for key, value in RELEASED_SETTINGS.items() if key not in task_keys]


def assert_case_result(run_command, name, request, write):
    task, expected = locate_table(CASES[name]["task"], request), CASES[name]["expect"]
    arguments = list_upgrade_arguments(task) if name in RELEASED_CASES else []
    result = run_command("mine", write(json.dumps(task), "task.json"), "--format", "json", *arguments).json
    assert result["complete"] and result["counts_exact"]
    count_keys = expected.keys() - {"scores", "leaves"}
    assert {key: result[key] for key in count_keys} == {key: expected[key] for key in count_keys}
    scores, leaf_counts = ([tree[key] for tree in result["hypotheses"]] for key in ("score", "leaves"))
    assert scores[: len(expected["scores"])] == pytest.approx(expected["scores"], abs=1e-9)
    assert leaf_counts[: len(expected["leaves"])] == expected["leaves"]
    assert len(scores) == min(int(expected["sound"]), task["output"]["top"])


@pytest.mark.parametrize("name", CASES)
def test_case(name, etree, request, write):
    assert_case_result(etree, name, request, write)


def test_case_in_a_new_process(request, write):
    assert_case_result(run_in_subprocess, "weather-reduced", request, write)
