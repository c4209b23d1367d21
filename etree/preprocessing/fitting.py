"""Fit one attribute: choose the encoder and the split type of a column from its setting."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from etree.errors import ETreeError, format_suggestion
from etree.preprocessing import discretization
from etree.preprocessing.attribute import Attribute, SplitType
from etree.preprocessing.encoders import (
    CategoryEncoder,
    FuzzyEncoder,
    GroupEncoder,
    IntervalEncoder,
    ValueEncoder,
)
from etree.preprocessing.formatting import format_cuts, format_value
from etree.preprocessing.matching import (
    create_value_array,
    parse_or_none,
    resolve_case_sensitivity,
)
from etree.preprocessing.statistics import ColumnStatistics
from etree.tables.normalization import quote_text
from etree.tables.table import Column, ColumnType
from etree.tables.values import find_value, parse_value
from etree.task.model import AttributeSetting, Label
from etree.utils.limits import MAX_BRANCHES

MAX_FUZZY_SETS = 100  # the degrees take 8 bytes for each set and distinct value
_SPLIT_TYPES = {
    "each": SplitType.MULTIWAY,
    "threshold": SplitType.THRESHOLD,
    "binary": SplitType.BINARY,
    "subset": SplitType.SUBSET,
}
_QUANTITY_KEYS = ("equal_width", "equal_frequency", "cuts", "mdl", "fuzzy")
_NOUNS = {ColumnType.TEXT: "text", ColumnType.NUMBER: "numbers", ColumnType.BOOLEAN: "true and false"}


@dataclass
class AttributeFitter:
    """`text_split` is the split of a text column without one. `notices` collects warnings for the user."""

    statistics: ColumnStatistics
    text_split: str
    case_sensitive: bool | None
    short_thresholds: bool = False
    notices: list[str] = field(default_factory=list)

    def fit(self, column: Column, setting: AttributeSetting) -> Attribute:
        fitter = replace(self, case_sensitive=resolve_case_sensitivity(column, self.case_sensitive))
        encoder = fitter._fit_encoder(column, setting)
        split_type = self._choose_split_type(column, setting, encoder)
        if split_type is SplitType.MULTIWAY:
            _check_branches(column, encoder.size)
        return Attribute(
            column.name,
            split_type,
            encoder,
            encoder.size,
            setting.merge,
            column.format,
            has_short_thresholds=self.short_thresholds and column.kind is ColumnType.NUMBER,
            min_category=setting.min_category or 0,
        )

    def _fit_encoder(self, column: Column, setting: AttributeSetting) -> CategoryEncoder:
        if setting.groups is not None:
            return self._fit_groups(column, setting.groups)
        source_order = column.format.order if column.format and column.kind is ColumnType.TEXT else None
        if setting.ordered is not None or (source_order and not setting.equal_width and not setting.fuzzy):
            declared = (
                ValueEncoder(
                    column.kind,
                    create_value_array(column.kind, source_order),
                    self.case_sensitive,
                    declared=True,
                )
                if setting.ordered is None
                else self._fit_declared_order(column, setting.ordered)
            )
            is_cut = setting.cuts or setting.equal_frequency or setting.mdl
            return self._fit_ordered_groups(column, setting, declared) if is_cut else declared
        key = next((key for key in _QUANTITY_KEYS if getattr(setting, key)), None)
        if key and len(column.values):
            _check_quantity(column, key)
            return (
                _fit_fuzzy_sets(column, setting.fuzzy)
                if setting.fuzzy
                else self._fit_intervals(column, setting)
            )
        if setting.split == "threshold" and not column.kind.is_quantity:
            if column.kind is ColumnType.TEXT and len(column.values):
                _check_quantity(column, "threshold")
            return ValueEncoder(column.kind, column.values, declared=True)
        return ValueEncoder(column.kind, column.values, self.case_sensitive)

    def _choose_split_type(
        self, column: Column, setting: AttributeSetting, encoder: CategoryEncoder
    ) -> SplitType:
        if setting.split:
            return _SPLIT_TYPES[setting.split]
        if setting.merge or not isinstance(encoder, ValueEncoder):
            return SplitType.MULTIWAY
        if encoder.declared:
            is_ordered_by_source = setting.ordered is None
            return (
                SplitType.MULTIWAY
                if self.text_split == "each" and not is_ordered_by_source
                else SplitType.THRESHOLD
            )
        return SplitType.THRESHOLD if column.kind.is_quantity else _SPLIT_TYPES[self.text_split]

    def _fit_intervals(self, column: Column, setting: AttributeSetting) -> IntervalEncoder:
        kind, values = column.kind, column.values
        if setting.cuts:
            cuts = sorted({_parse_label(column, cut) for cut in setting.cuts} - {-math.inf})
            return IntervalEncoder(kind, tuple(cuts), tuple(format_value(kind, point) for point in cuts))
        if setting.equal_width:
            _check_branches(column, setting.equal_width)
            cuts = discretization.find_equal_width_cuts(values, setting.equal_width)
        else:
            cuts = self._find_weighted_cuts(column, setting, values, slice(None))
        return IntervalEncoder(kind, tuple(cuts), format_cuts(kind, cuts, values))

    def _find_weighted_cuts(
        self, column: Column, setting: AttributeSetting, numbers: np.ndarray, order: np.ndarray | slice
    ) -> list[float]:
        """Find cuts in `numbers`, which correspond to `column.values[order]`."""
        if setting.equal_frequency:
            return discretization.find_equal_frequency_cuts(
                numbers, self.statistics.sum_by_value(column)[order], setting.equal_frequency
            )
        cuts = discretization.find_mdl_cuts(numbers, self.statistics.sum_by_class(column)[order])
        if not cuts:
            self.notices.append(f"`mdl` finds no cut in {quote_text(column.name)}, which stays one interval.")
        return cuts

    def _fit_ordered_groups(
        self, column: Column, setting: AttributeSetting, declared: ValueEncoder
    ) -> GroupEncoder:
        """Cut a declared order into intervals."""
        cuts: list[float] = []
        if setting.cuts:
            cuts = _find_order_indices(column, declared, setting.cuts)
        elif len(column.values):
            order_indices = declared.encode_values(column)
            order = np.argsort(order_indices)
            cuts = self._find_weighted_cuts(column, setting, order_indices[order], order)
        starts = sorted({0, *map(math.ceil, cuts)})
        ends = [dict.fromkeys((start, stop - 1)) for start, stop in pairwise((*starts, declared.size))]
        names = tuple(" to ".join(map(declared.get_label, order_indices)) for order_indices in ends)
        group_of = tuple(bisect_right(starts, index) - 1 for index in range(declared.size))
        return GroupEncoder(column.kind, names, declared.values, group_of, self.case_sensitive, ordered=True)

    def _fit_groups(self, column: Column, groups: Mapping[str, tuple[Label, ...]]) -> GroupEncoder:
        values = self._parse_labels(
            column, (label for labels in groups.values() for label in labels), "groups"
        )
        group_of = tuple(group for group, labels in enumerate(groups.values()) for _ in labels)
        return GroupEncoder(
            column.kind, tuple(groups), create_value_array(column.kind, values), group_of, self.case_sensitive
        )

    def _fit_declared_order(self, column: Column, labels: tuple[Label, ...]) -> ValueEncoder:
        values = self._parse_labels(column, labels, "ordered")
        if unlisted_values := sorted(set(column.values) - set(values)):
            examples = ", ".join(
                quote_text(format_value(column.kind, value)) for value in unlisted_values[:5]
            )
            suffix = ", …" if len(unlisted_values) > 5 else ""
            raise _create_error(
                column, f"`ordered` must list every value of the column. Add {examples}{suffix}."
            )
        return ValueEncoder(
            column.kind, create_value_array(column.kind, values), self.case_sensitive, declared=True
        )

    def _parse_labels(self, column: Column, labels: Iterable[Label], key: str) -> list[Any]:
        """Return the value of each label. A value that no training row has is kept for new rows."""
        values: dict[Any, None] = {}
        absent_labels = []
        for label in labels:
            code = column.find(label)
            value = _parse_label(column, label) if code is None else column.values[code]
            if value in values:
                raise _create_error(column, f"`{key}` lists {quote_text(label)} twice. Keep one of them.")
            values[value] = None
            if code is None:
                absent_labels.append(str(label))
        if absent_labels and len(column.values):
            hint = format_suggestion(
                absent_labels[0], (format_value(column.kind, value) for value in column.values)
            )
            suffix = f" and {len(absent_labels) - 1} more" if len(absent_labels) > 1 else ""
            self.notices.append(
                f"`{key}` of {quote_text(column.name)} lists {quote_text(absent_labels[0])}{suffix}, "
                f"which no training row has. {hint}"
            )
        return list(values)


def _fit_fuzzy_sets(
    column: Column, sets: int | Mapping[str, tuple[float, float, float, float]]
) -> FuzzyEncoder:
    set_count = sets if isinstance(sets, int) else len(sets)
    if set_count > MAX_FUZZY_SETS:
        raise _create_error(
            column, f"`fuzzy` has {set_count:,} sets, and the limit is {MAX_FUZZY_SETS}. Use fewer."
        )
    if isinstance(sets, int):
        return _fit_even_fuzzy_sets(column, sets)
    if column.kind in (ColumnType.DATE, ColumnType.TIME):
        raise _create_error(
            column, f"the corners of fuzzy sets are numbers. For {column.kind}s, write `fuzzy: 3`."
        )
    names = sorted(sets, key=sets.__getitem__)
    return FuzzyEncoder(column.kind, tuple(names), tuple(sets[name] for name in names))


def _fit_even_fuzzy_sets(column: Column, set_count: int) -> FuzzyEncoder:
    """Triangles with evenly spaced peaks. The outer two stay at 1 beyond their peaks."""
    peaks = discretization.compute_even_points(column.values, max(set_count - 1, 1))
    bounds = [-math.inf, *peaks, math.inf]
    corners = tuple((bounds[index], peak, peak, bounds[index + 2]) for index, peak in enumerate(peaks))
    names = tuple(f"about {text}" for text in format_cuts(column.kind, peaks, column.values[:0]))
    return FuzzyEncoder(column.kind, names, corners)


def _find_order_indices(column: Column, declared: ValueEncoder, labels: tuple[Label, ...]) -> list[float]:
    order = np.argsort(declared.values)
    order_indices = []
    for label in labels:
        if (sorted_index := find_value(column.kind, declared.values[order], label)) is None:
            raise _create_error(column, f"the cut {quote_text(label)} is not listed under `ordered`.")
        order_indices.append(float(order[sorted_index]))
    return order_indices


def _parse_label(column: Column, label: Label) -> Any:
    try:
        return parse_value(column.kind, label)
    except ETreeError as error:
        raise _create_error(column, str(error)) from None


def _check_quantity(column: Column, key: str) -> None:
    if column.kind.is_quantity:
        return
    word = next((value for value in column.values if parse_or_none(ColumnType.NUMBER, value) is None), None)
    example = f" such as {quote_text(word)}" if column.kind is ColumnType.TEXT and word is not None else ""
    raise _create_error(
        column,
        f"`{key}` needs numbers or dates, but the column holds {_NOUNS[column.kind]}{example}. Use `each`, "
        "`binary`, `groups` or `ordered`, or list a word that stands for no value under `data.missing`.",
    )


def _check_branches(column: Column, branch_count: int) -> None:
    if branch_count > MAX_BRANCHES:
        alternatives = "`threshold` or fewer intervals" if column.kind.is_quantity else "`binary` or `groups`"
        raise _create_error(
            column,
            f"a split would have {branch_count:,} branches, and the limit is {MAX_BRANCHES:,}. "
            f"Use {alternatives}, or leave it out with `search.forbid`.",
        )


def _create_error(column: Column, problem: str) -> ETreeError:
    return ETreeError(f"Attribute {quote_text(column.name)}: {problem}")
