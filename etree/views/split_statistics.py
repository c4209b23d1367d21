"""Impurity statistics of splits, and the enumeration of all two-way splits of a node."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.discretization import compute_midpoint
from etree.search.counting.histogram_builder import HistogramBuilder
from etree.trees.packed_trees import PackedTrees
from etree.trees.tree import Tree, compute_class_probabilities
from etree.utils.impurity import compute_entropy, compute_gini, divide_or_zero

CRITERION_NAMES = {
    "chi2": "χ²",
    "chi2_p": "−ln p of χ²",
    "info_gain": "gain",
    "gain_ratio": "gain ratio",
    "gini": "Gini gain",
    "misclassification": "error reduction",
}


def compute_purity(counts: np.ndarray, class_weights: np.ndarray) -> float:
    return float(compute_class_probabilities(counts, class_weights).max())


def compute_split_statistics(tables: np.ndarray) -> dict[str, np.ndarray]:
    """Return column heading → values (...) for `tables`, float64 (..., branches, classes)."""
    sizes, totals = tables.sum(axis=-1), tables.sum(axis=-2)
    fractions = divide_or_zero(sizes, sizes.sum(axis=-1, keepdims=True))
    child_entropy = (fractions * compute_entropy(tables)).sum(axis=-1)
    gain, split_information = np.maximum(compute_entropy(totals) - child_entropy, 0), compute_entropy(sizes)
    expected = fractions[..., :, None] * totals[..., None, :]
    return {
        "information": child_entropy,
        "gain": gain,
        "split information": split_information,
        "gain ratio": divide_or_zero(gain, split_information),
        "Gini gain": np.maximum(compute_gini(totals) - (fractions * compute_gini(tables)).sum(axis=-1), 0),
        "χ²": divide_or_zero((tables - expected) ** 2, expected).sum(axis=(-1, -2)),
    }


@dataclass(frozen=True, eq=False)
class CutTables:
    attribute: Attribute
    texts: list[str]  # of the left branches
    tables: np.ndarray  # float64 (cuts, 2 sides, classes)


class CutEnumerator:
    """Enumerates every two-way split of the nodes of one tree."""

    def __init__(
        self, tree: Tree, attributes: tuple[Attribute, ...], histogram_builder: HistogramBuilder
    ) -> None:
        packed_trees = PackedTrees.from_trees([tree])
        self._graph, self._nodes = packed_trees.graph, packed_trees.graph_nodes
        self._attributes, self._counter = attributes, histogram_builder

    def enumerate_cuts(self, node_index: int) -> Iterator[CutTables]:
        graph = self._graph
        tables = self._counter.build_histograms(
            graph.edges, graph.members, graph.nodes["incoming_edge"][self._nodes[[node_index]]], 0
        )
        for index, attribute in enumerate(self._attributes):
            bins = tables.get_bins(0, index)
            codes, rows = np.unique(bins["code"], return_inverse=True)
            if attribute.split_type in (SplitType.THRESHOLD, SplitType.BINARY) and len(codes) > 1:
                counts = np.zeros((len(codes), graph.counts.shape[1]))
                counts[rows, bins["label"]] = bins["weight"]
                yield _build_cut_tables(attribute, codes, counts)


def _build_cut_tables(attribute: Attribute, codes: np.ndarray, counts: np.ndarray) -> CutTables:
    """`codes` is int (values,), sorted with missing last. `counts` is float64 (values, classes)."""
    totals, has_value = counts.sum(axis=0), codes < attribute.size
    texts, left_counts = _enumerate_left_branches(attribute, codes[has_value], counts[has_value])
    if not has_value.all():
        missing = counts[-1]
        texts = [variant for text in texts for variant in (f"{text} or missing", text)] + ["is not missing"]
        placements = np.stack([left_counts + missing, left_counts], axis=1).reshape(-1, len(totals))
        left_counts = np.vstack([placements, totals - missing])
    return CutTables(attribute, texts, np.stack([left_counts, np.maximum(totals - left_counts, 0)], axis=1))


def _enumerate_left_branches(
    attribute: Attribute, codes: np.ndarray, counts: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """Return the text and the class counts, float64 (cuts, classes), of the left branch of each cut."""
    if len(codes) < 2:
        return [], counts[:0]
    if attribute.split_type is SplitType.BINARY:
        return [f"= {attribute.get_label(code)}" for code in codes.tolist()], counts
    values = attribute.values[codes].tolist()
    gaps = pairwise(values)
    texts = [f"< {attribute.format_value(compute_midpoint(low, high), low, high)}" for low, high in gaps]
    return texts, counts.cumsum(axis=0)[:-1]
