"""`saved app --read-only`: what a room may do, and what it cannot touch."""

import os
import socket
from types import SimpleNamespace

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import saved_engine
from benchmarks.harness import serve
from pages.common import jobs, services
from saved_engine.cli import main
from saved_engine.commands import app
from saved_engine.components.feature import RepairFromFileJob
from saved_engine.contract import Contract
from saved_engine.core_jobs import InspectJob, RefineJob
from saved_engine.errors import InputError
from saved_engine.registry import JOBS
from saved_engine.runs.jobs import Queue
from saved_engine.serving.classroom import QUEUE_JOBS, ROOMS, Room
from saved_engine.storage.folders import digest
from saved_engine.storage.hosts import HOST
from saved_engine.storage.store import SHIPPED


def add(store, name, age=0, kind="runs"):
    """An entry of a little over 10 kB."""

    def build(folder):
        (folder / "content").write_bytes(bytes(10_000))
        return {}

    entry = store.ensure(kind, digest(name), build)
    os.utime(entry.path, (1e9 - age, 1e9 - age))
    return entry


@pytest.fixture
def started(store, monkeypatch):
    """`saved app` up to the point where Streamlit would listen: its flags and its environment."""
    seen = {}
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(app, "_run", lambda flags: seen.update(os.environ, flags=flags))
    monkeypatch.setattr(app, "_own_addresses", lambda: ["192.0.2.7", "127.0.0.1"])
    return seen


@pytest.fixture
def visit(store, monkeypatch):
    """Become a named visitor of a classroom whose worker never takes a job."""
    monkeypatch.setenv("SAVED_READ_ONLY", "1")
    monkeypatch.setattr(jobs, "worker", lambda: SimpleNamespace(ensure_running=lambda: None))
    return lambda name: monkeypatch.setattr(jobs, "tab", lambda: name)


def refine(eta):
    jobs.submit(RefineJob("r", 0.2, 0.5, eta), label="Refining", slot="refine")


def hosts(flags):
    return {flag.split("=")[1] for flag in flags if flag.startswith("--server.allowedHosts")}


def test_by_default_only_this_computer_is_served(started):
    assert main(["app"]) == 0
    assert "--server.address=127.0.0.1" in started["flags"]
    assert hosts(started["flags"]) == {"127.0.0.1", "localhost"}
    assert "SAVED_READ_ONLY" not in started


@pytest.mark.parametrize("host", ["0.0.0.0", "192.0.2.7", "::"])
def test_listening_beyond_loopback_has_to_be_meant(started, capsys, host):
    assert main(["app", "--host", host]) == 2
    assert "--read-only" in capsys.readouterr().err
    assert not started
    assert main(["app", "--host", host, "--trust-network"]) == 0
    assert f"--server.address={host}" in started["flags"]


def test_a_room_is_told_what_is_shared(store, started):
    flags = ["--read-only", "--host=0.0.0.0", "--allowed-hosts=class.test"]
    assert main(["app", *flags, "--share=example:fashion-deit"]) == 0
    assert {"192.0.2.7", "class.test", socket.gethostname()} < hosts(started["flags"])
    assert "--browser.serverAddress=192.0.2.7" in started["flags"]
    assert (started["SAVED_READ_ONLY"], started["SAVED_SHARE"]) == ("1", '["example:fashion-deit"]')
    assert main(["app", "--share=no-such-run"]) == 2


def test_a_room_holds_what_is_shared_and_nothing_done_there_reaches_the_owner(store, blob_run):
    shared = saved_engine.refine(blob_run, eta=0.7).complete()
    private = saved_engine.refine(blob_run, eta=0.6)
    Queue(store).submit("train", {}, label="The owner's", visitor="owner", slot="train")
    (store.home / ROOMS / f".partial-{2**22 + 1}-{HOST}-left-by-a-crash").mkdir(parents=True)
    room = Room(store, [shared.stored])
    assert {path.name for path in room.store.home.glob("runs/*")} == {shared.id, blob_run.id}
    assert not room.store.find("runs", private.id) and not Queue(room.store).recent()
    made = saved_engine.refine(saved_engine.open_run(shared.id, room.store), eta=0.8)
    room.store.delete("runs", shared.id)
    room.close()
    assert store.has("runs", shared.id) and not store.has("runs", made.id)
    assert not list((store.home / ROOMS).iterdir())


def test_the_disk_cap_takes_visitors_oldest_results_and_nothing_else(store):
    room = Room(store)
    room.disk_bytes, queue, own = 25_000, Queue(room.store), room.store
    needed, part = add(own, "needed", age=4), add(own, "part", age=3, kind="parts/of-a-run")
    old, new = add(own, "old", age=2), add(own, "new", age=1)
    queue.submit("map", {"run": needed.id}, label="", visitor="ann", slot="map")
    room.make_space(queue)
    assert [entry for entry in (needed, part, old, new) if entry.path.exists()] == [needed, new]
    room.give(new.id, "ann")
    assert [room.shows(new.path, name) for name in ("ann", "bob")] == [True, False]
    assert room.is_prepared(SHIPPED / "runs" / digest("example"))


def test_submitting_enforces_the_disk_cap(store, visit):
    visit("ann")
    services.room().disk_bytes = 0
    made = add(services.store(), "visitor's")
    refine(0.6)
    assert not made.path.exists()


def test_a_room_runs_only_the_jobs_declared_for_visitors(visit):
    visit("ann")
    assert {task for task, job in JOBS.items() if job.for_visitors} == {
        "refine",
        "evidence",
        "map",
        "curve",
        "part",
        "export",
        "repair",
        "verify",
        "kernel",
        "kernel-layers",
    }
    from_file = RepairFromFileJob("r", Contract(), "cat", 20, path="marks.csv")
    for request in (from_file, InspectJob({"data": "marks.csv"})):
        with pytest.raises(InputError, match="Visitors cannot"):
            jobs.submit(request, label="", slot=request.task)
    assert not services.queue().recent()


def test_equal_requests_share_a_job_that_no_one_visitor_can_cancel(visit):
    for name in ("ann", "bob"):
        visit(name)
        refine(0.6)
    (job,) = services.queue().recent()
    for name, state in (("eve", "queued"), ("ann", "queued"), ("bob", "cancelled")):
        visit(name)
        jobs.release("refine")
        assert services.queue().get(job.id).state == state


def test_a_full_queue_refuses_new_work_and_still_shares(visit):
    for number in range(QUEUE_JOBS):
        visit(f"visitor {number}")
        refine(number / 100)
    assert jobs.claimed("refine").ahead == QUEUE_JOBS - 1
    visit("late")
    with pytest.raises(InputError, match="queue is full"):
        refine(0.99)
    refine(0.0)
    assert jobs.claimed("refine").ahead == 0


def test_a_served_room_refuses_other_names_and_leaves_nothing_behind(store):
    with serve(store.home, "--read-only", "--allowed-hosts=class.test") as server:
        port = int(server.url.rsplit(":", 1)[1])

        def join(name):
            address = f"ws://{name}:{port}/_stcore/stream"
            with (
                socket.create_connection(("127.0.0.1", port)) as line,
                connect(address, sock=line, proxy=None),
            ):
                pass

        join("class.test")
        with pytest.raises(InvalidStatus, match="403"):
            join("other.test")
        assert list((store.home / ROOMS).iterdir())
        server.process.terminate()
        server.process.wait(60)
    assert not list((store.home / ROOMS).iterdir())
