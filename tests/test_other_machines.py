"""What differs on Windows, on a Mac and on a cluster's shared disk."""

import os
import sqlite3
import subprocess
import sys

import pytest

from saved_engine.devices import halving
from saved_engine.runs.jobs import Queue
from saved_engine.storage.hosts import HOST
from saved_engine.storage.records import Record

DEAD = 2**22 + 1  # above any process number


def test_output_survives_a_narrow_encoding():
    command = [sys.executable, "-m", "saved_engine", "decompose", "--help"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert "--epsilon" in done.stdout.decode("cp1252")


def test_only_this_hosts_abandoned_work_is_cleared_at_once(store):
    names = [f"{DEAD}-{HOST}", f"{os.getpid()}-{HOST}", f"{DEAD}-elsewhere", f"{DEAD}-longago"]
    folders = [store.home / "stages" / f".partial-{name}-x" for name in names]
    for folder in folders:
        folder.mkdir(parents=True)
    os.utime(folders[-1], (0, 0))
    store.ensure("stages", "0" * 16, lambda _: Record())
    assert [folder.exists() for folder in folders] == [False, True, True, False]


def test_the_queue_needs_no_shared_memory(store):
    Queue(store)
    (file,) = store.home.glob("jobs*")
    assert sqlite3.connect(file).execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_a_macs_lack_of_memory_halves_the_batch_and_other_errors_do_not():
    def work(batch, message="MPS backend out of memory (MPS allocated: 9 GB)"):
        if batch > 8:
            raise RuntimeError(message)
        return batch

    assert halving(work, 32) == 8
    with pytest.raises(RuntimeError, match="shapes"):
        halving(lambda batch: work(batch, "shapes differ"), 32)
