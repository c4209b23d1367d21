"""`Recoding`: the map from a raw column's codes to sorted, typed values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from etree.tables.column_format import ColumnFormat
from etree.tables.dictionary_encoding import factorize_numbers, get_code_dtype
from etree.tables.table import Column
from etree.tables.values import ColumnType


@dataclass(frozen=True, eq=False)
class Recoding:
    """A column's type, sorted values and format, and the code of each raw code (None if they are equal)."""

    kind: ColumnType
    values: np.ndarray
    recode: np.ndarray | None = None
    notices: tuple[str, ...] = ()
    format: ColumnFormat | None = None

    def compose(self, first: np.ndarray | None) -> Recoding:
        """Return the recoding of the codes that `first` maps to this one's raw codes.

        `first` is unsigned (codes + 1,), and None is the identity.
        """
        if first is None:
            return self
        return replace(self, recode=first if self.recode is None else self.recode.take(first))

    def create_column(self, name: str, raw_codes: np.ndarray) -> Column:
        """Return the column of `raw_codes`, unsigned (rows,)."""
        codes = raw_codes if self.recode is None else self.recode.take(raw_codes)
        return Column(name, self.kind, self.values, codes, self.format)


def encode_labels(kind: ColumnType, labels: list[Any]) -> Recoding:
    """Encode one text or boolean for each raw value. None is missing."""
    values = sorted(set(labels) - {None})
    codes = {value: code for code, value in enumerate([*values, None])}
    recode = np.array([codes[label] for label in [*labels, None]], get_code_dtype(len(values)))
    return Recoding(kind, np.array(values, object), recode)


def encode_floats(kind: ColumnType, raw_values: np.ndarray) -> Recoding:
    """Encode one float64 for each raw value. NaN is missing."""
    values, recode = factorize_numbers(np.append(raw_values, np.nan))
    return Recoding(kind, values.astype(np.float64), recode)
