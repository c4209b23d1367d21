"""`etree init`"""

import argparse
import sys

from etree.cli.console import EXIT_SUCCESS, print_notice
from etree.cli.options import add_task_arguments, build_task
lazy from etree.preprocessing.dataset import prepare_dataset
lazy from etree.preprocessing.defaults import resolve_defaults
lazy from etree.tables.loading import read_table
lazy from etree.views.task_template import format_task_template
lazy from etree.views.warnings import get_table_notices

HELP = "print a commented task file that fits a table"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_task_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    task = build_task(arguments)
    table = read_table(task.data, target=task.target, requested_columns=task.get_required_columns())
    task = resolve_defaults(task, table)
    dataset = prepare_dataset(table, task)
    for notice in get_table_notices(dataset):
        print_notice(notice)
    sys.stdout.write(format_task_template(task, dataset))
    return EXIT_SUCCESS
