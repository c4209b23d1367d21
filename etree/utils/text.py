"""Escaping of users' text for terminals and spreadsheets."""

import re

# Control codes, line separators, lone surrogates, and the marks that reorder what follows them.
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-](\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")


def escape_control_characters(text: object) -> str:
    """Return `text` on one line, with control characters escaped as in `\\x1b`."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(text))


def escape_formula(text: str) -> str:
    """Return `text` with an apostrophe in front if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
