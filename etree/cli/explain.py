"""`etree explain`: why a saved tree has its splits and its leaves."""

import argparse
import sys

from etree.cli.console import EXIT_SUCCESS
from etree.cli.options import add_plugin_argument, add_tree_arguments, load_plugins
lazy from etree.results.reading_options import read_training_table
lazy from etree.results.serialization.result_file import load_task_result
lazy from etree.results.tree_choice import choose_tree
lazy from etree.views.explanation import format_explanation_steps

HELP = "go through a saved tree node by node: every candidate split, and why one won"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_tree_arguments(parser)
    parser.add_argument("--data", metavar="DATA", help="the training table, to list every threshold")
    parser.add_argument("--step", action="store_true", help="in a terminal, wait for Enter before each node")
    add_plugin_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    load_plugins(arguments.plugins)
    task_result = load_task_result(arguments.result)
    result, hypothesis = choose_tree(task_result, arguments.rank, arguments.root, arguments.leaves)
    table = None if arguments.data is None else read_training_table(result.task, arguments.data)
    is_interactive = arguments.step and sys.stdin.isatty() and sys.stdout.isatty()
    for index, step in enumerate(format_explanation_steps(result, hypothesis, table)):
        if index and is_interactive and not _prompt_to_continue():
            break
        print(f"\n{step}" if index else step)
    return EXIT_SUCCESS


def _prompt_to_continue() -> bool:
    try:
        return input("[Enter: next, q: quit] ").strip().lower() != "q"
    except EOFError:
        return False
