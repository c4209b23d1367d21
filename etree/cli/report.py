"""`etree report`: a saved result as one HTML page."""

import argparse

from etree.cli.console import EXIT_SUCCESS
from etree.cli.output_paths import HTML_SUFFIXES, check_output_path
lazy from etree.api.result import load

HELP = "write a saved result as one HTML page, to explore its trees offline"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("result", metavar="RESULT", help="a file that `etree mine -o` saved")
    parser.add_argument("-o", "--output", metavar="FILE.html", required=True, help="the page to write")
    parser.add_argument("--top", type=int, metavar="N", help="hold the first N trees (default: 10,000)")


def run(arguments: argparse.Namespace) -> int:
    check_output_path(
        arguments.output, [arguments.result], HTML_SUFFIXES, "the report is a web page, so end it in .html."
    )
    load(arguments.result).report(arguments.output, top=arguments.top)
    return EXIT_SUCCESS
