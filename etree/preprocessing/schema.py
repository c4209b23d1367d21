"""JSON records of attributes and classes. Validation raises ValueError for a damaged record."""

import math
from collections.abc import Sequence
from dataclasses import fields
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool, StrictFloat, StrictInt

from etree.preprocessing.encoders import (
    CategoryEncoder,
    FuzzyEncoder,
    GroupEncoder,
    IntervalEncoder,
    ValueEncoder,
)
from etree.preprocessing.matching import create_value_array
from etree.tables.column_format import ColumnFormat
from etree.tables.table import ColumnType

Count = Annotated[StrictInt, Field(ge=0, lt=2**31 - 1)]
Finite = Annotated[StrictFloat, Field(allow_inf_nan=False)]
Stored = str | StrictBool | StrictFloat

_TYPES = {ValueEncoder: "values", IntervalEncoder: "intervals", GroupEncoder: "groups", FuzzyEncoder: "fuzzy"}


def require(condition: Any, message: str) -> None:
    if not condition:
        raise ValueError(message)


def to_json_value(value: Any) -> Any:
    """Convert arrays and enums to JSON types. Infinity becomes "inf"."""
    if isinstance(value, np.ndarray | np.generic):
        return to_json_value(value.tolist())
    if isinstance(value, tuple | list):
        return [to_json_value(item) for item in value]
    if isinstance(value, ColumnType):
        return value.value
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def write_encoder(encoder: CategoryEncoder) -> dict[str, Any]:
    return {"type": _TYPES[type(encoder)]} | {
        field.name: to_json_value(getattr(encoder, field.name)) for field in fields(encoder)
    }


def write_format(column_format: ColumnFormat | None) -> dict[str, Any] | None:
    """Return the fields that differ from their defaults."""
    if column_format is None:
        return None
    defaults = vars(ColumnFormat("", ColumnType.TEXT))
    changed = {
        name: to_json_value(value) for name, value in vars(column_format).items() if value != defaults[name]
    }
    return {
        "source_name": column_format.source_name,
        "stored_kind": column_format.stored_kind.value,
    } | changed


def _validate_format(column_format: ColumnFormat) -> ColumnFormat:
    require(column_format.decimal in (None, ".", ","), "the decimal mark is unknown")
    return column_format


FormatRecord = Annotated[ColumnFormat, AfterValidator(_validate_format)]


def read_values(kind: ColumnType, saved: Sequence[Any]) -> np.ndarray:
    """Validate `saved`, and return it as (values,): float64 for a quantity, and else object."""
    values = [float(value) if kind.is_quantity and value in ("inf", "-inf") else value for value in saved]
    expected = float if kind.is_quantity else str if kind is ColumnType.TEXT else bool
    require(
        all(isinstance(item, expected) and item == item for item in values),
        f"a value is not of the kind {kind}",
    )
    require(len(set(values)) == len(values), "a value is repeated")
    return create_value_array(kind, values)


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class ValuesRecord(Record):
    type: Literal["values"]
    kind: ColumnType
    values: list[Stored]
    case_sensitive: StrictBool | None
    declared: StrictBool

    def build(self) -> CategoryEncoder:
        values = read_values(self.kind, self.values)
        require(self.declared or all(a < b for a, b in pairwise(values)), "the values are not sorted")
        return ValueEncoder(self.kind, values, self.case_sensitive, self.declared)


class IntervalsRecord(Record):
    type: Literal["intervals"]
    kind: ColumnType
    cuts: tuple[float, ...]
    texts: tuple[str, ...]

    def build(self) -> CategoryEncoder:
        require(self.kind.is_quantity, "intervals need numbers or dates")
        require(all(a < b for a, b in pairwise((-math.inf, *self.cuts))), "the cuts are not sorted")
        require(len(self.texts) == len(self.cuts), "each cut needs one text")
        return IntervalEncoder(self.kind, self.cuts, self.texts)


class GroupsRecord(Record):
    type: Literal["groups"]
    kind: ColumnType
    names: tuple[str, ...]
    values: list[Stored]
    group_of: tuple[Count, ...]
    ordered: StrictBool
    case_sensitive: StrictBool | None

    def build(self) -> CategoryEncoder:
        are_groups_valid = all(group < len(self.names) for group in self.group_of)
        require(
            are_groups_valid and len(self.group_of) == len(self.values), "each value needs one named group"
        )
        values = read_values(self.kind, self.values)
        return GroupEncoder(self.kind, self.names, values, self.group_of, self.case_sensitive, self.ordered)


class FuzzyRecord(Record):
    type: Literal["fuzzy"]
    kind: ColumnType
    names: tuple[str, ...]
    corners: tuple[tuple[float, float, float, float], ...]

    def build(self) -> CategoryEncoder:
        require(self.kind.is_quantity, "fuzzy sets need numbers or dates")
        require(len(self.names) == len(self.corners), "each fuzzy set needs one name")
        require(all(a <= b <= c <= d for a, b, c, d in self.corners), "the corners are not sorted")
        return FuzzyEncoder(self.kind, self.names, self.corners)


class AttributeRecord(Record):
    name: str
    shape: Literal["multiway", "threshold", "binary", "subset"]
    size: Count
    merge: Literal["class", "chi2"] | None
    has_short_thresholds: StrictBool = False
    min_category: Count = 0
    scale: Annotated[ValuesRecord | IntervalsRecord | GroupsRecord | FuzzyRecord, Field(discriminator="type")]
    format: FormatRecord | None = None


class GroupingRecord(Record):
    attribute: Any
    labels: tuple[str, ...]
    unseen: str | None


class ClassesRecord(Record):
    name: str
    kind: ColumnType
    values: list[Stored]
    case_sensitive: StrictBool | None
    weights: list[Annotated[Finite, Field(ge=0)]]
    costs: list[list[Finite]] | None
    chosen: Count | None
    free_labels: StrictBool = False
    prior_weight: Annotated[Finite, Field(ge=0)] = 0.0
    grouping: GroupingRecord | None = None
    format: FormatRecord | None = None
