"""Runs the settings of a published table through the public API."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import etree
from experiments.published.scoring import count_step_orders, f_2007
from experiments.published.slides import Experiment, PublishedRow


@dataclass(frozen=True)
class ReproducedRow:
    published: PublishedRow
    verifications: int
    hypotheses: int | None  # A tree counts once for each order of steps that builds it.
    best_f_2007: float
    best_accuracy: float


def reproduce_table(experiment: Experiment, table: Any = None) -> list[ReproducedRow]:
    """Reproduce each published row, on `table` if the experiment's data is in memory already."""
    published_rows = experiment.published_rows
    accuracy_rows = compute_best_accuracies(
        experiment, [(published.n_best, published.steps) for published in published_rows], table
    )
    settings = list(map(_get_2007_settings, published_rows))
    f_2007_rows = require_complete_sweep(
        etree.sweep(table, task=experiment.task, over=settings, summary=_count_hypotheses), settings
    )
    return [
        ReproducedRow(
            published,
            row["verifications"],
            published.threshold and row["hypotheses"],
            row["score"],
            best["score"],
        )
        for published, row, best in zip(published_rows, f_2007_rows, accuracy_rows, strict=True)
    ]


def compute_best_accuracies(
    experiment: Experiment, sizes: Iterable[tuple[int, int]], table: Any = None
) -> etree.Sweep:
    """Return, for each pair of n_best and steps in `sizes`, a row whose score is the best accuracy."""
    settings = [get_size_settings(n_best, steps) | {"quality.quantifiers": {}} for n_best, steps in sizes]
    return require_complete_sweep(etree.sweep(table, task=experiment.task, over=settings), settings)


def require_complete_sweep(rows: etree.Sweep, settings: list[dict[str, Any]]) -> etree.Sweep:
    if len(rows) < len(settings):  # Only Ctrl-C makes a sweep return early.
        raise KeyboardInterrupt
    return rows


def get_size_settings(n_best: int, steps: int) -> dict[str, Any]:
    return {"search.n_best": n_best, "search.max_depth": steps}


def _get_2007_settings(published: PublishedRow) -> dict[str, Any]:
    return get_size_settings(published.n_best, published.steps) | {
        "quality.rank_by": f_2007.__name__,
        "quality.quantifiers": {f_2007.__name__: published.threshold or 0},
        "output.top": "all",
    }


def _count_hypotheses(result: etree.Result) -> dict[str, int]:
    return {"hypotheses": sum(count_step_orders(hypothesis.tree) for hypothesis in result)}
