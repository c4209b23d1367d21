"""Building blocks of the task model: the section base class, shorthand notations and field types."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import core_schema

import quantifiers
from etree.errors import format_suggestion
from etree.task.errors import TaskValueError, describe_value
from etree.task.scalars import (
    CELL,
    CORNER,
    CUT,
    FLAG,
    FRACTION,
    LABEL,
    LABEL_SCHEMA,
    LITERAL,
    NON_NEGATIVE,
    NUMBER,
    PERCENT_SCHEMA,
    PROPER_FRACTION,
    TEXT,
    ScalarParser,
    create_choice_parser,
    create_integer_parser,
    create_value_error,
    parse_number,
    parse_percent,
)
from etree.utils.limits import MAX_BRANCHES


class UnknownKeyError(TaskValueError):
    """A key that its section does not define. The loader adds a hint if another section does."""


class Section(BaseModel):
    """An immutable mapping of task keys that rejects unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", populate_by_name=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, value: Any) -> Any:
        if value is None:  # a section whose keys are all commented out
            return {}
        if isinstance(value, cls):
            return value
        keys = get_field_names(cls)
        if not isinstance(value, dict):
            raise create_value_error(f"a map of keys such as '{next(iter(keys))}: …'", value)
        for key in value:
            if key not in keys and key not in keys.values():
                raise UnknownKeyError(f"unknown key. {format_suggestion(str(key)[:100], keys)}", str(key))
        return value

    def __eq__(self, other: object) -> bool:
        """Compare the values, whether they are explicit or defaults."""
        return type(other) is type(self) and self.__dict__ == other.__dict__


@cache
def get_field_names(section: type[Section]) -> dict[str, str]:
    """Return task key → field name."""
    return {field.alias or name: name for name, field in section.model_fields.items()}


class Amount(Section):
    """An absolute number, or a percentage of a total that depends on the table."""

    value: float
    percent: bool = False

    def resolve(self, total: float) -> int:
        """Return the row count for `total` rows, rounded down exactly: in floats, 29% of 100 is 28."""
        if not self.percent:
            return math.floor(self.value)
        return math.floor(Fraction(str(self.value)) * Fraction(str(total)) / 100)

    def __str__(self) -> str:
        return str(self.value).removesuffix(".0") + "%" * self.percent


def _parse_amount(value: Any) -> Amount | None:
    if isinstance(value, Amount):
        return value
    if parse_percent(value) >= 0:
        return Amount(value=parse_percent(value), percent=True)
    return Amount(value=parse_number(value)) if parse_number(value) >= 0 else None


def _parse_row_count(value: Any) -> Amount:
    rows = _parse_amount(value)
    # Rounded down, 0.05 would silently mean no limit where 5% was meant.
    if rows is None or (rows.value > 100 if rows.percent else 0 < rows.value < 1):
        raise create_value_error("a number of rows, or a percentage such as 5%", value)
    return rows


def _parse_leaf_size(value: Any) -> int | Amount:
    size = _parse_row_count(value)
    if not size.percent and not (size.value >= 1 and size.value.is_integer()):
        raise create_value_error("a whole number of rows from 1, or a percentage such as 5%", value)
    return size if size.percent else int(size.value)


def _parse_margin(value: Any) -> Amount:
    margin = _parse_amount(value)
    if margin is None:
        raise create_value_error(
            "a difference in score such as 0.01, or a percentage of the loss such as 5%", value
        )
    return margin


_AMOUNT_SCHEMA = {"anyOf": [{"type": "number", "minimum": 0}, PERCENT_SCHEMA]}
ROW_COUNT = ScalarParser(_parse_row_count, _AMOUNT_SCHEMA)
LEAF_SIZE = ScalarParser(_parse_leaf_size, {"anyOf": [{"type": "integer", "minimum": 1}, PERCENT_SCHEMA]})
MARGIN = ScalarParser(_parse_margin, _AMOUNT_SCHEMA)


_ATTRIBUTE_KEYWORD = create_choice_parser("each", "threshold", "binary", "subset", "mdl")
PRUNE_METHOD = create_choice_parser("cost_complexity", "reduced_error", "pessimistic")


@dataclass(frozen=True, eq=False)
class Shorthand:
    """An annotation that expands a shorthand before validation, and adds it to the JSON Schema."""

    expand: Callable[[Any], Any]
    create_short_schema: Callable[[dict[str, Any]], dict[str, Any]]  # from the schema of the long form

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(self.expand, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        long_form = handler(schema)
        return {"anyOf": [long_form, self.create_short_schema(long_form)]}


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _expand_list(value: Any) -> Any:
    if value is None:
        return []
    return [value] if _is_scalar(value) else value


def _expand_named_map(value: Any) -> Any:
    """Expand one name, or a list of names and maps, to a map."""
    value = [value] if _is_scalar(value) else value
    if not isinstance(value, list | tuple):
        return value
    named: dict[Any, Any] = {}
    for index, entry in enumerate(value):
        if not isinstance(entry, dict) and not _is_scalar(entry):
            raise TaskValueError(create_value_error("a name", entry).text, index)
        for name, setting in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            if name in named:
                raise TaskValueError(f"{describe_value(name)} is listed twice.", index)
            named[name] = setting
    return named


def _expand_attribute(value: Any) -> Any:
    if not _is_scalar(value):
        return value
    if value in ("equal_width", "equal_frequency", "fuzzy"):
        raise TaskValueError(f"'{value}' needs a number, as in {{{value}: 5}}.")
    word = _ATTRIBUTE_KEYWORD.parse(value)
    return {"mdl": True} if word == "mdl" else {"split": word}


def expand_scalar_limit(name: str, value: Any) -> dict[str, Any]:
    """Expand a number to a `min` limit, or to a `max` limit if lower values of the measure are better."""
    is_upper = name in quantifiers.names() and quantifiers.get(name).lower_is_better
    return {"max" if is_upper else "min": value}


def _expand_limits(value: Any) -> Any:
    named = _expand_named_map(value) or {}
    if not isinstance(named, dict):
        return named
    return {name: _expand_limit(TEXT.parse(name), limit) for name, limit in named.items()}


def _expand_limit(name: str, limit: Any) -> Any:
    """Move the keys other than `min` and `max` to `parameters`."""
    if limit is None or isinstance(limit, Section):
        return limit
    if not isinstance(limit, dict):
        try:
            return expand_scalar_limit(name, NUMBER.parse(limit))
        except TaskValueError as error:
            raise TaskValueError(error.text, name) from None
    bounds = {key: value for key, value in limit.items() if key in ("min", "max")}
    return bounds | {"parameters": {key: value for key, value in limit.items() if key not in bounds}}


def _expand_prune(value: Any) -> Any:
    method = PRUNE_METHOD.allow_none("none").parse(value) if _is_scalar(value) else value
    return {"method": method} if isinstance(method, str) else method


def _create_names_schema(long_form: dict[str, Any]) -> dict[str, Any]:
    return {
        "anyOf": [
            {"enum": [None]},
            TEXT.schema,
            {"type": "array", "items": {"anyOf": [TEXT.schema, long_form]}},
        ]
    }


ONE_OR_MANY = Shorthand(_expand_list, lambda _: LABEL_SCHEMA)
NAMED_MAP = Shorthand(_expand_named_map, _create_names_schema)
LIMITS = Shorthand(_expand_limits, _create_names_schema)
SOURCE = Shorthand(
    lambda value: {"path": value} if _is_scalar(value) else value, lambda _: {"type": "string"}
)
ATTRIBUTE = Shorthand(_expand_attribute, lambda _: {"enum": [*_ATTRIBUTE_KEYWORD.schema["enum"], None]})
PRUNE = Shorthand(_expand_prune, lambda _: {"enum": [*PRUNE_METHOD.schema["enum"], "none"]})
NULL_AS_EMPTY = Shorthand(lambda value: {} if value is None else value, lambda _: {"type": "null"})


@dataclass(frozen=True, eq=False)
class MapOr:
    """An annotation for a value that is a map of `map_type`, or else of `other_type`.

    A plain union would report an error for each of its members.
    """

    map_type: Any
    other_type: Any

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.tagged_union_schema(
            {
                MAP_TAG: handler.generate_schema(self.map_type),
                OTHER_TAG: handler.generate_schema(self.other_type),
            },
            lambda value: MAP_TAG if isinstance(value, dict | Section) else OTHER_TAG,
        )


# Union tags appear in pydantic's error locations. Negative integers cannot collide with list indices.
MAP_TAG, OTHER_TAG = -1, -2


Label = str | bool | int | float  # unparsed: the type of the column determines what it matches

OneLabel = Annotated[Label, LABEL]
Labels = Annotated[tuple[OneLabel, ...], ONE_OR_MANY]
Text = Annotated[str, TEXT]
Texts = Annotated[tuple[Text, ...], ONE_OR_MANY]
Flag = Annotated[bool, FLAG]
Number = Annotated[float, NUMBER]
NonNegative = Annotated[float, NON_NEGATIVE]
ProperFraction = Annotated[float, PROPER_FRACTION]
Count = Annotated[int, create_integer_parser(1)]
CountOrNone = Annotated[int | None, create_integer_parser(1).allow_none("none")]
COUNT_OR_ALL = create_integer_parser(1).allow_none("all")
CountOrAll = Annotated[int | None, COUNT_OR_ALL]
CountByDepth = Annotated[
    int | tuple[int | None, ...] | None,
    ScalarParser(
        lambda value: (
            tuple(map(COUNT_OR_ALL.parse, value))
            if isinstance(value, list | tuple)
            else COUNT_OR_ALL.parse(value)
        ),
        {"anyOf": [COUNT_OR_ALL.schema, {"type": "array", "items": COUNT_OR_ALL.schema, "minItems": 1}]},
    ),
]
IntervalCount = Annotated[int, create_integer_parser(2, MAX_BRANCHES)]
Seed = Annotated[int, create_integer_parser(0, 2**32 - 1)]
Corner = Annotated[float, CORNER]
Trapezoids = dict[Text, tuple[Corner, Corner, Corner, Corner]]
PerClass = dict[OneLabel, NonNegative]
Balanced = Annotated[Literal["balanced"], LITERAL]
Fuzzy = Annotated[int | Trapezoids, MapOr(Trapezoids, IntervalCount)]
ClassWeight = Annotated[Balanced | PerClass, MapOr(PerClass, Balanced)]
Cuts = Annotated[tuple[Annotated[Label, CUT], ...], ONE_OR_MANY]
Cells = Annotated[tuple[Annotated[str, CELL], ...], ONE_OR_MANY]
UnitFraction = Annotated[float, FRACTION]
RowCount = Annotated[Amount, ROW_COUNT]
ColumnTypeName = Annotated[Literal["text", "number", "boolean", "date", "time", "duration"], LITERAL]
