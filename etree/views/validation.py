"""Held-out and cross-validated metrics, for a terminal."""

from collections.abc import Iterator, Sequence

from etree.results.evaluation import compute_blended_metrics
from etree.results.task_result import TaskResult
from etree.results.validation_schema import (
    CrossValidation,
    Fold,
    HeldOutMetrics,
    HoldoutValidation,
    MeanAndDeviation,
)
from etree.task import Task
from etree.trees.text import format_amount, format_quantity
from etree.views.formatting import format_measure, format_number, format_paragraph, format_table
from etree.views.held_out import format_test_details, format_verdict
from etree.views.records import equals_accuracy, label_weighted
from etree.views.warnings import STOP_MESSAGES


def format_validation(task_result: TaskResult, max_listed: int | None = None) -> Iterator[str]:
    """Yield the validation metrics. Those of pairs on held-out rows are in `format_conditions`."""
    if not task_result.conditions and (
        blended := task_result.blended or compute_blended_metrics(task_result.search_result)
    ):
        leaf_accuracy = (
            1 - task_result.search_result.hypotheses[0].errors / task_result.search_result.totals.sum()
        )
        yield format_paragraph(
            f"Tree 1 is fuzzy. Summed over leaves, like its score, its accuracy is "
            f"{format_number(leaf_accuracy)}. Its blended prediction has accuracy "
            f"{format_number(blended.accuracy)} on the same training rows."
        )
    if isinstance(task_result.validation, CrossValidation):
        yield from _format_cross_validation(task_result, task_result.validation)
    elif task_result.validation and task_result.search_result.hypotheses and not task_result.conditions:
        yield from _format_held_out(task_result, task_result.validation, max_listed)


def list_shown_measures(task: Task, metrics: HeldOutMetrics) -> list[str]:
    """Return the names of the quantifiers in `metrics` that differ from the accuracy."""
    return [name for name in metrics.quantifiers if not equals_accuracy(task.quality, name)]


def describe_test_rows(task: Task, record: HoldoutValidation) -> str:
    rows = format_quantity(record.baseline.rows, "row")
    return (
        f"{rows} of the test table"
        if record.method == "test"
        else f"{rows} held out ({_describe_data_split(task)})"
    )


def _describe_data_split(task: Task) -> str:
    settings = task.validation
    group = f"by {settings.group}, " if settings and settings.group else ""
    return f"{group}stratified, seed {settings.seed if settings else 0}"


def _format_held_out(
    task_result: TaskResult, record: HoldoutValidation, max_listed: int | None
) -> Iterator[str]:
    result, trees = task_result.search_result, record.trees[:max_listed]
    names, total = list_shown_measures(result.task, record.baseline), result.totals.sum()
    yield (
        format_paragraph(
            f"Tested on {describe_test_rows(result.task, record)}, which play no part in the ranking:"
        )
        + "\n"
    )
    rows = []
    for hypothesis, metrics in zip(result.hypotheses, trees, strict=False):
        training_values = [1 - hypothesis.errors / total, *(hypothesis.quantifiers[name] for name in names)]
        cells = [
            format_measure(name, value)
            for name, *pair in zip(
                ("accuracy", *names), training_values, _list_metric_values(metrics, names), strict=True
            )
            for value in pair
        ]
        rows.append([f"{hypothesis.rank:,}", f"{hypothesis.leaves:,}", *cells, *_format_final_cells(metrics)])
    training_cells = [format_number(result.totals[result.majority] / total), *[""] * len(names)]
    test_cells = map(
        format_measure, ("accuracy", *names), _list_metric_values(record.baseline, names), strict=True
    )
    cells = [text for pair in zip(training_cells, test_cells, strict=True) for text in pair]
    rows.append(["baseline", "1", *cells, *_format_final_cells(record.baseline)])
    columns = [
        f"{side} {label_weighted(result.task.quality, name)}"
        for name in ("accuracy", *names)
        for side in ("training", "test")
    ]
    yield from format_table(
        ["rank", "leaves", *columns, "test errors", "test AUC", "limits" * bool(record.baseline.limits)], rows
    )
    yield format_paragraph(f"The baseline always predicts '{result.classes.get_label(result.majority)}'.")
    if trees:
        yield from format_test_details(result.hypotheses[0].tree, trees[0], result.task.quality)


def _format_final_cells(metrics: HeldOutMetrics) -> list[str]:
    return [format_amount(metrics.errors), format_number(metrics.auc), format_verdict(metrics.limits_hold)]


def format_automatic_validation(task_result: TaskResult) -> Iterator[str]:
    """Yield the automatic cross-validation of a result without `validation`, or say that there is none."""
    record, result = task_result.cross_validation, task_result.search_result
    if task_result.validation or not result.hypotheses:
        return
    if record is None:
        yield format_paragraph(
            "No figure here comes from held-out rows. To test the best tree, mine with validation.folds: 5."
        )
        return
    quality, best = result.task.quality, result.hypotheses[0]
    training = {"accuracy": 1 - best.errors / result.totals.sum()}
    if quality.rank_by in record.measures and not equals_accuracy(quality, quality.rank_by):
        training[quality.rank_by] = best.quantifiers[quality.rank_by]
    parts = [
        f"{label_weighted(quality, name)} {_format_mean(record.measures[name])} "
        f"(training: {format_number(value)})"
        for name, value in training.items()
    ]
    yield format_paragraph(
        f"Cross-validated in {record.planned} folds, the best tree has {', '.join(parts)}, "
        f"AUC {_format_mean(record.measures['auc'])}."
    )


def _format_mean(statistic: MeanAndDeviation) -> str:
    return f"{format_number(statistic.mean)} ± {format_number(statistic.deviation)}"


def _list_metric_values(metrics: HeldOutMetrics, names: Sequence[str]) -> list[float]:
    return [metrics.accuracy, *(metrics.quantifiers[name] for name in names)]


def _format_cross_validation(task_result: TaskResult, record: CrossValidation) -> Iterator[str]:
    task = task_result.search_result.task
    subject = (
        "pair mined on the others, on the rows that meet its condition"
        if task_result.conditions
        else "tree mined on the others"
    )
    yield format_paragraph(
        f"Cross-validation in {record.planned} folds ({_describe_data_split(task)}). "
        f"Each fold tests the first {subject}. "
        "These figures describe that procedure, and none of the trees above."
    )
    if tested := [fold.tree for fold in record.folds if fold.tree]:
        yield "\n"
        yield from _format_fold_table(
            task, record, list_shown_measures(task, tested[0]), bool(task_result.conditions)
        )
        if "auc" in record.measures:
            auc, brier, error = (
                _format_mean(record.measures[name]) for name in ("auc", "brier", "calibration_error")
            )
            yield format_paragraph(f"AUC {auc}, Brier score {brier}, calibration error {error}.")
        if tested[0].limits:
            passed_count = sum(bool(metrics.limits_hold) for metrics in tested)
            yield format_paragraph(
                f"The limits hold on the test rows in {passed_count} of {len(tested)} folds."
            )
    if untested := [str(fold.fold) for fold in record.folds if not fold.tree]:
        yield format_paragraph(f"No row meets the condition in fold {', '.join(untested)}.")
    if len(record.folds) < record.planned or not all(fold.complete for fold in record.folds):
        cause, advice = STOP_MESSAGES[task_result.search_result.stopped or "time_limit"]
        yield format_paragraph(
            f"Incomplete: the study {cause}. It tested {len(record.folds)} of {record.planned} folds, and "
            f"searched {sum(fold.complete for fold in record.folds)} in full. {advice}"
        )


def _format_fold_table(
    task: Task, record: CrossValidation, names: list[str], with_conditions: bool
) -> Iterator[str]:
    measures = ("accuracy", *names)
    header = [
        "fold",
        "test rows",
        "leaves",
        *(text for name in measures for text in (label_weighted(task.quality, name), "baseline")),
    ]
    statistics = [source[name] for name in measures for source in (record.measures, record.baseline)]
    rows = [row for fold in record.folds for row in _format_fold_row(fold, names)]
    rows += [_format_statistic_row("mean", record.leaves, statistics)]
    rows += [_format_statistic_row("deviation", record.leaves, statistics)] * (len(rows) > 2)
    return format_table([*header, "condition" * with_conditions], rows, left={len(header)})


def _format_fold_row(fold: Fold, names: list[str]) -> Iterator[list[str]]:
    if fold.tree and fold.baseline:
        pairs = zip(
            _list_metric_values(fold.tree, names), _list_metric_values(fold.baseline, names), strict=True
        )
        cells = [format_number(value) for pair in pairs for value in pair]
        yield [str(fold.fold), f"{fold.tree.rows:,}", f"{fold.leaves:,}", *cells, fold.condition or ""]


def _format_statistic_row(
    field: str, leaves: MeanAndDeviation, statistics: list[MeanAndDeviation]
) -> list[str]:
    return [
        field,
        "",
        f"{getattr(leaves, field):.1f}",
        *(format_number(getattr(statistic, field)) for statistic in statistics),
        "",
    ]
