"""Runs a comparison on several tables, and formats it as Markdown."""

from collections.abc import Callable, Sequence

import numpy as np

from experiments.quality.comparisons import Comparison
from experiments.quality.scores import Learner, Score, compute_mean_score
from experiments.quality.tables import MAX_ROWS, iter_folds, load_table

FOLD_COUNT = 5


def cross_validate(learner: Learner, table: str, max_rows: int = MAX_ROWS) -> Score:
    return compute_mean_score(learner, list(iter_folds(load_table(table, max_rows), FOLD_COUNT)))


def format_comparison(
    comparison: Comparison,
    tables: Sequence[str],
    score_table: Callable[[Learner, str, int], Score] = cross_validate,
) -> str:
    """Return a table whose cells have the metric in percent, and the leaf count in parentheses."""
    scores = np.array(
        [
            [score_table(learner, table, comparison.max_rows) for learner in comparison.learners.values()]
            for table in tables
        ]
    )[..., [Score._fields.index(comparison.metric), Score._fields.index("leaves")]]
    scores[..., 0] *= 100
    lines = [["table", *comparison.learners], ["---", *["---:"] * len(comparison.learners)]]
    for name, row in zip([*tables, "**mean**"], [*scores, scores.mean(axis=0)], strict=True):
        lines.append([name, *(f"{percent:.2f} ({leaves:,.1f})" for percent, leaves in row)])
    summary = comparison.summarize(dict(zip(comparison.learners, scores[..., 0].T, strict=True)))
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + f"\n{summary}"
