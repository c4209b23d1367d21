"""Restrictions on task files and saved results, which may come from someone else.

They must not disclose the user's secrets or run code. Settings from the command line or Python are trusted.
"""

import ipaddress
import os
import re
from collections.abc import Iterator
from typing import Any

from etree.task.errors import TaskValueError, describe_value
from etree.task.model import Task

VARIABLE_PREFIX = "ETREE_"

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SCHEDULER_ADDRESS = re.compile(r"(?:tcp|tls)://([\w.]+|\[[\d:]+\])(?::\d+)?", re.ASCII)
_URL_AUTHORITY = re.compile(r"[^:/]+://(?:[^:/]*(?::(?P<password>[^@]*))?@)?(?P<host>\[[^/?]*\]|[^:/?]*)")
_URL_OPTION = re.compile(r"[?&]([^?&=]*)=([^?&]*)")
# Other SQLAlchemy dialects, such as DuckDB's, run queries that read local files and send HTTP requests.
_ALLOWED_BACKENDS = ("sqlite", "postgresql", "postgres", "mysql", "mariadb", "mssql", "oracle")
# Other driver options read or write local files, load libraries, run statements or redirect credentials.
# The value is the pattern that the option's value must match.
_ALLOWED_URL_OPTIONS = dict.fromkeys(
    (
        *("application_name", "charset", "client_encoding", "connect_timeout", "driver", "encrypt"),
        *("mode", "port", "service_name", "sslmode", "trustservercertificate", "uri", "user"),
    ),
    r"[\w .+${}-]*",
) | {"host": r"/[^,%]*", "password": r"[^;%]+", "sslrootcert": r".*", "ssl_ca": r".*", "unix_socket": r".*"}
# Client libraries send these to any host when the URL has no password.
_IMPLICIT_PASSWORD_VARIABLES = {"postgres": "PGPASSWORD", "mysql": "MYSQL_PWD", "mariadb": "MYSQL_PWD"}


def find_unsafe_values(task: Task) -> Iterator[TaskValueError]:
    """Yield an error for each value of `task` that only the command line or Python may set."""
    address = task.search.cluster
    if address and address != "local" and not _is_loopback_scheduler(address):
        yield TaskValueError(
            "a task file may name only 'local' or a scheduler on loopback, because a scheduler can run code "
            "on its clients. If you trust this one, pass it as --set search.cluster=ADDRESS, or from Python.",
            *("search", "cluster"),
        )
    test = task.validation and task.validation.test
    for keys, data in ((("data", "url"), task.data), (("validation", "test", "url"), test)):
        if data and data.url and (reason := _describe_unsafe_url(data.url)):
            yield TaskValueError(
                f"{reason} To use the URL as it is, pass it as --set {'.'.join(keys)}=URL.", *keys
            )


def remove_unsafe_values(task: Task) -> Task:
    """Return `task` without a remote scheduler, and with `***` in place of each unsafe URL."""
    for error in find_unsafe_values(task):
        task = _replace_value(task, error.keys, "***" if error.keys[-1] == "url" else None)
    return task


def _replace_value(section: Any, keys: tuple[Any, ...], value: Any) -> Any:
    if not keys:
        return value
    return section.model_copy(update={keys[0]: _replace_value(getattr(section, keys[0]), keys[1:], value)})


def _describe_unsafe_url(url: str) -> str | None:
    for name in _VARIABLE.findall(url):
        if not name.startswith(VARIABLE_PREFIX):
            return (
                f"a task file may use only environment variables whose names start with {VARIABLE_PREFIX}. "
                f"If this database may have the value of {name}, set {VARIABLE_PREFIX}{name} to it and write "
                f"${{{VARIABLE_PREFIX}{name}}}."
            )
    for option in _URL_OPTION.finditer(url):
        pattern = _ALLOWED_URL_OPTIONS.get(option[1].lower())
        if pattern is None or not re.fullmatch(pattern, option[2]):
            if "@" in url[option.start() :]:  # the match may be part of a password
                return "a task file may not set this URL option. In a password, write ? as %3F and & as %26."
            return f"a task file may not set the URL option {describe_value(option[1])} to this value."
    if not (authority := _URL_AUTHORITY.match(url)):
        # A variable that holds the whole URL must not be combined with a host that the file chooses.
        is_extended = _VARIABLE.search(url) and not _VARIABLE.fullmatch(url)
        return "a variable that holds the scheme must hold the whole URL." if is_extended else None
    backend = re.split(r"[+:]", url)[0]
    if backend not in _ALLOWED_BACKENDS:
        return f"a task file may not use the database type {describe_value(backend)}."
    variable = _IMPLICIT_PASSWORD_VARIABLES.get(backend.replace("postgresql", "postgres"))
    host = authority["host"]
    is_users_host = not host or _is_loopback(host) or host == os.environ.get("PGHOST")
    if variable and os.environ.get(variable) and not (authority["password"] or is_users_host):
        return (
            f"the URL has no password, so the driver would send {variable} to {describe_value(host)}. "
            f"Write the password as ${{{VARIABLE_PREFIX}PASSWORD}}, or unset {variable}."
        )
    return None


def _is_loopback_scheduler(address: str) -> bool:
    match = _SCHEDULER_ADDRESS.fullmatch(address)
    return match is not None and _is_loopback(match[1])


def _is_loopback(host: str) -> bool:
    """Decide from the text alone: a DNS answer could change between this check and the connection."""
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
