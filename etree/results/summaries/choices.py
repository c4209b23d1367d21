"""Select distinct or diverse trees instead of a ranking's near-duplicates."""

from typing import Literal

import numpy as np

from etree.errors import ETreeError
from etree.ranking.objective import SCORE_TOLERANCE
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.results.summaries.analysis import Analysis, open_analysis
from etree.results.summaries.disagreement import (
    describe_compared_rows,
    iterate_predictions,
    select_compared_rows,
)
from etree.results.summaries.overview import choose_max_leaves
from etree.results.summaries.sampling import find_good_trees, sample_trees
from etree.results.summaries.selection import Selection, sort_hypotheses, validate_tree_count
from etree.results.threshold_ranges import compute_threshold_ranges
from etree.tables.table import Table
from etree.trees.encoding import EncodedRows
from etree.utils.limits import MAX_LISTED_TREES
from etree.utils.monitor import ProgressCallback

DistinctKind = Literal["root", "attributes", "structure", "predictions"]
KIND_NAMES = {
    "root": "root",
    "attributes": "set of attributes",
    "structure": "structure",
    "predictions": "set of predictions",
}

HEAD_SIZE = 1000  # trees of the ranking among which different predictions are sought first
POOL_HEAD_SIZE = 20
POOL_SAMPLE_SIZE = 300
MAX_POOL_SIZE = 20_000


def select_output_trees(result: SearchResult, progress: ProgressCallback | None = None) -> Selection | None:
    """Return what `output.sample`, `diverse` or `distinct` selects, or None if that is the ranking itself."""
    output = result.task.output
    kind = None if output.distinct in ("prime", "none") else output.distinct
    if output.sample:
        sample = sample_trees(result, output.sample, progress=progress)
        return Selection(sort_hypotheses(sample), sample.description, sample.complete, sample.stopped)
    if output.diverse:
        return select_diverse(result, output.diverse, kind, progress=progress)
    return select_distinct(result, kind, progress=progress) if kind else None


def select_distinct(
    result: SearchResult, kind: DistinctKind, top: int | None = None, progress: ProgressCallback | None = None
) -> Selection:
    """Return the best tree of each `kind`, in rank order; at most `top`, which defaults to the task's."""
    top = (result.task.output.top or MAX_LISTED_TREES) if top is None else top
    validate_tree_count(top, "The number of trees")
    with open_analysis(result, progress) as analysis:
        return _select_distinct(result, analysis, kind, top)


def select_diverse(
    result: SearchResult,
    tree_count: int,
    kind: DistinctKind | None = None,
    seed: int = 0,
    progress: ProgressCallback | None = None,
) -> Selection:
    """Return up to `tree_count` good trees that disagree most, in rank order, the best tree among them.

    With a `kind`, they are selected among the best trees of each kind.
    """
    validate_tree_count(tree_count, "The number of diverse trees")
    with open_analysis(result, progress) as analysis:
        table, pool_size = select_compared_rows(result), max(4 * tree_count, POOL_SAMPLE_SIZE)
        if kind in ("root", "attributes", "structure"):
            distinct = _select_distinct(result, analysis, kind, pool_size)
            pool, min_score, source = list(distinct), -np.inf, distinct.description
        else:
            pool, min_score, source = _gather_pool(analysis, min(pool_size, MAX_POOL_SIZE), seed)
        pool, predictions = _deduplicate_predictions(analysis, pool, table, len(pool))
        # Trees below `min_score` serve only where the good ones are too few.
        good_count = max(
            tree_count, sum(hypothesis.score >= min_score - SCORE_TOLERANCE for hypothesis in pool)
        )
        selected = [pool[index] for index in _find_most_distant(predictions[:good_count], tree_count)]
        description = f"good trees that disagree most on {describe_compared_rows(table)}, among {source}"
        return Selection(selected, description, analysis.stopped is None, analysis.stopped)


def _select_distinct(result: SearchResult, analysis: Analysis, kind: DistinctKind, top: int) -> Selection:
    if kind not in KIND_NAMES:
        raise ETreeError(
            f"Trees can be distinct by root, attributes, structure or predictions, not by {kind!r}."
        )
    description = f"the best tree for each {KIND_NAMES[kind]}"
    if not analysis.ranking.size:
        return Selection([], description, analysis.is_complete, analysis.stopped)
    if kind == "predictions":
        return _select_by_predictions(analysis, select_compared_rows(result), top, description)
    if kind == "structure":
        answer = analysis.rank_by_structure(top)
        hypotheses = _add_threshold_ranges(result, analysis, answer.hypotheses)
        return Selection(hypotheses, description, answer.is_complete, analysis.stopped)
    answer = analysis.rank_by_root() if kind == "root" else analysis.rank_by_attributes(top)
    return Selection(answer.hypotheses[:top], description, answer.is_complete, analysis.stopped)


def _add_threshold_ranges(
    result: SearchResult, analysis: Analysis, hypotheses: list[Hypothesis]
) -> list[Hypothesis]:
    """Without the training rows, or after a stop, a hypothesis gets no ranges."""
    dataset, objective = result.dataset, analysis.objective
    if dataset is None or not len(dataset.target):
        return hypotheses
    min_score, min_leaf = (
        objective.get_min_score(analysis.best_score),
        result.task.search.resolve_min_leaf(result.totals.sum()),
    )
    for hypothesis in hypotheses:
        if reason := analysis.monitor.stop_reason:
            analysis.record_stop(reason)
            break
        hypothesis.threshold_ranges = compute_threshold_ranges(
            hypothesis.tree, dataset, objective, min_score, min_leaf
        )
    return hypotheses


def _select_by_predictions(
    analysis: Analysis, table: Table | EncodedRows, top: int, description: str
) -> Selection:
    """Exact as long as the head of the ranking holds enough kinds. A wider pool supplies the rest."""
    head_size = min(max(HEAD_SIZE, 4 * top), MAX_POOL_SIZE)
    head, description = analysis.rank_top(head_size), f"{description} on the training rows"
    distinct, _ = _deduplicate_predictions(analysis, head.hypotheses, table, top)
    if len(distinct) < top and not (head.is_complete and len(head.hypotheses) < head_size):
        pool, _, source = _gather_pool(analysis, POOL_SAMPLE_SIZE, 0)
        distinct, _ = _deduplicate_predictions(analysis, distinct + pool, table, top)
        description += f", among the first {len(head.hypotheses):,} of the ranking, {source}"
    return Selection(distinct, description, analysis.stopped is None, analysis.stopped)


def _gather_pool(analysis: Analysis, sample_size: int, seed: int) -> tuple[list[Hypothesis], float, str]:
    """Return sound trees of many shapes, the least score of a good one, and a description of their source."""
    if not analysis.ranking.size:
        return [], -np.inf, "no sound trees"
    good_trees = find_good_trees(analysis)
    pool = analysis.build_first(POOL_HEAD_SIZE) + good_trees.select_representatives(sample_size, seed)
    pool += analysis.rank_by_root().hypotheses + analysis.rank_by_size(choose_max_leaves(analysis)).hypotheses
    basis = good_trees.basis
    min_score = -np.inf if basis.margin is None else analysis.best_score - basis.margin
    return pool, min_score, f"the best of each root and size and a uniform sample of {basis.description}"


def _deduplicate_predictions(
    analysis: Analysis, pool: list[Hypothesis], table: Table | EncodedRows, max_count: int
) -> tuple[list[Hypothesis], np.ndarray]:
    """Return the best tree for each set of predictions, in rank order, and their (tree, row) class codes."""
    pool, code_dtype = sort_hypotheses(pool), np.min_scalar_type(len(analysis.objective.classes))
    best: dict[int, tuple[Hypothesis, bytes]] = {}
    predictions = iterate_predictions(analysis, [hypothesis.tree for hypothesis in pool], table)
    for hypothesis, codes in zip(pool, predictions, strict=False):
        # The hash covers all training rows, also those that are not in the table.
        key = analysis.hash_predictions(hypothesis.tree)
        best.setdefault(key, (hypothesis, codes.astype(code_dtype).tobytes()))
        if len(best) == max_count:
            break
    matrix = np.frombuffer(b"".join(codes for _, codes in best.values()), code_dtype)
    return [hypothesis for hypothesis, _ in best.values()], matrix.reshape(len(best), len(table))


def _find_most_distant(predictions: np.ndarray, tree_count: int) -> list[int]:
    """From the first tree on, add the one that differs from those selected on the most rows in all."""
    if tree_count >= len(predictions):
        return list(range(len(predictions)))
    selected, distances = [0], np.zeros(len(predictions))
    while len(selected) < tree_count:
        distances += np.count_nonzero(predictions != predictions[selected[-1]], axis=1)
        distances[selected[-1]] = -np.inf
        selected.append(int(distances.argmax()))
    return sorted(selected)
