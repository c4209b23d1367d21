"""A column has the same type in every source that can store it."""

import subprocess
import sys
import zipfile
from datetime import date, time, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from etree.errors import ETreeError
from etree.tables.loading import read_table
from tests.tables.helpers import get_contents, read_path
from tests.tables.test_formats import write_workbook

SIZES = ("XS", "S", "L", "XL")
DURATIONS = [timedelta(0), timedelta(hours=26), None]
TIMES = [time(8), time(17, 15), None]


@pytest.fixture(params=["pandas", "arrow", "parquet"])
def read_frame(request, tmp_path):
    def read_through_source(frame):
        if request.param == "parquet":
            pq.write_table(pa.table(frame), tmp_path / "table.parquet", row_group_size=2)
            return read_path(tmp_path / "table.parquet")
        return read_table(None, frame=frame if request.param == "pandas" else pa.table(frame))

    return read_through_source


@pytest.mark.parametrize(
    ("values", "expected", "order"),
    [
        (pd.Categorical(["L", "XS", "XL"], SIZES, ordered=True), ("text", ["L", "XS", "XL"]), SIZES),
        (pd.Categorical(["hid", "hId", None]), ("text", ["hid", "hId", None]), None),
        (pd.Categorical([10, 2, None]), ("text", ["10", "2", None]), None),
        (pd.Categorical([10, 2, 2], ordered=True), ("text", ["10", "2", "2"]), ("2", "10")),
        (pd.PeriodIndex(["2024-01", None], freq="M"), ("date", [date(2024, 1, 1), None]), None),
        (pd.PeriodIndex(["2024Q2"], freq="Q"), ("date", [date(2024, 4, 1)]), None),
        (DURATIONS, ("duration", DURATIONS), None),
        (TIMES, ("time", TIMES), None),
    ],
)
def test_pandas_types(read_frame, values, expected, order):
    table = read_frame(pd.DataFrame({"x": values}))
    assert (get_contents(table), table["x"].format.order) == ({"x": expected}, order)


def test_a_polars_enum_keeps_its_order_in_parquet(tmp_path):
    pl.DataFrame({"x": ["XL", "S"]}, {"x": pl.Enum(SIZES)}).write_parquet(tmp_path / "table.parquet")
    assert read_path(tmp_path / "table.parquet")["x"].format.order == SIZES


def test_a_pandas_multiindex(read_frame):
    columns = pd.MultiIndex.from_tuples([("body", "mass"), ("body", "height"), ("y", "")])
    index = pd.MultiIndex.from_tuples([("p", 1), ("q", 2)], names=["site", None])
    table = read_frame(pd.DataFrame([[60, 170, "a"], [80, 180, "b"]], index, columns))
    names = [column.name for column in table.columns if column.name not in table.auxiliary_columns]
    assert names == ["body mass", "body height", "y"]


def test_workbook_times_and_durations(tmp_path):
    rows = [["x", "t", "y"], *zip(DURATIONS, TIMES, "abc", strict=True)]
    table = get_contents(read_path(write_workbook(tmp_path / "book.xlsx", Sheet=rows)))
    assert (table["x"], table["t"]) == (("duration", DURATIONS), ("time", TIMES))


@pytest.mark.parametrize("stored_value", [b"<v></v>", b"<v>0</v>"])
def test_formulas_without_cached_values(tmp_path, stored_value):
    rows = [["x", "double", "y"], [1, "=2*A2", "a"], [2, "=2*A3", "b"]]
    path = tmp_path / "book.xlsx"
    with (
        zipfile.ZipFile(write_workbook(tmp_path / "new.xlsx", S=rows)) as source,
        zipfile.ZipFile(path, "w") as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"<v />", stored_value))
    with pytest.raises(ETreeError, match=r"'double'.*formulas without cached values, such as B2"):
        read_path(path, "y")
    assert list(get_contents(read_path(path, "y", ["x"]))) == ["x", "y"]


def test_declared_classes_are_never_merged(data_directory):
    assert len(read_path(data_directory / "formats/vowel.arff", "Class")["Class"].values) == 11


@pytest.mark.skipif(sys.platform != "linux", reason="reads thread names from /proc")
def test_a_forked_child_reads_or_raises_instead_of_hanging(saved):
    script = """
import os, signal, sys, polars
from etree.tables.loading import read_table
from etree.task import Data
for _ in range(2):
    if not os.fork():
        signal.alarm(20)
        try:
            print(len(read_table(Data(path=sys.argv[1]))), flush=True)
        except Exception as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
    read_table(Data(path=sys.argv[1]))
"""
    output = subprocess.check_output(
        [sys.executable, "-W", "ignore", "-c", script, saved("x,y\n1,a\n")], text=True
    )
    before_parent_read, after_parent_read = output.splitlines()
    assert before_parent_read == "1" and "get_context('spawn')" in after_parent_read
