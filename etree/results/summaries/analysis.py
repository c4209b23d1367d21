"""Further queries to the ranker of a finished search, within what remains of the task's limits."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from etree.errors import ETreeError
from etree.ranking.base import RankingQuery
from etree.ranking.convolution import MAX_COUNT
from etree.ranking.dp_ranker import DPRanker
from etree.ranking.groups import Ranking
from etree.ranking.linear_bounds import create_additive_loss
from etree.ranking.objective import Objective
from etree.ranking.structure import get_structure_key
from etree.results.hypotheses import Hypothesis, compute_quantifiers
from etree.results.search_result import SearchResult
from etree.results.summaries.selection import sort_hypotheses
from etree.trees.tree import Tree
from etree.utils.monitor import GRACE_SECONDS, ProgressCallback, RunMonitor, SearchStopped, StopReason

STEPS_PER_EXPANSION = 5000
STEPS_PER_NODE = 20  # for a query that bounds the whole graph anew
FALLBACK_TREE_COUNT = 100  # trees of the ranking, which stand in for what a stopped query has missed


class Answer(NamedTuple):
    hypotheses: list[Hypothesis]
    is_complete: bool


class Analysis:
    """Methods raise SearchStopped only where documented. The others return the best that they found."""

    def __init__(self, result: SearchResult, monitor: RunMonitor, max_steps: float) -> None:
        assert result.ranker and result.query
        self._query = result.query.unfiltered if result.query.distinct else result.query
        self._ranker, self._result, self.objective = result.ranker, result, result.query.objective
        self.monitor, self._max_steps, self.ranking = monitor, max_steps, result.ranker.rank(self._query)
        self.best_score = self.ranking.get_score(0)
        self.stopped: StopReason | None = self.ranking.stopped
        self.is_complete = self.stopped is None  # the ranking, on which all else builds
        self.ranking = self.ranking.truncate(self._query.top)
        self._uses_profiles = isinstance(self._ranker, DPRanker)
        self._is_additive = self._uses_profiles and create_additive_loss(self.objective) is not None
        self._bounding_steps = self._rank_all_steps = 0

    def record_stop(self, reason: StopReason | None) -> bool:
        """Record why some work ended early, and return whether its answer is complete."""
        if reason and self.stopped in (None, "work_budget"):
            self.stopped = reason
        return self.is_complete and reason is None

    def create_hypotheses(
        self, ranking: Ranking, scores: np.ndarray, trees: list[np.ndarray]
    ) -> list[Hypothesis]:
        measure = partial(compute_quantifiers, self._result.task.quality)
        return [
            Hypothesis(0, score, self.objective.create_tree(ranking.groups.graph, tree_nodes), measure)
            for score, tree_nodes in zip(scores.tolist(), trees, strict=True)
        ]

    def hash_predictions(self, tree: Tree) -> int:
        """Return a hash of the class that a tree of the ranker's graph predicts for each training row."""
        multipliers = np.random.PCG64(1).random_raw(len(tree.classes)).view(np.int64) | 1
        row_hashes = self._ranker.source.hash_rows(tree.graph_nodes[tree.is_leaf])
        return int(row_hashes @ multipliers[tree.predicted[tree.is_leaf]])

    def build_first(self, tree_count: float, ranking: Ranking | None = None) -> list[Hypothesis]:
        """Return the first trees of `ranking`, or of the search's own."""
        ranking = ranking or self.ranking
        ranks = np.arange(int(min(ranking.size, tree_count)))
        return self.create_hypotheses(ranking, *ranking.build_trees(ranks)) if len(ranks) else []

    def rank_top(self, tree_count: int) -> Answer:
        if tree_count <= self._query.top:
            return Answer(self.build_first(tree_count), self.is_complete)
        answer = self._rank(self.objective, tree_count, self._max_steps)
        return (
            answer if answer.is_complete else Answer(self.build_first(tree_count) + answer.hypotheses, False)
        )

    def rank_best(self, **constraints: Any) -> Answer:
        """Return the best tree. `constraints` replace fields of the objective."""
        if not constraints:
            return self.rank_top(1)
        return self._rank(replace(self.objective, **constraints), 1, self._max_steps)

    def rank_by_root(self) -> Answer:
        """Return the best tree for each root attribute."""
        graph, attributes = self._ranker.graph, self.objective.attributes
        roots = dict.fromkeys(
            graph.splits["attribute"][graph.get_split_indices(np.zeros(1, np.intp))].tolist()
        )
        hypotheses, is_complete = self.build_first(FALLBACK_TREE_COUNT), self.is_complete
        known_names = set(map(_get_root, hypotheses))
        missing_roots = [
            root
            for root in roots
            if attributes[root].name not in known_names and self.objective.root in (None, root)
        ]
        for root in missing_roots:
            answer = self._rank(replace(self.objective, root=root), 1, self._max_steps / len(missing_roots))
            hypotheses, is_complete = hypotheses + answer.hypotheses, is_complete and answer.is_complete
        return Answer(_select_best_by_key(hypotheses, _get_root), is_complete)

    def rank_by_size(self, max_leaves: int, **constraints: Any) -> Answer:
        """Return the best tree for each number of leaves. `constraints` replace fields of the objective."""
        objective = replace(self.objective, max_leaves=max_leaves, **constraints)
        answer = self._rank(
            objective, max_leaves, self._max_steps / (1 if self._is_additive else 4), "leaves"
        )
        listed = [] if constraints else self.build_first(FALLBACK_TREE_COUNT)  # they win ties
        hypotheses = [
            hypothesis for hypothesis in listed + answer.hypotheses if hypothesis.leaves <= max_leaves
        ]
        return answer._replace(
            hypotheses=_select_best_by_key(hypotheses, lambda hypothesis: hypothesis.leaves)
        )

    def rank_by_attributes(self, set_count: int) -> Answer:
        """Return the best tree for each of the best sets of attributes."""
        answer = self._rank(self.objective, set_count, self._max_steps, "attributes")
        hypotheses = _select_best_by_key(
            self.build_first(FALLBACK_TREE_COUNT) + answer.hypotheses,
            lambda hypothesis: frozenset(hypothesis.attributes),
        )
        return answer._replace(hypotheses=hypotheses[:set_count])

    def rank_by_structure(self, structure_count: int) -> Answer:
        """Return the best tree for each of the best structures."""
        answer = self._rank(self.objective, structure_count, self._max_steps, "structure")
        hypotheses = _select_best_by_key(
            self.build_first(FALLBACK_TREE_COUNT) + answer.hypotheses,
            lambda hypothesis: get_structure_key(hypothesis.tree.graph, hypothesis.tree.node_records),
        )
        return answer._replace(hypotheses=hypotheses[:structure_count])

    def rank_without(self, attributes: list[int]) -> list[Answer]:
        """Return, for each of `attributes`, the best tree that does not use it, ignoring `within`."""
        objective, max_steps = replace(self.objective, within=None), self._max_steps / max(len(attributes), 1)
        return [
            self._rank(replace(objective, forbidden=(*objective.forbidden, attribute)), 1, max_steps)
            for attribute in attributes
        ]

    def rank_all(self, objective: Objective, budget_fraction: float = 1.0) -> Ranking:
        """Return every tree that is sound by `objective`. Raises SearchStopped."""
        spent_steps = self.monitor.spent_steps
        ranking = self._rank_all(objective, budget_fraction * self._max_steps / 4)
        self._rank_all_steps = self.monitor.spent_steps - spent_steps
        if ranking.size >= MAX_COUNT:  # counts saturate there, which would distort every share
            raise SearchStopped("work_budget")
        return ranking

    def estimate_use_counting(self, ranking: Ranking) -> float:
        """Return the fraction of the budget that `count_attribute_uses` is expected to take."""
        attribute_count = len(
            np.unique(ranking.groups.graph.splits["attribute"][ranking.groups.list_splits()])
        )
        return self._rank_all_steps * attribute_count / 2 / self._max_steps

    def count_attribute_uses(self, objective: Objective, ranking: Ranking) -> np.ndarray:
        """Return the (2, attribute) number of trees that use each attribute anywhere, and at the root.

        `ranking` is the last result of `rank_all`, for `objective`. Raises SearchStopped.
        """
        splits, end_steps = ranking.groups.graph.splits, self.monitor.spent_steps + self._max_steps
        splits = splits[ranking.groups.list_splits()]
        used, counts = np.unique(splits["attribute"]).tolist(), np.zeros((2, len(objective.attributes)))
        if self.estimate_use_counting(ranking) > 1:
            raise SearchStopped("work_budget")

        def count_trees(**constraints: Any) -> float:
            return self._rank_all(
                replace(objective, **constraints), end_steps - self.monitor.spent_steps
            ).size

        for attribute in used:
            self.monitor.spent_steps += self._get_bounding_steps()
            if self.monitor.spent_steps > end_steps:
                raise SearchStopped("work_budget")
            counts[0, attribute] = ranking.size - count_trees(forbidden=(*objective.forbidden, attribute))
        for attribute in np.unique(splits["attribute"][splits["node"] == 0]).tolist():
            counts[1, attribute] = count_trees(root=attribute) if objective.root in (None, attribute) else 0
        return np.maximum(counts, counts[1])

    def _rank_all(self, objective: Objective, max_steps: float) -> Ranking:
        self.monitor.check("trees", 0)
        query = replace(self._query, objective=objective, work_budget=max_steps, best_score=self.best_score)
        return self._ranker.rank_all(query)

    def _rank(
        self,
        objective: Objective,
        top: int,
        max_steps: float,
        distinct: Literal["attributes", "leaves", "structure"] | None = None,
    ) -> Answer:
        if not self._is_additive or objective.forbidden:
            self._bounding_steps += self._get_bounding_steps()
        if reason := self.monitor.stop_reason or (
            "work_budget" if self._bounding_steps > self._max_steps else None
        ):
            return Answer([], self.record_stop(reason))
        ranking = self._ranker.rank(RankingQuery(objective, top, max_steps, distinct, self.best_score))
        return Answer(self.build_first(top, ranking), self.record_stop(ranking.stopped))

    def _get_bounding_steps(self) -> int:
        return STEPS_PER_NODE * len(self._ranker.graph.nodes) if self._uses_profiles else 0


@contextmanager
def open_analysis(
    result: SearchResult, progress: ProgressCallback | None, budget_fraction: float = 1.0
) -> Iterator[Analysis]:
    """Yield an Analysis with `budget_fraction` of the work budget. Ctrl-C stops it, and does not raise."""
    ranker, settings = result.ranker, result.task.search
    if settings.prune:
        raise ETreeError(
            "A pruned result holds only its listed trees, because search.prune changes each tree after the "
            "ranking. Remove search.prune to select among all sound trees."
        )
    if ranker is None:
        raise ETreeError(
            "This result holds only its listed trees, and the request needs all of them. "
            "Mine the task again, in this process."
        )
    max_steps, grower = settings.work_budget * budget_fraction, ranker.grower
    seconds = (
        None if settings.time_limit is None else max(settings.time_limit - result.seconds, GRACE_SECONDS)
    )
    node_limit = math.inf
    if grower:
        extra_count = result.nodes + grower.solved_count + max_steps / STEPS_PER_EXPANSION
        is_halted = result.stopped not in (None, "work_budget")
        node_limit = grower.expanded_count + grower.solved_count + (-1 if is_halted else extra_count)
    search_monitor = ranker.monitor
    ranker.monitor = RunMonitor(None, search_monitor.memory_limit, progress).create_child(
        GRACE_SECONDS if result.stopped == "interrupt" else seconds, node_limit=node_limit, grace_renews=False
    )
    try:
        with ranker.monitor.defer_interrupts(), grower or nullcontext():
            ranker.monitor.reserve_memory(
                "graph", min(sum(array.nbytes for array in ranker.graph), search_monitor.memory_limit)
            )
            yield Analysis(result, ranker.monitor, max_steps)
    finally:
        ranker.monitor = search_monitor


def _get_root(hypothesis: Hypothesis) -> str:
    return hypothesis.attributes[0]


def _select_best_by_key(
    hypotheses: Iterable[Hypothesis], get_key: Callable[[Hypothesis], Hashable]
) -> list[Hypothesis]:
    best: dict[Hashable, Hypothesis] = {}
    for hypothesis in sort_hypotheses(hypotheses):
        best.setdefault(get_key(hypothesis), hypothesis)
    return list(best.values())
