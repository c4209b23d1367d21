from pathlib import Path

import pytest

from etree.mining.pipeline import run_task
from etree.task import load_task

EXAMPLES = sorted((Path(__file__).parents[2] / "tasks" / "examples").glob("*.yaml"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_finds_trees_without_complaint(path, request):
    task = load_task(path)
    if task.data.dataset in ("barbora", "covertype"):
        request.getfixturevalue("data_directory")
    task_result = run_task(task)
    assert task_result.search_result.hypotheses
    assert task_result.search_result.complete
    assert task_result.search_result.notices == ()
    assert (task_result.validation is None) == (task.validation is None)
    assert bool(task_result.parts) == (task.conditions is not None)
