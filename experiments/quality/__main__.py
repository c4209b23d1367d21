"""Cross-validate ETree and its rivals on real tables, and print the accuracies."""

import argparse
import importlib.util
import sys
from pathlib import Path

from joblib import Memory

from etree import ETreeError
from etree.cli.console import EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_SUCCESS, print_notice
from experiments.quality.comparisons import COMPARISONS
from experiments.quality.report import cross_validate, format_comparison
from experiments.quality.tables import HALVES
from experiments.quality.timing import format_search_times


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m experiments.quality", description=__doc__)
    parser.add_argument("names", nargs="*", choices=[*COMPARISONS, "time"], help="default: all comparisons")
    parser.add_argument("--half", choices=HALVES, help="only this half of the tables")
    parser.add_argument("--cache", type=Path, help="a directory that caches scores for the next run")
    arguments = parser.parse_args()
    names = arguments.names or [*COMPARISONS, "time"]
    try:
        if any(name.startswith("streed") for name in names) and importlib.util.find_spec("pystreed") is None:
            raise ETreeError("STreeD is not installed. docs/quality.md has the command that installs it.")
        score_table = Memory(arguments.cache, verbose=0).cache(cross_validate)
        for name in names:
            if name == "time":
                print(*format_search_times(), sep="\n")
                continue
            comparison = COMPARISONS[name]
            for half in [arguments.half] if arguments.half else HALVES:
                if tables := comparison.halves[half]:
                    print(f"{comparison.title}, {half} half\n", flush=True)
                    print(f"{format_comparison(comparison, tables, score_table)}\n", flush=True)
    except ETreeError as error:
        print_notice(str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return EXIT_SUCCESS


sys.exit(main())
