"""A tree mined under `where` or a condition gives no class to other rows, in any format."""

import random
from datetime import date

import pytest

import etree
from etree.preprocessing.row_selection import match_where
from etree.tables.loading import convert_frame
from tests.exports.engines import select_in_sqlite
from tests.exports.helpers import CLASSES, NO_LIMITS, SEEN, generate_new_rows

WHERES = [
    {"text": ["red", "green", "it's", "?"]},
    {"text": "Žluť"},
    {"text": "?"},
    {"x": {"min": 0.1, "max": 2.00000001}},
    {"x": {"max": 0}, "flag": True},
    {"x": [0.1, 0.3, 16777217]},
    {"day": {"max": date(2024, 1, 31)}},
    {"day": {"min": date(2024, 1, 31)}, "size": ["low", "high"]},
]


def mine_rows(seed, **sections):
    rng = random.Random(seed)
    rows = {name: rng.choices([*values, None], k=300) for name, values in SEEN.items()}
    rows["y"] = rng.choices(CLASSES[seed % len(CLASSES)], k=300)
    return etree.mine(rows, "y", **NO_LIMITS, output={"top": 4, "count": "none"}, **sections)


def mine_pairs(seed):
    where = {"where": WHERES[seed]} if seed % 2 else {}
    return mine_rows(
        seed, conditions={"attributes": {"text": None, "x": {"cuts": [0.2]}, "day": None}}, **where
    )


@pytest.mark.parametrize("seed", range(len(WHERES)))
def test_where_decides_which_rows_get_a_class(seed, tmp_path):
    result, rows = mine_rows(seed, where=WHERES[seed]), generate_new_rows(seed, 300)
    labels = result.predict(rows).tolist()
    is_inside = match_where(convert_frame(rows), result.task.where).tolist()
    assert [label is not None for label in labels] == is_inside
    assert any(is_inside) and not all(is_inside)
    assert select_in_sqlite(result.export("sql"), rows) == labels
    (tmp_path / "tree.pmml").write_text(result.export("pmml"), encoding="utf-8")
    assert etree.load(tmp_path / "tree.pmml").predict(rows).tolist() == labels


@pytest.mark.parametrize("seed", range(4))
def test_sqlite_predicts_as_each_pair_does(seed):
    result, rows = mine_pairs(seed), generate_new_rows(seed, 300)
    for rank, part in enumerate(result.parts, 1):
        labels = result.predict(rows, rank=rank).tolist()
        assert None in labels
        assert (
            select_in_sqlite(result.export("sql", rank=rank), rows) == labels == part.predict(rows).tolist()
        )


@pytest.mark.parametrize("seed", [0, 4])
def test_pypmml_applies_the_row_filters(seed, pmml_consumer):
    rows = generate_new_rows(seed, 200)
    for result in (mine_pairs(seed), mine_rows(seed, where=WHERES[seed])):
        actual = [output.get("predicted_y") for output in pmml_consumer.score(result.export("pmml"), rows)]
        assert actual == result.predict(rows).tolist()


def test_where_survives_reduced_error_pruning():
    rows = {"x": [0, 1] * 40, "region": ["north"] * 60 + ["south"] * 20, "y": ["a", "b"] * 40}
    search = {"preset": "cart", "prune": "reduced_error"}
    result = etree.mine(rows, "y", where={"region": "north"}, search=search)
    assert result.predict({"x": [1, 1], "region": ["north", "south"]}).tolist() == ["b", None]
