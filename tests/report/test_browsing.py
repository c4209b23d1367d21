"""The list, the plot and the filters, against the result in Python."""

import pytest
from playwright.sync_api import expect

import etree
from etree.results.summaries.filter_trees import find_filter_trees
from etree.trees.text import format_tree
from tests.report.helpers import click_control, get_list_rows, locate_titles

pytestmark = pytest.mark.usefixtures("released_defaults")


def test_list_shows_and_sorts_ranking(open_report, wine_result):
    page = open_report(wine_result)
    for row, hypothesis, held_out in zip(
        get_list_rows(page)[:6], wine_result[:6], wine_result.validation.trees[:6], strict=True
    ):
        metrics = (hypothesis.score, hypothesis.quantifiers["f_measure"], held_out.accuracy)
        sizes = [str(hypothesis.leaves), str(hypothesis.depth)]
        assert row[:-1] == [
            str(hypothesis.rank),
            *(f"{value:.4f}" for value in metrics),
            *sizes,
            ", ".join(hypothesis.attributes),
        ]

    accuracies = [metrics.accuracy for metrics in wine_result.validation.trees]
    for direction in (-1, 1):
        page.get_by_role("button", name="Held-out").click()
        sort_keys = [direction * float(row[3]) for row in get_list_rows(page)]
        assert sort_keys == sorted(sort_keys)
        assert sort_keys[0] <= min(direction * round(accuracy, 4) for accuracy in accuracies)


def test_filters_apply_to_list_and_plot(open_report, wine_result):
    page = open_report(wine_result)
    overview, summary = wine_result.overview, wine_result.summary
    entries = overview.roots + overview.sizes + summary.attributes + summary.rules
    best_trees = [entry.hypothesis for entry in entries if entry.hypothesis]
    best_trees += find_filter_trees(wine_result.search_result).hypotheses
    trees = {format_tree(hypothesis.tree): hypothesis for hypothesis in [*wine_result, *best_trees]}

    def assert_filtered(predicate):
        count = sum(map(predicate, trees.values()))
        assert 1 < count < len(trees)
        expect(page.locator(".status .count")).to_have_text(f"{count} of {len(trees)} trees")

    name = wine_result[0].attributes[-1]
    uses = page.get_by_role("region", name="Uses").get_by_role("button").filter(has_text=name)
    uses.click()
    assert_filtered(lambda hypothesis: name in hypothesis.attributes)
    uses.click()
    assert_filtered(lambda hypothesis: name not in hypothesis.attributes)
    click_control(page, "Clear")

    root = wine_result[0].attributes[0]
    page.get_by_role("region", name="Root").get_by_role("button").filter(has_text=root).click()
    page.get_by_label("Leaves ≤").fill(str(wine_result[0].leaves))
    assert_filtered(
        lambda hypothesis: hypothesis.attributes[0] == root and hypothesis.leaves <= wine_result[0].leaves
    )

    page.get_by_label("Find a node or rule").fill("no such")
    assert not get_list_rows(page)
    assert page.locator(".chart path.training").get_attribute("d") == ""


def test_plot_and_overview_open_unlisted_trees(open_report, wine_result):
    page = open_report(wine_result)
    smallest = page.locator(".chart path.unlisted").bounding_box()
    page.mouse.click(smallest["x"] + 3, smallest["y"] + smallest["height"] - 3)
    expect(locate_titles(page)).to_contain_text("Unlisted tree")
    expect(page.get_by_role("treeitem")).to_have_count(3)

    click_control(page, "Sound set", "tab")
    expect(page.locator(".histogram > span")).to_have_count(len(wine_result.summary.histogram))
    rules = page.locator(".panel", has_text="Rules that recur").locator("tbody tr")
    expect(rules).to_have_count(len(wine_result.summary.rules))
    worst = wine_result.overview.roots[-1]
    click_control(page, worst.root)
    expect(page.locator(".pane dd").first).to_have_text(f"{worst.score:.4f}")
    expect(page.get_by_role("treeitem").first).to_contain_text(f"by {worst.root}")


def test_long_listing_has_small_file_and_dom(open_report, tmp_path):
    result = etree.mine({"dataset": "wine"}, target="class", search={"n_best": 5}, output={"top": 10_001})
    page = open_report(result)
    assert (tmp_path / "report.html").stat().st_size < 500_000
    assert page.locator("*").count() < 3000
    expect(page.locator("#subtitle")).to_contain_text("the first 10,000 of 10,001 listed")

    page.get_by_role("grid").press("End")
    while not locate_titles(page).inner_text().startswith("Tree"):
        page.keyboard.press("ArrowUp")
    expect(locate_titles(page)).to_have_text("Tree 10,000")
    expect(page.locator(".list [aria-selected=true]")).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() == len(result[9_999].tree.node_records)
