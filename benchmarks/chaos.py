"""Kill servers and workers at random moments: `python -m benchmarks.chaos`.

Two real servers share one store throughout. The exit status is 1 if a stored run is lost or
damaged, a worker outlives its server, or a page shows an error afterwards. Each killed job is then
asked for again, and must end well.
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
from saved_engine.components.compact.request import CompactOptions
from saved_engine.components.feature import CompactJob
from saved_engine.core_jobs import EvidenceJob, RefineJob
from saved_engine.data import Dataset
from saved_engine.diagnosis.feature import DiagnoseJob
from saved_engine.feature import JobRequest
from saved_engine.runs.jobs import WORKER_LOST, Job, Queue
from saved_engine.runs.run import StoredRun
from saved_engine.storage.folders import MANIFEST, Entry
from saved_engine.storage.store import Store

GRACE_SECONDS = 10  # for a worker to notice that its server is gone
WAITS = (0.1, 0.3, 1, 3)  # the most seconds before a kill; jobs differ as much in length


class Victim(ExitStack):
    """A server that comes back after each kill."""

    def __init__(self, home: Path) -> None:
        super().__init__()
        self.home, self.server = home, self.enter_context(serve(home, grace=GRACE_SECONDS))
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
        self.server = self.enter_context(serve(self.home, grace=GRACE_SECONDS))
        self.visit()


def some_jobs(root: StoredRun, stored: list[str], rng: random.Random) -> list[JobRequest]:
    """One of each kind that has stages or checkpoints, in any order."""
    contract = root.contract.changed(eta=rng.randrange(1000, 9000) / 10_000)
    compacting = CompactOptions(steps=200, seed=rng.randrange(10_000))
    jobs = [
        RefineJob(root.id, contract.kappa, contract.gamma, contract.eta),
        EvidenceJob(rng.choice(stored)),
        DiagnoseJob(rng.choice(stored), root.contract),
        CompactJob(root.id, root.contract, root.classes[:2], compacting, [0.5]),
    ]
    return rng.sample(jobs, len(jobs))


def checked_runs(store: Store, before: list[str]) -> list[str]:
    """The ids of the stored runs, once every file of every entry has been checked."""
    for manifest in store.home.glob(f"*/[!.]*/{MANIFEST}"):
        Entry.open(manifest.parent).verified()
    present = [folder.name for folder in Store(store.home, with_shipped=False).folders("runs")]
    if lost := set(before) - set(present):
        sys.exit(f"Runs were lost: {lost}")
    return present


def failures(queue: Queue) -> list[Job]:
    """Once all jobs have ended."""
    while any(job.active for job in queue.recent(100)):
        time.sleep(0.1)
    return [job for job in queue.recent() if job.state == "failed"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, rng = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        store, data = Store(home), Dataset.from_arrays(*load_digits(return_X_y=True))
        model = saved_engine.train("mlp", data, epochs=3, device="cpu")
        root = saved_engine.decompose(model, data, store=store, steps=20, points=64, device="cpu")
        victims = [stack.enter_context(Victim(Path(home))) for _ in range(2)]
        queue, stored, killed = Queue(store), [root.id], Counter[str]()
        for _ in range(kills):
            for request in some_jobs(root.stored, stored, rng):
                queue.submit(request.task, request.params, label="", visitor="", slot=request.task)
            while not any(job.state == "running" for job in queue.recent()):
                time.sleep(0.005)
            time.sleep(rng.choice(WAITS) * rng.random())
            victim = max(victims, key=lambda one: one.worker.status() == psutil.STATUS_RUNNING)
            rng.choice([victim.kill_worker, victim.kill_server])()
            victims.reverse()
            stored = checked_runs(store, stored)
            for job in failures(queue):
                killed[job.task] += 1
                queue.submit(job.task, job.params, label="", visitor="", slot=job.task)
                if job.error != WORKER_LOST or job.id in [one.id for one in failures(queue)]:
                    sys.exit(f"A job failed after a kill: {queue.get(job.id)}")
    print(json.dumps({"killed": killed, "runs_intact": len(stored)}, indent=2))


if __name__ == "__main__":
    main()
