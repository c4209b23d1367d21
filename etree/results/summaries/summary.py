"""One account of the good trees as a whole."""

import numpy as np

from etree.ranking.groups import Ranking
from etree.ranking.objective import SCORE_TOLERANCE
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.results.summaries.analysis import Analysis, open_analysis
from etree.results.summaries.disagreement import poll_trees, select_compared_rows
from etree.results.summaries.records import AttributeUse, Bin, Summary
from etree.results.summaries.rules import find_recurring_rules
from etree.results.summaries.sampling import GoodTrees, find_good_trees
from etree.utils.monitor import STOP_ERRORS, ProgressCallback, get_stop_reason

SAMPLE_SIZE = 1000  # a share is then within 0.03, 19 times in 20
MAX_BIN_COUNT = 20


def compute_summary(
    result: SearchResult, progress: ProgressCallback | None = None, budget_fraction: float = 1.0
) -> Summary:
    """Beyond `budget_fraction` of the budget, the default margin narrows and shares are estimated."""
    with open_analysis(result, progress) as analysis:
        good_trees = find_good_trees(analysis, budget_fraction)
        sample = good_trees.select_representatives(SAMPLE_SIZE, seed=0)
        shares, are_shares_exact = _compute_shares(good_trees, sample, budget_fraction)
        uses, are_uses_exact = _describe_attributes(analysis, shares)
        trees = [hypothesis.tree for hypothesis in sample]
        disagreement = (
            poll_trees(analysis, trees, select_compared_rows(result)) if result.dataset else np.zeros(0)
        )
        return Summary(
            basis=good_trees.basis,
            best=float(analysis.ranking.scores[0]) if sample else None,
            histogram=_compute_histogram(good_trees.ranking),
            attributes=uses,
            rules=find_recurring_rules(sample),
            mean_disagreement=disagreement.mean() if len(disagreement) else np.nan,
            disputed_rows=(disagreement > 0).mean() if len(disagreement) else np.nan,
            sample_size=len(sample),
            sample_is_whole=len(sample) == good_trees.ranking.size,
            rows_compared=len(disagreement),
            shares_exact=are_shares_exact,
            best_without_exact=are_uses_exact,
            stopped=analysis.stopped,
        )


def _compute_histogram(ranking: Ranking) -> list[Bin]:
    is_finite = np.isfinite(ranking.scores)
    if not is_finite.any():
        return []
    scores, counts = ranking.scores[is_finite], ranking.counts[is_finite]
    bin_count = min(MAX_BIN_COUNT, 1 + int((np.diff(np.sort(scores)) > SCORE_TOLERANCE).sum()))
    edges = np.linspace(scores.min(), scores.max(), bin_count + 1)
    sums = np.bincount(np.searchsorted(edges[1:-1], scores + SCORE_TOLERANCE), counts, bin_count)
    return [
        Bin(low=edges[index], high=edges[index + 1], trees=tree_count, share=tree_count / ranking.size)
        for index, tree_count in enumerate(sums)
    ]


def _compute_shares(
    good_trees: GoodTrees, sample: list[Hypothesis], budget_fraction: float
) -> tuple[np.ndarray, bool]:
    """Return the (2, attribute) shares of use anywhere and at the root, and whether they are exact."""
    analysis, ranking = good_trees.analysis, good_trees.ranking
    is_exhaustive = len(sample) == ranking.size
    is_affordable = budget_fraction == 1 or analysis.estimate_use_counting(ranking) <= budget_fraction
    if good_trees.objective and not is_exhaustive and is_affordable:
        try:
            return analysis.count_attribute_uses(good_trees.objective, ranking) / ranking.size, True
        except STOP_ERRORS as error:
            analysis.record_stop(get_stop_reason(error))
    counts = np.zeros((2, len(analysis.objective.attributes)))
    for hypothesis in sample:
        used = hypothesis.tree.attribute_indices
        counts[0, used] += 1
        counts[1, used[0]] += 1
    return counts / max(len(sample), 1), is_exhaustive


def _describe_attributes(analysis: Analysis, shares: np.ndarray) -> tuple[list[AttributeUse], bool]:
    """An attribute that the best tree does not use needs no query."""
    best = analysis.build_first(1)
    used = sorted({*hypothesis.tree.attribute_indices for hypothesis in best})
    answers, uses = dict(zip(used, analysis.rank_without(used), strict=True)), []
    for index in np.argsort(-shares[0].round(12), kind="stable").tolist():
        if shares[0, index] > 0 or index in answers:
            hypothesis = next(iter(answers[index].hypotheses if index in answers else best), None)
            use = AttributeUse(
                name=analysis.objective.attributes[index].name,
                share=shares[0, index],
                root_share=shares[1, index],
                best_without=hypothesis.score if hypothesis else None,
                hypothesis=hypothesis,
            )
            uses.append(use)
    return uses, all(answer.is_complete for answer in answers.values())
