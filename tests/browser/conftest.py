"""`page` is a fresh browser, signed in to `server`. See benchmarks/harness.py."""

import pytest
from filelock import FileLock
from playwright.sync_api import expect

from benchmarks.harness import chromium, chromium_path, serve
from saved_engine.storage.hosts import HOST

PATIENCE_MS = 180_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    if chromium_path() is None:
        pytest.skip("needs Chromium on PATH, or its path in $CHROMIUM")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.fixture
def page(browser, server):
    with browser.new_context(viewport={"width": 1440, "height": 900}, base_url=server.url) as visit:
        visit.set_default_timeout(PATIENCE_MS)
        server.sign_in(visit)
        yield visit.new_page()


@pytest.fixture
def slow_page(page):
    """On a busy machine, the browser lags behind the server."""
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 2})
    return page


@pytest.fixture
def held_worker(server):
    """Jobs stay queued, so that none can end before a slow browser has done its part."""
    with FileLock(server.home / f"worker-{HOST}.lock"):
        yield
