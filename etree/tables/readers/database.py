"""Reader for SQL databases, through SQLAlchemy. It never commits, and connects read-only where possible."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
lazy import sqlite3

lazy import sqlglot

from etree.errors import ETreeError
from etree.tables.fork_safety import check_polars_usable
from etree.tables.normalization import NameIndex
from etree.tables.passwords import expand_variables, remove_secrets
from etree.tables.request import ReadRequest, import_extra

_BATCH_ROWS = 50_000
_CONNECT_TIMEOUT_SECONDS = 10
_SQLGLOT_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
_SINGLE_QUERY = re.compile(r"[\s(]*(?:select|with|values|table)\b[^;]*[;\s]*", re.IGNORECASE)
_WRITE_KEYWORDS = re.compile(
    r"\b(?:into|delete\s+from|update\s+\S+\s+set|commit|(?:drop|alter|truncate)\s+table)\b", re.IGNORECASE
)
_MYSQL_EXECUTABLE_COMMENT = re.compile(r"/\*M?!")
_MYSQL_TIME, _MYSQL_BIT, _POSTGRESQL_BIT = 11, 16, 1560  # Type codes in a cursor's description.


def read(path: str, request: ReadRequest) -> Iterator[dict[str, Any]]:
    """Yield batches of the requested columns from an SQLite file."""
    return _read_database("sqlite://", request, path)


def read_url(url: str, request: ReadRequest) -> Iterator[dict[str, Any]]:
    """Yield batches of the requested columns from the database at `url`."""
    request.source = "The database"
    return _read_database(expand_variables(url), request)


def _read_database(url: str, request: ReadRequest, path: str | None = None) -> Iterator[dict[str, Any]]:
    sqlalchemy = import_extra("sqlalchemy", "sql", "Reading from a database")
    check_polars_usable()
    try:
        with _create_engine(sqlalchemy, url, path).connect() as connection:
            dialect = _SQLGLOT_DIALECTS.get(connection.dialect.name, connection.dialect.name)
            if dialect == "mysql":
                connection.exec_driver_sql("START TRANSACTION READ ONLY")
            result, enum_values = _execute_query(sqlalchemy, connection, dialect, request)
            with result:
                field_names, description = list(result.keys()), result.cursor.description
                indices = request.select(field_names)
                for name, index in indices.items():
                    if values := enum_values.get(field_names[index]):
                        request.declare_nominal(name, values, is_ordered=True)
                batch_size = request.batch_size or min(_BATCH_ROWS, request.data.first_rows or _BATCH_ROWS)
                rows = result.fetchmany(batch_size)
                while True:
                    yield {
                        name: _convert_values([row[index] for row in rows], dialect, description[index])
                        for name, index in indices.items()
                    }
                    if not (rows := result.fetchmany(batch_size)):
                        return
    except ETreeError:
        raise
    except ImportError as error:
        raise ETreeError(f"The driver for this database is not installed: {error}.") from None
    except Exception as error:  # Each driver has its own exception types, which may quote the URL.
        reason = remove_secrets(str(getattr(error, "orig", error)), url).strip().partition("\n")[0]
        raise ETreeError(f"Cannot read from {path or 'the database'}: {reason.rstrip('.')}.") from None


def _create_engine(sqlalchemy: Any, url_text: str, path: str | None) -> Any:
    try:
        url = sqlalchemy.make_url(re.sub("^postgres://", "postgresql://", url_text))
    except sqlalchemy.exc.ArgumentError, ValueError:
        raise ETreeError(
            "data.url is not a database URL such as postgresql://user:${ETREE_PASSWORD}@host/name "
            "or sqlite:///file.db."
        ) from None
    options: dict[str, Any] = {"poolclass": sqlalchemy.NullPool}
    if url.get_backend_name() == "sqlite":
        file = Path(path or url.database or "")
        if not file.is_file():
            raise ETreeError(f"There is no file {file}.")
        options["creator"] = lambda: sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)
    elif url.get_backend_name() == "postgresql":
        options["execution_options"] = {"postgresql_readonly": True}
        if url.get_driver_name().startswith("psycopg") and "connect_timeout" not in url.query:
            options["connect_args"] = {"connect_timeout": _CONNECT_TIMEOUT_SECONDS}
    return sqlalchemy.create_engine(url, **options)


def _execute_query(
    sqlalchemy: Any, connection: Any, dialect: str, request: ReadRequest
) -> tuple[Any, dict[str, Sequence[str]]]:
    """Run `data.sql` or select `data.table`. Return the streamed result, and the values of ENUM columns."""
    if sql := request.data.sql:
        _validate_query(sql, dialect)
        options = {"stream_results": True, "no_parameters": True}
        return connection.exec_driver_sql(sql.rstrip("; \n"), execution_options=options), {}
    inspector = sqlalchemy.inspect(connection)
    schema, name = _choose_table(inspector, request)
    columns = inspector.get_columns(name, schema) if dialect in ("postgres", "mysql") else []
    table = sqlalchemy.table(sqlalchemy.quoted_name(name, True), schema=schema)
    query = sqlalchemy.select(sqlalchemy.text("*")).select_from(table)
    enum_values = {column["name"]: getattr(column["type"], "enums", ()) for column in columns}
    return connection.execute(query, execution_options={"stream_results": True}), enum_values


def _validate_query(sql: str, dialect: str) -> None:
    """Raise unless `sql` is a single statement that only reads."""
    try:
        tokens = sqlglot.tokenize(sql, dialect if sqlglot.Dialect.get(dialect) else None)
    except sqlglot.TokenError:
        raise ETreeError("data.sql has a quote or a comment that is not closed.") from None
    literal_types = ("STRING", "IDENTIFIER")
    code = " ".join("_" if token.token_type.name.endswith(literal_types) else token.text for token in tokens)
    has_hidden_code = dialect == "mysql" and _MYSQL_EXECUTABLE_COMMENT.search(sql)
    if has_hidden_code or not _SINGLE_QUERY.fullmatch(code) or _WRITE_KEYWORDS.search(code):
        raise ETreeError("data.sql must be one query that only reads, such as SELECT * FROM loans.")


def _choose_table(inspector: Any, request: ReadRequest) -> tuple[str | None, str]:
    """Return the schema and name of the table or view to read. `data.table` may be `schema.name`."""

    def list_tables(schema: str | None) -> list[str]:
        names = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        with suppress(NotImplementedError):
            names += inspector.get_materialized_view_names(schema)
        return names

    names, setting = list_tables(None), request.data.table or ""
    if "." in setting and NameIndex(names).find(setting) is None:
        schemas = inspector.get_schema_names()
        schema_name, name = (part.strip('"`[]') for part in setting.split(".", 1))
        schema = schemas[NameIndex(schemas).get_index(schema_name, "schema")]
        names = list_tables(schema)
        return schema, names[NameIndex(names).get_index(name, "table")]
    return None, request.choose_table(
        "table", names, lambda name: (c["name"] for c in inspector.get_columns(name))
    )


def _convert_values(values: list[Any], dialect: str, description: Sequence[Any]) -> list[Any]:
    """Convert the driver's form of BIT(1) to bool, of a longer BIT to int, and of MySQL's TIME to time."""
    column_type = dialect, description[1]
    if column_type == ("postgres", _POSTGRESQL_BIT):
        return [bits and (bits == "1" if len(bits) == 1 else int(bits, 2)) for bits in values]
    if column_type == ("mysql", _MYSQL_BIT):
        convert = bool if description[3] == 1 else int
        return [convert(int.from_bytes(bits)) if isinstance(bits, bytes) else bits for bits in values]
    if column_type == ("mysql", _MYSQL_TIME) and all(not value or value.days == 0 for value in values):
        return [(datetime.min + value).time() if isinstance(value, timedelta) else value for value in values]
    return values
