"""The ranker for `branching: node`, where subtrees combine freely and so need never be listed."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from etree.ranking.additive_search import convert_score, search_additive
from etree.ranking.base import Ranker, RankingQuery, TreeCounts
from etree.ranking.candidates import Candidates
from etree.ranking.count_estimation import estimate_sound_count
from etree.ranking.enumeration import RankerParameters
from etree.ranking.graph_source import GraphSource, Subgraph, create_bounds
from etree.ranking.groups import NoGroups, Ranking
from etree.ranking.linear_bounds import (
    LinearConstraint,
    bound_score,
    create_additive_loss,
    create_limit_constraints,
    create_score_loss,
    create_tangent_loss,
)
from etree.ranking.objective import HAS_SPLIT, SCORE_TOLERANCE, Objective
from etree.ranking.prime import select_prime_trees, split_by_predictions
from etree.ranking.profiles import ProfileOptions, Profiles
from etree.ranking.ratio_search import search_ratio, suits_ratio_search
from etree.ranking.region_search import RegionSearch, extract_subgraph, grow_regions, uses_class_cover
from etree.ranking.sound_counts import SoundTreeCounter, count_without_nodes
from etree.ranking.tree_counts import MAX_EXACT_FLOAT, count_trees, mark_full_growth
from etree.search.bounds import Bounds
from etree.trees.graph import Graph
from etree.utils.monitor import STOP_ERRORS, RunMonitor, StopReason, get_stop_reason

# With no more splits than this at the root, expanding every node beats several bounded passes.
MAX_NARROW_SPLIT_COUNT = 8
STEPS_PER_SPLIT = 100  # for growing the complete graph of all cuts, only to count its trees
MAX_UNPROVEN_TREES = 10_000
PRIME_GROWTH = 6  # of the number of trees among which prime ones are sought
PRIME_BUDGET_FRACTION = 1 / 4  # for each 20 prime trees, after the first ranking
MIN_CLASS_COUNT = (
    256  # of the different predictions in a group; up to here, equivalent trees are counted exactly
)
# Counting by several statistics is exact only for small spaces, and else is better left to the estimate.
JOINT_COUNT_BUDGET_FRACTION = 1 / 50
MAX_SHALLOW_NODE_COUNT = 20_000  # one pass over more nodes would outlast a grace period


class DPRanker(Ranker):
    def __init__(self, source: GraphSource, parameters: RankerParameters, monitor: RunMonitor) -> None:
        super().__init__(source, parameters, monitor)
        # The last of each, since one query usually leads to others with the same score.
        self._score_bounds: tuple[object, Bounds] | None = None
        self._region_search: RegionSearch | None = None

    def _rank(self, query: RankingQuery) -> Ranking:
        objective = query.objective
        if query.distinct != "prime":
            return self._rank_groups(query)
        if query.top == 1 or not self.source.can_hash_rows:  # the best tree is always prime
            return self._rank_groups(query.unfiltered)
        loss = create_additive_loss(objective)
        if loss is None or objective.limits or objective.required_flags != HAS_SPLIT:
            return self._rank_primes(query, requires_gain=False)
        ranking = self._rank_primes(query, requires_gain=True)
        # A subtree that does not beat its leaf is still prime if pruning it would collapse the whole tree.
        # Such a tree has the errors of a single leaf or more, and at least three leaves.
        root = self.graph.counts[:1], self.graph.nodes["predicted"][:1]
        min_loss = loss.create_loss(objective).compute_leaf_losses(*root)[0] + loss.leaf_coefficient
        if (
            ranking.stopped
            or not objective.collapses_idle
            or convert_score(loss, ranking.get_score(query.top - 1)) < min_loss
        ):
            return ranking
        exact = self._rank_primes(replace(query, work_budget=query.work_budget / 8), requires_gain=False)
        has_better_tree = exact.get_score(0) > ranking.get_score(0) + SCORE_TOLERANCE
        return exact if has_better_tree or not (exact.stopped or exact.is_shortened) else ranking

    def count(self, query: RankingQuery, include_trees: bool) -> TreeCounts:
        objective, ranking = query.objective, self.rank(query)
        counts = TreeCounts(stopped=ranking.stopped)
        # `within` refers to the best score, which is not known if the ranking missed the best tree.
        is_defined = not (
            objective.within
            and ranking.score_bound is not None
            and ranking.score_bound > ranking.get_score(0)
        )
        if is_defined:
            counts.sound = int(min(ranking.size, MAX_EXACT_FLOAT / 2))
        if ranking.stopped not in (None, "work_budget"):
            return counts
        is_joint = len(objective.metrics.ranges) > 1
        monitor = self.monitor.create_child(
            max_steps=query.work_budget * (JOINT_COUNT_BUDGET_FRACTION if is_joint else 1)
        )
        query = replace(query, best_score=ranking.get_score(0))

        def get_graph() -> Graph:
            if self.grower and not self.source.is_complete:
                monitor.spend(int(min(STEPS_PER_SPLIT * self.grower.estimate_split_count(), 2**62)))
            self._expand_all_nodes(objective)
            return (
                self.graph
                if objective.root is None and not objective.forbidden
                else extract_subgraph(self.source, objective).graph
            )

        try:
            solved_count = self._count_without_nodes(query, monitor) if is_defined else None
            counts.sound = counts.sound if solved_count is None else solved_count
            if include_trees:
                graph = get_graph()
                may_be_leaf = (
                    graph.nodes["split_count"] == 0
                    if self.parameters.grow_full
                    else np.ones(len(graph.nodes), bool)
                )
                counts.trees = count_trees(graph, may_be_leaf, monitor)
                counts.verifications = counts.trees + 1
            if is_defined:
                if solved_count is None and (ranking.size or ranking.stopped):
                    counter = SoundTreeCounter(objective, get_graph, monitor)
                    counts.sound = counter.count(
                        lambda options: self._rank_all(query, options, monitor), self.source.is_complete
                    )
                counts.stopped = None
        except STOP_ERRORS as error:
            counts.stopped = get_stop_reason(error)
        if counts.stopped in ("work_budget", "memory_limit") and is_defined and self.source.is_complete:
            with suppress(*STOP_ERRORS):
                subgraph = extract_subgraph(self.source, objective)
                counts.sound_estimate = estimate_sound_count(
                    subgraph, objective, ranking.get_score(0), self.monitor
                )
        return counts

    def _count_without_nodes(self, query: RankingQuery, monitor: RunMonitor) -> int | None:
        objective, loss = query.objective, create_additive_loss(query.objective)
        if not (loss and self.grower and self.grower.offers_all_cuts) or query.best_score is None:
            return None
        bounds = self._get_score_bounds(objective, loss)
        planner = self.grower.get_threshold_planner(bounds) if self._can_skip(bounds) else None
        return count_without_nodes(planner, objective, loss, query.best_score, monitor) if planner else None

    def rank_all(self, query: RankingQuery) -> Ranking:
        options = ProfileOptions(
            by_leaf_count=bool(query.objective.leaf_penalty or query.objective.max_leaves)
        )
        monitor = self.monitor.create_child(max_steps=query.work_budget)
        try:
            return self._rank_all(query, options, monitor)
        finally:
            self.monitor.spent_steps += monitor.spent_steps

    def _rank_all(self, query: RankingQuery, options: ProfileOptions, monitor: RunMonitor) -> Ranking:
        objective = query.objective
        candidates = Candidates(
            replace(query, top=math.inf, distinct=None), replace(options, by_leaf_count=True)
        )
        loss, constraints = create_score_loss(objective), create_limit_constraints(objective)
        if candidates.min_score > -math.inf:
            if loss is None:
                self._search_regions(candidates, monitor)
                if candidates.ranking:
                    return candidates.ranking
                constraints.insert(0, LinearConstraint(np.zeros_like(objective.metrics.ranges), limit=-1.0))
            else:
                constraints.insert(0, loss.with_limit(convert_score(loss, candidates.min_score)))
        constraints = constraints or [LinearConstraint(np.zeros_like(objective.metrics.ranges))]
        if loss and candidates.min_score > -math.inf:
            bounds = self._get_score_bounds(objective, loss)
        else:
            bounds = create_bounds(constraints[0].create_loss(objective), objective)
        if self._can_skip(bounds) and constraints[0].limit < math.inf:
            self.source.expand_within_bound(bounds, math.inf, constraints[0].limit)
        else:
            self._expand_all_nodes(objective)
        subgraph = Subgraph.from_bounds(self.graph, bounds, constraints[0].limit)
        return Ranking.from_groups(
            Profiles(subgraph, objective, constraints, options, monitor), objective, query.best_score
        )

    def _rank_groups(self, query: RankingQuery, *, requires_gain: bool = False) -> Ranking:
        """Rank for `query`, prime trees or not. With `requires_gain`, a subtree must beat its leaf."""
        candidates = self._create_candidates(query, requires_gain)
        # An additive ranking takes work in proportion to its output, so it has no budget.
        has_budget = query.lists_kinds or create_additive_loss(query.objective) is None
        monitor = self.monitor.create_child(max_steps=query.work_budget if has_budget else math.inf)
        stopped: StopReason | None = None
        score_bound = None
        try:
            self._search(candidates, monitor)
        except STOP_ERRORS as error:
            stopped = get_stop_reason(error)
            score_bound = self._bound_score(candidates)
            self._rank_partial_graph(candidates, stopped)
        ranking = candidates.ranking or Ranking.from_groups(
            NoGroups(self.graph, query.objective), query.objective
        )
        if score_bound is not None:
            score_bound = max(score_bound, ranking.get_score(0))
        return replace(ranking, stopped=stopped, score_bound=score_bound)

    def _rank_primes(self, query: RankingQuery, *, requires_gain: bool) -> Ranking:
        """Rank ever more trees, until they hold enough prime ones or a share of the budget is spent."""
        tree_count, class_count = query.top, MIN_CLASS_COUNT + int(min(2 * query.top, 4096))
        ranking = self._rank_groups(replace(query, top=tree_count), requires_gain=requires_gain)
        if ranking.stopped:  # no rank is proven then, so the trees past `top` serve as well
            tree_count = max(tree_count, MAX_UNPROVEN_TREES)
        max_steps = query.work_budget * min(PRIME_BUDGET_FRACTION * max(query.top / 20, 1), 4)
        monitor, primes = self.monitor.create_child(max_steps=max_steps), ranking.truncate(1)
        try:
            while ranking.size:
                head = ranking.select_entries(slice(int(ranking.find_entries(tree_count - 1)) + 1))
                trees = split_by_predictions(head, class_count, self.source, monitor)
                longer = select_prime_trees(
                    trees, query, self.source, monitor, checks_pruning=not requires_gain
                )
                primes = longer if longer.size >= primes.size else replace(primes, stopped=longer.stopped)
                if (
                    primes.stopped
                    or primes.size >= query.top
                    or (head.size < tree_count and not longer.is_shortened)
                ):
                    break
                monitor.spend(0)
                if trees.is_shortened:
                    class_count *= PRIME_GROWTH
                    continue
                tree_count = PRIME_GROWTH * head.size
                candidates = self._create_candidates(replace(query, top=tree_count), requires_gain)
                self._search(candidates, monitor)
                ranking = candidates.ranking or ranking
        except STOP_ERRORS as error:
            reason = get_stop_reason(error)
            stopped = primes.stopped or (None if reason == "work_budget" else reason)
            primes = replace(primes, stopped=stopped, is_shortened=True)
        else:
            primes = replace(primes, is_shortened=False)
        return replace(primes, equivalent_counts=None) if self.grower and self.grower.omits_ties else primes

    def _create_candidates(self, query: RankingQuery, requires_gain: bool) -> Candidates:
        attribute_flags = query.objective.attribute_flags.copy() if query.distinct == "attributes" else None
        options = ProfileOptions(
            attribute_flags=attribute_flags,
            per_leaf_count=query.distinct == "leaves",
            requires_gain=requires_gain,
            has_canonical_loss=create_additive_loss(query.objective) is not None,
        )
        return Candidates(query, options)

    def _search(self, candidates: Candidates, monitor: RunMonitor) -> None:
        objective = candidates.objective
        self.source.grow_greedy_tree()
        if (loss := create_additive_loss(objective)) is None:
            if not suits_ratio_search(candidates.query):
                self._search_regions(candidates, monitor)
                return
            if not self._can_skip(None):
                self._expand_all_nodes(objective)
            search_ratio(self.source, candidates, monitor, expands=not self.source.is_complete)
            return
        bounds = self._get_score_bounds(objective, loss)
        if not self._can_skip(bounds):
            self._expand_all_nodes(objective)
        search_additive(self.source, candidates, loss, bounds, monitor, expands=True)

    def _search_regions(self, candidates: Candidates, monitor: RunMonitor) -> None:
        objective, source = candidates.objective, self.source
        is_wide = self.graph.nodes["split_count"][0] > MAX_NARROW_SPLIT_COUNT
        is_wide = is_wide or source.grower is None or source.grower.offers_all_cuts
        has_probabilities = {"brier", "log_loss"} & objective.metrics.offsets.keys()
        if (
            self._can_skip(None)
            and is_wide
            and not (source.is_complete or has_probabilities or uses_class_cover(objective))
        ):
            grow_regions(source, candidates, monitor)
            return
        self._expand_all_nodes(objective)
        if self._region_search is None or self._region_search.objective is not objective:
            self._region_search = RegionSearch(extract_subgraph(source, objective), objective)
        self._region_search.search(candidates, monitor)

    def _rank_partial_graph(self, candidates: Candidates, reason: StopReason) -> None:
        """After a stop, add the best trees that the graph holds by then, as far as a short time allows."""
        objective, query, source = candidates.objective, candidates.query, self.source
        self.monitor.start_grace_period()
        if self.parameters.grow_full:
            mark_full_growth(self.graph, objective)
        additive_loss = create_additive_loss(objective)
        loss = additive_loss or create_tangent_loss(objective, candidates.best_statistics)
        if additive_loss and self.grower:
            with suppress(*STOP_ERRORS):
                self.grower.materialize_best_tree(self._get_score_bounds(objective, loss))
        with suppress(*STOP_ERRORS):
            if additive_loss or not (candidates.ranking and candidates.ranking.size >= query.top):
                # New bounds ignore the trees that only the depth-two solver has seen.
                bounds, monitor = (
                    create_bounds(loss.create_loss(objective), objective),
                    self.monitor.create_child(max_steps=query.work_budget),
                )
                search_additive(source, candidates, loss, bounds, monitor, expands=False, is_fallback=True)
        if additive_loss:
            return
        if reason in ("time_limit", "interrupt"):
            if not (source.is_complete and candidates.ranking and candidates.ranking.size >= query.top):
                self._rank_shallow_trees(candidates)
            return
        if source.is_complete and (reason != "work_budget" or query.best_score is not None):
            return
        # Search each shallower space until one is finished, so that a deeper search is never the worse.
        subgraph = extract_subgraph(source, objective)
        for depth in range(subgraph.graph.nodes["depth"].max() - source.is_complete, 0, -1):
            try:
                monitor = self.monitor.create_child(max_steps=query.work_budget)
                RegionSearch(subgraph.limit_depth(depth), objective).search(candidates, monitor)
                return
            except STOP_ERRORS as error:
                if get_stop_reason(error) not in ("work_budget", "memory_limit"):
                    return

    def _rank_shallow_trees(self, candidates: Candidates) -> None:
        """Search depths 1, 2, ... for one grace period, on as many levels as are quick to copy."""
        objective, depths = candidates.objective, self.graph.nodes["depth"]
        max_depth = max(int((np.bincount(depths).cumsum() <= MAX_SHALLOW_NODE_COUNT).sum()) - 1, 1)
        subgraph = extract_subgraph(self.source, objective, max_depth)
        self.monitor.start_grace_period()
        monitor = self.monitor.create_child(max_steps=candidates.query.work_budget)
        with suppress(*STOP_ERRORS):
            for depth in range(1, max_depth + 1):
                RegionSearch(subgraph.limit_depth(depth), objective).search(candidates, monitor)

    def _bound_score(self, candidates: Candidates) -> float:
        """Return a score that no sound tree beats, unless it is among the candidates."""
        objective, search = candidates.objective, self._region_search
        bound = bound_score(
            objective, lambda loss: self._get_score_bounds(objective, loss).update(self.graph).lower_bound
        )
        return min(bound, search.score_bound) if search and search.objective is objective else bound

    def _get_score_bounds(self, objective: Objective, loss: LinearConstraint) -> Bounds:
        if objective.forbidden or self.parameters.grow_full:
            return create_bounds(loss.create_loss(objective), objective)
        key = objective.metrics, objective.rank_by, objective.leaf_penalty
        if self._score_bounds is None or self._score_bounds[0] != key:
            self._score_bounds = key, create_bounds(loss.create_loss(objective), objective)
        self._score_bounds[1].set_root_attribute(objective.root)
        return self._score_bounds[1]

    def _can_skip(self, bounds: Bounds | None) -> bool:
        """Whether nodes may stay unexpanded."""
        can_prune = bounds is None or bounds.loss.supports_pruning
        return can_prune and self.parameters.use_bounds and not self.parameters.grow_full

    def _expand_all_nodes(self, objective: Objective) -> None:
        self.source.expand_all_nodes()
        if self.parameters.grow_full:
            mark_full_growth(self.graph, objective)
