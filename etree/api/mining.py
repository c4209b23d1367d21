"""`etree.mine` and `etree.sweep`."""

import logging
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from etree.api.arguments import extract_client, parse_arguments
from etree.api.data_frames import create_data_frame
from etree.api.result import Result
from etree.mining.dispatch import dispatch_sweep, open_executor
from etree.mining.pipeline import run_task
from etree.mining.sweep import Row, expand_grid, plan_sweep
from etree.results.task_result import TaskResult
from etree.utils.text import escape_control_characters
from etree.views.formatting import collect_keys
from etree.views.sweep import format_sweep_text
from etree.views.warnings import create_notice_printer, get_result_warnings, get_table_notices

log = logging.getLogger("etree")

Section = Mapping[str, Any]


class Sweep(list[Row]):
    """A dict for each setting: its values, the counts, and the metrics of its best tree."""

    def __str__(self) -> str:
        return "".join(format_sweep_text(self)).rstrip()

    def to_frame(self) -> Any:
        """Return a polars frame. A count too large for 64 bits makes its column text."""
        columns = collect_keys(self)
        return create_data_frame({key: [row.get(key) for row in self] for key in columns})


def mine(
    data: Any,
    target: Any = None,
    *,
    attributes: Section | Iterable[str] | None = None,
    search: Section | None = None,
    quality: Section | None = None,
    output: Section | None = None,
    **sections: Any,
) -> Result:
    """Mine the sound trees of a table, and rank them.

    `data` is a path, a data frame, a dict of columns, an array, or a `data` section such as
    `{"dataset": "iris"}`. It may also be a whole task: a YAML file, a mapping or a `Task`. The keywords are
    the sections of a task file. Besides those, `reading` takes the keys under `data`, and `task` a task to
    apply to `data`.

    `target` names the column of the classes, or holds the classes of the rows in `data`, as in `mine(X, y)`.

    Ctrl-C returns the best trees so far, with `stopped == "interrupt"`. Bad input raises `ETreeError`.
    """
    named_sections = {
        "target": target,
        "attributes": attributes,
        "search": search,
        "quality": quality,
        "output": output,
    }
    sections, client = extract_client(named_sections | sections)
    task, frame = parse_arguments(data, sections)
    with open_executor([task], frame, client=client) as executor:
        result = run_task(task, frame, executor)
    for notice in get_table_notices(result.search_result) + get_result_warnings(result.search_result):
        _log_notice(notice)
    return Result(result)


def sweep(
    data: Any,
    target: Any = None,
    *,
    over: Section | Iterable[Section],
    summary: Callable[[Result], Section] | None = None,
    **sections: Any,
) -> Sweep:
    """Mine one table under many settings, with a row of metrics for each.

    `over` maps dotted keys to values that are tried in every combination, as in
    `{"search.n_best": [1, 3], "search.max_depth": [2, 3]}`, or lists the settings one by one. `summary` turns
    each result into further columns. Other arguments are those of `mine`. Ctrl-C returns the finished rows.
    """
    sections, client = extract_client(sections)
    task, frame = parse_arguments(data, {"target": target} | sections)
    settings = plan_sweep(task, expand_grid(over) if isinstance(over, Mapping) else over)
    summarize = partial(_summarize_result, summary) if summary else None
    rows = Sweep()
    try:
        rows.extend(
            dispatch_sweep(
                settings, frame, notify=create_notice_printer(_log_notice), summary=summarize, client=client
            )
        )
    except KeyboardInterrupt:
        _log_notice(f"Interrupted after {len(rows):,} of {len(settings):,} settings.")
    return rows


def _summarize_result(summary: Callable[[Result], Section], result: TaskResult) -> Section:
    return summary(Result(result))


def _log_notice(notice: str) -> None:
    log.warning(escape_control_characters(notice))
