"""Turn the texts of a training column into categories, and record their spellings."""

from collections import Counter
from dataclasses import replace

import numpy as np

from etree.tables import numbers
from etree.tables.column_format import ColumnFormat
from etree.tables.dictionary_encoding import ValueCounts
from etree.tables.normalization import get_category_key, merge_spellings, normalize_text, quote_text
from etree.tables.parsing_options import ParsingOptions, get_missing_texts
from etree.tables.recoding import Recoding, encode_labels
from etree.tables.values import BOOLEAN_WORDS, ColumnType, format_cell

_MAX_BOOLEAN_LABELS = 4  # yes and no, with answers such as maybe


def format_canonical(kind: ColumnType, text: str) -> str | None:
    """Return the canonical spelling of `text` as a NUMBER or a BOOLEAN, or None if it is not one."""
    number: float | None = {"true": 1.0, "false": 0.0}.get(text.lower())
    if number is None and numbers.LITERAL.fullmatch(text) and not numbers.is_code(text):
        number = float(text)
    if kind is ColumnType.BOOLEAN:
        return format_cell(bool(number)) if number in (0, 1) else None
    return None if number is None else format_cell(number)


def encode_categories(
    name: str,
    value_counts: ValueCounts,
    raw_texts: list[str],
    texts: list[str | None],
    counts: Counter[str],
    options: ParsingOptions,
    column_format: ColumnFormat,
) -> Recoding:
    """`texts` are the normalized `raw_texts`, with None for a missing value."""
    labels, notices, spellings = texts, list[str](), dict[str, str]()
    present_texts = {raw_text: text for raw_text, text in zip(raw_texts, texts, strict=True) if text}
    merges_whitespace = len(counts) < len(present_texts)
    if column_format.is_declared and options.case_sensitive is not False:
        declared_texts = {*present_texts, *(value_counts.source_type.order or ())}
        is_case_sensitive = len(set(map(get_category_key, declared_texts))) < len(declared_texts)
        column_format = replace(column_format, is_case_sensitive=is_case_sensitive)
        if merges_whitespace:
            labels = [text and raw_text for raw_text, text in zip(raw_texts, texts, strict=True)]
            spellings = {raw_text: raw_text for raw_text, text in present_texts.items() if raw_text != text}
    else:
        canonical_texts, notices = merge_spellings(name, counts, options.case_sensitive)
        labels = [text and canonical_texts.get(text, text) for text in texts] if canonical_texts else texts
        if not canonical_texts and merges_whitespace:
            example = min(raw_text for raw_text, text in present_texts.items() if raw_text != text)
            notices.append(
                f"In column {quote_text(name)}, {quote_text(example)} "
                f"is read as {quote_text(normalize_text(example))}."
            )
    recoding = encode_labels(ColumnType.TEXT, labels)
    label_kind, typed_spellings = detect_label_kind(recoding.values)
    spellings |= collect_spellings(raw_texts, labels)
    if (order := value_counts.source_type.order) is not None:
        ordered_labels = (spellings.get(text, normalize_text(text)) for text in order)
        missing_texts = get_missing_texts(options)
        order = tuple(dict.fromkeys(label for label in ordered_labels if label not in missing_texts))
    if column_format.is_declared or label_kind is ColumnType.BOOLEAN:
        spellings = typed_spellings | spellings
    column_format = replace(column_format, spellings=spellings, label_kind=label_kind, order=order)
    return replace(recoding, notices=tuple(notices), format=column_format)


def collect_spellings(raw_texts: list[str], labels: list[str | None]) -> dict[str, str]:
    pairs = zip(raw_texts, labels, strict=True)
    return dict(sorted({(raw_text, label) for raw_text, label in pairs if label and raw_text != label}))


def detect_label_kind(labels: np.ndarray) -> tuple[ColumnType | None, dict[str, str]]:
    """Return the type whose values the `labels` spell, or None, and canonical spelling → label.

    `labels` is an object array (categories,) of str.
    """
    kind, pairs = ColumnType.BOOLEAN, []
    if len(labels) <= _MAX_BOOLEAN_LABELS:
        truth_labels = [label for label in labels if label.isalpha() and label.lower() in BOOLEAN_WORDS]
        if len(truth_labels) in (2, len(labels)):
            pairs = [(format_cell(BOOLEAN_WORDS[label.lower()]), label) for label in truth_labels]
    if not pairs and all(format_canonical(ColumnType.NUMBER, label) for label in labels):
        kind, pairs = (
            ColumnType.NUMBER,
            [(str(format_canonical(ColumnType.NUMBER, label)), label) for label in labels],
        )
    if not pairs or len(dict(pairs)) < len(pairs):
        return None, {}
    return kind, {text: label for text, label in pairs if text != label}
