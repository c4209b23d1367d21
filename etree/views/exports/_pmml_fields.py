"""The input fields of a PMML model: how each stored cell is normalized, and the predicates on it."""

import math
import re
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from etree.preprocessing.formatting import format_value
from etree.results.rules import Clause
from etree.tables.values import ColumnType
from etree.views.exports._columns import InputColumn

type Operand = str | float  # an XML element, or a numeric constant

# The patterns avoid character classes, because pypmml truncates a constant at "]".
# Groups: hours, minutes, seconds, and the sign, hours and minutes of the UTC offset.
_TIME_PATTERN = r"(?:(?:T| )(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:Z|UTC|(-|\+)(\d\d):?(\d\d)?)?)?"
_CLOCK_PATTERN = r"^\s*(-?)(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*$"
_EPOCH_DAYS = 719_468  # from 0000-03-01 to 1970-01-01


class Field:
    """One attribute. Predicates refer to the stored column, or to the last of its `derived_fields`."""

    def __init__(self, column: InputColumn, index: int) -> None:
        self.column, self._index = column, index
        self.derived_fields: list[str] = []
        self.readable_predicates: list[str] = []  # false for text in a notation that is not parsed
        self._name = column.name
        self._is_double = column.kind is ColumnType.NUMBER and column.format.example is None
        cell = write_element("FieldRef", field=column.name)
        if column.kind.is_quantity:
            self._derive_quantity(cell)
        elif column.kind is ColumnType.BOOLEAN:
            text = self._derive("lower case", _apply("lowercase", _apply("trimBlanks", cell)), "string")
            truths = map(_write_constant, column.list_truths(True, False))
            self._derive("boolean", _apply("if", _apply("isIn", text, *truths), text), "string")
        elif column.ignores_spacing:
            text = self._derive(
                "trimmed", _apply("trimBlanks", _replace(cell, r"(\s|\p{Z})+", " ")), "string"
            )
            markers = [
                _write_constant(" ".join(marker.split())) for marker in column.missing_texts if marker.strip()
            ]
            is_present = _apply("matches", text, _write_constant(".+"))
            if markers:
                is_present = _apply("and", is_present, _apply("isNotIn", text, *markers))
            category = _apply("lowercase", text) if column.ignores_case else text
            self._derive("category", _apply("if", is_present, category), "string")

    def write_data_field(self) -> str:
        missing = ["NaN"] if self._is_double else self.column.missing_texts
        return write_element(
            "DataField",
            *(write_element("Value", value=text, property="missing") for text in missing),
            name=self.column.name,
            optype="continuous" if self._is_double else "categorical",
            dataType="double" if self._is_double else "string",
        )

    def write_mining_field(self) -> str:
        treatment = "asMissing" if self._is_double else "asIs"  # "NA" is invalid as a double.
        return write_element("MiningField", name=self.column.name, invalidValueTreatment=treatment)

    def write_predicate(self, clause: Clause) -> str:
        is_present = self._compare("isNotMissing")
        if (ranges := clause.ranges) is not None:
            alternatives = []
            for low, high in ranges:
                bounds = [self._compare("greaterOrEqual", format_number(low))] * (low > -math.inf)
                bounds += [self._compare("lessThan", format_number(high))] * (high < math.inf)
                alternatives.append(combine_predicates("and", bounds or [is_present]))
        else:
            values, is_excluding = self.column.list_values(clause)
            if is_excluding and self.column.kind is ColumnType.BOOLEAN:
                values, is_excluding = list({False, True} - set(values)), False
            tests = [
                self._compare("notEqual" if is_excluding else "equal", text)
                for text in self._list_literals(values)
            ]
            alternatives = [combine_predicates("and", [is_present, *tests])] if is_excluding else tests
        return combine_predicates(
            "or", [self._compare("isMissing")] * clause.missing + alternatives or ["<False/>"]
        )

    def _list_literals(self, values: list[Any]) -> list[str]:
        column = self.column
        if column.kind.is_quantity:
            return list(map(format_number, values))
        if column.kind is ColumnType.BOOLEAN:
            return column.list_truths(*values)
        return list(
            dict.fromkeys(
                column.normalize_text(text) for label in values for text in column.list_spellings(label)
            )
        )

    def _compare(self, operator: str, value: str | None = None) -> str:
        operand = {} if value is None else {"value": value}
        return write_element("SimplePredicate", field=self._name, operator=operator, **operand)

    def _derive(self, role: str, expression: str, data_type: str = "double") -> str:
        """Add a derived field, make it the subject of predicates, and return a reference to it."""
        self._name = f"{self.column.name} ({role} {self._index})"
        optype = "continuous" if data_type == "double" else "categorical"
        self.derived_fields.append(
            write_element("DerivedField", expression, name=self._name, optype=optype, dataType=data_type)
        )
        return write_element("FieldRef", field=self._name)

    def _derive_quantity(self, cell: str) -> None:
        column, value = self.column, cell
        if column.kind is ColumnType.DATE:
            value = self._derive_timestamp(cell)
        elif column.kind is not ColumnType.NUMBER:
            column.validate_clock_notation("PMML")
            sign, hours, minutes, seconds = self._extract(
                cell, _CLOCK_PATTERN, sign="$1\\1", hours="$2", minutes="$3", seconds="0$4"
            )
            value = self._derive_seconds(
                cell,
                _CLOCK_PATTERN,
                _apply("*", sign, _add_microseconds((hours, 3600), (minutes, 60), (seconds, 1))),
            )
        elif not self._is_double:
            text = cell
            for old, new in column.list_number_replacements("PMML"):
                # Some consumers read an empty constant as missing, so an empty group stands for it.
                text = _replace(text, f"{re.escape(old)}()", new or "$1")
            value = self._derive(
                "number", _apply("if", _apply("matches", cell, _write_constant(r".*\d.*")), text)
            )
        if not self._is_double:
            has_digit = _apply("matches", cell, _write_constant(r".*[\d０-９].*"))
            is_parsed, value_name = self._compare("isNotMissing"), self._name
            self._derive("with digits", _apply("if", has_digit, cell), "string")
            self.readable_predicates.append(combine_predicates("or", [is_parsed, self._compare("isMissing")]))
            self._name = value_name
        if missing_values := column.missing_markers[1]:
            self._derive("present", _apply("if", _apply("isNotIn", value, *missing_values), value))

    def _derive_timestamp(self, cell: str) -> str:
        """Derive seconds since 1970 from date text, as consumers' own date functions are unreliable."""
        text = cell
        if self.column.format.example is not None:
            separator, is_month_first = self.column.get_date_layout("PMML")
            pattern = r"^\s*(\d\d?){0}(\d\d?){0}(\d\d\d\d)".format(re.escape(separator))
            text = self._derive(
                "ISO date", _replace(cell, pattern, "$3-$1-$2" if is_month_first else "$3-$2-$1"), "string"
            )
        pattern = rf"^\s*(\d\d\d\d)-(\d\d?)-(\d\d?){_TIME_PATTERN}\s*$"
        year, month, day, hours, minutes, seconds, offset_hours, offset_minutes = self._extract(
            text, pattern, year="$1", month="$2", day="$3", hours="0$4", minutes="0$5", seconds="0$6",
            offset_hours="$7\\0$8", offset_minutes="$7\\0$9",
        )  # fmt: skip
        # Years start in March, so that the leap day is last.
        march_year = self._derive(
            "year from March", _apply("+", year, _divide_floor(_apply("-", month, 3), 12))
        )
        march_month = _apply("modulo", _apply("+", month, 9), 12)
        days = _apply(
            "sum",
            _apply("*", march_year, 365),
            _divide_floor(march_year, 4),
            _apply("*", _divide_floor(march_year, 100), -1),
            _divide_floor(march_year, 400),
            _divide_floor(_apply("+", _apply("*", march_month, 153), 2), 5),
            day,
            -1 - _EPOCH_DAYS,
        )
        terms = (
            (days, 86_400),
            (hours, 3600),
            (minutes, 60),
            (seconds, 1),
            (offset_hours, -3600),
            (offset_minutes, -60),
        )
        return self._derive_seconds(text, pattern, _add_microseconds(*terms))

    def _extract(self, text: str, pattern: str, **replacements: str) -> list[str]:
        """Derive a number for each of `replacements` from the groups of `pattern`."""
        is_match = _apply("matches", text, _write_constant(pattern))
        return [
            self._derive(role.replace("_", " "), _apply("if", is_match, _replace(text, pattern, replacement)))
            for role, replacement in replacements.items()
        ]

    def _derive_seconds(self, text: str, pattern: str, microseconds: str) -> str:
        """Derive `microseconds` in seconds. A cell that holds a plain number is already in seconds."""
        is_number = _apply("matches", text, _write_constant(r"^-?\d+(\.\d+)?((e|E)(-|\+)?\d+)?$"))
        number = self._derive("plain number", _apply("if", is_number, text))
        is_match = _apply("matches", text, _write_constant(pattern))
        return self._derive("in seconds", _apply("if", is_match, _apply("/", microseconds, 1e6), number))


def _add_microseconds(*terms: tuple[str, int]) -> str:
    """Return the sum of (value, seconds per unit) terms in microseconds, where floats add exactly."""
    return _apply("sum", *(_apply("rint", _apply("*", value, seconds * 1e6)) for value, seconds in terms))


def _divide_floor(dividend: str, divisor: int) -> str:
    return _apply("floor", _apply("/", dividend, divisor))


def _replace(text: str, pattern: str, replacement: str) -> str:
    return _apply("replace", text, _write_constant(pattern), _write_constant(replacement))


def _apply(function: str, *operands: Operand) -> str:
    elements = (operand if isinstance(operand, str) else _write_constant(operand) for operand in operands)
    return write_element("Apply", *elements, function=function)


def _write_constant(value: str | float) -> str:
    if isinstance(value, str):
        return write_element("Constant", escape(value), dataType="string")
    return write_element("Constant", format_number(value), dataType="double")


def combine_predicates(operator: str, predicates: list[str]) -> str:
    if len(predicates) == 1:
        return predicates[0]
    return write_element("CompoundPredicate", *predicates, booleanOperator=operator)


def format_number(value: float) -> str:
    return format_value(ColumnType.NUMBER, value).replace("inf", "INF")


def write_element(tag: str, *children: str, **attributes: str) -> str:
    opening = "".join([tag, *(f" {key}={quoteattr(value)}" for key, value in attributes.items())])
    return f"<{opening}>{''.join(children)}</{tag}>" if children else f"<{opening}/>"
