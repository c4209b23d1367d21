import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from etree.errors import ETreeError
from etree.tables.loading import convert_array, convert_frame, read_table
from etree.tables.new_rows import read_batches
from etree.tables.values import ColumnType
from etree.task.model import Data
from tests.tables.helpers import EXPECTED_CONTENTS, get_contents, get_labels, parse_frame

COLUMNS = {name: cells for name, (_, cells) in EXPECTED_CONTENTS.items()}


@pytest.mark.parametrize(
    "frame",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).astype({"opened": "datetime64[ns]", "status": "category", "rate": "float32"}),
        pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
        pd.DataFrame(COLUMNS).to_dict("records"),
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS).cast({"amount": pl.Decimal(12, 2), "status": pl.Categorical}),
        pa.table(COLUMNS),
    ],
)
def test_every_kind_of_frame_gives_the_same_table(frame):
    assert get_contents(convert_frame(frame)) == EXPECTED_CONTENTS
    assert (
        get_contents(
            parse_frame(frame, {name: ColumnType(kind) for name, (kind, _) in EXPECTED_CONTENTS.items()})
        )
        == EXPECTED_CONTENTS
    )
    assert [len(original) for original, _ in read_batches(None, schema={}, frame=frame, batch_size=3)] == [
        3,
        1,
    ]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [50, 40_001])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.bool_, np.uint64, np.float64])
def test_arrays_are_ranked_as_numpy_ranks_them(dtype, rows, order):
    scales = [0, 2, 200, 70_000, 2**40]
    integers = (np.random.default_rng(0).random((rows, 5)) * scales).astype(np.int64)
    matrix = np.asarray(integers.astype(dtype), order=order)
    if dtype is np.float64:
        matrix[::7, 1], matrix[-1, 2] = np.nan, -0.5
    for cells, column in zip(matrix.T, convert_frame(matrix).columns, strict=True):
        values, codes = np.unique(cells, return_inverse=True)
        assert column.values.tolist() == values[values == values].tolist()
        assert column.codes.dtype.kind == "u" and (column.codes == codes).all()


@pytest.mark.parametrize(("values", "dtype"), [(255, np.uint8), (256, np.uint16), (65_536, np.uint32)])
def test_the_missing_code_fits(values, dtype):
    column = convert_array("x", np.append(np.arange(values), np.nan))
    assert (column.codes.dtype, column.codes[-1]) == (dtype, values)


def test_verbatim_respells_and_retypes_nothing():
    cells = ["Yes", "yes ", "?", "", "1", None]
    assert get_labels(convert_frame({"x": cells}, verbatim=True)["x"]) == cells
    with pytest.raises(ETreeError, match="too long"):
        convert_array("x", np.array([2**53, 2**53 + 1]), verbatim=True)


def test_declared_categories_are_text_but_classes_keep_their_type():
    frame = pd.DataFrame({"x": [1, 2], "y": [10, 30]}, dtype="category")
    assert get_contents(read_table(None, frame=frame, target="y")) == {
        "x": ("text", ["1", "2"]),
        "y": ("number", [10, 30]),
    }


def test_names_are_found_in_another_case_where_only_one_fits():
    table = convert_frame(np.eye(3), names=["Loan size", "ab", "AB"])
    assert table[" loan  SIZE"].name == "Loan size" and table["AB"].name == "AB"
    assert "Ab" not in table


@pytest.mark.parametrize(
    "frame", [np.zeros(3), {"a": [1], "b": [1, 2]}, {"a": 1}, {}, np.zeros((0, 2)), pd.Series([1])]
)
def test_a_non_table_value_is_refused(frame):
    with pytest.raises(ETreeError):
        read_table(None, frame=frame)


def test_arrays_and_bundled_data_need_no_heavy_library():
    script = (
        "import sys, numpy; from etree.tables.loading import *; from etree.task.model import Data;"
        "convert_frame(numpy.array([['a', '1']])); read_table(Data(dataset='iris'));"
        "print({'polars', 'pandas', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_new_rows_take_the_kinds_of_training(saved):
    path = saved("ID,Code,day,size\n1,7,13/01/2024,1.50\n2,007,01/02/2024,NA\n")
    column_types = {
        "code": ColumnType.TEXT,
        "day": ColumnType.DATE,
        "size": ColumnType.NUMBER,
        "absent": ColumnType.TEXT,
    }
    (original, first), (_, second) = read_batches(Data(path=str(path)), schema=column_types, batch_size=1)
    assert original.to_dicts() == [{"ID": "1", "Code": "7", "day": "13/01/2024", "size": "1.50"}]
    assert get_contents(first)["code"] == ("text", ["7"]) and "absent" not in first
    assert get_labels(second["day"])[0].month == 2
    assert get_contents(second)["size"] == ("number", [None])


def test_a_word_among_new_numbers_is_refused():
    with pytest.raises(ETreeError, match="'many' is not a number"):
        parse_frame({"x": ["1", "many"]}, {"x": ColumnType.NUMBER})
