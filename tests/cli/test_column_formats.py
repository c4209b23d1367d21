"""New rows are parsed by the format that each column had in training."""

import csv
import io
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import etree as api
from etree.errors import ETreeError
from etree.estimators import CARTClassifier
from etree.tables.loading import read_table
from etree.tables.values import ColumnType
from etree.task import Data
from tests.cli.conftest import EXACT

CLASSES = ["lo", "lo", "hi", "hi"]
PERCENTAGES, DOLLARS = ["10%", "12%", "40%", "50%"], ["$10", "$12", "$40", "$50"]
COMMA_DECIMALS = ["1,5", "2,5", "1.000,5", "1.200,5"]
DAY_FIRST_DATES = ["13/01/2024", "14/02/2024", "13/10/2024", "14/12/2024"]
LOCAL_TIMESTAMPS = [f"2024-01-01T{hour}:00" for hour in ("08", "09", "15", "16")]
TIMES = ["8:00", "9:30", "14:00", "17:15"]


@pytest.fixture
def classify(etree, write, tmp_path):
    def run(training_values, new_values, *settings):
        rows = [f"{value}\t{label}" for value, label in zip(training_values, CLASSES, strict=True)]
        model = tmp_path / "model.etree"
        command_result = etree(
            "mine", write("\n".join(["x\ty", *rows])), "--target", "y", *EXACT, "-o", model
        )
        assert command_result.status == 0, command_result.err
        new_rows = write("\n".join(["x\tid", *(f"{value}\t1" for value in new_values)]), "new.tsv")
        return etree("classify", model, new_rows, *settings)

    return run


def get_predictions(output):
    assert output.status == 0, output.err
    return [row["predicted"] for row in csv.DictReader(io.StringIO(output.out))]


def mine_column(values, classes=CLASSES, **task):
    search = {"min_frequency": 1, "min_leaf": 1}
    frame = {"x": values, "y": classes}
    return api.mine(frame, target="y", search=search, quality={"leaf_penalty": 0}, **task)


@pytest.mark.parametrize(
    ("training_values", "new_values", "expected"),
    [
        (PERCENTAGES, ["12%", "45 %", "0"], ["lo", "hi", "lo"]),
        (DOLLARS, ["$11", "45"], ["lo", "hi"]),
        (COMMA_DECIMALS, ["1.234"], ["hi"]),
        (["1.5", "2.5", "1,000.5", "1,200.5"], ["1,234"], ["hi"]),
        (["1", "2", "1000", "1200"], ["1.234", "1,5"], ["hi", "lo"]),
        (DAY_FIRST_DATES, ["01/11/2024", "2024-01-11"], ["hi", "lo"]),
        (["01/13/2024", "02/14/2024", "10/13/2024", "12/14/2024"], ["01/11/2024"], ["lo"]),
        ([f"{text}Z" for text in LOCAL_TIMESTAMPS], ["2024-01-01T16:00+09:00"], ["lo"]),
        (TIMES, ["15:00", "10:00:30", "1 pm", "12:10 AM"], ["hi", "lo", "hi", "lo"]),
        (["1:00:00", "2:00:00", "26:00:00", "2 days, 1:00:00"], ["3:00:00", "P1DT1H"], ["lo", "hi"]),
        (["2024-01", "2024-02", "2024-09", "2024-10"], ["2024-12", "2023Q4"], ["hi", "lo"]),
    ],
)
def test_new_values_follow_the_training_format(classify, training_values, new_values, expected):
    assert get_predictions(classify(training_values, new_values)) == expected


@pytest.mark.parametrize(
    ("training_values", "new_value", "message"),
    [
        (PERCENTAGES, "12", "has no unit, but the training values had the unit %"),
        (DOLLARS, "45%", "has the unit %, but the training values had the unit $"),
        (DOLLARS, "¥45", "has the unit ¥"),
        (["10", "12", "40", "50"], "45%", "the training values had no unit"),
        (COMMA_DECIMALS, "1.5", "contradicts the column's decimal mark ','"),
        (["1.5", "2.5", "8", "9"], "1,5", "contradicts the column's decimal mark '.'"),
        (["1", "2", "1000", "1200"], "1,234", "may have decimals or grouped thousands"),
        (DAY_FIRST_DATES, "02/13/2024", "contradicts the column's date order, day first"),
        (LOCAL_TIMESTAMPS, "2024-01-01T16:00+09:00", "has a time zone"),
        (LOCAL_TIMESTAMPS, "01/02/2024", "may have the day or the month first"),
        ([f"{text}Z" for text in LOCAL_TIMESTAMPS], "2024-01-01 16:00", "has no time zone"),
        (TIMES, "15", "is not a time"),
    ],
)
def test_a_contradiction_names_column_and_line(classify, training_values, new_value, message):
    output = classify(training_values, [training_values[0], new_value])
    assert output.status == 2
    assert all(part in " ".join(output.err.split()) for part in ("Column 'x'", "line 3", message)), output.err


def test_a_setting_overrides_the_training_format(classify):
    assert get_predictions(classify(COMMA_DECIMALS, ["1.234"], "--set", "data.decimal=.")) == ["lo"]


@pytest.mark.parametrize(
    "training_values", [DAY_FIRST_DATES, ["2024-01-01", "2024-02-01", "2024-10-01", "2024-12-01"]]
)
def test_the_date_order_holds_across_batches(classify, monkeypatch, training_values):
    monkeypatch.setattr("etree.results.classifier._BATCH_ROWS", 10)
    output = classify(training_values, ["13/02/2024", *["01/11/2024"] * 25, "02/13/2024"])
    assert output.status == 2 and "line 28" in output.err


@pytest.mark.parametrize(
    ("training_values", "new_values", "message"),
    [
        ([1, 2, 8, 9], pl.Series([timedelta(seconds=8)]), "is not a number but a duration"),
        (PERCENTAGES, [12], "the unit %"),
        (["on", "on", "off", "off"], [True], "is a boolean"),
        (LOCAL_TIMESTAMPS, pd.Series([datetime(2024, 1, 1, tzinfo=UTC)]), "has a time zone"),
        (LOCAL_TIMESTAMPS, pl.Series([datetime(2024, 1, 1, tzinfo=UTC)]), "has a time zone"),
    ],
)
def test_typed_cells_that_contradict_the_format_are_refused(training_values, new_values, message):
    with pytest.raises(ETreeError, match=f"Column 'x', row 1: .*{message}"):
        mine_column(training_values).predict({"x": new_values})


@pytest.mark.parametrize("labels", [("1", "2"), ("1.0", "2.00")])
def test_declared_numeric_categories_match_by_value(labels):
    result = mine_column(pd.Categorical(np.repeat(labels, 2)))
    assert result.predict({"x": ["1.0", "2.0", "2"]}).tolist() == ["lo", "hi", "hi"]


@pytest.mark.parametrize("labels", [("hid", "hId"), ("a b", "a  b"), ("Inc", "Inc."), ("1", "1.0")])
def test_declared_categories_are_never_merged(labels):
    values = pd.Series(np.repeat(labels, 2), dtype="category")
    assert mine_column(values).predict({"x": list(labels)}).tolist() == ["lo", "hi"]
    assert sorted(mine_column([1, 2, 8, 9], values).predict({"x": [1, 9]})) == sorted(labels)


@pytest.mark.parametrize(
    "values", [pd.Categorical([1, 1, 0, 0]), ["True", "True", "False", "False"], list("YYN?")]
)
def test_an_estimator_matches_booleans_to_its_categories(values):
    model = CARTClassifier().fit(pd.DataFrame({"flag": values}), CLASSES)
    assert model.predict(pd.DataFrame({"flag": [True, False]})).tolist() == ["lo", "hi"]


def test_an_estimator_error_names_the_column():
    model = CARTClassifier().fit(pd.DataFrame({"net  income": [1, 2, 8, 9]}), CLASSES)
    with pytest.raises(ETreeError, match="Column 'net  income', row 2"):
        model.predict(pd.DataFrame({"net  income": ["1", "many"]}))


SIZES = ["XS", "S", "M", "L", "XL"]
USED_SIZES = ["XS", "S", "L", "XL"]


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(USED_SIZES, SIZES, ordered=True),
        pl.Series(USED_SIZES, dtype=pl.Enum(SIZES)),
        pa.DictionaryArray.from_arrays([0, 1, 3, 4], SIZES, ordered=True),
    ],
)
def test_ordered_categories_split_by_a_threshold(values):
    result = mine_column(values, attributes={"x": "threshold"})
    assert [result[0].tree.used_attributes[0].get_label(code) for code in range(5)] == SIZES
    assert result.predict({"x": USED_SIZES}).tolist() == CLASSES


DURATIONS = [timedelta(hours=1), timedelta(days=2, seconds=1.5), None]
CLOCK_TIMES = [time(8), time(17, 15, 30), None]


@pytest.mark.parametrize(
    ("kind", "expected", "sources"),
    [
        (ColumnType.DURATION, [3600, 172801.5], [DURATIONS, ["0 days 01:00:00", "48:00:01.5", ""]]),
        (ColumnType.TIME, [28800, 62130], [CLOCK_TIMES, ["8:00", "5:15:30 PM", ""]]),
        (ColumnType.NUMBER, [0.05, 12.5], [[Decimal("0.05"), Decimal("12.50"), None]]),
    ],
)
def test_every_source_gives_one_type(kind, expected, sources):
    for source in sources:
        for convert in (list, pd.Series, pl.Series, pa.array):
            column = read_table(None, frame={"x": convert(source)})["x"]
            assert (column.kind, column.values.tolist(), column.codes.tolist()) == (kind, expected, [0, 1, 2])


def test_periods_are_their_first_days():
    periods = pd.Series(pd.period_range("2024-01", periods=2, freq="M"))
    for source in (periods, list(periods), pa.array(periods), periods.astype(str)):
        column = read_table(None, frame={"x": source})["x"]
        assert [str(column.get_label(code)) for code in column.codes] == ["2024-01-01", "2024-02-01"]


@pytest.mark.parametrize("values", [["2010-11", "2011-12"], ["59:30", "1:02:10"]])
def test_seasons_and_ambiguous_durations_stay_text(values):
    assert read_table(None, frame={"x": values})["x"].kind is ColumnType.TEXT


def test_the_format_records_the_stored_spellings(write):
    path = write("net  income,city\n-999,New  York\n NA,new york\n5,New York\n")
    income, city = (column.format for column in read_table(Data(path=str(path), missing=["-999"])).columns)
    assert (income.source_name, income.missing_numbers) == ("net  income", (-999,))
    assert city.spellings == {"New  York": "New York", "new york": "New York"}


def test_too_many_fuzzy_sets_are_refused():
    with pytest.raises(ETreeError, match="60,000 sets, and the limit is 100"):
        mine_column([1, 2, 8, 9], attributes={"x": {"fuzzy": 60000}})


def test_arff_categories_match_numbers_in_a_csv_file(write):
    header = "@relation r\n@attribute x {1,2}\n@attribute y {lo,hi}\n@data\n"
    result = api.mine(write(header + "1,lo\n2,hi\n" * 5, "table.arff"), "y")
    assert result.predict(write("x\n1.0\n2.0\n")).tolist() == ["lo", "hi"]


def test_a_parquet_duration_is_refused_in_a_column_of_numbers(tmp_path):
    pl.DataFrame({"x": [timedelta(seconds=8)]}).write_parquet(tmp_path / "new.parquet")
    with pytest.raises(ETreeError, match=r"Column 'x'.*is not a number but a duration"):
        mine_column([1, 2, 8, 9]).predict(tmp_path / "new.parquet")


@pytest.mark.parametrize(
    "text", ["name,x\nShell,1\nBP,7\nTotal,4\n", "name,x\nAl,1\nBo,7\nMary Ann,\n", "x\n1\n\n7\n"]
)
def test_every_row_that_could_be_data_gets_a_prediction(etree, write, tmp_path, text):
    mine_column([1, 2, 8, 9]).save(tmp_path / "model.etree")
    predictions = get_predictions(etree("classify", tmp_path / "model.etree", write(text)))
    assert len(predictions) == 3 and set(predictions) == {"lo", "hi"}
