"""Parse a column of new rows by the format that it had in training."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.tables import dates, numbers, times
from etree.tables.categories import format_canonical
from etree.tables.column_format import ColumnFormat
from etree.tables.dictionary_encoding import ValueCounts, encode_array, fits_float64
from etree.tables.normalization import normalize_text, quote_text
from etree.tables.parsing_options import ParsingOptions, get_missing_numbers, get_missing_texts, is_null_word
from etree.tables.recoding import Recoding, encode_floats, encode_labels
from etree.tables.table import Column
from etree.tables.values import BOOLEAN_WORDS, TYPE_DESCRIPTIONS, ColumnType

_OPPOSITE_STYLES = {
    ".": ",",
    ",": ".",
    dates.DAY_FIRST: dates.MONTH_FIRST,
    dates.MONTH_FIRST: dates.DAY_FIRST,
}
_BOOLEAN_AMONG_TEXTS = "the value is a boolean, but no training category means true or false. Convert it."
_SET_DECIMAL = "Correct it, or set data.decimal to '.' or ','."
_SET_DATE_FORMAT = "Correct it, or set data.date_format, such as '%d/%m/%Y' or '%m/%d/%Y'."


class _InvalidValueError(Exception):
    """The argument completes a sentence whose subject is the value."""


@dataclass
class ColumnParser:
    """Parses the batches of one column, so that a text has the same value in each of them.

    Where `format` leaves the decimal mark or the date order open, the first batch that depends on it
    fixes it in `styles`. `format` is None for a model of format 1.
    """

    name: str
    kind: ColumnType
    format: ColumnFormat | None
    options: ParsingOptions
    styles: dict[str, str]
    is_verbatim: bool = False

    def __post_init__(self) -> None:
        self._format = self.format or ColumnFormat(self.name, ColumnType.TEXT)
        self.is_verbatim |= self._format.is_verbatim
        self._missing_texts = get_missing_texts(self.options) | set(map(normalize_text, self._format.missing))
        self._missing_numbers = [*get_missing_numbers(self.options), *self._format.missing_numbers]

    def parse(self, array: Any, describe_row: Callable[[int], str] | None) -> Column:
        """Return the typed column. Raise ETreeError for the first row that contradicts the format.

        `describe_row` names a row index in the message. Without it, an invalid value is missing.
        """
        raw_column = encode_array(array)
        value_counts, errors = raw_column.value_counts, dict[int, str]()
        if self.kind is ColumnType.TEXT:
            recoding = encode_labels(ColumnType.TEXT, self._match_categories(value_counts))
            if self.format and value_counts.kind is ColumnType.BOOLEAN and not self.format.label_kind:
                errors = dict.fromkeys(range(len(value_counts.values)), _BOOLEAN_AMONG_TEXTS)
        elif (values := self._convert_in_bulk(value_counts)) is not None:
            recoding = self._encode(values)
        else:
            recoding = self._encode(self._parse_texts(value_counts, errors))
        if errors and describe_row:
            row_index = int(np.isin(raw_column.codes, list(errors)).argmax())
            reason = errors[int(raw_column.codes[row_index])]
            raise ETreeError(f"Column {quote_text(self.name)}, {describe_row(row_index)}: {reason}")
        return replace(recoding, format=self.format).create_column(self.name, raw_column.codes)

    def _match_categories(self, value_counts: ValueCounts) -> list[str | None]:
        spellings, label_kind = self._format.spellings, self._format.label_kind
        has_typed_labels = self._format.is_declared or self._format.stored_kind is not ColumnType.TEXT
        # In a text column, 1.10 is not 1.1. The value counts only if one of the two sides stores values.
        matches_by_value = label_kind and (has_typed_labels or value_counts.kind is not ColumnType.TEXT)

        def match_category(text: str) -> str | None:
            if text not in spellings and not self.is_verbatim:
                text = normalize_text(text)
            if label_kind and matches_by_value and text not in spellings:
                text = format_canonical(label_kind, text) or text
            if not self.is_verbatim and text in self._missing_texts:
                return None
            return spellings.get(text, text)

        return list(map(match_category, value_counts.to_texts()))

    def _convert_in_bulk(self, value_counts: ValueCounts) -> np.ndarray | None:
        """Return the values of typed cells or plain numbers, or None if each value needs a check.

        The result has the shape (distinct values,), and is float64 for a quantity.
        """
        if self._format.unit == "%":
            return None
        if self.kind is ColumnType.NUMBER and value_counts.kind is ColumnType.TEXT:
            mark = self._get_decimal_mark()
            values = numbers.parse_plain(value_counts.values, mark or self.options.likely_decimal or ".")
            if values is not None and not mark and numbers.find_text(value_counts.values, "[.,]"):
                self.styles[self.name] = self.options.likely_decimal or "."
            return values
        # Format 1 stored a duration as a number of seconds.
        is_seconds = self.format is None and (self.kind, value_counts.kind) == (
            ColumnType.NUMBER,
            ColumnType.DURATION,
        )
        if self.kind is ColumnType.NUMBER and (value_counts.kind is ColumnType.NUMBER or is_seconds):
            if self.is_verbatim or not fits_float64(value_counts):
                return value_counts.values.astype(np.float64)
            return numbers.widen_to_float64(value_counts.values)
        has_same_zone = self._format.has_time_zone in (None, value_counts.source_type.has_time_zone)
        return (
            value_counts.values
            if value_counts.kind is self.kind and has_same_zone and not self.options.missing
            else None
        )

    def _encode(self, values: Any) -> Recoding:
        if self.kind is ColumnType.BOOLEAN:
            return encode_labels(self.kind, list(values))
        values = np.asarray(values, np.float64)
        if self.kind is ColumnType.NUMBER and not self.is_verbatim:
            if self._format.is_float32:  # a float32 that was cast to float64 is still the training's value
                with np.errstate(over="ignore"):
                    narrowed = values.astype(np.float32)
                values = np.where(narrowed == values, numbers.widen_to_float64(narrowed), values)
            values = np.where(np.isin(values, self._missing_numbers), np.nan, values)
        return encode_floats(self.kind, values)

    def _parse_texts(self, value_counts: ValueCounts, errors: dict[int, str]) -> list[Any]:
        """Return a value or None for each raw value, and add the invalid ones to `errors` by index."""
        texts = {
            index: text
            for index, text in enumerate(map(normalize_text, value_counts.to_texts()))
            if text not in self._missing_texts and not is_null_word(text)
        }
        parse_text = self._create_text_parser(value_counts, list(texts.values()))
        values = [None] * len(value_counts.values)
        for index, text in texts.items():
            try:
                values[index] = parse_text(text)
                if values[index] is None:
                    stored = "" if value_counts.kind is ColumnType.TEXT else f" but a {value_counts.kind}"
                    raise _InvalidValueError(
                        f"is not {TYPE_DESCRIPTIONS[self.kind]}{stored}. "
                        "Correct it, or list it under data.missing."
                    )
            except _InvalidValueError as error:
                errors[index] = f"{quote_text(text)} {error}"
        return values

    def _create_text_parser(self, value_counts: ValueCounts, texts: list[str]) -> Callable[[str], Any]:
        if self.kind is ColumnType.NUMBER:
            mark = self._choose_decimal_mark(texts) if value_counts.kind is ColumnType.TEXT else "."
            return lambda text: self._parse_number(text, mark)
        if self.kind is ColumnType.DATE:
            date_format = self.options.date_format or self._format.date_format
            is_year_first = (date_format or "").lower().startswith("%y")  # it says nothing about 01/02/2024
            order = (not is_year_first and dates.get_format_order(date_format)) or self._choose_date_order(
                texts
            )
            return lambda text: self._parse_date(
                text, date_format, order, value_counts.source_type.has_time_zone
            )
        if self.kind is ColumnType.BOOLEAN:
            return lambda text: BOOLEAN_WORDS.get(text.lower())
        return times.parse_time if self.kind is ColumnType.TIME else times.parse_duration

    def _get_decimal_mark(self) -> str | None:
        return self.options.decimal or self._format.decimal or self.styles.get(self.name)

    def _choose_decimal_mark(self, texts: list[str]) -> str | None:
        marked_texts = [text for text in texts if "." in text or "," in text]
        if not self._get_decimal_mark() and marked_texts:
            default = None if any("," in text for text in marked_texts) else "."
            mark = max(
                numbers.detect_decimal_marks(marked_texts), default=self.options.likely_decimal or default
            )
            if mark in (".", ","):
                self.styles[self.name] = mark
        return self._get_decimal_mark()

    def _choose_date_order(self, texts: list[str]) -> str | None:
        if self.name not in self.styles and (
            order := next(filter(None, map(dates.detect_order, texts)), None)
        ):
            self.styles[self.name] = order
        return self.styles.get(self.name)

    def _parse_number(self, text: str, mark: str | None) -> float | None:
        value = numbers.parse_number(text, mark or ".")
        if value is None:
            if mark and numbers.parse_number(text, _OPPOSITE_STYLES[mark]) is not None:
                raise _InvalidValueError(f"contradicts the column's decimal mark '{mark}'. {_SET_DECIMAL}")
            return None
        if not mark and value != numbers.parse_number(text, ","):
            raise _InvalidValueError(f"may have decimals or grouped thousands. {_SET_DECIMAL}")
        unit, expected_unit = numbers.find_unit(text), self._format.unit
        # A bare amount is in the column's currency, but a bare 12 may be 12% or 1200%.
        is_valid_bare = not unit and (expected_unit != "%" or not value or value in self._missing_numbers)
        if self.format and expected_unit not in (unit, numbers.MIXED_UNITS) and not is_valid_bare:
            actual, expected = (f"the unit {name}" if name else "no unit" for name in (unit, expected_unit))
            raise _InvalidValueError(f"has {actual}, but the training values had {expected}. Convert it.")
        return value

    def _parse_date(
        self, text: str, date_format: str | None, order: str | None, is_utc: bool
    ) -> float | None:
        value = dates.parse_date(text, date_format) if date_format else None
        if value is None:
            value = dates.parse_date(text, order or dates.DAY_FIRST)
            other_value = dates.parse_date(text, _OPPOSITE_STYLES[order or dates.DAY_FIRST])
            if value is None and other_value is not None:
                raise _InvalidValueError(f"contradicts the column's date order, {order}. {_SET_DATE_FORMAT}")
            if not order and value != other_value:
                raise _InvalidValueError(f"may have the day or the month first. {_SET_DATE_FORMAT}")
        has_time_zone = is_utc or dates.has_time_zone(text)
        if value is not None and self._format.has_time_zone not in (None, has_time_zone):
            raise _InvalidValueError(
                "has a time zone, but the training values had none. Convert it to their local time."
                if has_time_zone
                else "has no time zone, but the training values had one. Add it, such as Z or +01:00."
            )
        return value
