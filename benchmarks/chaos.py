"""Kill the worker and the server at random moments, and check the store after each kill.

Two servers share one store throughout. Exits with 1 if a stored run is lost or damaged, or if a
worker outlives its server.
"""

import argparse
import json
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil
import torch
from sklearn.datasets import load_digits

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import saved_engine
from saved_engine.data import Dataset
from saved_engine.runs import worker
from saved_engine.runs.jobs import Queue
from saved_engine.storage.store import Store


def stand_in_server(home: str) -> None:
    """A server's part in running jobs: it holds the worker's stdin. Forking spares the imports."""
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.close(writing)
        os.dup2(reading, 0)
        worker.serve(home)
    time.sleep(600)


def start(home: str) -> BaseProcess:
    server = multiprocessing.get_context("fork").Process(target=stand_in_server, args=(home,))
    server.start()
    while not psutil.Process(server.pid).children():
        time.sleep(0.01)
    return server


def stop(server: BaseProcess, *, worker_first: bool = False) -> None:
    (child,) = psutil.Process(server.pid).children()
    if worker_first:
        child.kill()
    server.kill()
    server.join()
    deadline = time.monotonic() + 10
    while psutil.pid_exists(child.pid) and child.status() != psutil.STATUS_ZOMBIE:
        if time.monotonic() > deadline:
            sys.exit(f"Worker {child.pid} outlived its server.")
        time.sleep(0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, rng, outcomes = parser.parse_args().kills, random.Random(0), Counter[str]()
    torch.set_num_threads(1)  # a thread pool does not survive a fork
    with tempfile.TemporaryDirectory() as home:
        store, data = Store(home), Dataset.from_arrays(*load_digits(return_X_y=True))
        model = saved_engine.train("mlp", data, epochs=3, device="cpu")
        root = saved_engine.decompose(model, data, store=store, steps=20, points=64, device="cpu")
        queue, servers, stored = Queue(store), [start(home), start(home)], {root.id}
        for kill in range(kills):
            params = {"run": root.id, "eta": rng.randrange(100, 900) / 1000}
            job = queue.submit("refine", params, label="", visitor="chaos", slot=str(kill))
            time.sleep(rng.uniform(0, 1.5))
            victim = rng.randrange(2)
            stop(servers[victim], worker_first=kill % 2 == 0)
            servers[victim] = start(home)
            present = {path.name for path in Path(home, "runs").glob("[!.]*")}
            if lost := stored - present:
                sys.exit(f"Runs were lost: {lost}")
            stored = {saved_engine.open_run(name, store).id for name in present}  # checks each file
            queue.get(job)
        while any(job.active for job in queue.recent(kills)):
            time.sleep(0.1)
        for ended in queue.recent(kills):
            outcomes[ended.error or ended.state] += 1
        for server in servers:
            stop(server)
    print(json.dumps({"kills": kills, "runs_intact": len(stored), "jobs": outcomes}, indent=2))


if __name__ == "__main__":
    main()
