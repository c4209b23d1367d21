"""Conditions: conjunctions of categories, and the rows that meet them."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.column_selection import get_column
from etree.preprocessing.dataset import Dataset
from etree.preprocessing.encoders import IntervalEncoder
from etree.preprocessing.fitting import AttributeFitter
from etree.preprocessing.formatting import format_value
from etree.preprocessing.row_filter import RowFilter, format_row_filters, match_row_filters
from etree.preprocessing.statistics import LocalColumnStatistics
from etree.tables.normalization import quote_text
from etree.tables.table import Column, Table
from etree.task import AttributeSetting, Conditions
from etree.utils.limits import MAX_CONDITIONS

Literals = tuple[tuple[int, int], ...]  # (attribute index, category code)

MAX_UNBINNED_VALUES = 10  # a column of numbers or dates with more values than this is cut into quartiles
_QUARTILES = AttributeSetting(equal_frequency=4)
_BATCH_WORDS = 1 << 20


def create_condition_filters(attributes: Sequence[Attribute], literals: Literals) -> tuple[RowFilter, ...]:
    return tuple(
        RowFilter(attributes[attribute_index], (code,), _format_literal(attributes[attribute_index], code))
        for attribute_index, code in literals
    )


def compute_condition_mask(table: Table, attributes: Sequence[Attribute], literals: Literals) -> np.ndarray:
    """Return bool (rows,): whether each row meets all `literals`."""
    return match_row_filters(table, create_condition_filters(attributes, literals))


def format_condition(attributes: Sequence[Attribute], literals: Literals) -> str:
    return format_row_filters(create_condition_filters(attributes, literals)) or "all rows"


def create_where_section(table: Table, attributes: Sequence[Attribute], literals: Literals) -> dict[str, Any]:
    """Return the `where` section that selects the same rows of `table`."""
    where: dict[str, Any] = {}
    for attribute_index, code in literals:
        attribute, column = attributes[attribute_index], table[attributes[attribute_index].name]
        values = column.values[attribute.get_code_map(column)[:-1] == code]
        if code == attribute.size:
            where[column.name] = ["?"]
        elif isinstance(attribute.encoder, IntervalEncoder):
            low, high = (format_value(column.kind, value) for value in values[[0, -1]])
            where[column.name] = {"min": low, "max": high}
        else:
            where[column.name] = [format_value(column.kind, value) for value in values]
    return where


def _format_literal(attribute: Attribute, code: int) -> str:
    if code == attribute.size:
        return f"{attribute.name} is missing"
    label = attribute.get_label(code)
    if isinstance(attribute.encoder, IntervalEncoder):
        return f"{attribute.name} {'in ' * label.startswith('[')}{label}"
    return f"{attribute.name} = {label}"


class Conjunctions:
    """The frequent conditions, shortest first. Of several with the same rows, only the first is kept."""

    def __init__(self, dataset: Dataset, settings: Conditions) -> None:
        table, self._weights, self._settings = dataset.table, dataset.weights, settings
        statistics = LocalColumnStatistics(table[dataset.classes.name], dataset.weights)
        fitter = AttributeFitter(statistics, "each", dataset.classes.case_sensitive)
        columns = [get_column(table, name, "conditions.attributes") for name in settings.attributes]
        if statistics.target in columns:
            raise ETreeError("conditions.attributes: the target cannot be part of a condition. Remove it.")
        self.attributes = tuple(
            _fit_condition_attribute(fitter, column, setting)
            for column, setting in zip(columns, settings.attributes.values(), strict=True)
        )
        self.notices = tuple(fitter.notices)
        self._min_weight = max(
            settings.min_frequency.resolve(statistics.sum_by_value(statistics.target).sum()), 5e-324
        )
        self._root_mask = _pack_bits(np.ones(len(table), bool))
        codes = list(map(Attribute.encode, self.attributes, columns, strict=True))
        self._literals = [
            (attribute_index, code)
            for attribute_index, column in enumerate(codes)
            for code in np.flatnonzero(np.bincount(column, self._weights) >= self._min_weight).tolist()
        ]
        self._validate_condition_count(len(self._literals))
        self._literal_indices = {
            literal: literal_index for literal_index, literal in enumerate(self._literals)
        }
        self._masks = np.empty((len(self._literals), len(self._root_mask)), np.uint64)
        for literal_index, (attribute_index, code) in enumerate(self._literals):
            self._masks[literal_index] = _pack_bits(codes[attribute_index] == code)
        self.conditions = self._enumerate_conditions()

    def get_mask(self, literals: Literals) -> np.ndarray:
        """Return uint64[word], with one bit per row."""
        mask = self._root_mask
        for literal in literals:
            mask = mask & self._masks[self._literal_indices[literal]]
        return mask

    def _enumerate_conditions(self) -> list[Literals]:
        conditions: list[Literals] = []
        seen_digests = {hashlib.sha1(self._root_mask.data).digest()}
        level: list[Literals] = [()]
        while level and len(level[0]) < self._settings.max_length:
            previous_count = len(conditions)
            for prefix in level:
                for literal, mask in self._iterate_extensions(prefix):
                    if (digest := hashlib.sha1(mask.data).digest()) not in seen_digests:
                        seen_digests.add(digest)
                        conditions.append((*prefix, literal))
                        self._validate_condition_count(len(conditions))
            level = conditions[previous_count:]
        return conditions

    def _iterate_extensions(self, prefix: Literals) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
        """Yield the later literals that keep `prefix` frequent, each with the mask of the conjunction.

        A mask is uint64 (words,).
        """
        mask, batch_size = self.get_mask(prefix), max(_BATCH_WORDS // len(self._root_mask), 1)
        max_weight = 1 if self._weights is None else self._weights.max()
        for start in range(
            self._literal_indices[prefix[-1]] + 1 if prefix else 0, len(self._literals), batch_size
        ):
            masks = self._masks[start : start + batch_size] & mask
            for literal_index in np.flatnonzero(
                np.bitwise_count(masks).sum(axis=1) * max_weight >= self._min_weight
            ):
                if (
                    self._weights is None
                    or _sum_weights(masks[literal_index], self._weights) >= self._min_weight
                ):
                    yield self._literals[start + literal_index], masks[literal_index]

    def _validate_condition_count(self, condition_count: int) -> None:
        if condition_count > MAX_CONDITIONS:
            raise ETreeError(
                f"There are more than {MAX_CONDITIONS:,} conditions, which is the limit. Raise "
                "conditions.min_frequency, lower conditions.max_length, or list fewer conditions.attributes."
            )


def _fit_condition_attribute(fitter: AttributeFitter, column: Column, setting: AttributeSetting) -> Attribute:
    if setting.fuzzy or setting.merge or setting.split in ("threshold", "binary", "subset"):
        key = "fuzzy" if setting.fuzzy else "merge" if setting.merge else setting.split
        raise ETreeError(
            f"conditions.attributes: {quote_text(column.name)} has `{key}`, but a condition needs fixed, "
            "crisp categories. Use `each`, intervals or `groups`."
        )
    if (
        setting == AttributeSetting()
        and column.values.dtype != object
        and len(column.values) > MAX_UNBINNED_VALUES
    ):
        setting = _QUARTILES
    return fitter.fit(column, setting.model_copy(update={"split": "each"}))


def _pack_bits(row_mask: np.ndarray) -> np.ndarray:
    """Pack bool (rows,) into uint64 (words,), padded with zeros."""
    return np.packbits(np.append(row_mask, np.zeros(-len(row_mask) % 64, bool))).view(np.uint64)


def _sum_weights(mask: np.ndarray, weights: np.ndarray) -> float:
    """Sum float64 (rows,) `weights` over the rows in the uint64 (words,) `mask`."""
    return float(weights @ np.unpackbits(mask.view(np.uint8), count=len(weights)))
