import pytest

from etree.errors import ETreeError
from etree.tables.request import ReadRequest
from etree.tables.sources import iter_batches
from etree.task.model import Data
from tests.tables.helpers import get_contents, get_labels, read_path

SURVEY = "id,Pets?,,,,,,Buys\n,cat,dog,fish,bird,horse,rat,Response\n1,1,0,1,0,1,0,yes\n2,0,1,0,1,0,1,no\n"
QUESTIONS = "Smokes,Buys\nResponse,Response\nyes,yes\nyes,yes\nno,no\nno,no\n"
UNITS = "mass,height,y\nkg,cm,\n60,170,a\n80,180,b\n"


@pytest.mark.parametrize("title", ["", "A survey\n\n", "A survey\n"])
@pytest.mark.parametrize("uses_target", [True, False])
@pytest.mark.parametrize(
    ("text", "names", "row_count"),
    [
        (
            SURVEY,
            ["id", *(f"Pets? {pet}" for pet in ("cat", "dog", "fish", "bird", "horse", "rat")), "Buys"],
            2,
        ),
        (QUESTIONS, ["Smokes", "Buys"], 4),
        (UNITS, ["mass", "height", "y"], 2),
        ("Body,,y\nmass,height,\n60,170,a\n80,180,b\n", ["Body mass", "Body height", "y"], 2),
    ],
)
def test_two_header_rows(saved, title, text, names, row_count, uses_target):
    table = read_path(saved(title + text), names[-1] if uses_target else None, header_rows=2)
    assert (list(get_contents(table)), len(table)) == (names, row_count)


def test_the_target_may_be_in_the_lower_header_row(saved):
    table = read_path(saved("Body,,Outcome\nmass,height,y\n60,170,a\n80,180,b\n"), "y", header_rows=2)
    assert (list(get_contents(table)), len(table)) == (["Body mass", "Body height", "y"], 2)


def test_a_second_header_row_is_reported_with_its_setting(saved):
    with pytest.raises(ETreeError, match=r"line 1.*data\.header_rows: 2"):
        read_path(saved(SURVEY), "Buys")
    for text in (UNITS, "mass,y\n(kg),\n60,a\n"):
        with pytest.raises(ETreeError, match=r"line 2.*data\.header_rows: 2"):
            read_path(saved(text), "y")
    (notice,) = read_path(saved(QUESTIONS), "Buys").notices
    assert "line 2" in notice and "data.header_rows: 2" in notice
    table = read_path(saved(QUESTIONS), "Buys", header_rows=1)
    assert (len(table), table.notices) == (5, ())


@pytest.mark.parametrize(
    "header",
    [
        "x\tgrade\tname\tw\ty\nc\td\ts\tc\ta b\n\t\tm\tw\tc\n",
        "x\tgrade\tname\tw\ty\ncontinuous\t1 2\tstring\tc\tdiscrete\nunit=cm\t\tmeta\tweight\tclass\n",
        "x\tD#grade\tmS#name\twC#w\tcD#y\n",
    ],
)
def test_orange_headers_declare_types_and_roles(saved, header):
    path = saved(header + "1.5\t1\tAl\t2\ta\n~\t2\tBo\t3\tb\n", "table.tab")
    table = get_contents(read_path(path, "y", ["x", "grade"]))
    assert (table["x"], table["grade"]) == (("number", [1.5, None]), ("text", ["1", "2"]))
    request = ReadRequest(Data(path=str(path)), "y")
    list(iter_batches(request))
    assert (request.weight_column, request.auxiliary_columns) == ("w", {"name", "w"})


@pytest.mark.parametrize("separator", ",; \t")
@pytest.mark.parametrize("settings", [{}, {"header": True, "columns": ("p", "q")}])
def test_row_names_written_by_r(saved, separator, settings):
    path = saved('"x","y"\n"1",1,"a"\n"2",8,"b"\n'.replace(",", separator))
    table = read_path(path, "q" if settings else "y", **settings)
    assert [get_labels(column) for column in table.columns] == [[1, 8], ["a", "b"]]


@pytest.mark.parametrize("header", [",,", ",,y", "1,2,3"])
def test_replacing_a_sparse_header_loses_no_row(saved, header):
    assert len(read_path(saved(header + "\n1,2,a\n3,4,b\n"), "r", header=True, columns=("p", "q", "r"))) == 2


def read_row_numbers(path, **settings):
    request = ReadRequest(Data(path=str(path), **settings), optional_columns=["x"], keep_all_rows=True)
    return [number for batch in iter_batches(request) for number in batch.row_numbers]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,x\nShell,1\nBP,7\nTotal,4\n", [2, 3, 4]),
        ("name,x\nAl,1\nBo,7\nMary Ann,\n", [2, 3, 4]),
        ("x\n1\n\n7\n\n", [2, 3, 4]),
        ("name,x\n,\nAl,1\n\nBo,7\n,\n", [2, 3, 5, 6]),
        ("id,x\n1,1\n2,7\nTotal,8\n\nSource: the bank\n", [2, 3]),
        ('A title\nname,x\n"A\nl",1\nBo,7\n', [3, 5]),
    ],
)
def test_prediction_keeps_every_row_that_could_be_data(saved, text, expected):
    assert read_row_numbers(saved(text)) == expected


def test_prediction_keeps_a_first_row_that_looks_like_a_title(saved):
    assert read_row_numbers(saved("Mary Ann,\nAl,1\nBo,7\n"), columns=("name", "x")) == [1, 2, 3]


@pytest.mark.parametrize(("last_row", "row_count"), [("Total,4,1", 3), ("Total,8,1", 2), ("Total,4,", 2)])
def test_training_keeps_a_row_named_total_that_is_no_sum(saved, last_row, row_count):
    assert len(read_path(saved(f"name,x,y\nShell,1,0\nBP,7,1\n{last_row}\n"), "y")) == row_count
