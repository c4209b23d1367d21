"""The output arguments of the commands that produce a result, and printing and saving that result."""

import argparse
import sys
from collections.abc import Iterable, Iterator

from etree.cli.console import EXIT_INTERRUPTED, EXIT_SUCCESS, print_notice
from etree.cli.output_paths import check_output_path
lazy from etree.mining.pipeline import RunOptions
lazy from etree.results.serialization.result_file import save_task_result
lazy from etree.results.task_result import TaskResult
lazy from etree.views.output import format_result_csv, format_result_json, format_result_text
lazy from etree.views.warnings import get_result_warnings

_OUTPUT_HINT = (
    "-o saves a result for the other commands, so name it like trees.etree. `--format csv > FILE` or "
    "`--format json > FILE` writes the ranking, and `etree report` a page."
)


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=("table", "json", "csv"), default="table", help="default: table")
    parser.add_argument("--summary", action="store_true", help="also describe the good trees as a whole")
    parser.add_argument(
        "-o", "--output", metavar="RESULT", help="also save the trees, for the other commands"
    )


def check_result_path(path: str, input_paths: Iterable[str | None]) -> None:
    check_output_path(path, input_paths, [".etree"], _OUTPUT_HINT)
    if path.lower().endswith(".json"):
        print_notice(f"{path} will not be JSON: {_OUTPUT_HINT}")


def create_run_options(arguments: argparse.Namespace, has_conditions: bool = False) -> RunOptions:
    """Return the options that compute what the arguments of `add_output_arguments` ask for."""
    is_saved, is_table = arguments.output is not None, arguments.format == "table"
    return RunOptions(
        overview=is_table and not has_conditions,
        summary=arguments.summary,
        cross_validation=is_table,
        for_saving=is_saved,
        split_candidates=is_saved,
        render=lambda sample: list(_render_lines(sample, arguments.format, with_summary=False)),
    )


def write_result(result: TaskResult, arguments: argparse.Namespace) -> int:
    """Save and print `result`, and return the exit status."""
    if arguments.format != "table":  # a table includes the warnings
        for warning in get_result_warnings(result.search_result):
            print_notice(warning)
    try:
        if arguments.output is not None:
            save_task_result(result, arguments.output)
    finally:  # print the ranking even if saving fails
        sys.stdout.writelines(_render_lines(result, arguments.format, arguments.summary))
    return EXIT_INTERRUPTED if result.interrupted else EXIT_SUCCESS


def _render_lines(result: TaskResult, output_format: str, with_summary: bool) -> Iterator[str]:
    if output_format == "table":
        return format_result_text(result, with_summary=with_summary)
    return format_result_csv(result) if output_format == "csv" else format_result_json(result)
