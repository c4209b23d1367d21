"""Packs hypotheses and their split candidates, so that they need neither the search nor the rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from etree import plugins
from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.target import Classes
from etree.results.checksum import compute_data_checksum
from etree.results.hypotheses import Hypothesis, LazyHypotheses, compute_quantifiers
from etree.results.search_options import create_search_options
from etree.results.search_result import SearchResult
from etree.results.threshold_ranges import ThresholdRange
from etree.search.counting.histogram_builder import HistogramBuilder, LocalHistogramBuilder
from etree.search.offers import find_all_offers
from etree.task import Quality
from etree.trees.graph import Graph, NodeState
from etree.trees.packed_trees import PackedTrees
from etree.trees.tree import Tree
from etree.utils.monitor import STOP_ERRORS, get_monitor

MAX_SAVED_NODES = 10_000
MAX_SAVED_CELLS = 2_000_000  # branches × classes
POLL_INTERVAL = 256  # trees


@dataclass(frozen=True, eq=False)
class CandidateTable:
    graph: Graph  # the packed graph's nodes at the same indices, with their candidates as splits
    nodes: np.ndarray  # int64: the nodes that the table covers
    admitted: np.ndarray  # bool[split]: whether it passes the search's filters


def get_histogram_builder(result: SearchResult) -> HistogramBuilder | None:
    """Return a new builder on the training rows, if they are available."""
    if result.dataset is None:
        return result.histogram_builder
    settings, monitor = result.task.search, get_monitor()
    cache_bytes = (settings.memory_limit or monitor.memory_limit) // 8
    return LocalHistogramBuilder(result.dataset, settings.threads or monitor.thread_count, cache_bytes)


def compute_candidate_table(result: SearchResult, graph: Graph, nodes: np.ndarray) -> CandidateTable:
    """Compute every attribute's best split of `nodes`. Without the rows, the table covers no node."""
    search = result.task.search
    if not len(nodes) or (histogram_builder := get_histogram_builder(result)) is None:
        root_graph = graph.extract_subgraph(np.empty(0, np.int64))
        return CandidateTable(root_graph, np.empty(0, np.int64), np.empty(0, bool))
    if search.criterion not in (*plugins.BUILT_IN_CRITERIA, *plugins.criteria):
        raise ETreeError(f"The criterion '{search.criterion}' is a plug-in that is not registered here.")
    options = create_search_options(search, result.totals.sum())
    nodes = np.sort(nodes)
    candidates = find_all_offers(histogram_builder, options, result.attributes, result.classes, graph, nodes)
    admitted = np.ones(len(candidates.splits), bool)
    if options.filters_candidates or options.split_correction:
        admitted_candidates = find_all_offers(
            histogram_builder, options, result.attributes, result.classes, graph, nodes, filtered=True
        )
        admitted = np.isin(_get_split_keys(candidates), _get_split_keys(admitted_candidates))
    return CandidateTable(candidates, nodes, admitted)


def get_splittable_nodes(packed_trees: PackedTrees) -> np.ndarray:
    """Return the graph nodes that may be split, ordered by first tree and then by depth."""
    nodes, record_indices = np.unique(packed_trees.graph_nodes, return_index=True)
    tree_indices = np.searchsorted(packed_trees.offsets, record_indices, side="right")
    nodes = nodes[np.lexsort((packed_trees.node_records["depth"][record_indices], tree_indices))]
    records = packed_trees.graph.nodes[nodes]
    return nodes[(records["state"] != NodeState.CLOSED) | (records["split_count"] > 0)]


def select_nodes_to_save(result: SearchResult, packed_trees: PackedTrees) -> np.ndarray:
    """Return the splittable nodes within MAX_SAVED_NODES and MAX_SAVED_CELLS."""
    nodes = get_splittable_nodes(packed_trees)[:MAX_SAVED_NODES]
    row_counts = packed_trees.graph.nodes["frequency"][nodes] * (result.rows / result.totals.sum())
    widths = [
        attribute.size + 1 if attribute.split_type is SplitType.MULTIWAY else 2
        for attribute in result.attributes
    ]
    branch_counts = np.zeros(len(nodes))
    for width, attribute_count in zip(*np.unique(widths, return_counts=True), strict=True):
        branch_counts += attribute_count * np.minimum(width, row_counts)
    return nodes[np.cumsum(branch_counts) * len(result.classes) <= MAX_SAVED_CELLS]


def _get_split_keys(graph: Graph) -> np.ndarray:
    return graph.splits["node"].astype(np.int64) << 32 | graph.splits["attribute"]


@dataclass(frozen=True, eq=False, repr=False)
class PackedHypotheses(LazyHypotheses):
    trees: PackedTrees
    candidate_table: CandidateTable
    ranks: np.ndarray
    scores: np.ndarray
    quantifier_names: tuple[str, ...]
    quantifier_values: np.ndarray  # float64[hypothesis, quantifier]
    attributes: tuple[Attribute, ...]
    equivalent_counts: np.ndarray  # float64[hypothesis]; 0 where a tree has none
    threshold_ranges: dict[int, tuple[ThresholdRange, ...]]  # by index, under `distinct: structure`
    classes: Classes
    quality: Quality  # computes the quantifiers where none are stored

    def __len__(self) -> int:
        return len(self.scores)

    def _build_one(self, index: int) -> Hypothesis:
        tree = Tree(self.trees.graph, self.trees.get_node_records(index), self.attributes, self.classes)
        quantifiers = dict(zip(self.quantifier_names, self.quantifier_values[index].tolist(), strict=True))
        measure = (
            (lambda _: quantifiers) if self.quantifier_names else partial(compute_quantifiers, self.quality)
        )
        return Hypothesis(
            int(self.ranks[index]),
            float(self.scores[index]),
            tree,
            measure,
            equivalent_count=int(self.equivalent_counts[index]) or None,
            threshold_ranges=self.threshold_ranges.get(index),
        )


def detach_search_result(result: SearchResult, *, split_candidates: bool = True) -> SearchResult:
    """Return `result` with packed hypotheses, and without its rows and graph."""
    attributes = tuple(attribute.drop_training_values() for attribute in result.attributes)
    hypotheses = result.hypotheses
    if len(hypotheses) and not isinstance(hypotheses, PackedHypotheses):
        hypotheses = _pack_hypotheses(result, attributes, split_candidates)
    return replace(
        result,
        attributes=attributes,
        hypotheses=hypotheses if len(hypotheses) else (),
        checksum=compute_data_checksum(result.dataset) if result.dataset else result.checksum,
        dataset=None,
        ranker=None,
        query=None,
        saved_graph=None,
        histogram_builder=None,
    )


def _pack_hypotheses(
    result: SearchResult, attributes: tuple[Attribute, ...], split_candidates: bool
) -> PackedHypotheses:
    """A deferred Ctrl-C ends the listing at the next multiple of `POLL_INTERVAL` trees."""
    names, monitor = tuple(result.hypotheses[0].quantifiers), get_monitor()
    was_interrupted = monitor.interrupted
    values = np.empty((len(result.hypotheses), 3 + len(names)))

    threshold_ranges: dict[int, tuple[ThresholdRange, ...]] = {}

    def iterate_trees() -> Iterator[Tree]:
        """One pass serves trees and values, since a long listing builds its trees again in each."""
        for index, hypothesis in enumerate(result.hypotheses):
            if index and index % POLL_INTERVAL == 0 and monitor.interrupted and not was_interrupted:
                return
            values[index] = (
                hypothesis.rank,
                hypothesis.score,
                hypothesis.equivalent_count or 0,
                *(hypothesis.quantifiers[name] for name in names),
            )
            if hypothesis.threshold_ranges is not None:
                threshold_ranges[index] = hypothesis.threshold_ranges
            yield hypothesis.tree

    packed_trees = PackedTrees.from_trees(iterate_trees())
    values = values[: len(packed_trees.offsets) - 1]
    nodes = select_nodes_to_save(result, packed_trees) if split_candidates else np.empty(0, np.int64)
    table = _compute_candidates_within_limits(result, packed_trees, nodes)
    return PackedHypotheses(
        packed_trees,
        table,
        values[:, 0],
        values[:, 1],
        names,
        values[:, 3:],
        attributes,
        values[:, 2],
        threshold_ranges,
        result.classes,
        result.task.quality,
    )


def _compute_candidates_within_limits(
    result: SearchResult, packed_trees: PackedTrees, nodes: np.ndarray
) -> CandidateTable:
    """After a stop, the first tree's nodes get a grace period. After that, the table covers no node."""
    with suppress(*STOP_ERRORS):
        return compute_candidate_table(result, packed_trees.graph, nodes)
    with get_monitor().create_child().activate() as monitor, suppress(*STOP_ERRORS):
        monitor.start_grace_period()
        if result.histogram_builder is None:  # a cluster's builder serves one graph only
            first_tree_nodes = np.intersect1d(nodes, packed_trees.graph_nodes[: packed_trees.offsets[1]])
            return compute_candidate_table(result, packed_trees.graph, first_tree_nodes)
    return compute_candidate_table(result, packed_trees.graph, nodes[:0])
