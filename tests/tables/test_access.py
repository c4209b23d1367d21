from datetime import date, datetime
from decimal import Decimal

import pytest
from pyopenvba.access import AccessDatabase, ColumnSpec

from etree.errors import ETreeError
from tests.tables.helpers import get_contents, get_labels, read_path


def test_decimals_keep_their_scale(data_directory):
    assert get_labels(read_path(data_directory / "formats/decimals.accdb")["rate"]) == [
        0.05,
        0.5,
        1.25,
        12,
        99.99,
        -3.1,
    ]
    table = read_path(data_directory / "formats/fixedNumericTestV2000.mdb")
    assert [column.get_label(0) for column in table.columns] == ["some data", 1, 0, 0, 4, -1, 1]


def test_dates_before_1900(data_directory):
    expected = [date(1582, 10, 15), date(1582, 10, 14), date(1492, 1, 10), date(1392, 1, 10)]
    assert get_labels(read_path(data_directory / "formats/oldDatesV2007.accdb")["DateField"]) == expected


@pytest.mark.parametrize("version", [2007, 2010])
def test_accdb_versions(data_directory, version):
    table = read_path(data_directory / f"formats/testV{version}.accdb", "I", table="Table1")
    assert [get_labels(table[name]) for name in "AHI"] == [["a", "abcdefg"], [0, 3.5], [False, True]]


@pytest.fixture
def database_path(tmp_path):
    values = {
        "Single": 0.1,
        "Currency": Decimal("-0.05"),
        "DateTime": datetime(2024, 1, 2, 3, 4, 5),
        "OLE": b"x",
    }
    with AccessDatabase.create_new(tmp_path / "new.accdb") as database:
        database.create_table("t", [ColumnSpec(name, name) for name in values]).insert_row(values)
        database.save()
    return tmp_path / "new.accdb"


def test_an_undecodable_column_is_reported_by_name(database_path):
    table = read_path(database_path)
    assert get_contents(table) == {
        "Single": ("number", [0.1]),
        "Currency": ("number", [-0.05]),
        "DateTime": ("date", [datetime(2024, 1, 2, 3, 4, 5)]),
    }
    assert "'OLE' has the Access type OLE" in table.notices[0]
    with pytest.raises(ETreeError, match="'OLE' has the Access type OLE"):
        read_path(database_path, requested_columns=["OLE"])


def test_access_97_is_refused_by_name(database_path, saved):
    content = database_path.read_bytes()
    with pytest.raises(ETreeError, match="Access 97"):
        read_path(saved(content[:20] + b"\0" + content[21:], "old.mdb"))
