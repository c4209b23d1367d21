"""Runs jobs on this checkout, on a baseline revision or in the rivals' environment, and prints the tables."""

import io
import os
import pickle
import re
import signal
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from etree import ETreeError
from experiments.benchmarks.etree_jobs import COMPILED_EXIT_STATUS, exit_if_compiled
from experiments.benchmarks.worker import Job

PROJECT_ROOT = Path(__file__).parents[2]
CORE_COUNT = os.process_cpu_count() or 1
_COMPILATION_SECONDS = 60  # Added to the timeout of ETree's runs.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")


class BenchmarkError(Exception):
    """A case failed, or its answers differ."""


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    answer: Any


@dataclass
class Runner:
    """The options of one benchmark run, and the names of its failed cases."""

    only: re.Pattern[str]
    baseline: str
    rivals_python: Path
    timeout: float
    repeat_seconds: float
    failures: list[str] = field(default_factory=list)

    def __enter__(self) -> Self:
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="etree-benchmarks-")
        self.directory = Path(self._temporary_directory.name)
        return self

    def __exit__(self, *_: object) -> None:
        self._temporary_directory.cleanup()

    @cached_property
    def baseline_root(self) -> Path:
        """The directory with the files of the baseline revision."""
        command = [
            "git",
            "archive",
            "--end-of-options",
            self.baseline,
            "etree",
            "quantifiers",
            "tasks",
            "pyproject.toml",
        ]
        process = subprocess.run(command, cwd=PROJECT_ROOT, capture_output=True)
        if process.returncode:
            raise BenchmarkError(f"--baseline {self.baseline}: {process.stderr.decode().strip()}")
        with tarfile.open(fileobj=io.BytesIO(process.stdout)) as archive:
            archive.extractall(self.directory / "baseline")
        return self.directory / "baseline"

    def measure_etree(self, prepare_job: Callable[[], Job], root: Path = PROJECT_ROOT) -> Measurement:
        """Measure a job with the `etree` package in `root`. A process that had to compile does not count."""
        timeout = self.timeout + _COMPILATION_SECONDS
        for _ in range(3):
            status, measurement = self._run_worker(
                sys.executable, root, partial(exit_if_compiled, prepare_job), timeout
            )
            if measurement:
                return measurement
            if status != COMPILED_EXIT_STATUS:
                raise BenchmarkError(f"ETree did not finish in {timeout:g} s")
        raise BenchmarkError("ETree compiles in every process: its kernel cache does not work")

    def measure_rival(self, prepare_job: Callable[[], Job]) -> Measurement | None:
        """Measure a job in the rivals' environment on one thread, or return None after `timeout` seconds."""
        if not self.rivals_python.exists():
            raise BenchmarkError(
                f"--rivals-python {self.rivals_python} does not exist. See docs/benchmarks.md"
            )
        interpreter, variables = str(self.rivals_python.absolute()), dict.fromkeys(_THREAD_VARIABLES, "1")
        return self._run_worker(interpreter, PROJECT_ROOT, prepare_job, self.timeout, variables)[1]

    def print_table[Case](
        self,
        header: Iterable[str],
        cases: Mapping[str, Case],
        measure_case: Callable[[Self, Case], Iterable[Any]],
    ) -> None:
        """Print a row for each case whose name matches `only`: the name, then the cells of `measure_case`."""
        names = list(filter(self.only.search, cases))
        if names:
            print_header(*header)
        for name in names:
            try:
                print_row(name, *measure_case(self, cases[name]))
            except (BenchmarkError, ETreeError) as error:
                self.failures.append(name)
                print_row(name, f"FAILED: {error}")

    def format_rival(self, etree: Measurement, rival: Measurement | None) -> tuple[str, str]:
        """Return the rival's time and its ratio to ETree's, which are lower bounds after a timeout."""
        prefix, seconds = ("", rival.seconds) if rival else ("over ", self.timeout)
        return prefix + format_duration(seconds), prefix + format_ratio(seconds, etree.seconds)

    def _run_worker(
        self,
        interpreter: str,
        root: Path,
        prepare_job: Callable[[], Job],
        timeout: float,
        variables: Any = (),
    ) -> tuple[int, Measurement | None]:
        result_path = self.directory / "measurement.pickle"
        process = subprocess.run(
            [interpreter, "-m", "experiments.benchmarks.worker", result_path],
            input=pickle.dumps((prepare_job, timeout, self.repeat_seconds)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=root,  # `python -m` looks for packages here first.
            env=get_environment(dict(variables)),
        )
        if process.returncode in (-signal.SIGALRM, COMPILED_EXIT_STATUS):
            return process.returncode, None
        if process.returncode:
            lines = process.stderr.decode(errors="replace").strip().splitlines()
            raise BenchmarkError(lines[-1] if lines else f"exit status {process.returncode}")
        return 0, Measurement(*pickle.loads(result_path.read_bytes()))


def get_environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Return this process's environment with `variables`, for a child in another working directory."""
    search_path = os.pathsep.join(filter(None, [str(PROJECT_ROOT), os.environ.get("PYTHONPATH")]))
    data_directory = str(Path(os.environ.get("ETREE_DATA", ".")).absolute())
    return os.environ | {"PYTHONPATH": search_path, "ETREE_DATA": data_directory} | dict(variables)


def check_equal(description: str, *answers: Any) -> None:
    """Raise BenchmarkError unless all `answers` are equal."""
    if any(answer != answers[0] for answer in answers):
        raise BenchmarkError(f"{description} differs: {' against '.join(map(str, answers))}")


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_row(*cells: Any) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{2 if seconds < 10 else 1}f} s"


def format_ratio(numerator: float, denominator: float) -> str:
    ratio = numerator / denominator
    return f"{ratio:,.{2 if ratio < 3 else 1}f}"
