from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from etree.errors import ETreeError
from etree.tables.loading import convert_array, read_table
from etree.tables.values import ColumnType, parse_value
from etree.task.model import Data
from tests.tables.helpers import assert_identical, get_labels, read_path


def parse_cells(cells, **settings):
    return read_table(Data(**settings), frame={"x": cells})


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["None", "Mild", "", "?"], "text", ["None", "Mild", None, None]),
        (["1", "NA", "n/a", "#DIV/0!", "-"], "number", [1, None, None, None, None]),
        (["007", "07", "7"], "text", ["007", "07", "7"]),
        (["16777216", "16777217", "2.00000001"], "number", [16777216, 16777217, 2.00000001]),
        (["9007199254740993", "9007199254740992"], "text", ["9007199254740993", "9007199254740992"]),
        (np.array([2**53 + 1, 2**53]), "text", ["9007199254740993", "9007199254740992"]),
        ([2**70 + 1, None], "text", [str(2**70 + 1), None]),
        (["yes", "no"], "text", ["yes", "no"]),
        (["TRUE", "false", "NA"], "boolean", [True, False, None]),
        (["1,5", "1.234,5", "1 000"], "number", [1.5, 1234.5, 1000]),
        (["1,234.5", "1,234", "12,34,567"], "number", [1234.5, 1234, 1234567]),
        (["1.234", "2.500"], "number", [1.234, 2.5]),
        (["−5 %", "1e-3%", "１２.３％"], "number", [-0.05, 0.00001, 0.123]),
        (["($1,200.50)", "$3"], "number", [-1200.5, 3]),
        (["$5", "€5"], "text", ["$5", "€5"]),
        (["2", "3", "4", "5more"], "text", ["2", "3", "4", "5more"]),
        (["1.2.3", "1.2.10", "10-12", "1_000"], "text", ["1.2.3", "1.2.10", "10-12", "1_000"]),
        (["13/01/2024", "01/02/2024"], "date", [date(2024, 1, 13), date(2024, 2, 1)]),
        (["1/13/24", "1/2/24 1:30 PM"], "date", [date(2024, 1, 13), datetime(2024, 1, 2, 13, 30)]),
        (
            ["5 Jan 2024", "January 5, 2024", "05-Jan-24", "5.1.2024", "2024/1/5"],
            "date",
            [date(2024, 1, 5)] * 5,
        ),
        (["2024-01-05T10:00:00.5+01:00"], "date", [datetime(2024, 1, 5, 9, 0, 0, 500000)]),
        ([datetime.max], "date", [datetime.max.replace(microsecond=0)]),
        (np.array([0.1, 16.95, np.nan], np.float32), "number", [0.1, 16.95, None]),
        ([1, "2", 2.5, None], "number", [1, 2, 2.5, None]),
        ([True, 1, "a"], "text", ["true", "1", "a"]),
        (["Yes", "yes", "yes ", "Yes.", "no"], "text", ["yes", "yes", "yes", "yes", "no"]),
        (["aa", "Aa", "AA"], "text", ["aa", "Aa", "AA"]),
        (["caf\xe9", "cafe\u0301"], "text", ["café", "café"]),
    ],
)
def test_kinds_and_values(cells, kind, expected):
    column = parse_cells(cells)["x"]
    assert (column.kind, get_labels(column)) == (kind, expected)
    assert list(map(type, get_labels(column))) == list(map(type, expected))
    assert list(column.values) == sorted(set(column.values))


@pytest.mark.parametrize(
    ("cells", "setting", "value", "first"),
    [
        (["1,234", "5,678"], "decimal", ",", 1.234),
        (["1,234", "5,678"], "decimal", ".", 1234),
        (["01/02/2024", "03/04/2024"], "date_format", "%m/%d/%Y", date(2024, 1, 2)),
        (["unknown", *map(str, range(20))], "missing", ("unknown",), None),
        (["unknown", *["1", "2"] * 100], "types", {"X": "text"}, "unknown"),
        (["1.5", "1,5"], "types", {"x": "text"}, "1.5"),
        (["13/1/2024", "1/13/2024"], "types", {"x": "text"}, "13/1/2024"),
        ([np.inf, 1.0], "missing", ("inf",), None),
    ],
)
def test_an_ambiguous_column_names_the_setting_that_decides_it(cells, setting, value, first):
    with pytest.raises(ETreeError, match=f"'x'.*data.{setting}"):
        parse_cells(cells)
    assert get_labels(parse_cells(cells, **{setting: value})["x"])[0] == first


def test_other_columns_decide_the_decimal_mark(saved):
    assert get_labels(read_path(saved("a;b\n1.234;0,5\n"))["a"]) == [1234]
    assert get_labels(read_path(saved('a,b\n1.234,"1,2"\n2.5,"3,4"\n'))["a"]) == [1.234, 2.5]
    with pytest.raises(ETreeError, match=r"data\.decimal"):
        read_path(saved("a;b\n1.234;x\n"))


def test_respelling_is_reported_and_can_be_overridden():
    assert "read as one value" in parse_cells(["Yes", "yes"]).notices[0]
    assert "'yes ' is read as 'yes'" in parse_cells(["yes ", "yes"]).notices[0]
    assert "kept apart" in parse_cells(["aa", "Aa"]).notices[0]
    assert len(parse_cells(["Yes", "yes"], case_sensitive=True)["x"].values) == 2
    assert len(parse_cells(["aa", "Aa"], case_sensitive=False)["x"].values) == 1


@pytest.mark.parametrize("cells", [[-999, 1], ["-999.0", "1"], [-999.0, 1.0]])
def test_a_numeric_marker_is_missing_in_every_spelling(cells):
    assert get_labels(parse_cells(cells, missing=("-999",))["x"]) == [None, 1]


def test_declared_types():
    assert get_labels(parse_cells([1, 20], types={"x": "text"})["x"]) == ["1", "20"]
    assert get_labels(parse_cells(["007"], types={"x": "number"})["x"]) == [7]
    assert get_labels(parse_cells([0, 1], types={"x": "boolean"})["x"]) == [False, True]
    assert get_labels(parse_cells([20240131], types={"x": "date"}, date_format="%Y%m%d")["x"]) == [
        date(2024, 1, 31)
    ]
    with pytest.raises(ETreeError, match="too long"):
        parse_cells([2**53, 2**53 + 1], types={"x": "number"})
    with pytest.raises(ETreeError, match="no column 'z'"):
        parse_cells([1], types={"z": "text"})


def test_the_fast_path_for_plain_numbers_agrees_with_the_rules():
    numbers = np.random.default_rng(0).normal(size=3000) * 10.0 ** np.arange(-15, 15).repeat(100)
    cells = [*map(repr, numbers.tolist()), "NA", "?", None, " 5", "+5.", ".5", "-0"]
    by_the_rules = parse_cells([*cells, "n/a"])
    commas = [cell and cell.replace(".", ",") for cell in cells]
    for container_type in (list, pl.Series):
        assert_identical(parse_cells(container_type([*cells, None])), by_the_rules)
        assert_identical(parse_cells(container_type([*commas, None]), decimal=","), by_the_rules)


def test_values_are_found_as_a_task_spells_them():
    numbers, words = convert_array("x", [7, 10.5]), convert_array("x", ["7", "No", "yes"])
    assert [numbers.find(label) for label in ("7", 7, "10.50", 8, "a")] == [0, 0, 1, None, None]
    assert [words.find(label) for label in (7, "no ", True, "maybe")] == [0, 1, 2, None]
    assert [convert_array("x", [True, False]).find(label) for label in ("yes", "FALSE", True)] == [
        1,
        0,
        1,
    ]
    assert convert_array("x", ["2024-01-31"]).find("31.1.2024") == 0
    with pytest.raises(ETreeError, match="2024-01-31"):
        parse_value(ColumnType.DATE, "1/2/2024")


def test_shares_among_percentages_are_not_guessed():
    with pytest.raises(ETreeError, match=r"'0\.12' may be a percentage or a share"):
        parse_cells(["15%", "0.12"])
    with pytest.raises(ETreeError, match="'１２' may be a percentage or a share"):
        parse_cells(["15%", "１２"])
    assert get_labels(parse_cells(["0.5%", "0", "57%"])["x"]) == [0.005, 0, 0.57]
