from pathlib import Path

import pytest

ROWS = "a,y\n0,L\n0,L\n1,R\n1,R\n"
MINE = ("mine", "training.csv", "--target", "y")


@pytest.fixture(autouse=True)
def result(etree, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(ROWS, "training.csv")
    write("a\n1\n", "new.csv")
    assert etree(*MINE, "-o", "r.etree").status == 0


@pytest.mark.parametrize(
    ("command", "name", "message"),
    [
        ((*MINE, "--format", "csv"), "ranking.csv", "--format csv > FILE"),
        (MINE, "page.HTML", "etree report"),
        (("classify", "r.etree", "new.csv"), "clients.xlsx", ".csv"),
        (("classify", "r.etree", "new.csv"), "clients.tsv", ".csv"),
        (("classify", "r.etree", "new.csv"), "training.csv", "reads it"),
        (("report", "r.etree"), "clients.csv", ".html"),
        (("show", "r.etree"), "tree.png", "--format"),
        (("show", "r.etree", "--format", "sql"), "tree.svg", ".sql"),
    ],
)
def test_a_file_of_another_kind_is_not_replaced(etree, write, command, name, message):
    original_content = write(ROWS, name)
    command_result = etree(*command, "-o", name)
    assert (command_result.status, command_result.out, original_content.read_text()) == (
        2,
        "",
        ROWS,
    ) and message in command_result.err


def test_a_result_named_json_is_saved_with_a_notice(etree):
    assert "will not be JSON" in etree(*MINE, "-o", "r.json").err
    assert etree("show", "r.json").out == etree("show", "r.etree").out != ""


@pytest.mark.parametrize(
    ("name", "output_format"), [("tree.svg", "svg"), ("tree.txt", "text"), ("tree", "text")]
)
def test_the_suffix_selects_the_export_format(etree, name, output_format):
    assert etree("show", "r.etree", "-o", name) == (0, "", "")
    assert Path(name).read_text(encoding="utf-8") == etree("show", "r.etree", "--format", output_format).out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("mine", "r.etree"), "etree show r.etree"),
        (("mine", "trainig.csv"), "Did you mean 'training.csv'"),
        (("mine", "."), "--target COLUMN"),
        (("mine", "training.csv", "y"), "given as --target COLUMN"),
        (("mine", "training.csv", "new.csv", "--target", "y"), "pattern in quotes"),
        ((*MINE, "class"), "needs quotes"),
        ((*MINE, "--set", "where.a=0-1"), "{min: …, max: …}"),
        (("init", *MINE[1:], "-o", "task.yaml"), "> FILE"),
    ],
)
def test_a_usage_error_gets_a_specific_hint(etree, command, message):
    command_result = etree(*command)
    assert command_result.status == 2 and message in command_result.err
