"""`etree show`: one tree of a saved result, in any format."""

import argparse
import sys
from pathlib import Path

from etree.cli.console import EXIT_SUCCESS
from etree.cli.options import add_tree_arguments
from etree.cli.output_paths import check_output_path
from etree.errors import ETreeError
from etree.utils.files import atomic_write
from etree.utils.text import escape_control_characters
from etree.views.exports import export_hypothesis, list_formats
lazy from etree.results.serialization.result_file import load_task_result
lazy from etree.results.tree_choice import choose_tree
lazy from etree.views.output import format_result_json, format_result_text

HELP = "print one tree of a saved result as text, rules, a picture or a model for other programs"
_FORMAT_OPTIONS = ("dialect", "probabilities", "leaf_index", "typed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tree_arguments(parser).add_argument(
        "--summary", action="store_true", help="the whole result instead of one tree, as text or json"
    )
    parser.add_argument("--format", choices=list_formats(), help="default: the suffix of -o's FILE, or text")
    parser.add_argument("--dialect", help="of SQL: sqlite, postgresql, mysql or duckdb")
    parser.add_argument("--probabilities", action="store_true", help="in SQL, add a column for each class")
    parser.add_argument("--leaf-index", action="store_true", help="in SQL, add the index of each row's leaf")
    parser.add_argument("--typed", action="store_true", help="SQL or PMML for typed columns, not for text")
    parser.add_argument("-o", "--output", metavar="FILE", help="write here, not to standard output")


def run(arguments: argparse.Namespace) -> int:
    suffix = Path(arguments.output or "").suffix.lower().removeprefix(".")
    options = {name: value for name in _FORMAT_OPTIONS if (value := getattr(arguments, name))}
    format_name = arguments.format or (
        suffix if suffix in list_formats() else "sql" if arguments.dialect else "text"
    )
    if arguments.output is not None:
        expected_suffix = "txt" if format_name in ("text", "rules") else format_name
        advice = f"the format is {format_name}, so end it in .{expected_suffix}, "
        advice += "or give another --format. svg is a picture."
        check_output_path(arguments.output, [arguments.result], [f".{format_name}", ".txt"], advice)
    if arguments.summary and format_name not in ("text", "json"):
        raise ETreeError(f"--summary is text or json. The format {format_name} holds one tree.")
    task_result = load_task_result(arguments.result)
    if arguments.summary:
        as_json = format_name == "json"
        text = "".join(
            format_result_json(task_result) if as_json else format_result_text(task_result, with_summary=True)
        )
    else:
        result, hypothesis = choose_tree(task_result, arguments.rank, arguments.root, arguments.leaves)
        text = export_hypothesis(hypothesis, result, format_name, **options)
    if arguments.output is not None:
        with atomic_write(arguments.output) as file:
            file.write(text.encode(errors="backslashreplace"))
        return EXIT_SUCCESS
    # SQL and JSON hold values exactly, control codes included, which a terminal must not obey.
    sys.stdout.write(
        "\n".join(map(escape_control_characters, text.split("\n"))) if sys.stdout.isatty() else text
    )
    return EXIT_SUCCESS
