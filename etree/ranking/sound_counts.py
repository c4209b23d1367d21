"""The exact number of sound trees under `branching: node`, by the cheapest method that the limits allow."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from etree.ranking.additive_search import convert_score
from etree.ranking.convolution import MAX_COUNT
from etree.ranking.graph_source import Subgraph
from etree.ranking.groups import Ranking
from etree.ranking.linear_bounds import LinearConstraint, create_limit_constraints
from etree.ranking.objective import HAS_SPLIT, SCORE_TOLERANCE, Objective
from etree.ranking.profiles import MergedProfiles, ProfileOptions, Profiles
from etree.ranking.tree_counts import MAX_EXACT_FLOAT, count_trees
from etree.search.bounds import Bounds
from etree.trees.graph import Graph
from etree.utils.monitor import RunMonitor
lazy from etree.search.threshold_solver.planner import ThresholdPlanner

GroupSelection = tuple[Profiles | MergedProfiles, np.ndarray]


def count_without_nodes(
    planner: ThresholdPlanner,
    objective: Objective,
    loss: LinearConstraint,
    best_score: float,
    monitor: RunMonitor,
) -> int | None:
    """Return the threshold solver's count, or None unless `within` or a limit bounds the additive `loss`."""
    limits = create_limit_constraints(objective)
    max_loss = convert_score(loss, objective.get_min_score(best_score) - SCORE_TOLERANCE)
    max_leaf_loss = loss.leaf_coefficient * (objective.max_leaves or 2**planner.max_depth)
    ceiling = min([max_loss, *(limit.limit + max_leaf_loss for limit in limits if limit.coefficients.any())])
    if ceiling == math.inf or objective.required_flags != HAS_SPLIT:
        return None
    if (groups := planner.count_trees(ceiling, monitor)) is None:
        return None

    def is_sound(tree_loss: float, leaf_count: int) -> bool:
        error_loss = tree_loss - leaf_count * loss.leaf_coefficient
        return tree_loss <= max_loss and all(
            (error_loss if limit.coefficients.any() else leaf_count) <= limit.limit + SCORE_TOLERANCE
            for limit in limits
        )

    return sum(tree_count for tree_loss, leaf_count, tree_count in groups if is_sound(tree_loss, leaf_count))


class SoundTreeCounter:
    def __init__(self, objective: Objective, get_graph: Callable[[], Graph], monitor: RunMonitor) -> None:
        """`get_graph` returns the complete graph, without the splits that `root` and `forbidden` exclude."""
        self._objective, self._get_graph, self._monitor = objective, get_graph, monitor
        self._options = ProfileOptions(
            by_statistics=bool(objective.limits or objective.within),
            by_leaf_count=bool(objective.max_leaves or (objective.within and objective.leaf_penalty)),
        )

    def count(self, rank_all: Callable[[ProfileOptions], Ranking], is_graph_complete: bool) -> int:
        """Return the count. `rank_all` returns every sound tree, and may need only part of the graph."""
        objective = self._objective
        if not objective.limits_statistics and objective.required_flags == HAS_SPLIT:
            return self._count_all()
        if is_graph_complete and (limits := self._find_lax_limits()) is not None:
            failing_count = (
                self._count_exactly(lambda options: self._select_failing(limits[0], options)) if limits else 0
            )
            return self._count_all() - failing_count

        def select_sound(options: ProfileOptions) -> GroupSelection:
            ranking = rank_all(options)
            assert isinstance(ranking.groups, Profiles | MergedProfiles)
            return ranking.groups, ranking.group_indices

        return self._count_exactly(select_sound)

    def _find_lax_limits(self) -> list[LinearConstraint] | None:
        """Return the limits that some tree fails, if there is none, or one that lies near the worst tree."""
        objective = self._objective
        if objective.within or objective.required_flags != HAS_SPLIT:
            return None
        is_infeasible = any(low == math.inf or high == -math.inf for low, high in objective.limits.values())
        if is_infeasible or not all(map(objective.metrics.get_ratio, objective.limits)):
            return None
        graph, failed_limits = self._get_graph(), []
        for limit in create_limit_constraints(objective):
            best, worst = (
                sign * Bounds(side.create_loss(objective)).update(graph).best_loss
                for sign, side in ((1, limit), (-1, limit.negate()))
            )
            if worst - limit.limit > limit.limit - best:
                return None
            if -worst <= limit.negate().limit:
                failed_limits.append(limit)
        return failed_limits if len(failed_limits) <= 1 else None

    def _select_failing(self, limit: LinearConstraint, options: ProfileOptions) -> GroupSelection:
        objective, negation = self._objective, limit.negate()
        subgraph = Subgraph.from_bounds(
            self._get_graph(), Bounds(negation.create_loss(objective)), negation.limit
        )
        profiles = Profiles(subgraph, objective, [negation], options, self._monitor)
        return profiles, np.flatnonzero(~objective.check_constraints(profiles.statistics))

    def _count_exactly(self, select_groups: Callable[[ProfileOptions], GroupSelection]) -> int:
        """Count in floats and, where those are not exact, again in residues."""
        groups, indices = select_groups(self._options)
        size = groups.counts[indices].sum()
        if size < MAX_EXACT_FLOAT:
            return int(size)
        bit_count = math.ceil(math.log2(size)) + 1 if size < MAX_COUNT else self._count_all().bit_length()
        groups, indices = select_groups(replace(self._options, exact_bits=bit_count))
        return groups.count_exactly(indices)

    def _count_all(self) -> int:
        graph = self._get_graph()
        return count_trees(graph, ~graph.nodes["must_split"], self._monitor, self._objective)
