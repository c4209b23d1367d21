"""Ranking by a ratio N / D of linear forms without a leaf penalty, by Dinkelbach's iteration.

A tree scores above v exactly if its additive loss v · D − N is negative. So the best trees by that loss
either raise the cutoff v, or prove that no other tree beats it.
"""

import math

from etree.ranking.additive_search import search_additive
from etree.ranking.base import RankingQuery
from etree.ranking.candidates import Candidates
from etree.ranking.graph_source import GraphSource, create_bounds
from etree.ranking.linear_bounds import LinearConstraint
from etree.ranking.objective import SCORE_TOLERANCE
from etree.utils.monitor import RunMonitor

FIRST_SCORE = 0.5  # any value serves until there is a cutoff


def suits_ratio_search(query: RankingQuery) -> bool:
    objective = query.objective
    if objective.leaf_penalty or objective.limits or objective.within or query.lists_kinds:
        return False
    ratio = objective.metrics.get_ratio(objective.rank_by, as_score=True)
    return ratio is not None and bool(ratio[1][-1] > 0 and (ratio[1] >= 0).all())  # D is never 0


def search_ratio(source: GraphSource, candidates: Candidates, monitor: RunMonitor, *, expands: bool) -> None:
    """Add the best trees to `candidates`. An expansion waits until the graph has no better ones."""
    objective, score, is_converged = candidates.objective, FIRST_SCORE, False
    ratio = objective.metrics.get_ratio(objective.rank_by, as_score=True)
    assert ratio
    while True:
        loss = LinearConstraint.from_form(objective, score * ratio[1] - ratio[0]).with_limit(math.inf)
        best_by_loss = Candidates(candidates.query, candidates.options)
        bounds = create_bounds(loss.create_loss(objective), objective)
        search_additive(source, best_by_loss, loss, bounds, monitor, expands=expands and is_converged)
        candidates.add_candidates(best_by_loss)
        is_final, cutoff = is_converged or not expands, candidates.cutoff.score
        is_converged = cutoff == -math.inf or abs(cutoff - score) <= SCORE_TOLERANCE
        if is_converged and is_final:
            return
        score = score if is_converged else cutoff
        monitor.spend(0)
