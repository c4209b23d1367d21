"""`etree mine`"""

import argparse
import sys

from etree.cli.console import ProgressLine, print_notice
from etree.cli.options import add_task_arguments, build_task
from etree.cli.output_paths import iterate_data_paths
from etree.cli.result_output import add_output_arguments, check_result_path, create_run_options, write_result
from etree.cli.sweep import run_sweep
from etree.errors import ETreeError
lazy from etree.mining.dispatch import open_executor
lazy from etree.mining.pipeline import run_task
lazy from etree.views.formatting import wrap_text
lazy from etree.views.warnings import get_table_notices

HELP = "list the best trees of a table"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_task_arguments(parser)
    parser.add_argument(
        "--sweep",
        action="append",
        default=[],
        dest="sweeps",
        metavar="KEY=V1,V2,…",
        help="print one summary row for each value, or for each combination if repeated",
    )
    add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    task = build_task(arguments)
    if arguments.sweeps:
        if arguments.output is not None:
            raise ETreeError("-o saves the trees of one search, so it does not go with --sweep.")
        if arguments.summary:
            raise ETreeError("--summary describes one search, so it does not go with --sweep.")
        return run_sweep(task, arguments.sweeps, arguments.format)
    if arguments.output is not None:
        check_result_path(arguments.output, [arguments.source, *arguments.plugins, *iterate_data_paths(task)])
    options = create_run_options(arguments, has_conditions=task.conditions is not None)
    with (
        ProgressLine() as progress,
        open_executor([task], progress=progress, needs_summary=arguments.summary) as executor,
    ):
        result = run_task(task, executor=executor, options=options, progress=progress)
    try:
        exit_status = write_result(result, arguments)
        sys.stdout.flush()
    finally:  # notices come last, because the output would scroll them off the screen
        for notice in get_table_notices(result.search_result):
            print_notice(wrap_text(notice, "", "").rstrip() if arguments.format == "table" else notice)
    return exit_status
