"""`etree classify`"""

import argparse
import sys
from contextlib import nullcontext
from functools import partial

from etree.cli.console import EXIT_SUCCESS, ProgressLine, print_notice
from etree.cli.options import add_tree_arguments
from etree.cli.output_paths import CSV_SUFFIXES, check_output_path
from etree.errors import ETreeError
lazy from etree.api.classifiers import create_classifier
lazy from etree.results.reading_options import get_reading_options
lazy from etree.results.search_result import SearchResult
lazy from etree.results.serialization.result_file import load_task_result
lazy from etree.results.tree_choice import get_ranked_hypotheses
lazy from etree.tables.sources import list_partition_paths
lazy from etree.task import Data
lazy from etree.utils.files import atomic_write
lazy from etree.views.prediction_csv import PredictionCsvWriter, classify_partitions
lazy from etree.views.prediction_summary import PredictionSummary

HELP = "add the predicted class to each row of a table"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choice = add_tree_arguments(parser)
    parser.add_argument("data", metavar="DATA", help="the rows to classify; - is standard input")
    choice.add_argument("--vote", type=int, metavar="K", help="let the K best trees vote")
    parser.add_argument("--weighted", action="store_true", help="weight the vote by the trees' scores")
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    parser.add_argument(
        "--disagreement", action="store_true", help="add the share of voters that name another class"
    )
    parser.add_argument("--leaf-index", action="store_true", help="add the index of each row's leaf")
    parser.add_argument("--column", default="predicted", metavar="NAME", help="default: predicted")
    parser.add_argument(
        "--verbatim", action="store_true", help="put no apostrophe before text that a spreadsheet would run"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="settings",
        metavar="data.KEY=VALUE",
        help="say how to read DATA, as in data.sheet=March; may be repeated",
    )
    parser.add_argument(
        "--cluster", metavar="local|ADDRESS", help="classify the files of a directory on workers"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write the CSV here, not to standard output")


def run(arguments: argparse.Namespace) -> int:
    if not arguments.column.strip():
        raise ETreeError("--column needs a name.")
    task_result = load_task_result(arguments.result)
    choice = {key: getattr(arguments, key) for key in ("rank", "root", "leaves", "vote", "weighted")}
    classifier = create_classifier(
        task_result, **choice, disagreement=arguments.disagreement, leaf_index=arguments.leaf_index
    )
    data, output = _resolve_input(task_result.search_result, arguments), arguments.output
    if (arguments.vote or 0) > (listed_count := len(get_ranked_hypotheses(task_result))):
        print_notice(f"The result lists too few trees, so the vote is of {listed_count:,}.")
    create_writer = partial(
        PredictionCsvWriter,
        classes=classifier.classes,
        column=arguments.column,
        probabilities=arguments.probabilities,
        disagreement=arguments.disagreement,
        leaf_index=arguments.leaf_index,
        verbatim=arguments.verbatim,
    )
    with nullcontext(sys.stdout.buffer) if output is None else atomic_write(output) as file:
        if arguments.cluster is not None:
            with ProgressLine("Ctrl-C stops") as progress:
                lines = classify_partitions(
                    arguments.cluster, classifier, data, create_writer, file, progress
                )
        else:
            writer, summary = create_writer(file), PredictionSummary(classifier)
            for cells, table, prediction in classifier.classify_batches(data, extra_columns=summary.columns):
                writer.write(cells, prediction)
                summary.add_batch(table, prediction)
            lines = [*writer.notices, *summary.format_lines()]
        file.flush()
    for line in lines:
        print_notice(line)
    return EXIT_SUCCESS


def _resolve_input(result: SearchResult, arguments: argparse.Namespace) -> Data:
    """Validate the output path, and return the options for reading DATA."""
    if arguments.output is not None:
        training_path = (result.task.data or Data()).path
        inputs = [arguments.result, training_path, *list_partition_paths(Data(path=arguments.data))]
        check_output_path(
            arguments.output, inputs, CSV_SUFFIXES, "the rows are written as CSV, so end it in .csv."
        )
    if other_settings := [setting for setting in arguments.settings if not setting.startswith("data.")]:
        raise ETreeError(f"--set {other_settings[0]}: only the keys under `data` apply to classifying.")
    return get_reading_options(result, arguments.data, arguments.settings)
