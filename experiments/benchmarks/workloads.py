"""The benchmarks' tables, and the searches that several sections share."""

import tomllib
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from etree.tables.loading import read_table
from etree.task import Data
from experiments.benchmarks.etree_jobs import Columns, Settings, prepare_mining
from experiments.benchmarks.runner import PROJECT_ROOT, Measurement, Runner, check_equal
from experiments.benchmarks.worker import Job
from experiments.datasets import BINARIZED_FILES, get_data_path, load_binarized, load_covertype
from tests.released_defaults import RELEASED_SETTINGS

# Every tree of up to `max_depth` levels is a candidate, as in the rivals' searches.
ALL_TREES = {"search.n_best": "all", "search.min_frequency": 1, "output.reduce": "none", "output.top": 1}
OPTIMAL_TREE = ALL_TREES | {"quality.leaf_penalty": 0, "output.count": "none"}
_FILES = {  # Name → path and target.
    "adult": ("classic/adult.data", "c15"),
    "car": ("classic/car.csv", "class"),
    "credit-g": ("classic/credit-g.arff", "class"),
    "mushroom": ("classic/mushroom.csv", "class"),
    "lending": ("mixed/lending.parquet", "y"),
}
_NAMED_DATASETS = {"barbora": "status", "breast_cancer": "class", "wine": "class"}


class Workload(NamedTuple):
    """A table, and the task keys that differ from the defaults of release 0.1.0."""

    table: str
    settings: Settings
    includes_typing: bool = False

    def get_settings(self, threads: int = 1, root: Path = PROJECT_ROOT) -> dict[str, Any]:
        """Return settings that ask the same question of the revision in `root`, whatever its defaults."""
        version = tomllib.loads((root / "pyproject.toml").read_text())["project"]["version"]
        has_old_defaults = root != PROJECT_ROOT and version == "0.1.0"
        has_own_defaults = "task" in self.settings or "search.preset" in self.settings
        defaults = {} if has_old_defaults or has_own_defaults else RELEASED_SETTINGS
        return {**defaults, "target": load_table(self.table)[1], **self.settings, "search.threads": threads}

    def measure(
        self,
        runner: Runner,
        threads: int = 1,
        root: Path = PROJECT_ROOT,
        prepare_job: Callable[..., Job] | None = None,
    ) -> Measurement:
        """Measure `etree.mine`, or the job that `prepare_job(columns, settings)` returns."""
        prepare_job = prepare_job or partial(prepare_mining, includes_typing=self.includes_typing)
        job = partial(prepare_job, load_table(self.table)[0], self.get_settings(threads, root))
        return runner.measure_etree(job, root)

    def update(self, settings: Settings) -> Workload:
        """Return the workload with further `settings`."""
        return self._replace(settings={**self.settings, **settings})


def check_same_result(*measurements: Measurement) -> None:
    """Compare the scores of the complete searches, and the counts of those that counted exactly."""
    answers = [measurement.answer for measurement in measurements]
    check_equal("the best score", *(answer["score"] for answer in answers if answer["complete"]))
    check_equal(
        "the count", *((answer["trees"], answer["sound"]) for answer in answers if answer["counts_exact"])
    )


@lru_cache(maxsize=1)
def load_table(name: str) -> tuple[Columns, str]:
    """Return the raw columns of a table, or its matrix with the class last, and the name of the target."""
    kind, _, parameter = name.partition(":")
    if name in BINARIZED_FILES or name.startswith("covbin"):
        matrix = _binarize_covertype_by_tertiles() if name == "covbin2" else load_binarized(name)
        return matrix, f"c{matrix.shape[1]}"
    if kind == "numeric":
        frame = (
            pl.read_parquet(get_data_path(f"numeric/{parameter}.parquet")).filter(part="train").drop("part")
        )
        classes = np.unique(frame["y"], return_inverse=True)[1]
        return np.column_stack([frame.drop("y").to_numpy(), classes]), f"c{frame.width}"
    if kind == "covertype":
        row_count = int(parameter) if parameter else None
        return {column: values[:row_count] for column, values in load_covertype().items()}, "Cover_Type"
    if name in _NAMED_DATASETS:
        return _read_columns(Data(dataset=name), None), _NAMED_DATASETS[name]
    if kind in _FILES:
        path, target = _FILES[kind]
        data = Data(path=str(get_data_path(path)), header=False if kind == "adult" else None)
        return _read_columns(data, int(parameter) if parameter else None), target
    return _generate_columns(kind, *map(int, parameter.split("x"))), "y"


def load_matrix(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a table of numbers as features of shape (row_count, feature_count), and int32 classes."""
    columns = load_table(name)[0]
    if isinstance(columns, dict):
        columns = np.column_stack(list(columns.values())).astype(np.float32)  # scikit-learn's own dtype
    return np.ascontiguousarray(columns[:, :-1]), columns[:, -1].astype(np.int32)


def _read_columns(data: Data, row_count: int | None) -> dict[str, np.ndarray]:
    return {
        column.name: np.append(column.values, [None if column.values.dtype == object else np.nan])[
            column.codes[:row_count]
        ]
        for column in read_table(data).columns
        if column.name != "part"  # The publisher's split into training and test rows.
    }


def _binarize_covertype_by_tertiles() -> np.ndarray:
    """Return class 1 against the rest, by the tertiles of 10 numbers, 4 wilderness areas and 24 soils."""
    *columns, classes = load_covertype().values()
    flags = [column <= cut for column in columns[:10] for cut in np.quantile(column, [1 / 3, 2 / 3])]
    soils = sorted(columns[14:], key=lambda column: -column.sum())[:24]
    return np.column_stack([*flags, *columns[10:14], *soils, classes == 1]).astype(np.uint8, order="C")


def _generate_columns(kind: str, row_count: int, column_count: int) -> dict[str, np.ndarray]:
    """Return `numbers`, `flags`, numbers with `categories`, or a `chain` with one CART split a level."""
    if kind == "chain":
        return {"x": np.arange(row_count), "y": np.arange(row_count) % 2}
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(column_count, row_count)).round(3)
    signal = numbers[0] + numbers[1] * numbers[2] + rng.normal(size=row_count) / 2
    columns = {f"x{index}": values > 0 if kind == "flags" else values for index, values in enumerate(numbers)}
    if kind == "categories":
        codes = rng.integers(1000, size=row_count)
        signal += rng.normal(size=1000)[codes]
        columns["category"] = np.array([f"p{code}" for code in range(1000)], object)[codes]
    return columns | {"y": np.digitize(signal, [-0.5, 0.5])}
