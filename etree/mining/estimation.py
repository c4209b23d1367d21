"""Estimating the time and memory of a search, in about a second, from random samples of its nodes."""

import math
from typing import NamedTuple

import numpy as np

from etree.errors import ETreeError
from etree.mining.search_setup import create_grower
from etree.preprocessing.dataset import Dataset
from etree.ranking.linear_bounds import create_additive_loss
from etree.results.queries import create_objective
from etree.search.graph_builder import RANKING_BYTES_PER_NODE
from etree.search.grower import GraphGrower
from etree.search.level_sampling import (
    Level,
    estimate_log_level_trees,
    estimate_log_node_trees,
    estimate_log_sibling_trees,
    list_children,
    sample_levels,
)
from etree.task import Task
from etree.trees.graph import EDGE_DTYPE, NODE_DTYPE, SPLIT_DTYPE
from etree.utils.limits import get_available_core_count, get_default_memory_limit
from etree.utils.monitor import get_monitor

SAMPLE_COUNT = 3
SAMPLING_COST = 45.0  # batches, over all samples and levels
SECONDS_PER_EDGE = 1.2e-7  # for bounds, ranking and counts
REGION_SECONDS, REGION_SECONDS_PER_EDGE = 0.1, 3e-6  # for a score that does not add up over leaves
REGION_BYTES_PER_EDGE = 250
SECONDS_PER_STEP = 1.2e-8  # of the work budget
SECONDS_PER_ENUMERATED_NODE = 1.5e-8
MIN_SECONDS = 0.004
BYTES_PER_ROW = 60  # workspaces and caches
SLACK_BYTES = 15e6  # what the process may already hold free, or round up to


class Range(NamedTuple):
    low: float
    likely: float
    high: float


class Estimate(NamedTuple):
    """For one search, with the table already read."""

    nodes: Range  # to expand, if none is skipped
    log10_trees: Range
    seconds: Range
    ranking_seconds: Range  # the part of `seconds` for ranking and counting
    memory: Range  # bytes, beyond the table and Python
    memory_limit: int
    is_exact: bool  # the samples held every node
    may_skip: bool  # bounds may save work, by an amount that a sample cannot show


def estimate_resources(dataset: Dataset, task: Task) -> Estimate:
    monitor = get_monitor().create_search_monitor(time_limit=None, memory_limit=2**62)
    with create_grower(dataset, task, monitor=monitor, thread_count=1) as grower:
        setup_seconds = grower.monitor.seconds
        grower.expand(grower.get_open_nodes())
        if not len(grower.graph.splits):
            raise ETreeError(
                "The root cannot split, so there is nothing to search. Mining the task says why."
            )
        level_cost = SAMPLING_COST / SAMPLE_COUNT / min(grower.options.max_depth, 24)
        start_time = grower.monitor.seconds
        samples = [
            sample_levels(grower, level_cost, np.random.default_rng(seed)) for seed in range(SAMPLE_COUNT)
        ]
        sampling_seconds = grower.monitor.seconds - start_time
    graph = grower.graph
    expanded_cost = grower.histogram_builder.estimate_costs(
        graph.nodes["frequency"][graph.nodes["split_count"] > 0]
    ).sum()
    batch_seconds = (
        sampling_seconds / expanded_cost if expanded_cost > 5 else 0.008
    )  # if enough work was timed
    objective = create_objective(
        task, dataset.attributes, dataset.classes, grower.histogram_builder.class_totals
    )
    is_additive = not objective.tree_scores and create_additive_loss(objective) is not None
    nodes, trees, seconds, min_seconds, ranking_seconds, memory = np.transpose(
        [_extrapolate(grower, task, levels, batch_seconds, is_additive) for levels in samples]
    )

    is_exact = all(level.is_complete for level in samples[0])
    uncertainty = 1.0 if is_exact else 1.13 ** min(sum(not level.is_complete for level in samples[0]) + 1, 8)
    may_skip = _can_skip_nodes(task)
    time_range = _create_range(seconds + setup_seconds + MIN_SECONDS, 2.5 * uncertainty)
    ranking_range = _create_range(ranking_seconds, 2.5 * uncertainty)
    if task.search.branching == "node" and (objective.limits_statistics or not is_additive):
        # How many trees lie near the best ones does not show in a sample, but the work budget limits them.
        max_seconds = SECONDS_PER_STEP * task.search.work_budget
        ranking_range = ranking_range._replace(high=ranking_range.high + max_seconds)
        time_range = time_range._replace(high=time_range.high + max_seconds)
    row_bytes = grower.histogram_builder.row_count * (
        BYTES_PER_ROW + sum(min(attribute.size / 8, 4) for attribute in dataset.attributes)
    )
    memory_range = _create_range(memory + row_bytes, 1.6 * uncertainty)
    memory_range = Range(
        max(memory_range.low - SLACK_BYTES, 0), memory_range.likely, memory_range.high + SLACK_BYTES
    )
    if may_skip:
        time_range = time_range._replace(low=(min_seconds.min() + setup_seconds + MIN_SECONDS) / 3)
        memory_range = memory_range._replace(low=min(row_bytes / 4, memory_range.low))
    tree_range = _create_range(trees, uncertainty**0.5)
    if task.search.branching == "siblings" or (task.search.branching == "level" and not is_exact):
        tree_range = Range(max(tree_range.low - 0.7, 0), tree_range.likely, tree_range.high + 0.7)
    memory_limit = task.search.memory_limit or get_default_memory_limit()
    return Estimate(
        _create_range(nodes, uncertainty),
        tree_range,
        time_range,
        ranking_range,
        memory_range,
        memory_limit,
        is_exact,
        may_skip,
    )


def _can_skip_nodes(task: Task) -> bool:
    search = task.search
    return search.bounds and task.output.count != "all" and (search.branching, search.grow) == ("node", "any")


def _extrapolate(
    grower: GraphGrower, task: Task, levels: list[Level], batch_seconds: float, is_additive: bool
) -> tuple[float, ...]:
    """Return nodes, log₁₀ of the trees, seconds (in all, above the last two levels, ranking) and bytes."""
    graph, settings = grower.graph, task.search
    nodes, costs, edges, memory = 0.0, [], [], 0.0
    node_bytes = NODE_DTYPE.itemsize + graph.counts.strides[0] + RANKING_BYTES_PER_NODE
    for level in levels:
        nodes += level.weights.sum()
        costs.append(
            level.weights @ grower.histogram_builder.estimate_costs(graph.nodes["frequency"][level.sample])
        )
        edges.append(level.weights[list_children(graph, level.sample)[1]].sum())
        memory += edges[-1] * (EDGE_DTYPE.itemsize + node_bytes / level.mean_in_degree)
        memory += SPLIT_DTYPE.itemsize * level.weights @ graph.nodes["split_count"][level.sample]
    threads = 1 + 0.6 * (min(settings.threads or get_available_core_count(), 16) - 1)
    level_seconds = np.array(costs) * batch_seconds / threads + np.array(edges) * SECONDS_PER_EDGE
    extra_seconds = 0.0
    if settings.branching == "node":
        if not is_additive:
            extra_seconds = REGION_SECONDS + REGION_SECONDS_PER_EDGE * sum(edges)
            memory += REGION_BYTES_PER_EDGE * sum(edges)
        log_trees = estimate_log_node_trees(graph, levels, settings.grow == "full")
    else:
        steps = min(settings.max_steps or settings.max_depth or 64, 64)
        is_siblings = settings.branching == "siblings"
        log_trees = (
            estimate_log_sibling_trees(graph, levels, steps)
            if is_siblings
            else estimate_log_level_trees(graph, levels)
        )
        # Enumeration stops at the work budget.
        log_step_count = min(log_trees + math.log(40 + 20 * len(levels)), math.log(settings.work_budget))
        extra_seconds = math.exp(log_step_count) * SECONDS_PER_ENUMERATED_NODE
    seconds, ranking_seconds = (
        level_seconds.sum() + extra_seconds,
        sum(edges) * SECONDS_PER_EDGE + extra_seconds,
    )
    return nodes, max(log_trees, 0) / math.log(10), seconds, level_seconds[:-2].sum(), ranking_seconds, memory


def _create_range(samples: np.ndarray, uncertainty: float) -> Range:
    """Widen the range of float64 (samples,) by the factor `uncertainty`."""
    return Range(
        float(samples.min() / uncertainty), float(np.median(samples)), float(samples.max() * uncertainty)
    )
