"""Loads and validates a task from a file or a mapping. Each error names the file, line and key."""

import os
import re
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from etree.errors import ETreeError
from etree.task.checks import check_task
from etree.task.conversion import convert_to_primitives
from etree.task.defaults import apply_implied_defaults
from etree.task.errors import KeyPath, TaskValueError, describe_value, format_error_message
from etree.task.fields import MAP_TAG, OTHER_TAG, Section, UnknownKeyError, get_field_names
from etree.task.model import Conditions, Data, Output, Quality, Search, Task, Validation
from etree.task.scalars import create_value_error
from etree.task.security import find_unsafe_values, remove_unsafe_values
from etree.task.settings import Settings, apply_settings
from quantifiers import names as quantifier_names
lazy from etree.task.yaml_parser import read_document

_RELATIVE_SQLITE_URL = re.compile(r"(sqlite(?:\+\w+)?:///)(?![/:]|file:)(.+)")


def resolve_paths(content: dict[str, Any], base: Path | None) -> None:
    """Make the data paths in the unvalidated `content` relative to `base`, in place."""
    for section, key in ((content, "data"), (content.get("validation"), "test")):
        source = section.get(key) if isinstance(section, dict) else None
        if isinstance(source, str):
            section[key] = _resolve_path(source, base)  # type: ignore[index]
        elif isinstance(source, dict):
            if isinstance(source.get("path"), str):
                source["path"] = _resolve_path(source["path"], base)
            if isinstance(source.get("url"), str) and (
                sqlite := _RELATIVE_SQLITE_URL.fullmatch(source["url"])
            ):
                source["url"] = sqlite[1] + _resolve_path(sqlite[2], base)


def _resolve_path(path: str, base: Path | None) -> str:
    if path in ("", "-") or "://" in path or not path.isprintable():
        return path
    if "\\" in path and not os.path.exists(os.path.join(base or "", path)):  # noqa: PTH110, PTH118
        path = path.replace("\\", "/")  # Windows accepts both separators
    path = os.path.expanduser(path)  # noqa: PTH111 (Path's raises for a name such as ~$loans.xlsx)
    return str(base / path) if base and not re.match(r"[A-Za-z]:/", path) else path


_SECTIONS: dict[str, type[Section]] = {
    "search": Search,
    "quality": Quality,
    "output": Output,
    "data": Data,
    "": Task,
    "validation": Validation,
    "conditions": Conditions,
}
_EXPECTED_BY_ERROR_TYPE = {"dict_type": "a map of 'name: value' entries", "tuple_type": "a list"}


def convert_validation_error(error: ValidationError) -> TaskValueError:
    """Convert pydantic's first error to a message with a key path."""
    details = error.errors(include_url=False)[0]
    keys = tuple(key for key in details["loc"] if key not in (MAP_TAG, OTHER_TAG, "[key]"))
    if keys[:2] == ("quality", "quantifiers"):
        keys = keys[:3] + keys[4:] if keys[3:4] == ("parameters",) else keys
    cause = details.get("ctx", {}).get("error")
    if (
        isinstance(cause, UnknownKeyError)
        and "url" in details["input"]
        and not details["input"].get(cause.keys[0])
    ):
        # In {url: …}, a comma in the password makes the rest of it a key, which must not be printed.
        return TaskValueError("a key beside it has no value. Put quotes around the address.", *keys, "url")
    if isinstance(cause, UnknownKeyError):
        return TaskValueError(
            _describe_misplaced_key(str(cause.keys[0]), keys) or cause.text, *keys, *cause.keys
        )
    if isinstance(cause, TaskValueError):
        return TaskValueError(cause.text, *keys, *cause.keys)
    if "fuzzy" in keys and details["type"] in ("missing", "too_long", "tuple_type"):
        return TaskValueError("a fuzzy set is a list of four numbers, as in [0, 10, 20, 30].", *keys)
    if details["type"] == "missing":
        return TaskValueError("this key is required.", *keys)
    expected = _EXPECTED_BY_ERROR_TYPE.get(details["type"], "another kind of value")
    return TaskValueError(create_value_error(expected, details["input"]).text, *keys)


def _describe_misplaced_key(key: str, parent_keys: KeyPath) -> str | None:
    """Return a hint if `key` is valid in another section or lacks the space after its colon."""
    parent_section = _SECTIONS.get(".".join(map(str, parent_keys)))
    if ":" in key or "=" in key:
        return "write 'key: value', with a space after the colon."
    if parent_section is None:
        return None
    if key in quantifier_names():
        return "a limit on this measure belongs under 'quality.quantifiers'."
    section_names = {
        valid_key: name
        for name, section in reversed(_SECTIONS.items())
        for valid_key in get_field_names(section)
    }
    matches = get_close_matches(key.lower()[:100], section_names, 1, 0.85)
    if not matches or matches[0] in get_field_names(parent_section):
        return None
    location = (
        f"under '{section_names[matches[0]]}'"
        if section_names[matches[0]]
        else "at the top level, without indentation"
    )
    return f"unknown key here. '{matches[0]}' belongs {location}."


def load_task(path: str | os.PathLike[str], settings: Settings = ()) -> Task:
    """Load a YAML or JSON task file, and apply `settings`.

    Paths in the file are relative to the file, and paths in `settings` to the working directory. The file is
    untrusted: see `etree.task.security`.
    """
    document = read_document(Path(path))
    task = _build_task(document.content, settings, Path(path).parent, document.locate_keys)
    if task.data is None or not (task.data.path or task.data.dataset or task.data.url):
        text = "the task needs a table, as in 'data: loans.csv'."
        raise ETreeError(format_error_message(document.locate_keys(("data",)), ("data",), text))
    return task


def make_task(mapping: Mapping[str, Any], settings: Settings = (), base: Path | None = None) -> Task:
    """Create a task from a mapping with the keys of a task file. Its paths are relative to `base`."""
    return _build_task(mapping, settings, base)


def with_settings(task: Task, settings: Settings) -> Task:
    """Return `task` with `settings` applied, and with its dependent defaults computed again."""
    return _build_task(task, settings, None)


def restore_task(mapping: Mapping[str, Any]) -> Task:
    """Load the output of `task_to_dict` without its unsafe values. Its plug-ins need not be registered."""
    try:
        return remove_unsafe_values(_validate_model(convert_to_primitives(mapping)))
    except TaskValueError as error:
        raise ETreeError(format_error_message("", error.keys, error.text)) from None


def _build_task(
    source: Any, settings: Settings, base: Path | None, locate_keys: Callable[[KeyPath], str] | None = None
) -> Task:
    """Validate `source`. `locate_keys` maps a key path to a file and line, if `source` is from a file."""
    changed_paths: list[tuple[str, ...]] = []
    try:
        content = convert_to_primitives(source)
        if not isinstance(content, dict):
            hint = " Put a space after each colon." * (isinstance(content, str) and ":" in content)
            hint += " A table in JSON must be saved as CSV first." * isinstance(content, list)
            raise TaskValueError(
                f"a task is a map with the keys 'data' and 'target', not {describe_value(content)}.{hint}"
            )
        content.pop("$schema", None)  # how a JSON file tells its editor about the schema
        resolve_paths(content, base)
        if changed_paths := apply_settings(content, settings):
            resolve_paths(content, None)
        task = apply_implied_defaults(_validate_model(content))
        check_task(task)
        for violation in find_unsafe_values(task) if locate_keys else ():
            if not any(violation.keys[: len(path)] == path for path in changed_paths):
                raise violation
    except TaskValueError as error:
        keys = error.keys
        is_from_settings = any(path[: len(keys)] == keys[: len(path)] for path in changed_paths)
        location = ""
        if locate_keys:
            location = "In the settings" if is_from_settings and keys else locate_keys(keys)
        raise ETreeError(format_error_message(location, keys, error.text)) from None
    return task


def _validate_model(content: Any) -> Task:
    try:
        return Task.model_validate(content)
    except ValidationError as error:
        raise convert_validation_error(error) from None
