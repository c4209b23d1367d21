"""Runs one task under many settings, and gives a row of metrics for each."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from etree.errors import ETreeError
from etree.mining.executor import LOCAL_EXECUTOR, Executor, PreparedData
from etree.mining.pipeline import RunOptions, run_task
from etree.preprocessing.dataset import Dataset, prepare_dataset
from etree.preprocessing.defaults import resolve_defaults
from etree.results.search_result import SearchResult
from etree.results.task_result import TaskResult
from etree.results.validation_schema import CrossValidation
from etree.tables.loading import read_table
from etree.tables.table import Table
from etree.task import Task, task_to_dict, with_settings
from etree.trees.metrics import get_reported_metrics
from etree.utils.monitor import ProgressCallback

MAX_SETTINGS = 10_000

Settings = Mapping[str, Any]
Row = dict[str, Any]
SummarizeCallback = Callable[[TaskResult], Mapping[str, Any]]

# The keys that preprocessing reads in sections that otherwise only control the search.
_PREPROCESSING_KEYS = {
    "search": ("preset", "forbid", "root", "require", "prune", "short_thresholds"),
    "quality": ("class_", "labels", "class_weight", "costs", "smoothing"),
    "output": (),
}


@dataclass(frozen=True)
class Setting:
    values: Row  # dotted key → its validated value
    task: Task


@dataclass(frozen=True)
class _SweepContext:
    data: Table | PreparedData
    summarize: SummarizeCallback | None
    progress: ProgressCallback | None


def expand_grid(values: Mapping[str, Any]) -> list[Settings]:
    """Return the Cartesian product of the values of each key. The last key changes fastest."""
    value_lists = [
        list(value) if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]
        for value in values.values()
    ]
    if (setting_count := math.prod(map(len, value_lists))) > MAX_SETTINGS:
        raise ETreeError(f"The sweep has {setting_count:,} settings, and the limit is {MAX_SETTINGS:,}.")
    return [dict(zip(values, combination, strict=True)) for combination in itertools.product(*value_lists)]


def plan_sweep(task: Task, settings: Iterable[Settings]) -> list[Setting]:
    """Validate every setting, so that an invalid one ends the sweep before it starts."""
    planned_settings = []
    for overrides in settings:
        changed_task = with_settings(task, overrides)
        if changed_task.conditions:
            raise ETreeError(
                "A sweep has one tree in each row, so it does not go with `conditions`. Sweep `where`."
            )
        document = task_to_dict(changed_task)
        values = {key: _get_validated_value(document, key, value) for key, value in overrides.items()}
        planned_settings.append(Setting(values, changed_task))
    if not planned_settings:
        raise ETreeError("The sweep has no settings. Give each key at least one value.")
    return planned_settings


def run_sweep_settings(
    settings: Sequence[Setting],
    frame: Any = None,
    executor: Executor = LOCAL_EXECUTOR,
    *,
    notify: Callable[[Dataset], None],
    summarize: SummarizeCallback | None = None,
    progress: ProgressCallback | None = None,
) -> Iterator[Row]:
    """Yield a row for each setting, in order. Ctrl-C raises KeyboardInterrupt in place of an unfinished row.

    Consecutive settings share the table and its encoding where those are equal. `notify` receives each
    encoding, and `summarize` adds columns to each row.
    """
    if executor.holds_partitions:
        for group in _group_by_encoding(settings):
            data = executor.read_data(group[0].task, frame)
            assert isinstance(data, PreparedData)
            notify(data.dataset)
            yield from LOCAL_EXECUTOR.map(_run_setting, _SweepContext(data, summarize, progress), group)
            del data  # the workers free it before they read the next
        return
    for _, same_source in itertools.groupby(
        settings, lambda setting: (setting.task.data, setting.task.target)
    ):
        table_settings = list(same_source)
        table = _read_shared_table([setting.task for setting in table_settings], frame)
        table_settings = [
            Setting(setting.values, resolve_defaults(setting.task, table)) for setting in table_settings
        ]
        for group in _group_by_encoding(table_settings):
            data = PreparedData(prepare_dataset(table, group[0].task))
            notify(data.dataset)
            if executor is LOCAL_EXECUTOR:
                shared_data = table if group[0].task.validation else data  # validation encodes its own rows
                yield from executor.map(_run_setting, _SweepContext(shared_data, summarize, progress), group)
        if executor is not LOCAL_EXECUTOR:  # all at once, so that no worker waits for the next encoding
            yield from executor.map(_run_setting, _SweepContext(table, summarize, None), table_settings)


def _run_setting(context: _SweepContext, setting: Setting) -> Row:
    summarize = context.summarize
    options = RunOptions(
        top=None if summarize else 1, apply_selection=False, split_candidates=bool(summarize)
    )
    result = run_task(setting.task, context.data, options=options, progress=context.progress)
    if result.interrupted:
        raise KeyboardInterrupt
    extra_columns = summarize(result) if summarize else {}
    return {
        **setting.values,
        **_get_search_columns(result.search_result),
        **_get_test_columns(result),
        **extra_columns,
    }


def _get_test_columns(result: TaskResult) -> Row:
    validation = result.validation
    if isinstance(validation, CrossValidation):
        return {"test_accuracy": validation.measures["accuracy"].mean if validation.folds else None}
    return {"test_accuracy": validation.trees[0].accuracy if validation.trees else None} if validation else {}


def _get_search_columns(result: SearchResult) -> Row:
    best = result.hypotheses[0] if result.hypotheses else None
    return {
        "rows": result.rows,
        "trees": result.trees,
        "verifications": result.verifications,
        "sound": result.sound,
        "score": best and best.score,
        **(best.quantifiers if best else dict.fromkeys(get_reported_metrics(result.task.quality))),
        "errors": best and best.errors,
        "leaves": best and best.leaves,
        "depth": best and best.depth,
        "complete": result.complete,
        "counts_exact": result.counts_exact,
        "stopped": result.stopped,
        "seconds": round(result.seconds, 6),
    }


def _get_validated_value(document: Any, dotted_key: str, raw_value: Any) -> Any:
    """Return the value of `dotted_key` in a task `document`. A limit given as a number stays a number."""
    for key in dotted_key.split("."):
        if not isinstance(document, dict) or key not in document:
            return raw_value
        document = document[key]
    is_limit = isinstance(document, dict) and list(document) in (["min"], ["max"])
    return next(iter(document.values())) if is_limit and not isinstance(raw_value, Mapping) else document


def _read_shared_table(tasks: list[Task], frame: Any) -> Table:
    """Read the columns that any of `tasks` needs."""
    if isinstance(frame, Table):
        return frame
    column_lists = [task.get_required_columns() for task in tasks]
    columns = None if None in column_lists else dict.fromkeys(*(names or ()) for names in column_lists)
    return read_table(tasks[0].data, frame=frame, target=tasks[0].target, requested_columns=columns)


def _group_by_encoding(settings: Sequence[Setting]) -> Iterator[list[Setting]]:
    return (list(group) for _, group in itertools.groupby(settings, _get_encoding_key))


def _get_encoding_key(setting: Setting) -> list[Any]:
    key: list[Any] = [list(setting.task.attributes or ())]  # their order breaks ties, and `==` ignores it
    for name, section in setting.task:
        field_names = _PREPROCESSING_KEYS.get(name)
        key.append(section if field_names is None else [getattr(section, field) for field in field_names])
    return key
