"""The validated, immutable `Task`, and its conversion from and to files and mappings."""

from etree.task.conversion import task_to_dict
from etree.task.errors import hide_password
from etree.task.fields import Amount
from etree.task.loading import load_task, make_task, restore_task, with_settings
from etree.task.model import (
    AttributeSetting,
    Conditions,
    Data,
    Label,
    Limit,
    Output,
    Prune,
    Quality,
    Range,
    Search,
    Task,
    Validation,
)

__all__ = [
    "Amount",
    "AttributeSetting",
    "Conditions",
    "Data",
    "Label",
    "Limit",
    "Output",
    "Prune",
    "Quality",
    "Range",
    "Search",
    "Task",
    "Validation",
    "hide_password",
    "load_task",
    "make_task",
    "restore_task",
    "task_to_dict",
    "with_settings",
]
