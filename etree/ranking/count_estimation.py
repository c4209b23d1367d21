"""Estimating the number of sound trees by importance sampling.

Trees are drawn with a probability proportional to exp(−loss), for an additive loss that moves the typical
tree just inside the limits. The sum of those weights over all trees is exact, so the estimate is unbiased.
"""

import math
from typing import NamedTuple

import numpy as np

import quantifiers
from etree.ranking.base import CountEstimate
from etree.ranking.graph_source import Subgraph
from etree.ranking.linear_bounds import compute_gradient, create_limit_constraints
from etree.ranking.objective import FULL_DEPTH, HAS_SPLIT, SCORE_TOLERANCE, Objective, TreeStatistics
from etree.ranking.tree_counts import find_idle_splits
from etree.ranking.unranking import draw_uniform
from etree.trees.graph import Graph
from etree.utils.array_struct import ArrayStruct
from etree.utils.jit import inlined, scalar_kernel
from etree.utils.monitor import RunMonitor

PILOT_SAMPLE_SIZE = 200
SAMPLE_SIZE = 4000
MAX_SAMPLE_COUNT = 8  # further samples are drawn while the error is large
MAX_SAMPLED_LEAVES = 4_000_000
TARGET_ERROR = 0.025  # the relative standard error
MAX_ERROR = 0.4  # above this, too few trees carry the estimate to trust it
MAX_NEWTON_STEPS = 24
MIN_SOUND_SHARE = 0.15
MIXTURE_SCALES = (1.0, 0.95, 0.8, 0.5)
SPLIT_STATE, ANY_STATE = 2, 3  # the states 0 and 1 are leaves, by their label flag


class SamplerTables(ArrayStruct):
    """All arrays are float64 unless noted."""

    statistics: np.ndarray  # (node, state, statistic) of the leaves
    is_idle: np.ndarray  # (split,) bool: its children must not all be leaves of one state
    attribute_flags: np.ndarray  # (attribute,) int64
    log_weights: np.ndarray  # (node,): of all subtrees
    state_shares: np.ndarray  # (node, 3): of that weight
    split_shares: np.ndarray  # (split,): of its node's weight
    mixed_shares: np.ndarray  # (edge, 2): the chance that the later branches are not all leaves of a state


class _Sample(NamedTuple):
    points: np.ndarray  # (tree, statistic + 1) float64, with the leaf count last
    is_sound: np.ndarray  # (tree,) bool


class _TreeSampler:
    def __init__(
        self, subgraph: Subgraph, objective: Objective, min_score: float, monitor: RunMonitor
    ) -> None:
        self._graph, self._objective, self._min_score, self._monitor = (
            subgraph.graph,
            objective,
            min_score,
            monitor,
        )
        graph, self._rng_state = subgraph.graph, np.zeros(1, np.uint64)
        monitor.check_memory(8 * len(graph.nodes) * (6 * len(objective.metrics.ranges) + 8))
        statistics, is_swapped = (
            objective.compute_leaf_statistics(graph),
            objective.get_label_flags(graph)[:, 0] == 2,
        )
        self._tables = SamplerTables(
            np.where(is_swapped[:, None, None], statistics[:, ::-1], statistics),
            find_idle_splits(graph, objective),
            objective.attribute_flags,
            np.empty(len(graph.nodes)),
            np.empty((len(graph.nodes), 3)),
            np.empty(len(graph.splits)),
            np.empty((len(graph.edges), 2)),
        )

    def set_direction(self, direction: np.ndarray) -> float:
        """Weight each tree by exp(−`direction` · point), and return the logarithm of the total weight."""
        self._monitor.check("sound trees estimated", 0)
        _weigh_subtrees(self._graph, self._tables, direction)
        return float(self._tables.log_weights[0])

    def draw_sample(self, tree_count: int) -> _Sample:
        objective = self._objective
        points, flags = (
            np.zeros((tree_count, len(objective.metrics.ranges) + 1)),
            np.full(tree_count, HAS_SPLIT),
        )
        stack = np.empty(len(self._graph.nodes), np.int32)
        _draw_points(self._graph, self._tables, objective.full_depth, self._rng_state, stack, points, flags)
        trees = TreeStatistics(points[:, :-1], points[:, -1], flags)
        is_sound = objective.check_constraints(trees)
        if objective.within:
            is_sound &= objective.compute_scores(trees) >= self._min_score - SCORE_TOLERANCE
        return _Sample(points, is_sound)


def estimate_sound_count(
    subgraph: Subgraph, objective: Objective, best_score: float, monitor: RunMonitor
) -> CountEstimate | None:
    """Return an estimate that depends on the task alone, or None if too few sampled trees are sound."""
    min_score = objective.get_min_score(best_score)
    sampler = _TreeSampler(subgraph, objective, min_score, monitor)
    if sampler.set_direction(np.zeros(len(objective.metrics.ranges) + 1)) == -math.inf:
        return None
    direction = _relax_direction(sampler, _find_direction(sampler, objective, min_score))
    # Weaker directions in the mixture reach the sound trees that the strongest one would almost never draw.
    directions = np.outer(MIXTURE_SCALES, direction)
    log_totals = np.array([sampler.set_direction(component) for component in directions])
    log_weights, tree_count, leaf_count, error = np.empty(0), 0, 0.0, math.inf
    while (
        tree_count < MAX_SAMPLE_COUNT * SAMPLE_SIZE
        and leaf_count < MAX_SAMPLED_LEAVES
        and error > TARGET_ERROR
    ):
        for component in directions:
            sampler.set_direction(component)
            sample = sampler.draw_sample(SAMPLE_SIZE // 2 // len(directions))
            log_chances = np.logaddexp.reduce(
                -sample.points[sample.is_sound] @ directions.T - log_totals, axis=1
            )
            log_weights = np.append(log_weights, math.log(len(directions)) - log_chances)
            tree_count, leaf_count = tree_count + len(sample.points), leaf_count + sample.points[:, -1].sum()
        if len(log_weights):
            weights = np.exp(log_weights - log_weights.max())
            # One unseen unsound tree keeps the error above 0 where every sampled tree is sound.
            error = math.sqrt(max(weights @ weights / weights.sum() ** 2 - 1 / tree_count, 2 / tree_count**2))
    if error > MAX_ERROR:
        return None
    log_count = log_weights.max() + math.log(weights.sum() / tree_count)
    return CountEstimate(*(_exponentiate(log_count + factor * error) for factor in (0, -1.96, 1.96)))


def _relax_direction(sampler: _TreeSampler, direction: np.ndarray) -> np.ndarray:
    """Halve `direction` while enough trees stay sound. The tangent of a curved limit can overshoot."""
    for _ in range(MAX_NEWTON_STEPS if direction.any() else 0):
        sampler.set_direction(direction / 2)
        if sampler.draw_sample(PILOT_SAMPLE_SIZE).is_sound.mean() < MIN_SOUND_SHARE:
            break
        direction = direction / 2
    return direction


def _find_direction(sampler: _TreeSampler, objective: Objective, min_score: float) -> np.ndarray:
    """Return the (statistic + 1,) direction of greatest entropy whose mean tree meets the limits.

    This is Newton's method on the multipliers of the limits, with the covariance of a pilot sample.
    """
    direction, multipliers = np.zeros(len(objective.metrics.ranges) + 1), None
    sampler.set_direction(direction)
    for _ in range(MAX_NEWTON_STEPS):
        sample = sampler.draw_sample(PILOT_SAMPLE_SIZE)
        normals, limits = _linearize_limits(objective, sample.points.mean(axis=0), min_score)
        if multipliers is None:
            multipliers = np.zeros(len(limits))
        excesses = sample.points @ normals.T - limits
        means, covariance = (
            excesses.mean(axis=0),
            np.atleast_2d(np.cov(excesses.T)) + 1e-14 * np.eye(len(limits)),
        )
        step = np.zeros(len(limits))
        for index in list(range(len(limits))) * 30:  # coordinate descent keeps the multipliers nonnegative
            step[index] += (means[index] - covariance[index] @ step) / (1.001 * covariance[index, index])
            step[index] = max(step[index], -multipliers[index])
        if not len(limits) or (step @ covariance @ step < 0.1 and sample.is_sound.any()):
            break

        def evaluate_dual(
            length: float,
            start: np.ndarray = multipliers,
            step: np.ndarray = step,
            normals: np.ndarray = normals,
            limits: np.ndarray = limits,
        ) -> float:
            trial = (start + length * step).clip(min=0)
            return sampler.set_direction(trial @ normals) + trial @ limits

        length, value = 1.0, evaluate_dual(1.0)
        for factor in (0.25, 2.0):
            while 1e-9 < length < 64 and (trial_value := evaluate_dual(factor * length)) < value:
                length, value = factor * length, trial_value
            if length != 1:
                break
        multipliers = (multipliers + length * step).clip(min=0)
        direction = multipliers @ normals
        sampler.set_direction(direction)
    return direction


def _linearize_limits(
    objective: Objective, point: np.ndarray, min_score: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the limits near `point` as normals · point ≤ limits, with a row of `normals` for each."""
    metrics = objective.metrics
    rows = [
        (*limit.coefficients, limit.leaf_coefficient, limit.limit)
        for limit in create_limit_constraints(objective)
    ]
    goals = [(objective.rank_by, True, 1, min_score, objective.leaf_penalty)] if min_score > -math.inf else []
    for name, interval in objective.intervals.items():
        for bound, sign in zip(interval, (1, -1), strict=True):
            if metrics.get_ratio(name) is None and np.isfinite(bound):
                is_test = quantifiers.get(name).log_function is not None  # p itself is flat in its tail
                goals.append(
                    (name, is_test, -sign, -math.log(max(bound, 1e-300)), 0.0)
                    if is_test
                    else (name, False, sign, bound, 0.0)
                )
    for name, as_score, sign, bound, leaf_penalty in goals:

        def evaluate_goal(statistics: np.ndarray, name: str = name, as_score: bool = as_score) -> np.ndarray:
            return metrics.compute_value(name, statistics, as_score=as_score)

        gradient = compute_gradient(evaluate_goal, point[:-1], metrics.ranges)
        if not gradient.any():
            gradient = np.nan_to_num(metrics.get_slopes(name, as_score=as_score)) / metrics.ranges.clip(
                1e-300
            )
        offset = np.nan_to_num(evaluate_goal(point[:-1]), posinf=0, neginf=0) - gradient @ point[:-1]
        rows.append((*(-sign * gradient), leaf_penalty, sign * (offset - bound)))
    matrix = np.array(rows).reshape(len(rows), len(point) + 1)
    return matrix[:, :-1], matrix[:, -1]


def _exponentiate(log_count: float) -> int:
    """Return exp(`log_count`) to four significant digits, of any size."""
    exponent = max(math.floor(log_count / math.log(10)) - 3, 0)
    return round(math.exp(log_count - exponent * math.log(10))) * 10**exponent


@scalar_kernel
def _weigh_subtrees(graph: Graph, tables: SamplerTables, direction: np.ndarray) -> None:
    """Fill the weights and shares of `tables`, children before parents."""
    for node_index in range(len(graph.nodes) - 1, -1, -1):
        node, shares = graph.nodes[node_index], tables.state_shares[node_index]
        shares[0] = shares[1] = largest = -np.inf  # logarithms, until they are normalized
        for state in range(0 if node.must_split else tables.statistics.shape[1]):
            shares[state] = -direction[-1]
            for index in range(tables.statistics.shape[2]):
                shares[state] -= direction[index] * tables.statistics[node_index, state, index]
            largest = max(largest, shares[state])
        for split_index in range(node.first_split, node.first_split + node.split_count):
            tables.split_shares[split_index] = _weigh_split(graph, tables, split_index)
            largest = max(largest, tables.split_shares[split_index])
        largest = max(largest, -1e300)
        split_shares = tables.split_shares[node.first_split : node.first_split + node.split_count]
        shares[0], shares[1], shares[SPLIT_STATE] = (
            math.exp(shares[0] - largest),
            math.exp(shares[1] - largest),
            0.0,
        )
        for index in range(len(split_shares)):
            split_shares[index] = math.exp(split_shares[index] - largest)
            shares[SPLIT_STATE] += split_shares[index]
        total = shares[0] + shares[1] + shares[SPLIT_STATE]
        tables.log_weights[node_index] = largest + math.log(total)
        for state in range(3):
            shares[state] /= max(total, 1.0)
        for index in range(len(split_shares)):
            split_shares[index] /= max(total, 1.0)


@inlined
def _weigh_split(graph: Graph, tables: SamplerTables, split_index: int) -> float:
    """Return the log weight of the split's subtrees that are not idle. Sums of shares avoid cancellation."""
    split, log_weight, mixed_share = graph.splits[split_index], 0.0, 1.0
    first = second = 0.0 if tables.is_idle[split_index] else 1.0
    for edge in range(split.first_edge + split.edge_count - 1, split.first_edge - 1, -1):
        shares = tables.state_shares[graph.edges[edge].child]
        log_weight += tables.log_weights[graph.edges[edge].child]
        tables.mixed_shares[edge, 0], tables.mixed_shares[edge, 1] = first, second
        mixed_share = shares[SPLIT_STATE] + shares[0] * first + shares[1] * second
        first = shares[SPLIT_STATE] + shares[1] + shares[0] * first
        second = shares[SPLIT_STATE] + shares[0] + shares[1] * second
    return log_weight + math.log(mixed_share)


@scalar_kernel
def _draw_points(
    graph: Graph,
    tables: SamplerTables,
    full_depth: int,
    rng_state: np.ndarray,
    stack: np.ndarray,
    points: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Add a random tree to each row of `points` and `flags`. `stack` holds the nodes that are to be split."""
    for tree in range(len(points)):
        stack[0], stack_size = 0, 1
        while stack_size:
            stack_size -= 1
            node = graph.nodes[stack[stack_size]]
            remainder = draw_uniform(rng_state) * tables.state_shares[stack[stack_size], SPLIT_STATE]
            split_index = node.first_split
            while (
                split_index < node.first_split + node.split_count - 1
                and remainder >= tables.split_shares[split_index]
            ):
                remainder -= tables.split_shares[split_index]
                split_index += 1
            split = graph.splits[split_index]
            flags[tree] |= tables.attribute_flags[split.attribute] | FULL_DEPTH * (
                node.depth + 1 == full_depth
            )
            common_state = ANY_STATE  # of the branches so far
            for edge in range(split.first_edge, split.first_edge + split.edge_count):
                child = graph.edges[edge].child
                first, second = tables.state_shares[child, 0], tables.state_shares[child, 1]
                first *= tables.mixed_shares[edge, 0] if common_state in (0, ANY_STATE) else 1.0
                second *= tables.mixed_shares[edge, 1] if common_state in (1, ANY_STATE) else 1.0
                remainder = draw_uniform(rng_state) * (
                    first + second + tables.state_shares[child, SPLIT_STATE]
                )
                state = 0 if remainder < first else 1 if remainder < first + second else SPLIT_STATE
                common_state = state if common_state in (state, ANY_STATE) else SPLIT_STATE
                if state != SPLIT_STATE:
                    for index in range(tables.statistics.shape[2]):
                        points[tree, index] += tables.statistics[child, state, index]
                    points[tree, -1] += 1
                elif graph.nodes[child].split_count and stack_size < len(stack):
                    stack[stack_size] = child
                    stack_size += 1
