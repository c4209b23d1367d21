"""The options for parsing values, and the texts and numbers that mean missing."""

from collections.abc import Iterable
from dataclasses import dataclass

from etree.tables import numbers
from etree.tables.normalization import normalize_text

# Missing in every type but text, where "None" may be a category.
_NULL_WORDS = frozenset(
    {"na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "nil", "\\n", "-", "--", "–", "—", "."}
    | {"#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)


@dataclass(frozen=True)
class ParsingOptions:
    """The parsing options that the task and the source give."""

    missing: tuple[str, ...] = ()
    case_sensitive: bool | None = None
    decimal: str | None = None
    date_format: str | None = None
    likely_decimal: str | None = None  # from the file's other columns; see `numbers.infer_decimal_mark`


def get_missing_texts(options: ParsingOptions) -> set[str]:
    return {"", "?", *map(normalize_text, options.missing)}


def get_missing_numbers(options: ParsingOptions, mark: str | None = None) -> tuple[float, ...]:
    """Parse the numbers in `data.missing`, with the column's decimal `mark` or else with a point."""
    missing_numbers = []
    for text in map(normalize_text, options.missing):
        readings = (numbers.parse_number(text, choice) for choice in (options.decimal or ".", mark or "."))
        missing_numbers += [number for number in readings if number is not None][:1]
    return tuple(missing_numbers)


def is_null_word(text: str) -> bool:
    return text.lower() in _NULL_WORDS


def merge_missing_texts(listed_texts: Iterable[str], seen_texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*listed_texts, *sorted(set(seen_texts))]))
