"""The convex hull of all trees' statistics, probed one direction at a time."""

import numpy as np

from etree.ranking.graph_source import Subgraph
from etree.ranking.objective import Objective
from etree.trees.graph import Graph
from etree.utils.jit import kernel
from etree.utils.monitor import RunMonitor

DIRECTIONS_PER_PASS = 16
STEPS_PER_RECORD = 1  # for each node and edge in a pass


class HullOracle:
    """Minimizes linear losses over the trees of a subgraph, idle ones included.

    A *point* is a tree's statistics followed by its leaf count, and a *direction* has a coefficient for each.
    """

    def __init__(self, subgraph: Subgraph, objective: Objective, monitor: RunMonitor) -> None:
        self.subgraph, self.monitor = subgraph, monitor
        graph, width = subgraph.graph, objective.label_count * len(objective.metrics.ranges)
        monitor.check_memory(8 * len(graph.nodes) * (2 * width + DIRECTIONS_PER_PASS))
        self._statistics = np.ascontiguousarray(objective.compute_leaf_statistics(graph))
        self._losses = np.empty((len(graph.nodes), DIRECTIONS_PER_PASS))

    def minimize(self, directions: np.ndarray, *, with_points: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return the least loss along each row of `directions`, and a point that has it. All are float64."""
        graph, queue = self.subgraph.graph, np.empty(len(self._losses), np.int32)
        minima, points = np.empty(len(directions)), np.zeros(directions.shape)
        for start in range(0, len(directions), DIRECTIONS_PER_PASS):
            batch = slice(start, min(start + DIRECTIONS_PER_PASS, len(directions)))
            coefficients = np.zeros((directions.shape[1] + 1, DIRECTIONS_PER_PASS))
            coefficients[:-1, : batch.stop - start] = directions[batch].T
            _minimize_losses(graph, self._statistics, coefficients, self._losses)
            minima[batch] = self._losses[0, : batch.stop - start]
            if with_points:
                _trace_points(graph, self._statistics, coefficients, self._losses, queue, points[batch])
            self.monitor.spend(STEPS_PER_RECORD * (len(graph.nodes) + len(graph.edges)))
        return minima, points


@kernel
def _minimize_losses(
    graph: Graph, statistics: np.ndarray, coefficients: np.ndarray, losses: np.ndarray
) -> None:
    """Fill the (node, direction) `losses` with the least loss of each node's subtrees.

    `statistics` is (node, label, statistic). `coefficients` has a row for each statistic, one for the leaf
    count, and one of scratch space.
    """
    sums = coefficients[-1]
    for node_index in range(len(graph.nodes) - 1, -1, -1):
        node, best = graph.nodes[node_index], losses[node_index]
        for lane in range(DIRECTIONS_PER_PASS):
            best[lane] = np.inf
        for label in range(0 if node.must_split else statistics.shape[1]):
            for lane in range(DIRECTIONS_PER_PASS):
                sums[lane] = coefficients[-2, lane]
            for index in range(statistics.shape[2]):
                value = statistics[node_index, label, index]
                if value != 0:
                    for lane in range(DIRECTIONS_PER_PASS):
                        sums[lane] += value * coefficients[index, lane]
            for lane in range(DIRECTIONS_PER_PASS):
                best[lane] = min(best[lane], sums[lane])
        for split in graph.splits[node.first_split : node.first_split + node.split_count]:
            for lane in range(DIRECTIONS_PER_PASS):
                sums[lane] = 0.0
            for edge in graph.edges[split.first_edge : split.first_edge + split.edge_count]:
                for lane in range(DIRECTIONS_PER_PASS):
                    sums[lane] += losses[edge.child, lane]
            for lane in range(DIRECTIONS_PER_PASS):
                best[lane] = min(best[lane], sums[lane])


@kernel
def _trace_points(
    graph: Graph,
    statistics: np.ndarray,
    coefficients: np.ndarray,
    losses: np.ndarray,
    stack: np.ndarray,
    points: np.ndarray,
) -> None:
    """Add each direction's best tree to its row of `points`. `stack` is (node,) scratch space."""
    for lane in range(len(points)):
        stack[0], stack_size = 0, 1
        while stack_size:
            stack_size -= 1
            node_index = stack[stack_size]
            node, best_loss, best_label, best_split = graph.nodes[node_index], np.inf, 0, -1
            for label in range(0 if node.must_split else statistics.shape[1]):
                loss = coefficients[-2, lane]
                for index in range(statistics.shape[2]):
                    loss += statistics[node_index, label, index] * coefficients[index, lane]
                if loss < best_loss:
                    best_loss, best_label = loss, label
            for split_index in range(node.first_split, node.first_split + node.split_count):
                split, loss = graph.splits[split_index], 0.0
                for edge in graph.edges[split.first_edge : split.first_edge + split.edge_count]:
                    loss += losses[edge.child, lane]
                if loss < best_loss - 1e-15:
                    best_loss, best_split = loss, split_index
            if best_split < 0:
                for index in range(statistics.shape[2]):
                    points[lane, index] += statistics[node_index, best_label, index]
                points[lane, -1] += 1
                continue
            split = graph.splits[best_split]
            for edge in graph.edges[split.first_edge : split.first_edge + split.edge_count]:
                stack[min(stack_size, len(stack) - 1)] = edge.child
                stack_size = min(stack_size + 1, len(stack))
