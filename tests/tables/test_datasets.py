import gzip
import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import polars as pl
import pytest
import sklearn.datasets

from etree.errors import ETreeError
from etree.tables import datasets
from etree.tables.loading import read_table
from etree.task.model import Data
from tests.tables.helpers import assert_identical, get_labels, read_path

ROW = ",".join(map(str, range(55))) + "\n"


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves a data set's file on loopback, in place of its publisher, to an empty cache."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("ETREE_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets, "user_cache_path", lambda _: tmp_path / "cache")

    def serve(name, content):
        (tmp_path / name).write_bytes(content)
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        local = replace(
            datasets.PUBLISHED_DATASETS[name], url=url, sha256=hashlib.sha256(content).hexdigest()
        )
        monkeypatch.setitem(datasets.PUBLISHED_DATASETS, name, local)
        return tmp_path / name

    yield serve
    server.shutdown()
    server.server_close()


def test_a_download_is_cached(publish):
    served = publish("covertype", gzip.compress(ROW.encode()))
    assert get_labels(read_table(Data(dataset="covertype"))["Cover_Type"]) == [54]
    served.unlink()
    assert len(read_table(Data(dataset="Covertype"))) == 1


def test_a_wrong_checksum_leaves_nothing_behind(publish, tmp_path):
    publish("covertype", b"right").write_bytes(b"wrong")
    with pytest.raises(ETreeError, match="wrong checksum"):
        read_table(Data(dataset="covertype"))
    assert not list((tmp_path / "cache" / "data").iterdir())


def test_without_a_download_the_message_says_which_file_to_put_where(publish):
    publish("barbora", b"").unlink()
    with pytest.raises(ETreeError, match=r"as Barbora\.mdb in .*cache.*ETREE_DATA"):
        read_table(Data(dataset="barbora"))


def test_the_local_directory_comes_first(publish, saved, monkeypatch):
    publish("barbora", b"").unlink()
    monkeypatch.setenv("ETREE_DATA", str(saved("x,y\n1,a\n", "local/barbora-loans.csv").parent))
    assert len(read_table(Data(dataset="barbora"))) == 1


def test_the_publishers_files_give_the_tables_of_the_copies(data_directory, publish):
    original = (data_directory / "Barbora.mdb").read_bytes()
    assert hashlib.sha256(original).hexdigest() == datasets.PUBLISHED_DATASETS["barbora"].sha256
    publish("barbora", original)
    assert_identical(read_table(Data(dataset="barbora")), read_path(data_directory / "barbora-loans.csv"))
    forest = pl.read_parquet(data_directory / "covertype.parquet", n_rows=3_000)
    publish("covertype", gzip.compress(forest.write_csv(include_header=False).encode()))
    assert_identical(
        read_table(Data(dataset="covertype")),
        read_path(data_directory / "covertype.parquet", first_rows=3_000),
    )


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_bundled_data_sets_match_scikit_learn(name):
    features, classes = getattr(sklearn.datasets, f"load_{name}")(return_X_y=True)
    *columns, target = read_table(Data(dataset=name)).columns
    assert [get_labels(column) for column in columns] == features.T.tolist()
    assert (target.name, target.kind) == ("class", "text")
    assert len(set(zip(target.codes, classes, strict=True))) == len(target.values)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(ETreeError, match="Did you mean 'barbora'"):
        read_table(Data(dataset="barbara"))
