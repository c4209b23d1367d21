"""Rows simulated from a graph's counts, on which trees can be compared where the training rows are absent."""

import numpy as np

from etree.preprocessing.attribute import Attribute
from etree.trees.encoding import EncodedRows
from etree.trees.graph import EdgeTest, Graph, concatenate_ranges

MAX_SPLITS = 50  # for each attribute


def simulate_rows(graph: Graph, attributes: tuple[Attribute, ...], row_count: int) -> EncodedRows:
    """Draw a class, and then each attribute independently, as the splits on it divide that class."""
    rng, used_indices = np.random.default_rng(0), np.unique(graph.splits["attribute"])
    class_codes = rng.choice(graph.counts.shape[1], row_count, p=graph.counts[0] / graph.counts[0].sum())
    matrix = np.full((row_count, len(attributes)), np.nan, order="F")
    for index in used_indices:
        splits = np.flatnonzero(graph.splits["attribute"] == index)
        # A deeper split sees a smaller part of the table, so the largest nodes are used.
        frequencies = graph.nodes["frequency"][graph.splits["node"][splits]]
        splits = splits[np.argsort(-frequencies, kind="stable")[:MAX_SPLITS]]
        estimate_distribution = _estimate_numbers if attributes[index].numeric else _estimate_categories
        values, weights = estimate_distribution(graph, splits, attributes[index])
        for class_code in np.unique(class_codes):
            class_weights, rows = weights[:, class_code] + 1e-9, class_codes == class_code
            matrix[rows, index] = rng.choice(values, rows.sum(), p=class_weights / class_weights.sum())
    return EncodedRows(matrix, {attribute: index for index, attribute in enumerate(attributes)})


def _estimate_numbers(graph: Graph, splits: np.ndarray, _: Attribute) -> tuple[np.ndarray, np.ndarray]:
    """Return a value in each interval between thresholds, and float64[value, class] weights."""
    edges = graph.edges[graph.splits["first_edge"][splits]]
    is_cut = edges["test"] == EdgeTest.BELOW
    splits, edges = graph.splits[splits[is_cut]], edges[is_cut]
    thresholds, first = np.unique(splits["threshold"], return_index=True)
    fractions = graph.counts[edges["child"][first]] / np.maximum(graph.counts[splits["node"][first]], 1e-100)
    return np.append(-np.inf, thresholds), np.diff(
        np.sort(fractions.clip(max=1), axis=0), axis=0, prepend=0, append=1
    )


def _estimate_categories(
    graph: Graph, splits: np.ndarray, attribute: Attribute
) -> tuple[np.ndarray, np.ndarray]:
    """Return the category codes, and float64[code, class]. A branch's rows are spread over its categories."""
    edges = graph.edges[graph.get_edge_indices(splits)]
    tests, codes = edges["test"], edges["code"]
    starts = np.where((tests == EdgeTest.BELOW) | (tests == EdgeTest.OTHER), 0, codes)
    stops = np.select(
        [tests == EdgeTest.AMONG, (tests == EdgeTest.EQUAL) | (tests == EdgeTest.BELOW)],
        [edges["stop"], codes + 1],
        attribute.size,
    )
    lengths = np.where(starts >= 0, stops - starts, 0)
    categories, edge_indices = concatenate_ranges(starts, lengths), np.arange(len(edges)).repeat(lengths)
    is_member = tests[edge_indices] == EdgeTest.AMONG
    categories[is_member] = graph.members[categories[is_member]]
    weights = np.zeros((attribute.size, graph.counts.shape[1]))
    np.add.at(weights, categories, graph.counts[edges["child"][edge_indices]] / lengths[edge_indices, None])
    return np.arange(attribute.size), weights
