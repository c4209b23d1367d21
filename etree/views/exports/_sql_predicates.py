"""Rule clauses as SQL predicates on the stored columns."""

import math
from functools import cached_property
from typing import Any

from sqlglot import exp

from etree.results.rules import Clause
from etree.tables.values import ColumnType
from etree.views.exports._columns import InputColumn
from etree.views.exports._sql_dialects import Dialect


class PredicateBuilder:
    """Builds the predicates on one column."""

    def __init__(self, column: InputColumn, dialect: Dialect) -> None:
        self._column, self._dialect = column, dialect
        self._kind = column.kind

    def build_predicate(self, clauses: list[Clause]) -> str:
        """Return the SQL that is true where any of `clauses` holds."""
        alternatives: list[exp.Expr] = []
        included_values = []
        for clause in clauses:
            if (ranges := clause.ranges) is not None:
                alternatives += [self._build_range(low, high) for low, high in ranges]
                continue
            values, is_excluding = self._column.list_values(clause)
            if is_excluding:
                alternatives.append(self._build_exclusion(values))
            else:
                included_values += values
        if literals := self._build_literals(included_values):
            alternatives.append(_build_membership(self._value, literals))
        if any(clause.missing for clause in clauses):
            alternatives.append(self._build_is_missing())
        texts = [self._dialect.generate(alternative) for alternative in alternatives] or ["1 = 0"]
        return texts[0] if len(texts) == 1 else f"({' OR '.join(texts)})"

    @cached_property
    def _text(self) -> exp.Expr:
        dialect = self._dialect
        return self._normalize_spacing(dialect.fill_template(dialect.text, dialect.build_cell(self._column)))

    @cached_property
    def _value(self) -> exp.Expr:
        """The expression that is compared with literals."""
        dialect = self._dialect
        if self._kind is ColumnType.TEXT:
            return dialect.fill_template(dialect.exact, self._normalize_case(self._text))
        if self._kind is ColumnType.BOOLEAN:
            text = dialect.fill_template(dialect.text, dialect.build_cell(self._column))
            return exp.Lower(this=exp.Trim(this=dialect.fill_template(dialect.truth, text)))
        return dialect.build_quantity(self._column)

    def _normalize_spacing(self, text: exp.Expr) -> exp.Expr:
        dialect = self._dialect
        return dialect.fill_template(dialect.spacing, text) if self._column.ignores_spacing else text

    def _normalize_case(self, text: exp.Expr) -> exp.Expr:
        return exp.Lower(this=text) if self._column.ignores_case else text

    def _build_range(self, low: float, high: float) -> exp.Expr:
        bounds: list[exp.Expr] = []
        if low > -math.inf:
            bounds.append(exp.GTE(this=self._value, expression=self._dialect.build_literal(self._kind, low)))
        if high < math.inf:
            bounds.append(exp.LT(this=self._value, expression=self._dialect.build_literal(self._kind, high)))
        return exp.and_(*bounds) if bounds else self._build_is_missing().not_()

    def _build_exclusion(self, values: list[Any]) -> exp.Expr:
        if not (literals := self._build_literals(values)):
            return self._build_is_missing().not_()
        is_other = _build_membership(self._value, literals).not_()
        return is_other if self._kind.is_quantity else exp.and_(is_other, self._build_is_missing().not_())

    def _build_is_missing(self) -> exp.Expr:
        dialect = self._dialect
        if self._kind.is_quantity:
            return self._value.is_(exp.null())
        if self._kind is ColumnType.BOOLEAN:
            return (
                exp.func("COALESCE", self._value, exp.convert(""))
                .isin(*self._column.list_truths(True, False))
                .not_()
            )
        is_null = dialect.build_cell(self._column).is_(exp.null())
        literals = _deduplicate([self._build_text_literal(text) for text in self._column.missing_texts])
        if not literals:
            return is_null
        return exp.paren(
            exp.or_(is_null, _build_membership(dialect.fill_template(dialect.exact, self._text), literals))
        )

    def _build_literals(self, values: list[Any]) -> list[exp.Expr]:
        if self._kind.is_quantity:
            return [self._dialect.build_literal(self._kind, value) for value in values]
        if self._kind is ColumnType.BOOLEAN:
            return [exp.convert(text) for text in self._column.list_truths(*values)]
        spellings = [text for label in values for text in self._column.list_spellings(label)]
        if self._column.ignores_case:  # LOWER leaves non-ASCII letters unchanged in some engines.
            spellings += [
                variant
                for text in spellings
                if not text.isascii()
                for variant in (text.lower(), text.upper(), text.title(), text.capitalize())
                if variant.casefold() == text.casefold()
            ]
        literals = []
        for text in spellings:
            literal = self._build_text_literal(text)
            is_plain = literal.is_string and literal.name.isascii()
            literals.append(
                exp.convert(self._column.normalize_text(text)) if is_plain else self._normalize_case(literal)
            )
        return _deduplicate(literals)

    def _build_text_literal(self, text: str) -> exp.Expr:
        """Return `text` with its whitespace normalized, by the engine where engines differ."""
        if not self._column.ignores_spacing:
            return exp.convert(text)
        collapsed = " ".join(text.split())
        is_simple = collapsed == text.strip(" \t\r\n").replace("  ", " ")
        return exp.convert(collapsed) if is_simple else self._normalize_spacing(exp.convert(text))


def _build_membership(value: exp.Expr, literals: list[exp.Expr]) -> exp.Expr:
    return (
        exp.EQ(this=value, expression=literals[0])
        if len(literals) == 1
        else exp.In(this=value, expressions=literals)
    )


def _deduplicate(literals: list[exp.Expr]) -> list[exp.Expr]:
    return list({literal.sql(): literal for literal in literals}.values())
