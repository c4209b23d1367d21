"""The ranked pairs of condition and tree, for a terminal."""

from collections.abc import Iterator

from etree.mining.conditions import NEAR_COPY_SIMILARITY
from etree.results.task_result import TaskResult
from etree.results.validation_schema import ConditionPair, ConditionsRecord, HeldOutMetrics, HoldoutValidation
from etree.trees.text import format_quantity, format_tree
from etree.utils.text import escape_control_characters
from etree.views.antecedent import format_antecedent
from etree.views.formatting import format_number, format_paragraph, format_table
from etree.views.held_out import format_verdict
from etree.views.records import get_measure_label
from etree.views.terminal import MAX_RULES, MAX_TREE_LINES
from etree.views.validation import describe_test_rows
from etree.views.warnings import STOP_MESSAGES


def format_conditions(task_result: TaskResult, max_listed: int | None = None) -> Iterator[str]:
    """Yield the ranking of pairs and the best pair, or nothing for a task without `conditions`."""
    if (record := task_result.conditions) is None:
        return
    yield format_paragraph(_format_condition_counts(record))
    if pairs := record.pairs[:max_listed]:
        yield from _format_pair_ranking(task_result, pairs + ([record.whole] if record.whole else []))
        if len(pairs) < len(record.pairs):
            yield f"… and {len(record.pairs) - len(pairs):,} more\n"
        yield f"\n{format_pair(task_result, 1, MAX_TREE_LINES)}\n"
        part = task_result.parts[0]
        yield "\n" * (part.classes.chosen is not None)
        yield from format_antecedent(part.hypotheses[0], part, MAX_RULES)
        if not task_result.validation and task_result.search_result.task.search.significance is None:
            yield format_paragraph(
                "Small parts are easy to fit, so their gains are too good. "
                "Set validation.holdout to test them, or search.significance to keep chance splits out."
            )
    if record.stopped:
        cause, advice = STOP_MESSAGES[record.stopped]
        yield format_paragraph(f"Incomplete: the study {cause}, so better pairs may exist. {advice}")


def format_pair(task_result: TaskResult, rank: int, max_lines: int | None = None) -> str:
    pair = (task_result.conditions.pairs if task_result.conditions else [])[rank - 1]
    title = (
        f"Pair {rank:,}, where {pair.condition}: score {format_number(pair.score)}, "
        f"against {format_number(pair.baseline)} for always predicting '{pair.baseline_class}'"
    )
    tree = task_result.parts[rank - 1].hypotheses[0].tree
    return f"{escape_control_characters(title)}\n{format_tree(tree, max_lines)}"


def _format_condition_counts(record: ConditionsRecord) -> str:
    if not record.conditions:
        return "No condition selects a large enough part of the table. Lower conditions.min_frequency."
    mined = f"{record.mined:,} of " * (record.mined < record.conditions)
    text = f"Mined the parts of {mined}{format_quantity(record.conditions, 'condition')}"
    text += f"; {record.with_tree:,} gave a sound tree."
    if record.near_copies:
        copies = format_quantity(record.near_copies, "part")
        text += f" Left out {copies} for overlapping a better one by {NEAR_COPY_SIMILARITY:.0%} or more."
    return text


def _format_pair_ranking(task_result: TaskResult, pairs: list[ConditionPair]) -> Iterator[str]:
    holdout = task_result.validation if isinstance(task_result.validation, HoldoutValidation) else None
    yield "\nThe best tree of each part, by its gain over the part's baseline on the training rows:\n\n"
    header = ["rank", "gain", "score", "baseline", "rows", "leaves"]
    header += ["test rows", "test", "baseline"] if holdout else []
    has_limits = bool(holdout and holdout.baseline.limits)
    header += ["limits"] * has_limits
    rank_by = task_result.search_result.task.quality.rank_by
    measure = rank_by if holdout and rank_by in holdout.baseline.quantifiers else "accuracy"
    rows = (
        [
            f"{pair.rank:,}",
            *map(format_number, (pair.gain, pair.score, pair.baseline)),
            f"{pair.rows:,}",
            f"{pair.leaves:,}",
            *(_format_test_cells(pair.held_out, pair.held_out_baseline, measure) if holdout else ()),
            *[format_verdict(pair.held_out.limits_hold if pair.held_out else None)] * has_limits,
            pair.condition,
        ]
        for pair in pairs
    )
    yield from format_table([*header, "condition"], rows, left={len(header)})
    if holdout:
        name = get_measure_label(task_result.search_result.task, measure)
        yield format_paragraph(
            f"Tested on {describe_test_rows(task_result.search_result.task, holdout)}. "
            f"Under 'test' is each tree's {name} on those that meet its condition."
        )


def _format_test_cells(
    tree: HeldOutMetrics | None, baseline: HeldOutMetrics | None, measure: str
) -> list[str]:
    if tree is None or baseline is None:
        return ["0", "", ""]
    return [
        f"{tree.rows:,}",
        *(format_number(metrics.quantifiers.get(measure, metrics.accuracy)) for metrics in (tree, baseline)),
    ]
