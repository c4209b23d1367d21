"""ETree's side of the benchmarks. These jobs also run on the baseline, so they use its public API."""

import contextlib
import hashlib
import importlib
import importlib.util
import io
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
lazy import polars as pl
lazy from numba.core import event

from experiments.benchmarks.worker import Job
lazy import etree
lazy from etree.cli import main as run_command
lazy from etree.estimators import CARTClassifier

type Settings = Mapping[str, Any]  # Task keys with dots, as for `--set`.
type Columns = dict[str, np.ndarray] | np.ndarray

COMPILED_EXIT_STATUS = 75
WARM_UP_ROWS = 5_000


def exit_if_compiled(prepare_job: Callable[[], Job]) -> Job:
    """Return the job, changed to end the process after its first run if numba compiled anything during it."""
    job, recorder = prepare_job(), event.RecordingListener()

    def warm_up() -> None:
        job.warm_up()
        event.register("numba:compile", recorder)

    def get_answer(result: Any) -> Any:
        if recorder.buffer:
            sys.exit(COMPILED_EXIT_STATUS)
        return job.get_answer(result)

    return Job(warm_up, job.run, get_answer)


def to_sections(settings: Settings) -> dict[str, Any]:
    """Return the keyword arguments of `etree.mine` for `settings`."""
    sections: dict[str, Any] = {}
    for key, value in settings.items():
        section, _, name = key.partition(".")
        sections[section] = sections.get(section, {}) | {name: value} if name else value
    return sections


def summarize_result(result: Any) -> dict[str, Any]:
    """Return the counts of `result`, and the metrics of its first hypothesis."""
    summary = {
        name: getattr(result, name)
        for name in ("rows", "nodes", "trees", "sound", "complete", "counts_exact")
    }
    if not len(result):
        return summary | {"score": None}
    return summary | {
        "score": round(result[0].score, 9),
        "errors": result[0].errors,
        "leaves": result[0].leaves,
    }


def prepare_mining(columns: Columns, settings: Settings, *, includes_typing: bool = False) -> Job:
    """Time `etree.mine` from a typed table, or from the raw `columns`."""
    table = columns if includes_typing else _type_columns(columns)
    sections = to_sections(settings)
    return Job(lambda: _warm_up(columns, settings), lambda: etree.mine(table, **sections), summarize_result)


def prepare_tree_building(columns: Columns, settings: Settings) -> Job:
    """Time the construction of all listed trees of a finished search."""
    result = etree.mine(columns, **to_sections(settings))
    return Job(lambda: result[0].tree, lambda: [hypothesis.tree for hypothesis in result], len)


def prepare_frame_listing(columns: Columns, settings: Settings) -> Job:
    """Time `etree.mine` and `to_frame`."""
    table, sections = _type_columns(columns), to_sections(settings)
    return Job(
        lambda: _warm_up(columns, settings).to_frame(), lambda: etree.mine(table, **sections).to_frame(), len
    )


def prepare_estimate(columns: Columns, settings: Settings, fields: Sequence[str]) -> Job:
    """Time `etree.estimate`. The answer has the lower bound, guess and upper bound of each of `fields`."""
    return Job(
        lambda: _warm_up(columns, settings),
        lambda: etree.estimate(columns, **to_sections(settings)),
        lambda estimate: {name: tuple(getattr(estimate, name)) for name in fields},
    )


def prepare_commands(columns: Columns, setup: Sequence[str], command: Sequence[str]) -> Job:
    """Time an `etree` command in this process, after `setup`. `{}` is a directory with `data.parquet`."""
    directory = tempfile.TemporaryDirectory(prefix="etree-benchmarks-")
    frame = {
        name: list(values) if values.dtype == object else values for name, values in dict(columns).items()
    }
    pl.DataFrame(frame).write_parquet(Path(directory.name, "data.parquet"))

    def run(arguments: Sequence[str]) -> str:
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())) as output:
            if status := run_command([word.replace("{}/", f"{directory.name}/") for word in arguments]):
                sys.exit(status)
        return output.detach().getvalue().decode()

    return Job(lambda: run(setup), lambda: run(command), lambda text: text.count("\n"))


def prepare_cart(features: np.ndarray, classes: np.ndarray, max_depth: int | None, method: str) -> Job:
    """Time `fit` or `predict` of CARTClassifier. The answer is the number of leaves."""
    model = CARTClassifier(max_depth=max_depth, threads=1)
    return prepare_estimator(model, features, classes, method, lambda: model.tree_.leaves)


def prepare_estimator(
    model: Any, features: np.ndarray, classes: np.ndarray, method: str, get_answer: Callable[[], Any]
) -> Job:
    """Time `fit` or `predict` of a scikit-learn estimator."""

    def warm_up() -> None:
        row_count = WARM_UP_ROWS if method == "fit" else len(classes)
        model.fit(features[:row_count], classes[:row_count]).predict(features[:WARM_UP_ROWS])

    arguments = (features, classes) if method == "fit" else (features,)
    return Job(warm_up, lambda: getattr(model, method)(*arguments), lambda _: get_answer())


def prepare_query(columns: Columns, settings: Settings, query: Settings) -> Job:
    """Time `Result.query` on a result that was saved and loaded."""
    with tempfile.TemporaryDirectory(prefix="etree-benchmarks-") as directory:
        etree.mine(columns, **to_sections(settings)).save(Path(directory, "result.etree"))
        result = etree.load(Path(directory, "result.etree"))
    return Job(lambda: result[0], lambda: result.query(**to_sections(query)), summarize_result)


def prepare_prediction(columns: Columns, settings: Settings, *, uses_loop: bool) -> Job:
    """Time `predict_all`, or `predict` for each rank. The answer is the matrix's shape and checksum."""
    result = etree.mine(columns, **to_sections(settings))

    def predict() -> Any:
        if uses_loop:
            return np.column_stack([result.predict(columns, rank=rank) for rank in range(1, len(result) + 1)])
        return result.predict_all(columns)

    def get_answer(matrix: Any) -> tuple[tuple[int, ...], str]:
        return np.shape(matrix), hashlib.sha256(
            np.packbits(np.asarray(matrix) == result.classes[0])
        ).hexdigest()

    return Job(lambda: result.predict(columns), predict, get_answer)


def _type_columns(columns: Columns) -> Any:
    """Return a typed Table. Release 0.1.0 has `read_table` in the package itself."""
    module_name = (
        "etree.tables.loading" if importlib.util.find_spec("etree.tables.loading") else "etree.tables"
    )
    return importlib.import_module(module_name).read_table(None, frame=columns)


def _warm_up(columns: Columns, settings: Settings) -> Any:
    """Mine a sample of the rows to depth 2, which loads the kernels and touches little memory."""
    if isinstance(columns, np.ndarray):
        sample: Columns = columns[:: len(columns) // WARM_UP_ROWS or 1].copy()
    else:
        sample = {name: values[:: len(values) // WARM_UP_ROWS or 1] for name, values in columns.items()}
    return etree.mine(sample, **to_sections({**settings, "search.max_depth": 2}))
