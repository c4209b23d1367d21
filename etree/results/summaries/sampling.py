"""The set of good trees that the summaries describe, and uniform samples of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from etree.ranking.groups import Ranking
from etree.ranking.objective import Margin, Objective
from etree.ranking.profiles import MergedProfiles, Profiles
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.results.summaries.analysis import Analysis, open_analysis
from etree.results.summaries.records import Basis
from etree.results.summaries.selection import Selection, validate_tree_count
from etree.utils.monitor import STOP_ERRORS, ProgressCallback, SearchStopped, get_stop_reason

MARGINS = (0.02, 0.01, 0.005, 0.002, 0.0005, 0.0)  # the first is the default
TRIAL_BUDGET = 0.1  # of the budget for counting the good trees
DRAWS_PER_BATCH = 250

# The (margin, budget fraction) pairs that exceeded the budget. Repeating one would spend all of it again.
_failed_attempts: WeakKeyDictionary[Objective, set[tuple[float | None, float]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class GoodTrees:
    analysis: Analysis
    ranking: Ranking
    objective: Objective | None  # by which just these are sound; None if they are only the listed ones
    basis: Basis

    def draw_trees(self, tree_count: int, seed: int) -> list[Hypothesis]:
        """Return independent uniform draws; fewer than `tree_count` after a stop."""
        analysis, ranking, rng = self.analysis, self.ranking, np.random.default_rng(seed)
        hypotheses: list[Hypothesis] = []
        # Enumerated trees are built by enumerating again, so they are drawn in one batch.
        batch_size = DRAWS_PER_BATCH if isinstance(ranking.groups, Profiles | MergedProfiles) else tree_count
        try:
            while ranking.size and len(hypotheses) < tree_count:
                draws = ranking.draw_trees(min(batch_size, tree_count - len(hypotheses)), rng)
                hypotheses += analysis.create_hypotheses(ranking, *draws)
                analysis.monitor.check("samples", len(hypotheses))
        except STOP_ERRORS as error:
            analysis.record_stop(get_stop_reason(error))
        return hypotheses

    def select_representatives(self, tree_count: int, seed: int) -> list[Hypothesis]:
        """Return all the trees if there are at most `tree_count`, and else a sample."""
        if self.ranking.size <= tree_count:
            return self.analysis.build_first(tree_count, self.ranking)
        return self.draw_trees(tree_count, seed)


def sample_trees(
    result: SearchResult, tree_count: int, seed: int = 0, progress: ProgressCallback | None = None
) -> Selection:
    """Return `tree_count` good trees, drawn uniformly with replacement."""
    validate_tree_count(tree_count, "The size of a sample")
    with open_analysis(result, progress) as analysis:
        good_trees = find_good_trees(analysis)
        hypotheses, basis = good_trees.draw_trees(tree_count, seed), good_trees.basis
        is_complete = basis.complete and not basis.narrowed and len(hypotheses) in (0, tree_count)
        return Selection(
            hypotheses, f"a uniform sample of {basis.description}", is_complete, analysis.stopped
        )


def find_good_trees(analysis: Analysis, budget_fraction: float = 1.0) -> GoodTrees:
    """Return the sound trees, within a default margin if the task sets no limit, or as many as fit.

    A default margin above 0 gets `budget_fraction` of the budget. The task's own limits get all of it.
    """
    # Under a probability score, trials have already chosen a cheap margin.
    margin_budget = 1.0 if analysis.objective.ranks_probabilities else budget_fraction
    for attempt, margin in enumerate(_iterate_margins(analysis) if analysis.ranking.size else ()):
        try:
            objective, ranking = _rank_within_margin(analysis, margin, margin_budget if margin else 1.0)
        except STOP_ERRORS as error:
            analysis.record_stop(reason := get_stop_reason(error))
            if reason in ("interrupt", "time_limit"):
                break
            continue
        description = (
            "all sound trees" if margin is None else f"the sound trees within {margin:g} of the best score"
        )
        basis = Basis(
            trees=ranking.size,
            margin=margin,
            narrowed=attempt > 0 or margin not in (None, MARGINS[0]),
            complete=analysis.is_complete,
            description=description + ("" if analysis.is_complete else ", as far as they were found"),
        )
        return GoodTrees(analysis, ranking, objective, basis)
    tree_count = analysis.ranking.size
    basis = Basis(
        trees=tree_count,
        margin=None,
        narrowed=tree_count > 0,
        complete=analysis.is_complete and not tree_count,
        description="the listed trees alone",
    )
    return GoodTrees(analysis, analysis.ranking, None, basis)


def _rank_within_margin(
    analysis: Analysis, margin: float | None, budget_fraction: float
) -> tuple[Objective, Ranking]:
    """Return the objective with `margin`, unchanged for None, and all its trees. Raises SearchStopped."""
    objective = analysis.objective if margin is None else replace(analysis.objective, within=Margin(margin))
    failed_attempts = _failed_attempts.setdefault(analysis.objective, set())
    if (margin, budget_fraction) in failed_attempts:
        raise SearchStopped("work_budget")
    try:
        return objective, analysis.rank_all(objective, budget_fraction)
    except SearchStopped as stop:
        if stop.reason == "work_budget":
            failed_attempts.add((margin, budget_fraction))
        raise


def _find_affordable_margin(analysis: Analysis, widest: float) -> float:
    """Return the widest margin below `widest` whose trees can be counted within TRIAL_BUDGET.

    Few trees have equal probability scores, so the work grows exponentially with the margin. An attempt that
    fails costs its whole budget, so the narrow margins are tried first.
    """
    affordable = 0.0
    for margin in sorted(margin for margin in MARGINS if 0 < margin < widest):
        try:
            _rank_within_margin(analysis, margin, TRIAL_BUDGET)
        except STOP_ERRORS as error:
            analysis.record_stop(get_stop_reason(error))
            break
        affordable = margin
    return affordable


def _iterate_margins(analysis: Analysis) -> Iterator[float | None]:
    objective, best_score = analysis.objective, analysis.best_score
    if objective.limits or objective.within or best_score == -math.inf:
        yield None
    if best_score > -math.inf:
        widest = best_score - objective.get_min_score(best_score) if objective.within else math.inf
        limit = _find_affordable_margin(analysis, widest) if objective.ranks_probabilities else widest
        yield from (margin for margin in MARGINS if margin < widest and margin <= limit)
