"""A fitted attribute: how one column is encoded and split, for training rows and new rows."""

import math
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal

import numpy as np

from etree.preprocessing import schema
from etree.preprocessing.encoders import CategoryEncoder, FuzzyEncoder, IntervalEncoder, Members, ValueEncoder
from etree.preprocessing.formatting import format_cut
from etree.preprocessing.matching import convert_values
from etree.tables.column_format import ColumnFormat
from etree.tables.table import Column, ColumnType

MISSING_LABEL = "(missing)"


class SplitType(IntEnum):
    MULTIWAY = 0
    THRESHOLD = 1
    BINARY = 2
    SUBSET = 3


@dataclass(frozen=True, eq=False)
class Attribute:
    """Categories have the codes 0 to `size` − 1. The code `size` is missing, and `size` + 1 is unseen."""

    name: str
    split_type: SplitType
    encoder: CategoryEncoder
    size: int  # the number of categories; `drop_training_values` keeps it
    merge: Literal["class", "chi2"] | None = None
    format: ColumnFormat | None = None  # None in a result of format 1
    has_short_thresholds: bool = False  # a threshold is a short decimal, and not the midpoint of its gap
    min_category: int = 0  # a subset split pools the categories with a lower frequency in the node

    @property
    def kind(self) -> ColumnType:
        return self.encoder.kind

    @property
    def ordered(self) -> bool:
        return self.encoder.ordered

    @property
    def fuzzy(self) -> bool:
        return isinstance(self.encoder, FuzzyEncoder)

    @property
    def numeric(self) -> bool:
        """Whether thresholds compare the column's values, as opposed to indices of ordered categories."""
        encoder = self.encoder
        has_raw_values = isinstance(encoder, ValueEncoder) and not encoder.declared
        return self.split_type is SplitType.THRESHOLD and has_raw_values and encoder.kind.is_quantity

    @property
    def values(self) -> np.ndarray:
        """The float64 number that a threshold compares, for each category code."""
        if self.numeric and isinstance(self.encoder, ValueEncoder):
            return self.encoder.values
        return np.arange(self.size, dtype=np.float64)

    def get_code_map(self, column: Column) -> np.ndarray:
        """Return the int32 category of each code of `column`, the missing code included."""
        categories = self.encoder.encode_values(column)
        return np.append(categories + (self.size - self.encoder.size), self.size).astype(np.int32)

    def encode(self, column: Column) -> np.ndarray:
        """Return the int32 category of each row."""
        return self.get_code_map(column).take(column.codes)

    def encode_numbers(self, column: Column) -> np.ndarray:
        """Return the float64 number that a threshold compares in each row; NaN if missing or unseen."""
        if self.numeric:
            return np.append(convert_values(self.kind, column), np.nan).take(column.codes)
        category_codes = self.get_code_map(column)
        return np.where(category_codes < self.size, category_codes, np.nan).take(column.codes)

    def compute_degrees(self, column: Column) -> np.ndarray:
        """Return float64 degrees of shape (rows, size + 1). The last column is missing. Rows sum to 1."""
        if not isinstance(self.encoder, FuzzyEncoder):
            raise TypeError(f"The attribute '{self.name}' is not fuzzy.")
        return self.encoder.compute_degrees(column).take(column.codes, axis=0)

    def get_label(self, code: int) -> str:
        return MISSING_LABEL if code == self.size else self.encoder.get_label(code)

    def get_members(self, code: int) -> Members:
        """Return a category's values, its Interval (the support of a fuzzy set), or OTHERS."""
        return () if code == self.size else self.encoder.get_members(code)

    def format_value(self, number: float, low: float | None = None, high: float | None = None) -> str:
        """Format a threshold as short text in (low, high], or as the first category at or above it."""
        if self.numeric:
            return format_cut(self.kind, float(number), low, high)
        if isinstance(self.encoder, IntervalEncoder):
            return self.encoder.texts[math.ceil(number) - 1]
        return self.get_label(math.ceil(number))

    def drop_training_values(self) -> Attribute:
        """Return a copy without the values of a numeric attribute, which prediction does not need."""
        return replace(self, encoder=ValueEncoder(self.kind, np.empty(0))) if self.numeric else self

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "shape": self.split_type.name.lower(),
            "size": self.size,
            "merge": self.merge,
            "has_short_thresholds": self.has_short_thresholds,
            "min_category": self.min_category,
            "scale": schema.write_encoder(self.encoder),
            "format": schema.write_format(self.format),
        }

    @classmethod
    def from_dict(cls, saved: Any) -> Attribute:
        """Load the output of `to_dict`. Raise ValueError if it is damaged."""
        record = schema.AttributeRecord.model_validate(saved)
        encoder = record.scale.build()
        attribute = cls(
            record.name,
            SplitType[record.shape.upper()],
            encoder,
            record.size,
            record.merge,
            record.format,
            record.has_short_thresholds,
            record.min_category,
        )
        has_dropped_values = attribute.numeric and encoder.size == 0
        schema.require(
            has_dropped_values or encoder.size == record.size, "the size is not the number of categories"
        )
        schema.require(
            encoder.ordered or attribute.split_type is not SplitType.THRESHOLD, "a threshold needs an order"
        )
        schema.require(
            not attribute.fuzzy or attribute.split_type is SplitType.MULTIWAY,
            "a fuzzy attribute needs a multiway split",
        )
        return attribute
