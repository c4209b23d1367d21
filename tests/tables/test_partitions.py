import pickle

import numpy as np
import polars as pl
import pytest

from etree.errors import ETreeError
from etree.tables.loading import convert_frame, infer_schemas, read_partition
from etree.tables.readers import delimited, parquet
from etree.tables.sources import list_partition_paths
from etree.task.model import Data
from tests.tables.helpers import assert_identical, get_contents, get_labels, read_path

ROWS = 4_000
_random = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "measure": _random.normal(size=ROWS),
        "count": [None] * 2_000 + list(range(2_000)),
        "code": ["7"] * (ROWS - 1) + ["007"],
        "answer": ["Yes"] * 1_500 + ["yes"] * 2_500,
        "long": [1] * (ROWS - 1) + [2**53 + 1],
        "flag": [True] * 3_000 + [False] * 1_000,
    }
)


@pytest.fixture(params=["csv", "parquet"])
def directory(request, tmp_path):
    for number, part in enumerate([FRAME[:1_500], FRAME[:0], FRAME[1_500:1_600], FRAME[1_600:]]):
        shuffled = part.select(reversed(FRAME.columns)) if number else part
        getattr(shuffled, f"write_{request.param}")(tmp_path / f"part-{number}.{request.param}")
    (tmp_path / "_SUCCESS").touch()
    return tmp_path


def test_a_directory_or_glob_gives_the_table_of_one_file(directory):
    assert_identical(read_path(directory), convert_frame(FRAME))
    assert_identical(read_path(directory / "part-*"), convert_frame(FRAME))
    assert_identical(read_path(directory, first_rows=1_550), convert_frame(FRAME[:1_550]))


def test_partitions_read_apart_agree_on_their_values(directory):
    data = Data(path=str(directory))
    summaries, codes = zip(*(read_partition(data, path) for path in list_partition_paths(data)), strict=True)
    typings = infer_schemas(pickle.loads(pickle.dumps(summaries)))
    tables = [
        typing.create_table(partition_codes) for typing, partition_codes in zip(typings, codes, strict=True)
    ]
    for column in convert_frame(FRAME).columns:
        assert all(table[column.name].values.tolist() == column.values.tolist() for table in tables)
        assert (np.concatenate([table[column.name].codes for table in tables]) == column.codes).all()


def test_a_large_file_is_read_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_BATCH_CELLS", 7_000)
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 50_000)
    monkeypatch.setattr(delimited, "_SAMPLE_SIZE", 1_000)
    FRAME.write_csv(tmp_path / "table.csv")
    FRAME.write_parquet(tmp_path / "table.parquet")
    for path in tmp_path.iterdir():
        assert_identical(read_path(path), convert_frame(FRAME))


def test_directory_names_are_columns(tmp_path):
    pl.DataFrame({"year": [2023, 2024], "x": ["a", "b"]}).write_parquet(tmp_path / "t", partition_by="year")
    for path in tmp_path.rglob("*.parquet"):
        pl.read_parquet(path, columns=["x"]).write_parquet(path)
    assert get_contents(read_path(tmp_path / "t")) == {
        "x": ("text", ["a", "b"]),
        "year": ("number", [2023, 2024]),
    }


def test_a_partition_that_lacks_a_column_is_named(saved):
    saved("x,y\n1,a\n", "1.csv")
    with pytest.raises(ETreeError, match=r"2\.csv lacks the column 'x'"):
        read_path(saved("z,y\n1,a\n", "2.csv").parent)


def test_brackets_in_a_name_are_no_glob(saved):
    assert get_labels(read_path(saved("x,y\n1,a\n", "loans [2024].csv"))["x"]) == [1]
