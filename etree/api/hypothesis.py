"""A hypothesis as a `Result` returns it."""

from dataclasses import fields
from typing import Any

import numpy as np
lazy from bitarray import bitarray

from etree.api.rows import read_rows
from etree.errors import ETreeError, format_suggestion
from etree.preprocessing.target import Classes
from etree.results.classifier import Classifier, ClassifierMember
from etree.results.ensemble import VotingEnsemble
from etree.results.hypotheses import Hypothesis
from etree.results.search_result import SearchResult
from etree.trees.encoding import encode_rows
from etree.trees.prediction import Predictor
from etree.views.terminal import format_hypothesis
lazy from etree.views.captions import format_headline
lazy from etree.views.exports import export_hypothesis
lazy from etree.views.plots import plot_tree


class BoundHypothesis(Hypothesis):
    """A hypothesis that knows its search result, so that it can be applied, printed and drawn alone."""

    def __init__(self, hypothesis: Hypothesis, search_result: SearchResult) -> None:
        super().__init__(**_get_fields(hypothesis))
        self._search_result = search_result

    def unbind(self) -> Hypothesis:
        return Hypothesis(**_get_fields(self))

    def predict(self, data: Any) -> np.ndarray:
        """Return the class of each row of a frame or file. A row outside `where` gets None."""
        return self._create_classifier().classify(data, probabilities=False).labels

    def predict_proba(self, data: Any) -> np.ndarray:
        """Return float64[row, class]. A row outside `where` gets NaN."""
        return self._create_classifier().classify(data).probabilities

    def covered_rows(self, data: Any = None, label: Any = None) -> bitarray:
        """Return one bit per row, set where the tree predicts `label`, which defaults to `quality.class`.

        `data` is a frame or a file, by default the training rows.
        """
        classes = self.tree.classes
        class_code = classes.chosen if label is None else _find_class(classes, label)
        if class_code is None:
            raise ETreeError("The task has no quality.class. Name the class as `label`.")
        table, is_covered = read_rows(self._search_result, data, self.tree.used_attributes)
        codes = Predictor(self.tree).predict_codes(encode_rows(self.tree.used_attributes, table))
        bits = bitarray()
        bits.pack((is_covered & (codes == class_code)).tobytes())
        return bits

    def export(self, format: str = "text", **options: object) -> str:
        """Return the tree in a format of `etree show`."""
        return export_hypothesis(self, self._search_result, format, **options)

    def plot(self, axes: Any = None) -> Any:
        """Draw the tree with matplotlib, on `axes` or in a new figure, and return the axes."""
        return plot_tree(self.tree, format_headline(self, self._search_result), axes)

    def __str__(self) -> str:
        return format_hypothesis(self)

    def _repr_svg_(self) -> str:
        return self.export("svg")

    def __eq__(self, other: object) -> bool:
        """A result builds its hypotheses on each access, and `in` should still find them."""
        return isinstance(other, BoundHypothesis) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def _create_classifier(self) -> Classifier:
        member = ClassifierMember(VotingEnsemble([self.tree]), self._search_result.row_filters)
        return Classifier(self._search_result, [member])

    @property
    def _identity(self) -> tuple[int, int, bytes]:
        return self.rank, id(self.tree.graph), self.tree.node_records.tobytes()


def _get_fields(hypothesis: Hypothesis) -> dict[str, Any]:
    return {field.name: getattr(hypothesis, field.name) for field in fields(hypothesis)}


def _find_class(classes: Classes, label: Any) -> int:
    texts = list(map(classes.get_label, range(len(classes))))
    for candidates in (list(classes.labels), texts):
        if label in candidates:
            return candidates.index(label)
    raise ETreeError(f"There is no class {label!r}. {format_suggestion(str(label), texts)}")
