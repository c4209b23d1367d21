"""The tables, their two halves, and their folds."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
lazy from sklearn.datasets import load_digits

from etree.mining.data_splitting import assign_folds
from etree.tables.loading import convert_array, read_table
from etree.tables.table import Column, Table
from etree.tables.values import ColumnType
from etree.task import Data, Validation
from experiments.datasets import BINARIZED_FILES, get_data_path, load_binarized

NUMERIC_TABLES = [
    "avila",
    "bank",
    "bean",
    "bidding",
    "eeg",
    "fault",
    "htru",
    "magic",
    "page",
    "raisin",
    "rice",
    "segment",
    "wilt",
]
MIXED_TABLES = ["bank_marketing", "hypothyroid", "lending", "nursery", "soybean", "splice", "telco"]
# Settings are chosen on the tuning half alone.
HALVES = {
    "tuning": [
        "avila",
        "bean",
        "eeg",
        "htru",
        "page",
        "rice",
        "wilt",
        "hypothyroid",
        "soybean",
        "telco",
        "credit-g",
        "car",
    ],
    "reporting": [
        "bank",
        "bidding",
        "fault",
        "magic",
        "raisin",
        "segment",
        "bank_marketing",
        "nursery",
        "splice",
        "adult",
        "tic-tac-toe",
        "vote",
    ],
}
RARE_CLASS_HALVES = {"tuning": ["hypothyroid", "telco"], "reporting": ["bank_marketing", "lending"]}
# Mostly 0/1 and categorical tables, on which STreeD and the votes are measured.
DISCRETE_HALVES = {
    "tuning": ["barbora", "credit-g", "car", "vote", "wine", "covertype", "zoo", "anneal", "bike"],
    "reporting": [
        "adult",
        "coupons",
        "tic-tac-toe",
        "mushroom",
        "iris",
        "digits",
        "breast_cancer",
        "kr-vs-kp",
        "compas",
    ],
}
FILES = {
    "adult": "adult.data",
    "car": "car.csv",
    "credit-g": "credit-g.arff",
    "mushroom": "mushroom.csv",
    "tic-tac-toe": "tic-tac-toe.csv",
    "vote": "vote.arff",
    "zoo": "zoo.csv",
}
IDENTIFIERS = ("loan_id", "animal", "part")  # no learner gets these columns
GROUP = "birth_number"  # Barbora repeats its clients
TARGET = "target"
MAX_ROWS = 8_000
MAX_DISCRETE_ROWS = 7_000


@dataclass(frozen=True)
class Fold:
    table: Table
    test_mask: np.ndarray  # bool, shape (row_count,)

    @cached_property
    def training(self) -> Table:
        return self.table.take(np.flatnonzero(~self.test_mask))

    @cached_property
    def test(self) -> Table:
        return self.table.take(np.flatnonzero(self.test_mask))

    @cached_property
    def matrix(self) -> np.ndarray:
        """All rows for the baselines: float32 of shape (row_count, feature_count), with text one-hot."""
        return np.column_stack([_encode_numeric(self.table[name]) for name in get_feature_names(self.table)])


def load_table(name: str, max_rows: int = MAX_ROWS) -> Table:
    """Return up to `max_rows` rows of the table `name`, with its last column renamed to TARGET."""
    *columns, classes = (column for column in _read_source(name).columns if column.name not in IDENTIFIERS)
    table = Table((*columns, replace(classes, name=TARGET)))
    return table.take(np.sort(np.random.RandomState(0).permutation(len(table))[:max_rows]))


def iter_folds(table: Table, fold_count: int) -> Iterator[Fold]:
    validation = Validation(folds=fold_count, group=GROUP if GROUP in table else None)
    fold_indices = assign_folds(table, TARGET, validation)
    return (Fold(table, fold_indices == fold) for fold in range(fold_count))


def get_feature_names(table: Table) -> list[str]:
    return [column.name for column in table.columns if column.name not in (GROUP, TARGET)]


def _read_source(name: str) -> Table:
    if name in BINARIZED_FILES:
        return _matrix_to_table(load_binarized(name))
    if name in NUMERIC_TABLES or name in MIXED_TABLES:
        directory = "numeric" if name in NUMERIC_TABLES else "mixed"
        return read_table(Data(path=str(get_data_path(f"{directory}/{name}.parquet"))))
    if name in FILES:
        path = get_data_path(f"classic/{FILES[name]}")
        return read_table(Data(path=str(path), header=False if name == "adult" else None))
    if name == "digits":
        return _matrix_to_table(np.column_stack(load_digits(return_X_y=True)))
    return read_table(Data(dataset=name))


def _matrix_to_table(matrix: np.ndarray) -> Table:
    return Table(tuple(convert_array(f"c{n}", values) for n, values in enumerate(matrix.T, 1)))


def _encode_numeric(column: Column) -> np.ndarray:
    if column.kind is ColumnType.TEXT:
        return (column.codes[:, None] == np.unique(column.codes)).astype(np.float32)
    return np.append(column.values, np.nan).astype(np.float32)[column.codes]
