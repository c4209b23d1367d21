"""The threshold solver applied to a graph: which tasks it serves, and how its plans become nodes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.dataset import Dataset
from etree.search.bounds import Bounds
from etree.search.leaf_loss import create_leaf_loss
from etree.search.parameters import SearchOptions, SearchParameters
from etree.search.splitter import hash_split
from etree.search.threshold_solver.counting import count_subtrees
from etree.search.threshold_solver.plans import SplitPlan, plan_best_subtree, plan_subtrees
from etree.search.threshold_solver.solver import ThresholdSolver
from etree.search.threshold_solver.workspace import LEAF_TIE_BREAK, TOLERANCE, SolverProblem
from etree.trees.graph import Graph, NodeState
from etree.utils.monitor import STOP_ERRORS, RunMonitor

MAX_SOLVED_DEPTH = 10  # the tie-break of so many leaves is still far below any difference in loss
MAX_QUICK_DEPTH = 4  # deeper searches are usually ended by the user
MIN_PLANNED_TREES = 512  # so that tied trees are usually listed in the order of the complete graph
BYTES_PER_CELL = 16  # of the codes and runs
LEVEL_BYTES_PER_CELL, LEVEL_BYTES_PER_CUT = 4, 96
MAX_COUNTED_UNITS = 10_000_000  # histograms have an entry for each
# With these, a step of the work budget takes about as long as one of ranking.
CELLS_PER_STEP, STEPS_PER_POLL, STEPS_PER_PLANNED_SPLIT = 24, 2000, 1000
WHOLE_ATTRIBUTE = -1  # in place of a code: a flag's split, or the missing values against all others


class Grower(Protocol):
    options: SearchOptions
    parameters: SearchParameters
    monitor: RunMonitor

    @property
    def graph(self) -> Graph: ...

    def expand(self, nodes: np.ndarray, selected_keys: np.ndarray) -> None: ...


class ThresholdPlanner:
    """Grows only the splits of the best trees under one loss. Its losses are those of `bounds`."""

    def __init__(self, grower: Grower, dataset: Dataset, bounds: Bounds) -> None:
        self.bounds, self._grower = bounds, grower
        leaf_loss, max_depth = create_leaf_loss(bounds.loss, grower.parameters), grower.options.max_depth
        self._loss_offset = float(grower.graph.counts[0] @ leaf_loss.min_costs)
        self.max_depth = max_depth
        self._tie_margin = LEAF_TIE_BREAK * 2**max_depth
        codes, missing_codes, self._attributes = _list_columns(dataset, bounds.is_excluded)
        self._missing_codes = missing_codes.tolist()
        self._is_flag = np.array(
            [attribute.split_type is not SplitType.THRESHOLD for attribute in dataset.attributes]
        )
        cut_count = sum(
            min(dataset.attributes[index].size, len(dataset.target)) for index in self._attributes
        )
        level_bytes = (
            LEVEL_BYTES_PER_CELL * len(codes) * len(dataset.target) + LEVEL_BYTES_PER_CUT * cut_count
        )
        grower.monitor.reserve_memory(
            "threshold solver", BYTES_PER_CELL * len(codes) * len(dataset.target) + max_depth * level_bytes
        )
        problem = SolverProblem(
            np.array(codes, np.int32),
            missing_codes,
            dataset.target,
            dataset.weights,
            leaf_loss.max_costs,
            bounds.loss.leaf_penalty,
            grower.options.lists_idle_splits,
            bounds.loss.free_labels,
        )
        self._solver = ThresholdSolver(
            problem, grower.parameters, lambda count: grower.monitor.check("nodes", count)
        )
        for root_attribute in (grower.options.root_attribute, bounds.root_attribute):
            if root_attribute is not None:
                self._solver.levels[0].column_bounds[np.not_equal(self._attributes, root_attribute)] = np.inf
        self._root_attribute, self._is_optimal = bounds.root_attribute, False
        # By `requires_gain`: the graph has every tree below this loss of the solver.
        self._complete_limits = {False: -np.inf, True: -np.inf}
        self.omits_ties = False  # the graph may lack trees that equal the last of those requested
        self._stopped_node: int | None = None

    def serves(self, bounds: Bounds) -> bool:
        return bounds is self.bounds and bounds.root_attribute == self._root_attribute

    def expand_within_bound(self, slack: float, ceiling: float, top: int | None, requires_gain: bool) -> None:
        """Grow the trees within `slack` of the best one and within `ceiling`, or the `top` best of them."""
        if not self._is_optimal:
            # Solving ever larger subtrees of the best tree improves it early, in case the search is stopped.
            max_depth = self._grower.options.max_depth
            may_stop = max_depth > MAX_QUICK_DEPTH or self._grower.monitor.remaining_seconds < np.inf
            for depth in range(max_depth - 2 if may_stop else 0, -1, -1):
                self._optimize_subtrees(0, depth)
            self._is_optimal, self.bounds.proven_bound = True, self.bounds.best_loss
        if top == 1 and self._solver.get_best_split(0):  # else an idle split has the least loss
            return
        loss_limit = self._to_solver_limit(min(self.bounds.best_loss + slack, ceiling))
        if loss_limit > self._complete_limits[requires_gain]:
            self._solver.requires_gain = requires_gain
            try:
                self._grow_trees(loss_limit, top)
            finally:
                self._solver.requires_gain = False

    def _grow_trees(self, loss_limit: float, top: int | None) -> None:
        """Grow the first few hundred trees below `loss_limit` and, within the work budget, the others."""
        plan, losses = plan_subtrees(self._solver, 0, loss_limit, MIN_PLANNED_TREES)
        self._grow_plan(0, plan)
        self.omits_ties = len(losses) == MIN_PLANNED_TREES
        if self.omits_ties and (top is None or top > MIN_PLANNED_TREES):
            monitor = self._grower.monitor.create_child(max_steps=self._grower.options.work_budget)
            with self._spend_steps(monitor, STEPS_PER_PLANNED_SPLIT):
                plan, losses = plan_subtrees(self._solver, 0, loss_limit, top or 0)
            self._grow_plan(0, plan)
            self.omits_ties = len(losses) == top
        if not self.omits_ties:
            self._complete_limits[self._solver.requires_gain] = loss_limit

    def materialize_best_tree(self) -> None:
        """Grow the best subtree found for the node that was being solved when the search stopped."""
        if (node := self._stopped_node) is not None:
            depth, self._stopped_node = int(self._grower.graph.nodes["depth"][node]), None
            if best_split := self._solver.get_best_split(depth):
                self._grow_plan(node, plan_best_subtree(self._solver, depth, best_split))

    def count_trees(self, ceiling: float, monitor: RunMonitor) -> list[tuple[float, int, int]] | None:
        """Return (loss, leaves, tree count) for the trees up to about `ceiling`, if errors are whole."""
        solver, settings = self._solver, self._solver.rows.settings
        is_countable = settings["is_exact"] and solver.rows.units.sum() <= MAX_COUNTED_UNITS
        if not is_countable or self.bounds.loss.free_labels:
            return None
        with self._spend_steps(monitor, 0):
            histogram = count_subtrees(solver, 0, self._to_solver_limit(ceiling))
        unit_loss, leaf_penalty = float(settings["unit_loss"]), self.bounds.loss.leaf_penalty
        return [
            (self._loss_offset + units * unit_loss + leaves * leaf_penalty, leaves, tree_count)
            for (units, leaves), tree_count in histogram.items()
        ]

    @contextmanager
    def _spend_steps(self, monitor: RunMonitor, steps_per_split: int) -> Iterator[None]:
        """Count the solver's work against the step limit of `monitor`."""
        solver, settings = self._solver, self._solver.rows.settings

        def poll_monitor(_: int) -> None:
            step_count, settings["cell_count"] = divmod(int(settings["cell_count"]), CELLS_PER_STEP)
            step_count, solver.split_count = step_count + steps_per_split * solver.split_count, 0
            monitor.spend(step_count + STEPS_PER_POLL, "cuts")

        poll, solver.poll, solver.split_count, settings["cell_count"] = solver.poll, poll_monitor, 0, 0
        try:
            yield
        finally:
            solver.poll = poll

    def _to_solver_limit(self, loss: float) -> float:
        return loss - self._loss_offset + self._tie_margin + TOLERANCE

    def _optimize_subtrees(self, node: int, target_depth: int) -> None:
        """Grow the optimal subtree of each node at `target_depth` in the best subtree of `node`."""
        graph, solver = self._grower.graph, self._solver
        depth, losses = int(graph.nodes["depth"][node]), self.bounds.update(graph).records["upper"]
        splits = graph.get_split_indices(np.array([node]))
        if depth < target_depth:
            children = graph.edges["child"][graph.get_edge_indices(splits)].reshape(-1, 2)
            for index in np.argsort(losses[children].sum(axis=1), kind="stable")[:1]:
                if cut := self._find_cut(graph, splits[index]):
                    for side, child in enumerate(children[index].tolist()):
                        solver.enter_side(depth, *cut, side)
                        self._optimize_subtrees(child, target_depth)
            return
        try:
            solver.find_splits(depth, self._to_solver_limit(losses[node]), 1)
        except STOP_ERRORS:
            self._stopped_node = node
            root_bound = solver.compute_root_bound() + self._loss_offset - self._tie_margin
            self.bounds.proven_bound = max(self.bounds.proven_bound, root_bound)
            raise
        if best_split := solver.get_best_split(depth):
            self._grow_plan(node, plan_best_subtree(solver, depth, best_split))

    def _grow_plan(self, node: int, plan: SplitPlan) -> None:
        """Add the plan's splits to the graph below `node`, one level at a time."""
        plans = [(node, plan)]
        while plans:
            entries = [(node, cut, sides) for node, plan in plans for cut, sides in plan.items()]
            if not entries:
                break
            nodes = np.array([node for node, _, _ in entries])
            keys = hash_split(nodes, *np.array([self._describe_cut(*cut) for _, cut, _ in entries]).T)
            splits = self._add_splits(nodes, keys)
            graph = self._grower.graph
            first_edges = graph.splits["first_edge"][splits]
            children = np.stack(
                [graph.edges["child"][first_edges], graph.edges["child"][first_edges + 1]], axis=1
            )
            plans = [
                (child, side_plan)
                for (_, _, sides), pair in zip(entries, children.tolist(), strict=True)
                for child, side_plan in zip(pair, sides, strict=True)
                if side_plan
            ]
        self.bounds.update(self._grower.graph)

    def _add_splits(self, nodes: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Give (split,) `nodes` the splits with (split,) `keys`, beside their own. Return their indices."""
        graph, distinct_nodes = self._grower.graph, np.unique(nodes)
        old_keys = self._compute_split_keys(graph, graph.get_split_indices(distinct_nodes))
        incomplete_nodes = np.unique(nodes[~np.isin(keys, old_keys)])
        assert (graph.nodes["state"][incomplete_nodes] == NodeState.OPEN).all()
        self._grower.expand(incomplete_nodes, np.union1d(keys, old_keys))
        graph = self._grower.graph
        splits = graph.get_split_indices(distinct_nodes)
        split_keys = self._compute_split_keys(graph, splits)
        order = np.argsort(split_keys)
        return splits[order[np.searchsorted(split_keys, keys, sorter=order)]]

    def _compute_split_keys(self, graph: Graph, splits: np.ndarray) -> np.ndarray:
        records = graph.splits[splits]
        edges, attributes = graph.edges[records["first_edge"]], records["attribute"]
        codes = np.where(self._is_flag[attributes], WHOLE_ATTRIBUTE, edges["code"])
        return hash_split(*np.array([records["node"], attributes, codes, edges["missing"]], np.int64))

    def _describe_cut(self, column: int, code: int) -> tuple[int, int, bool]:
        """Return the attribute, the last code on the left, and whether missing values go left."""
        attribute, missing_code = self._attributes[column], self._missing_codes[column]
        if missing_code == 0:
            return attribute, code - 1, True
        return (
            attribute,
            WHOLE_ATTRIBUTE if self._is_flag[attribute] or code == missing_code - 1 else code,
            False,
        )

    def _find_cut(self, graph: Graph, split: int) -> tuple[int, int] | None:
        """Return the column and code of a split of the graph, unless its attribute is excluded."""
        edge = graph.edges[graph.splits["first_edge"][split]]
        attribute, code, is_missing_left = int(edge["attribute"]), int(edge["code"]), bool(edge["missing"])
        if attribute not in self._attributes:
            return None
        column = self._attributes.index(attribute)
        if self._is_flag[attribute]:
            return column, 0
        if is_missing_left:
            return column + 1, code + 1
        return column, self._missing_codes[column] - 1 if code == WHOLE_ATTRIBUTE else code


def can_plan(grower: Grower, dataset: Dataset, bounds: Bounds) -> bool:
    """Whether every cut of every attribute is a candidate, and the loss is a weighted count of errors."""
    options, attribute_count = grower.options, len(dataset.attributes)
    if options.thresholds is not None or options.siblings or options.filters_candidates:
        return False
    if not 2 <= options.max_depth <= MAX_SOLVED_DEPTH or (grower.parameters.n_best < attribute_count).any():
        return False
    loss = create_leaf_loss(bounds.loss, grower.parameters)
    error_costs = loss.max_costs[:, None] * (1 - np.eye(len(loss.max_costs)))
    if not (loss.coefficients["is_min_cost"] and bounds.loss.leaf_penalty >= 0 and loss.max_costs.any()):
        return False
    is_cut = (_has_only_cuts(*pair, options) for pair in zip(dataset.attributes, dataset.codes, strict=True))
    has_columns = int(bounds.is_excluded.sum()) < attribute_count
    return (
        np.array_equal(bounds.loss.costs - loss.min_costs[:, None], error_costs)
        and has_columns
        and all(is_cut)
    )


def _has_only_cuts(attribute: Attribute, codes: np.ndarray, options: SearchOptions) -> bool:
    """Whether the attribute's splits are cuts of its codes: it has thresholds, or is a plain flag."""
    if attribute.split_type is SplitType.THRESHOLD:
        return True
    # A multiway split keeps a branch below `min_leaf`, and a corrected subset split may be dropped.
    is_plain = attribute.split_type is SplitType.BINARY or not (
        options.min_leaf > 1 or attribute.min_category
    )
    return is_plain and not (attribute.fuzzy or attribute.merge) and int(codes.max()) < min(attribute.size, 2)


def _list_columns(
    dataset: Dataset, is_excluded: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray, list[int]]:
    """Return each column's (row,) codes, the (column,) int64 missing codes, and each column's attribute."""
    columns = []
    for index, (attribute, codes) in enumerate(zip(dataset.attributes, dataset.codes, strict=True)):
        if index < len(is_excluded) and is_excluded[index]:
            continue
        has_missing = codes.max() == attribute.size
        columns.append((codes, attribute.size if has_missing else -1, index))
        if has_missing:
            columns.append(((codes.astype(np.int32) + 1) % (attribute.size + 1), 0, index))
    column_codes, missing_codes, attributes = zip(*columns, strict=True)
    return list(column_codes), np.array(missing_codes), list(attributes)
