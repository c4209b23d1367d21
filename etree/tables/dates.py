"""Parse dates and timestamps. Each is stored as float seconds since 1970, in UTC if it has a time zone."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from etree.errors import ETreeError
from etree.tables.normalization import quote_text

_EPOCH = datetime(1970, 1, 1)
_MIN_SECONDS, _MAX_SECONDS = -62_135_596_800, 253_402_300_799  # the seconds of the years 1 to 9999
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number for number, name in enumerate(_MONTHS.split(), 1) for spelling in (name, name[:3])
} | {"sept": 9}
_DAY_AND_TIME = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>.{6,24}?)"
    r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT|(?P<sign>[+-])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?)?",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(?P<y>\d{4})([-/.]) ?(?P<m>\d\d?)\2 ?(?P<d>\d\d?)\.?")
_UNAMBIGUOUS = (
    _YEAR_FIRST,
    re.compile(r"(?P<y>\d{4})年(?P<m>\d\d?)月(?P<d>\d\d?)日"),
    re.compile(r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})"),
    re.compile(r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)"),
    re.compile(r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[ /-]?(?P<m>[a-z]{3,9})[.,]?[ /-]?(?P<y>\d{4}|\d\d)"),
    re.compile(r"(?P<m>[a-z]{3,9})\.?[ -](?P<d>\d\d?)(?:st|nd|rd|th)?,?[ -](?P<y>\d{4})"),
)
_YEAR_LAST = r"(?P<{}>\d\d?)(?:/|-(?=\d\d?-\d{{4}}|\d\d-))(?P<{}>\d\d?)[/-](?P<y>\d{{4}}|\d\d)"
_PERIOD = re.compile(r"(?P<year>[12]\d{3})(?:-(?P<month>0[1-9]|1[0-2])|[- ]?Q(?P<quarter>[1-4]))")
_ZONE_SUFFIX = re.compile(
    r"\d:\d\d(?:[.,]\d+)? ?(?:[ap]m ?)?(?:Z|UTC|GMT|[+-]\d\d:?(?:\d\d)?)(?!\d)", re.IGNORECASE
)
DAY_FIRST, MONTH_FIRST = "day first", "month first"
_ORDERS = {
    DAY_FIRST: re.compile(_YEAR_LAST.format("d", "m")),
    MONTH_FIRST: re.compile(_YEAR_LAST.format("m", "d")),
}


def date_to_seconds(value: date) -> float:
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    elif value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return (value - _EPOCH).total_seconds()


def seconds_to_date(seconds: float) -> date:
    """Return a date at midnight, and otherwise a datetime."""
    seconds = min(max(seconds, _MIN_SECONDS), _MAX_SECONDS)
    value = _EPOCH + timedelta(seconds=seconds)
    return value if seconds % 86_400 else value.date()


def parse_date(text: str, style: str) -> float | None:
    """Return the seconds of a normalized text, or None. `style` is a date order or a strptime format."""
    if style not in _ORDERS:
        try:
            return date_to_seconds(datetime.strptime(text, style))
        except ValueError, re.error:
            return parse_date(text, DAY_FIRST) if _YEAR_FIRST.match(text) else None
    if period := _PERIOD.fullmatch(text):
        return date_to_seconds(
            date(int(period["year"]), int(period["month"] or 3 * int(period["quarter"]) - 2), 1)
        )
    match = _DAY_AND_TIME.fullmatch(text)
    if not match or (midnight := _parse_day(match["day"].lower(), style)) is None:
        return None
    if not match["hour"]:
        return midnight
    hour, minute = int(match["hour"]), int(match["minute"])
    second = float((match["second"] or "0").replace(",", "."))
    if hour > 24 or minute > 59 or second >= 61:
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    zone = 60 * int(match["zone_hours"] or 0) + int(match["zone_minutes"] or 0)
    minutes = 60 * hour + minute + (zone if match["sign"] == "-" else -zone)
    return ((int(midnight) + 60 * minutes) * 10**6 + round(second * 10**6)) / 10**6


@lru_cache(maxsize=4096)
def _parse_day(text: str, order: str) -> float | None:
    for pattern in (*_UNAMBIGUOUS, _ORDERS[order]):
        if match := pattern.fullmatch(text):
            year = int(match["y"])
            if len(match["y"]) == 2:
                year += 1900 if year >= 69 else 2000
            month = int(match["m"]) if match["m"].isdigit() else _MONTH_NUMBERS.get(match["m"], 0)
            try:
                return date_to_seconds(date(year, month, int(match["d"])))
            except ValueError:
                return None
    return None


def is_date(text: str) -> bool:
    """Test for a full date. A month or a quarter counts only in a column of them."""
    return not _PERIOD.fullmatch(text) and any(parse_date(text, order) is not None for order in _ORDERS)


def are_periods(texts: Sequence[str]) -> bool:
    """Test for months (2024-01) or quarters (2024Q1). Seasons such as 2010-11 are not months."""
    return all(map(_PERIOD.fullmatch, texts)) and any(
        text[5:] != f"{(int(text[:4]) + 1) % 100:02}" for text in texts
    )


def has_time_zone(text: str) -> bool:
    return bool(_ZONE_SUFFIX.search(text))


def detect_order(text: str) -> str | None:
    """Return DAY_FIRST or MONTH_FIRST if `text` is a valid date in that order alone."""
    if _YEAR_FIRST.match(text):
        return None
    orders = [order for order in _ORDERS if parse_date(text, order) is not None]
    return orders[0] if len(orders) == 1 else None


def infer_date_order(name: str, texts: Sequence[str], default_order: str | None = None) -> str | None:
    """Return the order of day and month in `texts`, or None if it does not matter. Raise if ambiguous."""
    example_by_order: dict[str, str] = {}
    ambiguous_text = None
    for text in texts:
        if order := detect_order(text):
            example_by_order.setdefault(order, text)
        elif not ambiguous_text and not _YEAR_FIRST.match(text):
            ambiguous_text = text if parse_date(text, DAY_FIRST) != parse_date(text, MONTH_FIRST) else None
    if len(example_by_order) == 2:
        raise ETreeError(
            f"Column {quote_text(name)} mixes dates with the day first and the month first: "
            f"{' and '.join(map(quote_text, example_by_order.values()))}. "
            "Correct the data, or give the column the type text under data.types."
        )
    if ambiguous_text and not example_by_order and not default_order:
        raise ETreeError(
            f"In column {quote_text(name)}, {quote_text(ambiguous_text)} "
            "may have the day or the month first. "
            "Set data.date_format, such as '%d/%m/%Y' or '%m/%d/%Y'."
        )
    return next(iter(example_by_order), default_order)


def get_format_order(date_format: str | None) -> str | None:
    """Return the order of day and month in a strptime format. It also applies to dates in other formats."""
    if date_format in _ORDERS:
        return date_format
    if not date_format or "%d" not in date_format or "%m" not in date_format:
        return None
    return DAY_FIRST if date_format.index("%d") < date_format.index("%m") else MONTH_FIRST
