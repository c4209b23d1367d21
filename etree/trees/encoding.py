"""Encode new rows once, for prediction by any number of trees."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.tables.normalization import quote_text
from etree.tables.table import Table
from etree.trees.tree import Tree

_MAX_NAMED_COLUMNS = 10  # absent columns in one message


@dataclass(frozen=True, eq=False)
class EncodedRows:
    """`matrix` holds the value of a numeric attribute, or else the category code. NaN is missing."""

    matrix: np.ndarray  # numeric (rows, columns), in any memory layout
    columns: dict[Attribute, int]
    degrees: dict[Attribute, np.ndarray] = field(default_factory=dict)  # float64 (rows, sets + 1)

    def __len__(self) -> int:
        return len(self.matrix)

    def slice(self, start: int, stop: int) -> EncodedRows:
        degrees = {attribute: values[start:stop] for attribute, values in self.degrees.items()}
        return EncodedRows(self.matrix[start:stop], self.columns, degrees)


def collect_used_attributes(trees: Iterable[Tree]) -> list[Attribute]:
    return list(dict.fromkeys(*tree.used_attributes for tree in trees))


def require_columns(attributes: Iterable[Attribute], table: Table) -> None:
    """Raise ETreeError unless `table` has a column for each attribute."""
    column_names = {column.name for column in table.columns}
    absent_names = [
        attribute.name
        for attribute in attributes
        if attribute.name not in column_names and attribute.name not in table
    ]
    if absent_names:
        names = ", ".join(map(quote_text, absent_names[:_MAX_NAMED_COLUMNS])) + ", …" * (
            len(absent_names) > _MAX_NAMED_COLUMNS
        )
        raise ETreeError(
            f"The data lacks the column{'s' * (len(absent_names) > 1)} {names}, which the tree splits by. "
            "Columns are matched by name."
        )


def encode_rows(attributes: Iterable[Attribute], table: Table) -> EncodedRows:
    """Encode the columns of `table` that have the names of `attributes`."""
    columns = {attribute: column_index for column_index, attribute in enumerate(dict.fromkeys(attributes))}
    require_columns(columns, table)
    matrix = np.empty((len(table), len(columns)), order="F")
    for attribute, column_index in columns.items():
        column = table[attribute.name]
        if attribute.numeric:
            matrix[:, column_index] = attribute.encode_numbers(column)
        else:
            codes = attribute.get_code_map(column)
            matrix[:, column_index] = np.where(codes == attribute.size, np.nan, codes).take(column.codes)
    return EncodedRows(
        matrix,
        columns,
        {
            attribute: attribute.compute_degrees(table[attribute.name])
            for attribute in columns
            if attribute.fuzzy
        },
    )
