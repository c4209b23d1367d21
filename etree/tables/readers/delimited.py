"""Reader for delimited text.

The file is read in blocks. polars splits the regular ones. It pads short rows and accepts one form of quoting
only, so the slower `csv` module splits the others and reports the line of an error.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

import polars as pl

from etree.errors import ETreeError
from etree.tables.fork_safety import check_polars_usable
from etree.tables.grid_rows import LINE_COLUMN, get_grid_schema, iter_grid_batches
from etree.tables.header_detection import SAMPLE_ROWS, find_layout, is_sentence
from etree.tables.normalization import fold_text, quote_text
from etree.tables.numbers import detect_decimal_marks
from etree.tables.request import Batch, ReadRequest, reading
from etree.tables.text_files import open_text

BLOCK_SIZE = 8 << 20  # characters
_SAMPLE_SIZE = 2 << 20  # characters
_CHUNK_CELLS = 2_000_000  # The number of Python strings that exist at a time.
_SEPARATORS = "\t;|, "  # In order of increasing frequency in prose.
_SINGLE_COLUMN_SEPARATOR = "\x1f"
_MARKUP = re.compile(
    r'\s*(?:(?P<JSON>\[?\s*\{\s*"[^"]*"\s*:)|(?P<XML><\?xml)|(?P<HTML><(?:!doctype|html|table)\b))', re.I
)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def read(path: str, request: ReadRequest) -> Iterator[Batch]:
    """Yield batches of the requested columns as text."""
    check_polars_usable()
    csv.field_size_limit(max(csv.field_size_limit(), BLOCK_SIZE))
    with reading(request.source, "delimited text"), open_text(path, request) as stream:
        lines = stream.readlines(_SAMPLE_SIZE)
        lines += islice(stream, max(10 - len(lines), 0))
        sample_lines = lines[:SAMPLE_ROWS]
        if not request.data.separator and (markup := _MARKUP.match("".join(sample_lines[:5]))):
            raise ETreeError(f"{request.source} holds {markup.lastgroup}. Save the table as CSV or Parquet.")
        separator = _get_separator(sample_lines, request)
        reader = csv.reader(sample_lines, delimiter=separator, skipinitialspace=True)
        line_numbers, sample = [1], []  # The first line of each row, and the line after the last row.
        for row in reader:
            sample.append(row)
            line_numbers.append(reader.line_num + 1)
        has_row_names = request.data.header is not False and _add_row_name_header(
            sample, [lines[number - 1] for number in line_numbers[:-1]], separator
        )
        layout = find_layout(sample, line_numbers, request, has_row_names=has_row_names)
        data_rows, width = sample[layout.first_data_index :], len(layout.header)
        _add_decimal_hints(data_rows, separator, request)
        skipped_line_count = line_numbers[layout.first_data_index] - 1
        min_width = _get_used_width(layout.header) or max(map(_get_used_width, data_rows), default=0)
        splitter = _BlockSplitter(request, separator, width, min(min_width, width), skipped_line_count)
        frames = splitter.iter_frames("".join(lines[skipped_line_count:]), stream)
        yield from iter_grid_batches(frames, layout, request, "line")


def _get_separator(lines: list[str], request: ReadRequest) -> str:
    """Return `data.separator`, or the separator that splits `lines` most regularly."""
    if setting := request.data.separator:
        separator = _SEPARATOR_NAMES.get(setting, setting)
        if len(separator) != 1 or separator in '"\r\n':
            raise ETreeError(f"data.separator is one character, 'tab' or 'space', not {quote_text(setting)}.")
        return separator
    expected_names = request.get_expected_names()

    def score_separator(separator: str) -> tuple[bool, bool, float]:
        rows = [row for row in csv.reader(lines, delimiter=separator, skipinitialspace=True) if any(row)]
        widths = Counter(map(_get_used_width if separator == " " else len, rows))
        width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        regularity = count / len(rows) if width > 1 else 0
        has_expected_name = any(
            len(row) > 1 and expected_names.intersection(map(fold_text, row)) for row in rows[:20]
        )
        if separator == " ":  # Spaces also occur inside names, titles and values.
            is_regular = regularity > 0.9 or (count == len(rows) - 1 and '" "' in lines[0])
            return has_expected_name and is_regular, False, regularity * is_regular
        return has_expected_name, regularity > 0.5, regularity

    if len(expected_names) == 1 and any(fold_text(line).strip('"') in expected_names for line in lines[:1]):
        return _SINGLE_COLUMN_SEPARATOR
    candidates = (separator for separator in _SEPARATORS if any(separator in line for line in lines))
    best = max(candidates, key=score_separator, default=",")
    return best if any(score_separator(best)) else ","


def _add_row_name_header(sample: list[list[str]], lines: list[str], separator: str) -> bool:
    """Insert the header cell that R's `write.table` omits above the row names, and return whether it did."""
    indices = [index for index, row in enumerate(sample) if row and not lines[index].startswith("#")]
    if len(indices) < 2:
        return False
    header, *rows = (sample[index] for index in indices)
    has_row_names = (
        {len(row) for row in rows} == {len(header) + 1}
        and len({row[0] for row in rows}) == len(rows)
        and any(row[-1].strip() for row in rows)
        and (len(header) > 1 or (lines[indices[0]].startswith('"') and " " not in header[0]))
        # Without tabs or quotes, the extra cell may be half of a name or of a number.
        and (separator == "\t" or all(lines[index].startswith('"') for index in indices))
    )
    if has_row_names:
        header.insert(0, "")
    return has_row_names


def _add_decimal_hints(sample: list[list[str]], separator: str, request: ReadRequest) -> None:
    cells = (cell.strip() for row in sample for cell in row if "." in cell or "," in cell)
    marks = detect_decimal_marks(islice(cells, 5_000))
    if separator == ";":  # The usual separator in locales with a decimal comma.
        request.decimal_hints |= marks | {"?"}
    elif marks:  # Here "1,2" may be a list, which must not turn another column's 1.234 into thousands.
        request.decimal_hints.add("." if "." in marks else "?")


def _get_used_width(row: list[str]) -> int:
    """Return the number of cells up to the last filled one."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1].strip()), 0)


class _BlockSplitter:
    """Splits the text below the header into frames with the grid schema."""

    def __init__(
        self, request: ReadRequest, separator: str, width: int, min_width: int, line_count: int
    ) -> None:
        self.source, self.separator, self.width = request.source, separator, width
        self.chunk_size = min(_CHUNK_CELLS // width, request.data.first_rows or _CHUNK_CELLS)
        self.min_width = min_width  # Later columns have no name, so a row may omit them.
        self.line_count = line_count  # Lines consumed so far.
        self.schema = get_grid_schema(width)
        self.notices = request.notices
        self.notices = request.notices
        self.blank_lines: list[int] = []  # Since the last row.
        self.footnote_line: int | None = None  # A short row, which is an error if a data row follows.

    def iter_frames(self, prefix: str, stream: IO[str]) -> Iterator[pl.DataFrame]:
        """Yield the rows of `prefix` and of the rest of `stream`."""
        while block := prefix + stream.read(BLOCK_SIZE) + stream.readline():
            prefix = ""
            if (frame := self._split_regular_block(block)) is not None:
                self.line_count += block.count("\n")
                self.blank_lines = []
                yield frame
                continue
            rows = self._iter_checked_rows(block, stream)
            while chunk := list(islice(rows, self.chunk_size)):
                yield pl.DataFrame(dict(zip(self.schema, zip(*chunk, strict=True), strict=True)), self.schema)

    def _split_regular_block(self, block: str) -> pl.DataFrame | None:
        """Split `block` with polars, or return None unless all rows are complete and regularly quoted."""
        separator, body = self.separator, block.rstrip("\r\n") + "\n"
        if self.footnote_line or self.width == 1 or not separator.isascii():
            return None
        if "\r" in body and body.count("\r") != body.count("\r\n"):
            return None
        if separator == " " and re.search("^ |  ", body, re.MULTILINE):
            return None
        unquoted = body
        if '"' in body:
            escaped, text = f"\\x{ord(separator):02x}", pl.Series([body])
            if not text.str.contains(
                f'^(?:(?:[^{escaped}"\\r\\n]*|(?:"[^"]*")+)(?:{escaped}|\\r?\\n))*$'
            ).item():
                return None
            unquoted = text.str.replace_all('"[^"]*"', "").item()
        row_count = unquoted.count("\n")
        if unquoted.count(separator) != row_count * (self.width - 1):
            return None
        try:
            frame = pl.read_csv(body.encode(), has_header=False, separator=separator, infer_schema=False)
        except pl.exceptions.PolarsError:  # One row is too long and another too short.
            return None
        if frame.shape != (row_count, self.width):
            return None
        frame.columns = self.schema.names()[:-1]
        line_numbers = pl.int_range(pl.len()) + self.line_count + 1
        if unquoted is not body and body.count("\n") > row_count:  # Quoted cells contain line breaks.
            line_breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            line_numbers += line_breaks.cum_sum() - line_breaks
        return frame.with_columns(line_numbers.cast(pl.Int64).alias(LINE_COLUMN))

    def _iter_checked_rows(self, block: str, stream: Iterable[str]) -> Iterator[list[Any]]:
        """Yield each row of `block` with its line number. A quoted cell may continue in `stream`."""
        lines = io.StringIO(block.removesuffix("\x1a"), newline="").readlines()
        reader = csv.reader(
            chain(lines, stream), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        first_line_count = self.line_count
        try:
            for row in reader:
                line_number = self.line_count + 1
                if len(row) == self.width and not self.footnote_line:
                    if self.width == 1:  # A blank line above a row is a missing value.
                        yield from (["", number] for number in self.blank_lines)
                    self.blank_lines = []
                    yield [*row, line_number]
                elif not _get_used_width(row):
                    self.blank_lines.append(line_number)
                elif len(row) == 1 < self.min_width and self.blank_lines and is_sentence(row[0]):
                    self.footnote_line = self.footnote_line or line_number
                    self.notices.append(f"The row {quote_text(row[0].strip())} below the table is skipped.")
                else:
                    self.blank_lines = []
                    yield [*self._resize_row(row, line_number), line_number]
                self.line_count = first_line_count + reader.line_num
                if reader.line_num >= len(lines):
                    return
        except csv.Error:
            raise ETreeError(
                f"{self.source}, line {self.line_count + 1}: a quoted cell does not end where its quote "
                'closes, or never closes. Inside quotes, write a quote as "".'
            ) from None

    def _resize_row(self, row: list[str], line_number: int) -> list[str]:
        """Return `row` with `width` cells. Raise unless it differs from that in empty cells only."""
        if self.footnote_line or len(row) < self.min_width or _get_used_width(row) > self.width:
            cells = "1 cell" if self.footnote_line or len(row) == 1 else f"{len(row)} cells"
            raise ETreeError(
                f"{self.source}, line {self.footnote_line or line_number}: the row has {cells}, and the "
                f"table has {self.width} columns. Correct the row, quote a cell that holds "
                f"{quote_text(self.separator)}, or set data.separator."
            )
        return row[: self.width] + [""] * (self.width - len(row))
