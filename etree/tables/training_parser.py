"""Parse a training column, and record the format that its values have."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.tables import dates, numbers, times
from etree.tables.categories import collect_spellings, detect_label_kind, encode_categories
from etree.tables.column_format import ColumnFormat
from etree.tables.dictionary_encoding import ValueCounts, fits_float64
from etree.tables.normalization import normalize_text, quote_text
from etree.tables.parsing_options import (
    ParsingOptions,
    get_missing_numbers,
    get_missing_texts,
    is_null_word,
    merge_missing_texts,
)
from etree.tables.recoding import Recoding, encode_floats, encode_labels
from etree.tables.type_inference import create_invalid_value_error, infer_type
from etree.tables.values import BOOLEAN_WORDS, ColumnType, format_cell

_ISO_DAY, _ISO_CLOCK = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_PLAIN_PATTERNS = {
    ColumnType.NUMBER: numbers.LITERAL,
    ColumnType.DATE: re.compile(rf"{_ISO_DAY}(?:[T ]{_ISO_CLOCK}(?:Z|[+-]\d\d:\d\d)?)?"),
    ColumnType.TIME: re.compile(_ISO_CLOCK),
    ColumnType.DURATION: re.compile(r"\d+:\d\d:\d\d(?:\.\d+)?"),
}


def parse_value_counts(
    name: str,
    value_counts: ValueCounts,
    options: ParsingOptions,
    kind: ColumnType | None = None,
    *,
    source_name: str | None = None,
    is_target: bool = False,
) -> Recoding:
    """Parse a column as `kind`, or as the type that its source declares or its values suggest."""
    column_format = _create_format(source_name or name, value_counts, missing=tuple(options.missing))
    if kind is None and value_counts.source_type.is_declared:
        # Classes keep the type of their labels, unless that would merge two of them.
        with suppress(ETreeError):
            if is_target and _is_injective(
                recoding := _parse_as(name, value_counts, options, None, column_format, True)
            ):
                return recoding
        kind = ColumnType.TEXT
    return _parse_as(name, value_counts, options, kind, column_format, is_target)


def keep_value_counts(name: str, value_counts: ValueCounts, kind: ColumnType | None = None) -> Recoding:
    """Take the values verbatim, in their stored type or, if `kind` is TEXT, as text."""
    column_format = _create_format(name, value_counts, is_verbatim=True)
    if ColumnType.TEXT in (kind, value_counts.kind):
        recoding = encode_labels(ColumnType.TEXT, value_counts.to_texts())
        label_kind, spellings = detect_label_kind(recoding.values)
        order = value_counts.source_type.order
        return replace(
            recoding, format=replace(column_format, label_kind=label_kind, spellings=spellings, order=order)
        )
    values = (
        value_counts.values.astype(np.float64)
        if value_counts.kind is ColumnType.NUMBER
        else value_counts.values
    )
    if not fits_float64(value_counts) and (values[1:] == values[:-1]).any():
        raise _create_precision_error(name)
    return Recoding(value_counts.kind, values, format=column_format)


def _create_format(source_name: str, value_counts: ValueCounts, **fields: Any) -> ColumnFormat:
    source_type = value_counts.source_type
    return ColumnFormat(
        source_name,
        value_counts.kind,
        is_float32=source_type.is_float32,
        is_declared=source_type.is_declared,
        has_time_zone=source_type.has_time_zone if value_counts.kind is ColumnType.DATE else None,
        **fields,
    )


def _is_injective(recoding: Recoding) -> bool:
    recode, value_count = recoding.recode, len(recoding.values)
    return recode is None or np.count_nonzero(recode < value_count) == value_count


def _parse_as(
    name: str,
    value_counts: ValueCounts,
    options: ParsingOptions,
    kind: ColumnType | None,
    column_format: ColumnFormat,
    is_target: bool,
) -> Recoding:
    if value_counts.kind is ColumnType.TEXT:
        if kind in (None, ColumnType.NUMBER) and (
            recoding := _parse_plain_numbers(name, value_counts, options, column_format)
        ):
            return recoding
    elif kind in (None, value_counts.kind) and len(value_counts.values) and fits_float64(value_counts):
        values = (
            numbers.widen_to_float64(value_counts.values)
            if value_counts.kind is ColumnType.NUMBER
            else value_counts.values
        )
        is_number = value_counts.kind is ColumnType.NUMBER
        if is_number and (options.missing or abs(values[0]) == np.inf or values[-1] == np.inf):
            return _encode_numbers(name, values, options, column_format)
        if not options.missing:
            return Recoding(value_counts.kind, values, format=column_format)
        kind = value_counts.kind
    elif (value_counts.kind, kind) == (ColumnType.DURATION, ColumnType.NUMBER):
        return _encode_numbers(name, value_counts.values, options, column_format)
    return _parse_texts(name, value_counts, options, kind, column_format, is_target)


def _parse_plain_numbers(
    name: str, value_counts: ValueCounts, options: ParsingOptions, column_format: ColumnFormat
) -> Recoding | None:
    mark = options.decimal or options.likely_decimal
    values = numbers.parse_plain(value_counts.values, mark or ".")
    if values is None:
        return None
    marked_text = numbers.find_text(value_counts.values, "[.,]")
    column_format = replace(
        column_format,
        missing=merge_missing_texts(options.missing, value_counts.values[np.flatnonzero(np.isnan(values))]),
        decimal=mark if mark in (".", ",") else marked_text and ".",
        example=marked_text if mark == "," else None,
    )
    recoding = _encode_numbers(name, values, options, column_format)
    return recoding if len(recoding.values) else None


def _parse_texts(
    name: str,
    value_counts: ValueCounts,
    options: ParsingOptions,
    kind: ColumnType | None,
    column_format: ColumnFormat,
    is_target: bool,
) -> Recoding:
    missing_texts, raw_texts = get_missing_texts(options), value_counts.to_texts()
    texts = [None if text in missing_texts else text for text in map(normalize_text, raw_texts)]
    counts: Counter[str] = Counter()
    for text, count in zip(texts, value_counts.get_counts().tolist(), strict=True):
        if text is not None:
            counts[text] += count
    value_texts = sorted(text for text in counts if not is_null_word(text))
    notices: list[str] = []
    if kind is None:
        kind, notices = infer_type(name, value_texts, counts, options, is_target)
    missing_raw_texts = (
        raw_text
        for raw_text, text in zip(raw_texts, texts, strict=True)
        if text is None or (kind is not ColumnType.TEXT and is_null_word(text))
    )
    column_format = replace(column_format, missing=merge_missing_texts(options.missing, missing_raw_texts))
    if kind is ColumnType.TEXT:
        recoding = encode_categories(name, value_counts, raw_texts, texts, counts, options, column_format)
        return replace(recoding, notices=(*notices, *recoding.notices))

    parse_text, column_format = _create_text_parser(
        name, kind, value_texts, value_counts, options, column_format
    )
    parsed: dict[str | None, Any] = {text: parse_text(text) for text in value_texts}
    if invalid_texts := [text for text in value_texts if parsed[text] is None]:
        raise create_invalid_value_error(name, invalid_texts, kind)
    values = [parsed.get(text) for text in texts]
    if kind is ColumnType.BOOLEAN:
        spellings = collect_spellings(
            raw_texts, [None if value is None else format_cell(value) for value in values]
        )
        return replace(encode_labels(kind, values), format=replace(column_format, spellings=spellings))
    if value_counts.kind is ColumnType.TEXT:
        column_format = replace(column_format, example=_find_example(kind, value_texts, column_format))
    if kind is ColumnType.NUMBER:
        long_texts = [text for text in value_texts if len(text) > 15 and text.lstrip("+-").isdigit()]
        if len({parsed[text] for text in long_texts}) < len({text.lstrip("+0") for text in long_texts}):
            raise _create_precision_error(name)
        return _encode_numbers(name, np.array(values, np.float64), options, column_format)
    if kind is ColumnType.DATE and value_texts and column_format.has_time_zone is None:
        notices.append(
            f"Column {quote_text(name)} has a time zone in some rows only. The others are read as UTC."
        )
    recoding = encode_floats(kind, np.array(values, np.float64))
    return replace(recoding, notices=tuple(notices), format=column_format)


def _find_example(kind: ColumnType, texts: list[str], column_format: ColumnFormat) -> str | None:
    """Return a text that a database would not read as the same value."""
    has_comma_decimals = column_format.decimal == ","
    is_plain = _PLAIN_PATTERNS[kind].fullmatch
    return next((text for text in texts if not is_plain(text) or (has_comma_decimals and "." in text)), None)


def _create_text_parser(
    name: str,
    kind: ColumnType,
    texts: list[str],
    value_counts: ValueCounts,
    options: ParsingOptions,
    column_format: ColumnFormat,
) -> tuple[Callable[[str], Any], ColumnFormat]:
    """Return the parser of `texts`, and `column_format` with the notation that they use."""
    if kind is ColumnType.NUMBER:
        if value_counts.kind is not ColumnType.TEXT:
            return numbers.parse_number, column_format
        mark = options.decimal or numbers.infer_decimal_mark(name, texts, options.likely_decimal)
        units = numbers.find_units(texts)
        column_format = replace(column_format, decimal=mark, unit=max(units, default=None))
        if len(units) > 1:  # only under data.types
            column_format = replace(column_format, unit=numbers.MIXED_UNITS)
        return lambda text: numbers.parse_number(text, mark or "."), column_format
    if kind is ColumnType.DATE:
        style = options.date_format
        if not style or any(dates.parse_date(text, style) is None for text in texts):
            style = dates.infer_date_order(name, texts, dates.get_format_order(style))
        zone_flags = {value_counts.source_type.has_time_zone or dates.has_time_zone(text) for text in texts}
        has_time_zone = zone_flags.pop() if len(zone_flags) == 1 else None
        column_format = replace(column_format, date_format=style, has_time_zone=has_time_zone)
        return lambda text: dates.parse_date(text, style or dates.DAY_FIRST), column_format
    if kind is ColumnType.BOOLEAN:
        return lambda text: BOOLEAN_WORDS.get(text.lower()), column_format
    return times.parse_time if kind is ColumnType.TIME else times.parse_duration, column_format


def _encode_numbers(
    name: str, values: np.ndarray, options: ParsingOptions, column_format: ColumnFormat
) -> Recoding:
    """Encode numeric `values` (distinct raw values,). NaN and the numbers of `data.missing` are missing."""
    missing_numbers = get_missing_numbers(options, column_format.decimal)
    values = np.where(np.isin(values, missing_numbers), np.nan, values)
    if np.isinf(values).any():
        raise ETreeError(
            f"Column {quote_text(name)} holds an infinite number. "
            "Replace it, or set data.missing: [inf, -inf] to read it as missing."
        )
    column_format = replace(column_format, missing_numbers=missing_numbers)
    return replace(encode_floats(ColumnType.NUMBER, values), format=column_format)


def _create_precision_error(name: str) -> ETreeError:
    return ETreeError(
        f"Column {quote_text(name)} holds whole numbers too long to tell apart as numbers. Make it text."
    )
