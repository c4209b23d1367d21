"""Converts what earlier releases stored: format 1 result files, and estimators pickled by 0.1.0.

A 0.1.0 estimator pickle names internal classes. They are unpickled as placeholders, read by their 0.1.0 field
names and written as a format 1 result. This module therefore depends on no current internal name.
"""

import importlib
import io
import math
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Self
lazy import json
lazy import zipfile

lazy import numpy as np

# Task keys that format 1 lacks, by section, with the values that give the behaviour of 0.1.0.
FORMAT_1_TASK_DEFAULTS: dict[str, dict[str, Any]] = {
    "search": {"short_thresholds": False},
    "quality": {"labels": "majority", "smoothing": 0},
    "output": {"distinct": "none"},
}

_PICKLED_NAMES = {
    "etree.attributes.attribute": ("Attribute", "Shape"),
    "etree.attributes.classes": ("Classes",),
    "etree.attributes.scales": ("Values", "Intervals", "Groups", "FuzzySets"),
    "etree.graph.graph": ("Graph",),
    "etree.results.findings": ("Findings",),
    "etree.results.hypotheses": ("Hypothesis", "measure_tree"),
    "etree.results.voting": ("Jury",),
    "etree.tables.values": ("Kind",),
    "etree.task.model": ("Task", "Search", "Quality", "Output", "AttributeSetting", "Limit", "Prune"),
    "etree.task.section": ("Amount",),
    "etree.trees.prediction": ("Predictor",),
    "etree.trees.steps": ("Steps",),
    "etree.trees.tree": ("Tree",),
}
_ESTIMATOR_MODULES = ("etree.estimators.mined", "etree.estimators.single")
_ESTIMATOR_KEYS = ("trees_", "findings_", "_votes", "_jury", "_positions", "_class_positions")
_FACT_KEYS = (
    *("rows", "majority", "complete", "counts_exact", "stopped", "nodes", "seconds", "why_empty"),
    *("left_out", "rows_without_class", "notices", "checksum"),
)
_CLASSES_KEYS = ("name", "kind", "values", "case_sensitive", "weights", "costs", "chosen")
_ENCODER_TYPES = {"declared": "values", "cuts": "intervals", "group_of": "groups", "corners": "fuzzy"}
_SPLIT_TYPES = ("multiway", "threshold", "binary")
_UNLIMITED_VALUES = {"n_best": "all", "max_depth": "none", "top": "all"}
_AMONG_TEST = 4


def upgrade_format_1_task(task: dict[str, Any]) -> None:
    """Add the keys that the `task` of a format 1 result lacks, in place."""
    for section, defaults in FORMAT_1_TASK_DEFAULTS.items():
        if isinstance(task.setdefault(section, {}), dict):
            task[section] = defaults | task[section]


def upgrade_estimator_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the pickled `state` of an estimator in the current layout."""
    if "_jury" not in state:
        return state
    return {key: value for key, value in state.items() if key not in _ESTIMATOR_KEYS} | {
        "saved_result": _write_format_1(vars(state["findings_"])),
        "class_indices": state["_class_positions"],
    }


class _Placeholder:
    """Takes the arguments and state that pickle passes to an enum, named tuple, dataclass or model."""

    arguments: tuple[Any, ...]

    def __new__(cls, *arguments: Any) -> Self:
        instance = super().__new__(cls)
        if arguments:
            vars(instance).update(arguments=arguments, value=arguments[0])
        return instance

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state.get("__dict__", state))


class PickledModuleFinder:
    """Serves the modules that 0.1.0 pickles name. As the last finder, it sees only those that are gone."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        paths = (*_PICKLED_NAMES, *_ESTIMATOR_MODULES)
        if name.startswith("etree.") and any(f"{path}.".startswith(f"{name}.") for path in paths):
            return ModuleSpec(name, self, is_package=name not in paths)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in _ESTIMATOR_MODULES:
            estimators = importlib.import_module("etree.estimators")
            vars(module).update({name: getattr(estimators, name) for name in estimators.__all__})
        # Every such pickle names this module before any class that has left a module that still exists.
        if module.__name__ == "etree.graph.graph":
            for path, names in _PICKLED_NAMES.items():
                for name in names:
                    vars(importlib.import_module(path)).setdefault(name, _Placeholder)


def install_pickled_module_finder() -> None:
    sys.meta_path.append(PickledModuleFinder())


def _write_format_1(result: dict[str, Any]) -> bytes:
    """Return the result file for the fields of a 0.1.0 `SearchResult`, whose trees share one graph."""
    hypotheses = [vars(hypothesis) for hypothesis in result["hypotheses"]]
    header = {
        "task": _convert_section(result["task"]),
        "facts": {key: result[key] for key in _FACT_KEYS},
        "counts": dict.fromkeys(["trees", "verifications", "sound"]),
        "totals": result["totals"].astype(float).tolist(),
        "classes": {key: _convert_value(vars(result["classes"])[key]) for key in _CLASSES_KEYS},
        "attributes": [_convert_attribute(vars(attribute)) for attribute in result["attributes"]],
        "scope": [],
        "hypotheses": len(hypotheses),
        "quantifiers": [],
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("etree.json", json.dumps({"format": 1, "engine": "0.1.0"}))
        archive.writestr("findings.json", json.dumps(header))
        for name, array in (_convert_hypotheses(hypotheses) if hypotheses else {}).items():
            archive.writestr(name, np.asarray(array).astype(f"<{name[-2:]}").tobytes())
    return buffer.getvalue()


def _convert_hypotheses(hypotheses: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the arrays of a format 1 result by member name."""
    trees = [vars(hypothesis["tree"]) for hypothesis in hypotheses]
    nodes, counts, splits, edges, members = getattr(trees[0]["graph"], "arguments", trees[0]["graph"])
    graph = _convert_graph(nodes, counts, splits, edges, members)
    root_graph = _convert_graph(nodes[:1], counts[:1], splits[:0], edges[:0], members)
    return {
        "ranks.i4": [hypothesis["rank"] for hypothesis in hypotheses],
        "scores.f8": [hypothesis["score"] for hypothesis in hypotheses],
        "sizes.i4": [len(tree["places"]) for tree in trees],
        "choices.i4": np.concatenate([tree["places"]["split"] for tree in trees]),
        **dict.fromkeys(["quantifiers.f8", "offers/nodes.i4", "offers/admitted.u1"], ()),
        **{f"graph/{name}": array for name, array in graph.items()},
        **{f"offers/{name}": array for name, array in root_graph.items()},
    }


def _convert_graph(nodes: Any, counts: Any, splits: Any, edges: Any, members: Any) -> dict[str, Any]:
    """The edges of a pickled graph are stored split after split."""
    edge_codes = [
        members[code:stop] if test == _AMONG_TEST else [code] * (code >= 0)
        for test, code, stop in edges[["test", "code", "stop"]].tolist()
    ]
    return {
        "node_depth.i4": nodes["depth"],
        "node_class.i4": nodes["predicted"],
        "node_open.u1": nodes["state"] != 0,
        "node_counts.f8": counts,
        "split_node.i4": splits["node"],
        "split_attribute.i4": splits["attribute"],
        "split_value.f8": splits["value"],
        "split_threshold.f8": splits["threshold"],
        "split_branches.i4": splits["edges"],
        "branch_child.i4": edges["child"],
        "branch_test.i4": edges["test"],
        "branch_missing.u1": edges["missing"],
        "branch_codes.i4": [len(codes) for codes in edge_codes],
        "codes.i4": [*codes for codes in edge_codes],
    }


def _convert_attribute(fields: dict[str, Any]) -> dict[str, Any]:
    encoder = {key: _convert_value(value) for key, value in vars(fields["scale"]).items()}
    encoder["type"] = next(name for key, name in _ENCODER_TYPES.items() if key in encoder)
    split_type = _SPLIT_TYPES[fields["shape"].value]
    return {key: fields[key] for key in ("name", "size", "merge")} | {"shape": split_type, "scale": encoder}


def _convert_section(section: Any) -> Any:
    """Return a section of a task as a task file has it."""
    fields = vars(section)
    if fields.keys() == {"value", "percent"}:
        return f"{fields['value']}%" if fields["percent"] else fields["value"]
    converted = {}
    for key, value in fields.items():
        value = _UNLIMITED_VALUES.get(key) if value is None else _convert_value(value)
        if value not in (None, [], {}) and not (key == "mdl" and not value):
            converted[key.removesuffix("_")] = value
    parameters: Any = converted.pop("parameters", {})
    return converted | parameters or None


def _convert_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return _convert_value(value.tolist())
    if isinstance(value, tuple | list):
        return [_convert_value(element) for element in value]
    if isinstance(value, dict):
        return {key: _convert_value(element) for key, element in value.items()}
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return value.value if "arguments" in vars(value) or "_value_" in vars(value) else _convert_section(value)
