"""Filters and links that reach beyond the listed trees, against `Result.query`."""

import json
import shlex

import numpy as np
import pytest
from playwright.sync_api import expect

import etree
from etree.cli import main
from etree.results.summaries.filter_trees import find_filter_trees
from tests.report.helpers import click_control, get_cell_texts, locate_titles

pytestmark = pytest.mark.usefixtures("released_defaults")


@pytest.fixture(scope="module")
def result_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("whole_set") / "wine.etree"
    sections = {"search": {"n_best": 3, "max_depth": 3}, "output": {"top": 2}, "validation": {"holdout": 0.3}}
    etree.mine({"dataset": "wine"}, target="class", **sections).save(path)
    return path


@pytest.mark.parametrize("quality", [{}, {"average": "macro"}, {"class": "p", "labels": "free"}])
def test_filter_trees_equal_best_of_all_sound_trees(quality):
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(0, 3, 60) for name in "abcd"} | {"y": rng.choice(list("pqr"), 60)}
    search, output = {"n_best": 2, "max_depth": 2, "min_leaf": 1}, {"distinct": "none", "top": 5000}
    result = etree.mine(columns, target="y", search=search, quality=quality, output=output)
    assert len(result) == result.sound > 5
    trees = find_filter_trees(result.search_result)
    for name in "abcd":
        for is_used, gaps in ((True, trees.gaps_with), (False, trees.gaps_without)):
            assert gaps[name][1] <= gaps[name][0] + 1
            for max_leaves in range(2, 10):
                actual, expected = (
                    max(
                        (
                            tree.score
                            for tree in listing
                            if tree.leaves <= max_leaves and (name in tree.attributes) == is_used
                        ),
                        default=-1,
                    )
                    for listing in (trees.hypotheses, result)
                )
                assert actual == pytest.approx(expected)


def test_filter_gives_best_tree_of_whole_set(open_report, result_path):
    result = etree.load(result_path)
    page, attribute = open_report(result), result[0].attributes[0]
    page.get_by_label("Leaves ≤").fill("3")
    for key in ("require", "forbid"):
        page.get_by_role("region", name="Uses").get_by_role("button").filter(has_text=attribute).click()
        expected = result.query(search={"max_leaves": 3, key: [attribute]})
        expect(page.locator(".status")).to_contain_text("Best of the whole set: Unlisted tree")
        expect(page.locator(".details span.chosen")).to_have_count(1)
        expect(page.locator(".pane dd").first).to_have_text(f"{expected[0].score:.4f}")
        expect(page.locator(".pane .held-out dd")).to_have_text(
            f"{expected.validation.trees[0].accuracy:.4f}"
        )


def test_partial_filter_shows_working_query_command(open_report, result_path, capsys):
    result = etree.load(result_path)
    first_name, second_name = result[0].attributes[:2]
    page = open_report(result, f"#without={first_name}&with={second_name}&leaves=4")
    expect(page.locator(".status")).to_contain_text("only the listed trees")
    arguments = shlex.split(page.locator(".status code").inner_text())
    assert arguments[:3] == ["etree", "query", "RESULT"]
    assert main(["query", str(result_path), *arguments[3:], "--format", "json"]) == 0
    best = json.loads(capsys.readouterr().out)["hypotheses"][0]
    assert first_name not in best["attributes"]
    assert second_name in best["attributes"]
    assert best["leaves"] <= 4


def test_every_sound_set_row_leads_to_its_tree(open_report, result_path):
    result = etree.load(result_path)
    page = open_report(result, "#page=Sound+set")
    expect(page.locator(".panels tbody tr:not(:has(button))")).to_have_count(0)
    attribute_rows = page.locator(".panel", has_text="Attributes in the good").locator("tbody tr")
    for index, (name, *_, score) in enumerate(get_cell_texts(attribute_rows)[:3]):
        attribute_rows.nth(index).get_by_role("button", name=score).click()
        expect(page.locator(".pane dd").first).to_have_text(score)
        expect(page.locator(".list [aria-selected=true] .attributes")).not_to_contain_text(name)
        page.go_back()

    click_control(page, " and ".join(result.summary.rules[-1].conditions))
    expect(locate_titles(page)).to_be_visible()
    expect(page.locator(".node[aria-selected=true] .badge")).to_have_text("match")
