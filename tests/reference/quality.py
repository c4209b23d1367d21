"""The measures of a tree, computed from the class counts of its leaves."""

from functools import cached_property

import numpy as np
from scipy.special import xlogy

import quantifiers
from quantifiers import FourFold

TOLERANCE = 1e-12
PROBABILITY_SCORES = ("brier", "log_loss")


class TreeMeasures:
    def __init__(self, tree, classes, quality):
        self.classes = classes
        self.quality = quality
        self.leaves = tree.get_leaves()
        self.confusion = np.zeros((len(classes), len(classes)))  # true × predicted
        for leaf in self.leaves:
            self.confusion[:, leaf.prediction] += leaf.node.counts
        self.weighted_confusion = self.confusion * classes.weights[:, None]

    def count_errors(self):
        return float(self.confusion.sum() - self.confusion.trace())

    def meets_limits(self):
        return all(self.meets_limit(name, limit) for name, limit in self.quality.quantifiers.items())

    def meets_limit(self, name, limit):
        value = self.compute_measure(name, "value", limit.parameters)
        minimum = -np.inf if limit.min is None else limit.min - TOLERANCE
        maximum = np.inf if limit.max is None else limit.max + TOLERANCE
        return minimum <= value <= maximum  # false if the value is undefined

    def compute_score(self):
        score = self.compute_measure(self.quality.rank_by, "score", self.quality.rank_parameters)
        return score - self.quality.penalty * len(self.leaves)

    def compute_measure(self, name, scale, parameters):
        """`scale` is "value" for a limit, or "score" for the ranking."""
        weighted = self.weighted_confusion
        if name in PROBABILITY_SCORES:
            return self.compute_probability_loss(name) * (-1 if scale == "score" else 1)
        if name == "accuracy":
            return float(self.confusion.trace() / self.confusion.sum())
        if name == "avoided_cost":
            costs = 1 - np.eye(len(weighted)) if self.classes.costs is None else self.classes.costs
            return float(1 - (weighted * costs).sum() / (weighted.sum(axis=1) @ costs.max(axis=1)))
        formula, tables = getattr(quantifiers.get(name), scale), self.four_fold_tables
        if self.classes.chosen is not None:
            return float(formula(FourFold(*tables[self.classes.chosen]), **parameters))
        if self.quality.average in (None, "micro"):
            return float(formula(FourFold(*tables.sum(axis=0)), **parameters))
        values = formula(FourFold(*tables.T), **parameters)
        values = np.where(np.isnan(values), 0, values)
        shares = weighted.sum(axis=1) if self.quality.average == "weighted" else np.ones(len(values))
        with np.errstate(invalid="ignore"):  # inf − inf is undefined
            return float(values @ shares / shares.sum())

    def compute_probability_loss(self, name):
        counts = np.array([leaf.node.counts for leaf in self.leaves]) * self.class_weights  # leaf × class
        shares = counts / counts.sum(axis=1, keepdims=True)
        if name == "log_loss":
            return float(-xlogy(counts, shares).sum() / counts.sum())
        row_losses = ((shares[:, None, :] - np.eye(len(self.classes))) ** 2).sum(axis=2)  # leaf × true class
        return float((counts * row_losses).sum() / counts.sum())

    @property
    def class_weights(self):
        """With `quality.class`, the measures count real rows."""
        return self.classes.weights if self.classes.chosen is None else np.ones(len(self.classes))

    @cached_property
    def four_fold_tables(self):
        """The cells a, b, c and d of each class."""
        tables = [[0.0] * 4 for _ in self.confusion]
        for true, row in enumerate((self.confusion * self.class_weights[:, None]).tolist()):
            for predicted, weight in enumerate(row):
                for code, cells in enumerate(tables):
                    cells[2 * (predicted != code) + (true != code)] += weight
        return np.array(tables)
