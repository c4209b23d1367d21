"""Sets of training rows as bit masks, and their class counts."""

from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np
from bitarray import bitarray
from bitarray.util import count_and

WEIGHT_TOLERANCE = 1e-8


def is_below(value, limit):
    """Compare a sum of weights with its limit, within their relative tolerance."""
    return value < limit * (1 - WEIGHT_TOLERANCE)


def create_mask(flags):
    mask = bitarray()
    mask.pack(flags.tobytes())
    return mask


@dataclass(frozen=True, eq=False)
class RowSet:
    mask: bitarray
    weights: np.ndarray | None  # row weight × fuzzy degrees, for all rows of the table; None if all are 1

    def __or__(self, other):
        if self.weights is None:
            return RowSet(self.mask | other.mask, None)
        return RowSet(self.mask | other.mask, self.get_weights() + other.get_weights())

    def to_bytes(self):
        return (self.mask if self.weights is None else self.get_weights().round(9)).tobytes()

    def get_weights(self):
        """Return the weight in this set of each row of the table, which is 0 outside the mask."""
        flags = np.frombuffer(self.mask.unpack(), dtype=bool)
        return flags * (1.0 if self.weights is None else self.weights)


class RowCounter:
    def __init__(self, dataset):
        self.dataset = dataset
        self.classes = dataset.classes
        self.class_masks = [create_mask(dataset.target == code) for code in range(len(self.classes))]
        self.category_masks = [
            [create_mask(codes == code) for code in range(attribute.size + 1)]
            for attribute, codes in zip(dataset.attributes, dataset.codes, strict=True)
        ]
        weights = dataset.weights
        if weights is None and dataset.degrees:
            weights = np.ones(len(dataset.target))
        self.all_rows = RowSet(reduce(or_, self.class_masks), weights)

    def count_classes(self, rows):
        """Return the weight of each class in `rows`, before class weights."""
        if rows.weights is None:
            return np.array([count_and(rows.mask, mask) for mask in self.class_masks], dtype=float)
        return np.bincount(self.dataset.target, rows.get_weights(), len(self.class_masks))

    def filter_rows(self, rows, attribute_index, codes):
        """Return the part of `rows` whose category is in `codes`."""
        if attribute_index in self.dataset.degrees:
            value_degrees, value_codes = self.dataset.degrees[attribute_index]
            degrees = value_degrees[:, list(codes)].sum(axis=1)[value_codes]
            return RowSet(rows.mask & create_mask(degrees > 0), rows.weights * degrees)
        masks = self.category_masks[attribute_index]
        return RowSet(rows.mask & reduce(or_, (masks[code] for code in codes)), rows.weights)

    def count_categories(self, rows, attribute_index):
        """Return code → class counts, for the categories that occur in `rows`."""
        codes = range(len(self.category_masks[attribute_index]))
        subsets = ((code, self.filter_rows(rows, attribute_index, [code])) for code in codes)
        return {code: self.count_classes(subset) for code, subset in subsets if subset.mask.any()}

    def predict_class(self, counts):
        weighted = counts * self.classes.weights
        utilities = (weighted if self.classes.costs is None else -(weighted @ self.classes.costs)).tolist()
        best = max(utilities)
        return next(code for code, utility in enumerate(utilities) if utility >= best - 1e-12 * abs(best))
