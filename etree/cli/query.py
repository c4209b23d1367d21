"""`etree query`"""

import argparse

from etree.cli.console import ProgressLine
from etree.cli.options import add_plugin_argument, add_settings_argument, load_plugins
from etree.cli.result_output import add_output_arguments, check_result_path, create_run_options, write_result
lazy from etree.mining.query import query_result
lazy from etree.results.serialization.result_file import load_task_result

HELP = "rank all trees of a saved result again, under other limits or another score"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", metavar="RESULT", help="a file that `etree mine -o` saved")
    add_settings_argument(parser, example="search.max_leaves=6")
    parser.add_argument("--data", metavar="DATA", help="the training table, to grow nodes that RESULT lacks")
    add_plugin_argument(parser)
    add_output_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.output is not None:
        check_result_path(arguments.output, [arguments.result, arguments.data, *arguments.plugins])
    load_plugins(arguments.plugins)
    saved_result, options = load_task_result(arguments.result), create_run_options(arguments)
    with ProgressLine() as progress:
        result = query_result(saved_result, arguments.settings, arguments.data, options, progress)
    return write_result(result, arguments)
