"""Run the benchmarks and print their tables as Markdown. docs/benchmarks.md describes each section."""

import argparse
import importlib
import re
import sys
from pathlib import Path

from experiments.benchmarks.runner import Runner

SECTIONS = (
    *("rivals", "thresholds", "quantifiers", "queries", "standalone", "ratios", "regression"),
    *("reference", "startup", "cart", "fuzzy", "published", "cluster"),
)


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m experiments.benchmarks",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", choices=SECTIONS, help="the sections to run; without any, all")
    parser.add_argument("--only", type=re.compile, default="", help="run the cases that match this regex")
    parser.add_argument("--baseline", default="2b00690", help="the git revision to compare with")
    parser.add_argument(
        "--rivals-python", type=Path, default=".venv-rivals/bin/python", help="the rivals' interpreter"
    )
    parser.add_argument("--timeout", type=float, default=120, help="seconds after which a run is stopped")
    parser.add_argument("--repeat-seconds", type=float, default=2, help="repeat a short run for this long")
    return parser.parse_args(argv)


def main(argv: list[str] | None = None) -> int:
    """Return 1 if a case failed or gave unequal answers, and else 0."""
    arguments = vars(parse_arguments(argv))
    sections = arguments.pop("sections") or SECTIONS
    with Runner(**arguments) as runner:
        for section in sections:
            module = importlib.import_module(f"experiments.benchmarks.{section}")
            print(f"\n## {section}: {str(module.__doc__).splitlines()[0]}", flush=True)
            module.run_section(runner)
    if runner.failures:
        print(f"\nFailed: {'; '.join(runner.failures)}", file=sys.stderr)
    return int(bool(runner.failures))


if __name__ == "__main__":  # Spawned processes import this module too.
    sys.exit(main())
