"""Applies settings such as `search.max_depth=4` to the content of a task, before validation."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from etree.errors import ETreeError
from etree.task.conversion import convert_to_primitives
from etree.task.errors import TaskValueError, describe_value, sanitize_text
from etree.task.fields import NAMED_MAP, PRUNE, SOURCE, Shorthand, expand_scalar_limit, get_field_names
from etree.task.model import AttributeSetting, Range
lazy from etree.task.yaml_parser import Document, parse_yaml

Settings = Iterable[str] | Mapping[str, Any]
SettingPath = tuple[str, ...]

# Maps whose keys are the user's names, which may hold dots, and the keys that can follow such a name.
_NAMED_MAPS = {
    "attributes": get_field_names(AttributeSetting),
    "attribute_overrides": get_field_names(AttributeSetting),
    "conditions.attributes": get_field_names(AttributeSetting),
    "where": get_field_names(Range),
    "data.types": {},
    "quality.class_weight": {},
}
_SHORTHANDS: dict[SettingPath, Shorthand] = {
    ("data",): SOURCE,
    ("validation", "test"): SOURCE,
    ("attributes",): NAMED_MAP,
    ("conditions", "attributes"): NAMED_MAP,
    ("quality", "quantifiers"): NAMED_MAP,
    ("search", "prune"): PRUNE,
}


def apply_settings(content: dict[str, Any], settings: Settings) -> list[SettingPath]:
    """Update `content` in place, and return the key paths that were set."""
    changed_paths = []
    for path, value in _iterate_assignments(content, settings):
        if path[0] == "attributes" and path[1:] and _is_override(content, path[1]):
            path = ("attribute_overrides", *path[1:])
        section = content
        for length, key in enumerate(path[:-1], 1):
            section[key] = _expand_shorthand(path[:length], section.get(key))
            section = section[key]
        section[path[-1]] = value
        changed_paths.append(path)
    return changed_paths


def _is_override(content: dict[str, Any], column: str) -> bool:
    """Whether a setting of `column` belongs under `attribute_overrides`, where it selects no columns."""
    overrides = content.get("attribute_overrides")
    return content.get("attributes") is None or (isinstance(overrides, dict) and column in overrides)


def _iterate_assignments(content: dict[str, Any], settings: Settings) -> Iterator[tuple[SettingPath, Any]]:
    if isinstance(settings, str):
        settings = [settings]
    for dotted_key, raw_value in (
        settings.items() if isinstance(settings, Mapping) else map(_parse_setting, settings)
    ):
        path = _split_key(str(dotted_key))
        value = convert_to_primitives(raw_value, path)
        if path in (("search",), ("quality",), ("output",)) and isinstance(value, dict):
            yield from (((*path, key), item) for key, item in value.items())  # the other keys stay
            if value or path[0] in content:
                continue
        yield path, value


def _parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = (part.strip() for part in str(setting).partition("="))
    if not equals or not key:
        raise ETreeError(f"A setting is KEY=VALUE, as in search.max_depth=4, not {describe_value(setting)}.")
    # The shell has removed the quotes that would keep `;`, `%d` or `a: b` whole in YAML.
    if text in ("~", "null") or text.startswith(("[", "{", '"', "'")):
        return key, parse_yaml(
            text, Document(f"The setting {sanitize_text(key)}", has_line_numbers=False)
        ).content
    return key, text


def _split_key(dotted_key: str) -> SettingPath:
    for prefix, inner_keys in _NAMED_MAPS.items():
        if dotted_key.startswith(prefix + "."):
            name = dotted_key.removeprefix(prefix + ".")
            prefix_name, _, last_key = name.rpartition(".")
            return (
                *prefix.split("."),
                *((prefix_name, last_key) if prefix_name and last_key in inner_keys else (name,)),
            )
    return tuple(dotted_key.split(".", 5))


def _expand_shorthand(path: SettingPath, value: Any) -> dict[str, Any]:
    """Expand the shorthand at `path` to a map, so that setting `data.first_rows` keeps `data.path`."""
    if path[:-1] == ("quality", "quantifiers") and isinstance(value, str | int | float):
        return expand_scalar_limit(path[-1], value)
    if path in _SHORTHANDS:
        try:
            value = _SHORTHANDS[path].expand(value)
        except TaskValueError as error:
            raise TaskValueError(error.text, *path, *error.keys) from None
    return value if isinstance(value, dict) else {}
