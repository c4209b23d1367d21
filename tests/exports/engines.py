"""Programs that evaluate an export: four SQL engines and a PMML consumer."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import date, time, timedelta

import pytest

SQL_DIALECTS = ["sqlite", "duckdb", "postgresql", "mysql"]

# Each entry is the type in the dialects of SQL_DIALECTS.
COLUMN_TYPES = {
    "text": ("TEXT", "TEXT", "TEXT", "TEXT"),
    "integer": ("INTEGER", "BIGINT", "BIGINT", "BIGINT"),
    "double": ("REAL", "DOUBLE", "DOUBLE PRECISION", "DOUBLE"),
    "real": ("REAL", "REAL", "REAL", "FLOAT"),
    "decimal": ("NUMERIC", "DECIMAL(12, 3)", "NUMERIC(12, 3)", "DECIMAL(12, 3)"),
    "boolean": ("BOOLEAN", "BOOLEAN", "BOOLEAN", "BIT(1)"),
    "date": ("TEXT", "DATE", "DATE", "DATE"),
    "timestamp": ("TEXT", "TIMESTAMP", "TIMESTAMP", "DATETIME(6)"),
    "timestamptz": ("TEXT", "TIMESTAMPTZ", "TIMESTAMPTZ", "TEXT"),
    "time": ("TEXT", "TIME", "TIME", "TIME(6)"),
    "interval": ("TEXT", "INTERVAL", "INTERVAL", "TIME(6)"),
}
_INFERRED_TYPES = {
    bool: "boolean",
    int | float: "double",
    date: "timestamp",
    time: "time",
    timedelta: "interval",
}


def infer_column_type(cells):
    present = next((cell for cell in cells if cell is not None), "")
    return next((name for types, name in _INFERRED_TYPES.items() if isinstance(present, types)), "text")


def format_cell(cell):
    """Return dates, times and durations as text, and other values unchanged."""
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(int(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return str(cell) if isinstance(cell, date | time) else cell


class Database:
    """A connection with unusual session settings, on which an export must not depend."""

    def __init__(self, dialect):
        self.dialect = dialect
        if dialect == "sqlite":
            self._connection = sqlite3.connect(":memory:")
        elif dialect == "duckdb":
            self._connection = pytest.importorskip("duckdb").connect(config={"threads": 1})
            self._connection.execute("SET TimeZone = 'Asia/Tokyo'")
        else:
            url = os.environ.get("ETREE_TEST_POSTGRES" if dialect == "postgresql" else "ETREE_TEST_MARIADB")
            if not url:
                pytest.skip(f"needs a {dialect} server: run the tests through .ci/databases")
            sqlalchemy = pytest.importorskip("sqlalchemy")
            engine = sqlalchemy.create_engine(
                url, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
            )
            self._connection = engine.raw_connection()
        self._cursor = self._connection if dialect == "duckdb" else self._connection.cursor()
        if dialect == "postgresql":
            self._cursor.execute("SET DateStyle = German; SET TimeZone = 'Asia/Tokyo'")

    def close(self):
        self._connection.close()

    def select(self, select_list, columns, types=None):
        """Store `columns` in a temporary table, and return the rows of `select_list` in their order."""
        quote = "`" if self.dialect == "mysql" else '"'
        types = {name: infer_column_type(cells) for name, cells in columns.items()} | (types or {})
        dialect_index = SQL_DIALECTS.index(self.dialect)
        definitions = [
            f"{quote}{name.replace(quote, quote * 2)}{quote} {COLUMN_TYPES[types[name]][dialect_index]}"
            for name in columns
        ]
        rows = [
            [index, *map(format_cell, row)] for index, row in enumerate(zip(*columns.values(), strict=True))
        ]
        placeholder = "?" if self.dialect in ("sqlite", "duckdb") else "%s"
        row_placeholders = f"({', '.join([placeholder] * (len(columns) + 1))})"
        self._cursor.execute("DROP TABLE IF EXISTS export_rows")
        self._cursor.execute(
            f"CREATE TEMPORARY TABLE export_rows (row_index INTEGER, {', '.join(definitions)})"
        )
        self._cursor.execute(
            f"INSERT INTO export_rows VALUES {', '.join([row_placeholders] * len(rows))}",
            [*row for row in rows],
        )
        self._cursor.execute(f"SELECT {select_list} FROM export_rows ORDER BY row_index")
        return [tuple(row) for row in self._cursor.fetchall()]

    def predict(self, result, columns, types=None, **options):
        expression = result.export("sql", dialect=self.dialect, **options)
        return [label for (label,) in self.select(expression, columns, types)]


def select_in_sqlite(expression, columns):
    with closing(Database("sqlite")) as database:
        return [label for (label,) in database.select(expression, columns)]


class PmmlConsumer:
    """pypmml, with the interface of `Database`."""

    dialect = "pmml"

    def __init__(self):
        self._model_class = pytest.importorskip("pypmml").Model

    def close(self):
        self._model_class.close()

    def score(self, pmml, columns):
        """Return the output fields of each row."""
        rows = zip(*columns.values(), strict=True)
        records = [
            # JSON has no NaN, and pypmml reads its null as a value, so missing cells are omitted.
            {
                name: format_cell(cell)
                for name, cell in zip(columns, row, strict=True)
                if cell is not None and cell == cell
            }
            for row in rows
        ]
        return json.loads(self._model_class.fromString(pmml).predict(json.dumps(records)))

    def predict(self, result, columns, types=None, **options):
        outputs = self.score(result.export("pmml", **options), columns)
        return [output.get(f"predicted_{result.task.target}") for output in outputs]
