"""Checks that run without being asked for: a cheap cross-validation, and columns that leak the class."""

from dataclasses import replace

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.attribute import SplitType
from etree.preprocessing.dataset import Dataset
from etree.results.search_result import SearchResult
from etree.results.task_result import TaskResult
from etree.tables.normalization import quote_text
from etree.tables.table import Table
from etree.task import Validation
lazy from etree.mining.conditions import Procedure
lazy from etree.mining.cross_validation import run_folds
lazy from etree.mining.data_splitting import assign_folds, expand_frequency_table
lazy from etree.preprocessing.row_selection import select_training_rows
lazy from etree.preprocessing.target_grouping import group_target

FOLD_COUNT = 5
MIN_ROWS = 50
MAX_CELLS = 1_000_000  # rows × attributes, which each fold encodes again
MAX_SEARCH_COST = 3_000_000_000  # nodes × (rows + NODE_COST) × attributes
NODE_COST = 1_000  # the work in a node that does not depend on its rows, in rows
MIN_BASELINE_ERRORS = 20  # with fewer, a column may give the class by chance
MAX_LEAK_ERROR_FRACTION = 0.01  # of the errors of predicting the majority
MAX_DENSE_CELLS = 4096  # values × classes: a dense table rejects a column faster than a sort


def add_cross_validation(result: TaskResult, table: Table) -> TaskResult:
    """Cross-validate the first tree if that is cheap. The task and the table alone decide whether it is."""
    search_result, task = result.search_result, result.search_result.task
    if task.validation or task.conditions or not _is_cheap(search_result):
        return result
    validation = Validation(folds=FOLD_COUNT)
    rows = expand_frequency_table(select_training_rows(table, task)[0], task, validation)[0]
    if len(rows) * len(search_result.attributes) > MAX_CELLS:
        return result
    try:
        fold_indices = assign_folds(group_target(rows, task), task.target, validation)
        record, stopped = run_folds(rows, Procedure.create(task, table), fold_indices, FOLD_COUNT)
    except ETreeError:  # a fold lacks a class or a column that the task names
        return result
    if stopped == "interrupt":
        return result.add_notices(stopped=stopped)
    return result if stopped else replace(result, cross_validation=record)


def get_leak_notices(result: SearchResult) -> list[str]:
    """Name the columns of the first tree that give the class on their own."""
    dataset = result.dataset
    if dataset is None or not dataset.codes or len(dataset.attributes) < 2 or not result.hypotheses:
        return []
    class_sizes = result.totals if dataset.weights is None else np.bincount(dataset.target)
    baseline_errors = len(dataset.target) - class_sizes.max()
    if baseline_errors < MIN_BASELINE_ERRORS:
        return []
    return [
        f"The column {quote_text(dataset.attributes[index].name)} alone gives the class, so it may leak the "
        "target. If it is unknown at the time of prediction, name it in search.forbid."
        for index in result.hypotheses[0].tree.attribute_indices
        if _determines_class(dataset, index, MAX_LEAK_ERROR_FRACTION * baseline_errors)
    ]


def _is_cheap(result: SearchResult) -> bool:
    """Under a time limit the folds would make the output depend on the machine."""
    if not result.hypotheses or not result.complete or result.task.search.time_limit is not None:
        return False
    cost = result.nodes * (result.rows + NODE_COST) * len(result.attributes)
    is_small = result.rows * len(result.attributes) <= MAX_CELLS and cost <= MAX_SEARCH_COST
    return is_small and result.stopped != "interrupt" and result.totals.sum() >= MIN_ROWS


def _determines_class(dataset: Dataset, attribute_index: int, max_errors: float) -> bool:
    """Predict each row from the others with its value or, for a threshold attribute, the next lower one."""
    codes, class_count = dataset.codes[attribute_index], len(dataset.classes)
    # A sample has no more errors than all rows. A prefix of a sorted table would hold one class.
    sample = slice(None, None, max(len(codes) // (int(10 * max_errors) + 100), 1))
    if (cell_count := (dataset.attributes[attribute_index].size + 1) * class_count) <= MAX_DENSE_CELLS:
        cell_codes = codes[sample].astype(np.int64) * class_count + dataset.target[sample]
        table = np.bincount(cell_codes, minlength=cell_count).reshape(-1, class_count)
        if len(cell_codes) - table.max(axis=1).sum() > max_errors:
            return False
    for rows in (sample, slice(None)):
        cell_codes = codes[rows].astype(np.int64) * class_count + dataset.target[rows]
        cells, counts = np.unique(cell_codes, return_counts=True)
        values, class_codes = np.divmod(cells, class_count)
        offsets = np.flatnonzero(np.diff(values, prepend=-1))
        value_counts = np.add.reduceat(counts, offsets)
        errors = (value_counts - np.maximum.reduceat(counts, offsets)).sum()
        if errors > max_errors:
            return False
    if dataset.attributes[attribute_index].split_type is not SplitType.THRESHOLD:
        return bool(errors + np.count_nonzero(value_counts == 1) <= max_errors)
    majorities = class_codes[np.lexsort((-counts, values))[offsets]]
    return bool(errors + max(np.count_nonzero(np.diff(majorities)) - class_count + 1, 0) <= max_errors)
