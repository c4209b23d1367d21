"""Resolves the task's `data` section to a source, and yields its batches of raw columns."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from etree.errors import ETreeError, format_suggestion
from etree.tables.datasets import read_dataset
from etree.tables.frames import read_frame
from etree.tables.normalization import NameIndex, quote_text
from etree.tables.readers import number_rows, read_file
from etree.tables.readers.database import read_url
from etree.tables.request import Batch, ReadRequest
from etree.task.model import Data

_PARTITION_SUFFIXES = {".parquet", ".pq", ".csv", ".tsv"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def list_partition_paths(data: Data) -> list[str]:
    """Return the sorted files of a directory or glob, or the single file that `data.path` names."""
    if not data.path:
        raise ETreeError("The task names no data file. Set data.path.")
    if "://" in data.path:
        raise ETreeError(
            "data.path is a file on this machine. Download the file, or set data.url for a database."
        )
    path = Path(data.path)
    if os.path.isdir(path):  # noqa: PTH112 (returns False for an overlong name)
        paths = [
            str(file)
            for file in path.rglob("*")
            if _PARTITION_SUFFIXES.intersection(suffix.lower() for suffix in file.suffixes[-2:])
            and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
        ]
    elif data.path == "-" or os.path.exists(path):  # noqa: PTH110
        return [data.path]
    elif glob.has_magic(data.path):
        paths = glob.glob(data.path, recursive=True)  # noqa: PTH207
    else:
        sibling_names = glob.glob("*", root_dir=path.parent)  # noqa: PTH207
        hint = format_suggestion(path.name, sibling_names)
        raise ETreeError(f"There is no file {data.path}.{' ' + hint if hint.startswith('Did') else ''}")
    if not (files := sorted(file for file in paths if Path(file).is_file())):
        raise ETreeError(f"There are no Parquet or CSV files in {data.path}.")
    return files


def is_partitioned(data: Data) -> bool:
    """Return whether `data.path` is a directory or a glob."""
    return bool(data.path) and list_partition_paths(data) != [data.path]


def iter_batches(request: ReadRequest, frame: Any = None, partition: str | None = None) -> Iterator[Batch]:
    """Yield one or more batches of `frame`, of the file `partition` or of the source, up to `first_rows`."""
    remaining_rows = request.data.first_rows
    for batch in [read_frame(frame, request)] if frame is not None else _read_source(request, partition):
        if remaining_rows is None:
            yield batch
            continue
        yield slice_batch(batch, 0, remaining_rows)
        remaining_rows -= batch.row_count
        if remaining_rows <= 0:
            return


def slice_batch(batch: Batch, start: int, end: int) -> Batch:
    """Return the rows of `batch` from index `start` up to `end`."""
    columns = {name: getattr(cells, "iloc", cells)[start:end] for name, cells in batch.items()}
    return Batch(columns, batch.row_numbers[start:end], batch.row_label)


def _read_source(request: ReadRequest, partition: str | None) -> Iterator[Batch]:
    data = request.data
    if data.dataset:
        return read_dataset(data.dataset, request)
    if data.url:
        return number_rows(read_url(data.url, request), "row")
    return _read_files([partition] if partition else list_partition_paths(data), request)


def _read_files(paths: list[str], request: ReadRequest) -> Iterator[Batch]:
    root = Path(request.data.path or "")
    first_names: list[str] = []
    for path in paths:
        directories = Path(path).parent.relative_to(root).parts if root in Path(path).parents else ()
        pairs = (map(unquote, directory.split("=", 1)) for directory in directories if "=" in directory)
        request.partition_values = {name: None if text == _NULL_PARTITION else text for name, text in pairs}
        for batch in read_file(path, request):
            first_names = first_names or list(batch)
            yield Batch(align_columns(batch, first_names, path, paths[0]), batch.row_numbers, batch.row_label)


def align_columns(
    columns: dict[str, Any], first_names: list[str], path: str, first_path: str
) -> dict[str, Any]:
    """Return a partition's `columns` with the names and order of the first partition."""
    if list(columns) == first_names:
        return columns
    for names, other_names, other_path in (
        (first_names, list(columns), path),
        (list(columns), first_names, first_path),
    ):
        name_index = NameIndex(other_names)
        if missing_names := [name for name in names if name_index.find(name) is None]:
            raise ETreeError(
                f"{other_path} lacks the column {quote_text(missing_names[0])}, which other files have."
            )
    arrays, name_index = list(columns.values()), NameIndex(columns)
    return {name: arrays[name_index.get_index(name)] for name in first_names}
