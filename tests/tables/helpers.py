import csv
import io
from datetime import date

from etree.tables.loading import read_table
from etree.tables.new_rows import read_batches
from etree.task.model import Data

HEADER = ["code", "město", "amount", "rate", "opened", "active", "status"]
ROWS = [
    ["007", "Plzeň", 1200, 1.5, date(2024, 1, 31), True, "good"],
    ["07", "Ústí nad Labem", 35, -0.25, date(2023, 12, 1), False, "bad"],
    ["7", "Brno, střed", 2500000, None, date(2024, 2, 3), True, "good"],
    ["12", "Třebíč", 40, 12.125, None, False, "bad"],
]
COLUMN_TYPES = ["text", "text", "number", "number", "date", "boolean", "text"]
EXPECTED_CONTENTS = {
    name: (kind, [row[index] for row in ROWS])
    for index, (name, kind) in enumerate(zip(HEADER, COLUMN_TYPES, strict=True))
}


def get_labels(column):
    return [column.get_label(code) for code in column.codes]


def get_contents(table):
    return {column.name: (column.kind, get_labels(column)) for column in table.columns}


def assert_identical(table, other):
    assert [column.name for column in table.columns] == [column.name for column in other.columns]
    for actual, expected in zip(table.columns, other.columns, strict=True):
        assert (actual.kind, actual.values.dtype, actual.codes.dtype) == (
            expected.kind,
            expected.values.dtype,
            expected.codes.dtype,
        )
        assert actual.values.tolist() == expected.values.tolist()
        assert (actual.codes == expected.codes).all()


def format_csv(rows=(HEADER, *ROWS), format_cell=lambda cell: cell, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(map(format_cell, row) for row in rows)
    return text.getvalue()


def read_path(path, target=None, requested_columns=None, **settings):
    return read_table(Data(path=str(path), **settings), target=target, requested_columns=requested_columns)


def parse_frame(frame, schema):
    """Return the `schema` columns of a frame that fits in one batch."""
    ((_, table),) = read_batches(None, schema=schema, frame=frame)
    return table
