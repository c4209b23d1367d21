"""Identifies a tree of the engine with a tree of the reference, by the rows that reach each node."""

from collections import defaultdict

import pytest

from etree.trees.graph import EdgeTest
from tests.reference.rows import RowCounter


def get_reference_signature(tree):
    """A leaf's prediction, or the attribute and the set of (rows, signature) of the children."""
    if not tree.children:
        return tree.prediction
    children = ((child.node.rows.to_bytes(), get_reference_signature(child)) for child in tree.children)
    return tree.attribute, frozenset(children)


def compute_engine_signature(node, counter, rows):
    """The same for a node of the engine. Its conditions are applied to `rows` of the reference."""
    assert abs(node.counts - counter.count_classes(rows)).max() < 1e-6
    if node.is_leaf:
        return node.predicted
    attribute_index = [attribute.name for attribute in counter.dataset.attributes].index(node.attribute.name)
    attribute, children = counter.dataset.attributes[attribute_index], []
    for child in node.children:
        codes = [code for code in range(attribute.size + 1) if _matches(child.condition, attribute, code)]
        child_rows = counter.filter_rows(rows, attribute_index, codes)
        children.append((child_rows.to_bytes(), compute_engine_signature(child, counter, child_rows)))
    return attribute_index, frozenset(children)


def _matches(condition, attribute, code):
    if code == attribute.size:
        return condition.missing
    if condition.test in (EdgeTest.BELOW, EdgeTest.ABOVE):
        return (attribute.values[code] < condition.threshold) == (condition.test is EdgeTest.BELOW)
    return (code in condition.codes) != (condition.test is EdgeTest.OTHER)


def assert_trees_in_groups(hypotheses, groups, dataset):
    """Assert that each hypothesis equals a reference hypothesis, and that no two are from the same group."""
    counter = RowCounter(dataset)
    leaf_counts = {hypothesis.leaves for hypothesis in hypotheses}
    entries_by_signature = defaultdict(list)
    for group_index, group in enumerate(groups):
        for entry in group:
            if entry.leaves in leaf_counts:
                entries_by_signature[get_reference_signature(entry.tree)].append((group_index, entry))
    matched_groups = set()
    for hypothesis in hypotheses:
        entries = entries_by_signature[
            compute_engine_signature(hypothesis.tree.root, counter, counter.all_rows)
        ]
        assert entries, f"the tree of rank {hypothesis.rank} is not a tree of the reference"
        group_index, entry = entries.pop()
        assert group_index not in matched_groups, f"the tree of rank {hypothesis.rank} repeats another"
        matched_groups.add(group_index)
        expected = pytest.approx((entry.score, entry.errors, entry.depth), abs=1e-9, nan_ok=True)
        assert (hypothesis.score, hypothesis.errors, hypothesis.depth) == expected
