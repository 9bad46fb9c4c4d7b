"""Thirty visitors at once on a read-only server: `python -m benchmarks.classroom`.

The server is started here, on loopback. Visitors speak the browser's websocket protocol and draw
nothing; one real Chromium follows the lesson beside them. All act in the same instant, which is
the worst that a room can do. The exit status is 1 if anyone saw an error.
"""

import argparse
import random
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import Page

from benchmarks.harness import Server, chromium, serve, settle
from benchmarks.visitors import PATIENCE_SECONDS, Visitor, visitors
from saved_engine.runs.jobs import Queue
from saved_engine.serving.classroom import ROOMS
from saved_engine.storage.store import Store

# Step → what a visitor changes there.
CHANGES: dict[int, Callable[[random.Random], str]] = {
    1: lambda rng: f"twin={rng.randint(2, 3)}",
    2: lambda rng: f"share={rng.choice((0.05, 0.1, 0.3, 0.5))}",
    3: lambda rng: f"x={rng.randint(-25, 25) / 10}&y={rng.randint(-25, 25) / 10}",
    4: lambda rng: f"off={rng.randint(1, 48)}",
    5: lambda rng: f"cheat={rng.choice(('cut', 'learn'))}",
    6: lambda rng: f"draws=110&samples={rng.choice((50, 100, 400, 800))}",
    7: lambda rng: f"overlap={rng.randint(5, 8) / 10}&cut={rng.randint(2, 5) / 10}",
    8: lambda rng: f"allowed={rng.choice((0.05, 0.15, 0.2))}",
}


@contextmanager
def peak_memory(server: Server) -> Iterator[dict[str, float]]:
    """The largest resident size of the server and of its worker, in MB."""
    peaks, over = {"server": 0.0, "worker": 0.0}, threading.Event()
    process = psutil.Process(server.process.pid)

    def watch() -> None:
        while not over.wait(0.25):
            for name, group in (("server", [process]), ("worker", process.children())):
                peaks[name] = max(peaks[name], sum(p.memory_info().rss for p in group) / 1e6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        over.set()
        watcher.join()


def together(
    name: str, page: str, asked: dict[Visitor, str], beside: Callable[[], None] = lambda: None
) -> None:
    with ThreadPoolExecutor(len(asked)) as pool:
        waits = [pool.submit(visitor.open, page, query) for visitor, query in asked.items()]
        beside()
    seconds = [wait.result() for wait in waits]
    print(f"| {name} | {statistics.median(seconds):.2f} | {max(seconds):.2f} |", flush=True)


def follow(page: Page, step: int) -> None:
    page.locator('[class*="st-key-lesson-step--"]').get_by_text(str(step), exact=True).click()
    page.locator(f".st-key-step-{step} .main-svg").first.wait_for()
    settle(page)


def give_lesson(server: Server, page: Page, room: list[Visitor]) -> None:
    start, rng = time.perf_counter(), random.Random(0)
    page.goto(f"{server.url}/learn")
    page.locator(".main-svg").first.wait_for()
    print(f"First picture in Chromium, on a fresh server: {time.perf_counter() - start:.1f} s\n")
    print("| Request | Median, s | Slowest, s |\n|---|---|---|")
    for step, change in CHANGES.items():
        same = dict.fromkeys(room, f"step={step}")
        together(f"Open step {step}", "learn", same, partial(follow, page, step))
        own = {visitor: f"step={step}&{change(rng)}" for visitor in room}
        together(f"Change step {step}, {len(set(own.values()))} different ways", "learn", own)
    together("Open the example's verdict", "", dict.fromkeys(room, ""))
    together("Refine it, all alike", "", dict.fromkeys(room, "eta=0.65"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, choices=range(1, 101), default=30, metavar="1..100")
    count, errors = parser.parse_args().visitors, list[str]()
    with (
        tempfile.TemporaryDirectory() as home,
        chromium() as browser,
        serve(Path(home), "--read-only") as server,
        peak_memory(server) as peaks,
        visitors(server, count, errors) as room,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(1000 * PATIENCE_SECONDS)
        give_lesson(server, page, room)
        jobs = Queue(Store(next((server.home / ROOMS).iterdir()))).recent()
    if [job.state for job in jobs if job.task == "refine"] != ["done"]:
        errors.append("the room did not share one finished refinement")
    print(f"\nJobs: {', '.join(f'{job.task} ({job.state})' for job in jobs)}")
    print(f"Peak memory: server {peaks['server']:.0f} MB, worker {peaks['worker']:.0f} MB")
    print(f"Errors among {count} visitors: {len(errors)}", *sorted(set(errors)), sep="\n")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
