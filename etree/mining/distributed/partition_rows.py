"""Worker functions: select a partition's training rows, summarize them and bin them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from dask.sizeof import sizeof

from etree.errors import ETreeError
from etree.mining.distributed.loading import RawPartition, TableSchema, parse_partition
from etree.preprocessing.attribute import Attribute
from etree.preprocessing.dataset import Dataset, encode_training_column
from etree.preprocessing.discretization import compute_midpoint
from etree.preprocessing.encoders import IntervalEncoder
from etree.preprocessing.row_selection import mask_training_rows, quantize_weights
from etree.preprocessing.statistics import LocalColumnStatistics
from etree.preprocessing.target import Classes
from etree.preprocessing.target_grouping import TargetGrouping
from etree.search.counting.binned_data import BinnedData, create_binned_data
from etree.tables.table import Column, Table
from etree.tables.values import ColumnType
from etree.task import Task

GRID_POINTS = 4_096


@dataclass(frozen=True, eq=False)
class PartitionRows:
    """The rows that match `where`, have a class and have a positive weight."""

    table: Table
    unlabeled_count: int
    zero_weight_count: int

    def __sizeof__(self) -> int:
        return sum(column.codes.nbytes + column.values.nbytes for column in self.table.columns)


@sizeof.register(BinnedData)
def _get_binned_data_size(binned_data: BinnedData) -> int:
    return sum(array.nbytes for array in vars(binned_data).values() if isinstance(array, np.ndarray))


@dataclass(frozen=True, eq=False)
class Extent:
    """The values that occur in a partition's training rows."""

    row_count: int
    unlabeled_count: int
    zero_weight_count: int
    value_masks: dict[str, np.ndarray]  # bool, for each shared value
    quantiles: dict[str, tuple[np.ndarray, int]]  # and row count, of high-cardinality columns
    non_identifiers: set[str]  # high-cardinality columns with a duplicate or a fraction


@dataclass(frozen=True, eq=False)
class SharedValues:
    """The values that occur in the training rows of all partitions."""

    header: Table  # with the values that occur, or a grid
    value_masks: dict[str, np.ndarray]
    row_count: int
    target: str
    weights: str | None


@dataclass(frozen=True, eq=False)
class SummedStatistics:
    """The `ColumnStatistics` of some partitions, by column name."""

    present_counts: dict[str, np.ndarray]  # the rows that have a value
    value_weights: dict[str, np.ndarray]
    class_weights: dict[str, np.ndarray]
    has_integer_weights: bool

    def __add__(self, other: SummedStatistics) -> SummedStatistics:
        present_counts, value_weights, class_weights = (
            {name: sums[name] + getattr(other, field)[name] for name in sums}
            for field in ("present_counts", "value_weights", "class_weights")
            for sums in [getattr(self, field)]
        )
        return SummedStatistics(
            present_counts,
            value_weights,
            class_weights,
            self.has_integer_weights and other.has_integer_weights,
        )

    def count_present(self, column: Column) -> float:
        return float(
            (self.value_weights if self.has_integer_weights else self.present_counts)[column.name].sum()
        )

    def sum_by_value(self, column: Column) -> np.ndarray:
        return self.value_weights[column.name]

    def sum_by_class(self, column: Column) -> np.ndarray:
        return self.class_weights[column.name]


def select_partition_rows(
    raw: RawPartition, shared: tuple[TableSchema, Task, TargetGrouping | None]
) -> PartitionRows:
    schema, task, grouping = shared
    table = parse_partition(raw, schema)
    try:
        mask, unlabeled_count, zero_weight_count = mask_training_rows(table, task, task.where)
    except ETreeError as error:
        raise ETreeError(f"{raw.summary.request.source}: {error}") from None
    if grouping:
        table = table.replace_column(grouping.apply(table[task.target]))
    if not mask.all():  # the values stay, as they are those of all partitions
        table = Table(tuple(replace(column, codes=column.codes[mask]) for column in table.columns))
    return PartitionRows(table, unlabeled_count, zero_weight_count)


def compute_extent(partition: PartitionRows, high_cardinality: Collection[str]) -> Extent:
    extent = Extent(
        len(partition.table), partition.unlabeled_count, partition.zero_weight_count, {}, {}, set()
    )
    for column in partition.table.columns:
        counts = np.bincount(column.codes, minlength=len(column.values) + 1)[:-1]
        if column.name not in high_cardinality:
            extent.value_masks[column.name] = counts > 0
        elif present_count := int(counts.sum()):
            ranks = np.linspace(1, present_count, min(present_count, GRID_POINTS))
            extent.quantiles[column.name] = (
                column.values[np.searchsorted(counts.cumsum(), ranks)],
                present_count,
            )
            if (
                column.kind is not ColumnType.NUMBER
                or counts.max() > 1
                or (column.values[counts > 0] % 1).any()
            ):
                extent.non_identifiers.add(column.name)
    return extent


def compute_quantile_grid(samples: list[tuple[np.ndarray, int]]) -> np.ndarray:
    """Merge (quantiles, row count) samples into at most GRID_POINTS sorted values, extremes included.

    The quantiles and the result are 1-D float64 arrays.
    """
    if not samples:
        return np.empty(0)
    values = np.concatenate([values for values, _ in samples])
    weights = np.concatenate([np.full(len(values), row_count / len(values)) for values, row_count in samples])
    fractions = np.linspace(0, 1, GRID_POINTS)[1:-1]
    quantiles = np.quantile(values, fractions, weights=weights, method="inverted_cdf")
    return np.unique([values.min(), *quantiles, values.max()])


def compute_statistics(
    partition: PartitionRows, shared_values: SharedValues, mdl_columns: Collection[str]
) -> SummedStatistics:
    weights = _get_weights(partition, shared_values)
    local_statistics = LocalColumnStatistics(
        _recode_to_shared(partition.table[shared_values.target], shared_values), weights
    )
    statistics = SummedStatistics({}, {}, {}, weights is None or not (weights % 1).any())
    for local_column in partition.table.columns:
        column = _recode_to_shared(local_column, shared_values)
        statistics.present_counts[local_column.name] = np.array(
            LocalColumnStatistics(column).count_present(column)
        )
        statistics.value_weights[local_column.name] = local_statistics.sum_by_value(column)
        if local_column.name in mdl_columns:
            statistics.class_weights[local_column.name] = local_statistics.sum_by_class(column)
    return statistics


def bin_partition(
    partition: PartitionRows, shared: tuple[SharedValues, tuple[Attribute, ...], Classes]
) -> BinnedData:
    shared_values, attributes, classes = shared
    codes = []
    for attribute in attributes:
        column = partition.table[attribute.name]
        is_cut = isinstance(attribute.encoder, IntervalEncoder)  # cuts need no grid
        codes.append(
            encode_training_column(attribute, column if is_cut else _recode_to_shared(column, shared_values))
        )
    target, weights = (
        _recode_to_shared(partition.table[shared_values.target], shared_values).codes,
        _get_weights(partition, shared_values),
    )
    return create_binned_data(
        Dataset(attributes, tuple(codes), {}, classes, target, weights, partition.table, None, (), {}, (), 0)
    )


def _recode_to_shared(column: Column, shared_values: SharedValues) -> Column:
    """Recode to the shared values. A high-cardinality value becomes the nearest grid point, so a
    threshold at the midpoint of two points divides the values exactly as it divides the points.
    """
    values = shared_values.header[column.name].values
    if column.name in shared_values.value_masks:
        recode = np.cumsum(shared_values.value_masks[column.name]) - 1
    else:
        boundaries = [compute_midpoint(low, high) for low, high in pairwise(values.tolist())]
        recode = np.searchsorted(boundaries, column.values, side="right")
    recode = np.append(recode, len(values)).astype(np.min_scalar_type(len(values)))
    return replace(column, values=values, codes=recode.take(column.codes))


def _get_weights(partition: PartitionRows, shared_values: SharedValues) -> np.ndarray | None:
    """Return float64 (partition rows,), or None if all weights are 1."""
    if shared_values.weights is None:
        return None
    return quantize_weights(
        partition.table[shared_values.weights],
        (shared_values.header[shared_values.weights].values, shared_values.row_count),
    )
