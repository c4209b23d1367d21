"""The overview, the summary and selections, through the commands and Python."""

import csv
import io

import numpy as np
import pytest

import etree as api
from tests.cli.conftest import TASKS
from tests.cli.test_hard_inputs import HUGE, generate_binary_table

pytestmark = pytest.mark.usefixtures("released_defaults")

WINE = TASKS / "wine.yaml"
ROWS = {"p": [0, 0, 1, 1], "q": [0, 0, 1, 1], "y": [*"AABB"]}


@pytest.fixture(scope="module")
def result():
    return api.mine(WINE)


def test_the_report_has_the_best_of_each_root_and_size(etree, result):
    brief = etree("mine", WINE).prose
    assert all(f"{best.root} {best.score:.4f}" in brief for best in result.overview.roots[:5])
    rows = [line.split() for line in etree("mine", WINE, "--summary").out.splitlines()]
    for best in result.overview.roots:
        assert [best.root, f"{best.score:.4f}"] in [row[:2] for row in rows]
    smallest = result.overview.sizes[0]
    assert [str(smallest.leaves), f"{smallest.quality:.4f}", str(smallest.errors)] in [
        row[:3] for row in rows
    ]
    assert "recurring rule" not in brief


@pytest.mark.parametrize(("form", "show_format"), [("table", "text"), ("json", "json")])
def test_show_repeats_the_output_of_mine(etree, tmp_path, form, show_format):
    options = ("--set", "validation.holdout=0.3", "--summary", "--format", form, "-o", tmp_path / "r")
    mine_output = etree("mine", WINE, *options).out
    assert etree("show", tmp_path / "r", "--summary", "--format", show_format).out == mine_output
    assert ("best score without it" if form == "table" else '"best_without"') in mine_output


def test_a_tree_is_chosen_by_its_root_or_size(etree, result, tmp_path):
    result.save(tmp_path / "r")
    root, size = result.overview.roots[-1], result.overview.sizes[0]
    show_output = etree("show", tmp_path / "r", "--root", root.root.upper(), "--format", "json").json
    assert (show_output["score"], show_output["attributes"]) == (root.score, root.attributes)
    assert etree("explain", tmp_path / "r", "--leaves", size.leaves).out == result.explain(leaves=size.leaves)
    assert "Its sizes are" in etree("show", tmp_path / "r", "--leaves", 1).err
    assert "No sound tree has the root" in etree("show", tmp_path / "r", "--root", "nothing").err
    assert "--summary is text or json" in etree("show", tmp_path / "r", "--summary", "--format", "svg").err


@pytest.mark.parametrize(("key", "value"), [("distinct", "root"), ("diverse", 4), ("sample", 6)])
def test_python_selects_as_a_task_does(etree, result, key, value):
    listed = etree("mine", WINE, "--set", f"output.{key}={value}", "--format", "json").json["hypotheses"]
    chosen = getattr(result, key)(value)
    assert sorted((h["score"], h["attributes"]) for h in listed) == sorted(
        (h.score, h.attributes) for h in chosen
    )
    assert [hypothesis.rank for hypothesis in chosen] == [entry["rank"] for entry in listed]


def test_disagreement_of_new_rows(etree, write, tmp_path):
    result = api.mine(ROWS, "y", output={"reduce": "idle"})
    result.save(tmp_path / "r")
    assert result.disagreement({"p": [1, 1], "q": [1, 0]}).tolist() == [0, 0.5]
    assert not result.disagreement().any()
    new = write("p,q\n1,1\n1,0\n")
    rows = csv.DictReader(
        io.StringIO(etree("classify", tmp_path / "r", new, "--vote", 2, "--disagreement").out)
    )
    assert [float(row["disagreement"]) for row in rows] == [0, 0.5]
    assert "Only a vote" in etree("classify", tmp_path / "r", new, "--disagreement").err


def test_disagreement_keeps_to_where():
    result = api.mine(ROWS | {"z": [1, 1, 1, 2]}, "y", attributes=["p", "q"], where={"z": 1})
    np.testing.assert_equal(result.disagreement({"p": [1, 1], "q": [0, 0], "z": [1, 2]}), [0.5, np.nan])


def test_no_summary_is_begun_past_the_time_limit(etree, write, tmp_path):
    sets = [word for setting in (*HUGE, "search.time_limit=0.2") for word in ("--set", setting)]
    etree("mine", write("\n".join(generate_binary_table())), "--target", "y", *sets, "-o", tmp_path / "r")
    loaded = api.load(tmp_path / "r")
    assert len(loaded) and loaded.task_result.overview is None and loaded.task_result.summary is None


def test_ctrl_c_in_the_summary_costs_no_trees(etree, tmp_path, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    result = api.mine(ROWS, "y")
    with monkeypatch.context() as patch:
        patch.setattr("etree.results.analyses.compute_summary", raise_interrupt)
        assert etree("mine", WINE, "-o", tmp_path / "r").status == 130
        with pytest.raises(KeyboardInterrupt):
            result.save(tmp_path / "other")
    assert api.load(tmp_path / "r").overview.roots
    assert result.summary.basis.trees == 2
