"""The result of a task: its search, with validation, conditions and summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from etree.results.hypotheses import Hypothesis, HypothesisPrefix
from etree.results.search_result import SearchResult
from etree.results.summaries.records import Overview, Summary
from etree.results.validation_schema import (
    ConditionsRecord,
    CrossValidation,
    HeldOutMetrics,
    HoldoutValidation,
)
from etree.utils.monitor import StopReason
lazy from etree.results.evaluation import DETAILED_TREES, CountEvaluator, Evaluator


@dataclass(frozen=True, eq=False, repr=False)
class TaskResult:
    search_result: SearchResult  # of all training rows; its `notices` and `stopped` cover the whole task
    validation: HoldoutValidation | CrossValidation | None = None
    conditions: ConditionsRecord | None = None
    parts: Sequence[SearchResult] = ()  # one for each of `conditions.pairs`, with the pair's tree
    evaluator: Evaluator | None = None  # of any tree, on the test rows
    test_counts: CountEvaluator | None = None  # what a result file keeps of the test rows
    cross_validation: CrossValidation | None = None  # the automatic one, where `validation` is None
    overview: Overview | None = None
    summary: Summary | None = None
    blended: HeldOutMetrics | None = None  # of a fuzzy first tree on the training rows
    detached_overview_trees: SearchResult | None = None

    @property
    def overview_trees(self) -> SearchResult | None:
        """The overview's trees as a search result: those of its roots, then those of its sizes."""
        entries = self.overview.roots + self.overview.sizes if self.overview else []
        if self.detached_overview_trees or not entries:
            return self.detached_overview_trees
        hypotheses = [replace(best.hypothesis, rank=rank) for rank, best in enumerate(entries, 1)]
        return replace(self.search_result, hypotheses=hypotheses)

    @property
    def summary_trees(self) -> SearchResult | None:
        """The trees of the summary's attributes and rules, ranked by the index of their entry."""
        entries: list[Any] = [*self.summary.attributes, *self.summary.rules] if self.summary else []
        hypotheses = [
            replace(entry.hypothesis, rank=rank) for rank, entry in enumerate(entries, 1) if entry.hypothesis
        ]
        return replace(self.search_result, hypotheses=hypotheses, dataset=None) if hypotheses else None

    @property
    def interrupted(self) -> bool:
        return self.search_result.stopped == "interrupt"

    def get_test_metrics(self, index: int) -> HeldOutMetrics | None:
        """Return the test metrics of the hypothesis at `index`, also beyond those that `validation` holds."""
        return self.list_test_metrics(index, index + 1)[0]

    def list_test_metrics(self, start: int, stop: int) -> list[HeldOutMetrics | None]:
        """Return the test metrics of the hypotheses from index `start` to `stop`."""
        if not isinstance(self.validation, HoldoutValidation):
            return [None] * (stop - start)
        recorded = self.validation.trees[start:stop]
        start += len(recorded)
        if self.evaluator is None or start == stop:
            return [*recorded, *[None] * (stop - start)]
        trees = [hypothesis.tree for hypothesis in self.search_result.hypotheses[start:stop]]
        return [*recorded, *self.evaluator.evaluate_trees(trees, DETAILED_TREES - start)]

    def replace_hypotheses(self, hypotheses: Sequence[Hypothesis]) -> TaskResult:
        """Return this result with another listing, and the test metrics of that listing."""
        result = replace(self, search_result=replace(self.search_result, hypotheses=hypotheses))
        if not isinstance(self.validation, HoldoutValidation):
            return result
        tree_metrics = self.evaluator.evaluate_listing(hypotheses) if self.evaluator else []
        return replace(result, validation=self.validation.model_copy(update={"trees": tree_metrics}))

    def truncate(self, tree_count: int, reason: StopReason) -> TaskResult:
        """Return this result with at most `tree_count` listed trees. `reason` names the limit."""
        hypotheses = self.search_result.hypotheses
        if len(hypotheses) <= tree_count:
            return self
        search_result = replace(self.search_result, hypotheses=HypothesisPrefix(hypotheses, tree_count))
        return replace(self, search_result=search_result).note_truncation(len(hypotheses), reason)

    def note_truncation(self, original_count: int, reason: StopReason) -> TaskResult:
        tree_count, validation = len(self.search_result.hypotheses), self.validation
        if tree_count == original_count:
            return self.add_notices(stopped=reason)
        if isinstance(validation, HoldoutValidation):
            validation = validation.model_copy(update={"trees": validation.trees[:tree_count]})
        cause = "Ctrl-C" if reason == "interrupt" else f"search.{reason}"
        result = replace(
            self, search_result=replace(self.search_result, complete=False), validation=validation
        )
        notice = f"Because of {cause}, only the first {tree_count:,} of {original_count:,} trees are listed."
        return result.add_notices(notice, stopped=reason)

    def add_notices(self, *notices: str, stopped: StopReason | None = None) -> TaskResult:
        search_result = self.search_result
        stopped = stopped if stopped == "interrupt" else search_result.stopped or stopped
        all_notices = tuple(dict.fromkeys(search_result.notices + notices))
        return replace(self, search_result=replace(search_result, notices=all_notices, stopped=stopped))
