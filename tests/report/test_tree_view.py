"""The tree pane: drawing, keyboard navigation, details and image export."""

import struct
from itertools import pairwise, product
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from sklearn.metrics import precision_recall_fscore_support

import etree
from etree.results.rules import extract_rules
from etree.results.split_candidates import get_split_candidates
from tests.report.helpers import click_control, download_image, get_node_lines, get_table_rows, locate_titles

pytestmark = pytest.mark.usefixtures("released_defaults")


@pytest.fixture(scope="module")
def wide_result():
    """The root has 77 branches."""
    towns = [town for town in range(77) for _ in range(4 + town % 5)]
    columns = {"town": [f"town {town:02}" for town in towns], "y": ["abc"[town % 3] for town in towns]}
    return etree.mine(columns, target="y")


def test_nodes_and_rules_match_tree(open_report, wine_result):
    page = open_report(wine_result)
    click_control(page, "Rules", "tab")
    for hypothesis in wine_result[:8]:
        expect(locate_titles(page)).to_have_text(f"Tree {hypothesis.rank}")
        conditions = [str(node.condition or "All rows") for node in hypothesis.tree.nodes()]
        assert [lines[0] for lines in get_node_lines(page)] == conditions
        rules = {
            (" and ".join(map(str, rule.clauses)), rule.node.prediction, str(rule.node.frequency))
            for rule in extract_rules(hypothesis.tree)
        }
        assert {tuple(row[:3]) for row in get_table_rows(page, "rules")} == rules
        page.get_by_role("grid").press("ArrowDown")


def test_rule_merges_the_conditions_on_one_attribute(open_report):
    page = open_report(etree.mine({"x": list(range(9)), "y": list("aaabbbccc")}, target="y"))
    click_control(page, "Rules", "tab")
    assert [row[0] for row in get_table_rows(page, "rules")] == ["x < 2.5", "2.5 ≤ x < 5.5", "x ≥ 5.5"]


def test_long_name_is_abbreviated_before_value(open_report):
    page = open_report(etree.mine({"How often do you " * 9: list("pqpq"), "y": list("abab")}, target="y"))
    assert [lines[0][-6:] for lines in get_node_lines(page)[1:]] == [" … = p", " … = q"]


def test_confusion_and_quantifiers(open_report, wine_result):
    page, confusion = open_report(wine_result), wine_result[9].tree.confusion
    page.locator("#tree-10").click()
    click_control(page, "Confusion", "tab")
    for caption, matrix in (("Training", confusion), ("Held-out", wine_result.validation.trees[9].confusion)):
        assert [list(map(int, row[1:])) for row in get_table_rows(page, caption)] == [
            list(row) for row in matrix
        ]

    click_control(page, "Quantifiers", "tab")
    true, predicted = zip(*product(range(3), repeat=2), strict=True)
    reference = precision_recall_fscore_support(
        true, predicted, average=None, sample_weight=confusion.ravel()
    )[:3]
    expected = [[f"{value:.4f}" for value in values] for values in zip(*reference, strict=True)]
    assert [row[1:4] for row in get_table_rows(page, "Each class")] == expected


def test_node_shows_its_candidate_splits(open_report, wine_result):
    page, tree = open_report(wine_result), wine_result[0].tree
    node = next(node for node in tree.nodes() if node.depth and not node.is_leaf)
    page.get_by_role("treeitem").nth(node.index).click()
    candidates, rows = (
        get_split_candidates(wine_result.search_result, tree, node.index),
        get_table_rows(page, "Candidate splits"),
    )
    assert [(row[0], row[2]) for row in rows] == [
        (str(split.conditions[0]), f"{split.value:.4f}") for split in candidates
    ]
    assert [row[0] for row in rows if "chosen" in row[-1]] == [str(node.children[0].condition)]
    assert [row[-1] for row in rows].count("candidate") == 3

    click_control(page, rows[0][0])
    table = candidates[0].table
    expect(page.locator(".expanded table td")).to_have_text(
        [f"{count:g}" for count in table[:, table.any(0)].ravel()]
    )


def test_checkboxes_select_node_fields(open_report, wine_result):
    page, root = open_report(wine_result), wine_result[0].tree.root
    prediction = [root.prediction, f"{root.probabilities.max():.1%}", f"{root.frequency} rows"]
    assert get_node_lines(page)[0] == ["All rows", " · ".join(prediction), f"by {root.attribute.name}"]
    for name in ("condition", "split", "probability"):
        page.get_by_role("checkbox", name=name).uncheck()
    assert get_node_lines(page)[0] == [f"{prediction[0]} · {prediction[2]}"]
    for name in ("class", "rows"):
        page.get_by_role("checkbox", name=name).uncheck()
    assert not any(get_node_lines(page))


def test_split_into_77_branches_by_keyboard(open_report, wide_result):
    page = open_report(wide_result)
    nodes, canvas = page.get_by_role("treeitem"), page.locator(".canvas")
    assert get_node_lines(page)[-1] == ["+ 71 more branches"]
    expect(nodes.last).to_be_in_viewport()

    nodes.first.focus()
    for key in ("End", "Enter", "End"):
        page.keyboard.press(key)
    assert [lines[0] for lines in get_node_lines(page)[1:]] == [
        f"town = town {town:02}" for town in range(77)
    ]
    expect(nodes.last).to_be_focused()
    expect(nodes.last).to_be_in_viewport()
    expect(page.locator(".details h3")).to_have_text("town = town 76")
    boxes = nodes.evaluate_all("nodes => nodes.slice(1).map(node => node.getBoundingClientRect().toJSON())")
    assert all(above["bottom"] < below["top"] for above, below in pairwise(boxes))
    height = boxes[0]["height"]
    assert height > 36  # two lines of legible text

    page.keyboard.press("+")
    assert nodes.last.bounding_box()["height"] > 1.2 * height
    page.keyboard.press("0")
    assert canvas.evaluate("canvas => canvas.scrollHeight <= canvas.clientHeight")
    for key in ("ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    expect(nodes).to_have_count(1)
    expect(nodes).to_be_focused()


def test_image_export(open_report, wide_result):
    page = open_report(wide_result)
    click_control(page, "Unfold all")
    picture = ElementTree.fromstring(download_image(page, "SVG"))
    assert sum(element.text.startswith("town = ") for element in picture.iterfind(".//{*}text")) == 77
    png = download_image(page, "PNG")
    assert png.startswith(b"\x89PNG")
    assert struct.unpack(">II", png[16:24]) == (2 * int(picture.get("width")), 2 * int(picture.get("height")))


def test_subset_split_and_equivalent_trees(open_report):
    columns = {"x": list("pqrs") * 9, "z": list("tuvw") * 9, "y": list("abba") * 9}
    attributes = {"x": "subset", "z": "subset"}
    page = open_report(etree.mine(columns, target="y", attributes=attributes, output={"distinct": "prime"}))
    assert sorted(lines[0] for lines in get_node_lines(page)[1:]) == ["x in {p, s}", "x in {q, r}"]
    expect(page.locator(".pane dl div", has_text="equivalent trees").locator("dd")).to_have_text("2")


def test_node_shows_threshold_range(open_report):
    columns = {"x": list(range(20)), "y": list("a" * 10 + "b" * 10)}
    search, quality = {"thresholds": "all", "max_depth": 1}, {"quantifiers": {"accuracy": 0.9}}
    result = etree.mine(columns, target="y", search=search, quality=quality, output={"distinct": "structure"})
    expect(open_report(result).locator(".details")).to_contain_text("any threshold above 7 and up to 12.")
