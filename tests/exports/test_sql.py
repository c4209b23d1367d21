import csv
import sqlite3

import numpy as np
import pytest

import etree
from etree.cli import main
from etree.errors import ETreeError
from tests.exports.engines import select_in_sqlite
from tests.exports.helpers import generate_new_rows, mine_random_table, mine_without_limits, predict_columns


@pytest.mark.parametrize("seed", [0, 4, 8])
def test_optional_outputs_match_classify(database, seed, tmp_path):
    result, rows = etree.Result(mine_random_table(seed)), generate_new_rows(seed, 80)
    select_list = result.export("sql", dialect=database.dialect, leaf_index=True, probabilities=True)
    *probabilities, leaves, labels = zip(*database.select(select_list, rows), strict=True)
    assert list(labels) == result.predict(rows).tolist()
    np.testing.assert_allclose(
        np.array(probabilities, float).T, predict_columns(result[0].tree, rows).probabilities
    )

    paths = [str(tmp_path / name) for name in ("result.etree", "rows.csv", "classified.csv")]
    result.save(paths[0])
    with (tmp_path / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows, *zip(*rows.values(), strict=True)])
    assert main(["classify", *paths[:2], "--leaf-index", "-o", paths[2]]) == 0
    with (tmp_path / "classified.csv").open(encoding="utf-8") as file:
        assert list(leaves) == [int(row["leaf"]) for row in csv.DictReader(file)]


def test_deep_tree_does_not_overflow_the_parser(database):
    rows = {"x": [number / 2 for number in range(120)], "y": ["A", "B"] * 60}
    result = etree.Result(mine_without_limits(rows, search__preset="cart", search__max_depth="none"))
    assert result[0].depth > 100
    assert database.predict(result, rows) == rows["y"]


def test_size_is_linear_in_the_number_of_values():
    sizes = []
    for value_count in (500, 5000):
        rows = {"x": [f"value {index % value_count:04}" for index in range(2 * value_count)]}
        rows["y"] = ["A", "B"] * value_count
        expression = etree.Result(mine_without_limits(rows, attributes={"x": "each"})).export("sql")
        assert expression.count("WHEN") == 1
        sizes.append(len(expression))
    assert sizes[1] < 10 * sizes[0]
    assert select_in_sqlite(expression, rows) == rows["y"]


def test_absent_column_is_an_error_in_sqlite():
    expression = etree.Result(mine_without_limits({"x": [1, 2], "y": list("AB")})).export("sql")
    with pytest.raises(sqlite3.OperationalError, match="no such column: x"):
        select_in_sqlite(expression, {"z": [1, 2]})


def test_show_takes_the_dialect_and_the_outputs(tmp_path, capsys):
    etree.Result(mine_without_limits({"x": [1, 2], "y": list("AB")})).save(
        path := str(tmp_path / "result.etree")
    )
    assert main(["show", path, "--dialect", "mysql", "--leaf-index", "--probabilities"]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("/* MySQL */", "AS `leaf`", "AS `probability_A`", "AS `predicted`"))


@pytest.mark.parametrize(
    "format, options, message",
    [
        ("sql", {"dialect": "postgre"}, "Did you mean 'postgres"),
        ("svg", {"dialect": "mysql"}, "no option 'dialect'"),
    ],
)
def test_invalid_option_is_refused(format, options, message):
    with pytest.raises(ETreeError, match=message):
        etree.Result(mine_without_limits({"x": [1, 2], "y": list("AB")})).export(format, **options)
