"""The interface between the typing code and a reader: the request, and the batches that it yields."""

import importlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from types import ModuleType
from typing import Any

from etree.errors import ETreeError
from etree.tables.normalization import NameIndex, fold_text, normalize_text, quote_text
from etree.task.model import Data
from etree.utils.limits import MAX_COLUMNS


class Batch(dict[str, Any]):
    """Consecutive rows, as a map from column name to anything that `cells_of` takes.

    `row_numbers` has each row's 1-based number in the source; `row_label` is the text that precedes it.
    """

    def __init__(self, columns: Mapping[str, Any], row_numbers: Any = None, row_label: str = "row") -> None:
        super().__init__(columns)
        self.row_count = len(next(iter(self.values()), ()))
        self.row_numbers = range(1, self.row_count + 1) if row_numbers is None else row_numbers
        self.row_label = row_label

    def locate(self, row_index: int) -> str:
        """Return a row's location for an error message, such as `loans.csv, line 12`."""
        return f"{self.row_label} {self.row_numbers[row_index]}"


@dataclass
class ReadRequest:
    """What a reader is to read (first group of fields), and what it learns about the source (second)."""

    data: Data
    target: str | None = None
    requested_columns: Collection[str] | None = None  # Read besides the target. None means all columns.
    optional_columns: Collection[str] = ()  # Optional columns, whose names help to find the header.
    batch_size: int | None = None  # Rows per batch. None leaves that to the reader.
    keep_all_rows: bool = False  # For prediction: skip no row that could be data.

    source: str = "The table"  # Names the source in messages.
    partition_values: dict[str, str | None] = field(default_factory=dict)  # From a path such as year=2024/.
    column_names: list[str] = field(default_factory=list)  # Of all the source's columns.
    original_names: dict[str, str] = field(default_factory=dict)  # Header cells before normalization.
    unnamed_columns: set[str] = field(default_factory=set)
    nominal_columns: set[str] = field(default_factory=set)  # Declared as categorical by the source.
    category_orders: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # Declared orders of categories.
    weight_column: str | None = None  # Holds the row weights that the source declares.
    auxiliary_columns: set[str] = field(default_factory=set)  # Attributes only if the task lists them.
    row_label_column: str | None = None  # An unnamed first column beside named ones.
    decimal_hints: set[str] = field(default_factory=set)  # Decimal marks that cells prove; "?" if ambiguous.
    notices: list[str] = field(default_factory=list)

    def select(self, header: Sequence[Any], *, skipped_count: int = 0) -> dict[str, int]:
        """Name the source's columns, and return the index of each requested one.

        `data.columns` has no names for the first `skipped_count` columns.
        """
        if len(header) > MAX_COLUMNS:
            raise ETreeError(f"The table has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}.")
        if not len(header):
            raise ETreeError("The table has no columns.")
        labels = ["" if cell is None else str(cell) for cell in header]
        if task_names := self.data.columns:
            if skipped_count + len(task_names) != len(labels):
                raise self.create_column_count_error(len(labels))
            labels[skipped_count:] = task_names
        self.column_names = self._deduplicate_names(
            labels if task_names else list(map(normalize_text, labels))
        )
        self.original_names = {
            name: label or name for name, label in zip(self.column_names, labels, strict=True)
        }
        name_index = NameIndex(self.column_names)
        required_names = [*(self.requested_columns or ()), *([self.target] if self.target else [])]
        if len(labels) == 1 and any(name_index.find(name) is None for name in required_names):
            raise ETreeError(
                f"{self.source} has only the column {quote_text(self.column_names[0])}. Check data.separator."
            )
        required_indices = {name_index.get_index(name) for name in required_names}
        indices = range(len(labels)) if self.requested_columns is None else sorted(required_indices)
        return {self.column_names[index]: index for index in indices}

    def declare_nominal(self, name: str, values: Collection[str], *, is_ordered: bool = False) -> None:
        """Record that the source declares `values` for a column. `true` and `false` stay booleans."""
        if not values or not {value.lower() for value in values} <= {"true", "false"}:
            self.nominal_columns.add(name)
            if is_ordered:
                self.category_orders[name] = tuple(values)

    def add_weight_column(self, name: str) -> str:
        """Add a column for row weights that the source stores apart from its columns, and return its name."""
        while name in self.column_names:
            name += "_"
        self.column_names.append(name)
        self.auxiliary_columns.add(name)
        self.weight_column = name
        return name

    def skip_undecodable_column(self, name: str, type_description: str) -> None:
        """Add a notice that the column is skipped, or raise if the task names it."""
        message = f"Column {quote_text(name)} has {type_description}, which cannot be read"
        if fold_text(name) in map(
            fold_text, [self.target or "", *(self.requested_columns or ()), *self.optional_columns]
        ):
            raise ETreeError(f"{message}. Convert it to another type, or remove it from the task.")
        self.notices.append(f"{message}, so it is left out.")

    def create_column_count_error(self, column_count: int) -> ETreeError:
        """Return the error for a `data.columns` of the wrong length, which would shift the later names."""
        name_count = len(self.data.columns or ())
        return ETreeError(
            f"data.columns has {name_count} names for {column_count} columns. Name each one, in order."
        )

    def choose_table(
        self, setting: str, names: Sequence[str], get_header: Callable[[str], Iterable[str]]
    ) -> str:
        """Return the sheet or table that `setting` names, or else the only one that has the target."""
        if (value := getattr(self.data, setting)) is not None:
            return names[NameIndex(names).get_index(value, setting)]
        if not names:
            raise ETreeError(f"{self.source} is empty.")
        expected_names = self.get_expected_names()
        if len(names) > 1:
            names = [
                name for name in names if expected_names.intersection(map(fold_text, get_header(name)))
            ] or names
        if len(names) > 1:
            listing = ", ".join(map(quote_text, names[:20]))
            raise ETreeError(f"{self.source} has several {setting}s: {listing}. Name one in data.{setting}.")
        return names[0]

    def get_expected_names(self) -> set[str]:
        """Return the folded names that the header is expected to contain."""
        return set(
            map(
                fold_text,
                [self.target] if self.target else [*(self.requested_columns or ()), *self.optional_columns],
            )
        )

    def _deduplicate_names(self, labels: list[str]) -> list[str]:
        """Return unique names: `c3` for an empty third label, and `name_2` for a repeated one."""
        used_names, last_suffixes, names = set(labels), Counter[str](), []
        for number, label in enumerate(labels, 1):
            stem = name = label or f"c{number}"
            while name in used_names and (name != label or last_suffixes[stem]):
                last_suffixes[stem] = max(last_suffixes[stem], 1) + 1
                name = f"{stem}_{last_suffixes[stem]}"
            last_suffixes[stem] = last_suffixes[stem] or 1
            used_names.add(name)
            names.append(name)
            if not label:
                self.unnamed_columns.add(name)
            elif name != label:
                self._report_duplicate(label, name)
        return names

    def _report_duplicate(self, label: str, new_name: str) -> None:
        if self.target and fold_text(label) == fold_text(self.target):
            raise ETreeError(
                f"Two columns are named {quote_text(label)}, so the target is unclear. "
                "Rename one, or name all the columns under data.columns with data.header: true."
            )
        self.notices.append(
            f"Another column is named {quote_text(label)} too. It is read as {quote_text(new_name)}."
        )


def join_header_levels(levels: Sequence[Sequence[str]], expected_names: Collection[str] = ()) -> list[str]:
    """Return one name for each column of a header with several rows.

    An empty cell continues the cell to its left. A column takes the top cell if that is its own, and else
    its cells down to the first that makes the name unique. A lower cell in `expected_names` takes precedence.
    """
    if len(levels) == 1:
        return list(levels[0])
    paths: list[tuple[str, ...]] = []
    for cells in zip_longest(*(map(normalize_text, level) for level in levels), fillvalue=""):
        depth = next((depth for depth, cell in enumerate(cells) if cell), 0)
        paths.append((paths[-1][:depth] if paths else cells[:depth]) + cells[depth:])
    prefix_counts = Counter(path[:depth] for path in paths for depth in range(1, len(levels) + 1))
    cell_counts = Counter(fold_text(cell) for path in paths for cell in set(path))
    names = []
    for path in paths:
        unique_depths = (d for d in range(1, len(path)) if prefix_counts[path[:d]] == 1 and any(path[:d]))
        name = normalize_text(" ".join(path[: next(unique_depths, None)]))
        expected_cells = (
            cell for cell in path if fold_text(cell) in expected_names and cell_counts[fold_text(cell)] == 1
        )
        names.append(name if fold_text(name) in expected_names else next(expected_cells, name))
    return names


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or raise an error that names the `extra` that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ETreeError(
            f"{purpose} needs the extra '{extra}'. In ETree's source directory, run: pip install '.[{extra}]'"
        ) from None


@contextmanager
def reading(source: str, format_name: str) -> Iterator[None]:
    """Convert any exception that a library raises on a damaged file to an ETreeError."""
    try:
        yield
    except ETreeError, MemoryError, KeyboardInterrupt, GeneratorExit, SystemExit:
        raise
    except BaseException as error:  # A panic in a Rust library is not an Exception.
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0] or "it is damaged"
        raise ETreeError(f"Cannot read {source} as {format_name}: {reason[:200].rstrip('.')}.") from error
