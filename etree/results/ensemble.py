"""Predict by one tree or by the soft vote of several."""

from collections.abc import Sequence

import numpy as np

from etree.errors import ETreeError
from etree.tables.table import Table
from etree.trees.encoding import EncodedRows, collect_used_attributes, encode_rows
from etree.trees.prediction import Prediction, Predictor, choose_classes
from etree.trees.tree import Tree

_BATCH_CELLS = 4_000_000  # probabilities held at one time


def compute_vote_weights(scores: Sequence[float] | np.ndarray) -> np.ndarray:
    """Return float64 weights that sum to 1, in proportion to `scores`.

    NaN and negative scores get 0, and infinite scores share all the weight.
    If no score is positive, the weights are equal.
    """
    weights = np.fmax(np.asarray(scores, np.float64), 0)
    if np.isinf(weights).any():
        weights = np.isinf(weights).astype(np.float64)
    weights = weights / weights.max() if weights.any() else np.ones(len(weights))
    return weights / weights.sum()


class VotingEnsemble:
    """Trees of one search, whose class probabilities are averaged with the vote weights."""

    def __init__(self, trees: Sequence[Tree], scores: Sequence[float] | np.ndarray | None = None) -> None:
        if not trees:
            raise ETreeError("A vote needs at least one tree.")
        weights = compute_vote_weights(np.ones(len(trees)) if scores is None else scores)
        self._members = [
            (Predictor(tree), weight) for tree, weight in zip(trees, weights.tolist(), strict=True) if weight
        ]
        self.classes = trees[0].classes
        self.attributes = collect_used_attributes(predictor.tree for predictor, _ in self._members)

    def predict(self, table: Table | EncodedRows) -> Prediction:
        """Predict each row. A row is `stopped` if it matched no branch in any one tree."""
        rows = encode_rows(self.attributes, table) if isinstance(table, Table) else table
        if len(self._members) == 1:
            return self._members[0][0].predict(rows)
        probabilities, stopped = np.zeros((len(rows), len(self.classes))), np.zeros(len(rows), bool)
        for predictor, weight in self._members:
            prediction = predictor.predict(rows)
            probabilities += weight * prediction.probabilities
            stopped |= prediction.stopped
        # A free label need not be its leaf's most probable class, so the labels themselves are counted.
        support = self.count_votes(rows) if self.classes.free_labels else probabilities
        return Prediction(choose_classes(support, self.classes), probabilities, stopped)

    def predict_codes(self, rows: EncodedRows) -> np.ndarray:
        """Return each row's integer class code, with memory independent of rows × classes."""
        if len(self._members) == 1 and not rows.degrees:
            return self._members[0][0].predict_codes(rows)
        batch_size = max(_BATCH_CELLS // len(self.classes), 1)
        starts = range(0, max(len(rows), 1), batch_size)
        return np.concatenate([self.predict(rows.slice(start, start + batch_size)).codes for start in starts])

    def find_nodes(self, rows: EncodedRows) -> np.ndarray:
        """Return the int32 preorder index of the node where each row ends in the first tree."""
        return self._members[0][0].find_nodes(rows)

    def count_votes(self, rows: EncodedRows) -> np.ndarray:
        """Return float64 (rows, classes): the total vote weight of the trees that predict each class."""
        votes = np.zeros((len(rows), len(self.classes)))
        for predictor, weight in self._members:
            votes[np.arange(len(rows)), predictor.predict_codes(rows)] += weight
        return votes


def vote(
    trees: Sequence[Tree], table: Table | EncodedRows, weights: Sequence[float] | np.ndarray | None = None
) -> Prediction:
    """`weights` may be any scores: see `compute_vote_weights`."""
    return VotingEnsemble(trees, weights).predict(table)
