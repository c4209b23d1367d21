"""The best tree for each root and each size, at about the cost of the ranking."""

from etree.results.search_result import SearchResult
from etree.results.summaries.analysis import Analysis, open_analysis
from etree.results.summaries.records import BestTree, Overview
from etree.utils.monitor import ProgressCallback

BUDGET_FRACTION = 0.1
DEFAULT_MAX_LEAVES = 32


def compute_overview(result: SearchResult, progress: ProgressCallback | None = None) -> Overview:
    with open_analysis(result, progress, BUDGET_FRACTION) as analysis:
        max_leaves, rank_by = choose_max_leaves(analysis), analysis.objective.rank_by
        if analysis.ranking.size:
            roots, sizes = analysis.rank_by_root(), analysis.rank_by_size(max_leaves)
        else:
            roots = sizes = analysis.rank_top(0)
        by_size = sorted(sizes.hypotheses, key=lambda hypothesis: hypothesis.leaves)
        return Overview(
            roots=[BestTree.from_hypothesis(hypothesis, rank_by) for hypothesis in roots.hypotheses],
            sizes=[BestTree.from_hypothesis(hypothesis, rank_by) for hypothesis in by_size],
            most_leaves=max_leaves,
            roots_complete=roots.is_complete,
            sizes_complete=sizes.is_complete,
            stopped=analysis.stopped,
        )


def choose_max_leaves(analysis: Analysis) -> int:
    """Return a size far enough past the best tree's to show what more leaves would gain."""
    max_leaves = max([DEFAULT_MAX_LEAVES, *(2 * hypothesis.leaves for hypothesis in analysis.build_first(1))])
    return min(max_leaves, analysis.objective.max_leaves or max_leaves)
