"""A PMML 4.4 TreeModel, with a record that lets ETree load it again."""

import base64
import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.encoders import ValueEncoder
from etree.results.hypotheses import Hypothesis
from etree.results.rules import Clause
from etree.results.search_result import SearchResult
from etree.results.serialization.pmml import DIGEST, NAMESPACE, RECORD, compute_model_digest
from etree.results.serialization.result_file import serialize_search_result
from etree.tables.values import ColumnType
from etree.trees.tree import Node, Tree
from etree.views.captions import format_headline
from etree.views.exports._columns import InputColumn, validate_crisp
from etree.views.exports._pmml_fields import Field, combine_predicates, format_number, write_element

_LABEL_TYPES = {ColumnType.NUMBER: "double", ColumnType.BOOLEAN: "boolean"}
_NON_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(hypothesis: Hypothesis, result: SearchResult, *, typed: bool = False) -> str:
    tree = hypothesis.tree
    validate_crisp(tree, "PMML")
    attributes = dict.fromkeys(
        [*(row_filter.attribute for row_filter in result.row_filters), *tree.used_attributes]
    )
    fields = {
        attribute: Field(InputColumn.from_attribute(attribute, result, typed=typed), index)
        for index, attribute in enumerate(attributes)
    }
    description = format_headline(hypothesis, result)
    model = "\n".join(
        [
            f'<PMML xmlns="{NAMESPACE}" version="4.4">',
            write_element("Header", write_element("Application", name="ETree"), description=description),
            *_write_model(tree, result, fields),
        ]
    )
    if _NON_XML_CHARACTER.search(model):
        raise ETreeError("PMML cannot express this tree: a name or a value holds a control character.")
    digest = compute_model_digest(ElementTree.fromstring(f"{model}</PMML>"))
    record = base64.b64encode(
        serialize_search_result(_detach_hypothesis(hypothesis, result), split_candidates=False)
    ).decode()
    extensions = [
        write_element("Extension", name=DIGEST, value=digest),
        write_element("Extension", name=RECORD, value=record),
    ]
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', model, *extensions, "</PMML>"])


def _detach_hypothesis(hypothesis: Hypothesis, result: SearchResult) -> SearchResult:
    """Return a result of `hypothesis` alone, without the data's location or the values of unused columns."""
    used, task = {attribute.name for attribute in hypothesis.tree.used_attributes}, result.task
    attributes = tuple(
        attribute
        if attribute.name in used
        else Attribute(attribute.name, SplitType.MULTIWAY, ValueEncoder(attribute.kind, np.empty(0)), 0)
        for attribute in result.attributes
    )
    source = task.data and task.data.model_copy(
        update=dict.fromkeys(["path", "dataset", "url", "sql", "table"])
    )
    validation = None if task.validation and task.validation.test else task.validation
    search = task.search.model_copy(update={"cluster": None})
    task = task.model_copy(update={"data": source, "validation": validation, "search": search})
    return replace(
        result,
        task=task,
        attributes=attributes,
        hypotheses=[replace(hypothesis, rank=1)],
        notices=(),
    )


def _write_model(tree: Tree, result: SearchResult, fields: dict[Attribute, Field]) -> Iterator[str]:
    classes = tree.classes
    inputs = {field.column.name: field for field in fields.values()}.values()
    labels = [write_element("Value", value=classes.get_label(code)) for code in range(len(classes))]
    label_type = _LABEL_TYPES.get(classes.kind, "string")
    yield f'<DataDictionary numberOfFields="{len(inputs) + 1}">'
    yield write_element("DataField", *labels, name=classes.name, optype="categorical", dataType=label_type)
    yield from (field.write_data_field() for field in inputs)
    yield "</DataDictionary>"
    yield (
        '<TreeModel functionName="classification" splitCharacteristic="multiSplit" '
        'missingValueStrategy="none" noTrueChildStrategy="returnLastPrediction">'
    )
    yield write_element(
        "MiningSchema",
        write_element("MiningField", name=classes.name, usageType="target"),
        *(field.write_mining_field() for field in inputs),
    )
    if derived_fields := [text for field in fields.values() for text in field.derived_fields]:
        yield from ["<LocalTransformations>", *derived_fields, "</LocalTransformations>"]
    filters = [
        fields[row_filter.attribute].write_predicate(Clause.from_row_filter(row_filter))
        for row_filter in result.row_filters
    ]
    filters += [*field.readable_predicates for field in fields.values()]
    if filters:  # Some consumers skip the top node's predicate, so the top node is one without a score.
        yield '<Node id="all"><True/>'
    open_depth = 0
    for node in tree.nodes():
        yield from (f"{' ' * depth}</Node>" for depth in reversed(range(node.depth, open_depth)))
        open_depth = node.depth + 1
        if condition := node.condition:
            predicate = fields[condition.attribute].write_predicate(Clause.from_condition(condition))
        else:
            predicate = combine_predicates("and", filters or ["<True/>"])
        yield from (" " * node.depth + line for line in _write_node(node, predicate))
    yield from (f"{' ' * depth}</Node>" for depth in reversed(range(open_depth)))
    yield "</Node>" * bool(filters) + "</TreeModel>"


def _write_node(node: Node, predicate: str) -> Iterator[str]:
    """Yield the lines of `node` before its children."""
    classes = node.tree.classes
    score = quoteattr(classes.get_label(node.predicted))
    yield f'<Node id="{node.index}" score={score} recordCount="{node.frequency}">'
    yield f" {predicate}"
    for code, (count, probability) in enumerate(
        zip(node.counts.tolist(), node.probabilities.tolist(), strict=True)
    ):
        attributes = {"recordCount": format_number(count), "probability": format_number(probability)}
        yield " " + write_element("ScoreDistribution", value=classes.get_label(code), **attributes)
