import os
import traceback
from contextlib import contextmanager
from datetime import time, timedelta

import pandas as pd
import pytest
import sqlalchemy

from etree.errors import ETreeError
from etree.tables.loading import read_table
from etree.tables.passwords import expand_variables
from etree.task.errors import hide_password
from etree.task.model import Data
from tests.tables.helpers import assert_identical, get_contents, get_labels, read_path


@pytest.fixture
def postgres():
    if "ETREE_TEST_POSTGRES" not in os.environ:
        pytest.skip("needs a PostgreSQL server: run the tests through .ci/databases")
    return os.environ["ETREE_TEST_POSTGRES"]


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return (
        request.getfixturevalue("postgres")
        if request.param == "postgres"
        else f"sqlite:///{tmp_path}/bank.db"
    )


@pytest.fixture
def name(tmp_path):
    """A table name that no test running beside this one uses."""
    return f"loans_{os.getpid()}"


def store_frame(frame, url, name):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    frame.to_sql(name, engine, index=False, if_exists="replace")
    return engine


def test_barbora_is_the_same_from_a_database(data_directory, url, name):
    store_frame(pd.read_csv(data_directory / "barbora-loans.csv"), url, name)
    clean = read_path(data_directory / "barbora-loans.csv")
    assert_identical(read_table(Data(url=url, table=name)), clean)
    assert_identical(
        read_table(Data(url=url, sql=f"select * from {name} where status not like '%:x;';")), clean
    )


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM {}",
        "DROP TABLE {}",
        "SELECT 1; COMMIT; DELETE FROM {}",
        "WITH gone AS (DELETE FROM {} RETURNING *) SELECT * FROM gone",
        "WITH one AS (SELECT 1) UPDATE {} AS t SET x = 0 RETURNING *",
    ],
)
def test_a_query_cannot_change_the_database(url, name, sql):
    store_frame(pd.DataFrame({"x": [1, 2]}), url, name)
    with pytest.raises(ETreeError):
        read_table(Data(url=url, sql=sql.format(name)))
    assert get_labels(read_table(Data(url=url, table=name))["x"]) == [1, 2]


def test_the_postgres_transaction_is_read_only(postgres):
    data = Data(url=postgres, sql="SELECT current_setting('transaction_read_only') AS x")
    assert get_labels(read_table(data)["x"]) == ["on"]


def test_an_sqlite_file_is_read_by_its_path_and_never_created(tmp_path):
    store_frame(pd.DataFrame({"x": [1, None]}), f"sqlite:///{tmp_path}/bank.db", 'odd "name"')
    assert get_labels(read_path(tmp_path / "bank.db")["x"]) == [1, None]
    with pytest.raises(ETreeError, match="no file"):
        read_table(Data(url=f"sqlite:///{tmp_path}/absent.db", table="t"))
    assert not (tmp_path / "absent.db").exists()


def test_the_password_comes_from_the_environment_and_is_never_shown(postgres, monkeypatch):
    password = sqlalchemy.make_url(postgres).password
    data = Data(url=postgres.replace(password, "${BANK_PASSWORD}"), sql="SELECT 1 AS x")
    with pytest.raises(ETreeError, match="BANK_PASSWORD, which is not set"):
        read_table(data)
    monkeypatch.setenv("BANK_PASSWORD", password)
    assert len(read_table(data)) == 1
    wrong_password = "hun@ter/2"
    monkeypatch.setenv("BANK_PASSWORD", wrong_password)
    with pytest.raises(ETreeError, match="authentication failed") as error_info:
        read_table(data)
    assert "ter/2" not in "".join(traceback.format_exception(error_info.value))


@pytest.mark.parametrize("address", ["nosuch://me:hunter2@127.0.0.1/db", "me:hunter2@127.0.0.1/db"])
def test_a_bad_address_does_not_show_its_password(address):
    with pytest.raises(ETreeError) as error_info:
        read_table(Data(url=address, table="t"))
    assert "hunter2" not in "".join(traceback.format_exception(error_info.value))


def test_a_password_may_hold_any_character(monkeypatch):
    monkeypatch.setenv("SECRET", "p@ss/w:rd?%41")
    assert (
        sqlalchemy.make_url(expand_variables("postgresql://me:${SECRET}@host/db")).password == "p@ss/w:rd?%41"
    )
    assert sqlalchemy.make_url(expand_variables("postgresql://me:p@ss@host/db")).host == "host"


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("postgresql://me:p@ss@host/db", "postgresql://me:***@host/db"),
        ("postgresql://host/db?password=p&x=1", "postgresql://host/db?password=***&x=1"),
        ("postgresql://host/db?sslkey=k", "postgresql://host/db?sslkey=***"),
    ],
)
def test_a_password_is_masked(address, expected):
    assert hide_password(address) == expected


@pytest.fixture
def mariadb():
    if "ETREE_TEST_MARIADB" not in os.environ:
        pytest.skip("needs a MariaDB server: run the tests through .ci/databases")
    return os.environ["ETREE_TEST_MARIADB"]


@contextmanager
def create_database_objects(url, create_statements, drop_statement):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect().execution_options(no_parameters=True) as connection:
        try:
            for statement in create_statements.split(";"):
                connection.exec_driver_sql(statement)
            yield
        finally:
            connection.exec_driver_sql(drop_statement)


def test_schemas_views_and_percent_signs(postgres, name):
    statements = f"""CREATE SCHEMA {name}; CREATE TABLE {name}."5% loans" AS SELECT 1 AS "x%";
        CREATE VIEW {name}.plain AS SELECT 1 AS "x%";
        CREATE MATERIALIZED VIEW {name}.stored AS SELECT 1 AS "x%"
    """
    with create_database_objects(postgres, statements, f"DROP SCHEMA {name} CASCADE"):
        for table in ("5% loans", '"5% loans"', "plain", "Stored"):
            assert get_contents(read_table(Data(url=postgres, table=f"{name}.{table}"))) == {
                "x%": ("number", [1])
            }
        with pytest.raises(ETreeError, match="Did you mean 'stored'"):
            read_table(Data(url=postgres, table=f"{name}.storred"))


@pytest.mark.parametrize("server", ["postgres", "mariadb"])
def test_bit_time_and_enum_columns(request, server, name):
    url, enum = request.getfixturevalue(server), "ENUM ('S', 'L', 'l')"
    table_name, prefix, drop_statement = f"`{name}%`", "", f"DROP TABLE `{name}%`"
    if server == "postgres":
        prefix = f"CREATE SCHEMA {name}; CREATE TYPE {name}.size AS {enum};"
        table_name, enum, drop_statement = f"{name}.t", f"{name}.size", f"DROP SCHEMA {name} CASCADE"
    else:
        enum += " COLLATE utf8mb4_bin"
    statements = f"""{prefix} CREATE TABLE {table_name} (flag BIT(1), bits BIT(3), t TIME, size {enum});
        INSERT INTO {table_name} VALUES (b'0', b'000', '00:00', 'L'), (b'1', b'101', '17:15', 'l')"""
    with create_database_objects(url, statements, drop_statement):
        table = read_table(Data(url=url, table=table_name.strip("`")))
    assert get_contents(table) == {
        "flag": ("boolean", [False, True]),
        "bits": ("number", [0, 5]),
        "t": ("time", [time(0), time(17, 15)]),
        "size": ("text", ["L", "l"]),
    }
    assert table["size"].format.order == ("S", "L", "l")


def test_a_postgres_interval_is_a_duration(postgres):
    table = read_table(Data(url=postgres, sql="SELECT interval '26 hours' AS x, $$it's; into$$ AS y"))
    assert get_contents(table)["x"] == ("duration", [timedelta(hours=26)])


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 1 /*! INTO @x */",
        "SELECT 1 /*M! INTO @x */",
        "SELECT '\\'' INTO @x -- '",
        "SELECT 1 # '\nINTO @x -- '",
    ],
)
def test_mysql_syntax_hides_no_write(mariadb, sql):
    with pytest.raises(ETreeError, match="only reads"):
        read_table(Data(url=mariadb, sql=sql))
