"""Locates the table in a grid of text cells: the header below any title, the data above any footer."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from etree.errors import ETreeError
from etree.tables.normalization import fold_text, normalize_text, quote_text
from etree.tables.numbers import is_number
from etree.tables.request import ReadRequest, join_header_levels

SAMPLE_ROWS = 200
type Row = Sequence[str]

_MAX_HEADER_CANDIDATES = 8
_ORANGE_TYPE = re.compile(r"|[cdst]|(?P<word>continuous|discrete|string|text|time|numeric|categorical)|.* .*")
_ORANGE_FLAG = re.compile(r"[cmiw]|(?P<word>class|meta|ignore|weight)|.+=.*")
_ORANGE_PREFIXED_NAME = re.compile(r"([cmiw]?[CDST]?|[CDST][cmiw])#(.+)")
_ORANGE_MISSING_VALUES = ("nan", ".", "NA", "~")


@dataclass(frozen=True)
class Layout:
    """The table's position in the grid, and what Orange's header declares for each column."""

    header: list[str]  # All cells are empty if there is no header.
    first_data_index: int
    has_row_names: bool = False  # The first cell of each row has no header cell in the file.
    declared_types: list[str] = field(default_factory=list)
    roles: list[str] = field(default_factory=list)  # Initials of class, meta, ignore and weight.

    @property
    def missing_values(self) -> tuple[str, ...]:
        """The cells that the format defines as missing."""
        return _ORANGE_MISSING_VALUES if self.roles else ()


def find_layout(
    sample: Sequence[Row], line_numbers: Sequence[int], request: ReadRequest, *, has_row_names: bool = False
) -> Layout:
    """Locate the header and the first data row in `sample`, the first rows of a grid."""
    filled_counts = [len(_get_filled_cells(row)) for row in sample]
    if not any(filled_counts):
        raise ETreeError(f"{request.source} is empty.")
    if request.data.header is not False and (layout := _parse_orange_header(sample, request)):
        return layout
    header_row_count = request.data.header_rows
    start, has_header = _find_table_start(sample, filled_counts, line_numbers, request)
    if any(filled_counts[:start]):
        title = next(cell for row in sample for cell in _get_filled_cells(row))
        request.notices.append(f"The table starts in row {line_numbers[start]}, below {quote_text(title)}.")
    if not has_header:
        return Layout([""] * len(sample[start]), start)
    if header_row_count is None:
        _check_second_header_row(sample[start + 1 :], line_numbers[start + 1 :], request)
    end = min(start + (header_row_count or 1), len(sample))
    return Layout(join_header_levels(sample[start:end], request.get_expected_names()), end, has_row_names)


def is_sentence(text: str) -> bool:
    """Return whether `text` has several words or starts a comment."""
    return (" " in text.strip() or text.startswith("#")) and any(map(str.isalpha, text))


def is_note(row: Row) -> bool:
    """Return whether `row` has a sentence in its first cell and nothing else."""
    return is_sentence(row[0]) and not any(cell.strip() for cell in row[1:])


def _get_filled_cells(row: Row) -> list[str]:
    return [normalize_text(cell) for cell in row if cell.strip()]


def _find_table_start(
    sample: Sequence[Row], filled_counts: list[int], line_numbers: Sequence[int], request: ReadRequest
) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header."""
    data, expected_names = request.data, request.get_expected_names()
    candidates = _find_header_candidates(sample, filled_counts)

    def has_expected_name(index: int) -> bool:
        return bool(expected_names.intersection(map(fold_text, sample[index])))

    named_candidates = [
        index
        for index in filter(has_expected_name, candidates)
        if index == candidates[0] or not _is_data_row(sample, index, candidates[0], expected_names)
    ]
    start, first_candidate = (named_candidates or candidates)[0], min(candidates)
    width = len(sample[start])

    def is_table_row(index: int) -> bool:
        could_be_data = request.keep_all_rows and len(sample[index]) == width
        return bool(filled_counts[index]) and (could_be_data or not is_note(sample[index]))

    def could_be_header(index: int) -> bool:
        return index < len(sample) and _could_be_header(sample[index], sample[index + 1 :])

    if data.header is False:
        has_header = False
    elif data.header_rows:
        # Upper header rows can be as sparse as a title, so count back from the last one that can be a header.
        end = start if could_be_header(start) or named_candidates else start - 1
        while end + 1 < start + data.header_rows and could_be_header(end + 1):
            end += 1
        while start > max(end + 1 - data.header_rows, 0) and filled_counts[start - 1]:
            start -= 1
        has_header = True
    elif data.header is None and data.columns:
        has_header = list(map(fold_text, sample[start])) == list(map(fold_text, data.columns))
    elif named_candidates:
        has_header = True
    elif data.header:
        is_sparse_header_above = start and len(sample[start - 1]) == width and not is_note(sample[start - 1])
        if is_sparse_header_above and not could_be_header(start):
            start -= 1
        has_header = True
    elif (
        first_candidate and filled_counts[first_candidate - 1] > 1 and has_expected_name(first_candidate - 1)
    ):
        raise ETreeError(
            f"{request.source}, line {line_numbers[first_candidate - 1]}: the row names only some "
            "columns. Set data.header_rows: 2 if the next row continues the header, or 1 if it is data."
        )
    else:
        has_header = _is_unnamed_header(sample[start], expected_names, request)
    if not has_header:  # A first row with many missing values is not a title.
        start = next(filter(is_table_row, range(first_candidate)), first_candidate)
    return start, has_header


def _find_header_candidates(sample: Sequence[Row], filled_counts: list[int]) -> list[int]:
    """Return the indices of the first rows that are about as full as the data rows, the most likely first."""
    typical_count = max(_get_mode(filter(None, filled_counts)), min(max(filled_counts), 2))
    width = _get_mode(len(row) for row in sample if len(row) >= typical_count)
    min_count = max(min(typical_count, 2), typical_count / 2)
    candidates = [index for index, count in enumerate(filled_counts) if count >= min_count]

    def is_title(index: int) -> bool:
        count, precedes_empty_row = filled_counts[index], filled_counts[index + 1 : index + 2] == [0]
        return count < typical_count and (
            len(sample[index]) < width or precedes_empty_row or 2 * count == typical_count
        )

    return sorted(candidates[:_MAX_HEADER_CANDIDATES], key=is_title)


def _get_mode(values: Iterable[int]) -> int:
    """Return the most frequent value, and the largest of tied ones."""
    counts = Counter(values)
    return max(counts, key=lambda value: (counts[value], value))


def _is_data_row(
    sample: Sequence[Row], index: int, likely_header_index: int, expected_names: set[str]
) -> bool:
    """Return whether an expected name in row `index` is only a value, as when the target names a class."""
    cells, header_cells = _get_filled_cells(sample[index]), _get_filled_cells(sample[likely_header_index])
    name_recurs = any(expected_names.intersection(map(fold_text, row)) for row in sample[index + 1 :])
    return len(header_cells) >= len(cells) and (name_recurs or any(map(is_number, cells)))


def _is_unnamed_header(row: Row, expected_names: set[str], request: ReadRequest) -> bool:
    """Return whether a first row without any of `expected_names` is the header. Raise if that is unclear."""
    if expected_names and all(re.fullmatch(r"c\d+", name) for name in expected_names):
        request.notices.append("The first row is read as data, and the columns are named c1, c2, …")
        return False
    cells = _get_filled_cells(row)
    if 3 * sum(map(is_number, cells)) >= len(cells) or 2 * len(set(cells)) <= len(cells):
        missing_target = f"has no column {quote_text(request.target)} and " if request.target else ""
        raise ETreeError(
            f"The first row of {request.source} {missing_target}looks like data: "
            f"{', '.join(map(quote_text, cells[:4]))}. "
            "Set data.header: false to name the columns c1, c2, …, list names under data.columns, "
            "or set data.header: true."
        )
    return True


def _could_be_header(row: Row, rows_below: Sequence[Row]) -> bool:
    """Return whether `row` has only words, of which none recurs in its column in `rows_below`."""
    return bool(_get_filled_cells(row)) and not any(
        is_number(normalize_text(cell)) or fold_text(cell) in map(fold_text, _iter_column(rows_below, index))
        for index, cell in enumerate(row)
        if cell.strip()
    )


def _iter_column(rows: Sequence[Row], index: int) -> Iterator[str]:
    """Yield the filled cells of column `index`."""
    return (normalize_text(row[index]) for row in rows if index < len(row) and row[index].strip())


def _check_second_header_row(rows: Sequence[Row], line_numbers: Sequence[int], request: ReadRequest) -> None:
    """Report `rows[0]` if it looks like a second header row: raise above numbers, else add a notice."""
    if len(rows) < 2 or not _could_be_header(rows[0], rows[1:]):
        return
    missing_values = {
        "?",
        "na",
        "n/a",
        "nan",
        "null",
        "none",
        "-",
        ".",
        *map(fold_text, request.data.missing),
    }
    numeric_count = categorical_count = 0
    for index, cell in enumerate(rows[0]):
        values = [value for value in _iter_column(rows[1:], index) if fold_text(value) not in missing_values]
        if values and cell.strip() and fold_text(cell) not in missing_values:
            is_numeric = all(map(is_number, values))
            numeric_count += is_numeric
            categorical_count += not is_numeric and 2 * len(set(values)) <= len(values)
    cells = _get_filled_cells(rows[0])
    message = (
        f"{request.source}, line {line_numbers[0]} looks like a second header row: "
        f"{', '.join(map(quote_text, cells[:4]))}. Set data.header_rows: 2 if it is one, or 1 if it is data."
    )
    has_repeated_label = len(set(cells)) < len(cells)
    has_only_units = numeric_count == len(cells) < len(rows[0]) and not request.keep_all_rows
    if numeric_count > 1 or has_only_units or (numeric_count and (categorical_count or len(rows) > 10)):
        raise ETreeError(message)
    if numeric_count + categorical_count > 1 or (has_repeated_label and len(rows) > 2):
        request.notices.append(message)


def _parse_orange_header(sample: Sequence[Row], request: ReadRequest) -> Layout | None:
    """Return the layout of Orange's header: rows of names, types and roles, or names such as `cD#name`."""
    names = list(sample[0])
    prefixed_names = [_ORANGE_PREFIXED_NAME.fullmatch(name) for name in names]
    is_orange_file = ".tab" in request.source.lower()[-8:]
    if any(match and len(match[1]) > (not is_orange_file) for match in prefixed_names):
        prefixes = [match[1] if match else "" for match in prefixed_names]
        return Layout(
            [
                match[2] if match and match[1] else name
                for match, name in zip(prefixed_names, names, strict=True)
            ],
            1,
            declared_types=[prefix.strip("cmiw").lower() for prefix in prefixes],
            roles=[prefix.strip("CDST") for prefix in prefixes],
        )
    if len(sample) < 3 or request.data.header_rows not in (None, 3):
        return None
    types, flags = (([*map(str.strip, row)] + [""] * len(names))[: len(names)] for row in sample[1:3])
    matches = [*map(_ORANGE_TYPE.fullmatch, types), *map(_ORANGE_FLAG.fullmatch, " ".join(flags).split())]
    if not all(matches) or not any(types) or not (is_orange_file or any(m and m["word"] for m in matches)):
        return None
    roles = ["".join(flag[0] for flag in cell.split() if "=" not in flag) for cell in flags]
    return Layout(names, 3, declared_types=types, roles=roles)
