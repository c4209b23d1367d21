"""Reports of every kind of result, and the escaping of user text."""

from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import etree
from etree.cli import main
from tests.report.helpers import click_control, download_image, get_node_lines, get_table_rows, locate_titles

pytestmark = pytest.mark.usefixtures("released_defaults")

EXAMPLES = Path(__file__).parents[2] / "tasks" / "examples"
NAME, TARGET = "</script>", "<b><!--$script"
VALUES, CLASSES = ["<img src=x>", "]]>&amp;\"'", "\u202eb\x07\uffff"], ["</style>", "__proto__", "<i>"]


@pytest.fixture(scope="module")
def markup_result():
    return etree.mine({NAME: VALUES * 4, TARGET: CLASSES * 4}, target=TARGET)


def visit_all_tabs(page):
    for name in ("Hypothesis", "Quantifiers", "Confusion", "Rules", "Node", "Sound set", "Run", "Trees"):
        for tab_button in page.get_by_role("tab", name=name, exact=True).all():
            tab_button.dispatch_event("click")
            text = page.inner_text("body")
            assert not any(artifact in text for artifact in ("NaN", "null", "[object"))


def test_markup_in_names_and_values_is_text(open_report, markup_result):
    page = open_report(markup_result)
    expect(page.locator("h1")).to_have_text(f"Trees for {TARGET}")
    displayed_values = [*VALUES[:2], "\\u202eb\\x07\uffff"]
    assert [lines[0] for lines in get_node_lines(page)[1:]] == [
        f"{NAME} = {value}" for value in displayed_values
    ]
    visit_all_tabs(page)
    expect(page.locator("b, i, img")).to_have_count(0)
    assert f"{NAME} = {VALUES[0]}" in ElementTree.fromstring(download_image(page, "SVG")).itertext()


def test_csp_blocks_injected_script(page, markup_result, tmp_path):
    path = tmp_path / "changed.html"
    markup_result.report(path)
    text = path.read_text(encoding="utf-8").replace("</body>", "<script>window.ran = true</script></body>")
    path.write_text(text, encoding="utf-8")
    page.goto(path.as_uri())
    expect(locate_titles(page)).to_have_text("Tree 1")
    assert page.evaluate("window.ran") is None


def test_notebook_gets_an_isolated_frame(page, check_page_errors, markup_result, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text("<meta charset=utf-8>" + markup_result._repr_html_(), encoding="utf-8")
    page.goto(notebook.as_uri())
    frame = page.frame_locator("iframe")
    expect(frame.locator("h1")).to_have_text(f"Trees for {TARGET}")
    expect(frame.get_by_role("treeitem")).to_have_count(4)
    assert page.evaluate("document.querySelector('iframe').contentDocument") is None


def test_fuzzy_tree_has_fractional_counts(open_report):
    result = etree.mine(EXAMPLES / "fuzzy.yaml")
    page = open_report(result)
    page.locator("#tree-2").click()
    click_control(page, "Confusion", "tab")
    cells = [float(cell) for row in get_table_rows(page, "Training") for cell in row[1:]]
    assert cells == pytest.approx(result[1].tree.confusion.ravel(), abs=0.006)
    assert not all(cell.is_integer() for cell in cells)
    expect(page.locator(".details")).to_contain_text("This tree is fuzzy")


def test_costs(open_report):
    page = open_report(etree.mine(EXAMPLES / "costs.yaml"))
    expect(page.locator(".pane dl")).to_contain_text("training avoided cost")
    click_control(page, "Confusion", "tab")
    assert get_table_rows(page, "Cost") == [["benign", "0", "1"], ["malignant", "10", "0"]]


def test_merged_branches(open_report):
    columns = {"x": list("pqrs") * 3, "y": list("aabb") * 3}
    page = open_report(etree.mine(columns, target="y", attributes={"x": {"merge": "class"}}))
    assert [lines[0] for lines in get_node_lines(page)[1:]] == ["x in {p, q}", "x in {r, s}"]


def test_root_shows_row_filter(open_report):
    columns = {"x": list("pqpqpq"), "z": list("uuuuvv"), "y": list("ababba")}
    page = open_report(etree.mine(columns, target="y", where={"z": "u"}))
    assert get_node_lines(page)[0][0] == "Rows where z = u"


def test_pairs_of_condition_and_tree(open_report, tmp_path):
    conditions = {"attributes": {"alcohol": {"equal_frequency": 2}, "ash": {"equal_frequency": 2}}}
    sections = {"conditions": conditions, "validation": {"holdout": 0.3}}
    result = etree.mine({"dataset": "wine"}, target="class", **sections)
    result.save(tmp_path / "result")
    page, pair = open_report(etree.load(tmp_path / "result")), result.conditions.pairs[1]
    expect(page.locator(".panel tr", has_text="Pair 2")).to_contain_text(f"{pair.gain:.4f}")
    click_control(page, "Pair 2")
    expect(locate_titles(page)).to_contain_text(f"where {result.parts[1].search_result.row_filters[0].text}")
    expect(page.locator(".pane .held-out dd")).to_have_text(f"{pair.held_out.accuracy:.4f}")
    conditions = [str(node.condition) for node in result.parts[1][0].tree.nodes()]
    assert [lines[0] for lines in get_node_lines(page)[1:]] == conditions[1:]
    visit_all_tabs(page)


def test_cross_validation_is_only_on_run_page(open_report):
    result = etree.mine(EXAMPLES / "folds.yaml")
    page, mean = open_report(result), result.validation.measures["accuracy"].mean
    assert "held-out" not in page.inner_text(".trees-page").lower()
    click_control(page, "Run", "tab")
    expect(page.locator(".panel tr:visible", has_text="mean")).to_contain_text(f"{mean:.4f}")


@pytest.mark.parametrize(
    "sections",
    [
        {"quality": {"class": "setosa", "rank_by": "above_negation"}},  # infinite scores
        {"search": {"branching": "siblings"}, "quality": {"class_weight": {"setosa": 3}, "average": "macro"}},
        {"search": {"preset": "c45", "prune": "pessimistic"}},
    ],
)
def test_other_searches(open_report, sections):
    result = etree.mine({"dataset": "iris"}, target="class", **sections)
    page = open_report(result)
    assert len(get_node_lines(page)) == len(result[0].tree.node_records)
    visit_all_tabs(page)


def test_empty_result_shows_reason(open_report):
    result = etree.mine({"x": list("pqpq"), "y": list("aabb")}, target="y")
    expect(open_report(result).get_by_role("note")).to_have_text(result.why_empty)


def test_format_1_result_has_only_partial_filters(open_report):
    result = etree.load(Path(__file__).parents[1] / "saving" / "samples" / "format-1-study.etree")
    page = open_report(result, f"#page=Trees&without={result[0].attributes[0]}")
    expect(page.locator(".status")).to_contain_text("only the listed trees")
    visit_all_tabs(page)


def test_report_command(wine_result, tmp_path, capsys):
    result, page = tmp_path / "saved", tmp_path / "page.html"
    wine_result.save(result)
    assert main(["report", str(result), "-o", str(page)]) == 0
    written, original = page.read_bytes(), result.read_bytes()
    assert written.startswith(b"<!doctype html>")

    for arguments, message in [
        ([result, "-o", result], "reads it"),
        ([result, "-o", page, "--top", "0"], "at least one tree"),
        ([EXAMPLES / "costs.yaml", "-o", page], "not a saved result"),
        ([result, "-o", tmp_path / "absent" / "page.html"], "no directory"),
    ]:
        assert main(["report", *map(str, arguments)]) == 2
        assert message in capsys.readouterr().err
    assert (page.read_bytes(), result.read_bytes()) == (written, original)


def test_class_weighted_metrics_are_labelled(open_report):
    columns = {"x": list("ppppppqqqq"), "y": list("aaaaabaabb")}
    page = open_report(
        etree.mine(columns, target="y", quality={"class_weight": "balanced", "average": "macro"})
    )
    assert "weighted" in get_node_lines(page)[2][1]
    expect(page.locator(".pane dl")).to_contain_text("training weighted F-measure")
    click_control(page, "Quantifiers", "tab")
    assert get_table_rows(page, "Each class")[1][:3] == [
        "b",
        "0.5000",
        "0.6667",
    ]  # 2 of 4 and 2 of 3 real rows


def test_row_weighted_counts_are_labelled(open_report):
    page = open_report(
        etree.mine({"x": list("ppqq"), "w": [1, 2, 3, 4], "y": list("aabb")}, target="y", weights="w")
    )
    assert get_node_lines(page)[0][1].endswith("10 weighted rows")
