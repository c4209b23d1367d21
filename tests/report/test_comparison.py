"""Two trees side by side."""

import pytest
from playwright.sync_api import expect

import etree
from tests.report.helpers import click_control, get_list_rows, get_table_rows, locate_titles

pytestmark = pytest.mark.usefixtures("released_defaults")


def test_hidden_differences_are_marked_and_listed(open_report):
    # Only the two smallest towns are impure. There, `u` and `v` are equally good splits.
    rows = [(f"town {town:02}", "p", "r", "ab"[town % 2]) for town in range(2, 20) for _ in range(30)]
    rows += [(f"town {town:02}", *values) for town in (0, 1) for values in ["pra", "qsb"] * 10]
    result = etree.mine(
        dict(zip(["town", "u", "v", "y"], map(list, zip(*rows, strict=True)), strict=True)),
        target="y",
        attributes={"town": "each", "u": "each", "v": "each"},
        search={"root": "town", "n_best": 3, "min_frequency": 1},
        quality={"leaf_penalty": 0},
    )
    first_rank, second_rank = (
        next(hypothesis.rank for hypothesis in result if hypothesis.attributes == ["town", name])
        for name in "uv"
    )
    page = open_report(result, f"#tree={first_rank}&compare={second_rank}&details=Rules")
    expect(page.locator(".placeholder .badge")).to_have_text(["differs below"] * 2)
    expect(page.locator(".differences")).to_contain_text("2 differences")
    assert len({row[-1] for row in get_list_rows(page)[:4]}) == 4

    for pane, name in zip(page.locator(".pane").all(), "uv", strict=True):
        unique_rules = [row[0] for row in get_table_rows(pane, "4 rules only in this tree")]
        assert [f" and {name} = " in rule for rule in unique_rules] == [True] * 4
        assert len(get_table_rows(pane, "18 rules in both trees")) == 18

    for button, town in [("Next difference", "00"), ("Next difference", "01"), ("Previous difference", "00")]:
        click_control(page, button)
        selected_nodes = page.locator(".node[aria-selected=true]")
        expect(selected_nodes).to_contain_text([f"town = town {town}"] * 2)
        expect(selected_nodes.last).to_be_in_viewport()
        expect(selected_nodes.locator(".badge")).to_have_text(["differs"] * 2)


def test_two_trees_side_by_side(open_report, wine_result):
    page = open_report(wine_result)
    page.locator("#tree-2").click(modifiers=["Shift"])
    expect(locate_titles(page)).to_have_text(["Tree 1", "Tree 2"])
    assert page.locator(".badge").count() >= 2
    left, right = (pane.bounding_box() for pane in page.locator(".pane").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]

    page.locator("#tree-1").click()
    expect(page.locator(".badge")).to_have_count(0)
    click_control(page, "Compare")
    expect(locate_titles(page)).to_have_text(["Tree 1"])
