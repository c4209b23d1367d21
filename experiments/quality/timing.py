"""The CPU time of a search with no settings, against that of tuning a CART."""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from etree.mining.pipeline import run_task
from etree.tables.loading import convert_frame
from etree.tables.table import Table
from etree.task import make_task
from experiments.quality.baselines import CART_SIZES
from experiments.quality.scores import INNER_FOLD_COUNT
from experiments.quality.tables import TARGET, Fold, load_table

TABLE_SIZES = (
    ("credit-g", 1_000),
    ("eeg", 1_000),
    ("lending", 9_857),
    ("eeg", 14_980),
    ("adult", 32_561),
    ("covertype", 581_012),
)
WIDE_SHAPE = (2_000, 1_000)


def format_search_times() -> Iterator[str]:
    """Yield a Markdown table. Both learners use one thread, on rows that are in memory."""
    yield "| table | rows | columns | ETree, s | tuning CART, s |\n| --- | ---: | ---: | ---: | ---: |"
    tables = [(name, load_table(name, row_count)) for name, row_count in TABLE_SIZES]
    for name, table in [*tables, ("random numbers", _generate_wide_table())]:
        _time_search(table.take(np.arange(0, len(table), len(table) // 500)))  # Loads the kernels.
        seconds = f"{_time_search(table):.2f} | {_time_cart_tuning(table):.2f}"
        yield f"| {name} | {len(table):,} | {len(table.columns) - 1:,} | {seconds} |"


def _generate_wide_table() -> Table:
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=WIDE_SHAPE)
    classes = matrix[:, :5].sum(axis=1) + rng.normal(size=len(matrix)) > 0
    return convert_frame({f"c{index}": values for index, values in enumerate(matrix.T)} | {TARGET: classes})


def _time_search(table: Table) -> float:
    start = time.process_time()
    result = run_task(make_task({"target": TARGET, "search": {"threads": 1}}), table).search_result
    assert result.complete, f"The search ended at its {result.stopped}."
    return time.process_time() - start


def _time_cart_tuning(table: Table) -> float:
    matrix, folds = Fold(table, np.zeros(len(table), bool)).matrix, StratifiedKFold(INNER_FOLD_COUNT)
    search = GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_leaf_nodes": CART_SIZES}, cv=folds)
    start = time.process_time()
    search.fit(matrix, table[TARGET].codes)
    return time.process_time() - start
