"""How far the good trees differ in their predictions for each row."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.results.prediction_matrix import predict_trees
from etree.results.search_result import SearchResult
from etree.results.summaries.analysis import Analysis, open_analysis
from etree.results.summaries.sampling import find_good_trees
from etree.results.summaries.simulated_rows import simulate_rows
from etree.tables.table import Table
from etree.trees.encoding import EncodedRows, collect_used_attributes, encode_rows, require_columns
from etree.trees.tree import Tree
from etree.utils.hashing import hash_rows
from etree.utils.monitor import SearchStopped

MAX_COMPARED_ROWS = 5_000
VOTER_COUNT = 200
MAX_BATCH_CELLS = 5_000_000  # trees × rows


def compute_disagreement(
    result: SearchResult, table: Table | None = None, tree_count: int = VOTER_COUNT
) -> np.ndarray:
    """Return `poll_trees` of a sample of good trees, for `table` or by default the training rows."""
    with open_analysis(result, None) as analysis:
        table = _get_training_table(result) if table is None else table
        hypotheses = find_good_trees(analysis).select_representatives(tree_count, seed=0)
        trees = [hypothesis.tree for hypothesis in hypotheses]
        first_rows, group_indices = _group_rows(trees, table)
        return poll_trees(analysis, trees, table.take(first_rows))[group_indices]


def _group_rows(trees: list[Tree], table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Group the rows that no split tells apart. Return a row of each group, and each row's group."""
    require_columns(collect_used_attributes(trees), table)
    thresholds: defaultdict[Attribute, set[float]] = defaultdict(set)
    for tree in trees:
        for split in tree.graph.splits[tree.node_records["split"][~tree.is_leaf]]:
            thresholds[tree.all_attributes[split["attribute"]]].add(split["threshold"])
    columns = [np.zeros(len(table), np.uint8)]
    for attribute, cuts in thresholds.items():
        column = table[attribute.name]
        if attribute.numeric:
            numbers = attribute.encode_numbers(column)
            columns.append(np.where(np.isnan(numbers), 0, 1 + np.digitize(numbers, sorted(cuts))))
        else:
            columns.append(column.codes)
    return np.unique(hash_rows(columns), return_index=True, return_inverse=True)[1:]


def poll_trees(analysis: Analysis, trees: list[Tree], table: Table | EncodedRows) -> np.ndarray:
    """Return the (row,) float64 fraction of `trees` that differ from their majority."""
    class_count, row_count, voter_count = len(analysis.objective.classes), len(table), 0
    votes, offsets = np.zeros(row_count * class_count, np.int32), np.arange(row_count) * class_count
    for codes in iterate_predictions(analysis, trees, table):
        votes[offsets + codes] += 1
        voter_count += 1
    return (voter_count - votes.reshape(row_count, class_count).max(axis=1)) / max(voter_count, 1)


def iterate_predictions(
    analysis: Analysis, trees: list[Tree], table: Table | EncodedRows
) -> Iterator[np.ndarray]:
    """Yield each tree's (row,) class codes, until a stop."""
    rows = encode_rows(collect_used_attributes(trees), table) if isinstance(table, Table) else table
    batch_size = max(MAX_BATCH_CELLS // max(len(rows), 1) // (100 if rows.degrees else 1), 1)
    try:
        for start in range(0, len(trees), batch_size):
            yield from predict_trees(trees[start : start + batch_size], rows)
            analysis.monitor.check("trees compared", min(start + batch_size, len(trees)))
    except SearchStopped as stop:
        analysis.record_stop(stop.reason)


def describe_compared_rows(table: Table | EncodedRows) -> str:
    return (
        f"{len(table):,} {'training rows' if isinstance(table, Table) else 'rows simulated from the graph'}"
    )


def select_compared_rows(result: SearchResult) -> Table | EncodedRows:
    """Return the training rows, a sample of them that is independent of their order, or simulated rows."""
    if (
        result.dataset is None
        and result.ranker
        and not any(attribute.fuzzy for attribute in result.attributes)
    ):
        return simulate_rows(result.ranker.graph, result.attributes, MAX_COMPARED_ROWS)
    table = _get_training_table(result)
    if len(table) <= MAX_COMPARED_ROWS:
        return table
    generator, hashes = np.random.PCG64(0), np.zeros(len(table), np.uint64)
    for column in table.columns:
        hashes += generator.random_raw(len(column.values) + 1).take(column.codes)
    return table.take(np.argsort(hashes)[np.arange(MAX_COMPARED_ROWS) * len(table) // MAX_COMPARED_ROWS])


def _get_training_table(result: SearchResult) -> Table:
    if result.dataset is None:
        raise ETreeError(
            "Comparing the predictions of trees needs the training rows, which this result lacks."
        )
    return result.dataset.table
