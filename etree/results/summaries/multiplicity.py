"""How the good trees differ: each attribute's range of permutation importance, and the ambiguous rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.target import Classes
from etree.ranking.dp_ranker import DPRanker
from etree.ranking.linear_bounds import create_score_loss
from etree.results.held_out_metrics import compute_row_losses
from etree.results.prediction_matrix import locate_records, predict_trees
from etree.results.search_result import SearchResult
from etree.results.summaries.analysis import open_analysis
from etree.results.summaries.derivations import DerivationGraph, build_derivation_graph
from etree.results.summaries.records import Basis, ImportanceRange, ImportanceRanges
from etree.results.summaries.sampling import GoodTrees, find_good_trees
from etree.tables.table import Table
from etree.trees.encoding import EncodedRows, collect_used_attributes, encode_rows
from etree.trees.graph import Graph
from etree.trees.metrics import PROBABILITY_METRICS
from etree.trees.packed_trees import PackedTrees
from etree.trees.paths import PathGraph, count_classes, unpack_rows
from etree.trees.tree import Tree, compute_node_probabilities
from etree.utils.monitor import STOP_ERRORS, get_stop_reason

SAMPLE_SIZE = 1_000
MAX_UNFOLDED_EDGES = 5_000_000
MIN_PROBABILITY = 1e-15  # keeps the log loss of unsmoothed leaves finite
_ROW_BATCH_SIZE = 20_000
_MAX_COUNT_CELLS = 20_000_000  # attributes × nodes × classes


class LabeledRows(NamedTuple):
    table: Table
    codes: np.ndarray  # int[row]: the class; the class count stands for an unknown class
    weights: np.ndarray | None  # float64[row]


class Ambiguity(NamedTuple):
    is_ambiguous: np.ndarray  # bool[row]
    basis: Basis
    sample_size: int | None  # None where all trees of the basis were considered


@dataclass(frozen=True, eq=False)
class _TreeSet:
    """The good trees, as derivations or else as a list."""

    basis: Basis
    best_tree: Tree
    derived: tuple[PathGraph, DerivationGraph, np.ndarray] | None  # the last is int[node, label]
    trees: list[Tree]

    @property
    def sample_size(self) -> int | None:
        return None if self.derived or len(self.trees) == self.basis.trees else len(self.trees)


def compute_importance_ranges(result: SearchResult, rows: LabeledRows) -> ImportanceRanges:
    """Return the least and greatest increase in the loss on `rows` from permuting each attribute.

    The loss is the probability score that ranks, or else the error rate. Its increase is the exact mean over
    all permutations, so it needs no seed.
    """
    tree_set, rank_by = _find_tree_set(result), result.task.quality.rank_by
    metric = rank_by if rank_by in PROBABILITY_METRICS else "error_rate"
    best_importances = _compute_tree_importances([tree_set.best_tree], rows, metric)[0]
    if tree_set.derived:
        paths, derivations, labels = tree_set.derived
        graph, ranges = paths.graph, np.zeros((len(result.attributes), 2))
        nodes, split_nodes = np.arange(len(graph.nodes)), graph.splits["node"]
        leaf_losses = [
            _compute_node_losses(graph, result.classes, metric, nodes, codes) for codes in labels.T
        ]
        for index, gains in _iterate_row_gains(paths, result.attributes, rows, len(result.classes)):
            leaf_values = np.column_stack([(gains * losses).sum(axis=1) for losses in leaf_losses])
            # A row that finds no branch takes the prediction of the node that is split.
            stopped_gains = gains[split_nodes] - np.add.reduceat(
                gains[graph.edges["child"]], graph.splits["first_edge"]
            )
            split_values = (stopped_gains * leaf_losses[0][split_nodes]).sum(axis=1)
            ranges[index] = derivations.compute_range(np.append(leaf_values, split_values))
    else:
        importances = _compute_tree_importances(tree_set.trees, rows, metric)
        ranges = np.column_stack([importances.min(axis=0), importances.max(axis=0)])
    ranges, best_importances = ranges.round(12) + 0.0, best_importances.round(12) + 0.0
    attributes = [
        ImportanceRange(
            name=result.attributes[index].name,
            min=ranges[index, 0],
            max=ranges[index, 1],
            best=best_importances[index],
        )
        for index in np.lexsort((-ranges[:, 0], -ranges[:, 1]))
    ]
    return ImportanceRanges(
        attributes=attributes, metric=metric, basis=tree_set.basis, sample_size=tree_set.sample_size
    )


def find_ambiguous_rows(result: SearchResult, table: Table) -> Ambiguity:
    """Find the rows for which two good trees predict different classes."""
    tree_set, is_ambiguous = _find_tree_set(result), np.zeros(len(table), bool)
    if tree_set.derived is None:
        rows = encode_rows(collect_used_attributes(tree_set.trees), table)
        for start in range(0, len(rows), _ROW_BATCH_SIZE):
            codes = predict_trees(tree_set.trees, rows.slice(start, start + _ROW_BATCH_SIZE))
            is_ambiguous[start : start + _ROW_BATCH_SIZE] = (codes != codes[0]).any(axis=0)
        return Ambiguity(is_ambiguous, tree_set.basis, tree_set.sample_size)
    paths, derivations, labels = tree_set.derived
    graph, is_used = paths.graph, derivations.is_used[1:]
    leaves, splits = (
        np.flatnonzero(is_used[: labels.size]),
        np.flatnonzero(is_used[labels.size :][: len(graph.splits)]),
    )
    split_nodes, edge_counts = graph.splits["node"][splits], graph.splits["edge_count"][splits]
    children = graph.edges["child"][graph.get_edge_indices(splits)]
    terminal_classes = np.append(labels.ravel()[leaves], graph.nodes["predicted"][split_nodes])
    for row_slice, masks in paths.iterate_node_masks(
        result.attributes, _encode(paths, result.attributes, table)
    ):
        stopped_masks = masks[split_nodes] ^ np.bitwise_or.reduceat(
            masks[children], edge_counts.cumsum() - edge_counts
        )
        terminal_masks = np.vstack([masks[leaves // labels.shape[1]], stopped_masks])
        predicted_mask, ambiguous_mask = np.zeros((2, masks.shape[1]), np.uint64)
        for class_code in np.unique(terminal_classes):
            class_mask = np.bitwise_or.reduce(terminal_masks[terminal_classes == class_code])
            ambiguous_mask |= predicted_mask & class_mask
            predicted_mask |= class_mask
        is_ambiguous[row_slice] = unpack_rows(ambiguous_mask, row_slice.stop - row_slice.start)
    return Ambiguity(is_ambiguous, tree_set.basis, None)


def _find_tree_set(result: SearchResult) -> _TreeSet:
    with open_analysis(result, None) as analysis:
        good_trees = find_good_trees(analysis)
        if not good_trees.ranking.size:
            raise ETreeError(f"The result has no sound tree. {result.why_empty or ''}".strip())
        derived = None
        try:
            derived = _derive_trees(result, good_trees)
        except STOP_ERRORS as error:
            analysis.record_stop(get_stop_reason(error))
        hypotheses = [] if derived else good_trees.select_representatives(SAMPLE_SIZE, seed=0)
        best_tree = analysis.build_first(1)[0].tree
        if analysis.monitor.interrupted:
            raise KeyboardInterrupt
        trees = [hypothesis.tree for hypothesis in hypotheses]
        if len(trees) != good_trees.basis.trees and not derived:
            trees = [best_tree, *trees[1:]]
        return _TreeSet(good_trees.basis, best_tree, derived, trees)


def _derive_trees(
    result: SearchResult, good_trees: GoodTrees
) -> tuple[PathGraph, DerivationGraph, np.ndarray] | None:
    """Return None unless the score adds over leaves and the subtrees of a tree are independent."""
    objective, ranking, settings = good_trees.objective, good_trees.ranking, result.task.search
    if objective is None or not isinstance(result.ranker, DPRanker) or create_score_loss(objective) is None:
        return None
    if (
        settings.grow == "full"
        or settings.full_depth_only
        or any(attribute.fuzzy for attribute in result.attributes)
    ):
        return None
    graph = ranking.groups.graph
    attribute_indices, is_allowed = graph.splits["attribute"], np.zeros(len(graph.splits), bool)
    is_allowed[ranking.groups.list_splits()] = True
    is_allowed &= ~np.isin(attribute_indices, objective.forbidden)
    if objective.root is not None:
        is_allowed &= (graph.splits["node"] > 0) | (attribute_indices == objective.root)
    if (paths := PathGraph.unfold(graph.filter_splits(is_allowed), max_edges=MAX_UNFOLDED_EDGES)) is None:
        return None
    monitor = good_trees.analysis.monitor.create_child(max_steps=settings.work_budget)
    derivations = build_derivation_graph(paths, objective, ranking.scores.min(), monitor)
    return paths, derivations, objective.get_labels(paths.graph)


def _compute_tree_importances(trees: list[Tree], rows: LabeledRows, metric: str) -> np.ndarray:
    """Return float64[tree, attribute]."""
    if any(attribute.fuzzy for attribute in collect_used_attributes(trees)):
        raise ETreeError("Permutation importance is not defined here for trees with fuzzy splits.")
    packed_trees, attributes = PackedTrees.from_trees(trees), trees[0].all_attributes
    paths = PathGraph.unfold(packed_trees.graph, max_edges=MAX_UNFOLDED_EDGES if len(trees) > 1 else np.inf)
    if paths is None:
        halves = trees[: len(trees) // 2], trees[len(trees) // 2 :]
        return np.vstack([_compute_tree_importances(half, rows, metric) for half in halves])
    nodes, classes = locate_records(packed_trees, paths), trees[0].classes
    losses = _compute_node_losses(paths.graph, classes, metric, nodes, packed_trees.predicted)
    # A node replaces its parent's prediction by its own, for the rows that reach it.
    losses -= (packed_trees.node_records["depth"] > 0)[:, None] * losses[packed_trees.parents]
    importances = np.zeros((len(trees), len(attributes)))
    for index, gains in _iterate_row_gains(paths, attributes, rows, len(classes)):
        importances[:, index] = np.add.reduceat(
            (gains[nodes] * losses).sum(axis=1), packed_trees.offsets[:-1]
        )
    return importances


def _compute_node_losses(
    graph: Graph, classes: Classes, metric: str, nodes: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return float64[node, true class]: the loss of one row that ends in each of `nodes`, given its label."""
    if metric == "error_rate":
        return -(labels[:, None] == np.arange(len(classes))).astype(float)  # less the constant 1
    probabilities = compute_node_probabilities(graph.counts, classes)[nodes]
    return compute_row_losses(metric, probabilities.clip(MIN_PROBABILITY))


def _iterate_row_gains(
    paths: PathGraph, attributes: tuple[Attribute, ...], rows: LabeledRows, class_count: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each used attribute with float64[node, class]: the net fraction of all rows that the node gains.

    A permuted value is independent of the rest of its row, so the expected count in a node is that of the
    rows that meet its other conditions, times the probability that a value meets those on the attribute.
    """
    graph, encoded_rows = paths.graph, _encode(paths, attributes, rows.table)
    total_weight = len(rows.codes) if rows.weights is None else rows.weights.sum()
    node_attributes = np.append(-1, graph.edges["attribute"][graph.nodes["incoming_edge"][1:]])

    def count_rows(
        masks: np.ndarray, row_slice: slice, is_tested: np.ndarray, *, by_class: bool = True
    ) -> np.ndarray:
        """Return float64[node, class + 1] or [node, 1], testing only the edges into nodes of `is_tested`."""
        node_masks = paths.intersect_paths(np.where(is_tested[:, None], masks, masks[0]))
        weights = None if rows.weights is None else rows.weights[row_slice]
        codes = rows.codes[row_slice] if by_class else np.zeros_like(rows.codes[row_slice])
        return count_classes(node_masks, codes, weights, class_count + 1 if by_class else 1)

    # Testing the conditions costs most, so one pass over the rows serves as many attributes as fit.
    shape = len(graph.nodes), class_count + 1
    attributes_per_pass = max(_MAX_COUNT_CELLS // math.prod(shape), 1)
    for indices in batched(paths.attribute_indices, attributes_per_pass, strict=False):
        counts, untested_counts = np.zeros(shape), np.zeros((len(indices), *shape))
        passing_counts = np.zeros((len(indices), len(graph.nodes), 1))
        for row_slice, masks in paths.iterate_condition_masks(attributes, encoded_rows):
            counts += count_rows(masks, row_slice, node_attributes >= 0)
            for index, passing, untested in zip(indices, passing_counts, untested_counts, strict=True):
                passing += count_rows(masks, row_slice, node_attributes == index, by_class=False)
                untested += count_rows(masks, row_slice, node_attributes != index)
        for index, passing, untested in zip(indices, passing_counts, untested_counts, strict=True):
            yield index, ((passing / total_weight * untested - counts) / total_weight)[:, :-1]


def _encode(paths: PathGraph, attributes: tuple[Attribute, ...], table: Table) -> EncodedRows:
    return encode_rows([attributes[index] for index in paths.attribute_indices], table)
