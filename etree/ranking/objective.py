"""The objective: which trees are sound, and how they score."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

import quantifiers
from etree import plugins
from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.target import Classes
from etree.trees.graph import Graph
from etree.trees.metrics import PROBABILITY_METRICS, Metrics
from etree.trees.tree import Tree

SCORE_TOLERANCE = 1e-12  # closer scores tie
LIMIT_TOLERANCE = 1e-9  # relative, because a sum of fractional weights is rounded

# A subtree's flags combine by OR. Under free labels, a leaf has one bit of HAS_SPLIT for its label, so that
# a split with both labels below it has both. Each required attribute has a bit after these.
HAS_SPLIT = 3  # a split that is not idle
FULL_DEPTH = 4
FIRST_ATTRIBUTE_FLAG = 8
MAX_ATTRIBUTE_FLAGS = 60


@dataclass
class TreeStatistics:
    """All that decides the soundness and score of some trees."""

    statistics: np.ndarray  # (tree, statistic) float64
    leaf_counts: np.ndarray  # (tree,)
    flags: np.ndarray  # (tree,) int64
    tree_scores: dict[str, np.ndarray] = field(default_factory=dict)  # plug-in name → (tree,) float64


class Margin(NamedTuple):
    """The distance from the best score that `quality.within` allows."""

    value: float
    is_percent: bool = False  # of the best tree's loss


@dataclass(frozen=True, eq=False, kw_only=True)
class Objective:
    metrics: Metrics  # of `rank_by` and `limits`, but for tree scores
    attributes: tuple[Attribute, ...]
    classes: Classes
    rank_by: str
    leaf_penalty: float = 0.0
    limits: Mapping[str, tuple[float, float]] = frozendict()  # metric → inclusive interval
    within: Margin | None = None
    max_leaves: int | None = None
    full_depth: int = -1  # the depth that a sound tree must reach
    required: tuple[int, ...] = ()  # attribute indices, as are the next two
    forbidden: tuple[int, ...] = ()
    root: int | None = None
    collapses_idle: bool = True

    def __post_init__(self) -> None:
        if len(self.required) > MAX_ATTRIBUTE_FLAGS:
            raise ETreeError(
                f"search.require names {len(self.required)} attributes, "
                f"and the limit is {MAX_ATTRIBUTE_FLAGS}."
            )

    @cached_property
    def tree_scores(self) -> list[str]:
        """The deciding metrics that are plug-in functions of a whole tree."""
        return [name for name in dict.fromkeys([self.rank_by, *self.limits]) if name in plugins.tree_scores]

    @cached_property
    def attribute_flags(self) -> np.ndarray:
        """(attribute,) int64: the flag of each required attribute, and 0 for the others."""
        flags = np.zeros(len(self.attributes), np.int64)
        flags[list(self.required)] = FIRST_ATTRIBUTE_FLAG << np.arange(len(self.required))
        return flags

    @cached_property
    def required_flags(self) -> int:
        return HAS_SPLIT | (FULL_DEPTH if self.full_depth >= 0 else 0) | int(self.attribute_flags.sum())

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """`limits`, widened by the rounding tolerance."""

        def widen_bound(name: str, bound: float, sign: int) -> float:
            is_p_value = name not in self.tree_scores and quantifiers.get(name).log_function is not None
            tolerance = max(LIMIT_TOLERANCE * abs(bound), 0.0 if is_p_value else SCORE_TOLERANCE)
            return bound if np.isinf(bound) else bound + sign * tolerance

        return {
            name: (widen_bound(name, low, -1), widen_bound(name, high, 1))
            for name, (low, high) in self.limits.items()
        }

    @property
    def label_count(self) -> int:
        """The number of labels that each leaf can take."""
        return 2 if self.classes.free_labels else 1

    @property
    def ranks_probabilities(self) -> bool:
        return self.rank_by in PROBABILITY_METRICS

    @property
    def limits_statistics(self) -> bool:
        """Whether a tree's statistics or size can make it unsound."""
        return bool(self.limits or self.within or self.max_leaves)

    def create_tree(self, graph: Graph, tree_nodes: np.ndarray) -> Tree:
        return Tree(graph, tree_nodes, self.attributes, self.classes)

    def get_labels(self, graph: Graph) -> np.ndarray:
        """Return the (node, label_count) class codes that each node can predict, the majority first."""
        return graph.nodes["predicted"][:, None] ^ np.arange(self.label_count)

    def get_label_flags(self, graph: Graph) -> np.ndarray:
        """Return the (node, label_count) int64 part of HAS_SPLIT that each leaf contributes."""
        if not (self.classes.free_labels and self.collapses_idle):
            return np.zeros((len(graph.nodes), self.label_count), np.int64)
        if self.ranks_probabilities:  # labels do not change the score, so the majority must sort first
            return np.tile((1, 2), (len(graph.nodes), 1))
        return 1 << self.get_labels(graph)

    def compute_leaf_statistics(self, graph: Graph) -> np.ndarray:
        """Return the (node, label_count, statistic) float64 statistics of each node as a leaf."""
        by_label = [
            self.metrics.compute_leaf_statistics(graph.counts, labels) for labels in self.get_labels(graph).T
        ]
        return np.stack(by_label, axis=1) if len(by_label) > 1 else by_label[0][:, None]

    def hash_predictions(self, graph: Graph) -> np.ndarray:
        """Return (node, label_count) int64 values that are equal where two leaves predict the same.

        That is the same class or, where a probability score ranks, the same class shares.
        """
        multipliers = get_multipliers(len(self.classes))
        if not self.ranks_probabilities:
            return multipliers[self.get_labels(graph)]
        shares = np.rint(graph.counts / graph.counts.sum(axis=1, keepdims=True) * 2.0**44).astype(np.int64)
        # A hash that is linear in the shares would let differences between leaves cancel.
        hashes = shares @ multipliers
        hashes = (hashes ^ hashes >> 29) * multipliers[0]
        return np.repeat((hashes ^ hashes >> 32)[:, None], self.label_count, axis=1)

    def compute_scores(self, trees: TreeStatistics) -> np.ndarray:
        return self._compute_value(self.rank_by, trees, as_score=True) - self.leaf_penalty * trees.leaf_counts

    def check_constraints(self, trees: TreeStatistics) -> np.ndarray:
        """Return a mask of the trees that are sound but for `within`, `forbidden` and `root`."""
        is_sound = trees.flags & self.required_flags == self.required_flags
        if self.max_leaves:
            is_sound &= trees.leaf_counts <= self.max_leaves
        for name, (low, high) in self.intervals.items():
            values = self._compute_value(name, trees, as_score=False)
            is_sound &= (low <= values) & (values <= high)
        return is_sound

    def get_min_score(self, best_score: float) -> float:
        """Return the score that `within` demands."""
        if self.within is None:
            return -np.inf
        loss = (0 if self.ranks_probabilities else 1) - best_score
        return best_score - (loss * self.within.value / 100 if self.within.is_percent else self.within.value)

    def _compute_value(self, name: str, trees: TreeStatistics, as_score: bool) -> np.ndarray:
        if name in self.tree_scores:
            return trees.tree_scores[name]
        return self.metrics.compute_value(name, trees.statistics, as_score=as_score)


@cache
def get_multipliers(count: int) -> np.ndarray:
    """Return `count` fixed, odd and pseudorandom int64 values for linear hashes. Do not modify them."""
    return np.random.PCG64(0).random_raw(count).view(np.int64) | 1


def compute_tree_score(name: str, tree: Tree) -> float:
    try:
        return float(plugins.tree_scores[name](tree))
    except Exception as error:
        raise ETreeError(f"The tree score '{name}' failed: {error!r}") from error
