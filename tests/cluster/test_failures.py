"""Lost workers, absent schedulers, limits and Ctrl-C."""

import json
import os
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import etree
from etree.cli import main
from etree.mining.dispatch import open_executor
from etree.mining.distributed.connection import start_local_client
from etree.mining.distributed.tls import TemporarySecurity
from etree.mining.pipeline import run_task
from etree.task import make_task
from tests.cli.conftest import COMMAND
from tests.cluster.conftest import describe_result, generate_people

ENDLESS = {"max_depth": 12, "n_best": 6, "min_frequency": 2}


def mine_on_cluster(progress, client, directory, **search):
    task = make_task({"data": directory, "target": "y", "search": search})
    with open_executor([task], progress=progress, client=client) as executor:
        return etree.Result(run_task(task, None, executor, progress=progress))


def test_a_time_limit_and_progress(client, directory):
    progress_calls = []
    result = mine_on_cluster(
        lambda *expected_text: progress_calls.append(expected_text),
        client,
        directory,
        **ENDLESS,
        time_limit=0.5,
    )
    assert (result.stopped, result.complete) == ("time_limit", False) and len(result)
    assert ("files read", 3) in progress_calls and any(stage == "nodes" for stage, _ in progress_calls)


def test_ctrl_c_cancels_the_searches_on_the_workers(client):
    def count_busy_threads():
        return sum(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    def interrupt():
        while count_busy_threads() < 2:
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    over, workers = {"search.min_frequency": [1, 2, 3]}, client.run(os.getpid)
    assert not etree.sweep(generate_people(), "y", over=over, search=ENDLESS | {"cluster": client})
    deadline = time.monotonic() + 60  # a search that is compiling cannot stop
    while count_busy_threads() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not count_busy_threads() and client.run(os.getpid) == workers


@pytest.mark.skipif(
    sys.platform != "linux", reason="needs process groups, and the sockets of other processes"
)
def test_the_command_with_local_workers_and_ctrl_c_from_a_terminal(directory):
    settings = [
        f"--set=search.{key}={value}" for key, value in (ENDLESS | {"cluster": "local", "threads": 1}).items()
    ]
    command = [*COMMAND, "mine", directory, "--target=y", "--format=json", *settings]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(command, start_new_session=True, **pipes) as process:
        try:
            assert any("nodes" in line for line in process.stderr)
            children = process.children(recursive=True)
            sockets = [connection for child in (process, *children) for connection in child.net_connections()]
        finally:
            os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate()
    assert {connection.laddr.ip for connection in sockets if connection.status == psutil.CONN_LISTEN} == {
        "127.0.0.1"
    }
    assert process.returncode == 130 and "Traceback" not in err
    assert json.loads(out)["hypotheses"] and not json.loads(out)["complete"]
    alive = psutil.wait_procs(children, timeout=1)[1]
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_an_unreachable_scheduler(directory, capsys, monkeypatch):
    monkeypatch.setattr("etree.mining.distributed.connection.CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as closed:  # bound, so that nothing else can listen there
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main(["mine", str(directory), "--target=y", f"--set=search.cluster={address}"]) == 2
    assert capsys.readouterr().err.startswith(f"etree: Cannot reach a Dask scheduler at {address}.")


def test_a_broken_connection_leaves_the_others_whole():
    keys = TemporarySecurity.temporary()
    serving, joining = keys.get_listen_args("scheduler"), keys.get_connection_args("worker")

    def connect():
        local_socket, peer_socket = socket.socketpair()
        with ThreadPoolExecutor() as pool:
            joined = pool.submit(joining["ssl_context"].wrap_socket, peer_socket)
            return serving["ssl_context"].wrap_socket(local_socket, server_side=True), joined.result()

    (broken, closed_stream), (healthy, peer) = connect(), connect()
    closed_stream.close()
    with broken, healthy, peer:
        with pytest.raises(OSError):
            broken.send(b"lost")
        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(1)


def test_a_cluster_without_workers(directory, monkeypatch):
    monkeypatch.setattr("etree.mining.distributed.client.WORKER_TIMEOUT_SECONDS", 0)
    with start_local_client(0) as empty_cluster, pytest.raises(etree.ETreeError, match="has no worker"):
        etree.mine(directory, "y", search={"cluster": empty_cluster})


@pytest.mark.parametrize("cluster", ["locl", 4, object()])
def test_what_is_no_cluster(directory, cluster):
    with pytest.raises(etree.ETreeError, match="'local'"):
        etree.mine(directory, "y", search={"cluster": cluster})


def test_a_killed_worker_changes_nothing(client, directory):
    killed = []

    def kill_one_worker(stage, _):
        if stage == "nodes" and not killed:
            holder = next(
                worker for worker, keys in client.has_what().items() if "bin_partition" in str(keys)
            )
            killed.append(client.run(os.getpid)[holder])
            psutil.Process(killed[0]).kill()

    result = mine_on_cluster(kill_one_worker, client, directory)
    assert killed and describe_result(result) == describe_result(etree.mine(directory, "y"))
    client.wait_for_workers(2, timeout=60)
