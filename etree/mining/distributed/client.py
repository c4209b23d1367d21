"""Submits function calls to Dask workers, and waits for their results.

All worker data is the result of a task and nothing is scattered, so Dask can recompute what a lost worker
held. Arguments and results are pickled here: Dask would unpack tuples and return read-only arrays, for which
the kernels would be compiled again.
"""

import logging
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import cloudpickle
from distributed import Client, Future, KilledWorker, wait
from distributed.comm import CommClosedError

from etree.errors import ETreeError
from etree.utils.monitor import ProgressCallback

log = logging.getLogger("etree")

POLL_SECONDS = 0.5
WORKER_TIMEOUT_SECONDS = 60  # without any worker
_CHUNK_BYTES = 4 << 20  # Dask warns of a larger graph


class ClusterClient:
    def __init__(self, client: Client, progress: ProgressCallback | None) -> None:
        self.client, self.progress = client, progress
        self.bytes_sent = self.bytes_received = self.round_trips = 0
        self._no_workers_since: float | None = None

    def get_thread_counts(self) -> dict[str, int]:
        """Return worker address → thread count."""
        self.round_trips += 1
        with self._translate_errors():
            return self.client.nthreads()

    def get_worker_addresses(self, futures: Sequence[Future]) -> list[list[str]]:
        self.round_trips += 1
        with self._translate_errors():
            addresses = self.client.who_has(futures)
        return [addresses.get(future.key, []) for future in futures]

    def broadcast(self, value: Any) -> Future:
        """Return a future of `value`, for use in many calls. Each worker receives it once."""
        try:
            payload = cloudpickle.dumps(value)
        except (TypeError, pickle.PicklingError) as error:
            raise ETreeError(f"A function of yours cannot be sent to the workers: {error}.") from error
        self.bytes_sent += len(payload)
        chunks = [
            self._submit_task("piece", bytes, payload[start : start + _CHUNK_BYTES])
            for start in range(0, len(payload), _CHUNK_BYTES)
        ]
        return self._submit_task("shared", _join_chunks, *chunks)

    def persist(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """Submit a call whose result stays on its worker. Futures in `arguments` are replaced by their
        results.
        """
        return self._submit_call(function, arguments, False, None)

    def submit(self, function: Callable[..., Any], *arguments: Any, worker: str | None = None) -> Future:
        """Submit a call whose result will be gathered, preferably to `worker`."""
        return self._submit_call(function, arguments, True, worker)

    def gather(
        self, futures: Sequence[Future], stage: str | None = None, completed_count: int = 0
    ) -> list[Any]:
        with self._translate_errors(), self.client.as_current():
            while not _wait_one_interval(futures):
                self._check_workers()
                if stage and self.progress:
                    self.progress(stage, completed_count)
            self._no_workers_since = None
            pickles = self.client.gather(list(futures))
        self.round_trips += 2  # one for the completion notice, and one for the results
        self.bytes_received += sum(map(len, pickles))
        return list(map(pickle.loads, pickles))

    def gather_in_order(
        self, futures: Iterable[Future], stage: str, max_pending: int | None = None
    ) -> Iterator[Any]:
        """Yield the results in order, with at most `max_pending` calls submitted. Closing cancels them."""
        futures, pending, completed_count = iter(futures), deque[Future](), 0
        try:
            while True:
                while (max_pending is None or len(pending) < max_pending) and (
                    future := next(futures, None)
                ) is not None:
                    pending.append(future)
                if not pending:
                    return
                result = self.gather([pending[0]], stage, completed_count)[0]
                pending.popleft().release()
                completed_count += 1
                if self.progress:
                    self.progress(stage, completed_count)
                yield result
        finally:
            for future in pending:
                future.release()

    def _submit_call(
        self, function: Callable[..., Any], arguments: Sequence[Any], is_gathered: bool, worker: str | None
    ) -> Future:
        futures = [argument for argument in arguments if isinstance(argument, Future)]
        literals = {
            index: argument for index, argument in enumerate(arguments) if not isinstance(argument, Future)
        }
        call = cloudpickle.dumps((function, literals, is_gathered))
        self.bytes_sent += len(call)
        preference = {"workers": [worker], "allow_other_workers": True} if worker else {}
        return self._submit_task(function.__name__.strip("_"), _run_call, call, *futures, **preference)

    def _submit_task(
        self, name: str, function: Callable[..., Any], *arguments: Any, **options: Any
    ) -> Future:
        with self._translate_errors():
            return self.client.submit(function, *arguments, key=f"etree_{name}-{uuid4().hex}", **options)

    def _check_workers(self) -> None:
        if self.get_thread_counts():
            self._no_workers_since = None
        elif self._no_workers_since is None:
            self._no_workers_since = time.monotonic()
            log.info(f"The cluster has no worker. Waiting up to {WORKER_TIMEOUT_SECONDS} s for one.")
        elif time.monotonic() - self._no_workers_since > WORKER_TIMEOUT_SECONDS:
            raise ETreeError("The cluster has no worker. Start some with `dask worker ADDRESS`.")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ETreeError(
                "Several workers died on the same piece of work, most likely for lack of memory. "
                "Give them more, add workers, or divide the table into smaller files."
            ) from error
        except ModuleNotFoundError as error:
            raise ETreeError(
                f"The cluster lacks the module '{error.name}'. Install it for the scheduler and every worker."
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError | CommClosedError) or self.client.status != "running":
                raise ETreeError(
                    "The connection to the Dask scheduler was lost, or it dropped the work."
                ) from error
            raise


def _wait_one_interval(futures: Sequence[Future]) -> bool:
    try:
        wait(futures, POLL_SECONDS)
    except TimeoutError:
        return False
    return True


def _join_chunks(*chunks: bytes) -> bytes:
    return b"".join(chunks)


def _run_call(call: bytes, *dependencies: Any) -> Any:
    """Run a pickled call on a worker. Dependencies of type bytes are pickles."""
    function, literals, is_gathered = pickle.loads(call)
    results = (
        pickle.loads(dependency) if isinstance(dependency, bytes) else dependency
        for dependency in dependencies
    )
    arguments = [
        literals[index] if index in literals else next(results)
        for index in range(len(literals) + len(dependencies))
    ]
    result = function(*arguments)
    return cloudpickle.dumps(result) if is_gathered else result
