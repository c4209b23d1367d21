"""Expands `${NAME}` in database URLs, and removes their secrets from messages."""

import os
import re
from urllib.parse import quote, unquote

from etree.errors import ETreeError
from etree.task.errors import find_secrets

_VARIABLE = re.compile(r"\$\{(\w+)\}")


def expand_variables(url: str) -> str:
    """Return `url` with environment variables substituted, and special characters in its password escaped."""

    def get_value(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise ETreeError(f"data.url uses the environment variable {variable[1]}, which is not set.")
        is_secret = any(secret.start <= variable.start() < secret.stop for secret in find_secrets(url))
        return quote(os.environ[variable[1]], safe="") if is_secret else os.environ[variable[1]]

    address, separator, query = _VARIABLE.sub(get_value, url).partition("?")
    for secret in find_secrets(address)[:1]:
        address = address[: secret.start] + address[secret].replace("@", "%40") + address[secret.stop :]
    return address + separator + query


def remove_secrets(message: str, url: str) -> str:
    """Return a driver's `message` with the secrets of the expanded `url` masked."""
    secrets = {text for secret in find_secrets(url) for text in (url[secret], unquote(url[secret])) if text}
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, "***")
    return message
