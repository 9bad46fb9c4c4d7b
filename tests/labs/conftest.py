import pytest

from saved_engine.worker import Worker


@pytest.fixture
def no_worker(store, monkeypatch):
    monkeypatch.setattr(Worker, "ensure_running", lambda self: None)
