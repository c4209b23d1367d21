"""Reconstructs the dataset that a result's trees were grown on."""

import numpy as np

from etree.errors import ETreeError
from etree.mining.conditions import Procedure
from etree.mining.data_splitting import draw_test_mask, expand_frequency_table
from etree.mining.pruning import hold_out_pruning_rows
from etree.preprocessing.dataset import Dataset, prepare_dataset
from etree.preprocessing.row_filter import match_row_filters
from etree.preprocessing.row_selection import select_training_rows
from etree.preprocessing.target_grouping import group_target
from etree.results.search_result import SearchResult
from etree.tables.normalization import NameIndex
from etree.tables.table import Table
from etree.task import Task


def reconstruct_rows(table: Table, result: SearchResult) -> tuple[Dataset, Table | None]:
    """Return the training dataset, and the test rows of a holdout. Held-out rows are drawn by a seed."""
    try:
        return _prepare_rows(table, result)
    except ETreeError as error:
        raise ETreeError(f"Cannot reconstruct the result's training rows from this table. {error}") from error


def _prepare_rows(table: Table, result: SearchResult) -> tuple[Dataset, Table | None]:
    task, test_rows = _get_search_task(result), None
    validation, prune, procedure = task.validation, task.search.prune, Procedure.create(task, table)
    if validation and not validation.test:
        rows = expand_frequency_table(select_training_rows(table, task)[0], task, validation)[0]
        if not validation.folds:
            test_mask = draw_test_mask(group_target(rows, task), task.target, validation)
            rows, test_rows = rows.take(np.flatnonzero(~test_mask)), rows.take(np.flatnonzero(test_mask))
        dataset = procedure.prepare(rows)
    else:
        dataset = prepare_dataset(table, task)
    if not (row_mask := match_row_filters(dataset.table, result.row_filters)).all():  # the part of a pair
        dataset = procedure.prepare(dataset.table.take(np.flatnonzero(row_mask)))
    if prune and prune.method == "reduced_error":
        dataset = hold_out_pruning_rows(dataset, task, prune)[0]
    return dataset, test_rows


def _get_search_task(result: SearchResult) -> Task:
    """Undo a query's `forbid` and `root`, which only select among the candidates of the graph."""
    search, name_index = result.task.search, NameIndex([attribute.name for attribute in result.attributes])
    settings = {
        "forbid": tuple(name for name in search.forbid if name_index.find(name) is None),
        "root": None if result.fixed_root is None else search.root,
    }
    return result.task.model_copy(update={"search": search.model_copy(update=settings)})
