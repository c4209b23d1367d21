"""The CSV output of `etree classify`, from one process or from a cluster."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, BinaryIO, NamedTuple

import polars as pl

from etree.errors import ETreeError
from etree.mining.distributed.connection import connect_cluster
from etree.preprocessing.target import Classes
from etree.results.classifier import Classification, Classifier
from etree.tables.normalization import fold_text, quote_text
from etree.tables.sources import align_columns, is_partitioned, list_partition_paths
from etree.tables.values import format_cell
from etree.task import Data
from etree.utils.monitor import ProgressCallback
from etree.utils.text import escape_control_characters, escape_formula
from etree.views.prediction_summary import PredictionSummary
lazy from etree.mining.distributed.executor import map_files

_MAY_BE_FORMULA = r"^[^\p{L}\p{N}]"
_PLAIN_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


class PredictionCsvWriter:
    """Writes input rows with their prediction columns, one batch at a time."""

    def __init__(
        self,
        file: BinaryIO,
        classes: Classes,
        column: str,
        *,
        probabilities: bool,
        disagreement: bool,
        leaf_index: bool,
        verbatim: bool,
    ) -> None:
        self.notices: list[str] = []
        self._file, self._verbatim, self._has_header = file, verbatim, False
        labels = [classes.get_label(code) for code in range(len(classes))]
        self._labels = self._escape_column(
            pl.Series([*labels, None], dtype=pl.String)
        )  # NO_CLASS reads the last
        self._output_names = [f"probability_{label}" for label in labels] * probabilities
        self._output_names += ["disagreement"] * disagreement + ["leaf"] * leaf_index + [column]
        self._with_probabilities, self._with_disagreement = probabilities, disagreement
        self._with_leaf_index = leaf_index

    def write(self, cells: pl.DataFrame, prediction: Classification) -> None:
        if not self._has_header:
            self.write_header(cells.columns)
        self.write_rows(cells, prediction)

    def write_header(self, names: list[str]) -> None:
        self._has_header = True
        self._write_columns([self._escape_column(pl.Series([name])) for name in self._build_header(names)])

    def write_rows(self, cells: pl.DataFrame, prediction: Classification) -> None:
        columns = [self._escape_column(column) for column in cells]
        if self._with_probabilities:
            columns += (pl.Series(values, nan_to_null=True) for values in prediction.probabilities.T)
        if self._with_disagreement:
            columns.append(pl.Series(prediction.disagreement, nan_to_null=True))
        if self._with_leaf_index:
            columns.append(pl.Series(prediction.node_indices).replace(-1, None))
        self._write_columns([*columns, self._labels.gather(prediction.codes)])

    def _build_header(self, names: list[str]) -> list[str]:
        """Return `names` followed by the output columns, with a numeric suffix where a name is in use."""
        used_names, header = set(map(fold_text, names)), list(names)
        for name in self._output_names:
            unique_name = name
            if fold_text(name) in used_names or name in header[len(names) :]:
                unique_name = next(
                    new for index in count(2) if fold_text(new := f"{name}_{index}") not in used_names
                )
                self.notices.append(
                    f"There is a column {quote_text(name)} already, "
                    f"so the new one is {quote_text(unique_name)}."
                )
            header.append(unique_name)
        return header

    def _write_columns(self, columns: list[pl.Series]) -> None:
        frame = pl.DataFrame({str(index): column for index, column in enumerate(columns)})
        self._file.write(frame.write_csv(include_header=False).encode())

    def _escape_column(self, column: pl.Series) -> pl.Series:
        if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
            return column
        if column.dtype not in (pl.String, pl.Categorical, pl.Enum):  # CSV has no form of its own for these
            column = pl.Series(
                [None if cell is None else format_cell(cell) for cell in column.to_list()], dtype=pl.String
            )
        column = column.cast(pl.String).replace("", None)
        if not self._verbatim:
            candidates = column.filter(column.str.contains(_MAY_BE_FORMULA))
            column = _rewrite_cells(
                column, candidates.filter(~candidates.str.contains(_PLAIN_NUMBER)), escape_formula
            )
        return (
            _rewrite_cells(column, column.drop_nulls(), escape_control_characters)
            if self._file.isatty()
            else column
        )


def _rewrite_cells(column: pl.Series, candidates: pl.Series, rewrite: Callable[[str], str]) -> pl.Series:
    changes = {text: new for text in candidates.unique() if (new := rewrite(text)) != text}
    return column.replace(changes) if changes else column


@dataclass(frozen=True, eq=False)
class _PartitionJob:
    classifier: Classifier
    writer: Callable[..., PredictionCsvWriter]
    columns: list[str]  # of the first file
    first_path: str
    for_terminal: bool


class _PartitionOutput(NamedTuple):
    csv: bytes
    summary: PredictionSummary
    styles: dict[str, str]  # the decimal mark or order of dates that each column was read with


class _Buffer(io.BytesIO):
    def __init__(self, for_terminal: bool) -> None:
        self._for_terminal = for_terminal

    def isatty(self) -> bool:
        return self._for_terminal


def classify_partitions(
    address: Any,
    classifier: Classifier,
    data: Data,
    writer: Callable[..., PredictionCsvWriter],
    file: BinaryIO,
    progress: ProgressCallback | None = None,
) -> list[str]:
    """Classify each file of `data` on a cluster, write the CSV to `file`, and return the notices."""
    if not is_partitioned(data) or data.first_rows:
        raise ETreeError(
            "A cluster classifies all rows of a directory or a glob. For others, drop --cluster."
        )
    summary, header_writer, styles = PredictionSummary(classifier), writer(file), dict[str, str]()
    first_row, *_ = next(
        classifier.classify_batches(data.model_copy(update={"first_rows": 1}), extra_columns=summary.columns)
    )
    job = _PartitionJob(classifier, writer, first_row.columns, list_partition_paths(data)[0], file.isatty())
    with connect_cluster(address, None, progress) as cluster:
        for index, partition in enumerate(
            map_files(cluster, _classify_partition, job, data, "files classified")
        ):
            for name, style in partition.styles.items():
                if styles.setdefault(name, style) != style:
                    raise ETreeError(
                        f"The files differ in how they write {quote_text(name)}. "
                        "Set data.decimal or data.date_format."
                    )
            if not index:
                header_writer.write_header(first_row.columns)
            file.write(partition.csv)
            summary.merge(partition.summary)
    return [*header_writer.notices, *summary.format_lines()]


def _classify_partition(job: _PartitionJob, data: Data, path: str) -> _PartitionOutput:
    buffer, summary, styles = _Buffer(job.for_terminal), PredictionSummary(job.classifier), dict[str, str]()
    writer = job.writer(buffer)
    batches = job.classifier.classify_batches(
        data, extra_columns=summary.columns, partition=path, styles=styles
    )
    for cells, table, prediction in batches:
        writer.write_rows(
            pl.DataFrame(align_columns(cells.to_dict(), job.columns, path, job.first_path)), prediction
        )
        summary.add_batch(table, prediction)
    return _PartitionOutput(buffer.getvalue(), summary, styles)
