"""Task files and saved tasks are untrusted. These tests only load tasks, and open no connection."""

import json

import pytest

from etree.errors import ETreeError
from etree.task import load_task, make_task, restore_task, task_to_dict, with_settings

REMOTE_SCHEDULER = "tcp://scheduler.invalid:8786"
UNSAFE_URLS = [
    ("postgresql://me:${PASSWORD}@db.invalid/bank", r"write \$\{ETREE_PASSWORD\}"),
    ("postgresql://${HOME}.db.invalid/bank", "start with ETREE_"),
    ("postgresql://db.invalid/${ETREE_NAME}${etree_token}", "start with ETREE_"),
    ("${DATABASE_URL}", "start with ETREE_"),
    ("sqlite:///${HOME}/bank.db", "start with ETREE_"),
    ("mysql+pymysql://me:pw@db.invalid/bank?local_infile=1", "local_infile"),
    ("mysql+pymysql://me:pw@db.invalid/bank?charset=utf8&init%5Fcommand=x", "URL option"),
    ("postgresql://me:pw@localhost/bank?hostaddr=db.invalid", "hostaddr"),
    ("postgresql://localhost/bank?host=db.invalid", "'host'"),
    ("postgresql://me:pw@db.invalid/bank?sslkeylogfile=keys.log", "sslkeylogfile"),
    ("mssql+pyodbc://me:pw@db.invalid/bank?driver=./driver.so", "'driver'"),
    ("${ETREE_URL}?passfile=secrets", "passfile"),
    ("${ETREE_URL}@db.invalid/bank", "whole URL"),
    ("duckdb:///bank.db", "database type 'duckdb'"),
]


@pytest.fixture
def load_mapping(tmp_path):
    def load(mapping, settings=()):
        path = tmp_path / "task.json"
        path.write_text(json.dumps({"data": "loans.csv", "target": "y"} | mapping))
        return load_task(path, settings)

    return load


@pytest.mark.parametrize(("url", "expected_message"), UNSAFE_URLS)
def test_unsafe_url_is_accepted_only_from_settings_and_python(load_mapping, url, expected_message):
    source = {"url": url, "table": "loans"}
    for mapping in ({"data": source}, {"validation": {"test": source}}):
        with pytest.raises(ETreeError, match=expected_message):
            load_mapping(mapping)
    with pytest.raises(ETreeError, match=expected_message):
        load_mapping({"data": source}, ["data.table=other"])
    assert load_mapping({"data": source}, [f"data.url={url}"]).data.url == url
    assert make_task({"data": source, "target": "y"}).data.url == url
    assert restore_task({"data": source, "target": "y"}).data.url == "***"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:${ETREE_PASSWORD}@db.invalid/bank?sslmode=verify-full&sslrootcert=/etc/ca.pem",
        "postgresql:///bank?host=/run/postgresql",
        "mssql+pyodbc://me:pw@db.invalid/bank?driver=ODBC+Driver+18+for+SQL+Server",
        "${ETREE_URL}",
    ],
)
def test_ordinary_url_is_accepted(load_mapping, url):
    assert load_mapping({"data": {"url": url, "table": "loans"}}).data.url == url


def test_message_omits_a_password_that_resembles_an_option(load_mapping):
    with pytest.raises(ETreeError) as raised:
        load_mapping({"data": {"url": "postgresql://me:a?hunter2=b@db.invalid/bank", "table": "loans"}})
    assert "hunter2" not in str(raised.value)


def test_implicit_password_is_not_sent_to_a_remote_host(load_mapping, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "secret")
    with pytest.raises(ETreeError, match="would send PGPASSWORD"):
        load_mapping({"data": {"url": "postgresql://me@db.invalid/bank", "table": "loans"}})
    assert load_mapping({"data": {"url": "postgresql://me@localhost/bank", "table": "loans"}}).data.url


@pytest.mark.parametrize(
    "address",
    [
        REMOTE_SCHEDULER,
        "tcp://localhost.scheduler.invalid:8786",
        "tcp://127.0.0.1.scheduler.invalid",
        "tcp://127.0.0.1:1@scheduler.invalid:8786",
        "tcp://localhost:1/tcp://scheduler.invalid:8786",
    ],
)
def test_remote_scheduler_is_accepted_only_from_settings(load_mapping, address):
    mapping = {"search": {"cluster": address}}
    for settings in ((), ["search.n_best=2"], {"search": {"n_best": 2}}):
        with pytest.raises(ETreeError, match=r"--set search\.cluster=ADDRESS"):
            load_mapping(mapping, settings)
    task = load_mapping(mapping, [f"search.cluster={address}"])
    assert with_settings(task, {"search.n_best": 2}).search.cluster == address
    assert restore_task(task_to_dict(task)).search.cluster is None


@pytest.mark.parametrize(
    "address", ["local", "tcp://127.0.0.1:8786", "tls://localhost:1", "tcp://[::1]:8786"]
)
def test_loopback_scheduler_is_accepted(load_mapping, address):
    assert load_mapping({"search": {"cluster": address}}).search.cluster == address
