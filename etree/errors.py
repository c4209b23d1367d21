"""The exception type for invalid input."""

from collections.abc import Iterable
from difflib import get_close_matches


class ETreeError(ValueError):
    """Bad input. The message names the cause and what to change; the command exits with status 2."""


def format_suggestion(word: str, valid_words: Iterable[str]) -> str:
    """Return a sentence with the valid word closest to `word`, or with the first 12 valid words."""
    names_by_casefold = {name.casefold(): name for name in valid_words}
    if nearest := get_close_matches(word.casefold(), names_by_casefold, n=1):
        return f"Did you mean '{names_by_casefold[nearest[0]]}'?"
    names = list(names_by_casefold.values())
    return f"Choose from: {', '.join(names[:12])}{', …' if len(names) > 12 else ''}."
