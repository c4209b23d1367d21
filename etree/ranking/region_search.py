"""Ranking by a score that does not add up over leaves, through the regions where the best trees can lie."""

import math

import numpy as np

from etree.ranking.box_cover import BoxCover
from etree.ranking.candidates import Candidates, Cutoff, get_keep_count
from etree.ranking.class_cover import ClassCover
from etree.ranking.graph_source import GraphSource, Subgraph, create_bounds
from etree.ranking.hull import HullOracle
from etree.ranking.hull_cover import FIRST_MARGIN, MAX_BOX_COUNT, HullCover
from etree.ranking.linear_bounds import LinearConstraint, create_limit_constraints, create_tangent_loss
from etree.ranking.objective import Objective
from etree.ranking.statistic_space import StatisticSpace
from etree.search.bounds import Bounds
from etree.utils.monitor import RunMonitor

MAX_DIRECT_EDGES, MAX_DIRECT_STEPS = 4000, 500_000  # for listing all groups of a small graph
MAX_MARGIN_GROWTH = 2.5
CHEAP_STEP_COUNT = 100_000
MAX_MARGIN = 2.0
FIRST_TRIAL_STEPS = 3_000_000  # for each region
TRIAL_STEP_GROWTH = 2.5
MAX_GROWTH_ROUNDS = 24
MIN_GROWTH_SLACK = 1e-3  # of a loss; it lets one expansion serve for neighbouring directions too


def uses_class_cover(objective: Objective) -> bool:
    metrics = objective.metrics
    return metrics.is_averaged and "cells" in metrics.offsets and len(objective.classes) > 2


class RegionSearch:
    """Finds the best trees of one subgraph. Searches for several queries share what it learns."""

    def __init__(self, subgraph: Subgraph, objective: Objective) -> None:
        self.subgraph, self.objective = subgraph, objective
        self._hull: HullCover | None = None
        self._class_cover: ClassCover | None = None
        self._is_small = len(subgraph.graph.edges) <= MAX_DIRECT_EDGES
        self._last_cutoff = math.inf

    @property
    def score_bound(self) -> float:
        """No tree that the last search has missed scores higher."""
        cover = self._hull.boxes if self._hull else self._class_cover
        return cover.score_bound if cover else math.inf

    def search(self, candidates: Candidates, monitor: RunMonitor) -> None:
        """Add every tree that meets the cutoff of `candidates`, which rises meanwhile."""
        graph, objective, self._class_cover = self.subgraph.graph, self.objective, None
        is_deep_enough = graph.nodes["depth"].max() >= max(objective.full_depth, 1)
        if not (is_deep_enough and np.isin(objective.required, graph.splits["attribute"]).all()):
            return
        if self._is_small and candidates.query.top < math.inf:
            constraints = [create_tangent_loss(self.objective), *create_limit_constraints(self.objective)]
            signs = StatisticSpace(objective).get_dominance_signs(Cutoff())
            self._is_small = candidates.try_region(
                self.subgraph, constraints, monitor, MAX_DIRECT_STEPS, signs
            )
            if self._is_small:
                return
        if not uses_class_cover(self.objective):
            self._search_boxes(candidates, monitor)
            return
        self._class_cover = ClassCover(candidates, self.subgraph, monitor)
        if candidates.query.top < math.inf:
            self._follow_tangents(candidates, monitor)
        self._class_cover.search()

    def get_hull(self, monitor: RunMonitor) -> HullCover:
        self._hull = self._hull or HullCover(
            HullOracle(self.subgraph, self.objective, monitor), self.objective
        )
        self._hull.oracle.monitor = monitor
        return self._hull

    def _search_boxes(self, candidates: Candidates, monitor: RunMonitor) -> None:
        """Lower a trial cutoff from the top of the hull, until it reaches that of the trees found."""
        hull, query = self.get_hull(monitor), candidates.query
        if hull.boxes.cutoff == Cutoff():
            hull.refine(None)
        # All trees above `exact_score` are known, and listing those above `costly_score` took too long.
        exact_score, costly_score, growth = math.inf, -math.inf, MAX_MARGIN_GROWTH
        if query.distinct == "prime":  # each such search asks for more trees than the last
            exact_score, growth = self._last_cutoff, 1.25
        max_steps = FIRST_TRIAL_STEPS if query.top < math.inf else math.inf
        while True:
            cutoff = candidates.cutoff
            if query.top < math.inf:
                trial = self._choose_trial_score(hull, exact_score, costly_score, growth)
                cutoff = Cutoff(trial) if trial > cutoff.score else cutoff
            if cutoff != hull.boxes.cutoff:
                hull.refine(cutoff)
            signs, start_steps = hull.space.get_dominance_signs(cutoff), monitor.spent_steps
            if not all(
                candidates.try_region(self.subgraph, constraints, monitor, max_steps, signs)
                for constraints in hull.find_regions()
            ):
                costly_score, max_steps = cutoff.score, TRIAL_STEP_GROWTH * max_steps
            elif cutoff.score <= candidates.cutoff.score:
                self._last_cutoff = candidates.cutoff.score
                return
            else:
                exact_score, cost = cutoff.score, (monitor.spent_steps - start_steps) / CHEAP_STEP_COUNT
                growth = 1 + (MAX_MARGIN_GROWTH - 1) / (1 + math.sqrt(cost))
            monitor.spend(0)

    def _choose_trial_score(
        self, hull: HullCover, exact_score: float, costly_score: float, growth: float
    ) -> float:
        """Return a score below `exact_score`. The cost rises steeply with its distance from the bound."""
        penalty, top_score = self.objective.leaf_penalty, hull.boxes.score_bound
        if top_score == math.inf:
            top_score = hull.best_score
        if top_score == -math.inf:
            return top_score
        scale, exact_score = max(abs(top_score) + 8 * penalty, 1e-3), min(exact_score, top_score)
        gap = top_score - hull.best_score if hull.best_score > -math.inf else scale / 8
        margin = max(FIRST_MARGIN * scale, penalty / 2, gap / 5, growth * (top_score - exact_score))
        trial = top_score - margin if margin < MAX_MARGIN * scale else -math.inf
        if exact_score - costly_score > (top_score - costly_score) / 8 and costly_score > -math.inf:
            return max(trial, (exact_score + costly_score) / 2)
        return trial

    def _follow_tangents(self, candidates: Candidates, monitor: RunMonitor) -> None:
        """Find good trees by repeatedly minimizing the loss that agrees with the score at the last one."""
        objective, oracle = self.objective, HullOracle(self.subgraph, self.objective, monitor)
        point = candidates.best_statistics
        for _ in range(3):
            loss = create_tangent_loss(objective, point)
            minima, points = oracle.minimize(np.append(loss.coefficients, loss.leaf_coefficient)[None])
            point = points[0, :-1]
        slack, beam_width = FIRST_MARGIN, min(max(16, get_keep_count(candidates.query)), 256)
        while True:
            constraints = [loss.with_limit(minima[0] + slack), *create_limit_constraints(objective)]
            candidates.add_region(self.subgraph, constraints, monitor, beam_width)
            if candidates.cutoff.score > -math.inf or slack == math.inf:
                return
            slack = math.inf if slack > 0.1 else 4 * slack


def extract_subgraph(source: GraphSource, objective: Objective, max_depth: int | None = None) -> Subgraph:
    """Return every tree so far, down to `max_depth`, that the objective's `root` and `forbidden` allow."""
    loss = LinearConstraint(np.zeros_like(objective.metrics.ranges)).create_loss(objective)
    return Subgraph.from_bounds(source.graph, create_bounds(loss, objective), max_depth=max_depth)


def grow_regions(source: GraphSource, candidates: Candidates, monitor: RunMonitor) -> RegionSearch:
    """Expand only the nodes that the best trees may need, and return the search that has found those trees.

    An expansion along a direction finds every tree up to some loss, so the missing trees have a greater one.
    These cuts exclude boxes, until no box is left in which a missing tree could meet the cutoff.
    """
    objective, missing, best_score = candidates.objective, None, math.nan
    solved: dict[bytes, Bounds] = {}
    search, split_count = None, -1
    for _ in range(MAX_GROWTH_ROUNDS):
        if search is None or split_count != len(source.graph.splits):
            search, split_count = (
                RegionSearch(extract_subgraph(source, objective), objective),
                len(source.graph.splits),
            )
            search.search(candidates, monitor)
        if source.is_complete:
            return search
        if not len(search.subgraph.graph.splits):
            break
        hull = search.get_hull(monitor)
        missing = missing or BoxCover(hull.space, objective.max_leaves or 2.0**30, hull.is_integral)
        missing.set_cutoff(candidates.cutoff)
        while missing.split_boxes(missing.find_large_boxes(MAX_BOX_COUNT // 2 if solved else 64)):
            monitor.spend(len(missing.live))
        if not len(missing.live):
            return search
        if candidates.cutoff.score == -math.inf and solved:
            break
        has_improved = candidates.ranking and not candidates.ranking.get_score(0) <= best_score
        best_score = candidates.ranking.get_score(0) if candidates.ranking else math.nan
        if not has_improved and hull.boxes.cutoff == Cutoff():  # finds directions that suit the limits
            hull.refine(candidates.cutoff)
        hull.add_directions(np.array([*missing.directions, hull.get_tangent(candidates.best_statistics)]))
        slacks = hull.compute_slacks(missing, missing.live)
        index = len(hull.boxes.minima) - 1
        if not has_improved:
            # Directions that were solved before cost little, so they are preferred.
            slacks[:, -1 - len(missing.directions) : -1] -= 4 * MIN_GROWTH_SLACK
            index = int(slacks[slacks.min(axis=1).argmax()].argmin())
        is_near = slacks[:, index] <= max(slacks.min(axis=1).max(), 0) + MIN_GROWTH_SLACK
        direction = hull.boxes.directions[index]
        losses = missing.compute_max_losses(missing.live, direction[None])[:, 0]
        ceiling = losses.max() + 1e-9
        slack = MIN_GROWTH_SLACK
        if not has_improved:
            ceiling = losses[is_near | (slacks[:, index] == slacks[:, index].min())].max() + 1e-9
            slack = max(ceiling - hull.boxes.minima[index], slack)
        loss = hull.create_constraint(index).create_loss(objective)
        bounds = solved.setdefault(np.round(direction * 1e3, 14).tobytes(), create_bounds(loss, objective))
        source.expand_within_bound(bounds, slack, ceiling)
        missing.add_cuts(
            direction[None], np.array([min(bounds.update(source.graph).best_loss + slack, ceiling)])
        )
    source.expand_all_nodes()
    search = RegionSearch(extract_subgraph(source, objective), objective)
    search.search(candidates, monitor)
    return search
