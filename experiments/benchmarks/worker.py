"""Times one job in a process of its own: python -m experiments.benchmarks.worker RESULT_PATH < pickled job.

The rivals' Python 3.12 runs this module too, so it uses no later syntax and does not import etree.
"""

import gc
import pickle
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

MAX_REPEATS = 100


class Job(NamedTuple):
    """What a `prepare_*` function returns. Only `run` is timed."""

    warm_up: Callable[[], Any]
    run: Callable[[], Any]
    get_answer: Callable[[Any], Any] = lambda result: None


def get_process_megabytes(field: str) -> float:
    """Return a memory field of /proc/self/status in MiB: VmRSS is the current size, and VmHWM the peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def time_call(function: Callable[[], Any]) -> tuple[float, Any]:
    """Return the wall-clock seconds of one call, and its result."""
    start = time.perf_counter()
    result = function()
    return time.perf_counter() - start, result


def measure_job(job: Job, timeout: float, repeat_seconds: float) -> tuple[float, float, Any]:
    """Return the best time, the first run's peak MiB above the warmed-up process, and the answer."""
    job.warm_up()
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
    initial_megabytes = get_process_megabytes("VmRSS")
    signal.setitimer(signal.ITIMER_REAL, timeout)  # SIGALRM ends the process, also inside native code.
    seconds, result = time_call(job.run)
    signal.setitimer(signal.ITIMER_REAL, 0)
    megabytes = max(get_process_megabytes("VmHWM") - initial_megabytes, 0)
    answer, times = job.get_answer(result), [seconds]
    del result
    while sum(times) < repeat_seconds and len(times) < MAX_REPEATS:
        times.append(time_call(job.run)[0])
    return min(times), megabytes, answer


def main() -> None:
    prepare_job, timeout, repeat_seconds = pickle.load(sys.stdin.buffer)
    Path(sys.argv[1]).write_bytes(pickle.dumps(measure_job(prepare_job(), timeout, repeat_seconds)))


if __name__ == "__main__":
    main()
