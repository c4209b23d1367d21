"""One module for each file format. Its `read(path, request)` yields one or more dicts of raw columns.

A module reads the files whose suffix is its name. FORMATS adds other suffixes, and file signatures.
"""

import importlib
import pkgutil
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from etree.errors import ETreeError
from etree.tables.request import Batch, ReadRequest, reading


@dataclass(frozen=True)
class FileFormat:
    module: str
    suffixes: tuple[str, ...] = ()
    signatures: tuple[bytes, ...] = ()  # Leading bytes, which take precedence over the suffix.
    settings: tuple[str, ...] = ()  # The keys of `data` that select a part of the file.


FORMATS = (
    FileFormat("parquet", (".parquet", ".pq"), (b"PAR1\x15",)),
    FileFormat("workbook", (".xlsx", ".xlsm", ".xlsb", ".ods"), (b"\xd0\xcf\x11\xe0",), ("sheet",)),
    FileFormat("arff", (".arff",), (b"@relation", b"@RELATION")),
    FileFormat("access", (".mdb", ".accdb"), (b"\0\1\0\0Standard",), ("table",)),
    FileFormat("database", (".sqlite", ".sqlite3"), (b"SQLite format 3\0",), ("table", "sql")),
)
_DEFAULT_FORMAT = FileFormat("delimited")


def read_file(path: str, request: ReadRequest) -> Iterator[Batch]:
    """Yield the batches of a file, a pipe, or standard input if `path` is `-`."""
    request.source = "standard input" if path == "-" else path
    if path != "-" and Path(path).is_file():
        yield from _read_regular_file(path, request)
        return
    with tempfile.TemporaryDirectory(prefix="etree-") as directory:  # A pipe cannot be read twice.
        temporary_path = Path(directory, Path(path).name)
        with (
            reading(request.source, "a stream"),
            nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream,
            temporary_path.open("wb") as file,
        ):
            shutil.copyfileobj(stream, file)
        yield from _read_regular_file(str(temporary_path), request)


def number_rows(batches: Iterable[Mapping[str, Any]], row_label: str) -> Iterator[Batch]:
    """Number the rows consecutively, except in a `Batch`, which has its line numbers already."""
    first_number = 1
    for columns in batches:
        if not isinstance(columns, Batch):
            row_count = len(next(iter(columns.values()), ()))
            columns = Batch(columns, range(first_number, first_number + row_count), row_label)
        first_number += columns.row_count
        yield columns


def _read_regular_file(path: str, request: ReadRequest) -> Iterator[Batch]:
    file_format = _detect_format(path, request)
    for setting in ("sheet", "table", "sql"):
        if getattr(request.data, setting) is not None and setting not in file_format.settings:
            raise ETreeError(f"data.{setting} does not apply to {request.source}. Remove it.")
    reader = importlib.import_module(f"{__name__}.{file_format.module}")
    return number_rows(reader.read(path, request), f"{request.source}, row")


def _detect_format(path: str, request: ReadRequest) -> FileFormat:
    with reading(request.source, "a table"), Path(path).open("rb") as file:
        leading_bytes = file.read(32)
    if not leading_bytes:
        raise ETreeError(f"{request.source} is empty.")
    name = Path(path).name.lower().removesuffix(".gz")
    if leading_bytes.startswith(b"PK\3\4") and not name.endswith(".zip"):
        name = ".xlsx"
    matches = [
        *(file_format for file_format in FORMATS if leading_bytes.startswith(file_format.signatures)),
        *(file_format for file_format in FORMATS if name.endswith(file_format.suffixes)),
        *(
            FileFormat(module.name)
            for module in pkgutil.iter_modules(__path__)
            if name.endswith(f".{module.name}")
        ),
    ]
    return matches[0] if matches else _DEFAULT_FORMAT
