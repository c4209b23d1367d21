"""Classify the rows of a file or frame in batches, subject to the trees' row filters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
lazy import polars as pl

from etree.preprocessing.row_filter import RowFilter, match_row_filters
from etree.preprocessing.target import Classes
from etree.results.ensemble import VotingEnsemble
from etree.results.reading_options import resolve_row_source
from etree.results.search_result import SearchResult
from etree.tables.new_rows import Schema, read_batches
from etree.tables.table import Table
from etree.tables.values import ColumnType
from etree.task.model import Data
from etree.trees.encoding import EncodedRows, encode_rows
from etree.trees.prediction import Prediction, choose_classes

NO_CLASS = -1
_BATCH_CELLS = 4_000_000  # of probabilities or encoded values
_BATCH_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Classification(Prediction):
    """A row that passes no member's filters has the code NO_CLASS and NaN probabilities."""

    disagreement: np.ndarray  # float64: the share of the vote for other classes; NaN if not requested
    node_indices: np.ndarray  # int32: the node where the row ends; -1 if filtered out or not requested
    classes: Classes

    @property
    def labels(self) -> np.ndarray:
        """Each row's class, in the type that the target had, or None."""
        if (self.codes == NO_CLASS).any():
            return np.array([*self.classes.labels, None], object).take(self.codes)
        is_numeric = self.classes.kind in (ColumnType.NUMBER, ColumnType.BOOLEAN)
        return np.array(self.classes.labels, None if is_numeric else object).take(self.codes)


class ClassifierMember(NamedTuple):
    ensemble: VotingEnsemble
    row_filters: Sequence[RowFilter]
    weight: float = 1.0


class Classifier:
    """Weighted ensembles, each of which votes on the rows that pass its filters.

    `search_result.classes` includes the classes of all members.
    """

    def __init__(
        self,
        search_result: SearchResult,
        members: Sequence[ClassifierMember],
        *,
        disagreement: bool = False,
        leaf_index: bool = False,
    ) -> None:
        # A classifier is sent to workers, which need no graph.
        self.search_result = replace(search_result, ranker=None, query=None, saved_graph=None)
        self.members, self._with_disagreement = members, disagreement
        self.classes, self._with_leaf_index = search_result.classes, leaf_index
        codes = {value: code for code, value in enumerate(self.classes.values.tolist())}
        self._codes = [
            np.array([codes[value] for value in member.ensemble.classes.values.tolist()])
            for member in members
        ]

    def classify(self, rows: Any, *, probabilities: bool = True) -> Classification:
        """Classify a data frame or the file at a path. Without `probabilities`, that array has no columns."""
        parts = [
            part if probabilities else replace(part, probabilities=np.empty((len(part.codes), 0)))
            for _, _, part in self.classify_batches(*resolve_row_source(self.search_result, rows))
        ]
        array_names = [field.name for field in fields(Classification) if field.name != "classes"]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in array_names}
        return Classification(**arrays, classes=self.classes)

    def classify_batches(
        self,
        data: Data,
        frame: Any = None,
        *,
        extra_columns: dict[str, ColumnType] | None = None,
        **read_options: Any,
    ) -> Iterator[tuple[pl.DataFrame, Table, Classification]]:
        """Yield the original cells, the parsed columns and the classification of each batch.

        `extra_columns` are parsed too, if the data has them. `read_options` go to `read_batches`.
        """
        attributes = [row_filter.attribute for member in self.members for row_filter in member.row_filters]
        attributes += [*member.ensemble.attributes for member in self.members]
        schema: Schema = {**(extra_columns or {}), **{attribute.name: attribute for attribute in attributes}}
        batch_size = min(_BATCH_ROWS, _BATCH_CELLS // (len(schema) + len(self.classes)))
        for cells, table in read_batches(
            data, schema=schema, frame=frame, batch_size=batch_size, **read_options
        ):
            yield cells, table, self._predict(table, len(cells))

    def _predict(self, table: Table, row_count: int) -> Classification:
        counts_labels = self.classes.free_labels and len(self.members) > 1
        probability_sums, votes = np.zeros((2, row_count, len(self.classes)))
        total_weights, stopped, codes = (
            np.zeros(row_count),
            np.zeros(row_count, bool),
            np.full(row_count, NO_CLASS),
        )
        node_indices = np.full(row_count, -1, np.int32)
        for (ensemble, row_filters, weight), class_codes in zip(self.members, self._codes, strict=True):
            mask = match_row_filters(table, row_filters) if row_filters else np.ones(row_count, bool)
            rows = (
                encode_rows(ensemble.attributes, table)
                if ensemble.attributes
                else EncodedRows(np.empty((row_count, 0)), {})
            )
            prediction, row_weights = ensemble.predict(rows), weight * mask
            probability_sums[:, class_codes] += row_weights[:, None] * prediction.probabilities
            total_weights, stopped = total_weights + row_weights, stopped | (mask & prediction.stopped)
            codes = np.where(mask, class_codes[prediction.codes], codes)
            if self._with_leaf_index:
                node_indices[mask] = ensemble.find_nodes(rows)[mask]
            if self._with_disagreement or counts_labels:
                votes[:, class_codes] += row_weights[:, None] * ensemble.count_votes(rows)
        total_weights[total_weights == 0] = np.nan
        probabilities = probability_sums / total_weights[:, None]
        if len(self.members) > 1:
            codes = np.where(
                np.isnan(total_weights),
                NO_CLASS,
                choose_classes(votes if counts_labels else probabilities, self.classes),
            )
        disagreement = (
            1 - votes[np.arange(row_count), codes] / total_weights
            if self._with_disagreement
            else np.full(row_count, np.nan)
        )
        return Classification(
            codes, probabilities, stopped, disagreement.round(12) + 0.0, node_indices, self.classes
        )
