"""The ranker for trees that must be enumerated: under `level` or `siblings`, or with a whole-tree score."""

import math
from dataclasses import replace

import numpy as np

from etree.ranking.base import Ranker, RankingQuery, TreeCounts
from etree.ranking.enumeration import RankerParameters, TreeBatch, enumerate_trees
from etree.ranking.graph_source import GraphSource
from etree.ranking.groups import Ranking
from etree.ranking.linear_bounds import bound_score
from etree.ranking.objective import Objective, TreeStatistics, compute_tree_score
from etree.ranking.prime import select_prime_trees
from etree.ranking.structure import select_distinct_structures
from etree.ranking.tree_counts import MAX_EXACT_FLOAT
from etree.ranking.tree_summaries import TREE_SUMMARY_DTYPE, create_path_stack, summarize_trees
from etree.search.bounds import Bounds
from etree.trees.graph import TREE_NODE_DTYPE, Graph
from etree.utils.monitor import STOP_ERRORS, RunMonitor, StopReason, get_stop_reason

STEPS_PER_TREE = 40  # for keeping and sorting its statistics
STEPS_PER_TREE_SCORE = 1000
ARRAY_COPY_COUNT = 4  # of each tree's record, while they are joined and sorted
MAX_EXACT_ORDER_COUNT = MAX_EXACT_FLOAT / 1024


class EnumeratedTrees:
    """TreeGroups with one group for each distinct hypothesis."""

    def __init__(
        self, graph: Graph, parameters: RankerParameters, objective: Objective, monitor: RunMonitor
    ) -> None:
        self.graph, self._parameters, self.objective = graph, parameters, objective
        self.stopped: StopReason | None = None
        self._leaf_statistics = np.ascontiguousarray(objective.compute_leaf_statistics(graph))
        is_used = np.bincount(graph.splits["attribute"], minlength=len(objective.attributes)) > 0
        self._attribute_bits = np.where(is_used, np.cumsum(is_used), 0)  # bit 0 is never set
        parts = [
            self._summarize_batch(
                TreeBatch(np.empty(0, TREE_NODE_DTYPE), np.empty(0, np.int64), np.empty(0), 0, True)
            )
        ]
        tree_count, tree_steps = 0, STEPS_PER_TREE + STEPS_PER_TREE_SCORE * len(objective.tree_scores)
        try:
            for batch in enumerate_trees(graph, parameters, objective):
                parts.append(self._summarize_batch(batch))
                tree_count += len(batch.ends)
                if not batch.is_last:
                    monitor.spend(batch.work + tree_steps * len(batch.ends), "trees", tree_count)
                    monitor.check_memory(
                        ARRAY_COPY_COUNT * tree_count * sum(array.strides[0] for array in parts[-1])
                    )
        except STOP_ERRORS as error:
            self.stopped = get_stop_reason(error)
        statistics, masks, summaries, scores, self.order_counts = map(
            np.concatenate, zip(*parts, strict=True)
        )
        self._indices = distinct_indices = (
            _find_first_occurrences(summaries) if objective.collapses_idle else np.arange(tree_count)
        )
        self.attribute_masks, self.summaries, self.counts = (
            masks[distinct_indices],
            summaries[distinct_indices],
            np.ones(len(distinct_indices)),
        )
        tree_scores = dict(zip(objective.tree_scores, scores[distinct_indices].T, strict=True))
        self.statistics = TreeStatistics(
            statistics[distinct_indices],
            self.summaries["leaf_count"],
            self.summaries["flag_bits"],
            tree_scores,
        )

    def build_trees(
        self, group_indices: np.ndarray, tree_indices: np.ndarray, seed: int | None = None
    ) -> list[np.ndarray]:
        """Enumerates again, which costs little where most trees are skipped."""
        distinct, order = np.unique(group_indices, return_inverse=True)
        batches = enumerate_trees(self.graph, self._parameters, self.objective, self._indices[distinct])
        trees = [tree_nodes for batch in batches for tree_nodes in batch.copy_trees()]
        return [trees[index] for index in order.tolist()]

    def list_splits(self) -> np.ndarray:
        return np.arange(len(self.graph.splits))

    def match_attributes(self, group_indices: np.ndarray, objective: Objective) -> np.ndarray:
        """Return a mask of the groups that meet `required`, `forbidden` and `root`."""
        matches = np.ones(len(group_indices), bool)
        for attributes, expected in ((objective.required, 1), (objective.forbidden, 0)):
            for bit in self._attribute_bits[list(attributes)]:
                matches &= self.attribute_masks[group_indices, bit >> 3] >> (bit & 7) & 1 == expected
        return (
            matches
            if objective.root is None
            else matches & (self.summaries["root"][group_indices] == objective.root)
        )

    def _summarize_batch(self, batch: TreeBatch) -> tuple[np.ndarray, ...]:
        objective, tree_count = self.objective, len(batch.ends)
        statistics, summaries = (
            np.zeros((tree_count, self._leaf_statistics.shape[2])),
            np.zeros(tree_count, TREE_SUMMARY_DTYPE),
        )
        masks = np.zeros((tree_count, self._attribute_bits.max(initial=0) // 8 + 1), np.uint8)
        if tree_count:
            inputs = (
                batch.tree_nodes,
                batch.ends,
                self._leaf_statistics,
                self._attribute_bits,
                objective.full_depth,
            )
            summarize_trees(self.graph, *inputs, create_path_stack(), statistics, masks, summaries)
        scores = np.full((tree_count, len(objective.tree_scores)), math.nan)
        for row, tree_nodes in enumerate(batch.copy_trees() if objective.tree_scores else ()):
            if len(tree_nodes) > 1:
                tree = objective.create_tree(self.graph, tree_nodes)
                scores[row] = [compute_tree_score(name, tree) for name in objective.tree_scores]
        return statistics, masks, summaries, scores, batch.order_counts


def _find_first_occurrences(summaries: np.ndarray) -> np.ndarray:
    order = np.argsort(summaries["key"], kind="stable")
    is_new = np.ones(len(order), bool)
    is_new[1:] = (np.diff(summaries["key"][order]) != 0) | (np.diff(summaries["check"][order]) != 0)
    return np.sort(order[is_new])


class EnumerationRanker(Ranker):
    """Keeps its enumeration and its order, so that further queries by the same score only filter them."""

    def __init__(self, source: GraphSource, parameters: RankerParameters, monitor: RunMonitor) -> None:
        super().__init__(source, parameters, monitor)
        self._trees: EnumeratedTrees | None = None
        self._order: tuple[object, Ranking] | None = None

    def _rank(self, query: RankingQuery) -> Ranking:
        trees, ranking = self._rank_sound_trees(query)
        if query.distinct == "leaves":
            return ranking.select_first_trees(trees.summaries["leaf_count"])
        if query.distinct == "structure":
            return select_distinct_structures(
                ranking, query.top, self.monitor.create_child(max_steps=query.work_budget)
            )
        if query.distinct == "attributes":
            masks = trees.attribute_masks
            return ranking.select_first_trees(masks.view(f"V{masks.shape[1]}")[:, 0])
        if query.distinct != "prime" or min(query.top, ranking.size) <= 1 or not self.source.can_hash_rows:
            return ranking
        keys = trees.summaries["key"][ranking.group_indices]
        order = np.argsort(keys)

        def look_up_scores(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            entries = order[np.searchsorted(keys, hashes, sorter=order).clip(max=len(keys) - 1)]
            return ranking.scores[entries], keys[entries] == hashes

        monitor = self.monitor.create_child(max_steps=query.work_budget)
        return select_prime_trees(ranking, query, self.source, monitor, look_up_scores)

    def count(self, query: RankingQuery, include_trees: bool) -> TreeCounts:
        trees, sound = self._rank_sound_trees(query)
        # Short of the end, `within` would refer to a score that may not be the best.
        counts = TreeCounts(
            sound=None if trees.stopped and query.objective.within else int(sound.size), stopped=trees.stopped
        )
        if include_trees:
            order_counts = trees.order_counts
            counts.trees = int(np.count_nonzero(order_counts))
            counts.verifications = (
                sum(order_counts.clip(max=MAX_EXACT_ORDER_COUNT).astype(np.int64).tolist()) + 1
            )
            if order_counts.max(initial=0) >= MAX_EXACT_ORDER_COUNT:
                counts.stopped = counts.stopped or "work_budget"
        return counts

    def rank_all(self, query: RankingQuery) -> Ranking:
        return self._rank_sound_trees(query)[1]

    def _rank_sound_trees(self, query: RankingQuery) -> tuple[EnumeratedTrees, Ranking]:
        objective, trees = query.objective, self._enumerate_trees(query)
        key = trees, objective.rank_by, objective.leaf_penalty, objective.limits
        if self._order is None or self._order[0] != key:
            self._order = (
                key,
                Ranking.from_groups(trees, replace(objective, within=None, required=(), max_leaves=None)),
            )
        ranking = self._order[1]
        if objective.required or objective.forbidden or objective.root is not None:
            ranking = ranking.select_entries(trees.match_attributes(ranking.group_indices, objective))
        if objective.max_leaves:
            ranking = ranking.select_entries(ranking.leaf_counts <= objective.max_leaves)
        ranking = ranking.apply_margin(objective, query.best_score)
        if not trees.stopped:
            return trees, ranking
        # Every enumerated tree is also a tree under `branching: node`.
        bound = bound_score(
            objective, lambda loss: Bounds(loss.create_loss(objective)).update(self.graph).lower_bound
        )
        return trees, replace(ranking, stopped=trees.stopped, score_bound=bound if bound < math.inf else None)

    def _enumerate_trees(self, query: RankingQuery) -> EnumeratedTrees:
        def get_key(objective: Objective) -> tuple[object, ...]:
            return objective.metrics, objective.tree_scores, objective.collapses_idle, objective.full_depth

        if self._trees and get_key(self._trees.objective) == get_key(query.objective):
            return self._trees
        stopped = None
        try:
            self.source.grow_greedy_tree()
            self.source.expand_all_nodes()
        except STOP_ERRORS as error:
            stopped = get_stop_reason(error)
            self.monitor.start_grace_period()
        monitor = self.monitor.create_child(max_steps=query.work_budget)
        self._trees = EnumeratedTrees(self.graph, self.parameters, query.objective, monitor)
        self._trees.stopped = stopped or self._trees.stopped
        return self._trees
