"""Cross-validation: the task is run without each fold, and its first tree is evaluated on that fold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from etree.errors import ETreeError
from etree.mining.conditions import Procedure, evaluate_pair
from etree.mining.data_splitting import assign_folds, get_duplicate_notices
from etree.mining.executor import run_jobs
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.dataset import Dataset
from etree.preprocessing.target_grouping import group_target
from etree.results.evaluation import RowEvaluator
from etree.results.task_result import TaskResult
from etree.results.validation_schema import CrossValidation, Fold, HeldOutMetrics, MeanAndDeviation
from etree.tables.normalization import quote_text
from etree.tables.table import Table
from etree.task import Validation
from etree.utils.monitor import StopReason, get_monitor


@dataclass(frozen=True, eq=False)
class _FoldContext:
    rows: Table
    procedure: Procedure
    fold_indices: np.ndarray  # intp[row]
    time_limit: float  # of each fold


class _FoldResult(NamedTuple):
    fold: Fold
    stopped: StopReason | None


def cross_validate(rows: Table, procedure: Procedure, validation: Validation) -> TaskResult:
    """Mine all `rows`, and add the metrics of repeating `procedure` without each fold."""
    monitor, fold_count = get_monitor(), validation.folds or 1
    dataset = procedure.prepare(rows)
    fold_indices = assign_folds(group_target(rows, procedure.task), procedure.task.target, validation)
    code_columns = [dataset.target, *(rows[attribute.name].codes for attribute in dataset.attributes)]
    notices = (
        *_check_rare_classes(dataset, fold_indices, fold_count),
        *get_duplicate_notices(code_columns, fold_indices, np.ones(len(rows), bool), validation),
    )
    # Equal time limits make the folds repeat the procedure that gave the listed trees.
    time_limit = monitor.remaining_seconds / (fold_count + 1)
    with monitor.create_child(time_limit).activate():
        result = procedure.mine(dataset)
    run_count = 0 if result.interrupted else fold_count
    record, stopped = run_folds(rows, procedure, fold_indices, run_count, time_limit)
    record = record.model_copy(update={"planned": fold_count})
    return replace(result, validation=record).add_notices(*notices, stopped=stopped)


def run_folds(
    rows: Table, procedure: Procedure, fold_indices: np.ndarray, fold_count: int, time_limit: float = math.inf
) -> tuple[CrossValidation, StopReason | None]:
    """Run the first `fold_count` folds, each within `time_limit`. `fold_indices` is intp[row]."""
    context = _FoldContext(rows, procedure.restrict_to_first_tree(), fold_indices, time_limit)
    fold_results, stopped = run_jobs(procedure.executor, _run_fold, context, range(fold_count), "folds")
    folds = [fold_result.fold for fold_result in fold_results]
    record = CrossValidation(
        planned=fold_count,
        folds=folds,
        measures=_compute_spreads([fold.tree for fold in folds if fold.tree]),
        baseline=_compute_spreads([fold.baseline for fold in folds if fold.baseline]),
        leaves=_compute_spread([fold.leaves for fold in folds]),
    )
    return record, stopped


def _run_fold(context: _FoldContext, fold_index: int) -> _FoldResult:
    test_mask, procedure = context.fold_indices == fold_index, context.procedure
    try:
        dataset = procedure.prepare(context.rows.take(np.flatnonzero(~test_mask)))
    except ETreeError as error:
        raise ETreeError(f"validation: without the rows of fold {fold_index + 1}: {error}") from None
    with get_monitor().create_child(context.time_limit).activate():
        result = procedure.mine(dataset)
    search_result, conditions = result.search_result, result.conditions
    test_rows = context.rows.take(np.flatnonzero(test_mask))
    if conditions and conditions.pairs:
        attributes = [Attribute.from_dict(record) for record in conditions.attributes]
        pair = evaluate_pair(conditions.pairs[0], result.parts[0], attributes, test_rows)
        condition, leaf_count = pair.condition, pair.leaves
        metrics, baseline = pair.held_out, pair.held_out_baseline
    else:
        evaluator = RowEvaluator(test_rows, procedure.task, search_result.classes)
        best = search_result.hypotheses[0] if search_result.hypotheses and not conditions else None
        condition, leaf_count = None, best.leaves if best else 1
        baseline = evaluator.evaluate_constant(search_result, search_result.majority)
        metrics = evaluator.evaluate_tree(best.tree) if best else baseline
    record = Fold(
        fold=fold_index + 1,
        training_rows=search_result.rows,
        condition=condition,
        leaves=leaf_count,
        complete=conditions.stopped is None if conditions else search_result.complete,
        tree=metrics,
        baseline=baseline,
    )
    return _FoldResult(record, search_result.stopped)


def _check_rare_classes(dataset: Dataset, fold_indices: np.ndarray, fold_count: int) -> list[str]:
    """Return a notice on classes that some fold lacks. Raise if `quality.class` is in one fold only.

    `fold_indices` is intp (rows,).
    """
    classes = dataset.classes
    class_fold_pairs = np.unique(dataset.target.astype(np.intp) * fold_count + fold_indices)
    folds_per_class = np.bincount(class_fold_pairs // fold_count)
    if classes.chosen is not None and folds_per_class[classes.chosen] == 1:
        raise ETreeError(
            f"validation: all rows of the class {quote_text(classes.get_label(classes.chosen))} fall in "
            "one fold, so the other folds cannot learn it. quality.class needs at least two rows, or groups."
        )
    rare_codes = np.flatnonzero(folds_per_class < fold_count).tolist()
    if not rare_codes:
        return []
    names = ", ".join(quote_text(classes.get_label(code)) for code in rare_codes[:5]) + ", …" * (
        len(rare_codes) > 5
    )
    return [
        f"Some of the {fold_count} folds have no row of {names}, so figures for such rare classes are rough."
    ]


def _compute_spreads(fold_metrics: Sequence[HeldOutMetrics]) -> dict[str, MeanAndDeviation]:
    records = [
        {
            "accuracy": metrics.accuracy,
            **metrics.quantifiers,
            "auc": metrics.auc,
            "brier": metrics.brier,
            "calibration_error": metrics.calibration_error,
        }
        for metrics in fold_metrics
    ]
    names = records[0] if records else ()
    return {name: _compute_spread([record[name] for record in records]) for name in names}


def _compute_spread(values: Sequence[float]) -> MeanAndDeviation:
    defined_values = [value for value in values if not math.isnan(value)]
    with np.errstate(invalid="ignore"):
        return MeanAndDeviation(
            mean=float(np.mean(defined_values)) if defined_values else math.nan,
            deviation=float(np.std(defined_values, ddof=1)) if len(defined_values) > 1 else math.nan,
        )
