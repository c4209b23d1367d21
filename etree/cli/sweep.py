"""`etree mine --sweep`"""

import sys
from typing import Any

from etree.cli.console import EXIT_INTERRUPTED, EXIT_SUCCESS, ProgressLine, print_notice
from etree.errors import ETreeError
lazy from etree.mining.dispatch import dispatch_sweep
lazy from etree.mining.sweep import Row, expand_grid, plan_sweep
lazy from etree.task import Task
lazy from etree.task.yaml_parser import Document, parse_yaml
lazy from etree.views.sweep import format_sweep_csv, format_sweep_json, format_sweep_text
lazy from etree.views.warnings import create_notice_printer


def run_sweep(task: Task, sweeps: list[str], output_format: str) -> int:
    """Run the sweep and print its finished rows, also after an error or Ctrl-C."""
    values = _parse_sweeps(sweeps)
    settings = plan_sweep(task, expand_grid(values))
    rows: list[Row] = []
    try:
        with ProgressLine("Ctrl-C keeps the finished rows") as progress:

            def report_progress(stage: str, completed_count: int) -> None:
                progress(f"{stage} in setting {len(rows) + 1:,} of {len(settings):,}", completed_count)

            for row in dispatch_sweep(
                settings, notify=create_notice_printer(print_notice), progress=report_progress
            ):
                rows.append(row)
    except KeyboardInterrupt:
        print_notice(f"Interrupted after {len(rows):,} of {len(settings):,} settings.")
        return EXIT_INTERRUPTED
    finally:
        if rows:
            sys.stdout.writelines(
                {"table": format_sweep_text, "json": format_sweep_json, "csv": format_sweep_csv}[
                    output_format
                ](rows)
            )
    return EXIT_SUCCESS


def _parse_sweeps(sweeps: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for sweep in sweeps:
        key, _, text = (part.strip() for part in sweep.partition("="))
        if not key or not text:
            raise ETreeError(f"A sweep is KEY=VALUES, as in search.n_best=1,3,5, not '{sweep}'.")
        if key in values:
            raise ETreeError(f"--sweep names {key} twice. Give all its values at once, as in {key}=1,3,5.")
        if any(character in text for character in "[{\"'"):
            values[key] = parse_yaml(
                f"[{text}]", Document(f"The sweep of {key}", has_line_numbers=False)
            ).content
        else:
            values[key] = [value.strip() for value in text.split(",") if value.strip()]
    return values
