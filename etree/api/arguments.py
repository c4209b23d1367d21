"""Converts the arguments of a Python call into a task and an optional in-memory table."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.tables.frames import open_frame
from etree.tables.loading import convert_array, read_table
from etree.tables.table import Table
from etree.task import Task, load_task, make_task, with_settings
from etree.utils.files import TASK_SUFFIXES


def parse_arguments(data: Any, sections: dict[str, Any]) -> tuple[Task, Any]:
    """`sections` are keys of a task. `reading` holds those under `data`, and `task` a base task."""
    sections = {key: value for key, value in sections.items() if value is not None}
    base_task, reading = sections.pop("task", None), sections.pop("reading", {})
    if not isinstance(reading, Mapping):
        raise ETreeError("`reading` is a map of the keys under `data`, as in {'separator': ';'}.")
    target_values = sections["target"] if np.ndim(sections.get("target", "")) else None
    if target_values is not None:
        sections["target"] = _name_target(data, target_values)
    if base_task is None and _is_task(data):
        base_task, data = data, None
    frame = None
    if isinstance(data, str | os.PathLike) or _is_source(data):
        sections["data"] = data
    elif data is not None:
        frame = data
    settings = {f"data.{key}": value for key, value in reading.items()}
    task = (
        make_task(sections, settings)
        if base_task is None
        else _apply_settings(base_task, sections | settings)
    )
    if frame is None and task.data is None:
        raise ETreeError("There is no table. Pass a path or a data frame, or a task that has `data`.")
    return task, frame if target_values is None else _append_target(task, frame, target_values)


def extract_client(sections: dict[str, Any]) -> tuple[dict[str, Any], Any]:
    """Remove a Dask `Client` from `search.cluster`, since a task holds only plain values."""
    search = sections.get("search")
    if not isinstance(search, Mapping) or isinstance(search.get("cluster") or "", str):
        return sections, None
    return sections | {"search": {**search, "cluster": None}}, search["cluster"]


def _name_target(data: Any, target_values: Any) -> str:
    """Return the name of a series, or else `class`, made distinct from the columns of `data`."""
    if isinstance(data, str | os.PathLike) or _is_task(data) or _is_source(data):
        raise ETreeError("With a file or a task, `target` is the name of a column, and not its values.")
    name, column_names = getattr(target_values, "name", None), set(open_frame(data).names)
    if isinstance(name, str) and name in column_names:
        raise ETreeError(
            f"X has the column '{name}', which is the target. Remove it, or pass target='{name}'."
        )
    name = name if isinstance(name, str) and name else "class"
    while name in column_names:
        name += "_"
    return name


def _append_target(task: Task, frame: Any, target_values: Any) -> Table:
    table = read_table(task.data, frame=frame)
    if np.ndim(target_values) > 1:
        if np.shape(target_values)[1:] != (1,):
            raise ETreeError(f"y must be one column, but its shape is {np.shape(target_values)}.")
        target_values = np.asarray(target_values)[:, 0]
    if len(target_values) != len(table):
        raise ETreeError(f"X has {len(table):,} rows, but y has {len(target_values):,}.")
    return replace(table, columns=(*table.columns, convert_array(task.target, target_values)))


def _apply_settings(base_task: Any, settings: dict[str, Any]) -> Task:
    if isinstance(base_task, Task):
        return with_settings(base_task, settings) if settings else base_task
    return (
        load_task(base_task, settings)
        if isinstance(base_task, str | os.PathLike)
        else make_task(base_task, settings)
    )


def _is_task(data: Any) -> bool:
    if isinstance(data, str | os.PathLike):
        return Path(data).suffix.lower() in TASK_SUFFIXES
    if isinstance(data, Mapping):  # a map of columns holds no single text
        return isinstance(data.get("target"), str) or isinstance(
            data.get("data"), str | os.PathLike | Mapping
        )
    return isinstance(data, Task)


def _is_source(data: Any) -> bool:
    """Whether `data` is a `data` section, such as {"dataset": "iris"}."""
    return isinstance(data, Mapping) and any(
        isinstance(data.get(key), str | os.PathLike) for key in ("path", "dataset", "url")
    )
