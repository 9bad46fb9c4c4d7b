"""The worker process. It runs queued jobs one at a time and exits with whoever started it."""

import importlib
import json
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np
import psutil
from filelock import FileLock

from saved_engine.allocator import keep_freed_memory
from saved_engine.errors import InputError, explain
from saved_engine.figures.preview import mask_preview
from saved_engine.paths import PACKAGE
from saved_engine.progress import LEARNING, StopAndJudge
from saved_engine.registry import SPARE_TIME_TASKS, job_request
from saved_engine.runs.jobs import Job, JobProgress, Queue
from saved_engine.storage.hosts import HOST, is_alive
from saved_engine.storage.store import Store

POLL_SECONDS = 0.1
REPORT_SECONDS = 0.25
PARENT_SECONDS = 0.5
HISTORY_ROWS = 400
PATIENCE_SECONDS = 5  # for a cancelled job to stop by itself
# One core is left to the server and the browser. Threads that wait for a busy core are far slower
# than one thread fewer.
DEFAULTS = {"OMP_NUM_THREADS": str(max(1, (psutil.cpu_count(logical=False) or 1) - 1))}


class Worker:
    """The server's handle on its worker."""

    def __init__(self, store: Store, *, offline: bool = False) -> None:
        self._store, self._forced = store, {"HF_HUB_OFFLINE": "1"} if offline else {}
        self._lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def ensure_running(self) -> None:
        with self._lock:
            if self.process is None or self.process.poll() is not None:
                start = f"import sys; sys.path.append({str(PACKAGE.parent)!r}); "
                start += f"import {__name__} as worker; worker.serve(sys.argv[1], {os.getpid()})"
                command = [sys.executable, "-P", "-c", start, str(self._store.home)]
                self.process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, env=DEFAULTS | os.environ | self._forced
                )

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


class _Cancelled(BaseException):
    """Not an `Exception`, so that no handler inside a task can swallow it."""


class _Reporter:
    """A `Progress` that writes to the queue, and raises once the job is cancelled."""

    def __init__(self, queue: Queue, job: Job) -> None:
        self.queue, self.job = queue, job
        self.history: list[dict[str, Any]] = []
        self.stage, self.stage_start, self.stage_first = "", 0.0, 0
        self.written = 0.0
        self.masks: Callable[[], np.ndarray] | None = None

    def show_masks(self, masks: Callable[[], np.ndarray]) -> None:
        self.masks = masks

    def __call__(self, stage: str, done: int, total: int, **metrics: float) -> None:
        now = time.monotonic()
        if metrics:
            self.history.append({"stage": stage, "done": done, **metrics})
            if len(self.history) > HISTORY_ROWS:
                del self.history[1:-1:2]
        if stage != self.stage:
            self.stage, self.stage_start, self.stage_first = stage, now, done
        elif now - self.written < REPORT_SECONDS:
            return
        self.written = now
        made = done - self.stage_first
        left = (now - self.stage_start) * (total - done) / made if made > 0 else None
        preview = mask_preview(self.masks()) if self.masks else None
        report = JobProgress(stage, done, total, left, tuple(self.history), preview)
        wanted = self.queue.update(self.job.id, report=json.dumps(asdict(report), default=float))
        if not wanted or self.queue.step_aside(self.job.id):
            raise _Cancelled
        if stage == LEARNING and self.queue.take_stop(self.job.id):
            raise StopAndJudge(done)


def run_job(queue: Queue, job: Job) -> None:
    try:
        request = job_request(job.task, job.params)
        result = request.perform(queue.store, _Reporter(queue, job))
        queue.update(job.id, state="done", result=json.dumps(result))
    except _Cancelled:
        pass
    except (InputError, OSError, MemoryError) as error:
        queue.update(job.id, state="failed", error=explain(error))
    except Exception as error:
        traceback.print_exc()
        message = f"SAVED hit a bug: {error!r}. The server's log has the traceback."
        queue.update(job.id, state="failed", error=message)


def serve(home: str, parent: int) -> None:
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    queue = Queue(Store(home), spare_time=SPARE_TIME_TASKS)
    keep_freed_memory()
    _warm_up()
    turn = FileLock(queue.store.home / f"worker-{HOST}.lock")  # servers on one store take turns
    while True:
        with turn:
            if job := queue.take():
                with _exiting_if_stuck(queue, job):
                    run_job(queue, job)
        time.sleep(POLL_SECONDS)


@contextmanager
def _exiting_if_stuck(queue: Queue, job: Job) -> Iterator[None]:
    """A job hears of its cancellation when it next reports, which inside UMAP or a download may
    take minutes. The worker then exits, and the next page that wants one starts another."""
    over = threading.Event()

    def watch() -> None:
        while not over.wait(1):
            queue.step_aside(job.id)
            now = queue.get(job.id)
            if not (now and now.state == "running") and not over.wait(PATIENCE_SECONDS):
                os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _warm_up() -> None:
    """Pay for the slow imports now, so that the first slider does not."""
    from saved_engine.devices import import_optimisers

    importlib.import_module("saved_engine.pipeline.execute")
    import_optimisers()


def _exit_with(parent: int) -> None:
    """By polling: on Windows, a thread that waits on a pipe blocks the loading of native code."""
    while is_alive(parent):
        time.sleep(PARENT_SECONDS)
    os._exit(0)
