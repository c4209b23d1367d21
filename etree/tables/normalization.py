"""Normalize the spellings of column names and categories."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable

from etree.errors import ETreeError, format_suggestion

_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\u2060\ufeff"))
FULL_WIDTH_TO_ASCII = {
    code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)
}  # full-width letters, digits and signs


def normalize_text(text: str) -> str:
    """Apply NFC, drop invisible characters, collapse whitespace and strip it from the ends."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split())


def fold_text(text: str) -> str:
    """Return the normalized text without differences of case and character width."""
    return (
        normalize_text(text) if text.isascii() else normalize_text(text).translate(FULL_WIDTH_TO_ASCII)
    ).casefold()


def get_category_key(text: str) -> str:
    """Return a key that ignores case, character width and a final full stop."""
    folded = fold_text(text)
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded


def quote_text(text: object) -> str:
    """Quote user text for a message: truncated, and with control characters escaped."""
    full_text = str(text)
    escaped_text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in full_text[:60])
    return f"'{escaped_text}{'…' if len(full_text) > 60 else ''}'"


class NameIndex:
    """Finds a name exactly or, if the match is unique, by `key`."""

    def __init__(self, names: Iterable[str], key: Callable[[str], str] = fold_text) -> None:
        self._key = key
        self._exact = {name: index for index, name in enumerate(names)}
        self._folded: dict[str, list[int]] = {}

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        if not self._folded:
            folded = defaultdict(list)
            for indexed_name, index in self._exact.items():
                folded[self._key(indexed_name)].append(index)
            self._folded = folded
        indices = self._folded.get(self._key(name), [])
        return indices[0] if len(indices) == 1 else None

    def get_index(self, name: str, noun: str = "column") -> int:
        index = self.find(name)
        if index is None:
            if all(self.find(part) is not None for part in name.split(",")):
                raise ETreeError(f"There is no {noun} {quote_text(name)}. A list needs brackets: [{name}].")
            raise ETreeError(f"There is no {noun} {quote_text(name)}. {format_suggestion(name, self._exact)}")
        return index


def are_short_codes(texts: Iterable[str]) -> bool:
    """Test for one- and two-letter codes, such as genotypes, in which case is significant."""
    return all(len(text) <= 2 for text in texts)


def merge_spellings(
    name: str, counts: Counter[str], case_sensitive: bool | None
) -> tuple[dict[str, str], list[str]]:
    """Map each variant spelling to the most frequent one of its category. Also return notices."""
    if len(set(map(get_category_key, counts))) == len(counts):  # much quicker on a million identifiers
        return {}, []
    groups = defaultdict(list)
    for text in sorted(counts):
        groups[get_category_key(text)].append(text)
    variants = [group for group in groups.values() if len(group) > 1]
    if case_sensitive or not variants:
        return {}, []
    example = f"In column {quote_text(name)}, {_format_examples(variants[0])}"
    if case_sensitive is None and are_short_codes(counts):
        return {}, [f"{example} are kept apart, as codes. Set data.case_sensitive: false to join them."]
    canonical_texts = {text: max(group, key=counts.__getitem__) for group in variants for text in group}
    return canonical_texts, [
        f"{example} are read as one value. Set data.case_sensitive: true to keep them apart."
    ]


def _format_examples(texts: Collection[str]) -> str:
    return " and ".join(quote_text(text) for text in list(texts)[:3])
