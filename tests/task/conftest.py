import pytest

from etree import plugins
from etree.task import load_task
from quantifiers import registry


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads text or bytes as the file task.yaml of the working directory."""
    monkeypatch.chdir(tmp_path)

    def load(content, *settings):
        (tmp_path / "task.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_task("task.yaml", settings)

    return load


@pytest.fixture(autouse=True)
def isolate_plugins(monkeypatch):
    monkeypatch.setattr(plugins, "criteria", {})
    monkeypatch.setattr(plugins, "tree_scores", {})
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
