"""The best sound tree under each size limit, alone and with or without one attribute."""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from etree.ranking.linear_bounds import create_additive_loss
from etree.ranking.objective import SCORE_TOLERANCE
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.results.summaries.analysis import Analysis, open_analysis

BUDGET_FRACTION = 0.25  # Of search.work_budget, for one query.
MIN_CPU_SECONDS = 2.0  # All queries together get this, or the search's time if that is longer.
MAX_TOTAL_NODES = 50_000
MAX_BATCHED_LEAVES = 8  # Under a non-additive score, one query for all sizes is fast only up to here.

# The leaf limits k with low < k < high are not answered. An infinite `high` includes "no limit".
type Gap = tuple[int, float]


@dataclass
class FilterTrees:
    """`hypotheses` has the best sound tree of each filter for every leaf limit outside that filter's gap."""

    hypotheses: list[Hypothesis] = field(default_factory=list)
    size_gap: Gap = (1, np.inf)
    gaps_with: dict[str, Gap] = field(default_factory=dict)  # By required attribute.
    gaps_without: dict[str, Gap] = field(default_factory=dict)  # By forbidden attribute.


def find_filter_trees(result: SearchResult) -> FilterTrees:
    """Query the ranker of `result` until all filters are answered or the time is spent."""
    if result.ranker is None or not result.hypotheses or result.task.search.prune:
        return FilterTrees()
    deadline = time.process_time() + max(MIN_CPU_SECONDS, result.seconds)
    with open_analysis(result, None, BUDGET_FRACTION) as analysis:
        objective, base_front = analysis.objective, _ParetoFront(analysis)
        _advance_fronts([base_front], deadline)
        base_trees = base_front.get_hypotheses()
        use_counts = np.zeros(len(objective.attributes), int)
        for hypothesis in base_trees:
            use_counts[hypothesis.tree.attribute_indices] += 1
        fronts_with, fronts_without = {}, {}
        # A constraint that every tree of the unconstrained front meets leaves that front unchanged.
        for index in np.argsort(-use_counts, kind="stable").tolist():
            name = objective.attributes[index].name
            fronts_with[name] = fronts_without[name] = base_front
            if use_counts[index] > 0:
                fronts_without[name] = _ParetoFront(analysis, forbidden=(*objective.forbidden, index))
            if use_counts[index] < len(base_trees):
                fronts_with[name] = _ParetoFront(analysis, required=(*objective.required, index))
                if result.ranker.source.is_complete and index not in result.ranker.graph.splits["attribute"]:
                    fronts_with[name].mark_empty()  # A query would prove that only by exhausting its bounds.
        fronts = list(dict.fromkeys([base_front, *fronts_without.values(), *fronts_with.values()]))
        _advance_fronts(fronts, deadline)
    if analysis.stopped == "interrupt" and result.stopped != "interrupt":
        raise KeyboardInterrupt
    hypotheses = (hypothesis for front in fronts for hypothesis in front.get_hypotheses())
    return FilterTrees(
        list({hypothesis.tree.node_records.tobytes(): hypothesis for hypothesis in hypotheses}.values()),
        base_front.gap,
        {name: front.gap for name, front in fronts_with.items()},
        {name: front.gap for name, front in fronts_without.items()},
    )


class _ParetoFront:
    """The trees that score higher than every smaller tree. `constraints` replace fields of the objective."""

    def __init__(self, analysis: Analysis, **constraints: Any) -> None:
        self.gap: Gap = (1, np.inf)
        self.is_finished = False
        self._analysis, self._constraints = analysis, constraints
        self._hypotheses: list[Hypothesis] = []
        self._query_count = 0

    def mark_empty(self) -> None:
        self.gap, self.is_finished = (1, 0), True

    def run_query(self) -> int:
        """Narrow the gap with one query, and return the number of nodes in its trees."""
        analysis, (low, high) = self._analysis, self.gap
        self._query_count += 1
        if self._query_count == 2:
            is_additive = create_additive_loss(analysis.objective) is not None
            max_leaves = int(high - 1 if is_additive else min(high - 1, MAX_BATCHED_LEAVES))
            answer = analysis.rank_by_size(max_leaves, **self._constraints)
            low = max_leaves if answer.is_complete else low
        else:
            size_limit = {"max_leaves": int(high - 1)} if high < np.inf else {}
            answer = analysis.rank_best(**self._constraints, **size_limit)
            self.is_finished = not answer.is_complete
            if answer.is_complete:
                high = answer.hypotheses[0].leaves if answer.hypotheses else 0
        self.gap = low, high
        self.is_finished |= high <= low + 1
        self._hypotheses += answer.hypotheses
        return sum(len(hypothesis.tree.node_records) for hypothesis in answer.hypotheses)

    def get_hypotheses(self) -> list[Hypothesis]:
        front: list[Hypothesis] = []
        for hypothesis in sorted(self._hypotheses, key=lambda hypothesis: hypothesis.leaves):
            if not front or not hypothesis.score <= front[-1].score + SCORE_TOLERANCE:
                front.append(hypothesis)
        return front


def _advance_fronts(fronts: list[_ParetoFront], deadline: float) -> None:
    """Run one query for each of `fronts` in turn, so that all get their best tree first."""
    queue, node_count = deque(front for front in fronts if not front.is_finished), 0
    while queue and node_count < MAX_TOTAL_NODES and time.process_time() < deadline:
        front = queue.popleft()
        node_count += front.run_query()
        if not front.is_finished:
            queue.append(front)
