"""Selecting the prime trees of a ranking.

A tree is not prime if replacing one of its splits by a leaf gives a sound tree with at least its score, or if
a prime tree of better rank predicts the same for every training row.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from etree.ranking.base import RankingQuery
from etree.ranking.graph_source import GraphSource
from etree.ranking.groups import Ranking
from etree.ranking.objective import FULL_DEPTH, HAS_SPLIT, SCORE_TOLERANCE, Objective, TreeStatistics
from etree.ranking.profiles import MergedProfiles
from etree.ranking.tree_summaries import hash_leaves
from etree.trees.graph import LEAF, NO_EDGE, NO_LABEL, TREE_NODE_DTYPE, Graph, concatenate_ranges
from etree.utils.jit import scalar_kernel
from etree.utils.monitor import STOP_ERRORS, RunMonitor, get_stop_reason

MAX_BATCH_LEAVES = 20_000
MAX_LISTED_GROUP_SIZE = 64  # in a larger group, only the first tree with given predictions is examined
STEPS_PER_TREE_NODE = 40

# (tree,) int64 hashes → (tree,) float64 scores, and a mask of the hashes that belong to sound trees.
ScoreLookup = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class _TreeBatch:
    """The nodes of several trees in one array. Arrays by node have an entry for each of them."""

    def __init__(self, graph: Graph, trees: list[np.ndarray], objective: Objective) -> None:
        self.graph, self.objective = graph, objective
        sizes = np.array([len(tree_nodes) for tree_nodes in trees])
        self.nodes = np.frombuffer(b"".join([tree_nodes.tobytes() for tree_nodes in trees]), TREE_NODE_DTYPE)
        self.owners, self.roots = np.repeat(np.arange(len(trees)), sizes), np.cumsum(sizes) - sizes
        is_root = self.nodes["edge"] == NO_EDGE
        self.parents = np.where(is_root, -1, self.nodes["parent"] + self.roots[self.owners])
        self.graph_nodes = np.where(is_root, 0, graph.edges["child"][self.nodes["edge"]])
        self.as_leaves = graph._replace(
            nodes=graph.nodes[self.graph_nodes], counts=graph.counts[self.graph_nodes]
        )
        self.is_leaf = self.nodes["split"] == LEAF
        is_majority = (self.nodes["label"] == NO_LABEL) | (
            self.nodes["label"] == self.as_leaves.nodes["predicted"]
        )
        self.own_labels = np.arange(len(self.nodes)), np.where(is_majority, 0, 1)  # an index of (node, label)
        self.prediction_hashes = objective.hash_predictions(self.as_leaves)

    def hash_predictions(self, source: GraphSource) -> np.ndarray:
        """Return a (tree,) int64 hash of the predictions for all training rows."""
        hashes = np.zeros(len(self.nodes), np.int64)
        hashes[self.is_leaf] = source.hash_rows(self.graph_nodes[self.is_leaf])
        return np.add.reduceat(hashes * self.prediction_hashes[self.own_labels], self.roots)

    def find_prunable(self, scores: np.ndarray, look_up_scores: ScoreLookup | None) -> np.ndarray:
        """Return a (tree,) mask of those that lose nothing of their `scores` by some pruning."""
        objective = self.objective
        nodes, labels = np.nonzero(self._find_replacements())

        def sum_pruned(leaf_values: np.ndarray) -> np.ndarray:
            sums = np.ascontiguousarray(leaf_values[self.own_labels] * self.is_leaf[:, None])
            _sum_subtrees(self.parents, sums)
            return sums[self.roots[self.owners[nodes]]] - sums[nodes] + leaf_values[nodes, labels]

        if look_up_scores:
            hashes = hash_leaves(self.graph, self.nodes, objective.get_labels(self.as_leaves))
            pruned_scores, is_sound = look_up_scores(sum_pruned(hashes[..., None])[:, 0])
        else:
            statistics = objective.compute_leaf_statistics(self.as_leaves)
            sums = sum_pruned(np.concatenate([statistics, np.ones((*statistics.shape[:2], 1))], axis=2))
            is_zero = (
                np.abs(sums[:, :-1]) < 1e-13 * objective.metrics.ranges
            )  # a remainder of the subtraction
            pruned = TreeStatistics(
                np.where(is_zero, 0, sums[:, :-1]), sums[:, -1], self._compute_flags(nodes)
            )
            is_sound = objective.check_constraints(pruned) & ~self.as_leaves.nodes["must_split"][nodes]
            pruned_scores = objective.compute_scores(pruned)
        own_scores = scores[self.owners[nodes]]
        is_as_good = is_sound & (np.isnan(own_scores) | (pruned_scores >= own_scores - SCORE_TOLERANCE))
        return np.bincount(self.owners[nodes[is_as_good]], minlength=len(scores)) > 0

    def _find_replacements(self) -> np.ndarray:
        """Return a (node, label) mask of the leaves that can replace a split.

        One that makes its parent idle is left out, as the result is that of replacing an ancestor.
        """
        is_inner = ~self.is_leaf & (self.parents >= 0)
        can_replace = np.repeat(is_inner[:, None], self.objective.label_count, axis=1)
        if not self.objective.collapses_idle:
            return can_replace
        keys, node_count = (
            self.prediction_hashes + self.objective.get_label_flags(self.as_leaves),
            len(self.nodes),
        )
        lowest, highest = (
            np.full(node_count, np.iinfo(np.int64).max),
            np.full(node_count, np.iinfo(np.int64).min),
        )
        np.minimum.at(lowest, self.parents[self.is_leaf], keys[self.own_labels][self.is_leaf])
        np.maximum.at(highest, self.parents[self.is_leaf], keys[self.own_labels][self.is_leaf])
        is_only_split = np.bincount(self.parents[is_inner], minlength=node_count)[self.parents] == 1
        is_uniform = (lowest[self.parents, None] == keys) & (highest[self.parents, None] == keys)
        return can_replace & ~(is_only_split[:, None] & is_uniform)

    def _compute_flags(self, pruned_nodes: np.ndarray) -> np.ndarray:
        """Return the flags of the trees that result from making each of `pruned_nodes` a leaf."""
        objective, flags = self.objective, np.full(len(pruned_nodes), HAS_SPLIT)
        if objective.required_flags == HAS_SPLIT:
            return flags
        bits = np.array([FULL_DEPTH, *objective.attribute_flags[list(objective.required)]])
        node_flags = objective.attribute_flags[self.graph.edges["attribute"][self.nodes["edge"]]] * (
            self.parents >= 0
        )
        node_flags |= FULL_DEPTH * (self.nodes["depth"] == objective.full_depth)
        counts = (node_flags[:, None] & bits > 0).astype(float)
        sums = counts.copy()
        _sum_subtrees(self.parents, sums)
        remaining = sums[self.roots[self.owners[pruned_nodes]]] - sums[pruned_nodes] + counts[pruned_nodes]
        return flags | (remaining > 0) @ bits


@scalar_kernel
def _sum_subtrees(parents: np.ndarray, values: np.ndarray) -> None:
    """Add each row of the (node, column) `values` to those of its ancestors. A root's parent is −1."""
    for node in range(len(parents) - 1, -1, -1):
        for column in range(values.shape[1] if parents[node] >= 0 else 0):
            values[parents[node], column] += values[node, column]


def split_by_predictions(
    ranking: Ranking, max_class_count: int, source: GraphSource, monitor: RunMonitor
) -> Ranking:
    """Return single trees, which stand for all trees of `ranking` that predict the same as they do.

    It ends with the first group that has `max_class_count` different predictions, and is then shortened.
    """
    groups, is_large = ranking.groups, ranking.counts > MAX_LISTED_GROUP_SIZE
    assert isinstance(groups, MergedProfiles)
    classes = groups.find_classes(ranking.group_indices[is_large], max_class_count, source, monitor)
    sizes = np.where(is_large, 0, ranking.counts).astype(np.intp)
    sizes[is_large] = list(map(len, classes))
    entries = np.repeat(np.arange(len(sizes)), sizes)
    first_indices, tree_counts = concatenate_ranges(0 * sizes, sizes).astype(float), np.ones(len(entries))
    if classes:
        first_indices[is_large[entries]] = np.concatenate([records["first_index"] for records in classes])
        tree_counts[is_large[entries]] = np.concatenate([records["tree_count"] for records in classes])
    trees = replace(
        ranking.select_entries(entries),
        counts=np.ones(len(entries)),
        first_indices=first_indices,
        equivalent_counts=tree_counts,
    )
    if len(capped := np.flatnonzero(is_large & (sizes == max_class_count))):
        return replace(trees.select_entries(entries <= capped[0]), is_shortened=True)
    return trees


def select_prime_trees(
    ranking: Ranking,
    query: RankingQuery,
    source: GraphSource,
    monitor: RunMonitor,
    look_up_scores: ScoreLookup | None = None,
    *,
    checks_pruning: bool = True,
) -> Ranking:
    """Return the first `query.top` prime trees of a ranking whose entries are single trees.

    `look_up_scores` is needed where a pruned tree may lie outside the space, or has a whole-tree score.
    """
    leaf_counts, leaf_ends = ranking.leaf_counts.tolist(), np.cumsum(ranking.leaf_counts)
    tree_counts = ranking.counts if ranking.equivalent_counts is None else ranking.equivalent_counts
    primes: dict[int, int] = {}  # the hash of the predictions → entry
    equivalent_counts: Counter[tuple[int, float]] = Counter()
    start, stopped, is_shortened = 0, ranking.stopped, ranking.is_shortened
    try:
        while start < len(leaf_counts) and len(primes) < query.top:
            if start:
                monitor.spend(0, "prime trees", len(primes))
            max_stop = np.searchsorted(leaf_ends, leaf_ends[start] + MAX_BATCH_LEAVES)
            entries = np.arange(
                start, min(3 * start + 2 * query.top + MAX_LISTED_GROUP_SIZE, max_stop), dtype=np.intp
            )
            scores, trees = ranking.build_trees(entries)
            batch = _TreeBatch(ranking.groups.graph, trees, query.objective)
            is_prunable = (
                batch.find_prunable(scores, look_up_scores) if checks_pruning else np.zeros(len(trees), bool)
            )
            monitor.spent_steps += STEPS_PER_TREE_NODE * len(batch.nodes)
            for entry, key in enumerate(batch.hash_predictions(source).tolist(), start):
                equivalent_counts[key, leaf_counts[entry]] += tree_counts[entry]
                # A stopped ranking may lack the pruned form of its best tree.
                if not is_prunable[entry - start] or (entry == 0 and ranking.stopped):
                    primes.setdefault(key, entry)
            start += len(entries)
    except STOP_ERRORS as error:
        reason, is_shortened = get_stop_reason(error), True
        stopped = stopped or (None if reason == "work_budget" else reason)
    return replace(
        ranking.select_entries(np.array(list(primes.values()), np.intp)),
        equivalent_counts=np.array(
            [equivalent_counts[key, leaf_counts[entry]] for key, entry in primes.items()]
        ),
        stopped=stopped,
        is_shortened=is_shortened and len(primes) < query.top,
    ).truncate(query.top)
