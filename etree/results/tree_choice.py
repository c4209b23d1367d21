"""Selects one tree of a result by rank, root or leaf count."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from etree.errors import ETreeError, format_suggestion
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.results.task_result import TaskResult
from etree.tables.normalization import NameIndex, quote_text


def get_hypothesis(result: SearchResult, rank: int | None = None) -> Hypothesis:
    """Return the hypothesis of `rank`, by default the first."""
    listed_count = len(result.hypotheses)
    if not listed_count:
        raise ETreeError(f"The result lists no tree. {result.why_empty or ''}".strip())
    if rank is not None and not 1 <= rank <= listed_count:
        available = "one tree" if listed_count == 1 else f"the ranks 1 to {listed_count:,}"
        raise ETreeError(f"There is no tree of rank {rank}: the result lists {available}.")
    return result.hypotheses[(rank or 1) - 1]


class TreeChoice(NamedTuple):
    search_result: SearchResult  # with the tree's attributes, split candidates and row filters
    hypothesis: Hypothesis


def get_ranked_hypotheses(result: TaskResult) -> Sequence[Hypothesis]:
    """Return the pairs' trees under `conditions`, and else the listed trees."""
    if result.conditions is None:
        return result.search_result.hypotheses
    return [
        replace(part.hypotheses[0], rank=pair.rank, title=f"Pair {pair.rank:,}, where {pair.condition}")
        for pair, part in zip(result.conditions.pairs, result.parts, strict=True)
    ]


def choose_tree(
    result: TaskResult, rank: int | None = None, root: str | None = None, leaves: int | None = None
) -> TreeChoice:
    """Return the tree of `rank`, or the overview's best for `root` or `leaves`. The default is rank 1."""
    if sum(option is not None for option in (rank, root, leaves)) > 1:
        raise ETreeError("Choose a tree by one of rank, root and leaves.")
    if root is not None or leaves is not None:
        return _choose_from_overview(result, root, leaves)
    if result.conditions is None:
        return TreeChoice(result.search_result, get_hypothesis(result.search_result, rank))
    if rank == 0:
        return TreeChoice(
            result.search_result, replace(get_hypothesis(result.search_result), title="Whole table")
        )
    return _choose_pair(result, 1 if rank is None else rank)


def _choose_pair(result: TaskResult, rank: int) -> TreeChoice:
    if not 1 <= rank <= len(result.parts):
        raise ETreeError(
            f"There is no pair of condition and tree of rank {rank}: the result lists "
            f"{len(result.parts):,}. Rank 0 is the best tree of the whole table."
        )
    part = result.parts[rank - 1]
    return TreeChoice(part, replace(part.hypotheses[0], rank=rank, title=f"Pair {rank:,}"))


def _choose_from_overview(result: TaskResult, root: str | None, leaves: int | None) -> TreeChoice:
    overview, overview_trees = result.overview, result.overview_trees
    if overview is None or overview_trees is None:
        raise ETreeError("The result has no overview of roots and sizes. Choose a tree by its rank.")
    if root is not None:
        roots = [best.root for best in overview.roots]
        if (index := NameIndex(roots).find(root)) is None:
            raise ETreeError(
                f"No sound tree has the root {quote_text(root)}. {format_suggestion(root, roots)}"
            )
        title = f"Best tree with the root {roots[index]}"
    else:
        sizes = [best.leaves for best in overview.sizes]
        if leaves not in sizes:
            available = ", ".join(map(str, sizes)) or "none"
            raise ETreeError(f"The overview has no tree of {leaves} leaves. Its sizes are: {available}.")
        index, title = len(overview.roots) + sizes.index(leaves), "Best tree of its size"
    return TreeChoice(overview_trees, replace(overview_trees.hypotheses[index], title=title))
