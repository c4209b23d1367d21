import os
from pathlib import Path

import pytest

from etree.preprocessing import defaults

# Many tests start Python anew. Without cached bytecode, each start takes three times as long.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(scope="session")
def data_directory():
    """The public data sets, which the project does not ship."""
    directory = os.environ.get("ETREE_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("needs the public data sets: set ETREE_DATA to their directory")
    return Path(directory).resolve()


@pytest.fixture(scope="module")
def released_defaults():
    """Leave the keys that a task does not set at their defaults of 0.1.0, in this process."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(defaults, "choose_defaults", lambda task, profile: {})
        yield
