"""The tree's metrics, and its nodes as a flat list, so that its depth cannot overflow a parser."""

from typing import Any

from etree.preprocessing.attribute import Attribute
from etree.preprocessing.schema import to_json_value
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.trees.conditions import Condition
from etree.trees.graph import EdgeTest
from etree.trees.tree import Node, to_plain_number
from etree.views.records import (
    list_weighted_measures,
    serialize_hypothesis,
    serialize_number,
    stream_json_object,
)


def render(hypothesis: Hypothesis, result: SearchResult) -> str:
    tree = hypothesis.tree
    fields = serialize_hypothesis(hypothesis) | {
        "target": tree.classes.name,
        "classes": [_serialize_label(label) for label in tree.classes.labels],
        "row_weights": result.task.weights,
        "class_weights": tree.classes.weights.tolist(),
        "class_weighted": list_weighted_measures(result.task.quality),
        "criterion": result.task.search.criterion,
        "scope": [row_filter.to_dict() for row_filter in result.row_filters],
        "scales": {attribute.name: _serialize_scale(attribute) for attribute in tree.used_attributes},
    }
    return "".join(stream_json_object(fields, "nodes", map(_serialize_node, tree.nodes())))


def _serialize_label(label: Any) -> Any:
    return to_json_value(label) if isinstance(label, bool | int | float) else str(label)


def _serialize_scale(attribute: Attribute) -> dict[str, Any]:
    encoder: dict[str, Any] = attribute.drop_training_values().to_dict()["scale"]
    return encoder


def _serialize_node(node: Node) -> dict[str, Any]:
    parent, condition, attribute, value = node.parent, node.condition, node.attribute, node.value
    return {
        "id": node.index,
        "parent": parent and parent.index,
        "condition": condition and _serialize_condition(condition),
        "class": _serialize_label(node.prediction),
        "rows": node.frequency,
        "counts": [to_plain_number(count) for count in node.counts.tolist()],
        "probabilities": node.probabilities.tolist(),
        "split": None if attribute is None else attribute.name,
        "value": None if value is None else serialize_number(value),
        "children": node.tree.children[node.index],
    }


def _serialize_condition(condition: Condition) -> dict[str, Any]:
    record: dict[str, Any] = {"text": str(condition), "attribute": condition.attribute.name}
    record |= {"test": condition.test.name.lower(), "missing": condition.missing}
    if condition.test in (EdgeTest.BELOW, EdgeTest.ABOVE):
        return record | {"threshold": serialize_number(condition.threshold)}
    labels = [condition.attribute.get_label(code) for code in condition.codes]
    return record | {"codes": condition.codes, "categories": labels}
