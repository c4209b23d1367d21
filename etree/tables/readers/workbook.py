"""Reader for Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import polars as pl

from etree.errors import ETreeError
from etree.tables.fork_safety import check_polars_usable
from etree.tables.grid_rows import get_grid_schema, iter_grid_batches
from etree.tables.header_detection import SAMPLE_ROWS, find_layout
from etree.tables.normalization import quote_text
from etree.tables.numbers import detect_decimal_marks
from etree.tables.request import Batch, ReadRequest, import_extra, reading
from etree.tables.values import format_cell

_FORMULA_CELL = re.compile(
    r'<c r="(?P<column>[A-Z]+)(?P<row>\d+)"(?P<attributes>[^>]*)>\s*<f\b(?:[^>]*/>|[^>]*>[^<]*</f>)\s*'
    r"(?:<v>(?P<value>[^<]*)</v>)?"
)


def read(path: str, request: ReadRequest) -> Iterator[Batch]:
    """Yield the requested columns of one sheet as text, or as durations where all cells are durations."""
    check_polars_usable()
    calamine = import_extra("python_calamine", "excel", "Reading a workbook")
    with reading(request.source, "a workbook"), Path(path).open("rb") as file:
        sheet = _choose_sheet(calamine, calamine.CalamineWorkbook.from_filelike(file), request)
        cells = sheet.to_python()
        top, left = sheet.start or (0, 0)
        merged_ranges: Any = ()
        with suppress(calamine.MergedCellsNotSupported):
            merged_ranges = sheet.merged_cell_ranges or ()
        uncached_formulas = _find_uncached_formulas(path, sheet.name)
    mark = _get_decimal_mark(cells, request)
    rows = [
        [format_cell(cell).replace(".", mark) if type(cell) is float else format_cell(cell) for cell in row]
        for row in cells
    ]
    row_numbers = range(top + 1, top + 1 + len(rows))
    layout = find_layout(rows[:SAMPLE_ROWS], row_numbers, request)
    start, width = layout.first_data_index, len(layout.header)
    for (first, column), (last, _) in merged_ranges:  # A value that spans rows belongs to each of them.
        if start <= first - top < len(rows) and 0 <= column - left < width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    numbered_rows = [[*row, number] for row, number in zip(rows[start:], row_numbers[start:], strict=True)]
    frame = pl.DataFrame(numbered_rows, get_grid_schema(width), orient="row")
    for batch in iter_grid_batches([frame], layout, request, "row"):
        data_row_numbers = set(map(int, batch.row_numbers))
        for index, name in enumerate(request.column_names):
            if name not in batch:
                continue
            for number, address in uncached_formulas.get(left + index, ()):
                if number in data_row_numbers or not data_row_numbers:
                    raise ETreeError(
                        f"Column {quote_text(name)} of {request.source} has formulas without cached "
                        f"values, such as {address}. To compute them, save it in Excel or LibreOffice."
                    )
            if any(type(row[index]) is timedelta for row in cells[start : start + SAMPLE_ROWS]):
                values = [cells[number - top - 1][index] for number in batch.row_numbers]
                if all(type(value) is timedelta or value == "" for value in values):
                    batch[name] = pl.Series([None if v == "" else v for v in values], dtype=pl.Duration)
        yield batch


def _choose_sheet(calamine: Any, workbook: Any, request: ReadRequest) -> Any:
    """Return the sheet that `data.sheet` names, or the only visible one with the target column."""

    @cache
    def load_sheet(name: str) -> Any:
        try:
            return workbook.get_sheet_by_name(name, load_merged_cells=True)
        except calamine.MergedCellsNotSupported:  # OpenDocument files
            return workbook.get_sheet_by_name(name, load_merged_cells=False)

    def get_top_cells(name: str) -> list[str]:
        return [
            format_cell(cell) for row in load_sheet(name).to_python(nrows=20) for cell in row if len(row) > 1
        ]

    names = workbook.sheet_names
    if request.data.sheet is None:
        names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == calamine.SheetVisibleEnum.Visible
            and metadata.typ == calamine.SheetTypeEnum.WorkSheet
            and load_sheet(metadata.name).height
        ]
    name = request.choose_table("sheet", names, get_top_cells)
    if len(names) > 1 and request.data.sheet is None:
        request.notices.append(f"The sheet {quote_text(name)} is read. data.sheet names another.")
    return load_sheet(name)


def _find_uncached_formulas(path: str, sheet_name: str) -> dict[int, list[tuple[int, str]]]:
    """Map each column index of an XLSX sheet to the row numbers and addresses of its uncomputed formulas.

    calamine does not expose formulas. openpyxl stores no result for them, and XlsxWriter stores 0 and asks
    for a calculation on load.
    """
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        sheet = next(item for item in workbook.iterfind(".//{*}sheet") if item.get("name") == sheet_name)
        sheet_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(item.attrib["Target"] for item in relationships if item.get("Id") == sheet_id)
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}").decode()
    formulas = list(_FORMULA_CELL.finditer(xml)) if "<f" in xml else []
    has_placeholders = all(cell["value"] == "0" for cell in formulas) and any(
        item.get("fullCalcOnLoad") in ("1", "true") for item in workbook.iterfind("{*}calcPr")
    )
    uncached: dict[int, list[tuple[int, str]]] = {}
    for cell in formulas:
        if has_placeholders or not (cell["value"] or 't="str"' in cell["attributes"]):
            index = (
                sum((ord(letter) - 64) * 26**power for power, letter in enumerate(cell["column"][::-1])) - 1
            )
            uncached.setdefault(index, []).append((int(cell["row"]), cell["column"] + cell["row"]))
    return uncached


def _get_decimal_mark(cells: list[list[Any]], request: ReadRequest) -> str:
    """Return the decimal mark of the numbers stored as text, in which numeric cells are then written too."""
    marks = detect_decimal_marks(
        cell.strip() for row in cells[:SAMPLE_ROWS] for cell in row if isinstance(cell, str)
    )
    request.decimal_hints |= marks if len(marks) == 1 else set()
    return request.data.decimal or ("," if marks == {","} else ".")
