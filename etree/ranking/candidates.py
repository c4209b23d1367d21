"""The best trees found so far, gathered from several regions of the space of statistics."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from etree.ranking.base import RankingQuery
from etree.ranking.graph_source import Subgraph
from etree.ranking.groups import Ranking
from etree.ranking.linear_bounds import LinearConstraint
from etree.ranking.profiles import MergedProfiles, ProfileOptions, Profiles
from etree.utils.monitor import RunMonitor, SearchStopped


class Cutoff(NamedTuple):
    """A tree matters only if it scores higher, or ties with at most `leaf_count` leaves."""

    score: float = -math.inf
    leaf_count: float = math.inf


def rank_groups(groups: Profiles | MergedProfiles, query: RankingQuery) -> Ranking:
    """Rank `groups` for `query`. Prime trees are selected later."""
    ranking = Ranking.from_groups(groups, query.objective, query.best_score)
    if not query.lists_kinds:
        return ranking
    keys = groups.statistics.leaf_counts if query.distinct == "leaves" else groups.statistics.flags
    return ranking.select_first_trees(keys)


def get_keep_count(query: RankingQuery) -> float:
    """Return how many better subtrees make a subtree useless for `query`."""
    return 1 if query.lists_kinds else query.top


class Candidates:
    """The `query.top` best trees of the regions added so far."""

    def __init__(self, query: RankingQuery, options: ProfileOptions) -> None:
        self.query, self.objective = query, query.objective
        self.options = replace(options, hashes_structure=query.distinct == "structure")
        self.ranking: Ranking | None = None
        self._parts: list[tuple[Profiles, np.ndarray]] = []

    @property
    def min_score(self) -> float:
        """What `within` demands, as far as the best score is known."""
        best_score = self.query.best_score
        if best_score is None:
            best_score = self.ranking.get_score(0) if self.ranking else -math.inf
        min_score = self.objective.get_min_score(best_score)
        return -math.inf if math.isnan(min_score) else min_score

    @property
    def cutoff(self) -> Cutoff:
        ranking, last = self.ranking, self.query.top - 1
        if ranking and (score := ranking.get_score(last)) > -math.inf:
            return Cutoff(score, ranking.leaf_counts[ranking.find_entries(last)])
        return Cutoff(self.min_score)

    @property
    def best_statistics(self) -> np.ndarray | None:
        ranking = self.ranking
        return (
            ranking.groups.statistics.statistics[ranking.group_indices[0]]
            if ranking and ranking.size
            else None
        )

    def add_region(
        self,
        subgraph: Subgraph,
        constraints: Sequence[LinearConstraint],
        monitor: RunMonitor,
        beam_width: float = math.inf,
        dominance_signs: np.ndarray | None = None,
    ) -> bool:
        """Add the trees that meet `constraints`. Return False if a profile exceeded `beam_width`."""
        options = self.options
        if beam_width < math.inf and self.query.top < math.inf:
            options = replace(options, keep_count=beam_width, keeps_groups=True)
        if dominance_signs is not None:
            options = replace(
                options, dominator_count=get_keep_count(self.query), dominance_signs=dominance_signs
            )
        subgraph = subgraph.restrict(constraints[0].create_loss(self.objective), constraints[0].limit)
        profiles = Profiles(subgraph, self.objective, constraints, options, monitor)
        self.add_profiles(profiles)
        return not profiles.is_truncated

    def try_region(
        self,
        subgraph: Subgraph,
        constraints: Sequence[LinearConstraint],
        monitor: RunMonitor,
        max_steps: float,
        dominance_signs: np.ndarray | None = None,
    ) -> bool:
        """Add all trees that meet `constraints` if that takes at most `max_steps`. Return whether it did."""
        child = monitor.create_child(max_steps=min(max_steps, monitor.max_steps - monitor.spent_steps))
        try:
            return self.add_region(subgraph, constraints, child, dominance_signs=dominance_signs)
        except SearchStopped as stop:
            if stop.reason != "work_budget":
                raise
            return False
        finally:
            monitor.spent_steps += child.spent_steps

    def add_profiles(self, profiles: Profiles) -> None:
        self._add_parts([(profiles, np.arange(len(profiles.counts)))])

    def add_candidates(self, other: Candidates) -> None:
        if other._parts:
            self._add_parts(other._parts)

    def _add_parts(self, parts: list[tuple[Profiles, np.ndarray]]) -> None:
        groups = MergedProfiles([*self._parts, *parts])
        self.ranking = rank_groups(groups, self.query)
        entry_count = int(self.ranking.find_entries(self.query.top - 1)) + 1
        self._parts = groups.select_parts(self.ranking.group_indices[:entry_count])
