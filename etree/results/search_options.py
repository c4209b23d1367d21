"""Converting a task's `search` section into the options of the search engine."""

import math

from etree.search.parameters import WEIGHT_TOLERANCE, SearchOptions
from etree.task import Search
from etree.utils.limits import MAX_DEPTH


def create_search_options(
    search: Search, total_weight: float, root_attribute: int | None = None
) -> SearchOptions:
    """`total_weight` is the frequency of the root, to which percentages refer."""
    total_weight *= 1 + WEIGHT_TOLERANCE  # a percentage is rounded down
    return SearchOptions(
        criterion=search.criterion,
        split_correction=search.split_correction,
        n_best=search.n_best if isinstance(search.n_best, tuple) else (search.n_best,),
        thresholds=search.thresholds,
        max_depth=min(search.max_depth or MAX_DEPTH, search.max_steps or MAX_DEPTH),
        min_frequency=0 if search.stop == "purity" else search.min_frequency.resolve(total_weight),
        min_purity=math.inf if search.stop == "frequency" else search.min_purity,
        min_leaf=search.resolve_min_leaf(total_weight),
        min_gain=search.min_gain,
        significance=search.significance,
        average_gain=search.average_gain,
        tolerance=search.tolerance,
        work_budget=search.work_budget,
        siblings=search.branching == "siblings",
        root_attribute=root_attribute,
    )
