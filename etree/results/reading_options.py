"""Derive the options for reading new rows from those of the training data."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from etree.results.search_result import SearchResult
from etree.tables.loading import read_table
from etree.tables.new_rows import read_batches
from etree.tables.normalization import NameIndex, fold_text
from etree.tables.table import Table
from etree.task import Data, Task, make_task

_VALUE_OPTIONS = ("missing", "case_sensitive", "decimal", "date_format")
_FILE_OPTIONS = ("separator", "header_rows", "encoding", "sheet", "table")
_NUMBERED = re.compile(r"c[1-9]\d{0,4}")


def get_reading_options(search_result: SearchResult, path: str | None, settings: Sequence[str] = ()) -> Data:
    """Return the options for the file at `path`, or for a frame. `settings` override them."""
    training_data = search_result.task.data or Data()
    is_same_file = path and training_data.path and Path(path).resolve() == Path(training_data.path).resolve()
    inherited = {
        key: getattr(training_data, key) for key in _VALUE_OPTIONS + (_FILE_OPTIONS if is_same_file else ())
    }
    data = Data().model_copy(update=inherited | {"path": path})
    if settings:
        overrides = make_task({"data": {"path": path}, "target": "class"}, settings).data or data
        data = data.model_copy(update={key: getattr(overrides, key) for key in overrides.model_fields_set})
    if path is None or data.header is not None or data.columns:
        return data
    return data.model_copy(update=_infer_header_options(search_result, training_data, data))


def resolve_row_source(search_result: SearchResult, rows: Any) -> tuple[Data, Any]:
    """Return the reading options for `rows`, a frame or a path, and the frame or None."""
    path = os.fspath(rows) if isinstance(rows, str | os.PathLike) else None
    names = tuple(attribute.name for attribute in search_result.attributes)
    data = get_reading_options(search_result, path)
    if isinstance(rows, np.ndarray) and rows.shape[1:] == (len(names),) and _are_estimator_names(names):
        data = data.model_copy(update={"columns": names})
    return data, rows if path is None else None


def _are_estimator_names(names: tuple[str, ...]) -> bool:
    """Test for x0, x1, …, the names that an estimator gives the columns of an array."""
    return all(name == f"x{index}" for index, name in enumerate(names))


def read_training_table(task: Task, rows: Any) -> Table:
    """Read a frame or a path with the task's own `data` options."""
    path = os.fspath(rows) if isinstance(rows, str | os.PathLike) else None
    source = {"path": path, "dataset": None, "url": None, "sql": None}
    data = (task.data or Data()).model_copy(update=source)
    return read_table(
        data,
        frame=rows if path is None else None,
        target=task.target,
        requested_columns=task.get_required_columns(),
    )


def _infer_header_options(search_result: SearchResult, training_data: Data, data: Data) -> dict[str, Any]:
    """After training on a headerless file, detect whether the new one has a header or lacks the target."""
    names = training_data.columns or _get_numbered_columns(search_result)
    training_options = {"header": training_data.header, "columns": training_data.columns}
    if not names:
        return {}
    if not Path(data.path or "").is_file():  # a stream can be read only once
        return training_options
    first_row, _ = next(read_batches(data.model_copy(update={"header": False, "first_rows": 1}), schema={}))
    stored_names = () if first_row.columns[0] == "c1" else first_row.columns  # as Parquet has them
    first_texts = {fold_text(str(cell)) for row in (stored_names, *first_row.rows()) for cell in row}
    if 2 * len(first_texts.intersection(map(fold_text, names))) >= min(len(names), len(first_texts)):
        return {}
    target_index = NameIndex(names).find(search_result.classes.name)
    if first_row.width == len(names) - 1 and target_index is not None:
        return {
            "header": bool(training_data.header),
            "columns": names[:target_index] + names[target_index + 1 :],
        }
    return training_options


def _get_numbered_columns(search_result: SearchResult) -> tuple[str, ...]:
    """Return c1, c2, … up to the last training column, if all training columns have such names."""
    known_names = [
        search_result.classes.name,
        *search_result.left_out,
        *(attribute.name for attribute in search_result.attributes),
    ]
    if not all(map(_NUMBERED.fullmatch, known_names)):
        return ()
    return tuple(f"c{number + 1}" for number in range(max(int(name[1:]) for name in known_names)))
