"""Reads the rows that a method of a result is applied to."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.row_filter import match_row_filters
from etree.preprocessing.row_selection import quantize_weights
from etree.preprocessing.target import Classes
from etree.results.reading_options import resolve_row_source
from etree.results.search_result import SearchResult
from etree.tables.concatenation import concatenate_tables
from etree.tables.new_rows import read_batches
from etree.tables.normalization import quote_text
from etree.tables.table import Table
from etree.tables.values import ColumnType
lazy from etree.results.summaries.multiplicity import LabeledRows


def read_rows(
    result: SearchResult, data: Any, attributes: Iterable[Attribute], **extra_columns: Any
) -> tuple[Table, np.ndarray]:
    """Return the rows of a frame or file, or the training rows, and bool[row]: which meet `where`."""
    if data is None:
        if result.dataset is None:
            raise ETreeError("A loaded result has no rows. Pass the table as `data`.")
        return result.dataset.table, np.ones(len(result.dataset.table), bool)
    options, frame = resolve_row_source(result, data)
    columns = [*attributes, *(row_filter.attribute for row_filter in result.row_filters)]
    schema = extra_columns | {attribute.name: attribute for attribute in columns}
    table = concatenate_tables([batch for _, batch in read_batches(options, schema=schema, frame=frame)])
    return table, match_row_filters(table, result.row_filters)


def read_labeled_rows(result: SearchResult, data: Any) -> LabeledRows:
    """Return the rows that meet `where` and have a class, with their weights if the data has that column."""
    classes, weight_name = result.classes, result.task.weights
    if data is None and result.dataset:
        return LabeledRows(result.dataset.table, result.dataset.target, result.dataset.weights)
    extra_columns: dict[str, Any] = {weight_name: ColumnType.NUMBER} if weight_name else {}
    table, is_used = read_rows(result, data, result.attributes, **extra_columns, **{classes.name: classes})
    if classes.name not in table:
        raise ETreeError(
            f"The data lacks the target {quote_text(classes.name)}, which measures the accuracy."
        )
    is_used &= table[classes.name].codes < len(table[classes.name].values)
    if has_weights := weight_name is not None and weight_name in table:
        column = table[str(weight_name)]
        is_used &= np.append(column.values > 0, False)[column.codes]
    if not is_used.any():
        raise ETreeError("No row of the data has a class and meets `where`.")
    table = table.take(np.flatnonzero(is_used))
    codes = classes.encode(table[classes.name])
    weights = quantize_weights(table[str(weight_name)]) if has_weights else None
    return LabeledRows(table, np.where(codes < 0, len(classes), codes), weights)


def decode_classes(classes: Classes, codes: np.ndarray, is_covered: np.ndarray) -> np.ndarray:
    """Convert uint[tree, row] to the target's type, with None in the rows that are not covered."""
    is_native = classes.kind in (ColumnType.NUMBER, ColumnType.BOOLEAN) and is_covered.all()
    labels = np.array(classes.labels, None if is_native else object)[codes]
    if not is_native:
        labels[:, ~is_covered] = None
    return labels
