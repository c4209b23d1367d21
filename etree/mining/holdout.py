"""Validation on one set of test rows: a holdout, or a separate table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from etree.errors import ETreeError
from etree.mining.conditions import Procedure, evaluate_pair
from etree.mining.data_splitting import draw_test_mask, get_duplicate_notices
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.column_selection import get_column
from etree.preprocessing.dataset import Dataset
from etree.preprocessing.row_selection import match_where, select_training_rows
from etree.preprocessing.target_grouping import group_target
from etree.results.evaluation import RowEvaluator
from etree.results.task_result import TaskResult
from etree.results.validation_schema import ConditionsRecord, HoldoutValidation
from etree.tables.concatenation import concatenate_tables
from etree.tables.new_rows import read_batches
from etree.tables.normalization import quote_text
from etree.tables.table import Column, Table
from etree.task import Data, Task, Validation
from etree.utils.monitor import get_monitor

_INHERITED_KEYS = ("header", "columns", "missing", "case_sensitive", "decimal", "date_format")


def read_test_rows(test: Data, task: Task, required_columns: Sequence[Column]) -> Table:
    """Return the rows of `test` that meet `where` and have a class and a positive weight.

    They are parsed as the training `required_columns` were.
    """
    if task.data:
        inherited_options = {
            key: getattr(task.data, key) for key in _INHERITED_KEYS if key not in test.model_fields_set
        }
        test = test.model_copy(update=inherited_options)
    try:
        table = concatenate_tables(
            [
                batch
                for _, batch in read_batches(
                    test, schema={column.name: column for column in required_columns}
                )
            ]
        )
        if missing_names := [
            quote_text(column.name) for column in required_columns if column.name not in table
        ]:
            remainder = f" and {len(missing_names) - 5} more" if len(missing_names) > 5 else ""
            raise ETreeError(
                f"The table lacks {', '.join(missing_names[:5])}{remainder}. It needs every column that "
                "the task uses: add them, or list the other `attributes`."
            )
        where_mask = match_where(table, task.where)
        if len(table) and not where_mask.any():
            raise ETreeError("No row meets `where`. Widen it.")
        rows, notices, _ = select_training_rows(
            table.take(np.flatnonzero(where_mask)), task, is_filtered=True
        )
    except ETreeError as error:
        raise ETreeError(f"validation.test: {error}") from None
    return replace(rows, notices=tuple(f"validation.test: {notice}" for notice in notices))


def validate_on_test_rows(
    rows: Table, procedure: Procedure, task: Task, validation: Validation
) -> TaskResult:
    """Mine the training part of `rows`, and evaluate the listed trees on the test rows."""
    if validation.test:
        dataset = procedure.prepare(rows)
        test_rows = read_test_rows(validation.test, task, _get_required_columns(dataset, task))
    else:
        test_mask = draw_test_mask(group_target(rows, task), task.target, validation)
        dataset = procedure.prepare(rows.take(np.flatnonzero(~test_mask)))
        test_rows = rows.take(np.flatnonzero(test_mask))
    evaluator = RowEvaluator(test_rows, task, dataset.classes)
    notices = (
        *test_rows.notices,
        *_check_unseen_classes(evaluator, dataset, test_rows),
        *_get_overlap_notices(dataset, test_rows, validation),
    )
    result = procedure.mine(dataset)
    with (monitor := get_monitor()).defer_interrupts():
        tree_metrics = evaluator.evaluate_listing(result.search_result.hypotheses)
    record = HoldoutValidation(
        method="test" if validation.test else "holdout",
        training_rows=len(dataset.table),
        baseline=evaluator.evaluate_constant(result.search_result, result.search_result.majority),
        trees=tree_metrics,
    )
    conditions = result.conditions and _evaluate_pairs(result, result.conditions, test_rows)
    result = replace(result, validation=record, conditions=conditions, evaluator=evaluator)
    return result.add_notices(*notices, stopped="interrupt" if monitor.interrupted else None)


def _evaluate_pairs(result: TaskResult, record: ConditionsRecord, test_rows: Table) -> ConditionsRecord:
    attributes = [Attribute.from_dict(attribute_record) for attribute_record in record.attributes]
    whole_table = record.whole and evaluate_pair(record.whole, result.search_result, attributes, test_rows)
    pairs = [
        evaluate_pair(pair, part, attributes, test_rows)
        for pair, part in zip(record.pairs, result.parts, strict=True)
    ]
    return record.model_copy(update={"whole": whole_table, "pairs": pairs})


def _get_required_columns(dataset: Dataset, task: Task) -> list[Column]:
    table = dataset.table
    names = [task.target, *(attribute.name for attribute in dataset.attributes), *task.where]
    columns = [table[name] for name in (*names, task.weights) if name is not None]
    if task.conditions:
        columns += [get_column(table, name, "conditions.attributes") for name in task.conditions.attributes]
    return list(dict.fromkeys(columns))


def _check_unseen_classes(evaluator: RowEvaluator, dataset: Dataset, test_rows: Table) -> list[str]:
    """Return a notice on classes that only test rows have. Raise if all test rows have such a class."""
    if not evaluator.unseen_labels:
        return []
    names = ", ".join(map(quote_text, evaluator.unseen_labels[:5])) + ", …" * (
        len(evaluator.unseen_labels) > 5
    )
    if evaluator.unseen_row_count == len(test_rows):
        raise ETreeError(
            f"validation: the test rows have only classes that no training row has: {names}. "
            f"Check the split, and the spelling: training has {quote_text(dataset.classes.get_label(0))}."
        )
    return [
        f"{evaluator.unseen_row_count:,} of the test rows have a class that no training row has ({names}). "
        "They count as errors."
    ]


def _get_overlap_notices(dataset: Dataset, test_rows: Table, validation: Validation) -> tuple[str, ...]:
    names = (dataset.classes.name, *(attribute.name for attribute in dataset.attributes))
    all_rows = concatenate_tables([Table(tuple(dataset.table[name] for name in names)), test_rows])
    test_mask = np.arange(len(all_rows)) >= len(dataset.table)
    return get_duplicate_notices(
        [column.codes for column in all_rows.columns], test_mask, test_mask, validation
    )
