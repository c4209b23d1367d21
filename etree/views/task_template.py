"""A commented task file that fits a table."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from etree.preprocessing.attribute import SplitType
from etree.preprocessing.column_selection import resolve_settings
from etree.preprocessing.dataset import Dataset
from etree.preprocessing.formatting import format_value
from etree.tables.table import Column
from etree.task import Task, task_to_dict
from etree.task.conversion import dump_explicit_keys
from etree.trees.text import format_quantity
from etree.utils.text import escape_control_characters
from etree.views.formatting import join_names

COMMENT_COLUMN = 30
MAX_PLAIN_KEY_LENGTH = 1000  # YAML wants a longer key marked with `?`
_KEY_COMMENTS = {
    "search": {
        "branching": "node, level or siblings",
        "criterion": "or chi2_p, info_gain, gain_ratio, gini, misclassification",
        "n_best": "candidate attributes in each node, or all",
        "max_depth": "or none",
        "min_frequency": "a node with fewer rows is not split",
        "min_leaf": "the fewest rows in a branch",
        "min_purity": "a node whose most frequent class has this share is not split",
    },
    "quality": {
        "rank_by": "any quantifier; without class or average, f_measure is the accuracy",
        "leaf_penalty": "taken off the score for each leaf",
    },
    "output": {"top": "how many trees to list, or all"},
}
_ATTRIBUTE_KEYS = ("attributes", "attribute_defaults", "attribute_overrides")  # written as one
_SUGGESTED_KEYS = {
    "search": {"time_limit": ("60", "seconds, after which the best trees so far are listed")},
    "quality": {
        "quantifiers": ("{f_measure: 0.8}", "only trees within these limits are sound"),
        "class_weight": ("balanced", "makes rare classes count as much as common ones"),
    },
}


def format_task_template(task: Task, dataset: Dataset) -> str:
    return "\n".join(_format_lines(task, dataset)) + "\n"


def _format_lines(task: Task, dataset: Dataset) -> Iterator[str]:
    effective, explicit_keys = task_to_dict(task), dump_explicit_keys(task)
    yield "# A task for ETree. Save it as task.yaml, edit it, and run: etree mine task.yaml"
    yield _format_entry(
        "data", _resolve_data_path(effective["data"]), format_quantity(len(dataset.table), "row")
    )
    classes = dataset.classes
    labels = join_names([classes.get_label(code) for code in range(len(classes))], 5)
    yield _format_entry(
        "target", classes.name, f"{format_quantity(len(classes), 'class', 'classes')}: {labels}"
    )
    for key in explicit_keys:
        if key in effective and key not in ("data", "target", *_ATTRIBUTE_KEYS, *_KEY_COMMENTS):
            yield _format_entry(key, effective[key])
    yield from _format_attributes(task, dataset)
    for name, comments in _KEY_COMMENTS.items():
        yield f"\n{name}:"
        keys = dict.fromkeys([*comments, *explicit_keys.get(name, ())])
        keys.pop("forbid", None)  # those columns are not listed
        yield from (_format_entry(key, effective[name].get(key), comments.get(key), "  ") for key in keys)
        for key, (value, comment) in _SUGGESTED_KEYS.get(name, {}).items():
            if key not in keys:
                yield _append_comment(f"  # {key}: {value}", comment)
    if task.validation is None:
        yield "\n" + _append_comment(
            "# validation: {folds: 5}", "also test on rows that the search has not seen"
        )


def _resolve_data_path(data: dict[str, Any]) -> Any:
    if data.get("path", "-") != "-":  # the task then works from whatever directory it is saved in
        data["path"] = str(Path(data["path"]).absolute())
    return data["path"] if data.keys() == {"path"} else data


def _format_attributes(task: Task, dataset: Dataset) -> Iterator[str]:
    yield "\n# How each column may split a node: each (a branch per value), threshold, binary, subset,"
    yield "# {equal_width: 5}, {equal_frequency: 5}, {cuts: [10, 20]} or {groups: {name: [a, b]}}."
    yield "attributes:"
    explicit_settings = {
        column.name: task_to_dict(setting)
        for column, setting in resolve_settings(dataset.table, task)[0].items()
    }
    for attribute in dataset.attributes:
        setting = explicit_settings.get(attribute.name) or _get_split_name(attribute.split_type)
        yield _format_entry(attribute.name, setting, _describe_column(dataset.table[attribute.name]), "  ")
    for name, reason in dataset.left_out.items():
        split = "threshold" if dataset.table[name].kind.is_quantity else task.text_split
        yield _append_comment(f"  # {_format_flow_value(name)}: {split}", f"left out: {reason}")


def _get_split_name(split_type: SplitType) -> str:
    return "each" if split_type is SplitType.MULTIWAY else split_type.name.lower()


def _describe_column(column: Column) -> str:
    values = column.values
    if not len(values):
        return "empty"
    if column.kind.is_quantity:
        examples = f" from {format_value(column.kind, values[0])} to {format_value(column.kind, values[-1])}"
    else:
        examples = ": " + ", ".join(format_value(column.kind, value)[:20] for value in values[:3])
        examples += ", …" * (len(values) > 3)
    missing = int((column.codes == len(values)).sum())
    missing_note = f"; missing in {format_quantity(missing, 'row')}" if missing else ""
    return f"{column.kind.name.lower()}, {format_quantity(len(values), 'value')}{examples}{missing_note}"


def _format_entry(key: str, value: Any, comment: str | None = None, indent: str = "") -> str:
    name = _format_flow_value(key)
    if len(name) > MAX_PLAIN_KEY_LENGTH:
        name = f"? {name}\n{indent}"
    return _append_comment(f"{indent}{name}: {_format_flow_value(value)}", comment)


def _append_comment(line: str, comment: str | None) -> str:
    return f"{line:<{COMMENT_COLUMN}}  # {_escape_comment(comment)}" if comment else line


def _escape_comment(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in escape_control_characters(text))


class _FlowDumper(yaml.SafeDumper):
    """Quotes any string that the task parser could read as another type or structure."""

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_plain = all(char.isalnum() or char in "_-./% " for char in text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')


_FlowDumper.add_representer(str, _FlowDumper.represent_text)


def _format_flow_value(value: Any) -> str:
    allow_unicode = "\\" not in repr(value).replace(
        "\\\\", ""
    )  # else it holds something that needs an escape
    text = yaml.dump(
        [value],
        Dumper=_FlowDumper,
        default_flow_style=True,
        allow_unicode=allow_unicode,
        width=math.inf,
        sort_keys=False,
    )
    return text.strip()[1:-1]
