"""Validates `-o` paths before any work starts, so that a typo cannot overwrite an input."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from etree.errors import ETreeError
from etree.utils.files import check_writable
lazy from etree.tables.sources import list_partition_paths
lazy from etree.task import Task

CSV_SUFFIXES = (".csv", ".txt", ".data")
HTML_SUFFIXES = (".html", ".htm")
# Another format under one of these suffixes would be unreadable, or overwrite a table.
_KNOWN_SUFFIXES = {
    *CSV_SUFFIXES,
    *HTML_SUFFIXES,
    *(".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".arff", ".mdb", ".db", ".sqlite", ".gz"),
    *(".etree", ".yaml", ".yml", ".py", ".svg", ".png", ".pdf", ".dot", ".sql", ".pmml"),
}


def check_output_path(
    path: str,
    inputs: Iterable[str | os.PathLike[str] | None],
    allowed_suffixes: Collection[str],
    suffix_hint: str,
) -> None:
    """Raise an error if `path` is one of `inputs`, is not writable, or has the suffix of another format."""
    if Path(path).is_file():
        for input_path in inputs:
            if input_path and Path(input_path).exists() and Path(path).samefile(input_path):
                raise ETreeError(
                    f"Cannot write {path}: the command or its task reads it. Give -o another name."
                )
    if (suffix := Path(path).suffix.lower()) in _KNOWN_SUFFIXES and suffix not in allowed_suffixes:
        raise ETreeError(f"Cannot write {path}: {suffix_hint}")
    check_writable(path)


def iterate_data_paths(task: Task) -> Iterator[str]:
    for data in (task.data, task.validation and task.validation.test):
        if data and data.path:
            yield from list_partition_paths(data)
        elif data and data.url and data.url.startswith("sqlite"):
            yield data.url.partition(":///")[2].partition("?")[0]
