"""Groups of trees with equal statistics, and their order."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Protocol

import numpy as np

from etree.ranking.objective import SCORE_TOLERANCE, Objective, TreeStatistics
from etree.trees.graph import Graph
from etree.utils.monitor import StopReason


class TreeGroups(Protocol):
    """Trees in groups of equal statistics. Any tree of a group can be built on demand."""

    graph: Graph
    statistics: TreeStatistics  # one entry per group
    counts: np.ndarray  # (group,) float64: the number of trees

    def build_trees(
        self, group_indices: np.ndarray, tree_indices: np.ndarray, seed: int | None = None
    ) -> list[np.ndarray]:
        """Return the nodes of tree `tree_indices[i]` in group `group_indices[i]`.

        With a `seed`, return a uniformly random tree of each group instead.
        """

    def list_splits(self) -> np.ndarray:
        """Return the indices of the splits that the trees may use."""


class NoGroups:
    """TreeGroups without a tree."""

    def __init__(self, graph: Graph, objective: Objective) -> None:
        self.graph, self.counts = graph, np.empty(0)
        statistics = np.empty((0, len(objective.metrics.ranges)))
        self.statistics = TreeStatistics(statistics, np.empty(0), np.empty(0, np.int64))

    def build_trees(
        self, group_indices: np.ndarray, tree_indices: np.ndarray, seed: int | None = None
    ) -> list[np.ndarray]:
        return []

    def list_splits(self) -> np.ndarray:
        return np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Ranking:
    """Sound trees by score, then by fewer leaves. An *entry* is a run of trees from one group.

    Only as many trees as the query asked for are certain to be the best. Others may follow them.
    """

    groups: TreeGroups
    group_indices: np.ndarray  # (entry,) intp
    scores: np.ndarray  # (entry,) float64
    counts: np.ndarray  # (entry,) float64
    first_indices: np.ndarray | None = None  # (entry,) float64: the run's start in its group; None is 0
    equivalent_counts: np.ndarray | None = None  # (entry,) float64, for prime trees
    stopped: StopReason | None = None  # why it is not complete
    is_shortened: bool = False  # it has fewer prime trees than were asked for, and later ones may exist
    score_bound: float | None = None  # if stopped: no sound tree scores higher

    @classmethod
    def from_groups(
        cls, groups: TreeGroups, objective: Objective, best_score: float | None = None
    ) -> Ranking:
        """Rank the sound `groups`. `within` refers to `best_score`, or by default to the best among them."""
        indices = np.flatnonzero(objective.check_constraints(groups.statistics))
        scores = objective.compute_scores(groups.statistics)[indices]
        order = sort_by_score(scores, groups.statistics.leaf_counts[indices])
        ranking = cls(groups, indices[order], scores[order], groups.counts[indices[order]])
        return ranking.apply_margin(objective, best_score)

    @property
    def size(self) -> float:
        """The number of trees."""
        return float(self.counts.sum())

    @property
    def leaf_counts(self) -> np.ndarray:
        return self.groups.statistics.leaf_counts[self.group_indices]

    def find_entries(self, ranks: np.ndarray | float) -> np.ndarray:
        """Return the entries that hold the trees of these zero-based `ranks`."""
        return np.searchsorted(np.cumsum(self.counts), ranks, side="right")

    def get_score(self, rank: float) -> float:
        """Return the score at the zero-based `rank`, or −inf if it is undefined or there is no such tree."""
        entry = self.find_entries(rank)
        score = self.scores[entry] if entry < len(self.scores) else np.nan
        return -np.inf if np.isnan(score) else float(score)

    def build_trees(self, ranks: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the (tree,) float64 scores and the nodes of the trees at these zero-based `ranks`."""
        entries = self.find_entries(ranks)
        indices = ranks - np.append(0, np.cumsum(self.counts))[entries]
        if self.first_indices is not None:
            indices += self.first_indices[entries]
        return self.scores[entries], self.groups.build_trees(self.group_indices[entries], indices)

    def get_equivalent_counts(self, ranks: np.ndarray) -> list[int | None]:
        """Return how many trees of equal size predict as each prime tree does; None in another ranking."""
        if self.equivalent_counts is None:
            return [None] * len(ranks)
        return list(map(int, self.equivalent_counts[self.find_entries(ranks)]))

    def draw_trees(self, tree_count: int, rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
        """Like `build_trees`, for independent uniform draws."""
        entries = rng.choice(len(self.counts), tree_count, p=self.counts / self.size)
        group_indices = self.group_indices[entries]
        if (self.counts[entries] < self.groups.counts[group_indices]).any():
            return self.build_trees(rng.integers(int(self.size), size=tree_count))
        seed = int(rng.integers(2**63))
        return self.scores[entries], self.groups.build_trees(group_indices, np.zeros(tree_count), seed)

    def select_entries(self, entries: np.ndarray | slice) -> Ranking:
        """Return the ranking of these `entries`: a mask, a slice or indices."""
        names = ("group_indices", "scores", "counts", "first_indices", "equivalent_counts")
        arrays = {name: array[entries] for name in names if (array := getattr(self, name)) is not None}
        return replace(self, **arrays)

    def truncate(self, tree_count: float) -> Ranking:
        """Return the ranking of the first `tree_count` trees."""
        if tree_count >= self.size:
            return self
        head = self.select_entries(slice(int(self.find_entries(tree_count - 1)) + 1))
        return replace(head, counts=np.diff(np.cumsum(head.counts).clip(max=tree_count), prepend=0))

    def select_first_trees(self, group_keys: np.ndarray | None = None) -> Ranking:
        """Return the first tree of each entry or, with (group,) `group_keys`, the first with each key."""
        ranking = self
        if group_keys is not None:
            ranking = self.select_entries(
                np.sort(np.unique(group_keys[self.group_indices], return_index=True)[1])
            )
        return replace(ranking, counts=np.ones(len(ranking.counts)))

    def apply_margin(self, objective: Objective, best_score: float | None) -> Ranking:
        """Return the trees that meet `objective.within`."""
        if objective.within is None or not len(self.scores):
            return self
        with np.errstate(invalid="ignore"):
            min_score = objective.get_min_score(self.scores[0] if best_score is None else best_score)
            return self.select_entries(self.scores >= min_score - SCORE_TOLERANCE)


def sort_by_score(scores: np.ndarray, leaf_counts: np.ndarray) -> np.ndarray:
    """Return the order by falling score with undefined ones last, then by fewer leaves, then by index."""
    order, tie_indices = np.argsort(-scores, kind="stable"), np.zeros(len(scores), np.int64)
    before, after = scores[order[:-1]], scores[order[1:]]
    is_worse = (after < before - SCORE_TOLERANCE) | (np.isnan(after) & ~np.isnan(before))
    tie_indices[order[1:]] = np.cumsum(is_worse)
    return np.lexsort((leaf_counts, tie_indices))


def split_trees(tree_nodes: np.ndarray, ends: np.ndarray) -> list[np.ndarray]:
    """Return views of the trees that lie one after another in `tree_nodes`, up to the offsets `ends`."""
    return [tree_nodes[start:stop] for start, stop in pairwise([0, *ends.tolist()])]
