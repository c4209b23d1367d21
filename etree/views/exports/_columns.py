"""The stored form of a model's input columns, for exports that other programs evaluate."""

import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.encoders import GroupEncoder, ValueEncoder
from etree.preprocessing.matching import ignores_case, parse_or_none
from etree.results.rules import Clause
from etree.results.search_result import SearchResult
from etree.tables.column_format import ColumnFormat
from etree.tables.dates import MONTH_FIRST, get_format_order
from etree.tables.normalization import normalize_text, quote_text
from etree.tables.numbers import parse_number
from etree.tables.values import BOOLEAN_WORDS, ColumnType
from etree.trees.tree import Tree

_NUMERIC_DATE = re.compile(r"\d\d?([/.-])\d\d?\1\d{4}")
_CLOCK_TIME = re.compile(r"-?\d+:\d\d(:\d\d(\.\d+)?)?")


@dataclass(frozen=True, eq=False)
class InputColumn:
    """An attribute and the format of the column that it was read from."""

    attribute: Attribute
    format: ColumnFormat

    @classmethod
    def from_attribute(
        cls, attribute: Attribute, result: SearchResult, *, typed: bool = False
    ) -> InputColumn:
        """With `typed`, quantities are native values, whatever their notation in the training data."""
        column_format = attribute.format
        if column_format is None:  # saved in format 1
            markers = tuple(map(str, result.task.data.missing if result.task.data else ()))
            numbers = tuple(
                number for text in markers if (number := parse_number(normalize_text(text))) is not None
            )
            column_format = ColumnFormat(
                attribute.name, attribute.kind, missing=markers, missing_numbers=numbers
            )
        if typed:
            column_format = replace(column_format, example=None, has_time_zone=None)
        return cls(attribute, column_format)

    @property
    def name(self) -> str:
        return self.format.source_name or self.attribute.name

    @property
    def kind(self) -> ColumnType:
        """The type to compare. A typed column read as text keeps its type, as its text varies by engine."""
        if self.attribute.kind is not ColumnType.TEXT or self.format.stored_kind is ColumnType.TEXT:
            return self.attribute.kind
        return self.format.stored_kind

    def list_values(self, clause: Clause) -> tuple[list[Any], bool]:
        """Return the values that a clause without `ranges` names, and whether it excludes them."""
        encoder, codes, is_excluding = clause.attribute.encoder, clause.codes, clause.is_excluding
        if isinstance(encoder, ValueEncoder):
            values = [encoder.values[code] for code in sorted(codes)]
        else:
            assert isinstance(encoder, GroupEncoder)
            has_others = (
                len(encoder.names) in codes
            )  # The group of unlisted values is expressed as a complement.
            pairs = zip(encoder.values, encoder.group_of, strict=True)
            values = [value for value, group in pairs if (group in codes) != has_others]
            is_excluding ^= has_others
        if self.kind is not encoder.kind:
            values = [parsed for label in values if (parsed := parse_or_none(self.kind, label)) is not None]
        return values, is_excluding

    def list_truths(self, *values: bool) -> list[str]:
        """Return the lower-case texts that a boolean column reads as one of `values`."""
        missing = {text.lower() for text in self.missing_texts}
        stored = {text.strip(" ").lower(): label == "true" for text, label in self.format.spellings.items()}
        return [
            text
            for text, truth in (BOOLEAN_WORDS | stored).items()
            if truth in values and text not in missing
        ]

    @cached_property
    def missing_markers(self) -> tuple[list[str], list[float]]:
        """For a quantity: the texts with digits, and the parsed values, that are read as missing."""
        parsed = {
            text: parse_or_none(self.kind, text)
            for text in map(normalize_text, self.missing_texts)
            if re.search(r"\d", text)
        }
        values = self.format.missing_numbers if self.kind is ColumnType.NUMBER else parsed.values()
        return (
            [text for text, value in parsed.items() if value is None or self.format.example is not None],
            [value for value in dict.fromkeys(values) if value is not None and not math.isnan(value)],
        )

    def get_date_layout(self, engine: str) -> tuple[str, bool]:
        """Return the separator of dates such as 31/01/2024, and whether the month is first."""
        if not (match := _NUMERIC_DATE.fullmatch(normalize_text(self.format.example or ""))):
            raise self.create_notation_error(engine)
        separator, date_format = match[1], self.format.date_format
        return separator, get_format_order(date_format) == MONTH_FIRST or (
            date_format == MONTH_FIRST and separator != "."
        )

    def validate_clock_notation(self, engine: str) -> None:
        """Raise ETreeError unless times or durations are written as hours:minutes[:seconds]."""
        if self.format.example is not None and not _CLOCK_TIME.fullmatch(normalize_text(self.format.example)):
            raise self.create_notation_error(engine)

    @cached_property
    def missing_texts(self) -> list[str]:
        """The stored texts that are read as missing."""
        if self.format.is_verbatim:
            return []
        return [text for text in dict.fromkeys(["", "?", *self.format.missing]) if text not in self._stored]

    @cached_property
    def ignores_spacing(self) -> bool:
        """Whether text may be compared after its whitespace is normalized."""
        return not self.format.is_verbatim and self._are_distinct(ignore_case=False)

    @cached_property
    def ignores_case(self) -> bool:
        """Whether text may also be compared in lower case."""
        encoder = self.attribute.encoder
        assert isinstance(encoder, ValueEncoder | GroupEncoder)
        is_allowed = self.ignores_spacing and ignores_case(encoder.values, encoder.case_sensitive)
        return is_allowed and self._are_distinct(ignore_case=True)

    def list_spellings(self, label: str) -> list[str]:
        """Return the spellings of the category `label` in training, and the variants that `classify` accepts.

        Differences in case and whitespace are left to the export's own normalization.
        """
        spellings = [label, *self._spellings.get(label, ())]
        variants = [unicodedata.normalize("NFD", label)] if self.ignores_spacing else []
        if self.ignores_case and (stem := label.removesuffix("."))[-1:].isalpha():
            variants += [stem, f"{stem}."]
        if self.format.label_kind is ColumnType.NUMBER and label.lstrip("-").isdecimal():
            variants.append(f"{label}.0")
        return list(
            dict.fromkeys(
                spellings
                + [
                    text
                    for text in variants
                    if normalize_text(text) not in self._stored or normalize_text(text) == label
                ]
            )
        )

    def normalize_text(self, text: str) -> str:
        """Return `text` as an export compares it."""
        return _normalize(text, self.ignores_case) if self.ignores_spacing else text

    def list_number_replacements(self, engine: str) -> list[tuple[str, str]]:
        """Return the substring replacements that turn this column's text into plain numbers, in order."""
        unit, example = self.format.unit, self.format.example or ""
        if not all(char.isascii() or char in f"{unit or ''}’−\xa0\u202f" for char in example) or (
            unit == "%" and not example.rstrip(" )").endswith("%")
        ):
            raise self.create_notation_error(engine)
        group_mark = "." if self.format.decimal == "," else ","
        replacements = [(text, "") for text in (" ", "\xa0", "\u202f", "'", "’", ")", group_mark)]
        replacements += [("(", "-"), ("−", "-")] + [(",", ".")] * (group_mark == ".")
        # An exponent gives the same float as the reader, which a division by 100 would not.
        return replacements + ([(unit, "e-2" if unit == "%" else "")] if unit else [])

    def create_notation_error(self, engine: str) -> ETreeError:
        return ETreeError(
            f"{engine} cannot parse the column {quote_text(self.name)}, which is written like "
            f"{quote_text(self.format.example)}. Store it as typed values and export with --typed "
            "(in Python, typed=True), or apply the tree with `etree classify`."
        )

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for text, label in self.format.spellings.items():
            spellings[label].append(text)
        return spellings

    @cached_property
    def _stored(self) -> dict[str, str]:
        """Stored text → category label. Empty unless the attribute is text."""
        encoder = self.attribute.encoder
        if encoder.kind is not ColumnType.TEXT or not isinstance(encoder, ValueEncoder | GroupEncoder):
            return {}
        return {label: label for label in encoder.values} | dict(self.format.spellings)

    def _are_distinct(self, *, ignore_case: bool) -> bool:
        """Return whether normalization keeps all categories and the missing texts apart."""
        labels: dict[str, str | None] = {_normalize(text, ignore_case): None for text in self.missing_texts}
        return all(
            labels.setdefault(_normalize(text, ignore_case), label) == label
            for text, label in self._stored.items()
        )


def _normalize(text: str, ignore_case: bool) -> str:
    return " ".join((text.lower() if ignore_case else text).split())


def ceil_microseconds(seconds: float) -> int:
    """Return the least number of microseconds whose value in float seconds is at least `seconds`."""
    microseconds = round(seconds * 1e6)
    while microseconds / 10**6 >= seconds:
        microseconds -= max(1, int(math.ulp(seconds) * 5e5))
    while microseconds / 10**6 < seconds:
        microseconds += 1
    return microseconds


def validate_crisp(tree: Tree, format_name: str) -> None:
    """Raise ETreeError if `tree` splits by a fuzzy attribute."""
    for attribute in tree.used_attributes:
        if attribute.fuzzy:
            raise ETreeError(
                f"{format_name} cannot express this tree: it splits by the fuzzy attribute "
                f"{quote_text(attribute.name)}, so a row may reach several leaves. "
                "Apply it with `etree classify`, or export it as json."
            )
