"""How each SQL dialect converts a stored cell to a comparable value.

The type of a column is unknown at export, so every template accepts native values and text. `:x` is a
template's operand. sqlglot generates all that comes from a model: identifiers, literals and comparisons.
"""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlglot
from sqlglot import exp

from etree.errors import ETreeError, format_suggestion
from etree.preprocessing.formatting import format_value
from etree.tables.normalization import quote_text
from etree.tables.values import ColumnType
from etree.views.exports._columns import InputColumn, ceil_microseconds

_MAX_DECIMAL_LITERAL_LENGTH = 15  # DuckDB converts longer decimal literals to double inexactly.


@dataclass(frozen=True)
class Dialect:
    title: str
    sqlglot_name: str
    text: str  # the cell as text
    is_text: str  # whether the cell is stored as text
    spacing: str  # text with its whitespace collapsed and trimmed
    number: str  # NULL for a missing value, as for the next three
    timestamp: str  # ignores any UTC offset
    utc_timestamp: str
    seconds: str  # of a time of day or a duration
    iso_date: str  # text with the fields :day and :month (1 or 2) and a year, separated by :separator
    matches: str | None = None  # whether text matches the regular expression :pattern
    timestamp_literal: str = "CAST(:x AS TIMESTAMP)"
    exact: str = ":x"  # text that compares byte by byte
    truth: str = ":x"  # text in which a stored boolean is a word or a digit
    iso_text: str | None = None  # the cell as text, where `text` of a date depends on the session
    identifier_dialect: str | None = None

    def fill_template(self, template: str, operand: exp.Expr, **parameters: Any) -> exp.Expr:
        """Return `template` with `:x` replaced by `operand`, as an opaque node that is cheap to reuse."""
        arguments = {name: self.generate(exp.convert(value)) for name, value in parameters.items()}
        arguments["x"] = self.generate(operand)
        return exp.Var(
            this=re.sub(rf":({'|'.join(arguments)})\b", lambda match: arguments[match[1]], template)
        )

    def generate(self, expression: exp.Expr) -> str:
        return expression.sql(self.sqlglot_name, copy=False, unsupported_level=sqlglot.ErrorLevel.RAISE)

    def quote_identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.identifier_dialect or self.sqlglot_name)

    def build_literal(self, kind: ColumnType, value: Any) -> exp.Expr:
        """Return a stored value of type `kind` as a literal that compares with `build_quantity`."""
        if kind is ColumnType.DATE:
            timestamp = np.datetime64(ceil_microseconds(float(value)), "us")
            return self.fill_template(self.timestamp_literal, exp.convert(str(timestamp).replace("T", " ")))
        if math.isinf(value):
            return exp.Literal.number(repr(math.copysign(np.finfo(float).max, value)))
        text = format_value(ColumnType.NUMBER, value)
        return exp.Literal.number(text + "e0" * (len(text) > _MAX_DECIMAL_LITERAL_LENGTH and "e" not in text))

    def build_cell(self, column: InputColumn) -> exp.Expr:
        return exp.Var(this=self.quote_identifier(column.name))

    def build_quantity(self, column: InputColumn) -> exp.Expr:
        """Return the expression that reads `column` as a quantity, or as NULL if it is missing."""
        cell, kind = self.build_cell(column), column.kind
        missing_texts, missing_values = column.missing_markers
        operand = cell if column.format.example is None else self._convert_notation(column, cell)
        timestamp = self.timestamp if column.format.has_time_zone is False else self.utc_timestamp
        value = self.fill_template(
            {ColumnType.NUMBER: self.number, ColumnType.DATE: timestamp}.get(kind, self.seconds), operand
        )
        if missing_texts:
            value = exp.case().when(
                exp.Trim(this=self.fill_template(self.text, cell)).isin(*missing_texts).not_(), value
            )
        if literals := [self.build_literal(kind, marker) for marker in missing_values]:
            value = exp.case().when(exp.In(this=value, expressions=literals).not_(), value)
        return exp.Var(this=self.generate(value))

    def build_is_unreadable(self, column: InputColumn) -> str:
        """Return the predicate for text that may be a value of `column`, in a notation that is not parsed."""
        cell = self.build_cell(column)
        text = self.fill_template(self.text, cell)
        converted = (
            text
            if column.format.example is None
            else self.fill_template(self.text, self._convert_notation(column, cell))
        )
        pattern, sqlite_test = _NOTATIONS.get(column.kind, _NOTATIONS[ColumnType.TIME])
        tests = [
            self.fill_template(self.is_text, cell),
            self.fill_template(self.matches or _SQLITE_MAY_BE_VALUE, text, pattern=_MAY_BE_VALUE),
            exp.paren(self.fill_template(self.matches or sqlite_test, converted, pattern=pattern)).not_(),
        ]
        if missing_texts := column.missing_markers[0]:
            tests.append(exp.Trim(this=text).isin(*missing_texts).not_())
        return " AND ".join(map(self.generate, tests))

    def _convert_notation(self, column: InputColumn, cell: exp.Expr) -> exp.Expr:
        """Return `cell` with text in the training notation rewritten to the plain one."""
        text = self.fill_template(self.text, cell)
        if column.kind is ColumnType.NUMBER:
            converted = text
            for old, new in column.list_number_replacements(self.title):
                converted = exp.func("REPLACE", converted, exp.convert(old), exp.convert(new))
            native = cell if self.sqlglot_name == "sqlite" else text  # SQLite's text has only 15 digits.
            return exp.case().when(self.fill_template(self.is_text, cell), converted).else_(native)
        if column.kind is not ColumnType.DATE:
            column.validate_clock_notation(self.title)
            return cell
        separator, is_month_first = column.get_date_layout(self.title)
        text = exp.Trim(this=self.fill_template(self.iso_text or self.text, cell))
        converted = self.fill_template(
            self.iso_date, text, separator=separator, day=1 + is_month_first, month=2 - is_month_first
        )
        is_in_layout = exp.and_(
            text.like(f"%{separator}%{separator}____"), text.like("% %").not_(), text.like("%:%").not_()
        )
        return exp.case().when(is_in_layout, converted).else_(text)


# The plain notation of each type: a regular expression, and a template for SQLite, which has none.
_NOTATIONS = {
    ColumnType.NUMBER: (
        "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$",
        "'' || :x = CAST(:x AS NUMERIC)",
    ),
    ColumnType.DATE: (
        "^ *[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([ T]([01]?[0-9]|2[0-3]):[0-5][0-9]"
        "(:[0-5][0-9]([.][0-9]+)?)?(Z|[-+][0-9:]+)?)? *$",
        ":x LIKE '____-%' AND DATETIME(:x) IS NOT NULL",
    ),
    ColumnType.TIME: ("^ *-?[0-9]+:[0-9:.]+ *$", ":x LIKE '%:%' AND :x NOT GLOB '*[^-0-9:. ]*'"),
}
_MAY_BE_VALUE = "[0-9０-９]|[Ii][Nn][Ff]"  # the readers accept full-width digits
_SQLITE_MAY_BE_VALUE = "(:x GLOB '*[0-9０-９]*' OR :x LIKE '%inf%')"
_SQLITE_AFTER_SEPARATOR = "SUBSTRING(:x, INSTR(:x, :separator) + 1)"
_SQLITE_TIMESTAMP = (
    "DATETIME({}) || "
    "IIF(SUBSTRING(:x, 20, 1) = '.', SUBSTRING(PRINTF('%.6f', SUBSTRING(:x, 20)), 2), '.000000')"
)
_SPLIT_PART_DATE = (
    "RIGHT(:x, 4) || '-' || SPLIT_PART(:x, :separator, :month) || '-' || SPLIT_PART(:x, :separator, :day)"
)
_POSTGRES_ISO_TEXT = "(TO_JSONB(:x) #>> '{}')"  # independent of DateStyle
_MYSQL_OFFSET = "[-+][0-9]{2}:?[0-9]{2}$|(?<=:[0-9]{2})[-+][0-9]{2}$"

DIALECTS = {
    "sqlite": Dialect(
        "SQLite",
        "sqlite",
        # SQLite reads an unknown name in double quotes as a string. In backticks it is an error.
        identifier_dialect="mysql",
        text="CAST(:x AS TEXT)",
        is_text="TYPEOF(:x) = 'text'",
        spacing="TRIM(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(:x, CHAR(9), ' '), CHAR(10), ' '), "
        "CHAR(13), ' '), CHAR(160), ' '), '   ', ' '), '  ', ' '))",
        number="IIF(:x GLOB '*[0-9]*' OR TYPEOF(:x) = 'real', CAST(:x AS REAL), NULL)",
        timestamp=_SQLITE_TIMESTAMP.format("SUBSTRING(:x, 1, 19)"),
        utc_timestamp=_SQLITE_TIMESTAMP.format(":x"),
        timestamp_literal=":x",
        seconds="IIF(:x LIKE '%:%', IIF(:x LIKE '-%', -1, 1) * (ABS(CAST(:x AS INTEGER)) * 3600 "
        "+ SUBSTRING(:x, INSTR(:x, ':') + 1, 2) * 60 "
        "+ CAST(SUBSTRING(:x, INSTR(:x, ':') + 4) AS REAL)), NULL)",
        iso_date=f"PRINTF('%s-%02d-%02d', SUBSTRING(:x, -4), IIF(:month = 1, :x, {_SQLITE_AFTER_SEPARATOR}), "
        f"IIF(:day = 1, :x, {_SQLITE_AFTER_SEPARATOR}))",
    ),
    "postgresql": Dialect(
        "PostgreSQL",
        "postgres",
        matches=":x ~ :pattern",
        iso_text=_POSTGRES_ISO_TEXT,
        text="CAST(:x AS TEXT)",
        is_text="CAST(PG_TYPEOF(:x) AS TEXT) IN ('text', 'character varying', 'character')",
        spacing=r"TRIM(REGEXP_REPLACE(:x, '[\s\u00a0\u2007\u202f]+', ' ', 'g'))",
        # The conversion through text reads the `real` 0.1 as 0.1, not as 0.100000001.
        number="CASE WHEN CAST(:x AS TEXT) ~ '[0-9]|Inf' THEN CAST(CAST(:x AS TEXT) AS DOUBLE PRECISION) END",
        timestamp=f"CASE WHEN CAST(:x AS TEXT) ~ '[0-9]' THEN CAST({_POSTGRES_ISO_TEXT} AS TIMESTAMP) END",
        utc_timestamp=f"CASE WHEN {_POSTGRES_ISO_TEXT} ~ ':.*[-+Z]' "
        f"THEN CAST({_POSTGRES_ISO_TEXT} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' "
        f"WHEN CAST(:x AS TEXT) ~ '[0-9]' THEN CAST({_POSTGRES_ISO_TEXT} AS TIMESTAMP) END",
        seconds="CASE WHEN CAST(:x AS TEXT) ~ '[0-9]' "
        "THEN CAST(EXTRACT(EPOCH FROM CAST(CAST(:x AS TEXT) AS INTERVAL)) AS DOUBLE PRECISION) END",
        iso_date=_SPLIT_PART_DATE,
    ),
    "mysql": Dialect(
        "MySQL",
        "mysql",
        matches=":x REGEXP :pattern",
        text="CONVERT(:x USING utf8mb4)",
        is_text="CHARSET(:x) <> 'binary'",
        spacing="TRIM(REGEXP_REPLACE(:x, '[[:space:]]+', ' '))",
        exact="CAST(:x AS BINARY)",  # The default collations ignore case and accents.
        truth="REPLACE(REPLACE(:x, CHAR(1 USING utf8mb4), '1'), CHAR(0 USING utf8mb4), '0')",  # BIT(1)
        number="CASE WHEN :x REGEXP '[0-9]' THEN CAST(CAST(:x AS CHAR) AS DOUBLE) END",
        timestamp="CASE WHEN :x REGEXP '[0-9]' THEN CAST(:x AS DATETIME(6)) END",
        utc_timestamp="CASE WHEN :x REGEXP '[0-9]' THEN DATE_SUB(CAST(REGEXP_REPLACE(:x, "
        f"'Z$|{_MYSQL_OFFSET}', '') AS DATETIME(6)), INTERVAL (TIME_TO_SEC(RPAD(COALESCE(NULLIF(REPLACE("
        f"REPLACE(REGEXP_SUBSTR(:x, '{_MYSQL_OFFSET}'), ':', ''), '+', '0'), ''), '0'), "
        "7, '0'))) SECOND) END",
        timestamp_literal="CAST(:x AS DATETIME(6))",
        seconds="CASE WHEN :x REGEXP '[0-9]' THEN TIME_TO_SEC(CAST(:x AS TIME(6))) END",
        iso_date="CONCAT(RIGHT(:x, 4), '-', SUBSTRING_INDEX(SUBSTRING_INDEX(:x, :separator, :month), "
        ":separator, -1), '-', SUBSTRING_INDEX(SUBSTRING_INDEX(:x, :separator, :day), :separator, -1))",
    ),
    "duckdb": Dialect(
        "DuckDB",
        "duckdb",
        matches="REGEXP_MATCHES(:x, :pattern)",
        text="CAST(:x AS TEXT)",
        is_text="TYPEOF(:x) = 'VARCHAR'",
        spacing=r"TRIM(REGEXP_REPLACE(:x, '[\s\pZ]+', ' ', 'g'))",
        number="NULLIF(TRY_CAST(CAST(:x AS TEXT) AS DOUBLE), 'NaN')",
        timestamp="TRY_CAST(TRIM(CAST(:x AS TEXT)) AS TIMESTAMP)",
        utc_timestamp="CASE WHEN REGEXP_MATCHES(CAST(:x AS TEXT), ':.*[-+Z]') "
        "THEN MAKE_TIMESTAMP(EPOCH_US(TRY_CAST(TRIM(CAST(:x AS TEXT)) AS TIMESTAMPTZ))) "
        "ELSE TRY_CAST(TRIM(CAST(:x AS TEXT)) AS TIMESTAMP) END",
        seconds="EPOCH(TRY_CAST(TRIM(CAST(:x AS TEXT)) AS INTERVAL))",
        iso_date=_SPLIT_PART_DATE,
    ),
}
DIALECTS |= {"postgres": DIALECTS["postgresql"], "mariadb": DIALECTS["mysql"]}


def get_dialect(name: str | None, data_url: str | None) -> Dialect:
    """Return the dialect `name`. The default is that of the database at `data_url`, or SQLite."""
    if name is None:
        return DIALECTS.get(re.split("[+:]", data_url or "")[0], DIALECTS["sqlite"])
    if name.lower() not in DIALECTS:
        raise ETreeError(f"There is no SQL dialect {quote_text(name)}. {format_suggestion(name, DIALECTS)}")
    return DIALECTS[name.lower()]
