import pytest

from saved_engine.runs.store import Store


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store, which the command line and the pages use too."""
    monkeypatch.setenv("SAVED_HOME", str(tmp_path / "home"))
    return Store()
