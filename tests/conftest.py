import gc
import os
import shutil
import sys
from contextlib import suppress

import pytest

import saved_engine
from saved_engine.storage.store import Store
from tests import tiny

os.environ["SAVED_CPU_PRECISION"] = "float32"  # the same results on every processor
gc.set_threshold(100_000)  # each full collection walks all of torch and transformers
MAIN = sys.modules["__main__"]


@pytest.fixture(autouse=True)
def own_main():
    """AppTest leaves its script as `__main__`, which any spawned process would then run."""
    sys.modules["__main__"] = MAIN


@pytest.fixture(autouse=True)
def as_a_server_does(monkeypatch):
    """AppTest has no cookies, and would run a file of `pages/` without `app.py`."""
    with suppress(ImportError):  # the engine's tests also run where there is no dashboard
        monkeypatch.setattr(
            "saved_engine.serving.access.is_owner", lambda _: os.getenv("SAVED_READ_ONLY") != "1"
        )
        monkeypatch.setattr(
            "streamlit.runtime.pages_manager.PagesManager.is_pages_directory_enabled", False
        )


@pytest.fixture
def store(tmp_path, monkeypatch):
    """An empty store, which the command line and the pages use too."""
    monkeypatch.setenv("SAVED_HOME", str(tmp_path / "home"))
    return Store()


@pytest.fixture(scope="session")
def blob_model():
    return saved_engine.train("mlp", tiny.blobs(), epochs=5, device="cpu")


@pytest.fixture(scope="session")
def blob_home(tmp_path_factory, blob_model):
    home = Store(tmp_path_factory.mktemp("blobs"))
    return saved_engine.decompose(blob_model, tiny.blobs(), device="cpu", store=home, **tiny.QUICK)


@pytest.fixture
def blob_run(store, blob_home):
    """A finished run of a small MLP, in `store`. It is made once, and copied."""
    shutil.copytree(blob_home.store.home, store.home, dirs_exist_ok=True)
    return saved_engine.open_run(blob_home.id, store)
