"""Long names, and the colors and shapes of classes."""

from xml.etree import ElementTree

import pytest

import etree
from tests.report.helpers import click_control, download_image, get_list_rows, get_node_lines

pytestmark = pytest.mark.usefixtures("released_defaults")

WARDS = ["Cardiology", "Oncology"]
SHORT_PREFIX = "Department of Internal Medicine - "


@pytest.mark.parametrize("prefix", [SHORT_PREFIX, SHORT_PREFIX * 6])
def test_long_names_stay_distinguishable(open_report, prefix):
    first_name, second_name = (f"{prefix}{ward} visits in the last year" for ward in WARDS)
    values = [f"{prefix}{ward}, adult patients" for ward in WARDS]
    columns = {first_name: values * 10, second_name: values * 10, "y": [prefix + ward for ward in WARDS] * 10}
    page = open_report(etree.mine(columns, target="y"))
    for lines, ward in zip(get_node_lines(page)[1:], WARDS, strict=True):
        attribute, value = lines[0].split(" = ")
        assert WARDS[0] in attribute
        assert ward in value
        assert ward in lines[1]
    for texts in (
        [row[-2] for row in get_list_rows(page)],
        page.get_by_role("region", name="Uses").locator(".name").all_text_contents(),
        page.locator(".class-legend .class-tag").all_text_contents(),
    ):
        assert [ward in text for ward, text in zip(WARDS, texts, strict=True)] == [True, True]
    assert page.locator(".node").evaluate_all(
        "nodes => nodes.every(node => [...node.querySelectorAll('text')].every(text =>"
        " text.getBBox().x + text.getBBox().width < node.querySelector('.box').getBBox().width))"
    )
    image = ElementTree.fromstring(download_image(page, "SVG"))
    legend = [element.text for element in image.findall("{*}text")[1:]]
    assert [ward in text for ward, text in zip(WARDS, legend, strict=True)] == [True, True]


def test_attributes_are_readable_beside_held_out_column(open_report, wine_result):
    page = open_report(wine_result, viewport={"width": 1366, "height": 625})
    assert page.get_by_role("columnheader", name="Held-out").is_visible()
    assert page.locator("#tree-1 .attributes").evaluate("cell => cell.scrollHeight <= cell.clientHeight")
    assert page.locator("#tree-1 .attributes").bounding_box()["width"] > 380


def test_class_keeps_color_and_shape_across_pairs(open_report):
    columns = {"region": list("nnss") * 20, "x": list("pqpq") * 20, "y": list("abbc") * 20}
    result = etree.mine(columns, target="y", conditions={"attributes": ["region"]})
    page, markers = open_report(result), set()
    for pair_name in ("Pair 1", "Pair 2"):
        click_control(page, "Conditions", "tab")
        click_control(page, pair_name)
        markers.update(
            page.locator(".node").evaluate_all(
                "nodes => nodes.map(node => [node.querySelectorAll('text')[1].textContent[0],"
                " ...['fill', 'd'].map(name =>"
                " node.querySelector('.class-shape').getAttribute(name))].join('|'))"
            )
        )
    labels, colors, shapes = zip(*(marker.split("|") for marker in sorted(markers)), strict=True)
    assert labels == ("a", "b", "c")
    assert len(set(colors)) == len(set(shapes)) == 3
