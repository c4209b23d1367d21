"""Dictionary-encode a raw column: its distinct values, and a code for each row.

Type inference reads only the distinct values. Those of batches and partitions can be merged, so a table gets
the same types however it is divided.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from itertools import pairwise
from typing import Any

import numpy as np
lazy import polars as pl

from etree.tables.dates import date_to_seconds
from etree.tables.numbers import MAX_EXACT_INTEGER, widen_to_float64
from etree.tables.times import time_to_seconds
from etree.tables.values import ColumnType, format_cell, to_python_value

_MIN_POLARS_ROWS = 1_000  # below this, a dict encodes faster than polars
_SECOND = np.timedelta64(1, "s")
_MAX_DENSE_RANGE = 1 << 16  # integers in a smaller range use a lookup table


@dataclass(frozen=True)
class SourceType:
    """What the source declares about a column, beyond its values."""

    is_declared: bool = False  # a categorical type
    order: tuple[str, ...] | None = None  # of an ordered categorical
    has_time_zone: bool = False
    is_float32: bool = False


@dataclass(frozen=True, eq=False)
class ValueCounts:
    """Distinct raw values, sorted. Texts are in any order, may repeat, and may be a polars Series."""

    kind: ColumnType
    values: Any
    counts: np.ndarray | None = None  # int64, for text: the most frequent spelling names a category
    source_type: SourceType = SourceType()

    def to_texts(self) -> list[str]:
        if self.kind == ColumnType.TEXT:
            return self.values.tolist() if isinstance(self.values, np.ndarray) else self.values.to_list()
        if self.kind in (ColumnType.DATE, ColumnType.TIME, ColumnType.DURATION):
            return [format_cell(to_python_value(self.kind, value)) for value in self.values]
        return [format_cell(value) for value in self.values]

    def get_counts(self) -> np.ndarray:
        """Return the int64 (values,) row counts, or ones if they were not counted."""
        return np.ones(len(self.values), np.int64) if self.counts is None else self.counts


@dataclass(frozen=True, eq=False)
class RawColumn:
    value_counts: ValueCounts
    codes: np.ndarray  # unsigned indices of the values; `len(values)` is missing

    def declare(self, **fields: Any) -> RawColumn:
        """Return the cells with these fields of their SourceType set."""
        source_type = replace(self.value_counts.source_type, **fields)
        return RawColumn(replace(self.value_counts, source_type=source_type), self.codes)


def get_code_dtype(value_count: int) -> type[np.unsignedinteger]:
    """Return the narrowest type for `value_count` codes and the missing code."""
    return np.uint8 if value_count < 1 << 8 else np.uint16 if value_count < 1 << 16 else np.uint32


def encode_array(array: Any) -> RawColumn:
    """Encode a list, or a NumPy, pandas, polars or Arrow array."""
    if type(array).__module__.startswith("polars"):
        return _encode_polars(array)
    if type(array).__module__.startswith("pandas"):
        return _encode_pandas(array)
    if type(array).__module__.startswith("pyarrow"):
        return _encode_arrow(array)
    if isinstance(array, list | tuple):
        array = np.fromiter(array, object, len(array))
    if np.ma.isMaskedArray(array):
        return _insert_missing(encode_array(array.compressed()), np.ma.getmaskarray(array))
    array = np.asarray(array)
    if array.dtype.kind == "b":
        values, codes = factorize_numbers(array.view(np.uint8))
        return RawColumn(ValueCounts(ColumnType.BOOLEAN, values.astype(bool).astype(object)), codes)
    if array.dtype.kind == "M":
        return _encode_seconds(ColumnType.DATE, (array.astype("M8[us]") - np.datetime64(0, "us")) / _SECOND)
    if array.dtype.kind == "m":
        return _encode_seconds(ColumnType.DURATION, array.astype("m8[us]") / _SECOND)
    if array.dtype.kind in "iuf":
        values, codes = factorize_numbers(array)
        return RawColumn(
            ValueCounts(ColumnType.NUMBER, values, None, SourceType(is_float32=array.dtype == np.float32)),
            codes,
        )
    return _encode_objects(array.tolist())


def factorize_numbers(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct numbers and the unsigned code of each. NaN gets the code after them.

    `numbers` and the codes have the shape (rows,).
    """
    numbers = np.ascontiguousarray(numbers)
    if not len(numbers):
        return numbers, np.empty(0, np.uint8)
    low, high = numbers.min().item(), numbers.max().item()
    if -(2**31) < low <= high < 2**31 and high - low < max(_MAX_DENSE_RANGE, len(numbers)):
        integers = numbers.astype(np.int32) if numbers.dtype.kind == "f" else numbers
        if integers is numbers or (integers == numbers).all():
            return _factorize_dense(integers, int(low), int(high))
    if low != low and not (is_missing := np.isnan(numbers)).all():
        values, codes = factorize_numbers(numbers[~is_missing])
        return values, _insert_missing_codes(codes, is_missing, len(values))
    values, codes = np.unique(numbers, return_inverse=True)
    values = values[values == values] + 0  # adding zero turns -0.0 into 0.0
    return values, codes.astype(get_code_dtype(len(values)))


def _factorize_dense(numbers: np.ndarray, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
    """Like `factorize_numbers`, for (rows,) integers in [`low`, `high`], without sorting."""
    if high - low <= 1:
        return np.arange(low, high + 1), (numbers != low).view(np.uint8)
    offsets = np.subtract(numbers, low, dtype=np.intp, casting="unsafe")
    is_present = np.zeros(high - low + 1, np.bool_)
    is_present[offsets] = True
    present_offsets = is_present.nonzero()[0]
    code_by_value = np.empty(len(is_present), get_code_dtype(len(present_offsets)))
    code_by_value[present_offsets] = np.arange(len(present_offsets))
    return present_offsets + low, code_by_value.take(offsets)


def _insert_missing_codes(codes: np.ndarray, is_missing: np.ndarray, missing_code: int) -> np.ndarray:
    """Spread `codes` (present rows,) over the rows where `is_missing`, bool (rows,), is false."""
    all_codes = np.full(len(is_missing), missing_code, codes.dtype)
    all_codes[~is_missing] = codes
    return all_codes


def _insert_missing(present_column: RawColumn, is_missing: np.ndarray) -> RawColumn:
    """Add a missing row wherever `is_missing`, bool (rows,), is true."""
    return RawColumn(
        present_column.value_counts,
        _insert_missing_codes(present_column.codes, is_missing, len(present_column.value_counts.values)),
    )


def _encode_seconds(kind: ColumnType, seconds: Any) -> RawColumn:
    values, codes = factorize_numbers(np.asarray(seconds, np.float64))
    return RawColumn(ValueCounts(kind, values.astype(np.float64)), codes)


def _create_text_column(values: Any, codes: np.ndarray) -> RawColumn:
    """`codes` is an integer array (rows,) of indices in `values`. len(values) means missing."""
    counts = np.bincount(codes, minlength=len(values) + 1)[:-1]
    return RawColumn(
        ValueCounts(ColumnType.TEXT, values, counts), codes.astype(get_code_dtype(len(values)), copy=False)
    )


def _encode_objects(objects: list[Any]) -> RawColumn:
    types = set(map(type, objects))
    if types <= {str, type(None)}:
        texts = [text for text in dict.fromkeys(objects) if text is not None]
        code_by_value: dict[str | None, int] = {text: code for code, text in enumerate(texts)}
        code_by_value[None] = len(texts)
        codes = np.fromiter(map(code_by_value.__getitem__, objects), np.intp, len(objects))
        return _create_text_column(np.array(texts, object), codes)
    is_missing = np.fromiter(map(_is_missing, objects), np.bool_, len(objects))
    if is_missing.any():
        return _insert_missing(
            _encode_objects([objects[row_index] for row_index in np.flatnonzero(~is_missing)]), is_missing
        )
    if all(issubclass(value_type, bool | np.bool_) for value_type in types):
        return encode_array(np.array(objects, bool))
    if all(issubclass(value_type, date) for value_type in types):
        raw_column = _encode_seconds(ColumnType.DATE, [date_to_seconds(value) for value in objects])
        return raw_column.declare(has_time_zone=any(getattr(value, "tzinfo", None) for value in objects))
    if all(issubclass(value_type, timedelta) for value_type in types):
        return _encode_seconds(ColumnType.DURATION, [value.total_seconds() for value in objects])
    if types == {time} and not any(value.tzinfo for value in objects):
        return _encode_seconds(ColumnType.TIME, [time_to_seconds(value) for value in objects])
    if types in ({np.datetime64}, {np.timedelta64}):
        return encode_array(np.array(objects))
    if [value_type.__name__ for value_type in types] == ["Period"]:
        return _encode_objects([period.start_time for period in objects])
    if all(map(_is_number_type, types)) and all(
        isinstance(number, float) or abs(number) <= MAX_EXACT_INTEGER for number in objects
    ):
        return encode_array(np.array(objects, np.float64))
    return _encode_objects([format_cell(value) for value in objects])


def _is_number_type(python_type: type) -> bool:
    is_real = issubclass(python_type, int | float | np.integer | np.floating) and python_type is not bool
    return is_real or python_type.__name__ == "Decimal"


def _is_missing(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return True
    return _is_number_type(type(value)) and bool(value != value)


def _declare_categories(raw_column: RawColumn, ordered_categories: Any) -> RawColumn:
    """`ordered_categories` is an array of the declared values, or None if they have no order."""
    if ordered_categories is None:
        return raw_column.declare(is_declared=True)
    categories = encode_array(ordered_categories)
    texts = categories.value_counts.to_texts()
    order = tuple(texts[code] for code in categories.codes.tolist() if code < len(texts))
    return raw_column.declare(is_declared=True, order=order)


def _encode_pandas(series: Any) -> RawColumn:
    dtype, pandas = series.dtype, sys.modules["pandas"]
    series = pandas.Series(series, copy=False)
    if isinstance(dtype, np.dtype):
        return encode_array(series.to_numpy())
    if isinstance(dtype, pandas.StringDtype):
        codes, texts = series.factorize()
        return _create_text_column(texts.to_numpy(object), np.where(codes < 0, len(texts), codes))
    if isinstance(dtype, pandas.CategoricalDtype):
        categorical = series.array.remove_unused_categories()
        categories = encode_array(categorical.categories)
        # The code of a missing value is -1, which takes the appended entry.
        recode = np.append(categories.codes, len(categories.value_counts.values)).astype(
            categories.codes.dtype
        )
        raw_column = RawColumn(categories.value_counts, recode[categorical.codes])
        if raw_column.value_counts.kind is ColumnType.TEXT:
            raw_column = _create_text_column(raw_column.value_counts.values, raw_column.codes)
        return _declare_categories(raw_column, dtype.categories if dtype.ordered else None)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return encode_array(series.dt.tz_convert(None)).declare(has_time_zone=True)
    if isinstance(dtype, pandas.PeriodDtype):
        return encode_array(series.dt.start_time)
    if isinstance(dtype, pandas.ArrowDtype):
        return _encode_arrow(series.array.__arrow_array__())
    numpy_type = getattr(dtype, "numpy_dtype", None)
    if numpy_type is not None and numpy_type.kind in "biuf":
        return encode_array(
            np.ma.array(series.to_numpy(numpy_type, na_value=numpy_type.type(0)), mask=series.isna())
        )
    return encode_array(series.astype(object).to_numpy(object, na_value=None))


def _encode_arrow(array: Any) -> RawColumn:
    pyarrow = sys.modules["pyarrow"]
    if isinstance(array.type, pyarrow.DictionaryType):
        combined = array.combine_chunks() if isinstance(array, pyarrow.ChunkedArray) else array
        raw_column = _encode_arrow(combined.dictionary_decode())
        return _declare_categories(raw_column, combined.dictionary if array.type.ordered else None)
    if getattr(array.type, "extension_name", "").startswith("pandas."):  # periods and intervals
        return encode_array(pyarrow.table({"column": array}).to_pandas()["column"])
    return _encode_polars(pl.Series(array))


def _encode_polars(series: Any) -> RawColumn:
    dtype = series.dtype
    if dtype in (pl.Categorical, pl.Enum):
        return _declare_categories(
            _encode_polars(series.cast(pl.String)), dtype.categories if dtype == pl.Enum else None
        )
    if dtype == pl.Datetime and dtype.time_zone:
        utc_series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return _encode_polars(utc_series).declare(has_time_zone=True)
    if dtype == pl.Time:
        return _encode_seconds(ColumnType.TIME, (series.to_physical() // 1000).to_numpy() / 1e6)
    if dtype == pl.String and len(series) > _MIN_POLARS_ROWS:
        texts = series.drop_nulls()
        if 2 * texts.approx_n_unique() > len(series):  # too few repeats to be worth finding
            return _insert_missing(
                _create_text_column(texts, np.arange(len(texts))), series.is_null().to_numpy()
            )
        texts = texts.unique()
        codes = series.cast(pl.Enum(texts)).to_physical().cast(pl.UInt32).fill_null(len(texts))
        return _create_text_column(texts, codes.to_numpy())
    is_numpy_type = dtype.is_float() or dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Duration)
    if not is_numpy_type and not (dtype.is_integer() and "128" not in str(dtype)):
        return _encode_objects(series.to_list())
    if series.null_count():
        return _insert_missing(encode_array(series.drop_nulls().to_numpy()), series.is_null().to_numpy())
    return encode_array(series.to_numpy())


def merge_value_counts(parts: Sequence[ValueCounts]) -> tuple[ValueCounts, list[np.ndarray]]:
    """Return the merged values and, for each part, the merged code of each of its codes and of missing.

    Each part's array is unsigned, of shape (its values + 1,).
    """
    nonempty_parts = [part for part in parts if len(part.values)] or [parts[0]]
    kind = nonempty_parts[0].kind
    if kind != ColumnType.TEXT and all(part.kind == kind and fits_float64(part) for part in nonempty_parts):
        values, codes = factorize_numbers(
            np.concatenate([widen_to_float64(part.values) for part in nonempty_parts])
        )
        merged = ValueCounts(
            kind,
            values.astype(bool).astype(object) if kind == ColumnType.BOOLEAN else widen_to_float64(values),
        )
    else:
        text_parts = [
            part.values if isinstance(part.values, pl.Series) else part.to_texts() for part in nonempty_parts
        ]
        raw_column = encode_array(pl.concat([pl.Series("", texts, pl.String) for texts in text_parts]))
        weights = np.concatenate([part.get_counts() for part in nonempty_parts])
        codes = raw_column.codes
        merged = ValueCounts(
            ColumnType.TEXT, raw_column.value_counts.values, np.bincount(codes, weights).astype(np.int64)
        )
    merged = replace(merged, source_type=_merge_source_types([part.source_type for part in nonempty_parts]))
    bounds = np.cumsum([0, *(len(part.values) for part in parts)])
    missing_codes = np.array([len(merged.values)], codes.dtype)
    return merged, [np.concatenate([codes[start:end], missing_codes]) for start, end in pairwise(bounds)]


def _merge_source_types(source_types: list[SourceType]) -> SourceType:
    orders = {source_type.order for source_type in source_types}
    return SourceType(
        is_declared=any(source_type.is_declared for source_type in source_types),
        order=orders.pop() if len(orders) == 1 else None,
        has_time_zone=any(source_type.has_time_zone for source_type in source_types),
        is_float32=all(source_type.is_float32 for source_type in source_types),
    )


def fits_float64(value_counts: ValueCounts) -> bool:
    """Test whether float64 represents all values exactly."""
    values = value_counts.values
    if (
        values.dtype.kind not in "iu"
        or not len(values)
        or -MAX_EXACT_INTEGER <= values[0] <= values[-1] <= MAX_EXACT_INTEGER
    ):
        return True
    return all(value == float(value) for value in values.tolist())
