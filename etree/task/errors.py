"""Errors at a key of a task, and message formatting that hides passwords."""

import re
from collections.abc import Mapping

KeyPath = tuple[str | int, ...]  # from the root of a task to one value

# A password may hold any character, so the first pattern runs to the last @ of the line.
_SECRET = re.compile(
    r"://[^:/\s]*:(.*)@"
    r"|://[^:/\s\[]*:(?!\d+(?:[/?]|$)|\$\{\w+\}/)([^@]+)$"  # A URL cut short: unquoted YAML ends at a #.
    r"|(?:password|passwd|pwd|secret|token|odbc_connect|[?&]\w*(?:pass\w*|key))(?:=|%3D)([^&\n]*)",
    re.IGNORECASE,
)


class TaskValueError(ValueError):
    """An invalid value. `keys` is its path, relative to the value that was being parsed."""

    def __init__(self, text: str, *keys: str | int) -> None:
        super().__init__(text)
        self.text = text
        self.keys: KeyPath = keys


def find_secrets(text: str) -> list[slice]:
    """Return the positions of the passwords and tokens in a URL, or in a `text` that contains one."""
    return [slice(*match.span(match.lastindex or 0)) for match in _SECRET.finditer(text)]


def hide_password(text: str) -> str:
    """Return `text` with each password and token replaced by `***`."""
    for secret in reversed(find_secrets(text)):
        text = f"{text[: secret.start]}***{text[secret.stop :]}"
    return text


def sanitize_text(text: object, max_length: int = 60) -> str:
    """Return `text` truncated, without passwords, and with control characters escaped."""
    sanitized = hide_password(re.sub(r"\s", " ", str(text)))
    if len(sanitized) > max_length:
        sanitized = sanitized[: max_length - 1] + "…"
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in sanitized
    )


def describe_value(value: object) -> str:
    """Return the description of `value` for an error message."""
    if value is None or value == "":
        return "an empty value"
    if isinstance(value, Mapping):
        return "a map of keys"
    if isinstance(value, list | tuple):
        return "a list"
    return f"'{sanitize_text(value)}'"


def format_error_message(location: str, keys: KeyPath, text: str) -> str:
    """Join the location, the dotted key path and `text`."""
    dotted_key = ".".join(sanitize_text(key) for key in keys if isinstance(key, str))
    return ": ".join(part for part in (location, dotted_key, text) if part)
