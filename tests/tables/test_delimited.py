import bz2
import csv
import gzip
import io
import lzma
import os
import subprocess
import sys
import zipfile
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etree.errors import ETreeError
from etree.tables.loading import read_table
from etree.tables.readers import delimited
from etree.utils.limits import MAX_COLUMNS
from tests.tables.helpers import (
    EXPECTED_CONTENTS,
    HEADER,
    ROWS,
    format_csv,
    get_contents,
    get_labels,
    read_path,
)

TEXT = format_csv()


def format_czech(cell):
    if isinstance(cell, date):
        return f"{cell.day}. {cell.month}. {cell.year}"
    return f"{cell:,}".replace(",", "\xa0").replace(".", ",") if type(cell) in (int, float) else cell


def format_american(cell):
    return f"{cell:%m/%d/%Y}" if isinstance(cell, date) else f"${cell:,}" if type(cell) is int else cell


FILE_VARIANTS = {
    "clean": TEXT,
    "semicolons and decimal commas": format_csv(format_cell=format_czech, delimiter=";"),
    "quoted decimal commas": format_csv(format_cell=format_czech),
    "dollars and American dates": format_csv(format_cell=format_american),
    "tabs": format_csv(delimiter="\t"),
    "bars": format_csv(delimiter="|"),
    "a space after the comma": format_csv(delimiter="|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "all quoted": format_csv(quoting=csv.QUOTE_ALL),
    "Windows line ends": format_csv(lineterminator="\r\n"),
    "old Mac line ends": format_csv(lineterminator="\r"),
    "no last line end": TEXT.rstrip(),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "UTF-16": format_csv(delimiter="\t").encode("utf-16"),
    "code page": TEXT.encode("cp1250"),
    "title": "Loans, by status\n\n" + TEXT,
    "padded title": "status,,,,,,\nExported:,2024-01-01,,,,,\n,,,,,,\n" + TEXT,
    "separator line": "sep=;\n" + format_csv(delimiter=";"),
    "empty rows": format_csv([HEADER, [], ROWS[0], [""] * 7, *ROWS[1:], [], []]),
    "empty columns": format_csv([*row, "", ""] for row in [HEADER, *ROWS]),
    "empty columns in the header alone": format_csv([[*HEADER, "", ""], *ROWS]),
    "empty cells in the rows alone": format_csv([HEADER, *([*row, ""] for row in ROWS)]),
    "row numbers": format_csv([["", *HEADER], *([index, *row] for index, row in enumerate(ROWS))]),
    "header repeated": format_csv([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "total and note": TEXT + "Total,,2501275,,,,\n\nSource: the bank\n",
    "gzip": gzip.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
}


@pytest.mark.parametrize("target", ["Status ", None])
@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_table(saved, variant, target):
    assert get_contents(read_path(saved(FILE_VARIANTS[variant]), target)) == EXPECTED_CONTENTS


def test_a_zip_with_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("table.csv", TEXT)
    assert get_contents(read_path(tmp_path / "table.zip")) == EXPECTED_CONTENTS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    assert get_contents(read_path("-")) == EXPECTED_CONTENTS


def test_other_scripts_survive_an_ascii_locale(saved):
    path = saved("příjem,地区,třída\n1,北,a\n".encode("utf-8-sig"), "údaje.csv")
    script = (
        "import sys; from tests.tables.helpers import read_path;"
        "print(ascii([column.name for column in read_path(sys.argv[1]).columns]))"
    )
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([sys.executable, "-c", script, path], env=environment, text=True)
    assert printed.strip() == ascii(["příjem", "地区", "třída"])


def test_files_without_a_header(saved):
    path = saved(format_csv(ROWS))
    assert get_contents(read_path(path, columns=tuple(HEADER))) == EXPECTED_CONTENTS
    assert (
        get_contents(read_path(path, header=False))["c7"]
        == get_contents(read_path(path, "c7"))["c7"]
        == EXPECTED_CONTENTS["status"]
    )
    with pytest.raises(ETreeError, match=r"data\.header: false"):
        read_path(path, "status")


def test_a_sparse_first_row_is_data_where_there_is_no_header(saved):
    assert len(read_path(saved("1,,,,\n1,2,3,4,5\n1,2,3,4,5\n"), header=False)) == 3


def test_a_class_given_as_the_target_does_not_move_the_header(saved):
    with pytest.raises(ETreeError, match="no column 'good'"):
        read_path(saved(TEXT), "good")
    assert list(get_contents(read_path(saved("Author,me\nx,y\n1,a\n"), "y"))) == ["x", "y"]


def test_columns_aligned_with_spaces(saved):
    assert get_labels(read_path(saved("a  b y\n1  2 x\n 3 4 z \n"), "y")["b"]) == [2, 4]


def test_given_names_replace_a_header(saved):
    assert get_contents(read_path(saved("a,b\n1,x\n"), header=True, columns=("p", "q")))["p"] == (
        "number",
        [1],
    )


def test_repeated_names_are_numbered_unless_they_hide_the_target(saved):
    path = saved("a,a,a_2,y\n1,2,3,x\n")
    assert list(get_contents(read_path(path, "y"))) == ["a", "a_3", "a_2", "y"]
    with pytest.raises(ETreeError, match="target is unclear"):
        read_path(path, "a")


def test_requested_columns_are_matched_leniently_and_suggested_from_all(saved):
    assert list(get_contents(read_path(saved(TEXT), "status", ["AMOUNT "]))) == ["amount", "status"]
    with pytest.raises(ETreeError, match="Did you mean 'opened'"):
        read_path(saved(TEXT), "status", ["amount", "opend"])


def test_one_column_with_spaces(saved):
    assert get_labels(read_path(saved("home town\nNew York\nSan Jose\n"), "home town")["home town"]) == [
        "New York",
        "San Jose",
    ]


def test_first_rows_stops_before_a_damaged_end(saved):
    assert get_labels(read_path(saved("x,y\n1,a\n2,b\n3,c\n4"), first_rows=2)["x"]) == [1, 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,y\n", "has no rows"),
        ("a,b,y\n1,2,x\n1,x\n3,4,z\n", "line 3: the row has 2 cells"),
        ("a,b,y\n1,2,x\n1,2,5,x\n3,4,z\n", "line 3: the row has 4 cells"),
        ("a,b,y\n1,2,x\n1,x\n1,2,5,x\n3,4,z\n", "line 3: the row has 2 cells"),
        ("a,b,y\n1,2,x\n\nsome words\n3,4,z\n", "line 4: the row has 1 cell"),
        ("a,b,y\n1,2,x\n3,4,z\n5", "line 4"),
        ('a,y\n1,x\n2,"z\n3,x\n', "line 3: a quoted cell"),
        ('a,y\n1,"x\n2,"z\n', "line 2: a quoted cell"),
        (bytes(range(256)) * 9, "neither text"),
        (gzip.compress(TEXT.encode())[:-20], "Cannot read"),
        ("y" + ",a" * MAX_COLUMNS + "\n", "the limit is"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_damaged_file_is_refused_with_the_cause(saved, content, message):
    with pytest.raises(ETreeError, match=message):
        read_path(saved(content), "y")


@pytest.mark.parametrize(
    "setting", [{"encoding": "ascii"}, {"encoding": "hex"}, {"separator": "::"}, {"sheet": "Loans"}]
)
def test_a_setting_that_does_not_fit_is_named(saved, setting):
    with pytest.raises(ETreeError, match=f"data.{next(iter(setting))}"):
        read_path(saved(TEXT), **setting)


def test_a_missing_file_gets_a_suggestion(saved):
    with pytest.raises(ETreeError, match=r"Did you mean 'table\.csv'"):
        read_path(saved(TEXT).with_name("tabel.csv"))


def test_an_inch_mark_is_no_quote(saved):
    assert get_labels(read_path(saved('size,y\n5" disk,a\n3" disk,b\n'))["size"]) == ['5" disk', '3" disk']


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(*[st.text('ab,;"\n é', max_size=4)] * 2), min_size=1, max_size=40), st.integers(1, 60)
)
def test_blocks_of_any_size_give_the_cells_that_were_written(tmp_path_factory, cells, block):
    rows = [(first, second, "k") for first, second in cells]
    path = tmp_path_factory.mktemp("blocks") / "table.csv"
    path.write_bytes(format_csv([("p", "q", "y"), *rows]).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_SIZE", block)
        patch.setattr(delimited, "_SAMPLE_SIZE", 1)
        assert get_contents(read_path(path, "y")) == get_contents(
            read_table(None, frame=dict(zip("pqy", zip(*rows, strict=True), strict=True)))
        )


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.text('y1,;"\n\r \t.é\0', max_size=30), st.sampled_from([None, False]))
def test_any_text_gives_a_table_or_an_etree_error(tmp_path_factory, text, header):
    path = tmp_path_factory.mktemp("any") / "table.csv"
    path.write_bytes(text.encode())
    try:
        assert len(read_path(path, header=header)) > 0
    except ETreeError as error:
        assert error.__cause__ is None


@pytest.mark.parametrize(("header", "row"), [('"x" "y"', '"{}" 5 "a b"'), ("x\ty", "{}\t5\ta b")])
def test_a_table_that_r_wrote_with_row_names(saved, header, row):
    path = saved("\n".join([header, *map(row.format, range(1, 13))]))
    assert get_contents(read_path(path, "y")) == {"x": ("number", [5] * 12), "y": ("text", ["a b"] * 12)}


@pytest.mark.parametrize(("header", "row"), [("id,x,y", "{},5,2,a"), ("id x y", "{} Jo Li a")])
def test_a_split_cell_is_no_row_name(saved, header, row):
    with pytest.raises(ETreeError, match="line 2"):
        read_path(saved("\n".join([header, *map(row.format, range(1, 13))])), "y")


def test_a_forgotten_name_does_not_shift_the_target(saved):
    with pytest.raises(ETreeError, match="2 names for 3 columns"):
        read_path(saved("1,a,L\n2,b,R\n"), target="y", requested_columns=["x"], columns=("x", "y"))
    assert list(get_contents(read_path(saved("1,L,,\n2,R, ,\n"), columns=("x", "y")))) == ["x", "y"]


def test_a_json_table_is_refused_by_name(saved):
    for text in ('{"x":1,"y":"L"}\n{"x":2,"y":"R"}\n', '[\n  {\n    "x": 1,\n    "y": "L"\n  }\n]\n'):
        with pytest.raises(ETreeError, match="holds JSON"):
            read_path(saved(text), target="y")
