import json
import re
import shutil
import subprocess
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import pytest

from etree.errors import ETreeError
from etree.results.rules import extract_rules
from etree.results.serialization.result_file import deserialize_search_result, serialize_search_result
from etree.trees.graph import LEAF
from etree.trees.tree import Tree
from etree.views import exports
from etree.views.explanation import explain
from etree.views.exports import export_hypothesis, list_formats
from tests.exports.helpers import MARKUP, mine_random_table, mine_without_limits

SVG = "{http://www.w3.org/2000/svg}"
TYPED = [*MARKUP, *MARKUP['R&D "tier"'], *MARKUP["třída"]]


def export_best(result, format):
    return export_hypothesis(result.hypotheses[0], result, format)


def extract_svg_text(svg):
    return "\n".join(item.text for item in ElementTree.fromstring(svg).iter(f"{SVG}text"))


@pytest.mark.parametrize("format", list_formats())
def test_a_loaded_tree_exports_as_the_live_one(format):
    result = mine_random_table(3)
    live, loaded = (
        export_best(item, format).split("<Extension")[0]
        for item in (result, deserialize_search_result(serialize_search_result(result)))
    )
    assert live == loaded


@pytest.mark.parametrize("format", list_formats())
def test_one_leaf(format):
    result = mine_without_limits({"x": [1, 2, 3], "y": ["ok", "ok", "odd"]})
    tree = result.hypotheses[0].tree
    node_records = tree.node_records[:1].copy()
    node_records["split"] = LEAF
    leaf = replace(
        result.hypotheses[0], tree=Tree(tree.graph, node_records, tree.all_attributes, tree.classes)
    )
    loaded = deserialize_search_result(serialize_search_result(replace(result, hypotheses=[leaf])))
    assert "ok" in export_best(loaded, format)
    assert "A leaf that predicts ok" in explain(loaded)


@pytest.mark.parametrize("format", ["text", "rules"])
def test_markup_is_shown_as_typed(format):
    text = export_best(mine_without_limits(MARKUP), format)
    assert all(item in text for item in TYPED)


def test_markup_is_text_in_svg():
    text = extract_svg_text(export_best(mine_without_limits(MARKUP), "svg"))
    assert all(item in text for item in TYPED)


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_markup_as_typed():
    source = export_best(mine_without_limits(MARKUP), "dot").encode()
    text = extract_svg_text(
        subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout
    )
    assert all(item in text for item in TYPED[:1] + TYPED[2:])


@pytest.mark.parametrize("format", ["text", "rules", "dot", "svg", "json"])
def test_control_characters_are_escaped(format):
    assert "\x1b" not in export_best(
        mine_without_limits({"x": ["a\x1b[2J", "b"], "y": ["A\x1b", "B"]}), format
    )


def test_the_boxes_of_a_wide_split_do_not_overlap():
    rows = {"x": [f"district {n % 77}" for n in range(308)], "z": [n // 154 for n in range(308)]}
    result = mine_without_limits(
        rows | {"y": ["AB"[n % 77 % 3 * (n // 154) % 2] for n in range(308)]}, search__root="x"
    )
    svg_root = ElementTree.fromstring(export_best(result, "svg"))
    boxes = []
    for group in svg_root.iter(f"{SVG}g"):
        left, top = map(float, re.findall(r"[\d.]+", group.get("transform")))
        boxes.append((left, top, left + float(group[0].get("width")), top + float(group[0].get("height"))))
    assert len(boxes) > 78
    assert all(a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1] for a, b in combinations(boxes, 2))
    assert max(box[3] for box in boxes) < float(svg_root.get("height"))


def test_json_holds_the_nodes():
    record = json.loads(export_best(mine_without_limits({"x": [1, 2, None], "y": [10, 30, 30]}), "json"))
    root, low, high = record["nodes"]
    assert (record["classes"], root["children"], root["split"], root["counts"]) == (
        [10, 30],
        [1, 2],
        "x",
        [1, 2],
    )
    assert (low["parent"], low["class"], low["condition"]["threshold"]) == (0, 10, 1.5)
    assert (high["condition"]["test"], high["condition"]["missing"]) == ("above", True)


def test_rules_merge_the_conditions_on_an_attribute():
    result = mine_without_limits({"x": [1, 1, 1, 2, 2, 2, 3, 3], "y": list("AAABBAAA")})
    assert export_best(result, "rules").splitlines() == [
        "IF x < 1.5 THEN y = A  (3 rows, support 0.375, confidence 1)",
        "IF 1.5 ≤ x < 2.5 THEN y = B  (3 rows, support 0.25, confidence 0.6667)",
        "IF x ≥ 2.5 THEN y = A  (2 rows, support 0.25, confidence 1)",
    ]


def test_rules_merge_excluded_values():
    result = mine_without_limits({"x": list("aaabbcd"), "y": list("AAABBCC")}, search__preset="cart")
    assert str(extract_rules(result.hypotheses[0].tree)[-1]) == "IF x not in {a, b} THEN y = C"


@pytest.mark.parametrize(
    "low, high", [(16777216, 16777217), (2.00000001, 2.00000003), (1.0, 1.0000000000000002)]
)
def test_a_printed_rule_keeps_its_precision(low, high):
    loaded = deserialize_search_result(
        serialize_search_result(mine_without_limits({"x": [low, high], "y": ["A", "B"]}))
    )
    assert low < float(re.match(r"IF x < (\S+)", export_best(loaded, "rules"))[1]) <= high


def test_each_label_is_true_of_its_value():
    result = mine_without_limits(
        {"x": [0.1230, 0.1232, 0.1235], "y": list("ABC")}, attributes={"x": {"cuts": [0.1231, 0.1234]}}
    )
    premises = [str(rule.clauses[0]) for rule in extract_rules(result.hypotheses[0].tree)]
    assert premises == ["x < 0.1231", "0.1231 ≤ x < 0.1234", "x ≥ 0.1234"]


@pytest.mark.parametrize("format", list_formats())
def test_fuzzy_trees(format):
    result = mine_without_limits({"x": [0, 2, 8, 10], "y": list("AABB")}, attributes={"x": {"fuzzy": 2}})
    if format in ("sql", "pmml"):
        with pytest.raises(ETreeError, match="fuzzy attribute 'x'"):
            export_best(result, format)
    else:
        assert result.attributes[0].get_label(0) in export_best(result, format)


def test_an_unknown_format_gets_the_nearest_one():
    with pytest.raises(ETreeError, match="Did you mean 'svg'"):
        export_best(mine_without_limits(MARKUP), "svgz")


def test_the_manuals_example_of_a_new_format(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "exports.md").read_text(encoding="utf-8")
    (tmp_path / "tips.py").write_text(re.search(r"## Adding a format.*?```python\n(.*?)```", manual, re.S)[1])
    monkeypatch.setattr(exports, "__path__", [*exports.__path__, str(tmp_path)])
    assert export_best(mine_without_limits({"x": [1, 2, 2], "y": list("ABB")}), "tips") == "A: 1\nB: 2\n"
