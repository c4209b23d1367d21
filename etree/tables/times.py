"""Parse and format times of day and durations. Both are stored as float seconds."""

import re
from datetime import time, timedelta

SECONDS_PER_DAY = 86_400
_MAX_DURATION_SECONDS = 999_999_999 * SECONDS_PER_DAY  # the range of timedelta
_SECONDS = r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
_TIME = re.compile(
    rf"(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d){_SECONDS})? ?(?:(?P<half>[ap])\.?m\.?)?", re.IGNORECASE
)
# As pandas, Python, PostgreSQL and spreadsheets write it: the days and the clock have a sign each.
_DURATION = re.compile(
    r"(?:(?P<days>[+-]?\d{1,9}) days?(?:,? |$))?"
    rf"(?:(?P<sign>[+-])?(?P<hour>\d{{1,9}}):(?P<minute>[0-5]\d){_SECONDS})?"
)
_ISO_DURATION = re.compile(
    r"(?P<sign>-)?P(?=\d+D|T\d)(?:(?P<days>\d{1,9})D)?"
    r"(?:T(?:(?P<hour>\d{1,9})H)?(?:(?P<minute>\d{1,9})M)?(?:(?P<second>\d{1,12}(?:\.\d+)?)S)?)?"
)


def parse_time(text: str) -> float | None:
    """Return the seconds since midnight of `8:05`, `20:05:30.5` or `8 pm`, or None."""
    match = _TIME.fullmatch(text)
    if not match or not (match["minute"] or match["half"]):
        return None
    hour, seconds = int(match["hour"]), _sum_clock_fields(match)
    if not match["half"]:
        return seconds if hour < 24 else None
    offset = hour % 12 + 12 * (match["half"] in "pP") - hour
    return round(seconds + 3600 * offset, 6) if hour <= 12 else None


def parse_duration(text: str) -> float | None:
    """Return the seconds of `26:30:00`, `1 day, 2:30:00` or `P1DT2H30M`, or None."""
    match = _DURATION.fullmatch(text) or _ISO_DURATION.fullmatch(text)
    if not match or not text:
        return None
    sign = -1 if match["sign"] == "-" else 1
    days = int(match["days"] or 0) * (sign if match.re is _ISO_DURATION else 1)
    return round(days * SECONDS_PER_DAY + sign * _sum_clock_fields(match), 6)


def _sum_clock_fields(match: re.Match[str]) -> float:
    second = float((match["second"] or "0").replace(",", "."))
    return round(3600 * int(match["hour"] or 0) + 60 * int(match["minute"] or 0) + second, 6)


def time_to_seconds(value: time) -> float:
    return round(3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6, 6)


def seconds_to_time(seconds: float) -> time:
    microseconds = round(min(max(seconds, 0), SECONDS_PER_DAY - 1e-6) * 1e6)
    whole_seconds, microsecond = divmod(microseconds, 10**6)
    return time(whole_seconds // 3600, whole_seconds // 60 % 60, whole_seconds % 60, microsecond)


def seconds_to_duration(seconds: float) -> timedelta:
    return timedelta(seconds=min(max(seconds, -_MAX_DURATION_SECONDS), _MAX_DURATION_SECONDS))


def format_time(seconds: float) -> str:
    """Return `HH:MM`, with seconds only if they are not zero."""
    hour, minute, second = format_duration(seconds).split(":")
    return f"{hour:0>2}:{minute}" + f":{second}" * (second != "00")


def format_duration(seconds: float) -> str:
    """Return `H:MM:SS`, with any number of hours."""
    whole_seconds, microsecond = divmod(round(abs(seconds) * 1e6), 10**6)
    clock = f"{whole_seconds // 3600}:{whole_seconds // 60 % 60:02}:{whole_seconds % 60:02}"
    return "-" * bool(seconds < 0) + clock + f".{microsecond:06}".rstrip("0").rstrip(".")
