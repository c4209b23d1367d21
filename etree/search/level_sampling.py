"""Estimating the size of a graph from a random sample of each level.

A node that is not sampled is represented by the sampled node of its level that is nearest in frequency.
"""

import math
from typing import NamedTuple

import numpy as np

from etree.search.expansion import find_family_ends
from etree.search.grower import GraphGrower
from etree.trees.graph import Graph, NodeState

MIN_SAMPLE_SIZE = 6
COST_PER_EDGE = 4e-5


class Level(NamedTuple):
    """The open children of the sample one level up, and a sample of them."""

    nodes: np.ndarray  # (node,) int64
    representatives: np.ndarray  # (node,) int64, into `sample`
    sample: np.ndarray  # (sampled node,) int64
    weights: np.ndarray  # (sampled node,) float64: how many nodes of the whole level each represents
    mean_in_degree: float  # of the level's children
    is_complete: bool  # no node was left out, here or above


def sample_levels(grower: GraphGrower, max_cost: float, rng: np.random.Generator) -> list[Level]:
    """Expand a sample of about `max_cost` batches on each level."""
    levels: list[Level] = []
    weights: np.ndarray = np.ones(1)
    nodes, is_complete, in_degree_slope = np.zeros(1, np.int64), True, 0.0
    while len(nodes):
        frequencies = grower.graph.nodes["frequency"][nodes]
        sample = nodes[_draw_sample(grower, nodes, weights, max_cost, rng)]
        sample = sample[np.argsort(grower.graph.nodes["frequency"][sample], kind="stable")]
        grower.expand(grower.select_open_nodes(np.sort(sample)))
        graph, is_complete = grower.graph, is_complete and len(sample) == len(nodes)
        representatives = _assign_representatives(
            nodes, frequencies, sample, graph.nodes["frequency"][sample]
        )
        weights = np.bincount(representatives, weights, len(sample))
        children, parents = list_children(graph, sample)
        unique_children, child_indices = np.unique(children, return_inverse=True)
        # A node's conditions can come in several orders. The complete levels show how often they do.
        if is_complete and levels and len(children):
            in_degree_slope = (len(children) / len(unique_children) - 1) / len(levels)
        mean_in_degree = 1 + in_degree_slope * len(levels)
        levels.append(Level(nodes, representatives, sample, weights, mean_in_degree, is_complete))
        if is_complete:
            weights = np.ones(len(unique_children))
        else:
            weights = np.bincount(child_indices, weights[parents] / mean_in_degree)
        is_splittable = graph.nodes["state"][unique_children] != NodeState.CLOSED
        nodes, weights = unique_children[is_splittable].astype(np.int64), weights[is_splittable]
    return levels


def list_children(graph: Graph, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two (edge,) integer arrays: each edge's child, and the index of its parent in `nodes`."""
    splits = graph.get_split_indices(nodes)
    parents = np.repeat(np.arange(len(nodes)), graph.nodes["split_count"][nodes])
    children = graph.edges["child"][graph.get_edge_indices(splits)]
    return children, np.repeat(parents, graph.splits["edge_count"][splits])


def estimate_log_node_trees(graph: Graph, levels: list[Level], only_full: bool) -> float:
    """Return ln of the number of trees under `branching: node`."""
    log_counts = np.zeros(len(graph.nodes))
    for level in reversed(levels):
        splits, split_counts = graph.get_split_indices(level.sample), graph.nodes["split_count"][level.sample]
        sample_counts = np.where((split_counts > 0) & (only_full or level is levels[0]), -np.inf, 0.0)
        if len(splits):
            edge_counts = graph.splits["edge_count"][splits]
            child_counts = log_counts[graph.edges["child"][graph.get_edge_indices(splits)]]
            products = np.add.reduceat(child_counts, np.cumsum(edge_counts) - edge_counts)
            np.logaddexp.at(sample_counts, np.repeat(np.arange(len(split_counts)), split_counts), products)
        log_counts[level.nodes] = sample_counts[level.representatives]
    return float(log_counts[0])


def estimate_log_level_trees(graph: Graph, levels: list[Level]) -> float:
    """Return ln of the number of trees under `branching: level`."""
    successor_counts = [graph.nodes["split_count"][level.sample].max() for level in levels]
    return math.log(max(np.cumprod(successor_counts, dtype=float).sum(), 1))


def estimate_log_sibling_trees(graph: Graph, levels: list[Level], max_steps: int) -> float:
    """Return ln of the number of trees under `branching: siblings`, as if a level's families were alike."""
    subtree_counts, lower_family_count = np.eye(1, max_steps + 1)[0], 0.0  # of one family, by steps
    for level in reversed(levels):
        order = np.argsort(level.sample)
        family_sizes = np.diff(find_family_ends(graph, level.sample[order]), prepend=0)
        split_counts = graph.nodes["split_count"][level.sample[order]]
        family_weights = level.weights[order] / np.repeat(family_sizes, family_sizes) * (split_counts > 0)
        if family_count := family_weights.sum():
            candidate_count = family_weights @ split_counts
            below = _raise_series(subtree_counts, lower_family_count / candidate_count)
            subtree_counts = np.append(1, candidate_count / family_count * below[:-1])
        lower_family_count = family_count
    return math.log(max(subtree_counts[1:].sum(), 1))


def _raise_series(series: np.ndarray, exponent: float) -> np.ndarray:
    """Raise a power series that starts with 1 to a real power, by J. C. P. Miller's recurrence."""
    power = np.eye(1, len(series))[0]
    for k in range(1, len(series)):
        j = np.arange(1, k + 1)
        power[k] = max(((exponent + 1) * j - k) * series[j] @ power[k - j] / k, 0.0)
    return power


def _draw_sample(
    grower: GraphGrower, nodes: np.ndarray, weights: np.ndarray, max_cost: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a (node,) bool mask of whole families. Large nodes, with the most below them, are likelier."""
    graph = grower.graph
    ends = find_family_ends(graph, nodes) if grower.options.siblings else np.arange(1, len(nodes) + 1)
    family_sizes = np.diff(ends, prepend=0)
    node_frequencies = graph.nodes["frequency"][nodes]
    linking_cost = COST_PER_EDGE * len(graph.edges) / grower.expanded_count
    node_costs = grower.histogram_builder.estimate_costs(node_frequencies) + linking_cost
    frequencies, costs = np.add.reduceat([node_frequencies, node_costs], ends - family_sizes, axis=1)
    if costs.sum() <= max_cost or len(ends) <= MIN_SAMPLE_SIZE:
        return np.ones(len(nodes), bool)
    order = np.argsort(frequencies, kind="stable")
    probabilities = (np.sqrt(frequencies) * weights[ends - 1])[order]
    probabilities /= probabilities.sum()
    sample_size = max(int(max_cost / (probabilities @ costs[order])), MIN_SAMPLE_SIZE)
    draws = np.searchsorted(np.cumsum(probabilities), (np.arange(sample_size) + rng.random()) / sample_size)
    is_drawn = np.zeros(len(ends), bool)
    is_drawn[order[draws.clip(max=len(order) - 1)]] = True
    return np.repeat(is_drawn, family_sizes)


def _assign_representatives(
    nodes: np.ndarray, frequencies: np.ndarray, sample: np.ndarray, sample_frequencies: np.ndarray
) -> np.ndarray:
    boundaries = np.sqrt(sample_frequencies[:-1] * sample_frequencies[1:])
    low, high = (
        np.searchsorted(boundaries, frequencies),
        np.searchsorted(boundaries, frequencies, side="right"),
    )
    representatives = low + np.arange(len(nodes)) % (high - low + 1)  # round-robin among equal frequencies
    representatives[np.searchsorted(nodes, sample)] = np.arange(len(sample))
    return representatives
