"""Read the files on the workers, and infer the column types on the client from their summaries.

A high-cardinality column has too many distinct values to transfer. The client gets a sample of them, and
each partition keeps its own values.
"""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from dask.sizeof import sizeof
from distributed import Future

from etree.errors import ETreeError
from etree.mining.distributed.client import ClusterClient
from etree.tables.dictionary_encoding import ValueCounts, fits_float64, merge_value_counts
from etree.tables.loading import (
    PartitionSummary,
    create_parsing_options,
    get_column_types,
    infer_schemas,
    read_partition,
)
from etree.tables.normalization import quote_text
from etree.tables.numbers import widen_to_float64
from etree.tables.recoding import Recoding
from etree.tables.sources import align_columns, list_partition_paths
from etree.tables.table import Column, Table
from etree.tables.training_parser import parse_value_counts
from etree.tables.values import ColumnType
from etree.task import Data

MAX_SHARED_VALUES = 65_535
SAMPLE_VALUES = 1_000


@dataclass(frozen=True, eq=False)
class RawPartition:
    """One file before type inference."""

    summary: PartitionSummary
    codes: dict[str, np.ndarray]

    def __sizeof__(self) -> int:
        values = [value_counts.values for value_counts in self.summary.value_counts.values()]
        sizes = [array.estimated_size() if isinstance(array, pl.Series) else array.nbytes for array in values]
        return int(sum(sizes)) + sizeof(list(self.codes.values()))


@dataclass(frozen=True, eq=False)
class PartitionStatistics:
    """The merged summary of some files. It has samples of the `high_cardinality` columns."""

    summary: PartitionSummary
    high_cardinality: frozenset[str]


@dataclass(frozen=True, eq=False)
class TableSchema:
    statistics: PartitionStatistics
    recodings: dict[str, Recoding]  # from the raw codes of `statistics`
    notices: tuple[str, ...]

    @property
    def header(self) -> Table:
        """A table with the columns' types and values, and no rows."""
        no_codes = np.empty(0, np.uint8)
        columns = tuple(recoding.create_column(name, no_codes) for name, recoding in self.recodings.items())
        return Table(
            columns, self.notices, None, frozenset(self.statistics.summary.request.auxiliary_columns)
        )


def resolve_worker_paths(data: Data) -> tuple[Data, list[str]]:
    """Return `data` and its files with absolute paths, since workers have other working directories."""
    paths = [str(Path(path).absolute()) for path in list_partition_paths(data)]
    return data.model_copy(update={"path": str(Path(data.path or "").absolute())}), paths


def read_files(
    cluster: ClusterClient, data: Data, target: str, requested_columns: Collection[str] | None
) -> tuple[list[Future], TableSchema]:
    """Return a future of a RawPartition for each file, and the schema of all files."""
    data, paths = resolve_worker_paths(data)
    futures: list[Future] = []
    remaining_rows, merged = data.first_rows, None

    def submit_reads() -> Iterator[Future]:
        for path in paths:
            if remaining_rows == 0:
                return
            file_data = data.model_copy(update={"first_rows": remaining_rows})
            futures.append(
                cluster.persist(
                    _read_partition, file_data, path, _get_file_version(path), target, requested_columns
                )
            )
            yield cluster.submit(_summarize_partition, futures[-1])

    for statistics in cluster.gather_in_order(
        submit_reads(), "files read", None if remaining_rows is None else 1
    ):
        merged = _merge_statistics(merged, statistics) if merged else statistics
        remaining_rows = remaining_rows and remaining_rows - statistics.summary.row_count
    assert merged
    schema = infer_schemas([merged.summary])[0]
    return futures, TableSchema(
        merged, {name: recoding for name, (_, recoding) in schema.columns.items()}, schema.notices
    )


def parse_partition(raw: RawPartition, schema: TableSchema) -> Table:
    """Return a file's table. All but its high-cardinality columns have the shared values."""
    merged_summary = schema.statistics.summary
    local_names, columns = _map_column_names(raw.summary, merged_summary), []
    for name, recoding in schema.recodings.items():
        value_counts, codes = raw.summary.value_counts[local_names[name]], raw.codes[local_names[name]]
        if name not in schema.statistics.high_cardinality:
            columns.append(
                recoding.compose(
                    _map_raw_codes(value_counts, merged_summary.value_counts[name])
                ).create_column(name, codes)
            )
        elif recoding.kind is ColumnType.TEXT:  # every use of it is refused
            columns.append(Column(name, ColumnType.TEXT, recoding.values[:0], np.zeros(len(codes), np.uint8)))
        else:
            columns.append(
                _parse_high_cardinality(name, value_counts, recoding.kind, merged_summary).create_column(
                    name, codes
                )
            )
    return Table(tuple(columns))


def check_readable(path: str) -> None:
    if not os.access(path, os.R_OK):
        raise ETreeError(f"A worker cannot read {path}. All workers need the files under the same path.")


def _get_file_version(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_size, int(status.st_mtime)


def _read_partition(
    data: Data, path: str, version: tuple[int, int], target: str, requested_columns: Collection[str] | None
) -> RawPartition:
    """Read one file. If its worker is lost this runs again, and the file must still have `version`."""
    check_readable(path)
    raw = RawPartition(*read_partition(data, path, target=target, requested_columns=requested_columns))
    if _get_file_version(path) != version:
        raise ETreeError(f"{path} has changed since the run began, or a worker has another copy of it.")
    return raw


def _summarize_partition(raw: RawPartition) -> PartitionStatistics:
    return _sample_high_cardinality(raw.summary, frozenset())


def _merge_statistics(first: PartitionStatistics, second: PartitionStatistics) -> PartitionStatistics:
    first_summary, second_summary = first.summary, second.summary
    local_names = _map_column_names(second_summary, first_summary)
    request = replace(
        first_summary.request,
        decimal_hints=first_summary.request.decimal_hints | second_summary.request.decimal_hints,
        notices=list(dict.fromkeys(first_summary.request.notices + second_summary.request.notices)),
    )
    column_counts = {
        name: merge_value_counts(
            [first_summary.value_counts[name], second_summary.value_counts[local_names[name]]]
        )[0]
        for name in local_names
    }
    high_cardinality = first.high_cardinality | {
        name for name in local_names if local_names[name] in second.high_cardinality
    }
    return _sample_high_cardinality(
        PartitionSummary(request, first_summary.row_count + second_summary.row_count, column_counts),
        high_cardinality,
    )


def _map_column_names(summary: PartitionSummary, first: PartitionSummary) -> dict[str, str]:
    names = {name: name for name in summary.value_counts}
    return align_columns(names, list(first.value_counts), summary.request.source, first.request.source)


def _sample_high_cardinality(
    summary: PartitionSummary, high_cardinality: frozenset[str]
) -> PartitionStatistics:
    column_counts = {
        name: _deduplicate_texts(value_counts) for name, value_counts in summary.value_counts.items()
    }
    high_cardinality |= {
        name for name, value_counts in column_counts.items() if len(value_counts.values) > MAX_SHARED_VALUES
    }
    for name in high_cardinality:
        value_counts = column_counts[name]
        sample_slice = slice(None, None, len(value_counts.values) // SAMPLE_VALUES or 1)
        column_counts[name] = replace(
            value_counts,
            values=value_counts.values[sample_slice],
            counts=value_counts.get_counts()[sample_slice],
        )
    return PartitionStatistics(replace(summary, value_counts=column_counts), high_cardinality)


def _deduplicate_texts(value_counts: ValueCounts) -> ValueCounts:
    if value_counts.kind is not ColumnType.TEXT:
        return value_counts
    frame = pl.DataFrame({"text": _get_text_series(value_counts), "rows": value_counts.get_counts()})
    frame = frame.group_by("text", maintain_order=True).sum()
    return replace(value_counts, values=frame["text"], counts=frame["rows"].to_numpy())


def _get_text_series(value_counts: ValueCounts) -> pl.Series:
    return (
        value_counts.values
        if isinstance(value_counts.values, pl.Series)
        else pl.Series("", value_counts.to_texts(), pl.String)
    )


def _map_raw_codes(local_counts: ValueCounts, merged_counts: ValueCounts) -> np.ndarray:
    """Return the code in `merged_counts` of each code of `local_counts`, the missing code included.

    The result is an integer array (local values + 1,).
    """
    if not len(local_counts.values):
        raw_codes = np.empty(0, np.intp)
    elif merged_counts.kind is ColumnType.TEXT:
        raw_codes = (
            _get_text_series(local_counts)
            .cast(pl.Enum(_get_text_series(merged_counts)))
            .to_physical()
            .to_numpy()
        )
    elif fits_float64(merged_counts):
        raw_codes = np.searchsorted(
            widen_to_float64(merged_counts.values), widen_to_float64(local_counts.values)
        )
    else:
        raw_codes = np.searchsorted(merged_counts.values, local_counts.values)
    return np.append(raw_codes, len(merged_counts.values)).astype(
        np.min_scalar_type(len(merged_counts.values))
    )


def _parse_high_cardinality(
    name: str, value_counts: ValueCounts, kind: ColumnType, merged_summary: PartitionSummary
) -> Recoding:
    """Parse a file's values with the sample, so that all files use one decimal mark and date order."""
    recode = None
    if (
        value_counts.kind != kind
        or merged_summary.value_counts[name].kind != kind
        or not len(value_counts.values)
    ):
        value_counts, (recode, _) = merge_value_counts([value_counts, merged_summary.value_counts[name]])
    recoding = parse_value_counts(
        name,
        value_counts,
        create_parsing_options(merged_summary.request),
        get_column_types(merged_summary.request).get(name),
    )
    if len(recoding.values) and recoding.kind is not kind:
        raise ETreeError(
            f"Column {quote_text(name)} holds {kind}s in some files only. Set its type under data.types."
        )
    return recoding.compose(recode)
