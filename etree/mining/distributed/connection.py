"""Starts a local Dask cluster, or connects to a scheduler."""

import logging
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

lazy import dask
lazy from distributed import Client, LocalCluster
lazy from distributed.utils import silence_logging_cmgr

from etree.errors import ETreeError
from etree.tables.request import import_extra
from etree.task.errors import hide_password
from etree.utils.limits import get_available_core_count
from etree.utils.monitor import ProgressCallback
lazy from etree.mining.distributed.client import ClusterClient
lazy from etree.mining.distributed.tls import TemporarySecurity

CONNECT_TIMEOUT_SECONDS = 4
_DISABLED_HTTP_ROUTES: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@contextmanager
def connect_cluster(
    cluster: Any, worker_count: int | None, progress: ProgressCallback | None
) -> Iterator[ClusterClient]:
    """Connect to `cluster`: "local", which starts `worker_count` workers, an address, or an open `Client`."""
    distributed = import_extra("distributed", "cluster", "A cluster")

    with ExitStack() as stack:
        if cluster == "local":
            client = stack.enter_context(start_local_client(worker_count or get_available_core_count()))
        elif isinstance(cluster, str):
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))  # it logs tracebacks on disconnect
            client = stack.enter_context(_connect_scheduler(cluster))
        elif (
            isinstance(cluster, distributed.Client)
            and cluster.status == "running"
            and not cluster.asynchronous
        ):
            client = cluster
        else:
            raise ETreeError("search.cluster is 'local', an address, or an open, blocking Client of Dask.")
        yield ClusterClient(client, progress)


@contextmanager
def start_local_client(worker_count: int, **options: Any) -> Iterator[Any]:
    """Start single-threaded workers on loopback. Temporary TLS keys exclude the machine's other users."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_DISABLED_HTTP_ROUTES))
        try:
            with _block_sigint():
                cluster = LocalCluster(
                    n_workers=worker_count,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    security=TemporarySecurity.temporary(),
                    dashboard_address=None,
                    scheduler_kwargs={
                        "dashboard_address": "127.0.0.1:0"
                    },  # where its empty web server listens
                    silence_logs=logging.CRITICAL,
                    **options,
                )
                stack.enter_context(cluster)
        except RuntimeError as error:
            raise ETreeError(
                f"The workers did not start: {error} Each of them imports the running script, "
                "so a script must mine under `if __name__ == '__main__':`."
            ) from error
        yield stack.enter_context(Client(cluster, set_as_default=False))


def _connect_scheduler(address: str) -> Any:
    if not address.startswith(("tcp://", "tls://")):
        raise ETreeError(
            f"A cluster is 'local' or an address such as tcp://host:8786, not '{hide_password(address)}'."
        )
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, OverflowError) as error:
        reason = "" if isinstance(error, OSError) else f" ({str(error).rstrip('.')})"
        raise ETreeError(
            f"Cannot reach a Dask scheduler at {hide_password(address)}{reason}. "
            "Check the address, and that `dask scheduler` runs there."
        ) from error


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT in the threads and processes started inside, since a terminal sends it to workers too."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    resource_tracker.ensure_running()  # starting it later would unblock SIGINT
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
