"""A search result as a directory of a result file. docs/results.md describes the members."""

from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
from pydantic import Field, StrictBool

from etree.migration import upgrade_format_1_task
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.row_filter import RowFilter
from etree.preprocessing.schema import Finite, Record, require
from etree.preprocessing.target import Classes
from etree.ranking.base import CountEstimate
from etree.results.compaction import CandidateTable, PackedHypotheses
from etree.results.search_result import SearchResult
from etree.results.serialization.archive import Archive
from etree.results.serialization.graph import MAX_WEIGHT, read_graph, write_graph
from etree.results.threshold_ranges import ThresholdRange
from etree.task import Quality, restore_task, task_to_dict
from etree.trees.graph import LEAF, NO_LABEL
from etree.trees.packed_trees import PackedTrees
from etree.utils.limits import MAX_CLASSES
from etree.utils.monitor import StopReason

NonNegativeInteger = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
HexCount = Annotated[str, Field(pattern="^0x[0-9a-f]+$")]  # Python converts hexadecimal at any length
COUNTS = ("trees", "verifications", "sound")


class Facts(Record):
    """The fields of `SearchResult` that are saved unchanged."""

    rows: NonNegativeInteger
    majority: NonNegativeInteger
    complete: StrictBool
    counts_exact: StrictBool
    stopped: StopReason | None
    nodes: NonNegativeInteger
    seconds: Finite
    why_empty: str | None
    left_out: dict[str, str]
    rows_without_class: NonNegativeInteger
    notices: tuple[str, ...]
    checksum: str | None
    is_selection_stopped: StrictBool = False
    score_bound: float | None = None
    fixed_root: NonNegativeInteger | None = None


class Header(Record):
    task: dict[str, Any]
    facts: Facts
    counts: dict[str, HexCount | None]
    totals: list[Annotated[Finite, Field(ge=0, lt=MAX_WEIGHT)]]
    classes: Any
    attributes: list[Any]
    scope: list[Any]
    hypotheses: NonNegativeInteger
    quantifiers: tuple[str, ...]
    threshold_ranges: dict[int, tuple[ThresholdRange, ...]] = Field(default_factory=dict)
    sound_estimate: tuple[HexCount, HexCount, HexCount] | None = None


def write_search_result(archive: Archive, result: SearchResult) -> None:
    """`result` must be detached."""
    hypotheses = result.hypotheses
    assert isinstance(hypotheses, PackedHypotheses) or not hypotheses
    counts = {name: getattr(result, name) for name in COUNTS}
    header = {
        "task": task_to_dict(result.task),
        "facts": {name: getattr(result, name) for name in Facts.model_fields},
        "counts": {name: None if count is None else hex(count) for name, count in counts.items()},
        "totals": result.totals.astype(float).tolist(),
        "classes": result.classes.to_dict(),
        "attributes": [attribute.to_dict() for attribute in result.attributes],
        "scope": [row_filter.to_dict() for row_filter in result.row_filters],
        "hypotheses": len(hypotheses),
        "sound_estimate": result.sound_estimate and list(map(hex, result.sound_estimate)),
        "quantifiers": hypotheses.quantifier_names if isinstance(hypotheses, PackedHypotheses) else (),
    }
    if isinstance(hypotheses, PackedHypotheses) and hypotheses.threshold_ranges:
        header["threshold_ranges"] = {
            index: list(map(asdict, ranges)) for index, ranges in hypotheses.threshold_ranges.items()
        }
    archive.write_json("findings", header)
    if isinstance(hypotheses, PackedHypotheses):
        _write_hypotheses(archive, hypotheses)


def read_search_result(archive: Archive) -> SearchResult:
    """Raises ValueError where the directory is damaged."""
    header = Header.model_validate(archive.read_json("findings"))
    if archive.format_version == 1:
        upgrade_format_1_task(header.task)
    classes = Classes.from_dict(header.classes)
    attributes = tuple(Attribute.from_dict(record) for record in header.attributes)
    require(len(header.totals) == len(classes.labels) <= MAX_CLASSES, "each class needs one total")
    require(any(header.totals) and header.facts.majority < len(classes), "there is no majority class")
    require(set(header.counts) == set(COUNTS), "a count is missing")
    counts: dict[str, Any] = {name: text and int(text, 16) for name, text in header.counts.items()}
    require((header.facts.fixed_root or 0) <= max(len(attributes) - 1, 0), "the root is no attribute")
    names = {attribute.name for attribute in attributes}
    ranges = (*tree_ranges for tree_ranges in header.threshold_ranges.values())
    require(all(item.attribute in names for item in ranges), "a threshold range has no attribute")
    task = restore_task(header.task)
    return SearchResult(
        task=task,
        attributes=attributes,
        classes=classes,
        row_filters=tuple(map(RowFilter.from_dict, header.scope)),
        totals=np.array(header.totals),
        hypotheses=_read_hypotheses(archive, header, attributes, classes, task.quality)
        if header.hypotheses
        else (),
        sound_estimate=header.sound_estimate
        and CountEstimate(*(int(text, 16) for text in header.sound_estimate)),
        **counts,
        **dict(header.facts),
    )


def _write_hypotheses(archive: Archive, hypotheses: PackedHypotheses) -> None:
    trees, candidates = hypotheses.trees, hypotheses.candidate_table
    archive.write_array("ranks", "i4", hypotheses.ranks)
    archive.write_array("scores", "f8", hypotheses.scores)
    archive.write_array("quantifiers", "f8", hypotheses.quantifier_values)
    archive.write_array("sizes", "i4", np.diff(trees.offsets))
    archive.write_array("choices", "i4", trees.node_records["split"])
    if hypotheses.equivalent_counts.any():
        archive.write_array("equivalents", "f8", hypotheses.equivalent_counts)
    if hypotheses.classes.free_labels:
        archive.write_array("labels", "i4", trees.node_records["label"])
    write_graph(archive.get_directory("graph"), trees.graph)
    write_graph(archive.get_directory("offers"), candidates.graph)
    archive.write_array("offers/nodes", "i4", candidates.nodes)
    archive.write_array("offers/admitted", "u1", candidates.admitted)


def _read_hypotheses(
    archive: Archive, header: Header, attributes: tuple[Attribute, ...], classes: Classes, quality: Quality
) -> PackedHypotheses:
    tree_count, names = header.hypotheses, header.quantifiers
    graph, candidates = (
        read_graph(archive.get_directory(name), attributes, len(classes)) for name in ("graph", "offers")
    )
    choices = archive.read_indices("choices", LEAF, len(graph.splits))
    sizes = archive.read_indices("sizes", 1, len(choices) + 1, tree_count)
    labels = (
        archive.read_indices("labels", NO_LABEL, len(classes), len(choices))
        if classes.free_labels
        else NO_LABEL
    )
    return PackedHypotheses(
        PackedTrees.from_choices(graph, choices, sizes, labels),
        CandidateTable(
            candidates,
            archive.read_indices("offers/nodes", 0, len(candidates.nodes)),
            archive.read_array("offers/admitted", "u1", len(candidates.splits)).astype(bool),
        ),
        archive.read_indices("ranks", 1, 2**31, tree_count),
        archive.read_array("scores", "f8", tree_count),
        names,
        archive.read_array("quantifiers", "f8", tree_count, len(names)),
        attributes,
        _read_equivalent_counts(archive, tree_count),
        header.threshold_ranges,
        classes,
        quality,
    )


def _read_equivalent_counts(archive: Archive, tree_count: int) -> np.ndarray:
    if not archive.has_member("equivalents.f8"):
        return np.zeros(tree_count)
    counts = archive.read_array("equivalents", "f8", tree_count)
    require((np.isfinite(counts) & (counts >= 0)).all(), "a count of equivalent trees is out of range")
    return counts
