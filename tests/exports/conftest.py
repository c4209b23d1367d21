import shutil
from contextlib import closing

import pytest

from tests.exports.engines import SQL_DIALECTS, Database, PmmlConsumer


@pytest.fixture(scope="session")
def pmml_consumer():
    if not shutil.which("java"):
        pytest.skip("pypmml needs Java: install default-jre-headless")
    with closing(PmmlConsumer()) as consumer:
        yield consumer


@pytest.fixture(scope="module", params=SQL_DIALECTS)
def database(request):
    with closing(Database(request.param)) as connection:
        yield connection


@pytest.fixture(scope="module", params=[*SQL_DIALECTS, "pmml"])
def engine(request):
    """Each program that evaluates an export."""
    if request.param == "pmml":
        yield request.getfixturevalue("pmml_consumer")
        return
    with closing(Database(request.param)) as connection:
        yield connection
