from datetime import date, datetime

import pytest

from etree.errors import ETreeError
from etree.tables.loading import read_partition
from etree.task.model import Data
from tests.tables.helpers import get_contents, get_labels, read_path

HEADER = "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "1,a\n2,b",
        HEADER.replace("numeric", "numeric % note") + "1,a % note\n% note\n\n2,b%note",
        HEADER + "1,a,\n2,b,",
        HEADER + "1\ta\n2  b",
        HEADER + "'1', \"a\"\r\n2,'b'\r\n",
        HEADER + "{0 1}\n{0 2, 1 b}",
        HEADER.replace("numeric", "real [0,1]") + "1,a\n2,b",
        HEADER.replace("y {a,b}", "y{a b}").replace("@attribute", "@ATTRIBUTE\t") + "1,a\n2,b",
    ],
)
def test_syntax_that_weka_accepts(saved, text):
    assert get_contents(read_path(saved(text, "table.arff"))) == {
        "x": ("number", [1, 2]),
        "y": ("text", ["a", "b"]),
    }


def test_quoted_values_have_escapes_and_no_comments(saved):
    text = "@relation r\n@attribute 'a %' string\n@data\n'5%, {net}'\n'it\\'s'\n?"
    assert get_labels(read_path(saved(text, "table.arff"))["a %"]) == ["5%, {net}", "it's", None]


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ('"yy-MM-dd"', "24-01-15", date(2024, 1, 15)),
        ("MM/dd/yyyy", "01/02/2024", date(2024, 1, 2)),
        ("yyyyMMdd", "20240102", date(2024, 1, 2)),
        ("", "2024-01-02T03:04:05", datetime(2024, 1, 2, 3, 4, 5)),
        ("\"d MMM yyyy 'at' h:mm a\"", "'2 Jan 2024 at 3:04 PM'", datetime(2024, 1, 2, 15, 4)),
    ],
)
def test_dates_follow_the_declared_pattern(saved, pattern, text, expected):
    path = saved(f"@relation r\n@attribute d date {pattern}\n@data\n{text}\n", "table.arff")
    assert get_contents(read_path(path)) == {"d": ("date", [expected])}


def test_row_weights_become_the_weight_column(saved):
    path = saved(HEADER + "1,a,{3}\n2,b\n{0 3}, {0.5}\n", "table.arff")
    summary, codes = read_partition(Data(path=str(path)), target="y", requested_columns=["x"])
    name = summary.request.weight_column
    assert summary.value_counts[name].values[codes[name]].tolist() == [3, 1, 0.5]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,a\n2,c", "line 6, 'c' of 'y' is not a declared value"),
        ("one,a", "line 5, 'one' of 'x' is not a number"),
        ("1,a\n2", "line 6 has 1 values for 2 attributes"),
        ("1,'a", "quote in line 5"),
        ("{2 a}", "line 5 is not a valid sparse row"),
    ],
)
def test_an_invalid_row_is_refused_with_its_line(saved, rows, message):
    with pytest.raises(ETreeError, match=message):
        read_path(saved(HEADER + rows, "table.arff"))


def test_a_relational_attribute_is_refused_by_name(saved):
    bag = "@attribute bag relational\n@attribute z real\n@end bag\n@data"
    path = saved(HEADER.replace("@data", bag) + "1,a,'1\\n2'", "table.arff")
    table = read_path(path, "y")
    assert list(get_contents(table)) == ["x", "y"] and "'bag'" in table.notices[0]
    with pytest.raises(ETreeError, match="'bag' has the ARFF type relational"):
        read_path(path, "y", ["bag"])
