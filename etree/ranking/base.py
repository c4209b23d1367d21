"""The Ranker interface: rank, count and sample the trees of a graph, for a query."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from etree.ranking.enumeration import RankerParameters, enumerate_trees
from etree.ranking.graph_source import GraphSource
from etree.ranking.groups import Ranking
from etree.ranking.objective import SCORE_TOLERANCE, Objective
from etree.search.grower import GraphGrower
from etree.trees.graph import Graph
from etree.trees.tree import Tree
from etree.utils.monitor import RunMonitor, SearchStopped, StopReason

FIRST_PAGE_SIZE = 256  # trees that `iterate` ranks first
PAGE_GROWTH = 8
TREES_PER_BATCH = 1024


@dataclass(frozen=True, eq=False)
class RankingQuery:
    objective: Objective
    top: float = 20
    work_budget: float = math.inf  # steps
    # Only prime trees, or only the best tree for each set of attributes, number of leaves or structure.
    distinct: Literal["prime", "attributes", "leaves", "structure"] | None = None
    best_score: float | None = None  # what `within` refers to, if the best tree may lie outside the query

    @property
    def lists_kinds(self) -> bool:
        """Whether only the best tree of each kind is listed."""
        return self.distinct not in (None, "prime")

    @cached_property
    def unfiltered(self) -> RankingQuery:
        """This query for all sound trees, prime or not."""
        return replace(self, distinct=None)


class CountEstimate(NamedTuple):
    """An estimate from random trees, and its 95% confidence interval."""

    value: int
    low: int
    high: int


@dataclass
class TreeCounts:
    """Exact unless `stopped`; then lower bounds or None."""

    trees: int | None = None
    verifications: int | None = None
    sound: int | None = None
    stopped: StopReason | None = None
    sound_estimate: CountEstimate | None = None  # where `sound` is only a lower bound


class Ranker(ABC):
    """Answers queries about one graph, and expands it as needed if it has a grower."""

    def __init__(self, source: GraphSource, parameters: RankerParameters, monitor: RunMonitor) -> None:
        self.source, self.parameters, self._monitor = source, parameters, monitor
        self._rankings: WeakKeyDictionary[RankingQuery, Ranking] = WeakKeyDictionary()

    @property
    def graph(self) -> Graph:
        return self.source.graph

    @property
    def grower(self) -> GraphGrower | None:
        return self.source.grower

    @property
    def monitor(self) -> RunMonitor:
        return self._monitor

    @monitor.setter
    def monitor(self, monitor: RunMonitor) -> None:
        self._monitor = monitor
        if self.grower:
            self.grower.monitor = monitor

    def rank(self, query: RankingQuery) -> Ranking:
        """Return the `query.top` best sound trees or, if `stopped` is set, the best that were found.

        The answer is kept for as long as `query` exists.
        """
        if query not in self._rankings:
            self._rankings[query] = self._rank(query)
        return self._rankings[query]

    @abstractmethod
    def _rank(self, query: RankingQuery) -> Ranking: ...

    @abstractmethod
    def count(self, query: RankingQuery, include_trees: bool) -> TreeCounts:
        """Count the sound trees and, with `include_trees`, all trees."""

    @abstractmethod
    def rank_all(self, query: RankingQuery) -> Ranking:
        """Return every sound tree, given `query.best_score`. Raises SearchStopped at a limit."""

    def sample(self, query: RankingQuery, tree_count: int, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the scores and nodes of independent uniform draws from `rank_all`."""
        ranking = self.rank_all(query)
        return (
            ranking.draw_trees(tree_count, np.random.default_rng(seed)) if ranking.size else (np.empty(0), [])
        )

    def iterate(self, query: RankingQuery) -> Iterator[tuple[float, Tree]]:
        """Yield the score and tree of every sound hypothesis in rank order, ignoring `query.top`.

        Ranks ever longer pages. Raises SearchStopped if a page is not complete.
        """
        objective, top, start = query.objective, FIRST_PAGE_SIZE, 0
        # Two rankings may order tied trees differently, so the last run of ties is matched by content.
        tie, tied_trees = (math.inf, 0), set[bytes]()
        while True:
            ranking = self.rank(replace(query, top=top))
            if ranking.stopped:
                raise SearchStopped(ranking.stopped)
            stop = int(min(ranking.size, top))
            for first in range(start, stop, TREES_PER_BATCH):
                scores, trees = ranking.build_trees(np.arange(first, min(first + TREES_PER_BATCH, stop)))
                for rank, (score, tree_nodes) in enumerate(zip(scores.tolist(), trees, strict=True), first):
                    tree = objective.create_tree(ranking.groups.graph, tree_nodes)
                    is_tied = not score < tie[0] - SCORE_TOLERANCE and math.isnan(score) == math.isnan(tie[0])
                    if not is_tied or tree.leaves != tie[1]:
                        tie, tied_trees, start = (score, tree.leaves), set(), rank
                    if (key := tree_nodes.tobytes()) not in tied_trees:
                        tied_trees.add(key)
                        yield score, tree
            if stop < top:
                return
            top *= PAGE_GROWTH

    def iterate_grown_trees(self, objective: Objective) -> Iterator[Tree]:
        """Yield every tree of the graph so far, as grown, with majority labels and in stack order."""
        graph = self.graph
        for batch in enumerate_trees(graph, self.parameters):
            for tree_nodes in batch.copy_trees():
                yield objective.create_tree(graph, tree_nodes)
