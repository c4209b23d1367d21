"""Parse numbers with decimal commas, grouped thousands, and currency or percent signs."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from etree.errors import ETreeError
from etree.tables.normalization import FULL_WIDTH_TO_ASCII, quote_text

MAX_EXACT_INTEGER = 2**53  # float64 holds every whole number up to here
MIXED_UNITS = "mixed"
_PLAIN = r"[+-]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
LITERAL = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")  # as SQL and Python write a number
_UNIT = re.compile(r" ?(?:[%$€£¥₹₽₩]|Kč|zł|\b(?:CZK|EUR|USD|GBP|CHF|PLN)\b) ?")
_LEADING_ZERO = re.compile(r"[+-]?0[0-9]")
_LONG_INTEGER = re.compile(r"[+-]?[0-9]{16,}")
_IS_PLAIN = re.compile(_PLAIN).fullmatch
_PLAIN_OR_MISSING = rf" ?(?:{_PLAIN}|\?|NA|NaN|nan)? ?"
_ARE_PLAIN = re.compile(rf"(?:{_PLAIN_OR_MISSING}\n)*+").fullmatch


def _compile_pattern(mark: str, group: str) -> re.Pattern[str]:
    thousands = rf"[1-9][0-9]{{0,2}}(?:[{group} '’][0-9]{{3}})+"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if group == "," else ""
    integer = f"[0-9]+|{thousands}{lakhs}"
    digits = rf"(?:{integer})(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return re.compile(rf"[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))")


_PATTERNS = {".": _compile_pattern(".", ","), ",": _compile_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}


def parse_number(text: str, mark: str = ".") -> float | None:
    """Return the value of a normalized text with the decimal mark `mark`, or None."""
    if mark == "." and _IS_PLAIN(text):
        return float(text)
    if (
        text.startswith("(") and text.endswith(")") and not text[1:-1].isdigit()
    ):  # a negative amount, in accounting
        text = "-" + text[1:-1]
    if not text.isascii():
        text = text.translate(FULL_WIDTH_TO_ASCII).replace("−", "-")
    bare_text = _UNIT.sub("", text, count=1)
    if not _PATTERNS[mark].fullmatch(bare_text):
        return None
    value = float(bare_text.translate(_TO_PYTHON[mark]))
    return float(f"{value / 100:.15g}") if "%" in text else value  # as a workbook stores it


def parse_plain(texts: Any, mark: str) -> np.ndarray | None:
    """Parse an array or Series of plain numbers and common missing markers to float64, or return None."""
    if not isinstance(texts, np.ndarray):
        if mark != "." and texts.str.contains(".", literal=True).any():
            return None
        texts = texts.str.replace(",", ".", literal=True) if mark == "," else texts
        if not texts.str.contains(f"^{_PLAIN_OR_MISSING}$").all():
            return None
        return texts.str.strip_chars(" ").cast(float, strict=False).to_numpy()
    lines = "\n".join(texts) + "\n"
    if mark != "." and "." in lines:
        return None
    if mark == ",":
        lines = lines.replace(",", ".")
    if not _ARE_PLAIN(lines) or lines.count("\n") != len(texts):
        return None
    cells = lines.replace(" ", "").replace("?", "").replace("NA", "").split("\n")[:-1]
    return np.array([float(cell or "nan") for cell in cells])


def is_number(text: str) -> bool:
    return parse_number(text) is not None or parse_number(text, ",") is not None


def is_code(text: str) -> bool:
    """Test for digits that a number would lose: leading zeros, or more precision than float64 has."""
    if _LEADING_ZERO.match(text):
        return True
    return bool(_LONG_INTEGER.fullmatch(text)) and (len(text) > 300 or int(text) != float(text))


def find_unit(text: str) -> str | None:
    match = _UNIT.search(text if text.isascii() else text.translate(FULL_WIDTH_TO_ASCII))
    return match[0].strip() if match else None


def find_units(texts: Iterable[str]) -> set[str]:
    return set(filter(None, map(find_unit, texts)))


def find_text(texts: Any, pattern: str) -> str | None:
    """Return the least text that contains `pattern`, in an object array or a polars Series."""
    if isinstance(texts, np.ndarray):
        return min(filter(re.compile(pattern).search, texts), default=None)
    return texts.filter(texts.str.contains(pattern)).min()


def find_bare_number(texts: Iterable[str]) -> str | None:
    """Return a nonzero number without a percent sign, which is ambiguous among percentages."""
    bare_texts = (text for text in texts if "%" not in text.translate(FULL_WIDTH_TO_ASCII))
    return next((text for text in bare_texts if parse_number(text.replace(",", "."))), None)


def find_common_suffix(texts: Sequence[str]) -> str | None:
    """Return the word, such as kg, that follows a number in every text."""
    unit = texts[0].lstrip("+-0123456789., ")
    all_match = all(text.endswith(unit) and is_number(text.removesuffix(unit).strip()) for text in texts)
    return unit if all_match and any(map(str.isalpha, unit)) else None


def detect_decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return the decimal marks of the texts that are valid under only one mark."""
    valid_marks = ([mark for mark in ".," if parse_number(text, mark) is not None] for text in texts)
    return {marks[0] for marks in valid_marks if len(marks) == 1}


def infer_decimal_mark(name: str, texts: Sequence[str], default_mark: str | None) -> str | None:
    """Return the column's decimal mark, or None if no text has one. Raise ETreeError if ambiguous.

    `default_mark` decides 1.234 and 1,234. It is "?" if the file may use either mark.
    """
    marked_texts = [text for text in texts if "," in text or "." in text]
    detected_marks = detect_decimal_marks(marked_texts)
    if len(detected_marks) == 2:
        point, comma = (
            next(text for text in marked_texts if parse_number(text, mark) is None) for mark in ",."
        )
        raise ETreeError(
            f"Column {quote_text(name)} mixes decimal points and commas: "
            f"{quote_text(point)} and {quote_text(comma)}. "
            "Correct the data, or give the column the type text under data.types."
        )
    if detected_marks:
        return detected_marks.pop()
    if default_mark in (".", ","):
        return default_mark
    if not marked_texts:
        return None
    if default_mark is None and not any("," in text for text in marked_texts):
        return "."
    raise ETreeError(
        f"In column {quote_text(name)}, {quote_text(min(marked_texts))} "
        "may have decimals or grouped thousands. "
        "Set data.decimal to '.' or ',', whichever marks the decimals."
    )


def widen_to_float64(values: np.ndarray) -> np.ndarray:
    """Convert to float64. A float32 becomes its shortest decimal, such as 0.1, as in a text file."""
    exact = values.astype(np.float64)
    if values.dtype != np.float32:
        return exact
    with np.errstate(all="ignore"):
        magnitude = np.floor(np.log10(np.abs(exact)))
        widened = exact
        for digits in (9, 8, 7, 6):
            scale = 10.0 ** np.maximum(digits - 1 - magnitude, 0)
            rounded = np.rint(exact * scale) / scale
            widened = np.where(rounded.astype(np.float32) == values, rounded, widened)
    return widened
