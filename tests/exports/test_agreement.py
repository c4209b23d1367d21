"""Every engine predicts what `etree classify` does, on the rows as they are stored."""

import csv
import math
import random
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone
from functools import cache

import pytest

import etree
from etree.cli import main
from etree.errors import ETreeError
from tests.exports.helpers import MARKUP, NO_LIMITS, SEEN, generate_new_rows, mine_random_table

PLZEN = unicodedata.normalize("NFD", "Plzeň")
DAYS = [date(2023, 12, 31), date(2024, 1, 2), date(2024, 2, 1), date(2024, 2, 29), date(2024, 11, 13)]
NUMBERS = [-1234.5, -0.25, 0, 0.1, 0.7, 12, 1000.5, 25000]
TOKYO = timezone(timedelta(hours=9))
# Header → the spellings of each value, and those of a missing value.
SPELLINGS = {
    "city": (
        [
            ["New York", "New  York", "new york", "New\xa0York", "New York\t"],
            ["Plzeň", PLZEN, "PLZEŇ"],
            ["Acme Inc.", "Acme Inc", " ACME INC"],
            ["it's \\", "IT'S \\"],
            ["Straße", "STRASSE"],
            ["zero\u200bwidth"],
        ],
        ["", " ", "?", "unknown"],
    ),
    "genotype": ([["AA"], ["Aa", "Aa "], ["aa"], ["áa"]], ["?"]),
    "net  income": (
        [[str(number), f" {number:e}"] for number in NUMBERS],
        ["", "NA", "-999", "-999.0", "NaN"],
    ),
    "price": ([[f"${number:,}", f"$ {number}"] for number in NUMBERS[2:]], ["", "n/a"]),
    "rate": ([[f"{number}%", f"{number} %"] for number in (0.7, 1.1, 5, 12.5, 33.3)], ["", "-"]),
    "Größe": ([[f"{number:,.2f}".translate(str.maketrans(",.", ".,"))] for number in NUMBERS], ["", "-999"]),
    "paid": ([["true", "True", " TRUE"], ["false", "FALSE"]], ["", "NA"]),
    "opened": ([[str(day), f"{day}T00:00:00", f"{day} 00:00"] for day in DAYS], ["", "NA"]),
    "closed": ([[f"{day:%d/%m/%Y}", f"{day.day}/{day.month}/{day.year}"] for day in DAYS], ["", "?"]),
    "due": ([[f"{day:%m/%d/%Y}"] for day in DAYS], [""]),
    "sent": (
        [[f"2024-01-01T{hour:02}:00:00Z", f"2024-01-01T{hour + 9:02}:00:00+09:00"] for hour in (1, 5, 8, 12)],
        [""],
    ),
    "start": ([["8:00", "08:00:00"], ["9:30"], ["14:00:30"], ["17:15"]], [""]),
}


def mine(data, **sections):
    return etree.mine(data, "y", **NO_LIMITS | sections, output={"top": 1, "count": "none"})


def write_csv(path, columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def mine_csv(directory, columns, data=None, **sections):
    path = write_csv(directory / "table.csv", columns)
    return etree.mine({"data": {"path": str(path), **(data or {})}, "target": "y", **NO_LIMITS, **sections})


@pytest.fixture(scope="module")
def generate_case(tmp_path_factory):
    @cache
    def generate(seed):
        rng, directory = random.Random(seed), tmp_path_factory.mktemp("case")
        names = [list(SPELLINGS)[seed % len(SPELLINGS)], *rng.sample(list(SPELLINGS), 1)]
        columns = {}
        for name in names:
            values, missing = SPELLINGS[name]
            columns[name] = [rng.choice(rng.choice([*values, missing])) for _ in range(90)]
        columns["y"] = rng.choices(["low", "mid", "it's high"], k=90)
        settings = {name: rng.choice(["each", "binary", None, None]) for name in names}
        search = {"min_frequency": 1, "max_depth": 4, "n_best": 1, "root": names[0]}
        result = mine_csv(
            directory, columns, {"missing": [-999, "unknown"]}, attributes=settings, search=search
        )
        result.save(directory / "result.etree")
        paths = [str(directory / name) for name in ("result.etree", "table.csv", "classified.csv")]
        assert main(["classify", *paths[:2], "-o", paths[2], "--verbatim"]) == 0
        with (directory / "classified.csv").open(encoding="utf-8", newline="") as file:
            classified = [row["predicted"] for row in csv.DictReader(file)]
        assert classified == result.predict(columns).tolist()
        assert sum(map(str.__ne__, classified, columns["y"], strict=True)) == result[0].errors
        return etree.load(paths[0]), columns, classified

    return generate


@pytest.mark.parametrize("seed", range(len(SPELLINGS)))
def test_varied_spellings_agree_with_classify(engine, generate_case, seed):
    result, columns, classified = generate_case(seed)
    assert len(set(classified)) > 1
    assert engine.predict(result, columns) == classified


@pytest.mark.parametrize("seed", range(8))
def test_typed_columns_with_unseen_values_agree(engine, seed):
    result, rows = etree.Result(mine_random_table(seed)), generate_new_rows(seed, 100)
    assert engine.predict(result, rows) == result.predict(rows).tolist()


def test_missing_code_and_nan_take_the_missing_branch(engine, tmp_path):
    result = mine_csv(tmp_path, {"x": [-999, 1, 2, 8, 9], "y": list("baabb")}, {"missing": -999})
    nan = None if engine.dialect == "mysql" else math.nan  # MySQL cannot store NaN.
    assert engine.predict(result, {"x": [-999, None, 1, 9]}) == list("bbab")
    result = mine_csv(tmp_path, {"x": [-999, 1, 2, 8, 9], "y": list("aaabb")}, {"missing": -999})
    assert engine.predict(result, {"x": [nan, 1.0, 9.0]}) == list("aab")


def test_missing_date_code_takes_the_missing_branch(engine, tmp_path):
    columns = {
        "x": ["1900-01-01", "0000-00-00", "2024-01-01", "2024-01-02", "2024-03-01"],
        "y": list("bbaab"),
    }
    result = mine_csv(tmp_path, columns, {"missing": ["1900-01-01", "0000-00-00"]})
    assert engine.predict(result, columns) == columns["y"]
    assert engine.predict(result, {"x": [date(1900, 1, 1), date(2024, 1, 1)]}) == ["b", "a"]


@pytest.mark.parametrize("split", ["each", "binary"])
def test_spellings_absent_from_training_agree(engine, split):
    result = mine(
        {"x": ["New York", "Plzeň", "Inc", "Inc", None], "y": list("ABCCD")}, attributes={"x": split}
    )
    rows = {"x": [" NEW   YORK\r", "new\xa0york", PLZEN, "PLZEŇ", "inc.", "", "?", " ", None, "new", "Plzen"]}
    assert engine.predict(result, rows) == result.predict(rows).tolist()


@pytest.mark.parametrize("setting", ["each", {"cuts": [0.7]}])
@pytest.mark.parametrize("column_type", ["real", "decimal"])
def test_narrow_number_types_compare_as_written(database, setting, column_type):
    columns = {"x": [0.1, 0.2, 0.3, 0.7], "y": list("ABCD" if setting == "each" else "AAAB")}
    assert (
        database.predict(mine(columns, attributes={"x": setting}), columns, {"x": column_type})
        == columns["y"]
    )


@pytest.mark.parametrize(
    "values", [[16777216, 16777217], [2.00000001, 2.00000003], [1.0, 1.0000000000000002]]
)
def test_close_numbers_stay_apart(engine, values):
    columns = {"x": values, "y": ["A", "B"]}
    assert engine.predict(mine(columns), columns) == ["A", "B"]


@pytest.mark.parametrize("split", ["each", "threshold"])
@pytest.mark.parametrize(
    "column_type, values",
    [
        ("date", DAYS[:4]),
        ("timestamp", [datetime(2024, 1, 1, 12, 0, 0, microsecond) for microsecond in (0, 1, 2, 999_999)]),
        (
            "timestamptz",
            [datetime(2024, 1, 1, hour, tzinfo=UTC).astimezone(TOKYO) for hour in (1, 5, 16, 23)],
        ),
        ("time", [time(0, 5), time(9, 30), time(9, 30, 1), time(23, 59)]),
        ("interval", [timedelta(minutes=minutes) for minutes in (1, 90, 26 * 60, 100 * 60)]),
    ],
)
def test_temporal_types_ignore_session_settings(engine, column_type, values, split):
    columns = {"x": values, "y": list("ABCD")}
    assert engine.predict(mine(columns, attributes={"x": split}), columns, {"x": column_type}) == columns["y"]


def test_integer_column_read_as_text(engine):
    columns = {"x": [1, 20, 300], "y": list("ABC")}
    result = mine(columns, reading={"types": {"x": "text"}})
    assert engine.predict(result, columns, {"x": "integer"}) == columns["y"]


def test_model_of_text_notation_accepts_typed_columns(database, tmp_path):
    result = mine_csv(tmp_path, {"x": ["1,5", "1.000,5"], "y": list("AB")})
    assert database.predict(result, {"x": [1.5, 1000.5]}) == list("AB")
    result = mine_csv(tmp_path, {"x": ["01.02.2024", "13.02.2024"], "y": list("AB")})
    assert database.predict(result, {"x": [date(2024, 2, 1), date(2024, 2, 13)]}, {"x": "date"}) == list("AB")


def test_unparsable_notation_is_refused_unless_typed(engine, tmp_path):
    result = mine_csv(tmp_path, {"day": ["1 Feb 2024", "13 Mar 2024"], "y": list("AB")})
    rows = {"day": [date(2024, 2, 1), date(2024, 3, 13)]}
    with pytest.raises(ETreeError, match=r"cannot parse the column 'day'.*--typed"):
        engine.predict(result, rows)
    assert engine.predict(result, rows, typed=True) == list("AB")


def test_markup_stays_text(engine):
    result = etree.mine(MARKUP, "třída", **NO_LIMITS)
    assert engine.predict(result, MARKUP) == MARKUP["třída"]


@pytest.mark.parametrize(
    "training_cells, unreadable",
    [
        (["01/13/2024", "12/30/2024"], ["1/2/2024 3:00 pm", "12/1/24", "30 Dec 2024"]),
        (["2024-01-13", "2024-12-30"], ["30.12.2024", "2024-12-30 3:00 pm"]),
        (["1,5", "1.000,5"], ["12 kg"]),
        (["1", "9"], ["1,234", "$9", "inf"]),
        (["8:00", "17:15"], ["5:15 pm"]),
    ],
)
def test_cell_in_an_unparsed_notation_gets_no_prediction(engine, training_cells, unreadable, tmp_path):
    if engine.dialect == "pmml" and training_cells[0] == "1":
        unreadable = []  # The field is a double, which the consumer parses.
    result = mine_csv(tmp_path, {"x": training_cells, "y": list("AB")})
    assert engine.predict(result, {"x": training_cells + unreadable}) == ["A", "B"] + [None] * len(unreadable)


@pytest.mark.parametrize(
    "training_cells, new_cells",
    [
        (["01/13/2024", "12/30/2024"], ["1/2/2024 10:00", "12/1/24", " 12/1/2024 ", "2024-12-01 24:00"]),
        (["2024-01-13", "2024-12-30"], [" 2024-12-01 ", "2024-12-01 10:00:60", "2024-12", "2024/12/01"]),
        (["2024-01-13T01:00Z", "2024-12-30T01:00Z"], [" 2024-12-01T10:00:00+09:00 ", "2024-12-01T10:00+09"]),
        (["1", "9"], ["inf", "-Infinity", "iNf", "８", " 8 "]),
        (["$1", "$9"], ["inf", "$８", "8"]),
        (["8:00", "17:15"], [" 21:00 ", "9 pm"]),
    ],
)
def test_sql_gives_the_predicted_class_or_null(database, training_cells, new_cells, tmp_path):
    result = mine_csv(tmp_path, {"x": [*training_cells, ""], "y": ["A", "B", "missing"]})
    expected = result.predict({"x": new_cells}).tolist()
    assert "missing" not in expected
    actual = database.predict(result, {"x": new_cells})
    assert [label or default for label, default in zip(actual, expected, strict=True)] == expected


@pytest.mark.parametrize(
    "sections",
    [
        {"attribute_defaults": {"text": "subset"}, "search": {"thresholds": 3, "max_depth": 3}},
        {"quality": {"class": [1, 2], "labels": "free"}},
        {"classes": {"cuts": [3]}},
    ],
    ids=["subsets and thresholds", "list of classes", "intervals of the target"],
)
def test_split_types_and_derived_classes_agree(engine, sections, tmp_path):
    rng, rows = random.Random(0), generate_new_rows(0, 100)
    columns = {name: rng.choices([*SEEN[name], None], k=200) for name in ("text", "size", "x")}
    columns["y"] = [
        rng.choice([1, 2, 3] if text in ("red", "blue") else [2, 3, 4, 5]) for text in columns["text"]
    ]
    result = mine(columns, **sections)
    expected = result.predict(rows).tolist()
    assert len(set(expected)) > 1
    assert engine.predict(result, rows) == expected
    (tmp_path / "tree.pmml").write_text(result.export("pmml"), encoding="utf-8")
    assert etree.load(tmp_path / "tree.pmml").predict(rows).tolist() == expected
