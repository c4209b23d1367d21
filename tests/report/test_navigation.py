"""The URL, the rank and search inputs, small screens and keyboard access."""

import pytest
from playwright.sync_api import expect

from tests.report.helpers import click_control, get_list_rows, locate_titles

pytestmark = pytest.mark.usefixtures("released_defaults")


def test_url_restores_page_trees_and_filters(open_report, wine_result):
    page, attribute = open_report(wine_result), wine_result[0].attributes[-1]
    page.get_by_role("region", name="Uses").get_by_role("button").filter(has_text=attribute).click()
    page.get_by_label("Leaves ≤").press_sequentially("12")
    page.locator(".rows [role=row]").nth(2).click(modifiers=["Shift"])
    titles, rows = locate_titles(page).all_text_contents(), get_list_rows(page)
    assert len(titles) == 2
    click_control(page, "Run", "tab")

    page.reload()
    expect(page.get_by_role("tabpanel", name="Run")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("tabpanel", name="Trees")).to_be_visible()
    expect(locate_titles(page)).to_have_text(titles)
    expect(page.get_by_label("Leaves ≤")).to_have_value("12")
    expect(page.locator(".rows [role=row]")).to_have_count(len(rows))
    assert get_list_rows(page) == rows
    page.go_back()
    expect(locate_titles(page)).to_have_count(1)
    page.go_back()  # Both keystrokes share one history entry.
    expect(page.get_by_label("Leaves ≤")).to_have_value("")


def test_invalid_url_values_are_ignored(open_report, wine_result):
    page = open_report(wine_result, "#page=x&tree=9999&compare=__proto__&details=x&sort=x&leaves=x&y=%")
    expect(locate_titles(page)).to_have_text(["Tree 1"])
    assert get_list_rows(page)[0][0] == "1"


def test_rank_input_selects_tree(open_report, wine_result):
    page = open_report(wine_result)
    rank_input = page.get_by_role("spinbutton", name="Rank")
    rank_input.fill(str(len(wine_result)))
    rank_input.press("Enter")
    expect(locate_titles(page)).to_have_text(f"Tree {len(wine_result)}")
    expect(page.locator(".list [aria-selected=true]")).to_be_in_viewport()
    rank_input.fill("9999")
    rank_input.press("Enter")
    assert "no rank 9999" in rank_input.evaluate("input => input.validationMessage")


def get_path_conditions(node):
    return [*get_path_conditions(node.parent), str(node.condition)] if node.parent else []


def test_search_finds_rule(open_report, wine_result):
    leaf = max(wine_result[-1].tree.nodes(), key=lambda node: node.depth)
    conditions = get_path_conditions(leaf)
    expected_ranks = [
        str(hypothesis.rank)
        for hypothesis in wine_result
        if any(set(conditions) <= set(get_path_conditions(node)) for node in hypothesis.tree.nodes())
    ]
    page = open_report(wine_result)
    search_input = page.get_by_role("searchbox")
    search_input.fill(" AND ".join(conditions).replace("≥", ">="))
    ranks = [row[0] for row in get_list_rows(page) if row[0].isdigit()]
    assert ranks[:5] == expected_ranks[:5]
    search_input.press("Enter")
    selected_node = page.locator(".node[aria-selected=true]")
    expect(selected_node.locator(".badge")).to_have_text("match")
    expect(page.locator(".status")).to_contain_text("only the listed trees")


@pytest.mark.parametrize(("width", "height"), [(1366, 625), (390, 700)])
def test_selected_tree_is_scrolled_into_view(open_report, wine_result, width, height):
    page = open_report(wine_result, viewport={"width": width, "height": height})
    page.get_by_text("Plot", exact=True).click()
    page.get_by_text("Filter by attribute").click()
    page.locator("#tree-3").click()
    expect(locate_titles(page)).to_have_text("Tree 3")
    expect(locate_titles(page)).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_role("treeitem").first).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_list_and_tree_take_few_key_presses(open_report, wine_result):
    page = open_report(wine_result)
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Go to the list")).to_be_focused()
    for key, expected_focus in [
        ("Enter", page.get_by_role("grid")),
        ("Enter", page.get_by_role("treeitem").first),
        ("Escape", page.get_by_role("grid")),
    ]:
        page.keyboard.press(key)
        expect(expected_focus).to_be_focused()
    assert page.locator(".facet button").count() > 10
    expect(page.locator(".facet button[tabindex='0']")).to_have_count(2)
