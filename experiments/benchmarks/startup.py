"""The whole `etree` command on a small table: with an empty kernel cache, and with a filled one."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from experiments.benchmarks.runner import (
    PROJECT_ROOT,
    BenchmarkError,
    Measurement,
    Runner,
    format_duration,
    format_ratio,
    get_environment,
)
from experiments.benchmarks.worker import time_call

_REPEATS = 7
_MINE = "-m etree mine tasks/wine.yaml"
_WITH_SETTINGS = {
    "thresholds": "",
    "an optimal tree": "search.n_best=all output.count=none output.top=1",
    "a near-best set": "search.n_best=all quality.within=5% output.count=sound",
    "one class": "quality.class=cultivar_1 quality.rank_by=fisher",
    "macro F": "quality.average=macro",
    "weights": "quality.class_weight=balanced",
    "siblings": "search.branching=siblings",
    "fuzzy sets": "attributes.alcohol.fuzzy=3",
    "CART": "search.preset=cart",
    "validation": "validation.folds=3",
}
# In this order, each command compiles only what the earlier ones did not.
_COMMANDS = [
    *(
        _MINE + "".join(f" --set {setting}" for setting in settings.split())
        for settings in _WITH_SETTINGS.values()
    ),
    _MINE + " --summary -o {}/result.etree",
    "-m etree report {}/result.etree -o {}/report.html",
    "-m etree estimate tasks/wine.yaml",
]
_COMMANDS_SINCE_0_2 = [
    f"{_MINE} --set search.thresholds=all --set search.max_depth=2",
    f"{_MINE} --set quality.rank_by=log_loss",
    "-m etree query {}/result.etree --set search.max_leaves=4",
]


def run_section(runner: Runner) -> None:
    header = "command", "first run", "later runs", "importing numba and polars", "ratio"
    runner.print_table(header, {"startup, wine": None}, _measure_startup)


def compare_compilation(runner: Runner) -> None:
    """Print the time that an empty kernel cache adds to the first run, and to all kinds of work together."""

    def measure_revision(runner: Runner, is_baseline: bool) -> tuple[object, ...]:
        root = runner.baseline_root if is_baseline else PROJECT_ROOT
        commands = _COMMANDS + _COMMANDS_SINCE_0_2 * bool(list(root.glob("etree/cli/query.py")))
        with tempfile.TemporaryDirectory(dir=runner.directory) as directory:
            delays = [
                _time_python(root, command, directory) - _time_python(root, command, directory)
                for command in commands
            ]
        return format_duration(delays[0]), format_duration(sum(delays)), sum(delay > 1 for delay in delays)

    cases = {"compilation, now": False, "compilation, baseline": True}
    runner.print_table(
        ("revision", "first run", "all kinds of work", "delays over 1 s"), cases, measure_revision
    )


def measure_warm_start(runner: Runner, root: Path = PROJECT_ROOT) -> Measurement:
    """Measure `etree mine tasks/wine.yaml` with the usual kernel cache. Memory is not measured."""
    return Measurement(min(_time_python(root, _MINE) for _ in range(_REPEATS)), 0, None)


def _measure_startup(runner: Runner, _: None) -> tuple[str, ...]:
    with tempfile.TemporaryDirectory(dir=runner.directory) as directory:
        cold_seconds = _time_python(PROJECT_ROOT, _MINE, directory)
    warm_seconds = measure_warm_start(runner).seconds
    import_seconds = min(_time_python(PROJECT_ROOT, "-c import\tnumba,polars") for _ in range(_REPEATS))
    return *map(format_duration, (cold_seconds, warm_seconds, import_seconds)), format_ratio(
        warm_seconds, import_seconds
    )


def _time_python(root: Path, arguments: str, directory: str | None = None) -> float:
    """Return the seconds of a Python process. `directory` holds its kernel cache, and replaces `{}`."""
    command = [sys.executable, *(word.replace("{}", str(directory)) for word in arguments.split(" "))]
    variables = {"NUMBA_CACHE_DIR": directory, "NUMBA_CACHE_LOCATOR_CLASSES": ""} if directory else {}
    run = partial(
        subprocess.run, command, cwd=root, env=get_environment(variables), capture_output=True, text=True
    )
    seconds, process = time_call(run)
    if process.returncode:
        raise BenchmarkError(f"python {arguments}: {process.stderr.strip().splitlines()[-1]}")
    return seconds
