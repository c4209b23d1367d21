"""Growing the graph: each open node is expanded once, however many trees it is part of."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cached_property

import numpy as np

from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.target import Classes
from etree.search.bounds import Bounds
from etree.search.counting.histogram_builder import HistogramBuilder, LocalHistogramBuilder
from etree.search.criteria import Criterion
from etree.search.depth_two_solver import DepthTwoSolver
from etree.search.expansion import Expansion, NodeExpander
from etree.search.graph_builder import GraphBuilder
from etree.search.implications import NO_IMPLICATIONS, find_implications
from etree.search.leaf_loss import LeafLoss, create_leaf_loss
from etree.search.loss import Loss
from etree.search.parameters import ALL_THRESHOLDS, WEIGHT_TOLERANCE, SearchOptions, create_parameters
from etree.search.pool import BatchPool
from etree.search.splitter import ALL_SPLITS, CandidateBatch
from etree.trees.graph import NO_EDGE, EdgeTest, Graph, NodeState
from etree.utils.hashing import hash_rows
from etree.utils.monitor import RunMonitor, SearchStopped
lazy from etree.search.threshold_solver.planner import ThresholdPlanner, can_plan

MAX_POPPED_NODES = 1 << 14
MAX_MATERIALIZED_NODES = 256
MIN_FILTERED_NODES = 64  # fewer get all their splits, which later queries may need
MAX_SMALL_ROOT_COST = 0.002  # of a batch: such a node takes far less time than a round of expansions
COST_PER_BOUND_STEP = 2e-5  # so that a round of expansions takes several times as long as updating the bounds
LOSS_TOLERANCE = 1e-11  # losses are sums of floats, so limits on them are this much wider


class GraphGrower:
    """Node arguments are (node,) int64 arrays of distinct indices into the graph."""

    def __init__(
        self,
        histogram_builder: HistogramBuilder,
        options: SearchOptions,
        attributes: Sequence[Attribute],
        classes: Classes,
        monitor: RunMonitor,
        *,
        initial_graph: Graph | None = None,
        filtered: bool = True,
    ) -> None:
        """Start from the root, or from the nodes of `initial_graph` without its splits.

        `histogram_builder` must not have been used on another graph.
        Unless `filtered`, all splits pass the filters.
        """
        self.histogram_builder, self.options, self.monitor = histogram_builder, options, monitor
        self.parameters = parameters = create_parameters(
            options, attributes, classes, histogram_builder.row_count, filtered=filtered
        )
        self._is_fuzzy = np.array([attribute.fuzzy for attribute in attributes], bool)
        self.expanded_count = self.solved_count = 0
        self._builder = GraphBuilder(histogram_builder.class_totals, parameters)
        if initial_graph:
            self._builder.adopt_nodes(initial_graph)
        implications = NO_IMPLICATIONS if initial_graph else find_implications(histogram_builder, parameters)
        grower = weakref.proxy(self)  # a reference cycle would keep every array until a garbage collection
        self._expander = NodeExpander(
            histogram_builder,
            options,
            parameters,
            implications,
            lambda: _check_stop(grower.monitor),
            not initial_graph,
        )
        is_plug_in = parameters.settings["criterion"] == Criterion.PLUG_IN  # which need not be thread-safe
        self._planner: ThresholdPlanner | None = None
        self._leaf_loss: tuple[Loss, LeafLoss] | None = None  # of the last request
        self._pool = BatchPool(1 if is_plug_in else histogram_builder.thread_count)

    def __enter__(self) -> GraphGrower:
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the threads and free their buffers. A later expansion starts them again."""
        self._pool.close()
        self._expander.clear_buffers()

    @property
    def graph(self) -> Graph:
        return self._builder.graph

    @property
    def offers_all_cuts(self) -> bool:
        return self._expander.threshold_count == ALL_THRESHOLDS

    @property
    def omits_ties(self) -> bool:
        """Whether the last request for the best trees left out some that are equally good."""
        return bool(self._planner and self._planner.omits_ties)

    def select_open_nodes(self, nodes: np.ndarray) -> np.ndarray:
        return nodes[self.graph.nodes["state"][nodes] == NodeState.OPEN]

    def get_open_nodes(self, first_node: int = 0) -> np.ndarray:
        return first_node + np.flatnonzero(self.graph.nodes["state"][first_node:] == NodeState.OPEN)

    def hash_node_rows(self, graph: Graph, nodes: np.ndarray) -> np.ndarray:
        """Return a (node,) uint64 hash of the rows of `nodes` in any graph, additive over disjoint nodes."""
        edge_indices = graph.nodes["incoming_edge"][nodes]
        hashes = self.histogram_builder.hash_rows(graph.edges, graph.members, edge_indices)
        # A row mask omits the degrees, so each fuzzy condition on the path contributes an odd factor.
        while self._is_fuzzy.any() and len(active := np.flatnonzero(edge_indices != NO_EDGE)):
            edges = graph.edges[edge_indices[active]]
            codes = edges["code"].astype(np.int64)
            for index in np.flatnonzero(edges["test"] == EdgeTest.AMONG):
                codes[index] = hash(tuple(graph.members[codes[index] : edges["stop"][index]].tolist()))
            factors = hash_rows([edges["attribute"], codes, edges["missing"]]) | np.uint64(1)
            hashes[active] *= np.where(self._is_fuzzy[edges["attribute"]], factors, np.uint64(1))
            edge_indices[active] = edges["parent_edge"]
        return hashes

    def grow_greedy_tree(self) -> None:
        """Expand the greedy tree, so that a good tree exists however soon the search stops.

        On a small table the depth-two solver finds the last two levels sooner.
        """
        nodes = np.zeros(1, np.int64)
        is_small = self._expander.estimate_costs(self.graph, nodes)[0] < MAX_SMALL_ROOT_COST
        best_only = self.offers_all_cuts and not self.options.siblings
        while len(nodes := self.select_open_nodes(nodes[self.graph.nodes["split_count"][nodes] == 0])):
            if is_small and (solver := self._depth_two_solver) and solver.can_solve(self.graph, nodes)[0]:
                return
            self.expand(nodes if best_only else self._add_idle_work(nodes), best_only=best_only)
            graph = self.graph
            records = graph.nodes[nodes]
            edges = graph.get_edge_indices(records["first_split"][records["split_count"] > 0])
            nodes = graph.edges["child"][edges].astype(np.int64)

    def expand_all_nodes(self, nodes: np.ndarray | None = None) -> None:
        """Expand these open nodes, or all of them, and every new open node below, last in first out."""
        stack = [self.get_open_nodes() if nodes is None else nodes]
        while stack:
            nodes = stack.pop()
            if len(nodes) > MAX_POPPED_NODES and not self.options.siblings:
                stack.append(nodes[:-MAX_POPPED_NODES])
                nodes = nodes[-MAX_POPPED_NODES:]
            if len(nodes):
                node_count = len(self.graph.nodes)
                self.expand(nodes)
                stack.append(self.get_open_nodes(node_count))

    def expand_within_bound(
        self,
        bounds: Bounds,
        slack: float,
        ceiling: float = np.inf,
        top: int | None = None,
        requires_gain: bool = False,
    ) -> None:
        """Expand the nodes that may be in a tree within `slack` of the best one, and within `ceiling`.

        If `top` is given, the caller needs only that many best trees; with `requires_gain`, of those whose
        every subtree beats its node's leaf. The deepest nodes go first, since each tree that they complete
        tightens the bounds. A node that a solver can bound exactly is expanded only when no other is left, by
        which time few are still needed.
        """
        if planner := self.get_threshold_planner(bounds):
            planner.expand_within_bound(slack + LOSS_TOLERANCE, ceiling + LOSS_TOLERANCE, top, requires_gain)
            return
        can_solve = not bounds.excludes_attributes
        solver = self._depth_two_solver if can_solve else None
        filters_cuts = self.offers_all_cuts and can_solve and not solver and self.options.max_depth > 1
        loss = self._get_leaf_loss(bounds.loss) if solver or filters_cuts else None
        filters_solved = solver is not None and (slack == np.inf or not self.options.counts_trees)
        min_batch_count = 8 * self._pool.thread_count - 7
        while True:
            graph = self.graph
            limit = min(bounds.update(graph).best_loss + slack, ceiling)
            subgraph = bounds.find_feasible_subgraph(graph, limit + LOSS_TOLERANCE, found_only=False)
            nodes = subgraph.nodes.astype(np.int64)
            is_needed = graph.nodes["state"][nodes] == NodeState.OPEN
            is_needed &= subgraph.loss_limits >= bounds.records["split"][nodes]
            nodes, limits = nodes[is_needed], subgraph.loss_limits[is_needed]
            if not len(nodes):
                return
            max_cost = max(min_batch_count, subgraph.step_count * COST_PER_BOUND_STEP)
            unsolved = nodes[~bounds.records["is_solved"][nodes]]
            if solver and loss and len(solvable := unsolved[solver.can_solve(graph, unsolved)]):
                solvable = solvable[np.argsort(graph.nodes["incoming_edge"][solvable])]
                costs = solver.estimate_costs(graph, solvable)
                self._solve_last_levels(
                    solver, bounds, loss, _take_last(solvable, costs, max_cost, solver.group_size)
                )
            elif filters_cuts and loss and not len(unsolved):
                self._expand_last_level(bounds, loss, nodes, limits + LOSS_TOLERANCE)
            elif filters_cuts and loss and len(solvable := self._select_last_level(unsolved)):
                costs = self._expander.estimate_costs(graph, solvable)
                self._solve_last_level(
                    bounds, loss, _take_last(solvable, costs, 8 * max_cost, min_batch_count)
                )
            elif filters_solved and loss and not len(unsolved):
                is_last = graph.nodes["depth"][nodes] == self.options.max_depth - 1
                if not is_last.all():  # these go first, since they may raise the limits of shared children
                    self._expand_top_of_stack(nodes[~is_last], max_cost, min_batch_count)
                elif len(nodes) < MIN_FILTERED_NODES:
                    self.expand(nodes)
                else:
                    limits[graph.nodes["split_count"][nodes] > 0] = np.inf  # so that none is expanded thrice
                    self._expand_last_level(bounds, loss, nodes, limits + LOSS_TOLERANCE)
            else:
                self._expand_top_of_stack(unsolved if len(unsolved) else nodes, max_cost, min_batch_count)

    def _get_leaf_loss(self, loss: Loss) -> LeafLoss:
        if self._leaf_loss is None or self._leaf_loss[0] is not loss:
            self._leaf_loss = loss, create_leaf_loss(loss, self.parameters)
        return self._leaf_loss[1]

    def _expand_top_of_stack(self, nodes: np.ndarray, max_cost: float, min_count: int) -> None:
        self.expand(_take_last(nodes, self._expander.estimate_costs(self.graph, nodes), max_cost, min_count))

    def get_threshold_planner(self, bounds: Bounds) -> ThresholdPlanner | None:
        """Return the threshold solver's planner for `bounds`, or None where it does not apply."""
        builder = self.histogram_builder
        if self._planner and self._planner.serves(bounds):
            return self._planner
        if not (self.offers_all_cuts and isinstance(builder, LocalHistogramBuilder)):
            return None
        self._planner = None  # frees its arrays
        if can_plan(self, builder.dataset, bounds):
            self._planner = ThresholdPlanner(self, builder.dataset, bounds)
        return self._planner

    def estimate_split_count(self) -> float:
        """Return about how many splits the complete graph has under `thresholds: all`, and else 0."""
        attributes, max_depth = self.parameters.attributes, min(self.options.max_depth, 16)
        sizes = attributes["category_count"].astype(float)
        is_threshold = attributes["split_type"] == SplitType.THRESHOLD
        cut_count = float((sizes - 1) @ is_threshold)
        fractions = self.parameters.n_best.take(np.arange(max_depth), mode="clip") / len(attributes)
        # The two children of a cut have about as many cuts together as their parent.
        path_count = np.prod(cut_count * fractions)
        # A node has one interval of each threshold attribute, which limits deep graphs of few values.
        log_node_count = np.log(np.where(is_threshold, sizes * (sizes + 1) / 2, sizes).clip(1)).sum()
        max_count = np.exp(min(log_node_count, 100)) * cut_count
        return float(min(path_count, max_count)) if self.offers_all_cuts else 0.0

    def materialize_best_tree(self, bounds: Bounds) -> None:
        """Expand the best tree that is known only from a solver, so that a stopped search can list it."""
        if self._planner:
            self._planner.materialize_best_tree()
        graph = self.graph
        subgraph = bounds.find_feasible_subgraph(
            graph, bounds.update(graph).best_loss + LOSS_TOLERANCE, found_only=True
        )
        nodes = self.select_open_nodes(subgraph.nodes.astype(np.int64))
        records = bounds.records[nodes]
        self.expand_all_nodes(
            nodes[records["is_solved"] & (records["upper"] < records["leaf"])][:MAX_MATERIALIZED_NODES]
        )

    def expand(
        self, nodes: np.ndarray, selected_keys: np.ndarray = ALL_SPLITS, *, best_only: bool = False
    ) -> None:
        """Give `nodes` their candidate splits, in place of any that they have.

        `selected_keys`, sorted (split,) int64 from `hash_split`, keeps only those splits. `best_only` keeps
        each attribute's best split. A node that loses a split to either stays open.
        """
        if self.options.siblings:
            nodes = self._close_small_families(nodes)

        def expand_batch(batch: slice, worker_index: int) -> Expansion:
            return self._expander.expand(
                self.graph, nodes[batch], worker_index, best_only=best_only, selected_keys=selected_keys
            )

        self._run_expansions(nodes, expand_batch, lambda expansion: self._link(expansion.batch))

    def _run_expansions(
        self,
        nodes: np.ndarray,
        expand_batch: Callable[[slice, int], Expansion],
        consume: Callable[[Expansion], None],
    ) -> None:
        if not len(nodes):
            return
        if self.expanded_count:
            self._report_progress()
        group_ends = self._expander.find_group_ends(self.graph, nodes)
        costs = self._expander.estimate_costs(self.graph, nodes)
        with closing(self._pool.map_batches(expand_batch, costs, group_ends)) as expansions:
            for expansion in expansions:
                if (
                    not expansion.error or not self.expanded_count
                ):  # some of the root's splits are better than none
                    consume(expansion)
                if expansion.error:
                    raise expansion.error
                if expansion.batch.nodes[-1] != nodes[-1]:
                    self._report_progress()
                self._expander.release(expansion.batch)

    def _add_idle_work(self, nodes: np.ndarray) -> np.ndarray:
        """Below the root, add its other open children if they are few, so that threads are not idle."""
        if self._pool.thread_count == 1 or self.expanded_count != 1 or self.options.siblings:
            return nodes
        children = self.get_open_nodes()
        has_few_candidates = self.parameters.n_best[0] < len(
            self.parameters.attributes
        )  # else a solver is faster
        return children if has_few_candidates and len(children) <= 4 * self._pool.thread_count else nodes

    def _link(self, batch: CandidateBatch) -> None:
        self._builder.add(batch, self.monitor)
        self.expanded_count += len(batch.nodes)

    def _report_progress(self) -> None:
        self.monitor.check("nodes", self.expanded_count + self.solved_count)

    @cached_property
    def _depth_two_solver(self) -> DepthTwoSolver | None:
        return DepthTwoSolver.create_if_applicable(self.histogram_builder, self.options, self.parameters)

    def _solve_last_levels(
        self, solver: DepthTwoSolver, bounds: Bounds, loss: LeafLoss, nodes: np.ndarray
    ) -> None:
        graph = self.graph
        nodes, distances = solver.order_nodes(graph, nodes)

        def solve_batch(batch: slice, worker_index: int) -> tuple[np.ndarray, np.ndarray]:
            return nodes[batch], solver.solve(graph, nodes[batch], distances[batch], loss, worker_index)

        with closing(
            self._pool.map_batches(solve_batch, solver.estimate_costs(graph, nodes, distances))
        ) as results:
            for solved_nodes, min_split_losses in results:
                bounds.record_solutions(solved_nodes, min_split_losses)
                self.solved_count += len(solved_nodes)
                self._report_progress()

    def _select_last_level(self, nodes: np.ndarray) -> np.ndarray:
        return nodes[self.graph.nodes["depth"][nodes] == self.options.max_depth - 1]

    def _solve_last_level(self, bounds: Bounds, loss: LeafLoss, nodes: np.ndarray) -> None:
        """Find the least loss of one split of each node, by dropping all of its splits."""

        def record_losses(expansion: Expansion) -> None:
            assert expansion.min_dropped_losses is not None
            bounds.record_solutions(expansion.batch.nodes, expansion.min_dropped_losses)
            self.solved_count += len(expansion.batch.nodes)

        self._run_expansions(
            nodes, self._filter_by_loss(loss, nodes, np.full(len(nodes), -np.inf)), record_losses
        )

    def _expand_last_level(
        self, bounds: Bounds, loss: LeafLoss, nodes: np.ndarray, limits: np.ndarray
    ) -> None:
        """Link only the splits within each node's loss limit, and those that it already has."""
        graph, limits = self.graph, limits.copy()
        owners = np.repeat(np.arange(len(nodes)), graph.nodes["split_count"][nodes])
        if len(owners):  # another loss may need them
            splits = graph.get_split_indices(nodes)
            edge_counts = graph.splits["edge_count"][splits]
            leaf_losses = bounds.records["leaf"][graph.edges["child"][graph.get_edge_indices(splits)]]
            np.maximum.at(
                limits,
                owners,
                np.add.reduceat(leaf_losses, np.cumsum(edge_counts) - edge_counts) + LOSS_TOLERANCE,
            )

        def link(expansion: Expansion) -> None:
            self._link(expansion.batch)
            bounds.records["split"][expansion.batch.nodes] = expansion.min_dropped_losses

        self._run_expansions(nodes, self._filter_by_loss(loss, nodes, limits), link)

    def _filter_by_loss(
        self, loss: LeafLoss, nodes: np.ndarray, limits: np.ndarray
    ) -> Callable[[slice, int], Expansion]:
        return lambda batch, worker_index: self._expander.expand(
            self.graph, nodes[batch], worker_index, loss=loss, limits=limits[batch]
        )

    def _close_small_families(self, nodes: np.ndarray) -> np.ndarray:
        """Close the nodes whose parent is neither the root nor above `min_frequency`. Return the others."""
        graph = self.graph
        deep_nodes = nodes[graph.nodes["depth"][nodes] > 1]
        parents = graph.splits["node"][graph.edges["split"][graph.nodes["incoming_edge"][deep_nodes]]]
        is_small = graph.nodes["frequency"][parents] <= self.options.min_frequency * (1 + WEIGHT_TOLERANCE)
        graph.nodes["state"][deep_nodes[is_small]] = NodeState.CLOSED
        return self.select_open_nodes(nodes)


def _check_stop(monitor: RunMonitor) -> None:
    if reason := monitor.stop_reason:
        raise SearchStopped(reason)


def _take_last(nodes: np.ndarray, costs: np.ndarray, max_cost: float, min_count: int) -> np.ndarray:
    """Return the top of the stack: as many of the last nodes as `max_cost` allows."""
    return nodes[-max(1 + int(costs[::-1].cumsum().searchsorted(max_cost)), min_count) :]
