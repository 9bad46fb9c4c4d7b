"""`page` is a new tab, signed in to `server`. See benchmarks/harness.py."""

import pytest
from filelock import FileLock
from playwright.sync_api import expect

from benchmarks.harness import chromium, chromium_path, serve
from saved_engine.storage.hosts import HOST

PATIENCE_MS = 180_000
# A test's page is closed before optimising its scripts could pay.
QUICK_TO_START = "--js-flags=--no-turbofan --no-maglev --min-semi-space-size=64"
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def browser():
    if chromium_path() is None:
        pytest.skip("needs Chromium on PATH, or its path in $CHROMIUM")
    with chromium(QUICK_TO_START) as browser:
        yield browser


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with serve(tmp_path_factory.mktemp("home")) as server:
        yield server


@pytest.fixture(scope="module")
def owner(browser, server, tmp_path_factory):
    """A profile on disk, since only such a one keeps compiled scripts from page to page."""
    with browser.browser_type.launch_persistent_context(
        tmp_path_factory.getbasetemp() / "profile",
        executable_path=chromium_path(),
        args=[QUICK_TO_START],
        base_url=server.url,
        viewport={"width": 1440, "height": 900},
    ) as context:
        context.set_default_timeout(PATIENCE_MS)
        server.sign_in(context)
        yield context


@pytest.fixture
def page(owner):
    owner.clear_cookies(name="saved_tab")  # or it would take over the last test's jobs
    yield owner.new_page()
    for tab in owner.pages[1:]:  # the browser would close with its first
        tab.close()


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
