import os
import subprocess
import sys
import time

import psutil
import pytest

import saved_engine
from saved_engine import InputError
from saved_engine.core_jobs import RefineJob, SweepJob
from saved_engine.runs.jobs import Queue
from saved_engine.storage.hosts import HOST
from saved_engine.worker import Worker, run_job


def ask(queue, visitor, eta, run="0" * 16):
    request = RefineJob(run, 0.2, 0.5, eta)
    return queue.submit(request.task, request.params, label="", visitor=visitor, slot="s")


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_latest_request_wins_and_equal_ones_share_a_job(store):
    queue = Queue(store)
    first, second, shared = ask(queue, "ann", 0.6), ask(queue, "ann", 0.7), ask(queue, "bob", 0.7)
    assert (queue.get(first).state, second) == ("cancelled", shared)
    queue.release(visitor="ann", slot="s")
    assert queue.get(shared).state == "queued"  # the other visitor still wants it
    queue.release(visitor="bob", slot="s")
    assert queue.get(shared).state == "cancelled"


def test_jobs_wait_in_order_and_a_full_queue_says_so(store):
    queue = Queue(store, capacity=2)
    first, second = ask(queue, "ann", 0.6), ask(queue, "bob", 0.7)
    with pytest.raises(InputError, match="full"):
        ask(queue, "cy", 0.8)
    assert (queue.get(second).ahead, queue.take().id) == (1, first)


def test_a_cancelled_job_stores_nothing_and_a_failed_one_says_why(blob_run):
    queue = Queue(blob_run.store)
    cancelled = ask(queue, "ann", 0.6, blob_run.id)
    job = queue.take()
    failed = ask(queue, "ann", 7, blob_run.id)
    run_job(queue, job)
    run_job(queue, queue.take())
    assert queue.get(cancelled).state == "cancelled"
    assert "eta is 7" in queue.get(failed).error
    assert [path.name for path in (blob_run.store.home / "runs").iterdir()] == [blob_run.id]


def test_a_killed_worker_is_reported_and_replaced_and_no_run_is_harmed(blob_run):
    queue, worker = Queue(blob_run.store), Worker(blob_run.store)
    params = SweepJob(blob_run.id, 0.5, [0.4, 0.3, 0.2, 0.1], [0, 1], ["lbmask"]).params
    name = queue.submit("sweep", params, label="", visitor="ann", slot="s")
    try:
        worker.ensure_running()
        until(lambda: len(list(blob_run.store.home.glob("runs/[!.]*"))) > 2)
        worker.process.kill()
        until(lambda: queue.get(name).state == "failed")
        assert "killed" in queue.get(name).error
        queue.submit("sweep", params, label="", visitor="ann", slot="s")
        until(lambda: worker.ensure_running() or not queue.get(name).active)
    finally:
        worker.process.kill()
    runs = queue.get(name).result["runs"]
    assert sorted(runs) == sorted(path.name for path in (blob_run.store.home / "runs").iterdir())
    assert len([saved_engine.open_run(run) for run in runs]) == 10


def test_the_worker_exits_when_its_server_is_killed(store):
    code = """if True:
        from saved_engine.worker import Store, Worker
        worker = Worker(Store())
        worker.ensure_running()
        print(worker.process.pid, flush=True)
        worker.process.wait()
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as server:
        worker = psutil.Process(int(server.stdout.readline()))
        server.kill()
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)


def test_a_damaged_queue_says_how_to_mend_it(store):
    (store.home / f"jobs-{HOST}.sqlite").write_text(
        "not a database, though long enough to be read as one"
    )
    with pytest.raises(InputError, match="delete"):
        Queue(store)


def test_a_cancelled_job_that_never_reports_does_not_hold_up_the_queue(store):
    stuck = (
        "import sys, threading; from saved_engine import worker; "
        "worker._warm_up = lambda: None; worker.PATIENCE_SECONDS = 0.1; "
        "worker.run_job = lambda *_: (print(flush=True), threading.Event().wait()); "
        f"worker.serve(sys.argv[1], {os.getpid()})"
    )
    queue, pipes = Queue(store), {"stdout": subprocess.PIPE}
    queue.submit("map", {}, label="", visitor="one", slot="map")
    with subprocess.Popen([sys.executable, "-c", stuck, str(store.home)], **pipes) as process:
        process.stdout.readline()
        assert process.poll() is None
        queue.release(visitor="one", slot="map")
        assert process.wait(timeout=60) == 0


def test_a_job_queued_by_another_version_says_so(store):
    queue = Queue(store)
    for task, params in (("map", {"run": "r", "colour": "red"}), ("forgotten", {})):
        name = queue.submit(task, params, label="", visitor="ann", slot="s")
        run_job(queue, queue.take())
        assert "another version of SAVED" in queue.get(name).error
