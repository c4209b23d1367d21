"""Infer the type of a text column from its distinct values."""

from collections import Counter
from collections.abc import Callable

from etree.errors import ETreeError
from etree.tables import dates, numbers, times
from etree.tables.normalization import quote_text
from etree.tables.parsing_options import ParsingOptions
from etree.tables.values import TYPE_DESCRIPTIONS, ColumnType

_MAX_CATEGORY_COUNT = 10  # more distinct numbers or dates than this are not a list of categories
_MAX_INVALID_COUNT = 5
_MAX_TYPO_FRACTION = 0.01  # of the rows; more words than this among numbers are categories


def infer_type(
    name: str, texts: list[str], counts: Counter[str], options: ParsingOptions, is_target: bool
) -> tuple[ColumnType, list[str]]:
    """Return the type of the sorted, distinct `texts`, and notices about it."""
    if not texts:
        return ColumnType.TEXT, []
    if all(text.lower() in ("true", "false") for text in texts):
        return ColumnType.BOOLEAN, []
    if options.date_format and all(dates.parse_date(text, options.date_format) is not None for text in texts):
        return ColumnType.DATE, []
    if not is_target and dates.are_periods(texts):
        return ColumnType.DATE, []
    predicates: dict[ColumnType, Callable[[str], bool]] = {
        ColumnType.NUMBER: numbers.is_number,
        ColumnType.DATE: dates.is_date,
    }
    if not is_target:  # a class such as 8:00 is a name
        predicates |= _get_clock_predicate(texts)
    for kind, is_valid in predicates.items():
        invalid_texts = _find_invalid_texts(texts, is_valid)
        if invalid_texts is None or len(invalid_texts) == len(texts):
            continue
        if reason := _find_ambiguity(name, kind, texts):
            return ColumnType.TEXT, [_describe_text_fallback(name, reason)]
        if not invalid_texts:
            return kind, []
        are_rare = sum(counts[text] for text in invalid_texts) <= _MAX_TYPO_FRACTION * counts.total()
        if are_rare or len(texts) - len(invalid_texts) > _MAX_CATEGORY_COUNT:
            raise create_invalid_value_error(name, invalid_texts, kind)
        if len(texts) > 2 * len(invalid_texts):
            return ColumnType.TEXT, [
                _describe_text_fallback(name, f"{quote_text(invalid_texts[0])} is not a {kind}")
            ]
    if len(texts) > _MAX_CATEGORY_COUNT and (unit := numbers.find_common_suffix(texts)):
        return ColumnType.TEXT, [
            f"Column {quote_text(name)} is read as text, as each value ends in {quote_text(unit)}. "
            "To split it by thresholds, remove that from the cells."
        ]
    return ColumnType.TEXT, []


def _get_clock_predicate(texts: list[str]) -> dict[ColumnType, Callable[[str], bool]]:
    """Choose between TIME and DURATION: one value such as 26:00 makes all of them durations."""
    is_duration = any(
        times.parse_duration(text) is not None and times.parse_time(text) is None
        for text in texts
        if ":" in text or text.endswith(("D", "H", "M", "S", "day", "days"))
    )
    kind, parse = (
        (ColumnType.DURATION, times.parse_duration) if is_duration else (ColumnType.TIME, times.parse_time)
    )
    return {kind: lambda text: parse(text) is not None}


def _find_ambiguity(name: str, kind: ColumnType, texts: list[str]) -> str | None:
    """Return the reason why `texts` stay text although each may be of `kind`."""
    if kind is ColumnType.DURATION and {1, 2} <= {text.count(":") for text in texts}:
        short_text = next(text for text in texts if text.count(":") == 1)
        return f"{quote_text(short_text)} may be hours and minutes, or minutes and seconds"
    if kind is not ColumnType.NUMBER:
        return None
    if code := next(filter(numbers.is_code, texts), None):
        return f"a number would lose digits of {quote_text(code)}"
    if len(units := sorted(numbers.find_units(texts))) > 1:
        return f"it mixes {units[0]} and {units[1]}"
    if units == ["%"] and (bare_text := numbers.find_bare_number(texts)):
        raise ETreeError(
            f"Column {quote_text(name)} holds percentages, and {quote_text(bare_text)} may be a "
            "percentage or a share. Write them all in one way."
        )
    return None


def _find_invalid_texts(texts: list[str], is_valid: Callable[[str], bool]) -> list[str] | None:
    """Return the texts that fail `is_valid`, or None if they are too many to be typos."""
    invalid_texts = []
    for text in reversed(texts):  # words sort after digits
        if not is_valid(text):
            invalid_texts.append(text)
            if len(invalid_texts) > max(_MAX_INVALID_COUNT, len(texts) // 20):
                return None
    return invalid_texts[::-1]


def _describe_text_fallback(name: str, reason: str) -> str:
    return f"Column {quote_text(name)} is read as text, as {reason}. data.types sets another type."


def create_invalid_value_error(name: str, invalid_texts: list[str], kind: ColumnType) -> ETreeError:
    return ETreeError(
        f"Column {quote_text(name)} holds {kind}s, but {quote_text(invalid_texts[0])} "
        f"is not {TYPE_DESCRIPTIONS[kind]}"
        + (f" (nor {', '.join(map(quote_text, invalid_texts[1:4]))}). " if invalid_texts[1:] else ". ")
        + "Correct it, or list it under data.missing. To read the column as text, set that under data.types."
    )
