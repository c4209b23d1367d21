"""Notices and quality metrics for the rows that `etree classify` processed."""

from collections.abc import Iterable, Iterator

import numpy as np

import quantifiers
from etree.preprocessing.row_filter import format_row_filters
from etree.results.classifier import NO_CLASS, Classification, Classifier
from etree.tables.normalization import quote_text
from etree.tables.table import Table
from etree.tables.values import ColumnType
from etree.trees.metrics import Metrics
from etree.trees.text import format_quantity
from etree.utils.text import escape_control_characters
from etree.views.formatting import format_confusion_matrix, join_names
from etree.views.records import equals_accuracy, label_weighted

_MAX_MATRIX_CLASSES = 30
_UNKNOWN = "(not in training)"


def format_row_notices(classifier: Classifier, rows: int, stopped: int, outside: int) -> Iterator[str]:
    if outside:
        filter_texts = list(
            dict.fromkeys(format_row_filters(member.row_filters) for member in classifier.members)
        )
        part = (
            f"the part where {filter_texts[0]}" if len(filter_texts) == 1 else "the conditions of all voters"
        )
        yield f"{outside:,} of {format_quantity(rows, 'row')} got no class, being outside {part}."
    if stopped:
        yield (
            f"{stopped:,} of {format_quantity(rows, 'row')} met no branch for a new or missing "
            "value, and took the class of the node where that happened."
        )


def _find_unseen_values(classifier: Classifier, table: Table, rows: np.ndarray) -> Iterator[tuple[str, str]]:
    """Yield (column name, example) for text categories that are absent from training."""
    attributes = {attribute for member in classifier.members for attribute in member.ensemble.attributes}
    for attribute in (attribute for attribute in attributes if attribute.kind is ColumnType.TEXT):
        column = table[attribute.name]
        if (is_new := attribute.get_code_map(column) > attribute.size).any():
            codes = column.codes[rows & is_new.take(column.codes)]
            yield from ((attribute.name, column.values[code]) for code in np.unique(codes)[:1])


class PredictionSummary:
    """Accumulates row counts, unseen values and the confusion matrix over batches."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier, result = classifier, classifier.search_result
        self._classes, self._quality, self._weights = (
            result.classes,
            result.task.quality,
            result.task.weights,
        )
        self._rows = self._stopped = self._outside = self._with_class = 0
        self._unseen: dict[str, str] = {}  # column → the least of its values that training never saw
        task_names = dict.fromkeys([self._quality.rank_by, *self._quality.quantifiers])
        self._measure_names = [
            name
            for name in task_names
            if name in quantifiers.names() and not equals_accuracy(self._quality, name)
        ]
        self._statistics = np.zeros(1)  # of those measures; broadcast to their number
        # True × predicted class. The last row is for classes that training never saw.
        self._confusion = np.zeros((len(self._classes) + 1, len(self._classes)))

    @property
    def columns(self) -> dict[str, ColumnType]:
        """The types of the extra columns to read. The target is text, so an invalid label is no error."""
        return {self._classes.name: ColumnType.TEXT} | (
            {self._weights: ColumnType.NUMBER} if self._weights else {}
        )

    def add_batch(self, table: Table, prediction: Classification) -> None:
        self._rows += len(prediction.codes)
        self._stopped += int(prediction.stopped.sum())
        self._outside += int(np.count_nonzero(prediction.codes == NO_CLASS))
        self._record_unseen_values(_find_unseen_values(self._classifier, table, prediction.codes != NO_CLASS))
        if self._classes.name not in table:
            return
        target = table[self._classes.name]
        is_labelled = (target.codes < len(target.values)) & (prediction.codes != NO_CLASS)
        weights = np.ones(len(is_labelled))
        if self._weights and self._weights in table:
            column = table[self._weights]
            weights = np.append(column.values.clip(0), 0).take(column.codes)
        self._with_class += int(is_labelled.sum())
        true_codes, predicted = self._classes.encode(target)[is_labelled], prediction.codes[is_labelled]
        np.add.at(self._confusion, (true_codes, predicted), weights[is_labelled])
        if self._measure_names:
            # Each row is one leaf. A class that training never saw has the code -1, and so no count.
            counts = (true_codes[:, None] == np.arange(len(self._classes))) * weights[is_labelled, None]
            metrics = self._create_metrics(self._classifier.search_result.totals)
            statistics = metrics.compute_leaf_statistics(
                counts, predicted, prediction.probabilities[is_labelled]
            )
            self._statistics = self._statistics + statistics.sum(axis=0)

    def _create_metrics(self, totals: np.ndarray) -> Metrics:
        return Metrics(self._quality, self._classes, totals, self._measure_names)

    def merge(self, other: PredictionSummary) -> None:
        self._rows += other._rows
        self._stopped += other._stopped
        self._outside += other._outside
        self._with_class += other._with_class
        self._confusion += other._confusion
        self._statistics = self._statistics + other._statistics
        self._record_unseen_values(other._unseen.items())

    def _record_unseen_values(self, values: Iterable[tuple[str, str]]) -> None:
        for name, value in values:
            self._unseen[name] = min(value, self._unseen.get(name, value))

    def format_lines(self) -> Iterator[str]:
        yield from format_row_notices(self._classifier, self._rows, self._stopped, self._outside)
        if self._unseen:
            examples = [
                f"{quote_text(value)} in {quote_text(name)}" for name, value in sorted(self._unseen.items())
            ]
            yield escape_control_characters(
                f"Some values were never seen in training, such as {join_names(examples)}."
            )
        if total := self._confusion.sum():
            if unlabelled_count := self._rows - self._outside - self._with_class:
                yield f"The metrics omit {format_quantity(unlabelled_count, 'row')} without a true class."
            if len(self._classes) <= _MAX_MATRIX_CLASSES:
                yield from self._format_confusion_matrix()
            correct_weight = self._confusion.trace()
            errors = format_quantity(max(total - correct_weight, 0), "error")
            accuracy, rows = correct_weight / total, format_quantity(total, "row")
            yield f"accuracy {accuracy:.4f} ({errors} in {rows})"
            yield from self._format_measures()

    def _format_confusion_matrix(self) -> Iterator[str]:
        labels = [self._classes.get_label(code) for code in range(len(self._classes))]
        confusion = self._confusion if self._confusion[-1].any() else self._confusion[:-1]
        return map(str.rstrip, format_confusion_matrix([*labels, _UNKNOWN], confusion.tolist()))

    def _format_measures(self) -> Iterator[str]:
        """Yield the task's quantifiers, computed over the training classes."""
        totals = self._confusion[:-1].sum(axis=1)
        for name in self._measure_names if totals.any() else ():
            value = float(self._create_metrics(totals).compute_value(name, self._statistics))
            yield f"{label_weighted(self._quality, name)} {value:.4g}"
