import csv
import io
import json

import pytest

from etree.views.formatting import format_count
from etree.views.records import format_integer
from tests.cli.conftest import TASKS

pytestmark = pytest.mark.usefixtures("released_defaults")

WINE = TASKS / "wine.yaml"
XOR = ["a,b,y", "0,0,N", "0,1,Y", "1,0,Y", "1,1,N"]
PLUGINS = """
import etree

@etree.criterion
def fewest_branches(table):
    return -len(table)

@etree.quantifier
def net_gain(table):
    return table.a - 2 * table.b

@etree.tree_score
def shallowness(tree):
    return -tree.depth
"""


def test_the_output_describes_the_task_and_the_trees(etree):
    command_result = etree("mine", WINE)
    assert command_result.status == 0
    for part in (
        "wine, 178 rows",
        "n_best: 5, max_depth: 3",
        "F-measure (accuracy) − 0.002 × leaves",
        "46,620 trees, 46,621 verifications, 11,554 sound trees",
        "measured on the training rows",
        "1 0.9824 0.9944 1 6 3 flavanoids",
        "majority class 'cultivar_2' has accuracy 0.3989",
        "color_intensity < 3.725 → cultivar_2 (10 rows; cultivar_2: 10)",
    ):
        assert part in command_result.prose


def test_csv_and_json_list_the_same_trees_beyond_one_block(etree):
    arguments = ("mine", WINE, "--set", "output.top=all", "--set", "quality.quantifiers.f_measure=0.98")
    result = etree(*arguments, "--format", "json").json
    rows = list(csv.DictReader(io.StringIO(etree(*arguments, "--format", "csv").out)))
    assert len(rows) == int(result["sound"]) > 1024
    assert [float(row["score"]) for row in rows] == [item["score"] for item in result["hypotheses"]]


def test_no_sound_tree_is_a_result_with_a_reason(etree):
    arguments = ("mine", WINE, "--set", "search.max_depth=1")
    assert "the best f_measure is" in etree(*arguments).prose
    command_result = etree(*arguments, "--format", "json")
    assert command_result.json["hypotheses"] == [] and "No tree is sound" in command_result.err


def test_a_class_that_is_never_predicted_is_named(mine):
    command_result = mine(["x,y", *["a,A"] * 5, *["b,B"] * 5, "b,rare"], output_format="table")
    assert "never predicts 'rare'" in command_result.prose and "quality.class_weight" in command_result.prose


def test_a_tree_that_is_below_the_single_leaf_score_is_reported(mine):
    rows = ["x,y", *["a,A"] * 9, "b,B"]
    assert "single leaf" not in mine(rows, "quality.leaf_penalty=0.05", output_format="table").prose
    penalized_output = mine(rows, "quality.leaf_penalty=0.2", output_format="table").prose
    assert "No listed tree beats a single leaf: always predicting 'A' scores 0.7000" in penalized_output


def test_values_that_may_not_be_meant_as_classes_are_reported(mine):
    rows = ["x,y", "a,A", "b,None", "c,NA"]
    assert "'NA' is a class" in mine(rows).err and "None" not in mine(rows).err
    assert mine(rows, "data.missing=NA").json["rows"] == 2
    assert (
        "Each of the 40 numbers in 'y'"
        in mine(["x,y", *(f"{index % 2},{index % 40}" for index in range(90))]).err
    )


def test_numbers_with_a_unit_are_reported(mine):
    assert "ends in 'kg'" in mine(["x,y", *(f"{index}.5 kg,{index % 2}" for index in range(12))]).err
    assert "ends in" not in mine(["x,y", *(f"1{letter},{letter < 'f'}" for letter in "abcdefghijkl")]).err


def test_excluded_columns_and_rows_are_reported_on_stderr(mine):
    command_result = mine(
        ["name,x,y", *(f"n{index},{index % 2},{'AB'[index % 2]}" for index in range(30)), "n30,1,"]
    )
    assert (
        "'name', which is an identifier" in command_result.err
        and "1 row without a class" in command_result.err
    )
    assert list(command_result.json["left_out"]) == ["name"]


def test_a_large_tree_is_truncated(mine):
    rows = [f"v{index},{'AB'[index % 2]}" for index in range(200)] * 3
    command_result = mine(["x,y", *rows], output_format="table")
    assert (
        "194 more branches with 194 leaves" in command_result.out
        and len(command_result.out.splitlines()) < 40
    )


def test_intervals_read_as_conditions(mine):
    out = mine(["x,y", "1,A", "2,B", "3,A"], "attributes.x={cuts: [1.5, 2.5]}", output_format="table").out
    assert "x < 1.5 → A" in out and "x in [1.5, 2.5) → B" in out and "x ≥ 2.5 → A" in out


def test_an_exhausted_budget_names_the_key_to_raise(etree):
    arguments = (
        "mine",
        WINE,
        "--set",
        "search.work_budget=10",
        "--set",
        "search.max_depth=5",
        "--set",
        "search.branching=siblings",
    )
    assert "search.work_budget" in etree(*arguments).prose
    assert etree(*arguments, "--format", "json").json["counts_exact"] is False


def test_counts_of_any_size():
    assert format_integer(10**5000) == "1" + "0" * 5000
    assert format_count(10**5000 - 1, exact=False) == "≥ 9.99 × 10^4999"
    assert format_count(10**18) == "1.00 × 10^18"


def test_infinite_values_are_text_in_json(mine):
    best = mine(XOR, "quality.class=Y", "quality.rank_by=above_negation").json["hypotheses"][0]
    assert best["score"] == best["quantifiers"]["above_negation"] == "inf"


def test_validation_and_conditions_reach_every_format(etree):
    held_out = ("mine", WINE, "--set", "validation.holdout=0.3", "--set", "output.top=2")
    assert "held out" in etree(*held_out).prose
    accuracy = etree(*held_out, "--format", "json").json["validation"]["trees"][1]["accuracy"]
    assert f",{accuracy}," in etree(*held_out, "--format", "csv").out
    parts = ("mine", WINE, "--set", "conditions={attributes: {ash: {equal_frequency: 2}}}")
    condition = etree(*parts, "--format", "json").json["conditions"]["pairs"][0]["condition"]
    assert condition in etree(*parts).out and condition in etree(*parts, "--format", "csv").out


@pytest.mark.parametrize(
    ("setting", "attributes", "score"),
    [
        ("search.criterion=fewest_branches", ["two"], 0.75),
        ("quality.rank_by=net_gain", ["three"], 4),
        ("quality.rank_by=shallowness", ["three"], -1),
    ],
)
def test_plugins(etree, write, setting, attributes, score):
    table = write("three,two,y\na,p,A\nb,q,B\nc,q,B\nc,p,B\n")
    settings = (
        setting,
        "search.n_best=1",
        "search.max_depth=1",
        "quality.leaf_penalty=0",
        "output.reduce=none",
    )
    set_arguments = [word for item in settings for word in ("--set", item)]
    command_result = etree(
        "mine",
        table,
        "--target",
        "y",
        "--plugin",
        write(PLUGINS, "own.py"),
        *set_arguments,
        "--format",
        "json",
    )
    best = command_result.json["hypotheses"][0]
    assert (best["attributes"], best["score"]) == (attributes, score)


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("data: table.csv\ntarget: y\nsearch:\n  max_dept: 2\n", "line 4"),
        ("data: table.csv\ntarget: z\n", "'z'"),
        ("data: tabel.csv\ntarget: y\n", "Did you mean 'table.csv'"),
        ("data: table.csv\ntarget: y\nquality: {class: Q}\n", "'Q'"),
        ("data: [", "task.yaml"),
    ],
)
def test_a_bad_task_gets_one_message(etree, write, task, message):
    write("\n".join(XOR))
    command_result = etree("mine", write(task, "task.yaml"))
    assert (command_result.status, command_result.out, command_result.err.count("\n")) == (
        2,
        "",
        1,
    ) and message in command_result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "COMMAND"),
        (("mine", "-"), "--target"),
        (("mine", WINE, "--max-depth", "2"), "--set search.max_depth"),
        (("show", "result", "2"), "usage: etree show"),
        (("mine", "absent.yaml"), "absent.yaml"),
        (("mine", WINE, "--set", "search.n_best=0"), "search.n_best"),
        (("mine", WINE, "--plugin", "absent.py"), "absent.py"),
        (("mine", WINE, "-o", "absent/result"), "no directory"),
    ],
)
def test_bad_arguments(etree, arguments, message):
    command_result = etree(*arguments)
    assert (command_result.status, command_result.out) == (2, "") and message in command_result.err


def test_a_broken_plugin_is_named_with_its_line(etree, write):
    command_result = etree("mine", WINE, "--plugin", write("x = 1\ny = x / 0\n", "own.py"))
    assert command_result.status == 2 and "own.py, line 2: ZeroDivisionError" in command_result.err


def test_the_result_never_replaces_an_input(etree, write, tmp_path):
    table, task = write("\n".join(XOR)), write(json.dumps({"data": "table.csv", "target": "y"}), "task.json")
    (link := tmp_path / "link").symlink_to(table)
    for path in (table, task, link):
        before = path.read_bytes()
        assert etree("mine", task, "-o", path).status == 2 and path.read_bytes() == before


@pytest.mark.parametrize(
    ("setting", "message"),
    [("attributes=a,b", "[a,b]"), ("search.forbid=a, b", "[a, b]"), ("where.a=>0", "min:")],
)
def test_a_list_or_a_range_in_another_notation(mine, setting, message):
    command_result = mine(XOR, setting)
    assert command_result.status == 2 and message in command_result.err


def test_recall_without_a_class_is_called_accuracy(mine):
    assert "equals the accuracy" in mine(XOR, "quality.rank_by=recall", output_format="table").prose
    chosen = mine(XOR, "quality.rank_by=recall", "quality.average=macro", output_format="table")
    assert chosen.status == 0 and "equals the accuracy" not in chosen.prose


@pytest.mark.parametrize(
    ("name", "is_id"), [("Id", True), ("loan_id", True), ("loanID", True), ("acid", False)]
)
def test_a_split_by_a_numbering_is_reported(mine, name, is_id):
    command_result = mine([f"{name},y", "1,A", "2,A", "3,B", "4,B"], output_format="table")
    assert command_result.status == 0 and ("search.forbid" in command_result.out) == is_id


def test_merged_neighbours_read_as_one_interval(mine):
    rows = ["x,y", *(f"{x},{y}" for x, y in enumerate("AABBCC"))]
    out = mine(rows, "attributes.x={cuts: [1, 2, 3, 4, 5], merge: class}", output_format="table").out
    assert "x < 2 → A" in out and "x in [2, 4) → B" in out and "x ≥ 4 → C" in out


def test_the_bad_loans_task_finds_a_class_that_is_no_majority(etree, data_directory):
    result = etree("mine", TASKS / "barbora-bad-loans.yaml", "--format", "json").json
    assert result["complete"]
    a, b, c, d = (result["hypotheses"][0]["table"][cell] for cell in "abcd")
    assert 100 <= a < b
    assert a / (a + b) >= 2 * (a + c) / (a + b + c + d)
