"""Kill servers and workers at random moments: `python -m benchmarks.chaos`.

Two real servers share one store throughout. The exit status is 1 if a stored run is lost or
damaged, a worker outlives its server, or a page shows an error afterwards.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import psutil
from sklearn.datasets import load_digits

import saved_engine
from benchmarks.harness import serve
from benchmarks.visitors import visitors
from saved_engine.data import Dataset
from saved_engine.runs.jobs import Queue
from saved_engine.storage.store import Store

GRACE_SECONDS = 10  # for a worker to notice that its server is gone


class Victim(ExitStack):
    """A server that comes back after each kill."""

    def __init__(self, home: Path) -> None:
        super().__init__()
        self.home, self.server = home, self.enter_context(serve(home))
        self.visit()

    def visit(self) -> None:
        """A visit starts the worker, if there is none."""
        errors: list[str] = []
        with visitors(self.server, 1, errors) as (visitor,):
            visitor.open("", "")
        if errors:
            sys.exit(f"A page showed an error: {errors}")
        (self.worker,) = psutil.Process(self.server.process.pid).children()

    def kill_worker(self) -> None:
        self.worker.kill()
        killed = self.worker
        while self.worker == killed:  # it takes a moment to die
            self.visit()

    def kill_server(self) -> None:
        self.close()
        deadline = time.monotonic() + GRACE_SECONDS
        while self.worker.is_running() and self.worker.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                sys.exit(f"Worker {self.worker.pid} outlived its server.")
            time.sleep(0.01)
        self.server = self.enter_context(serve(self.home))
        self.visit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, rng = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        store, data = Store(home), Dataset.from_arrays(*load_digits(return_X_y=True))
        model = saved_engine.train("mlp", data, epochs=3, device="cpu")
        root = saved_engine.decompose(model, data, store=store, steps=20, points=64, device="cpu")
        victims = [stack.enter_context(Victim(Path(home))) for _ in range(2)]
        queue, stored = Queue(store), {root.id}
        for kill in range(kills):
            for slot in range(3):  # so that a worker is busy, and some runs get finished
                params = {"run": root.id, "eta": rng.randrange(1000, 9000) / 10_000}
                queue.submit("refine", params, label="", visitor=str(kill), slot=str(slot))
            while not any(job.state == "running" for job in queue.recent(3)):
                time.sleep(0.005)
            time.sleep(rng.uniform(0, 0.5))
            victim = max(victims, key=lambda one: one.worker.status() == psutil.STATUS_RUNNING)
            rng.choice([victim.kill_worker, victim.kill_server])()
            victims.reverse()
            present = {path.name for path in Path(home, "runs").glob("[!.]*")}
            if lost := stored - present:
                sys.exit(f"Runs were lost: {lost}")
            stored = {saved_engine.open_run(name, store).id for name in present}  # checks each file
        while any(job.active for job in queue.recent(3 * kills)):
            time.sleep(0.1)
        outcomes = Counter(job.error or job.state for job in queue.recent(3 * kills))
    print(json.dumps({"kills": kills, "runs_intact": len(stored), "jobs": outcomes}, indent=2))


if __name__ == "__main__":
    main()
