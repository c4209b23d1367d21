"""`etree estimate`"""

import argparse
import json

from etree.cli.console import EXIT_SUCCESS
from etree.cli.options import add_task_arguments, build_task
lazy from etree.api.estimate import estimate
lazy from etree.views.estimate import serialize_estimate

HELP = "guess the size, time and memory of a search before running it"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_task_arguments(parser)
    parser.add_argument("--format", choices=("table", "json"), default="table", help="default: table")


def run(arguments: argparse.Namespace) -> int:
    forecast = estimate(build_task(arguments))
    print(
        json.dumps(serialize_estimate(forecast.estimate), indent=2)
        if arguments.format == "json"
        else forecast
    )
    return EXIT_SUCCESS
