"""`where` and `conditions` through saving, classifying, showing and explaining."""

import csv
import io

import numpy as np
import polars as pl
import pytest

import etree as api
from tests.mining.helpers import generate_columns

NEW = "region,x\nnorth,0.9\nsouth,0.9\n,0.9\nNorth,0.1\n"


@pytest.fixture
def saved(etree, tmp_path):
    def saved(*settings):
        columns = generate_columns()
        columns["y"] = np.where((columns["region"] == "west") & (columns["x"] > 0.8), "a", columns["y"])
        pl.DataFrame(columns).write_csv(tmp_path / "t.csv")
        sets = [word for setting in ("attributes=[x]", *settings) for word in ("--set", setting)]
        assert etree("mine", tmp_path / "t.csv", "--target", "y", *sets, "-o", tmp_path / "r").status == 0
        return tmp_path / "r"

    return saved


def read_column(command_result, name="predicted"):
    return [row[name] for row in csv.DictReader(io.StringIO(command_result.out))]


@pytest.mark.parametrize("setting", ["where.region=north", "conditions.attributes=[region]"])
def test_rows_outside_get_no_class(etree, saved, write, setting):
    result = saved(setting)
    command_result = etree("classify", result, write(NEW), "--probabilities")
    assert read_column(command_result) == ["yes", "", "", "no"]
    assert read_column(command_result, "probability_yes")[1:3] == ["", ""]
    assert "2 of 4 rows got no class, being outside the part where region = north" in command_result.err
    assert "lacks the column 'region'" in etree("classify", result, write("x\n0.9\n")).err
    for form in ("text", "rules", "dot", "svg", "json", "pmml"):
        assert "region = north" in etree("show", result, "--format", form).out


def test_the_metrics_are_those_of_the_covered_rows(etree, saved, tmp_path):
    result = saved("where.region=north")
    loaded = api.load(result)
    assert (
        f"({loaded[0].errors} errors in {loaded.rows} rows)"
        in etree("classify", result, tmp_path / "t.csv").err
    )


def test_ranks_count_pairs_and_0_is_the_whole_table(etree, saved, write):
    result = saved("conditions.attributes=[region]")
    listed = etree("show", result, "--summary", "--format", "json").json["hypotheses"]
    assert [pair["condition"] for pair in listed[:2]] == ["region = north", "region = west"]
    assert etree("show", result, "--rank", 2).out.startswith("Pair 2, where region = west: score")
    assert str(api.load(result)[1]).startswith("Pair 2, where region = west: score")
    assert all(read_column(etree("classify", result, write(NEW), "--rank", 0)))
    assert "no pair of condition and tree of rank 9" in etree("show", result, "--rank", 9).err


def test_each_pair_votes_on_its_own_rows_in_the_classes_of_the_whole_table(saved):
    result, rows = api.load(saved("conditions.attributes=[region]")), {"region": ["north", "west", "east"]}
    rows["x"] = [0.9] * 3
    assert result.classes == ("a", "no", "yes") != result.parts[0].classes
    assert result.predict(rows, vote=2).tolist() == ["yes", "a", None]
    shares = result.predict_proba(rows, vote=2)
    assert shares[0].tolist() == [0, *result.parts[0].predict_proba(rows)[0]]
    assert np.isnan(shares[2]).all()


@pytest.mark.parametrize("extra_settings", [(), ("validation.holdout=0.25", "where.z={max: 0.9}")])
def test_a_pair_is_explained_with_the_rows_of_its_part(etree, saved, tmp_path, extra_settings):
    result = saved("conditions.attributes=[region]", *extra_settings)
    short_output, full = (
        etree("explain", result, "--rank", 2, *data) for data in ((), ("--data", tmp_path / "t.csv"))
    )
    assert "region = west" in short_output.out.splitlines()[0]
    assert set(short_output.out.splitlines()) < set(full.out.splitlines())


def test_untested_gains_are_reported_as_optimistic(etree, saved):
    for extra_settings, expects_warning in (((), True), (["validation.holdout=0.3"], False)):
        output = etree("show", saved("conditions.attributes=[region]", *extra_settings), "--summary")
        assert output.status == 0 and ("too good" in output.prose) == expects_warning
