"""The summaries of the sound set, for a terminal."""

import math
from collections.abc import Iterator

import numpy as np

from etree.ranking.objective import SCORE_TOLERANCE
from etree.results.summaries.records import BestTree, Overview, Summary
from etree.results.task_result import TaskResult
from etree.trees.text import format_amount, format_quantity
from etree.views.formatting import (
    format_number,
    format_paragraph,
    format_table,
    join_names,
    join_names_to_width,
)
from etree.views.records import get_measure_label
from etree.views.warnings import STOP_MESSAGES

MAX_ROOTS, MAX_SIZES, MAX_ATTRIBUTES, MAX_RULES = 10, 12, 20, 10
MAX_BRIEF_ROOTS, MAX_BRIEF_SIZES = 5, 6
HISTOGRAM_WIDTH = 40


def format_overview(task_result: TaskResult, *, is_brief: bool = False) -> Iterator[str]:
    """Yield the best tree for each root and size, or nothing if only one tree is sound."""
    overview, result = task_result.overview, task_result.search_result
    if overview is None or (result.sound == 1 and result.counts_exact):
        return
    measure = get_measure_label(result.task, result.task.quality.rank_by)
    if is_brief:
        yield from _format_brief_overview(overview, measure, result.task.quality.penalty)
        return
    if roots := overview.roots:
        yield f"\nThe best tree {'' if overview.roots_complete else 'found '}for each root:\n\n"
        header = ["root", "score", measure, "errors", "leaves", "attributes"]
        rows = (
            [
                best.root,
                format_number(best.score),
                *_format_quality_cells(best),
                f"{best.leaves:,}",
                join_names_to_width(best.attributes),
            ]
            for best in roots[:MAX_ROOTS]
        )
        yield from format_table(header, rows, left={0, 5})
        yield f"… and {len(roots) - MAX_ROOTS:,} more\n" * (len(roots) > MAX_ROOTS)
    if sizes := _select_improving_sizes(overview, result.task.quality.penalty, MAX_SIZES):
        qualifier = "" if overview.sizes_complete else " found"
        subset_note = f" ({len(sizes)} of {len(overview.sizes)} sizes)" * (len(sizes) < len(overview.sizes))
        yield f"\nThe best quality{qualifier} at each size{subset_note}:\n\n"
        rows = (
            [f"{best.leaves:,}", *_format_quality_cells(best), join_names_to_width(best.attributes)]
            for best in sizes
        )
        yield from format_table(["leaves", measure, "errors", "attributes"], rows, left={3})


def _format_brief_overview(overview: Overview, measure: str, penalty: float) -> Iterator[str]:
    roots = [f"{best.root} {format_number(best.score)}" for best in overview.roots]
    sizes = [
        f"{format_quantity(best.leaves, 'leaf', 'leaves')} {format_number(best.quality)}"
        for best in _select_improving_sizes(overview, penalty, MAX_BRIEF_SIZES)
    ]
    if roots:
        qualifier = "" if overview.roots_complete else " found"
        yield format_paragraph(f"The best score{qualifier} by root: {join_names(roots, MAX_BRIEF_ROOTS)}.")
    if sizes:
        qualifier = "" if overview.sizes_complete else " found"
        yield format_paragraph(f"The best {measure}{qualifier} by size: {', '.join(sizes)}.")


def _format_quality_cells(best: BestTree) -> list[str]:
    return [format_number(best.quality), format_amount(best.errors)]


def _select_improving_sizes(overview: Overview, penalty: float, max_count: int) -> list[BestTree]:
    """Return up to `max_count` sizes that beat all smaller ones, sampled more densely at the small end."""
    improving, best_quality = overview.sizes[:1], -math.inf
    for best in overview.sizes:
        if (quality := best.score + penalty * best.leaves) > best_quality + SCORE_TOLERANCE:
            improving, best_quality = [*improving, best] if best is not improving[0] else improving, quality
    if len(improving) <= max_count:
        return improving
    skipped = np.linspace(0, 1, max_count) ** 3 * (len(improving) - max_count)
    return [improving[index + round(offset)] for index, offset in enumerate(skipped)]


def format_summary(summary: Summary | None) -> Iterator[str]:
    if summary is None:
        yield format_paragraph(
            "There is no summary. It needs sound trees, no search.prune, and a run that was not cut short."
        )
        return
    basis = summary.basis
    trees = f"{basis.trees:,.0f}" if basis.trees < 1e15 else f"about {basis.trees:.2e}"
    narrowed = " A wider set was too costly to count." * basis.narrowed
    yield format_paragraph(f"The good trees are {basis.description}: {trees} of them.{narrowed}")
    yield from _format_histogram(summary)
    yield from _format_attribute_usage(summary)
    yield from _format_recurring_rules(summary)
    source = "them all" if summary.sample_is_whole else f"a uniform sample of {summary.sample_size:,}"
    if summary.rows_compared:
        yield format_paragraph(
            f"The good trees disagree on {summary.disputed_rows:.1%} of "
            f"{format_quantity(summary.rows_compared, 'training row')}. "
            f"On the average row, {summary.mean_disagreement:.1%} of them differ from their majority. "
            f"This and the rules come from {source}."
        )
    elif summary.rules:
        yield format_paragraph(f"The rules come from {source}.")
    if summary.stopped:
        cause, advice = STOP_MESSAGES[summary.stopped]
        yield format_paragraph(f"The summary {cause}, so some of it is approximate. {advice}")


def _format_histogram(summary: Summary) -> Iterator[str]:
    max_fraction = max((score_bin.share for score_bin in summary.histogram), default=0)
    rows = [
        [
            format_number(score_bin.low),
            format_number(score_bin.high),
            _format_percentage(score_bin.share),
            "█"
            * (
                round(HISTOGRAM_WIDTH * score_bin.share / max_fraction)
                if 0 < score_bin.share <= max_fraction <= 1
                else 0
            ),
        ]
        for score_bin in reversed(summary.histogram)
    ]
    if len(rows) > 1:
        yield "\n"
        yield from format_table(["score from", "to", "trees", ""], rows, left={3})


def _format_attribute_usage(summary: Summary) -> Iterator[str]:
    rows = (
        [
            usage.name,
            _format_percentage(usage.share),
            _format_percentage(usage.root_share),
            "no tree" if usage.best_without is None else format_number(usage.best_without),
        ]
        for usage in summary.attributes[:MAX_ATTRIBUTES]
    )
    usage_heading = "in trees" if summary.shares_exact else "in sampled trees"
    exclusion_heading = "best score without it" if summary.best_without_exact else "best found without it"
    yield "\n"
    yield from format_table(["attribute", usage_heading, "at the root", exclusion_heading], rows, left={0})
    if len(summary.attributes) > MAX_ATTRIBUTES:
        yield f"… and {len(summary.attributes) - MAX_ATTRIBUTES:,} more\n"


def _format_recurring_rules(summary: Summary) -> Iterator[str]:
    rows = (
        [
            _format_percentage(rule.share),
            format_amount(rule.rows),
            format_number(rule.confidence),
            f"{' and '.join(rule.conditions)} → {rule.prediction}",
        ]
        for rule in summary.rules[:MAX_RULES]
    )
    if summary.rules:
        yield "\n"
        yield from format_table(["in trees", "rows", "confidence", "recurring rule"], rows, left={3})


def _format_percentage(fraction: float) -> str:
    """Return `fraction` as a percentage that is 0% or 100% only if it is exactly so."""
    if 0 < fraction < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= fraction < 1 - SCORE_TOLERANCE else f"{fraction:.1%}"
