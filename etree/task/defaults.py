"""Defaults that depend on other keys. They apply only to keys that the user did not set."""

from typing import Any

from etree.task.fields import Amount, Section
from etree.task.model import UNLIMITED, Task

_SINGLE_TREE_SETTINGS = {
    "n_best": 1,
    "grow": "full",
    "max_depth": 20,
    "min_frequency": Amount(value=2),
    "min_leaf": 1,
}
PRESETS: dict[str, dict[str, Any]] = {
    "id3": _SINGLE_TREE_SETTINGS | {"criterion": "info_gain"},
    "c45": _SINGLE_TREE_SETTINGS | {"criterion": "gain_ratio", "average_gain": True},
    "cart": _SINGLE_TREE_SETTINGS | {"criterion": "gini"},
}


def apply_implied_defaults(task: Task) -> Task:
    """Return `task` with the defaults of its preset and costs. An absent section still counts as absent."""
    search, quality, output = task.search, task.quality, task.output
    if search.preset:
        search = _set_defaults(search, **PRESETS[search.preset])
        quality = _set_defaults(quality, leaf_penalty=0.0)
        output = _set_defaults(output, reduce="none")
    if quality.costs is not None:
        quality = _set_defaults(quality, rank_by="avoided_cost")
    updated = task.model_copy(update={"search": search, "quality": quality, "output": output})
    updated.model_fields_set.intersection_update(task.model_fields_set)
    return updated


def _set_defaults[S: Section](section: S, **defaults: Any) -> S:
    """Return a copy of `section` with `defaults` for the keys that are not set explicitly."""
    explicit_names = {
        name for name in section.model_fields_set if name in UNLIMITED or getattr(section, name) is not None
    }
    updates = {name: value for name, value in defaults.items() if name not in explicit_names}
    updated = section.model_copy(update=updates)
    updated.model_fields_set.difference_update(updates)  # a later preset may replace them
    return updated
