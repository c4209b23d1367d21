"""Arguments shared by several commands."""

import argparse
from collections.abc import Iterable
from pathlib import Path
lazy import runpy
lazy import traceback

from etree.errors import ETreeError
from etree.utils.files import TASK_SUFFIXES
lazy from etree.tables.sources import list_partition_paths
lazy from etree.task import Data, Task, load_task, make_task, with_settings


def add_task_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="TASK.yaml|DATA", help="a task file, or a table with --target")
    parser.add_argument("--target", metavar="COLUMN", help="the column with the classes")
    add_settings_argument(parser, example="search.max_depth=4")
    add_plugin_argument(parser)


def add_settings_argument(parser: argparse.ArgumentParser, example: str) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="settings",
        metavar="KEY=VALUE",
        help=f"change a key of the task, as in {example}; may be repeated",
    )


def add_tree_arguments(parser: argparse.ArgumentParser) -> argparse._MutuallyExclusiveGroup:
    """Add the arguments that select a tree, and return their group so that a command can extend it."""
    parser.add_argument("result", metavar="RESULT", help="saved by `etree mine -o`, or a PMML file")
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--rank", type=int, metavar="N", help="the tree, or pair, of this rank (default: 1)")
    group.add_argument("--root", metavar="COLUMN", help="the best tree with this root")
    group.add_argument("--leaves", type=int, metavar="N", help="the best tree of this size")
    return group


def add_plugin_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        dest="plugins",
        metavar="FILE.py",
        help="run this file first, for its criteria, quantifiers and tree scores; may be repeated",
    )


def build_task(arguments: argparse.Namespace) -> Task:
    """Load the plug-ins and build the task from the arguments of `add_task_arguments`."""
    load_plugins(arguments.plugins)
    source, target, settings = arguments.source, arguments.target, arguments.settings
    if source.lower().endswith(".etree"):
        raise ETreeError(f"{source} is a saved result. To print it, run: etree show {source} --summary")
    if is_task_file(arguments):
        task = load_task(source, settings)
        task = task if target is None else with_settings(task, {"target": target})
    elif target is None and not any(setting.startswith("target=") for setting in settings):
        list_partition_paths(Data(path=source))  # report a missing file first
        raise ETreeError(
            f"{source} is taken as a table, so name the column with the classes: --target COLUMN. "
            "The name of a task file ends in .yaml, .yml or .json."
        )
    else:
        task = make_task({"data": source, "target": target}, settings)
    return task


def is_task_file(arguments: argparse.Namespace) -> bool:
    """A source without a suffix, such as a pipe, is a task file unless `--target` is given."""
    suffix = Path(arguments.source).suffix.lower()
    is_table = arguments.target is not None or arguments.source == "-" or Path(arguments.source).is_dir()
    return suffix in TASK_SUFFIXES or not (suffix or is_table)


def load_plugins(paths: Iterable[str]) -> None:
    for path in paths:
        if not Path(path).is_file():
            raise ETreeError(f"There is no plug-in file {path}.")
        try:
            runpy.run_path(path, run_name="etree_plugin")
        except Exception as error:
            lines = [
                frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
            ]
            location = f"{path}, line {lines[-1]}" if lines else path
            raise ETreeError(f"{location}: {type(error).__name__}: {error}") from error
