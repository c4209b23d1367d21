import csv
import io
import json

import pytest

from tests.cli.conftest import TASKS

WINE = ("mine", TASKS / "wine.yaml", "--set", "quality.quantifiers={}")
JSON = ("--format", "json")


@pytest.fixture
def result_path(etree, tmp_path):
    assert etree(*WINE, "-o", tmp_path / "all.etree").status == 0
    return tmp_path / "all.etree"


def test_a_query_equals_a_new_search_and_can_be_saved(etree, result_path, tmp_path):
    settings = ("--set", "search.max_leaves=3", "--set", "output.top=8")
    expected = etree(*WINE, *settings, *JSON).json
    answer = etree("query", result_path, *settings, *JSON, "-o", tmp_path / "small.etree").json
    assert answer["complete"] and answer["sound"] == expected["sound"]
    assert answer["hypotheses"] == expected["hypotheses"] != []
    assert etree("query", tmp_path / "small.etree", *JSON).json["hypotheses"] == expected["hypotheses"]


def test_every_format_omits_a_forbidden_attribute(etree, result_path):
    query = ("query", result_path, "--set", "search.forbid=flavanoids")
    assert "flavanoids <" in etree("query", result_path).out
    assert "flavanoids <" not in etree(*query, "--summary").out
    rows = list(csv.DictReader(io.StringIO(etree(*query, "--format", "csv").out)))
    assert rows and not any("flavanoids" in row["attributes"] for row in rows)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--set", "search.max_depth=5"], "cannot change search.max_depth"),
        (["--set", "search.max_leafs=5"], "Did you mean 'max_leaves'"),
        (["--data", "absent.csv"], "no file absent.csv"),
    ],
)
def test_an_invalid_query_gets_one_message(etree, result_path, arguments, expected_message):
    status, out, err = etree("query", result_path, *arguments)
    assert (status, out) == (2, "")
    assert expected_message in err


def test_the_queried_file_is_not_overwritten(etree, result_path):
    content = result_path.read_bytes()
    assert etree("query", result_path, "--set", "search.max_leaves=2", "-o", result_path).status == 2
    assert result_path.read_bytes() == content


def test_the_heading_of_a_query_omits_an_empty_forbid(etree, result_path):
    assert "forbid" not in etree("query", result_path).out


def test_only_a_query_warns_that_forbidden_candidates_are_not_replaced(etree, result_path):
    setting = ("--set", "search.forbid=flavanoids")
    assert "only removes saved candidates" in etree("query", result_path, *setting).prose
    assert "only removes saved candidates" not in etree(*WINE, *setting).prose


def test_a_query_without_an_allowed_root_names_the_saved_roots(etree, result_path):
    roots = [
        best["root"] for best in etree("query", result_path, "--summary", *JSON).json["overview"]["roots"]
    ]
    for key, value in (("search.root", "ash"), ("search.forbid", json.dumps(roots))):
        message = etree("query", result_path, "--set", f"{key}={value}", *JSON).json["why_empty"]
        assert message.startswith(f"No saved tree meets {key}:")
        assert all(root in message for root in roots)


@pytest.mark.parametrize("command", ["query", "explain"])
def test_an_error_from_another_table_is_attributed_to_that_table(etree, write, tmp_path, command):
    table = write("x,y\n" + "1,good\n2,bad\n" * 5)
    etree("mine", table, "--target", "y", "--set", "quality.class=bad", "-o", tmp_path / "saved.etree")
    other_table = write("x,y\n" + "1,no\n2,yes\n" * 5, "other.csv")
    status, _, err = etree(command, tmp_path / "saved.etree", "--data", other_table)
    assert status == 2 and "Cannot reconstruct the result's training rows from this table" in err
