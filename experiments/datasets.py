"""Loads the public tables of the experiments from the directory that ETREE_DATA names."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from etree.tables.loading import read_table
from etree.task import Data

BINARIZED_FILES = {
    "compas": "treefarms-compas.csv",
    "coupons": "treefarms-bar7.csv",
    "bike": "praxis-bike.csv",
    "anneal": "cp4im-anneal.txt",
    "kr-vs-kp": "cp4im-kr-vs-kp.txt",
}


def get_data_path(name: str) -> Path:
    path = Path(os.environ.get("ETREE_DATA", "."), name)
    if not path.exists():
        raise SystemExit(f"{name} is not in the directory ETREE_DATA. docs/benchmarks.md has its source.")
    return path


def load_covertype() -> dict[str, np.ndarray]:
    table = read_table(Data(dataset="covertype"))
    return {column.name: column.values.astype(np.int16)[column.codes] for column in table.columns}


def load_binarized(name: str) -> np.ndarray:
    """Return a 0/1 table as uint8 of shape (row_count, column_count), with the class last."""
    if name == "covbin":
        return _binarize_covertype()
    path = get_data_path(f"binarised/{BINARIZED_FILES[name]}")
    table = pl.read_csv(path).to_numpy() if path.suffix == ".csv" else np.roll(np.loadtxt(path), -1, axis=1)
    return np.ascontiguousarray(table, np.uint8)


def _binarize_covertype() -> np.ndarray:
    """Return class 2 against the rest, by the quintiles of 10 numbers, 4 wilderness areas and 16 soils."""
    *columns, cover = load_covertype().values()
    quintiles = [
        column <= cut for column in columns[:10] for cut in np.quantile(column, [0.2, 0.4, 0.6, 0.8])
    ]
    soils = sorted(columns[14:], key=lambda column: -column.sum())[:16]
    return np.column_stack([*quintiles, *columns[10:14], *soils, cover == 2]).astype(np.uint8, order="C")
