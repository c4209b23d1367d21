"""Parsers of scalar values. YAML scalars are loaded as strings, so each field parses its own."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from pydantic_core import core_schema

from etree.errors import format_suggestion
from etree.task.errors import TaskValueError, describe_value

_NUMBER_PATTERN = re.compile(r"[-+]?(\d[\d_]*(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_BOOLEAN_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MAX_INTEGER = 2**63 - 1
_BYTES_PER_UNIT = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_SECONDS_PER_UNIT = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}

PERCENT_SCHEMA = {"type": "string", "pattern": r"^[0-9.e+-]+ ?%$"}
LABEL_SCHEMA = {"type": ["string", "number", "boolean"]}


@dataclass(frozen=True, eq=False)
class ScalarParser:
    """An annotation with a parser for pydantic, and the JSON Schema of what the parser accepts."""

    parse: Callable[[Any], Any]
    schema: dict[str, Any]

    def allow_none(self, word: str) -> ScalarParser:
        """Return a parser that also converts null, `none` and `word` to None."""
        words = {word, "none"}

        def read(value: Any) -> Any:
            if value is None or (isinstance(value, str) and value.lower() in words):
                return None
            try:
                return self.parse(value)
            except TaskValueError as error:
                raise TaskValueError(f"{error.text} It may also be '{word}'.") from None

        return ScalarParser(read, {"anyOf": [self.schema, {"enum": [*sorted(words), None]}]})

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self.parse)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        return dict(self.schema)


def create_value_error(expected: str, value: Any) -> TaskValueError:
    """Return the error for a `value` that is not `expected`."""
    has_decimal_comma = isinstance(value, str) and re.fullmatch(r"\d+,\d+ ?%?", value)
    hint = " Write numbers with a decimal point and no commas." if has_decimal_comma else ""
    return TaskValueError(f"expected {expected}, not {describe_value(value)}.{hint}")


def parse_number(value: Any) -> float:
    """Return `value` as a finite float, or else NaN, which fails every range check."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return math.nan
    if isinstance(value, str) and not _NUMBER_PATTERN.fullmatch(value.strip()):
        return math.nan
    try:
        parsed = float(value)
    except ValueError, OverflowError:
        return math.nan
    return parsed if math.isfinite(parsed) else math.nan


def parse_percent(value: Any) -> float:
    """Return the number before a percent sign, or else NaN."""
    return parse_number(value[:-1]) if isinstance(value, str) and value.endswith("%") else math.nan


def parse_exact_number(value: Any) -> float:
    """Return `value` as a number, or else NaN. An integer keeps all its digits."""
    parsed = parse_number(value)
    is_integer = isinstance(value, int) or (isinstance(value, str) and re.fullmatch(r"-?\d{1,300}", value))
    return int(value) if is_integer and not math.isnan(parsed) else parsed


def create_integer_parser(minimum: int, maximum: int = _MAX_INTEGER) -> ScalarParser:
    is_bounded = maximum < _MAX_INTEGER
    expected = (
        f"a whole number from {minimum} to {maximum:,}"
        if is_bounded
        else f"a whole number of {minimum} or more"
    )

    def read(value: Any) -> int:
        parsed = parse_exact_number(value)
        if parsed > maximum and not is_bounded:
            raise TaskValueError(f"{describe_value(value)} is too large.")
        if not minimum <= parsed <= maximum or parsed != int(parsed):
            raise create_value_error(expected, value)
        return int(parsed)

    return ScalarParser(
        read, {"type": "integer", "minimum": minimum} | ({"maximum": maximum} if is_bounded else {})
    )


def create_number_parser(expected: str, is_valid: Callable[[float], bool], **bounds: float) -> ScalarParser:
    """Return a parser of numbers. It accepts percentages: 80% is 0.8."""

    def read(value: Any) -> float:
        percent = parse_percent(value)
        parsed = parse_number(value) if math.isnan(percent) else percent / 100
        if math.isnan(parsed) or not is_valid(parsed):
            raise create_value_error(expected, value)
        return parsed

    return ScalarParser(read, {"anyOf": [{"type": "number", **bounds}, PERCENT_SCHEMA]})


def create_choice_parser(*words: str) -> ScalarParser:
    def read(value: Any) -> str:
        if isinstance(value, str) and value.lower() in words:
            return value.lower()
        if value is None and "none" in words:
            return "none"
        description = describe_value(value)
        hint = format_suggestion(description[1:-1], words)
        raise TaskValueError(f"{description} is not a choice here. {hint}")

    return ScalarParser(read, {"enum": list(words)})


class _LiteralParser:
    """An annotation that parses the members of a `Literal`, case-insensitively."""

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_before_validator_function(
            create_choice_parser(*get_args(source)).parse, handler(source)
        )


def _parse_with_unit(value: Any, units: dict[str, Any]) -> float:
    if not isinstance(value, str):
        return parse_number(value)
    digits = value.lower().rstrip("abcdefghijklmnopqrstuvwxyz")
    return parse_number(digits) * units.get(value[len(digits) :].lower(), math.nan)


def _parse_size(value: Any) -> int:
    size = _parse_with_unit(value, _BYTES_PER_UNIT)
    if not 1000 <= size <= _MAX_INTEGER:  # a smaller number lacks its unit
        raise create_value_error("a size such as 500MB or 2GB", value)
    return int(size)


def _parse_duration(value: Any) -> float:
    seconds = _parse_with_unit(value, _SECONDS_PER_UNIT)
    if not 0 < seconds < math.inf:
        raise create_value_error("seconds above 0, or a time such as 5min or 2h", value)
    return seconds


def _parse_flag(value: Any) -> bool:
    if not isinstance(value, str | bool) or str(value).lower() not in _BOOLEAN_WORDS:
        raise create_value_error("true or false", value)
    return _BOOLEAN_WORDS[str(value).lower()]


def _parse_label(value: Any) -> str | bool | int | float:
    if not isinstance(value, str | bool) and math.isnan(parse_number(value)):
        raise create_value_error("one value", value)
    return value


def _parse_text(value: Any) -> str:
    if value == "" or (not isinstance(value, str) and math.isnan(parse_number(value))):
        raise create_value_error("a name or other text", value)
    return str(value)


def _parse_cut(value: Any) -> str | bool | int | float:
    """Convert to a number only if that is lossless: a date, or the code `07`, stays a string."""
    parsed = parse_exact_number(value)
    return parsed if str(parsed) == value and not math.isnan(parsed) else _parse_label(value)


def _parse_corner(value: Any) -> float:
    if str(value).lower().replace(".", "") in ("inf", "+inf", "-inf"):
        return -math.inf if str(value).startswith("-") else math.inf
    return NUMBER.parse(value)


LITERAL = _LiteralParser()
FLAG = ScalarParser(_parse_flag, {"type": "boolean"})
LABEL = ScalarParser(_parse_label, LABEL_SCHEMA)
TEXT = ScalarParser(_parse_text, {"type": ["string", "number"]})
CELL = ScalarParser(lambda value: str(_parse_label(value)), LABEL_SCHEMA)
CUT = ScalarParser(_parse_cut, LABEL_SCHEMA)
CORNER = ScalarParser(_parse_corner, {"anyOf": [{"type": "number"}, {"enum": ["inf", "-inf"]}]})
SIZE = ScalarParser(_parse_size, {"type": ["number", "string"]})
DURATION = ScalarParser(_parse_duration, {"type": ["number", "string"]})
NUMBER = create_number_parser("a number", math.isfinite)
NON_NEGATIVE = create_number_parser("a number of 0 or more", lambda x: x >= 0, minimum=0)
FRACTION = create_number_parser(
    "a share from 0 to 1, such as 0.8 or 80%", lambda x: 0 <= x <= 1, minimum=0, maximum=1
)
PROPER_FRACTION = create_number_parser(
    "a share above 0 and below 1", lambda x: 0 < x < 1, exclusiveMinimum=0, exclusiveMaximum=1
)
