"""Semantic checks of a parsed task: unknown names and contradictory keys."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import quantifiers
from etree import plugins
from etree.errors import format_suggestion
from etree.task.errors import KeyPath, TaskValueError, describe_value, hide_password, sanitize_text
from etree.task.model import AttributeSetting, Data, Label, Limit, Quality, Range, Search, Task, Validation
from etree.task.scalars import parse_exact_number, parse_number
from etree.utils.limits import MAX_BRANCHES

_CATEGORY_KEYS = ("equal_width", "equal_frequency", "cuts", "groups", "mdl", "fuzzy")
_INCOMPATIBLE_KEYS_BY_SPLIT: dict[str | None, tuple[str, ...]] = {
    "threshold": ("merge", "fuzzy", "groups"),
    "binary": ("merge", "fuzzy"),
    "subset": ("merge", "fuzzy"),
}


def check_attributes(attributes: dict[str, AttributeSetting], target: str, keys: KeyPath) -> None:
    if not attributes:
        raise TaskValueError("list at least one column.", *keys)
    if target in attributes:
        raise TaskValueError("the target cannot also be an attribute.", *keys, target)
    check_settings(attributes, keys)


def check_classes(setting: AttributeSetting) -> None:
    if not (setting.cuts or setting.equal_frequency or setting.equal_width or setting.groups):
        raise TaskValueError("give 'cuts', 'equal_frequency', 'equal_width' or 'groups'.", "classes")
    for key in ("split", "merge", "mdl", "fuzzy"):
        if getattr(setting, key):
            raise TaskValueError(f"'{key}' does not apply to the target. Remove it.", "classes", key)
    check_settings({"classes": setting}, ())


def check_settings(settings: Mapping[Any, AttributeSetting], keys: KeyPath) -> None:
    for name, setting in settings.items():
        if setting.model_fields_set:
            _check_attribute_keys(setting, (*keys, name))
            _check_attribute_values(setting, (*keys, name))


def _check_attribute_keys(setting: AttributeSetting, keys: KeyPath) -> None:
    """Allow one key that defines the categories, and only a `split` that is compatible with it."""
    category_keys = [key for key in _CATEGORY_KEYS if getattr(setting, key)]
    if len(category_keys) > 1:
        raise TaskValueError(
            f"an attribute splits in one way, not by both '{category_keys[0]}' and '{category_keys[1]}'.",
            *keys,
        )
    for key in _INCOMPATIBLE_KEYS_BY_SPLIT.get(setting.split, ()):
        if getattr(setting, key):
            raise TaskValueError(f"'{setting.split}' does not go with '{key}'. Keep one of them.", *keys, key)
    if setting.ordered and (setting.groups or setting.fuzzy or setting.equal_width):
        raise TaskValueError(
            f"'ordered' does not go with '{category_keys[0]}'. Keep one of them.", *keys, "ordered"
        )
    if setting.min_category and setting.split != "subset":
        raise TaskValueError("this needs 'split: subset'.", *keys, "min_category")
    if setting.merge and setting.fuzzy:
        raise TaskValueError("fuzzy sets cannot be merged.", *keys, "merge")


def _check_attribute_values(setting: AttributeSetting, keys: KeyPath) -> None:
    for key in ("cuts", "groups", "ordered", "fuzzy"):
        entries = getattr(setting, key)
        if isinstance(entries, tuple | dict) and not 0 < len(entries) <= MAX_BRANCHES:
            raise TaskValueError(f"give from 1 to {MAX_BRANCHES:,} entries.", *keys, key)
    for low, high in pairwise(setting.cuts or ()):
        if not setting.ordered and parse_exact_number(low) >= parse_exact_number(high):
            raise TaskValueError(f"the cuts must increase, but {high} follows {low}.", *keys, "cuts")
    _check_distinct(setting.ordered or (), (*keys, "ordered"))
    groups = setting.groups or {}
    _check_distinct((value for values in groups.values() for value in values), (*keys, "groups"))
    for name, values in groups.items():
        if not values:
            raise TaskValueError("list the values of this group.", *keys, "groups", name)
    for name, corners in setting.fuzzy.items() if isinstance(setting.fuzzy, dict) else ():
        if list(corners) != sorted(corners):
            raise TaskValueError("the four corners of a fuzzy set must not decrease.", *keys, "fuzzy", name)


def _check_distinct(values: Iterable[Label], keys: KeyPath) -> None:
    for value, count in Counter(map(str, values)).items():
        if count > 1:
            raise TaskValueError(f"{describe_value(value)} is listed twice.", *keys)


def check_task(task: Task) -> None:
    """Raise an error with the key path of the first inconsistency in `task`."""
    if task.data:
        _check_data(task.data, ("data",))
    _check_columns(task)
    _check_where(task)
    _check_search(task.search)
    _check_constraints(task)
    _check_quality(task.quality)
    _check_output(task)
    if task.validation:
        _check_validation(task.validation)
        if task.validation.confirmed_only:
            _check_confirmation(task)


def _check_data(data: Data, keys: KeyPath) -> None:
    sources = [key for key in ("path", "dataset", "url") if getattr(data, key)]
    if len(sources) > 1:
        raise TaskValueError(
            f"give one source, not both '{sources[0]}' and '{sources[1]}'.", *keys, sources[1]
        )
    if data.sql and data.table:
        raise TaskValueError("give 'sql' or 'table', not both.", *keys, "table")
    if data.url and not (data.sql or data.table):
        raise TaskValueError("a database needs a query in 'sql', or a 'table'.", *keys, "url")
    if data.sql and not (data.url or data.path):
        raise TaskValueError("a query needs the database's address in 'url'.", *keys, "sql")
    if data.path and "://" in data.path and hide_password(data.path) != data.path:
        raise TaskValueError("write a database as {url: …, table: …} or {url: …, sql: …}.", *keys, "path")
    if data.path and any(character < " " for character in data.path):
        text = "the path holds a control character. Write a Windows path with / or in single quotes."
        raise TaskValueError(text, *keys, "path")
    if data.decimal not in (None, ".", ","):
        raise TaskValueError(f"expected '.' or ',', not {describe_value(data.decimal)}.", *keys, "decimal")
    if data.columns is not None and (not data.columns or len(set(data.columns)) < len(data.columns)):
        raise TaskValueError("give each column a name of its own.", *keys, "columns")


def _check_columns(task: Task) -> None:
    if task.weights == task.target:
        raise TaskValueError("the target cannot also hold the weights.", "weights")
    if task.attributes is not None:
        check_attributes(task.attributes, task.target, ("attributes",))
    if task.target in task.attribute_overrides:
        raise TaskValueError(
            "the target is cut or grouped under 'classes'.", "attribute_overrides", task.target
        )
    check_settings(task.attribute_overrides, ("attribute_overrides",))
    check_settings(task.attribute_defaults, ("attribute_defaults",))
    if task.classes is not None:
        check_classes(task.classes)
    if task.quality.class_ == ():
        raise TaskValueError("list at least one class.", "quality", "class")
    if task.quality.labels == "free" and task.quality.class_ is None:
        raise TaskValueError("'free' needs quality.class, the positive class.", "quality", "labels")
    if task.conditions:
        check_attributes(task.conditions.attributes, task.target, ("conditions", "attributes"))


def _check_where(task: Task) -> None:
    for column, filter_values in task.where.items():
        if filter_values in ((), Range()):
            raise TaskValueError("give a value, a list of values, or 'min' and 'max'.", "where", column)
        if isinstance(filter_values, Range) and parse_number(filter_values.min) > parse_number(
            filter_values.max
        ):
            raise TaskValueError("'min' is above 'max', so no row can match.", "where", column)


def _check_search(search: Search) -> None:
    criteria = (*plugins.BUILT_IN_CRITERIA, *plugins.criteria)
    if search.criterion not in criteria:
        hint = format_suggestion(search.criterion[:100], criteria)
        raise TaskValueError(
            f"unknown criterion {describe_value(search.criterion)}. {hint}", "search", "criterion"
        )
    if search.max_steps is not None and search.branching != "siblings":
        text = "only 'branching: siblings' has steps. Set that, or use 'max_depth'."
        raise TaskValueError(text, "search", "max_steps")
    if search.full_depth_only and search.max_depth is None:
        raise TaskValueError("this needs a number in 'max_depth'.", "search", "full_depth_only")
    if search.n_best == ():
        raise TaskValueError("list a value for at least the root.", "search", "n_best")
    if search.prune and (search.n_best != 1 or search.thresholds != 1 or search.grow != "full"):
        text = (
            "pruning needs a single tree. Set a 'preset', or 'n_best: 1', 'thresholds: 1' and 'grow: full'."
        )
        raise TaskValueError(text, "search", "prune")


def _check_constraints(task: Task) -> None:
    """Check `require`, `root` and `forbid`. Names are case-insensitive, as they are in tables."""
    search = task.search
    names_by_key = {
        "require": search.require,
        "root": (search.root,) if search.root else (),
        "forbid": search.forbid,
    }
    attribute_names = {name.casefold() for name in task.attributes or ()}
    forbidden = set(search.forbid)
    for key, names in names_by_key.items():
        for name in names:
            if key != "forbid" and name in forbidden:
                raise TaskValueError(f"{describe_value(name)} is also under 'forbid'.", "search", key)
            if key != "forbid" and name == task.target:
                raise TaskValueError(
                    f"{describe_value(name)} is the target, not an attribute.", "search", key
                )
            if task.attributes and name.casefold() not in attribute_names:
                hint = format_suggestion(name[:100], map(sanitize_text, task.attributes))
                raise TaskValueError(
                    f"{describe_value(name)} is not among the attributes. {hint}", "search", key
                )


def _check_quality(quality: Quality) -> None:
    for name, limit in quality.quantifiers.items():
        keys = ("quality", "quantifiers", name)
        _check_limit(limit, _check_measure(name, quality, keys), keys)
    _check_measure(quality.rank_by, quality, ("quality", "rank_by"))
    if quality.within and quality.within.percent and not quality.ranks_in_unit_range:
        name = describe_value(quality.rank_by)
        text = f"a percentage needs a score from 0 to 1, and {name} is not. Give a number."
        raise TaskValueError(text, "quality", "within")
    if quality.costs == {}:
        raise TaskValueError("list the costs as 'true class: {predicted class: cost}'.", "quality", "costs")


def _check_output(task: Task) -> None:
    output = task.output
    if output.sample and (output.selects_kinds or output.diverse):
        raise TaskValueError("a uniform sample does not go with 'distinct' or 'diverse'.", "output", "sample")


def _check_measure(name: str, quality: Quality, keys: KeyPath) -> quantifiers.Quantifier | None:
    """Check that `quality` can evaluate the measure `name`. Return it, or None for a tree score."""
    if name in plugins.tree_scores:
        return None
    try:
        measure = quantifiers.get(name)
    except KeyError:
        hint = format_suggestion(name[:100], (*quantifiers.names(), *plugins.tree_scores))
        raise TaskValueError(f"unknown measure {describe_value(name)}. {hint}", *keys) from None
    if measure.needs == "class" and quality.class_ is None:
        raise TaskValueError(f"'{name}' tests one class against the rest. Name it in 'quality.class'.", *keys)
    if measure.needs == "class_or_average" and quality.class_ is None and quality.average is None:
        raise TaskValueError(
            f"'{name}' needs 'quality.class' or 'quality.average', because on the summed table of all "
            "classes even guessing looks associated.",
            *keys,
        )
    if measure.scope == "costs" and quality.costs is None:
        raise TaskValueError(f"'{name}' needs 'quality.costs'.", *keys)
    return measure


def _check_limit(limit: Limit, measure: quantifiers.Quantifier | None, keys: KeyPath) -> None:
    if limit.min is not None and limit.max is not None and limit.min > limit.max:
        raise TaskValueError("'min' is above 'max', so no tree can be sound.", *keys)
    for name, value in limit.parameters.items():
        if measure is None or name not in measure.parameters:
            valid = ("min", "max", *(measure.parameters if measure else ()))
            raise TaskValueError(f"unknown key. {format_suggestion(name[:100], valid)}", *keys, name)
        low, high = measure.parameter_ranges.get(name, (-math.inf, math.inf))
        if not low < value < high:
            upper = f" and below {high:g}" if high < math.inf else ""
            raise TaskValueError(f"expected a number above {low:g}{upper}, not {value:g}.", *keys, name)


def _check_confirmation(task: Task) -> None:
    keys = "validation", "confirmed_only"
    if task.conditions or (task.validation and task.validation.folds):
        raise TaskValueError("it needs 'holdout' or 'test', and no conditions.", *keys)
    if all((limit.min, limit.max) == (None, None) for limit in task.quality.quantifiers.values()):
        raise TaskValueError("it needs a limit in quality.quantifiers.", *keys)


def _check_validation(validation: Validation) -> None:
    methods = [key for key in ("holdout", "folds", "test") if getattr(validation, key)]
    if not methods:
        raise TaskValueError("give one of 'holdout', 'folds' and 'test'.", "validation")
    if len(methods) > 1:
        raise TaskValueError(f"give '{methods[0]}' or '{methods[1]}', not both.", "validation", methods[1])
    if test := validation.test:
        _check_data(test, ("validation", "test"))
        if not (test.path or test.dataset or test.url):
            raise TaskValueError("name the table, as in 'test: later.csv'.", "validation", "test")
        if validation.group:
            raise TaskValueError("a separate test table is not split by groups.", "validation", "group")
