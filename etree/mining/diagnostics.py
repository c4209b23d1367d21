"""Explains why a search lists no tree: which constraint binds, and what can be reached."""

from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, NamedTuple

import numpy as np

import quantifiers
from etree import plugins
from etree.ranking.base import Ranker, RankingQuery
from etree.ranking.objective import Objective
from etree.results.hypotheses import Hypothesis, RankedHypotheses
from etree.task import Task
from etree.trees.graph import Graph
from etree.trees.metrics import Metrics

SEARCH_WIDER = "search wider with search.max_depth or search.n_best"
SIGNIFICANT_DIGITS = 4

# Task key → the Objective field that it sets, and that field's value without the constraint.
_SEARCH_CONSTRAINTS: dict[str, tuple[str, Any]] = {
    "max_leaves": ("max_leaves", None),
    "require": ("required", ()),
    "full_depth_only": ("full_depth", -1),
}
_NO_CONSTRAINTS: dict[str, Any] = {"limits": {}, **dict(_SEARCH_CONSTRAINTS.values())}


class _BestTree(NamedTuple):
    hypothesis: Hypothesis
    is_proven: bool


def diagnose_empty_result(task: Task, ranker: Ranker, query: RankingQuery) -> str:
    objective = query.objective
    if not ranker.graph.nodes["split_count"][0]:
        return _diagnose_unsplit_root(task, ranker.graph, objective)
    if diagnosis := _diagnose_excluded_roots(ranker.graph, objective):
        return diagnosis
    if stopped := ranker.rank(query).stopped:
        return f"No sound tree was found before the {stopped.replace('_', ' ')}."
    relaxation = _Relaxation(task, ranker, query)
    search_keys = [key for key in _SEARCH_CONSTRAINTS if getattr(task.search, key)]
    alternative = f"Or {SEARCH_WIDER}."
    if objective.classes.chosen is not None and not objective.classes.free_labels:
        alternative += " With quality.labels: free, a leaf can be positive without a majority of the class."

    remedies = [
        *map(relaxation.relax_limit, objective.limits),
        *map(relaxation.relax_search_key, search_keys),
    ]
    if any(remedies):
        introduction = "This" if sum(map(bool, remedies)) == 1 else "Any one of these"
        changes = "; ".join(filter(None, remedies))
        return f"No tree is sound. {introduction} gives sound trees: {changes}. {alternative}"
    if objective.collapses_idle and not relaxation.find_best_tree("accuracy", **_NO_CONSTRAINTS):
        return (
            "Every tree predicts one class in all its leaves, so none says more than the majority does. "
            f"Set quality.class to a rare class, or {SEARCH_WIDER}; output.reduce: none lists them anyway."
        )
    keys = [
        *(f"quality.quantifiers.{name}" for name in objective.limits),
        *(f"search.{key}" for key in search_keys),
    ]
    if not keys:
        return f"{objective.rank_by} is undefined for every tree, so none is the best."
    if len(keys) == 1:
        return f"No tree meets {keys[0]}. Remove it, or {SEARCH_WIDER}."
    violations = filter(
        None, (relaxation.describe_violation(name, **_NO_CONSTRAINTS) for name in objective.limits)
    )
    details = "".join(f" Even with no other limit, {violation}." for violation in violations)
    return f"No tree meets {' and '.join(keys)} together. Loosen several of them.{details} {alternative}"


class _Relaxation:
    """Ranks the graph of an empty result again, with some constraints removed."""

    def __init__(self, task: Task, ranker: Ranker, query: RankingQuery) -> None:
        self.quality, self.ranker, self.objective = task.quality, ranker, query.objective
        self.work_budget = query.work_budget / (len(self.objective.limits) + 1)

    def find_best_tree(self, rank_by: str, leaf_penalty: float = 0.0, **changes: Any) -> _BestTree | None:
        """Return the best sound tree by `rank_by`, after `changes` to the fields of the objective."""
        objective = replace(
            self.objective, rank_by=rank_by, leaf_penalty=leaf_penalty, within=None, **changes
        )
        names = [name for name in (rank_by, *objective.limits) if name not in plugins.tree_scores]
        metrics = Metrics(self.quality, objective.classes, objective.metrics.totals, names)
        query = RankingQuery(replace(objective, metrics=metrics), 1, self.work_budget)
        ranking = self.ranker.rank(query)
        hypotheses = RankedHypotheses(ranking, query, self.quality)
        return _BestTree(hypotheses[0], ranking.stopped is None) if hypotheses else None

    def relax_limit(self, name: str) -> str | None:
        """Describe the change of the limit on `name` that gives a sound tree, if one does."""
        other_limits = {other: limit for other, limit in self.objective.limits.items() if other != name}
        violation = self.describe_violation(name, limits=other_limits)
        return violation and f"loosen quality.quantifiers.{name}, as {violation}"

    def describe_violation(self, name: str, **changes: Any) -> str | None:
        """Compare the limit on `name` with the best tree by that measure, if that tree fails it."""
        if not (best := self.find_best_tree(name, **changes)):
            return None
        value, (minimum, maximum) = best.hypothesis.quantifiers[name], self.objective.limits[name]
        if not (value < minimum or value > maximum):
            return None
        is_too_low = value < minimum
        lower_is_better = name not in plugins.tree_scores and quantifiers.get(name).lower_is_better
        # Rounding away from the limit makes the printed value a limit that the tree meets.
        context = Context(SIGNIFICANT_DIGITS, ROUND_FLOOR if is_too_low else ROUND_CEILING)
        text = f"{value:.0f}" if float(value).is_integer() else f"{context.create_decimal(f'{value:.12g}'):g}"
        limit = f"the limit is {minimum if is_too_low else maximum:g}"
        if is_too_low == lower_is_better:  # the limit bounds the measure on its good side
            return f"a tree has {name} {text}, and {limit}"
        return f"the best {name}{'' if best.is_proven else ' found'} is {text}, and {limit}"

    def relax_search_key(self, key: str) -> str | None:
        """Describe the change of `search.<key>` that gives a sound tree, if one does."""
        # A leaf costs more than the whole range of the accuracy, so the smallest tree is the best.
        best = self.find_best_tree("accuracy", 2.0, **dict([_SEARCH_CONSTRAINTS[key]]))
        if best is None:
            return None
        return (
            f"raise search.max_leaves to {best.hypothesis.leaves}"
            if key == "max_leaves"
            else f"remove search.{key}"
        )


def _diagnose_excluded_roots(graph: Graph, objective: Objective) -> str | None:
    """Return a message if a query's `root` and `forbid` exclude every candidate of the root node."""
    root_splits = graph.get_split_indices(np.array([0]))
    candidates = dict.fromkeys(graph.splits["attribute"][root_splits].tolist())
    if any(index not in objective.forbidden and objective.root in (None, index) for index in candidates):
        return None
    keys = ["search.root"] * (objective.root is not None) + ["search.forbid"] * bool(objective.forbidden)
    names = ", ".join(objective.attributes[index].name for index in candidates)
    return (
        f"No saved tree meets {' and '.join(keys)}: the saved roots are {names}. "
        "Mine again with that setting to get other candidates."
    )


def _diagnose_unsplit_root(task: Task, graph: Graph, objective: Objective) -> str:
    classes, search = objective.classes, task.search
    if (graph.counts[0] > 0).sum() < 2:
        label = classes.get_label(int(graph.counts[0].argmax()))
        return f"Every row has the class '{label}', so no tree is needed. Check the target and `where`."
    filters = [
        f"search.{key}" for key in ("significance", "min_gain", "root") if getattr(search, key) is not None
    ]
    filters += ["search.min_leaf"] * (search.min_leaf != 1)
    filters += ["merge"] * any(attribute.merge for attribute in objective.attributes)
    if filters:
        return f"The root cannot split: no attribute passes {' and '.join(filters)}. Loosen that."
    return "The root cannot split: every attribute has the same value in all rows. Choose other attributes."
