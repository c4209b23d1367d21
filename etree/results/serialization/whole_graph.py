"""The graph of all trees, and the counts of the test rows in its nodes."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from etree.preprocessing.schema import Finite, Record, require
from etree.preprocessing.target import Classes
from etree.results.evaluation import CountEvaluator
from etree.results.held_out_metrics import MetricCalculator
from etree.results.saved_graph import extract_reachable_subgraph
from etree.results.search_result import SavedGraph, SearchResult
from etree.results.serialization.archive import Archive
from etree.results.serialization.graph import MAX_WEIGHT, read_graph, write_graph
from etree.trees.graph import Graph, NodeState
from etree.utils.limits import MAX_CLASSES

_COUNT_TOLERANCE = 1e-6  # of the root's frequency; fuzzy degrees do not sum exactly


class TestRowsHeader(Record):
    rows: Annotated[int, Field(strict=True, ge=1, lt=2**63)]
    effective_rows: Annotated[Finite, Field(gt=0)]
    classes: Any


def write_saved_graph(archive: Archive, saved_graph: SavedGraph) -> None:
    write_graph(archive, saved_graph.graph)
    archive.write_array("node_pending", "u1", saved_graph.graph.nodes["state"] == NodeState.OPEN)
    archive.write_array("node_rows", "u8", saved_graph.row_hashes)


def read_saved_graph(archive: Archive, result: SearchResult) -> SavedGraph:
    """Raises ValueError unless the graph has the invariants that the ranking kernels rely on."""
    graph = read_graph(archive, result.attributes, len(result.classes))
    graph.nodes["state"][archive.read_array("node_pending", "u1", len(graph.nodes)) > 0] = NodeState.OPEN
    row_hashes = archive.read_array("node_rows", "u8", len(graph.nodes)).view(np.uint64)
    _check_invariants(graph, result)
    subgraph = extract_reachable_subgraph(graph)
    return SavedGraph(subgraph.graph, row_hashes[subgraph.base_nodes])


def write_test_counts(archive: Archive, evaluator: CountEvaluator) -> None:
    calculator = evaluator.calculator
    header = {
        "rows": calculator.row_count,
        "effective_rows": float(calculator.effective_row_count),
        "classes": calculator.classes.to_dict(),
    }
    archive.write_json("rows", header)
    archive.write_array("keys", "u8", evaluator.keys)
    archive.write_array("counts", "f8", evaluator.counts)


def read_test_counts(archive: Archive, result: SearchResult) -> CountEvaluator:
    header = TestRowsHeader.model_validate(archive.read_json("rows"))
    classes, keys = Classes.from_dict(header.classes), archive.read_array("keys", "u8").view(np.uint64)
    has_same_classes = (
        len(result.classes) <= len(classes) <= MAX_CLASSES and classes.chosen == result.classes.chosen
    )
    require(has_same_classes, "the test rows have other classes")
    require(len(keys) and keys[0] == 0 and (keys[1:] > keys[:-1]).all(), "the test nodes are not sorted")
    counts = archive.read_array("counts", "f8", len(keys), len(classes))
    require(((counts >= 0) & (counts < MAX_WEIGHT)).all() and counts[0].any(), "a test count is out of range")
    calculator = MetricCalculator(result.task.quality, classes, header.rows, header.effective_rows)
    return CountEvaluator(calculator, keys, counts)


def _check_invariants(graph: Graph, result: SearchResult) -> None:
    nodes, splits, children = graph.nodes, graph.splits, graph.edges["child"]
    parent_depths = nodes["depth"][splits["node"]].repeat(splits["edge_count"])
    require((nodes["depth"][children] == parent_depths + 1).all(), "a branch skips a level")
    require(not nodes["split_count"][nodes["state"] == NodeState.CLOSED].any(), "a closed node has a split")
    tolerance = _COUNT_TOLERANCE * result.totals.sum()
    require(np.abs(graph.counts[0] - result.totals).max() <= tolerance, "the root lacks rows")
    if len(splits):
        child_sums = np.add.reduceat(graph.counts[children], splits["first_edge"])
        require(np.abs(child_sums - graph.counts[splits["node"]]).max() <= tolerance, "a split loses rows")
    if result.task.search.branching != "siblings":
        require((splits["edge_count"] > 1).all(), "a split has one branch")
        return
    # The members of a family that have splits are all split by their i-th candidate.
    split_counts = nodes["split_count"][children]
    family_counts = np.maximum.reduceat(split_counts, splits["first_edge"]).repeat(splits["edge_count"])
    require(
        ((split_counts == 0) | (split_counts == family_counts)).all(), "siblings have different candidates"
    )
