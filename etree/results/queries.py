"""Converting a task into a ranker and its query."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from etree import plugins
from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.target import Classes
from etree.ranking import create_ranker
from etree.ranking.base import Ranker, RankingQuery
from etree.ranking.enumeration import RankerParameters
from etree.ranking.objective import Margin, Objective
from etree.results.search_result import SearchResult
from etree.search.grower import GraphGrower
from etree.tables.normalization import NameIndex
from etree.task import Task
from etree.trees.graph import Graph
from etree.trees.metrics import Metrics
from etree.utils.monitor import RunMonitor


def create_objective(
    task: Task,
    attributes: tuple[Attribute, ...],
    classes: Classes,
    totals: np.ndarray,
    required: tuple[int, ...] = (),
) -> Objective:
    """`totals` is the (class,) float64 weight of the rows, and `required` are indices into `attributes`."""
    quality, limits = task.quality, _get_limits(task)
    names = [name for name in (quality.rank_by, *limits) if name not in plugins.tree_scores]
    return Objective(
        metrics=Metrics(quality, classes, totals, names),
        attributes=attributes,
        classes=classes,
        rank_by=quality.rank_by,
        leaf_penalty=quality.penalty,
        limits=limits,
        within=None if quality.within is None else Margin(quality.within.value, quality.within.percent),
        max_leaves=task.search.max_leaves,
        full_depth=_get_full_depth(task, attributes) if task.search.full_depth_only else -1,
        required=required,
        collapses_idle=task.output.reduce == "idle",
    )


def create_result_objective(result: SearchResult) -> Objective:
    """Return the objective of the result's task, whose `forbid` and `root` select among its attributes."""
    search, name_index = result.task.search, NameIndex([attribute.name for attribute in result.attributes])

    def find_attributes(names: Iterable[str]) -> tuple[int, ...]:
        return tuple(dict.fromkeys(index for index in map(name_index.find, names) if index is not None))

    required = find_attributes(search.require)
    objective = create_objective(result.task, result.attributes, result.classes, result.totals, required)
    root = name_index.find(search.root) if search.root and result.fixed_root is None else None
    return replace(objective, forbidden=find_attributes(search.forbid), root=root)


def create_query(task: Task, objective: Objective, top: int) -> RankingQuery:
    distinct: Literal["prime"] | None = "prime" if task.output.distinct == "prime" else None
    return RankingQuery(objective, top, task.search.work_budget, distinct)


def create_task_ranker(
    task: Task,
    graph: Graph,
    monitor: RunMonitor,
    grower: GraphGrower | None = None,
    row_hashes: np.ndarray | None = None,
) -> Ranker:
    """Return the ranker that suits `task`. The other arguments are those of `create_ranker`."""
    search = task.search
    max_steps = (search.max_steps or search.max_depth) if search.branching == "siblings" else None
    parameters = RankerParameters(search.branching, search.grow == "full", max_steps, search.bounds)
    has_tree_scores = any(name in plugins.tree_scores for name in (task.quality.rank_by, *_get_limits(task)))
    return create_ranker(graph, parameters, monitor, grower, row_hashes, has_tree_scores=has_tree_scores)


def _get_limits(task: Task) -> dict[str, tuple[float, float]]:
    return {
        name: (-math.inf if limit.min is None else limit.min, math.inf if limit.max is None else limit.max)
        for name, limit in task.quality.quantifiers.items()
        if (limit.min, limit.max) != (None, None)
    }


def _get_full_depth(task: Task, attributes: tuple[Attribute, ...]) -> int:
    depth = task.search.max_depth or 2**30
    can_recur = any(attribute.split_type is not SplitType.MULTIWAY for attribute in attributes)
    return depth if can_recur else min(depth, len(attributes))
