import csv
import io

import pytest

from etree.task import load_task

NAMES = [
    *(
        "a: b",
        "# note",
        "no",
        "null",
        "~",
        "007",
        "1e3",
        "- x",
        "*star",
        "%",
        "it's",
        'say "hi"',
        "{x}",
        "[y]",
    ),
    *(
        "a,b",
        "end\\",
        "příjem",
        "地区",
        "two\nlines",
        "“curly”",
        "no\xa0break",
        "esc\x1b[2J",
        "a.each",
        "x" * 1500,
    ),
]


def create_table_text(header):
    text = io.StringIO()
    rows = [[f"v{index % 2}"] * len(header) for index in range(6)]
    csv.writer(text).writerows([header, *rows])
    return text.getvalue()


def assert_same_trees(etree, task, *direct):
    results = [etree("mine", *arguments, "--format", "json").json for arguments in ([task], direct)]
    assert results[0]["hypotheses"] == results[1]["hypotheses"] != []


def test_the_task_runs_as_printed_whatever_the_names(etree, write):
    arguments = (write(create_table_text([*NAMES, "y: #1"]), "my: data #1.csv"), "--target", "y: #1")
    arguments += ("--set", "search.n_best=all", "--set", "output.top=all")
    printed = etree("init", *arguments).out
    task = write(printed, "task.yaml")
    assert len(load_task(task).attributes) == len(NAMES) and "\x1b" not in printed
    assert_same_trees(etree, task, *arguments)


def test_the_template_shows_each_column_type(etree, write):
    rows = [f"n{index},{index % 3 or ''},2020-01-0{index % 2 + 1},{'AB'[index % 2]}" for index in range(30)]
    command_result = etree("init", write("\n".join(["name,size,day,y", *rows])), "--target", "y")
    assert "size: threshold # number, 2 values from 1 to 2; missing in 10 rows" in command_result.prose
    assert "day: threshold # date, 2 values from 2020-01-01 to 2020-01-02" in command_result.prose
    assert "# name: each # left out: an identifier" in command_result.prose


@pytest.mark.parametrize(
    "setting",
    [
        "search.preset=cart",
        "search.forbid=[c1]",
        "attributes.c2={cuts: [2]}",
        "where.c1=[a, b]",
        "quality.class=B",
    ],
)
def test_settings_carry_over(etree, write, setting):
    table = write("a,1,A\nb,2,B\nc,3,B\na,1,A\n")
    arguments = (table, "--target", "c3", "--set", "data.header=false", "--set", setting)
    assert_same_trees(etree, write(etree("init", *arguments).out, "task.yaml"), *arguments)
