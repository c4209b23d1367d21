"""Numbers, aligned tables and CSV, generated line by line."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, islice
from typing import Any

lazy from rich.cells import cell_len

from etree.trees.text import format_amount
from etree.utils.text import escape_control_characters, escape_formula
from etree.views.records import format_integer, format_json

WIDTH_SAMPLE_ROWS = 1024  # the widths come from these, so that a long table streams
EXACT_DIGITS = 18
LINE_WIDTH = 100
TERMINAL_WIDTH = 120
MIN_WRAPPED_WIDTH = 30  # a narrower column is harder to read than a long line
_CELL_SUM = re.compile(r"base|[abcd]( *\+ *[abcd])*")
_LINE_BREAK = re.compile(r"(?<=, )|(?<= )(?=and |→ )|(?<=  )(?=\()")  # never inside a comparison
MAX_SPLIT_LENGTH = 48
_PRINTABLE_ASCII = bytes(range(32, 127))
MAX_LISTED_NAMES = 8
LISTING_WIDTH = 56


def format_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[int] = ()
) -> Iterator[str]:
    """Yield aligned rows. Columns are right-aligned, except those whose index is in `left`.

    A left-aligned last column is wrapped at TERMINAL_WIDTH.
    """
    lines = map(_escape_cells, chain([header], rows))
    sample = list(islice(lines, WIDTH_SAMPLE_ROWS))
    widths = [_measure_column(column) for column in zip(*sample, strict=True)]
    template = "  ".join(f"%{'-' * (index in left)}{width}s" for index, width in enumerate(widths))
    last_offset = sum(widths[:-1]) + 2 * (len(widths) - 1)
    for row in chain(sample, lines):
        if len(row) - 1 in left:
            row[-1] = wrap_line(row[-1], last_offset, " " * last_offset)
        if "".join(row).isascii():
            yield (template % tuple(row)).rstrip() + "\n"
            continue
        paddings = [" " * (width - _measure_width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = (
            cell + paddings[column_index] if column_index in left else paddings[column_index] + cell
            for column_index, cell in enumerate(row)
        )
        yield "  ".join(cells).rstrip() + "\n"


def _escape_cells(row: Sequence[str]) -> list[str]:
    return list(row if "".join(row).isprintable() else map(escape_control_characters, row))


def _measure_column(cells: Sequence[str]) -> int:
    return max(map(len if "".join(cells).isascii() else _measure_width, cells))


def wrap_line(text: str, offset: int, indent: str) -> str:
    """Wrap `text`, which starts in column `offset`, at TERMINAL_WIDTH. Further lines start with `indent`."""
    if offset + len(text) <= TERMINAL_WIDTH or len(indent) > TERMINAL_WIDTH - MIN_WRAPPED_WIDTH:
        return text
    first, *segments = _LINE_BREAK.split(text)
    lines = [" " * offset + first]
    for segment in segments:
        if len(lines[-1]) + len(segment.rstrip()) > TERMINAL_WIDTH:
            lines.append(indent)
        lines[-1] += segment
    return "\n".join(map(str.rstrip, lines))[offset:]


def format_confusion_matrix(labels: Sequence[str], confusion: Sequence[Sequence[float]]) -> Iterator[str]:
    """Yield the table of `confusion`, true × predicted class. `labels` covers the longer of its axes."""
    rows = ([label, *map(format_amount, row)] for label, row in zip(labels, confusion, strict=False))
    return format_table(["true \\ predicted", *labels[: len(confusion[0])]], rows, left={0})


def _measure_width(text: str) -> int:
    if text.isascii():
        return len(text)

    return cell_len(text)


def format_number(value: float) -> str:
    if math.isnan(value):
        return "undefined"
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3g}"


def format_measure(name: str, value: float) -> str:
    """Return a value of the measure `name`: as a row count for `base` and for sums of cells."""
    return format_amount(value) if _CELL_SUM.fullmatch(name) else format_number(value)


def format_count(count: int | None, exact: bool = True) -> str:
    """Return `count` as text. A long count is rounded down to three digits, so a lower bound holds."""
    if count is None:
        return "not counted"
    bound = "" if exact else "≥ "
    if count < 10**EXACT_DIGITS:
        return f"{bound}{count:,}"
    dropped = int(math.log10(count)) - 3
    digits = str(count // 10**dropped)
    return f"{bound}{digits[0]}.{digits[1:3]} × 10^{dropped + len(digits) - 1}"


def format_estimated_count(count: int) -> str:
    """Return `count` rounded to three significant digits."""
    return format_count(round(count, min(0, 2 - int(math.log10(count or 1)))))


def format_csv(blocks: Iterable[Mapping[str, Sequence[Any]]]) -> Iterator[str]:
    """Yield the CSV text of each block of columns, the first with the header. Formulas are escaped."""
    for index, columns in enumerate(blocks):
        header = [] if index else [_format_csv_column(list(columns))]
        rows = zip(*map(_format_csv_column, columns.values()), strict=True)
        yield "".join([",".join(row) + "\n" for row in chain(header, rows)])


def _format_csv_column(values: Sequence[Any]) -> list[str]:
    """Return the CSV cells of `values`. This is several times as fast as `csv.writer` on long text."""
    types = set(map(type, values))
    if types <= {int, float} and all(-1e18 < value < 1e18 for value in values):
        return list(map(str, values))
    texts = values if types == {str} else list(map(_format_csv_value, values))
    if "".join(texts).encode(errors="surrogatepass").translate(None, _PRINTABLE_ASCII):
        texts = [text if text.isprintable() else escape_control_characters(text) for text in texts]
    texts = [text if text[:1].isalnum() else escape_formula(text) for text in texts]
    return ['"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text for text in texts]


def _format_csv_value(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, str | float):
        return str(value)
    return str(format_integer(value)) if type(value) is int else format_json(value)


def collect_keys(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def format_paragraph(text: str) -> str:
    return "\n" + wrap_text(text, "", "")


def wrap_text(text: str, first_prefix: str, indent: str) -> str:
    """Wrap `text` only after punctuation, so that no name or setting is broken."""
    lines = [first_prefix]
    for segment in (
        escape_control_characters(text)
        .replace(", ", ", \n")
        .replace(". ", ". \n")
        .replace("; ", "; \n")
        .split("\n")
    ):
        if len(lines[-1]) > len(first_prefix) and len(lines[-1]) + len(segment.rstrip()) > LINE_WIDTH:
            lines.append(indent)
        lines[-1] += segment
    return "".join(line.rstrip() + "\n" for line in lines)


def join_names(names: list[str], max_count: int = MAX_LISTED_NAMES) -> str:
    remainder = f" and {len(names) - max_count:,} more" if len(names) > max_count + 1 else ""
    return ", ".join(names[:max_count] if remainder else names) + remainder


def join_names_to_width(names: list[str], width: int = LISTING_WIDTH) -> str:
    """Return as many of `names` as fit in `width` characters, and the count of the rest."""
    ends = accumulate(len(name) + 2 for name in names)
    count = max(sum(end <= width for end in ends), 1)
    if len(names) == count + 1 and len(names[-1]) > len("and 1 more"):
        return f"{', '.join(names[:count])} and 1 more"
    return join_names(names, count)


def shorten_split(text: str) -> str:
    """Return `text` without its middle if it exceeds MAX_SPLIT_LENGTH, as with a long set of categories."""
    if len(text) <= MAX_SPLIT_LENGTH:
        return text
    tail_length = MAX_SPLIT_LENGTH // 3
    head, tail = text[: MAX_SPLIT_LENGTH - tail_length - 1], text[-tail_length:]
    # Part of a category could be read as another category, so cut at a separator where there is one.
    if (separator_index := head.rfind(", ")) >= 0:
        head = head[: separator_index + 2]
    return f"{head}…{tail[max(tail.find(', '), 0) :]}"
