import sys

import pytest

from etree.cli import main
from etree.views.exports import export_hypothesis, list_formats
from tests.exports.helpers import MARKUP, mine_without_limits, save_search_result
from tests.saving.make_sample import ROWS


@pytest.fixture
def show(tmp_path, capsys):
    def run(search_result, *options):
        save_search_result(search_result, tmp_path / "r.etree")
        return main(["show", str(tmp_path / "r.etree"), *options]), *capsys.readouterr()

    return run


@pytest.mark.parametrize("format", sorted(set(list_formats()) - {"pmml"}))
def test_each_format_of_the_chosen_rank(show, format):
    search_result = mine_without_limits(ROWS)
    assert show(search_result, "--rank", "2", "--format", format) == (
        0,
        export_hypothesis(search_result.hypotheses[1], search_result, format),
        "",
    )


def test_a_pmml_file_is_shown_like_its_result(show, tmp_path, capsys):
    search_result = mine_without_limits(MARKUP)
    (tmp_path / "tree.pmml").write_text(show(search_result, "--format", "pmml")[1], encoding="utf-8")
    assert main(["show", str(tmp_path / "tree.pmml")]) == 0
    assert capsys.readouterr().out == show(search_result)[1]


@pytest.mark.parametrize("rank", ["0", "-1", "4"])
def test_a_rank_that_is_not_listed(show, rank):
    status, out, err = show(mine_without_limits(ROWS, output__top=3), "--rank", rank)
    assert (status, out) == (2, "")
    assert "the ranks 1 to 3" in err


def test_a_result_without_trees_reports_the_reason(show):
    status, _, err = show(mine_without_limits({"x": [1, 2], "y": ["ok", "ok"]}))
    assert status == 2
    assert "Every row has the class 'ok'" in err


@pytest.mark.parametrize(
    "name, cause", [("absent", "Cannot read"), ("t.csv", "is not a saved result"), (".", "Cannot read")]
)
def test_file_that_is_not_a_result_is_named(tmp_path, capsys, name, cause):
    (tmp_path / "t.csv").write_text("x,y\n1,A\n")
    assert main(["show", str(tmp_path / name)]) == 2
    err = capsys.readouterr().err
    assert cause in err
    assert str(tmp_path / name) in err


def test_sql_is_exact_in_a_file_and_harmless_in_a_terminal(show, monkeypatch):
    search_result = mine_without_limits({"x": [1, 2], "y": ["A\x1b[2J", "B"]})
    assert "\x1b" in show(search_result, "--format", "sql")[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b" not in show(search_result, "--format", "sql")[1]
