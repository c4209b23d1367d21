import sys
import zipfile
from datetime import date

import openpyxl
import polars as pl
import pytest

from etree.errors import ETreeError
from tests.tables.helpers import (
    EXPECTED_CONTENTS,
    HEADER,
    ROWS,
    assert_identical,
    get_contents,
    get_labels,
    read_path,
)


def write_workbook(path, merge=None, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    workbook.save(path)
    return path


def test_a_workbook_with_a_title_notes_and_margins(tmp_path):
    rows = [["Loans in 2024"], [], *([None, *row] for row in [HEADER, *ROWS])]
    path = write_workbook(tmp_path / "book.xlsx", Notes=[["Read me"]], Empty=[], Loans=rows)
    assert (
        get_contents(read_path(path, "status"))
        == get_contents(read_path(path, sheet="loans"))
        == EXPECTED_CONTENTS
    )
    assert get_contents(read_path(path.rename(tmp_path / "misnamed.csv"), "status")) == EXPECTED_CONTENTS


def test_two_sheets_with_the_target_need_a_choice(tmp_path):
    path = write_workbook(tmp_path / "book.xlsx", Old=[HEADER, ROWS[0]], New=[HEADER, *ROWS])
    with pytest.raises(ETreeError, match=r"'Old', 'New'.*data\.sheet"):
        read_path(path, "status")
    with pytest.raises(ETreeError, match="Did you mean 'New'"):
        read_path(path, sheet="Neww")


def test_merged_cells_and_numbers_typed_as_text(tmp_path):
    rows = [["group", "x", "z"], ["a", "1,5", 1.234], [None, 2.5, 5.678]]
    table = read_path(write_workbook(tmp_path / "book.xlsx", "A2:A3", Sheet=rows))
    assert [get_labels(column) for column in table.columns] == [["a", "a"], [1.5, 2.5], [1.234, 5.678]]


def test_opendocument(tmp_path):
    cells = (
        '<table:table-cell office:value-type="string"><text:p>x</text:p></table:table-cell>',
        '<table:table-cell office:value-type="float" office:value="1.5"/>',
    )
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in cells)
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as workbook:
        workbook.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        workbook.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        workbook.writestr("content.xml", f'<table:table table:name="Sheet">{rows}</table:table>')
    assert get_contents(read_path(tmp_path / "book.ods")) == {"x": ("number", [1.5])}


def test_arff_with_dates_categories_and_sparse_rows(saved):
    text = """% a comment
@relation r
@attribute 'opened on' date "yyyy-MM-dd"
@attribute grade {1,2}
@attribute size integer
@attribute windy {TRUE,FALSE}
@data
2024-01-31,2,1.5,FALSE
{0 ?, 2 3}
"""
    assert get_contents(read_path(saved(text, "table.arff"))) == {
        "opened on": ("date", [date(2024, 1, 31), None]),
        "grade": ("text", ["2", "1"]),
        "size": ("number", [1.5, 3]),
        "windy": ("boolean", [False, True]),
    }


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "ods", "arff", "mdb", "sqlite", "zip"])
def test_a_damaged_file_is_refused_by_name(saved, suffix):
    with pytest.raises(ETreeError, match=f"Cannot read .*table.{suffix}"):
        read_path(saved(b"PK\3\4" * (suffix == "xlsx") + b"no table" * 40, f"table.{suffix}"))


def test_a_missing_extra_is_named_with_its_command(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ETreeError, match=r"pip install '\.\[excel\]'"):
        read_path(saved("x", "book.xlsx"))


def test_barbora_is_the_same_from_every_file(data_directory, tmp_path):
    frame = pl.read_csv(data_directory / "barbora-loans.csv")
    frame.write_parquet(tmp_path / "loans.parquet")
    clean = read_path(data_directory / "barbora-loans.csv")
    assert_identical(read_path(data_directory / "Barbora.mdb", table="Loans"), clean)
    assert_identical(read_path(tmp_path / "loans.parquet"), clean)
    assert_identical(
        read_path(write_workbook(tmp_path / "loans.xlsx", Loans=[frame.columns, *frame.rows()])), clean
    )


def test_a_truncated_access_file_loses_no_rows_silently(data_directory, saved):
    with pytest.raises(ETreeError):
        read_path(saved((data_directory / "Barbora.mdb").read_bytes()[:250_000], "cut.mdb"), table="Loans")


@pytest.mark.parametrize(
    ("name", "rows", "columns", "numbers", "missing"),
    [
        ("classic/adult.data", 32_561, 15, 6, 4_262),
        ("classic/agaricus-lepiota.data", 8_124, 23, 0, 2_480),
        ("classic/mushroom.csv", 8_124, 23, 0, 2_480),
        ("classic/car.csv", 1_728, 7, 0, 0),
        ("classic/credit-g.arff", 1_000, 21, 7, 0),
        ("classic/iris.csv", 150, 5, 4, 0),
        ("classic/tic-tac-toe.csv", 958, 10, 0, 0),
        ("classic/vote.arff", 435, 17, 0, 392),
        ("classic/weather.numeric.arff", 14, 5, 2, 0),
        ("classic/zoo.csv", 101, 18, 1, 0),
        ("binarised/cp4im-anneal.txt", 812, 94, 94, 0),
    ],
)
def test_public_files_read_as_they_are(data_directory, name, rows, columns, numbers, missing):
    table = read_path(data_directory / name, header=False if name.endswith((".data", ".txt")) else None)
    assert (len(table), len(table.columns)) == (rows, columns)
    assert sum(column.kind == "number" for column in table.columns) == numbers
    assert sum((column.codes == len(column.values)).sum() for column in table.columns) == missing


def test_weather_is_the_same_as_csv_and_arff(data_directory):
    assert_identical(
        *(read_path(data_directory / f"classic/weather.nominal.{suffix}") for suffix in ("csv", "arff"))
    )
