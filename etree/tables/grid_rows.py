"""Turns the rows below a grid's header into batches, without empty rows, repeated headers and footers."""

import math
import re
from collections.abc import Iterable, Iterator

import polars as pl

from etree.tables.dates import is_date
from etree.tables.header_detection import SAMPLE_ROWS, Layout, is_note, is_sentence
from etree.tables.normalization import NameIndex, normalize_text, quote_text
from etree.tables.numbers import is_number, parse_number
from etree.tables.request import Batch, ReadRequest

LINE_COLUMN = "line"
_MAX_FOOTER_ROWS = 10
_TOTAL_LABEL = re.compile(
    r"((grand )?totals?|sum|summe|gesamt|celkem|součet|suma|totaal|totale|итого|合计):?", re.IGNORECASE
)
_ORANGE_TEXT_TYPES = ("d", "discrete", "categorical", "s", "string", "text")


def get_grid_schema(width: int) -> pl.Schema:
    """Return the schema of a grid frame: `width` text columns, then each row's line number."""
    return pl.Schema({str(index): pl.String() for index in range(width)} | {LINE_COLUMN: pl.Int64()})


def iter_grid_batches(
    frames: Iterable[pl.DataFrame], layout: Layout, request: ReadRequest, row_label: str
) -> Iterator[Batch]:
    """Yield the requested columns of the data rows in `frames`, which have the grid schema."""
    header = layout.header
    named_count = len(request.data.columns or header)  # Any further column must be empty.
    omits_row_names = layout.has_row_names and named_count == len(header) - 1
    named_count += omits_row_names
    indices = request.select(
        header if any(map(str.strip, header[named_count:])) else header[:named_count],
        skipped_count=omits_row_names,
    )
    if any(header) and not header[0].strip():
        request.row_label_column = request.column_names[0]
    if layout.roles:
        indices = _apply_orange_declarations(layout, indices, request)

    def to_batch(frame: pl.DataFrame) -> Batch:
        columns = {name: frame.to_series(index) for name, index in indices.items()}
        if layout.missing_values:
            columns = {name: cells.replace(layout.missing_values, None) for name, cells in columns.items()}
        return Batch(columns, frame[LINE_COLUMN].to_numpy(), f"{request.source}, {row_label}")

    pending = pl.DataFrame(schema=get_grid_schema(len(header)))  # It may end with the footer.
    row_count = 0
    for frame in frames:
        frame = _drop_repeated_headers(frame, header, request)
        if not request.keep_all_rows:
            frame = _drop_matching_rows(frame, [""] * len(header))
        for index in reversed(range(named_count, len(header))):
            if (frame.to_series(index).str.strip_chars() != "").any():
                raise request.create_column_count_error(index + 1)
        if pending.height > _MAX_FOOTER_ROWS and frame.height > _MAX_FOOTER_ROWS:
            yield to_batch(pending)
            pending = frame
        else:
            pending = pl.concat([pending, frame]) if pending.height else frame
        row_count += frame.height
        if request.data.first_rows and row_count >= request.data.first_rows:  # Later rows may be damaged.
            break
    yield to_batch(_drop_footer(pending, request))


def _apply_orange_declarations(
    layout: Layout, indices: dict[str, int], request: ReadRequest
) -> dict[str, int]:
    """Record the declared types and roles in `request`, and return `indices` with the weight column."""
    for index, name in enumerate(request.column_names):
        declared_type, role = layout.declared_types[index], layout.roles[index]
        if declared_type in _ORANGE_TEXT_TYPES or " " in declared_type:
            request.declare_nominal(name, declared_type.split())
        if set(role) & set("miw"):
            request.auxiliary_columns.add(name)
        if "w" in role:
            request.weight_column, indices = name, indices | {name: index}
    return indices


def _drop_repeated_headers(frame: pl.DataFrame, header: list[str], request: ReadRequest) -> pl.DataFrame:
    """Drop the copies of `header` that concatenated files and printed pages have."""
    names = [name.strip() for name in header]
    if sum(name != "" and not is_number(name) for name in names) < 2:
        return frame
    remaining = _drop_matching_rows(frame, names)
    if remaining.height < frame.height:
        request.notices.append("Rows that repeat the header are skipped.")
    return remaining


def _drop_matching_rows(frame: pl.DataFrame, texts: list[str]) -> pl.DataFrame:
    """Drop the rows whose stripped cells equal `texts`."""
    row_indices = pl.int_range(frame.height, dtype=pl.UInt32, eager=True)
    for index, text in enumerate(texts):
        cells = frame.to_series(index).gather(row_indices).fill_null("").str.strip_chars(" \t\xa0\ufeff")
        if (row_indices := row_indices.filter(cells == text)).is_empty():
            return frame
    return frame.filter(~pl.int_range(pl.len()).is_in(row_indices.implode()))


def _drop_footer(frame: pl.DataFrame, request: ReadRequest) -> pl.DataFrame:
    """Drop the totals and notes at the end of `frame`."""
    for _ in range(min(_MAX_FOOTER_ROWS, frame.height - 1)):
        row = [normalize_text(cell or "") for cell in frame.row(-1)[:-1]]
        if not any(row) or not _is_footer(row, frame[:-1], request):
            break
        request.notices.append(f"The row {quote_text(next(filter(None, row)))} below the table is skipped.")
        frame = frame[:-1]
    return frame


def _is_footer(row: list[str], rows_above: pl.DataFrame, request: ReadRequest) -> bool:
    """Return whether `row` is a total or a note. With `keep_all_rows`, only if it cannot be data."""
    label_index, label = next((index, cell) for index, cell in enumerate(row) if cell)
    numbers = {index: cell for index, cell in enumerate(row) if cell and index > label_index}
    is_total = bool(_TOTAL_LABEL.fullmatch(label)) and all(map(is_number, numbers.values()))
    labels_above = rows_above.to_series(label_index)
    if not (is_total or (len(row) > 1 and is_note(row))) or (labels_above == label).any():
        return False
    sample = [normalize_text(text) for text in labels_above.head(SAMPLE_ROWS).drop_nulls() if text.strip()]
    if 2 * sum(is_number(text) or is_date(text) for text in sample) > len(sample):
        return True  # The label cannot be a value of its column.
    if request.keep_all_rows:
        return False
    if not is_total:
        return 2 * sum(map(is_sentence, sample)) <= len(sample)
    target_index = NameIndex(request.column_names).find(request.target or "")
    has_seen_class = target_index in numbers and (rows_above[str(target_index)] == row[target_index]).any()
    return not has_seen_class or all(_is_sum(cell, rows_above.to_series(i)) for i, cell in numbers.items())


def _is_sum(text: str, cells: pl.Series) -> bool:
    """Return whether the number in `text` is the sum of the numbers in `cells`."""
    return any(
        math.isclose(
            total, sum(parse_number(normalize_text(cell or ""), mark) or 0 for cell in cells), rel_tol=1e-3
        )
        for mark in ".,"
        if (total := parse_number(text, mark)) is not None
    )
