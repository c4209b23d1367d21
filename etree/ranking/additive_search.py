"""Ranking by a loss that adds up over leaves. Each subtree needs only its own best few trees."""

import math
from dataclasses import replace

from etree.ranking.candidates import Candidates, get_keep_count
from etree.ranking.graph_source import GraphSource, Subgraph
from etree.ranking.linear_bounds import LinearConstraint, create_limit_constraints
from etree.ranking.profiles import Profiles
from etree.search.bounds import Bounds
from etree.utils.monitor import RunMonitor

FIRST_SLACK = 3e-4
SLACK_GROWTH = 3
SMALL_EDGE_COUNT = 300  # ranking such a graph at once is quicker than narrowing it down first


def convert_score(loss: LinearConstraint, score: float) -> float:
    """Return the value of the score's `loss` for a tree with this `score`."""
    return loss.limit - score / loss.scale


def search_additive(
    source: GraphSource,
    candidates: Candidates,
    loss: LinearConstraint,
    bounds: Bounds,
    monitor: RunMonitor,
    *,
    expands: bool,
    is_fallback: bool = False,
) -> None:
    """Widen a slack above the least `loss` until it holds enough sound trees, and add them to `candidates`.

    A fallback's `loss` need not be the score's. Its first pass ignores `monitor`, so as to find a tree.
    """
    query, objective, graph = candidates.query, candidates.objective, source.graph
    limits, is_exact = create_limit_constraints(objective), loss.limit < math.inf
    # A limit may admit a larger tree and not a smaller one with a better score.
    size_matters = bool(objective.max_leaves or (objective.limits and objective.leaf_penalty))
    options = replace(
        candidates.options,
        keep_count=get_keep_count(query),
        per_leaf_count=candidates.options.per_leaf_count or size_matters,
    )
    is_small = len(graph.edges) < SMALL_EDGE_COUNT or (
        graph.nodes["split_count"][0] == 1 and len(graph.splits) * 2 < len(graph.nodes)
    )
    has_kinds = query.lists_kinds
    slack = (
        math.inf if query.distinct == "leaves" or (is_small and not has_kinds and source.is_complete) else 0.0
    )
    ceiling = math.inf
    if is_exact and not loss.leaf_coefficient:
        ceiling = min((limit.limit for limit in limits if not limit.leaf_coefficient), default=ceiling)
    while True:
        if is_exact:
            ceiling = min(ceiling, convert_score(loss, candidates.min_score))
        if expands and slack == ceiling == math.inf:
            source.expand_all_nodes()
        elif expands:
            is_unconstrained = not (
                has_kinds or objective.limits or objective.max_leaves or objective.required
            )
            source.expand_within_bound(
                bounds, slack, ceiling, query.top if is_unconstrained else None, options.requires_gain
            )
        loss_limit = min(bounds.update(source.graph).best_loss + slack, ceiling)
        subgraph = Subgraph.from_bounds(source.graph, bounds, loss_limit)
        pass_monitor = RunMonitor(memory_limit=2**62) if is_fallback and not candidates.ranking else monitor
        constraints = [loss.with_limit(loss_limit), *limits]
        candidates.add_profiles(Profiles(subgraph, objective, constraints, options, pass_monitor))
        ranking = candidates.ranking
        assert ranking
        if is_exact and loss_limit >= convert_score(loss, candidates.cutoff.score) - 1e-13:
            return
        if loss_limit >= ceiling or (not is_exact and ranking.size >= query.top):
            return
        slack = math.inf if slack > 1 else max(SLACK_GROWTH * slack, FIRST_SLACK)
        monitor.spend(0)
