"""A real server on loopback and a real Chromium, for browser tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
from playwright.sync_api import Browser, BrowserContext, Page, sync_playwright

from saved_engine.storage.hosts import is_alive

ROOT = Path(__file__).resolve().parents[1]
GRACE_SECONDS = 30  # for a worker to notice that its server is gone


@dataclass(frozen=True)
class Server:
    url: str
    home: Path
    process: subprocess.Popen[bytes]
    token: str

    def sign_in(self, context: BrowserContext) -> None:
        context.request.get(f"{self.url}/?token={self.token}")


@contextmanager
def serve(
    home: Path,
    *flags: str,
    folder: Path = ROOT,
    grace: float = GRACE_SECONDS,
    plainly: bool = False,
    port: int | None = None,
) -> Iterator[Server]:
    """Run `saved app` in `folder`, or `plainly` Streamlit's own command, until the block ends."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = port or probe.getsockname()[1]
    command = ["saved_engine", "app", "--no-browser", f"--port={port}"]
    if plainly:
        command = ["streamlit", "run", "app.py", "--server.headless=true", f"--server.port={port}"]
    environment = os.environ | {"SAVED_HOME": str(home)}
    process = subprocess.Popen(
        [sys.executable, "-m", *command, *flags],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
    )
    try:
        assert process.stdout
        printed = next(line.decode() for line in process.stdout if b"SAVED is at" in line)
        url, _, token = printed.split()[-1].partition("/?token=")
        wait_until_up(url := url.rstrip("/"))
        yield Server(url, home, process, token)
    finally:
        workers = psutil.Process(process.pid).children() if process.poll() is None else []
        process.kill()
        process.wait()
        deadline = time.monotonic() + grace
        while outliving := [worker.pid for worker in workers if is_alive(worker.pid)]:
            if time.monotonic() > deadline:
                raise TimeoutError(f"The workers {outliving} outlived their server.")
            time.sleep(0.01)


def wait_until_up(url: str) -> None:
    for _ in range(1200):
        try:
            urllib.request.urlopen(f"{url}/_stcore/health", timeout=5).close()
            return
        except OSError:
            time.sleep(0.05)
    raise TimeoutError(f"No server answered at {url}.")


@contextmanager
def chromium(*flags: str) -> Iterator[Browser]:
    """The Chromium on PATH, or the one that $CHROMIUM names."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(), args=flags)


def chromium_path() -> str | None:
    return os.environ.get("CHROMIUM") or shutil.which("chromium")


def settle(page: Page) -> None:
    """Wait until the page's script has run to its end, and fail if it raised."""
    page.locator("h1").first.wait_for()
    for _ in range(2):  # a script that reruns itself is idle for a moment in between
        page.wait_for_timeout(250)
        page.locator('[data-test-script-state="notRunning"]').wait_for()
    if errors := page.get_by_test_id("stException").all_inner_texts():
        raise AssertionError(errors)


def nudge(page: Page, letter: str, steps: int) -> None:
    """Move the sidebar's slider for this Greek letter by keyboard."""
    page.get_by_test_id("stSidebar").get_by_role("slider", name=f"({letter})").focus()
    for _ in range(abs(steps)):
        page.keyboard.press("ArrowRight" if steps > 0 else "ArrowLeft")
