"""Converts a `Task` to primitives, and Python objects to the primitives of a task file."""

import datetime
import decimal
import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import quantifiers
from etree import plugins
from etree.task.errors import KeyPath, TaskValueError, hide_password
from etree.task.fields import Amount, Section, get_field_names
from etree.task.model import UNLIMITED, AttributeSetting, Data, Limit, Quality
from etree.utils.limits import MAX_TASK_NESTING
from quantifiers.elementwise import Elementwise


def task_to_dict(task: Section) -> dict[str, Any]:
    """Return the effective value of every key as JSON data, with `***` for a database password."""
    return _dump_value(task, effective=True)


def dump_explicit_keys(section: Section) -> Any:
    """Return only the explicitly set keys, passwords included, so that they load as the same task."""
    return _dump_value(section, effective=False)


def _dump_value(value: Any, effective: bool) -> Any:
    if isinstance(value, Amount):
        return str(value) if value.percent else int(value.value) if value.value.is_integer() else value.value
    if isinstance(value, Section):
        return _apply_shorthand(value, _dump_section(value, effective), effective)
    if isinstance(value, dict):
        return {key: _dump_value(item, effective) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_dump_value(item, effective) for item in value]
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def _dump_section(section: Section, effective: bool) -> dict[str, Any]:
    dumped = {}
    for key, name in get_field_names(type(section)).items():
        value = getattr(section, name)
        if value is None:
            value = UNLIMITED.get(name)
        if value is not None and (name in section.model_fields_set or (effective and value not in ((), {}))):
            if name in UNLIMITED and isinstance(value, tuple):
                value = tuple(UNLIMITED[name] if item is None else item for item in value)
            dumped[key] = _dump_value(value, effective)
    return dumped


def _apply_shorthand(section: Section, dumped: dict[str, Any], effective: bool) -> Any:
    match section:
        case AttributeSetting():
            explicit = {key: value for key, value in dumped.items() if value is not False}
            return explicit["split"] if explicit.keys() == {"split"} else explicit or None
        case Limit():
            parameters = dumped.pop("parameters", {})
            return dumped | parameters
        case Data(url=str(url)) if effective:
            return dumped | {"url": hide_password(url)}
        case Quality():
            if len(dumped.get("class", ())) == 1:
                dumped["class"] = dumped["class"][0]
            if effective:  # last, whether it was set or not
                dumped.pop("leaf_penalty", None)
                dumped["leaf_penalty"] = section.penalty
            return dumped
    return dumped


_PRIMITIVE_TYPES = (str, float, bool, type(None))


def convert_to_primitives(value: Any, keys: KeyPath = ()) -> Any:
    """Return a deep copy of `value` made of dicts, lists and primitives. `keys` is its path, for errors."""
    if type(value) in _PRIMITIVE_TYPES:
        return value
    if len(keys) > MAX_TASK_NESTING:
        raise TaskValueError(f"the task is nested more than {MAX_TASK_NESTING} levels deep.", *keys[:2])
    if isinstance(value, Mapping):
        return {
            _convert_scalar(key, keys): convert_to_primitives(item, (*keys, str(key)))
            for key, item in value.items()
        }
    if isinstance(value, Section):
        return dump_explicit_keys(value)
    if isinstance(value, np.ndarray):
        value = value[()]
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        entries = [convert_to_primitives(item, (*keys, index)) for index, item in enumerate(value)]
        # Order breaks ties between attributes, so it must be deterministic.
        return sorted(entries, key=_get_sort_key) if isinstance(value, set | frozenset) else entries
    if callable(value) and keys in (("search", "criterion"), ("quality", "rank_by")):
        return _register_function(value, keys)
    return _convert_scalar(value, keys)


def _get_sort_key(value: Any) -> tuple[float, str]:
    return (value, "") if isinstance(value, int | float) else (np.inf, str(value))


def _convert_scalar(value: Any, keys: KeyPath) -> Any:
    if type(value) in _PRIMITIVE_TYPES:
        return value
    if isinstance(value, int):
        if value.bit_length() > 1000:  # Python refuses to print some of these
            raise TaskValueError("the number is too large.", *keys)
        return int(value)
    if isinstance(value, np.datetime64 | datetime.date | decimal.Decimal):
        return str(value)
    if isinstance(value, np.floating):
        return float(str(value))  # a float32 of 0.1 means 0.1
    if isinstance(value, np.integer | np.bool_):
        return value.item()
    if isinstance(value, str):
        return "".join(value)  # a plain str, also for a StrEnum member
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, quantifiers.Quantifier):
        return value.name
    raise TaskValueError(f"a task cannot hold a value of type {type(value).__name__}.", *keys)


def _register_function(function: Any, keys: KeyPath) -> str:
    """Register `function` as a plug-in for the key at `keys`, and return its name."""
    name = getattr(function, "__name__", None)
    if not isinstance(name, str):
        raise TaskValueError("the function needs a name. Define it with def.", *keys)
    try:
        if keys[-1] == "criterion":
            plugins.criterion(function)
        elif name in plugins.tree_scores:
            plugins.tree_score(function)
        elif name not in quantifiers.names() or quantifiers.get(name).function != Elementwise(function):
            quantifiers.quantifier(function)  # registering again would drop declared properties
    except ValueError as error:
        raise TaskValueError(str(error), *keys) from None
    return name
