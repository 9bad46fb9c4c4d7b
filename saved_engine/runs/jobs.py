"""The job queue. It lives in SQLite beside the runs, so a job outlives the page that asked.

Each host has its own, with SQLite's plain journal, which also works on a network disk.
"""

import json
import os
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from saved_engine.errors import InputError
from saved_engine.storage.folders import digest
from saved_engine.storage.hosts import HOST, is_alive
from saved_engine.storage.store import Store

SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY, task TEXT, params TEXT, label TEXT, state TEXT, queued REAL,
    worker INTEGER, report TEXT, result TEXT, error TEXT);
CREATE TABLE IF NOT EXISTS claims (visitor TEXT, slot TEXT, job TEXT, PRIMARY KEY (visitor, slot));
CREATE TABLE IF NOT EXISTS origins (visitor TEXT, slot TEXT, url TEXT, PRIMARY KEY (visitor, slot));
CREATE TABLE IF NOT EXISTS places (job TEXT PRIMARY KEY, slot TEXT, url TEXT);
CREATE TABLE IF NOT EXISTS stops (job TEXT PRIMARY KEY);
"""
ACTIVE = "state IN ('queued', 'running')"
WORKER_LOST = (
    "The worker stopped before it finished: it was killed or ran out of memory. "
    "No stored run was harmed, and another try resumes where it can."
)


@dataclass(frozen=True)
class JobProgress:
    """How far a running job has come."""

    stage: str = "Starting"
    done: int = 0
    total: int = 1
    seconds_left: float | None = None  # of this stage
    history: tuple[dict[str, Any], ...] = ()  # {"stage", "done", **metrics}, oldest first
    preview: list[list[int]] | None = None  # of the masks being learned, from `mask_preview`

    def latest(self, metric: str) -> float | None:
        return next((row[metric] for row in reversed(self.history) if metric in row), None)


@dataclass(frozen=True)
class Job:
    id: str
    task: str
    params: dict[str, Any]
    label: str
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    ahead: int  # jobs that run before this one
    report: JobProgress
    result: dict[str, Any]
    error: str

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")


def job_id(task: str, params: dict[str, Any]) -> str:
    """Equal requests have one id, and so share one job."""
    return digest(task, params)


class Queue:
    """Visitors claim jobs, one per slot. A job that nobody claims any more is cancelled."""

    def __init__(
        self, store: Store, *, capacity: int | None = None, spare_time: Sequence[str] = ()
    ) -> None:
        """The tasks in `spare_time` run only while no other waits."""
        self.store = store
        self.capacity = capacity
        self._spare = "task IN ({})".format(", ".join(f"'{task}'" for task in spare_time))
        with self._connect() as db:
            db.executescript(SCHEMA)

    def submit(
        self,
        task: str,
        params: dict[str, Any],
        *,
        label: str,
        visitor: str,
        slot: str,
        origin: str = "",
    ) -> str:
        """Queue a request or join an equal one. It replaces the visitor's last in this slot.

        `origin` is the address of the view that it was asked from.
        """
        name = job_id(task, params)
        with self._transaction() as db:
            db.execute("REPLACE INTO claims VALUES (?, ?, ?)", (visitor, slot, name))
            db.execute("REPLACE INTO origins VALUES (?, ?, ?)", (visitor, slot, origin))
            db.execute("REPLACE INTO places VALUES (?, ?, ?)", (name, slot, origin))
            self._cancel_unclaimed(db)
            active = [row["id"] for row in db.execute(f"SELECT id FROM jobs WHERE {ACTIVE}")]
            if name in active:
                return name
            if self.capacity is not None and len(active) >= self.capacity:
                raise InputError(f"The queue is full, with {len(active)} jobs. Try again shortly.")
            db.execute("DELETE FROM stops WHERE job = ?", (name,))
            db.execute(
                "REPLACE INTO jobs VALUES (?, ?, ?, ?, 'queued', ?, NULL, '{}', '{}', '')",
                (name, task, json.dumps(params), label, time.time()),
            )
        return name

    def release(self, *, visitor: str, slot: str) -> None:
        """Give up a claim. The job goes on if someone else still wants it."""
        with self._transaction() as db:
            db.execute("DELETE FROM claims WHERE visitor = ? AND slot = ?", (visitor, slot))
            self._cancel_unclaimed(db)

    def claims(self, visitor: str) -> dict[str, str]:
        """Slot → job id."""
        with self._connect() as db:
            rows = db.execute("SELECT slot, job FROM claims WHERE visitor = ?", (visitor,))
            return {row["slot"]: row["job"] for row in rows}

    def origin(self, *, visitor: str, slot: str) -> str:
        with self._connect() as db:
            query = "SELECT url FROM origins WHERE visitor = ? AND slot = ?"
            return next((row["url"] for row in db.execute(query, (visitor, slot))), "")

    def place(self, name: str) -> tuple[str, str]:
        """The slot and the origin of the latest request for a job."""
        with self._connect() as db:
            row = db.execute("SELECT slot, url FROM places WHERE job = ?", (name,)).fetchone()
        return (row["slot"], row["url"]) if row else (name, "")

    def cancel_on(self, runs: Collection[str]) -> bool:
        """Cancel every job on these runs, whoever asked for it. True if there was one."""
        active = self._select(f"WHERE {ACTIVE} LIMIT ?", -1)
        doomed = [job for job in active if job.params.get("run") in runs]
        for job in doomed:
            self.cancel(job.id)
        return bool(doomed)

    def cancel(self, name: str) -> None:
        with self._transaction() as db:
            db.execute("DELETE FROM claims WHERE job = ?", (name,))
            self._cancel_unclaimed(db)

    def forget(self, name: str) -> None:
        """Take a job that is over off the list."""
        with self._transaction() as db:
            db.execute(f"DELETE FROM jobs WHERE id = ? AND NOT {ACTIVE}", (name,))

    def get(self, name: str) -> Job | None:
        return next(iter(self._select("WHERE id = ?", name)), None)

    def recent(self, count: int = 20) -> list[Job]:
        return self._select("ORDER BY queued DESC LIMIT ?", count)

    def unfinished(self) -> list[Job]:
        """The newest first, without those for spare time, which pages ask for by themselves."""
        return self._select(f"WHERE state != ? AND NOT {self._spare} ORDER BY queued DESC", "done")

    def lost(self) -> list[Job]:
        """Those of `unfinished` whose worker died."""
        suspect = f"WHERE (state = 'running' OR error = ?) AND NOT {self._spare}"
        jobs = self._select(f"{suspect} ORDER BY queued DESC", WORKER_LOST)
        return [job for job in jobs if job.error == WORKER_LOST]

    def take(self) -> Job | None:
        """Give the oldest queued job to the worker whose turn it is."""
        with self._transaction() as db:
            orphans = "UPDATE jobs SET state = 'failed', error = ? WHERE state = 'running'"
            db.execute(orphans, (WORKER_LOST,))
            waiting = f"SELECT id FROM jobs WHERE state = 'queued' ORDER BY {self._spare}, queued"
            if row := db.execute(waiting).fetchone():
                running = "UPDATE jobs SET state = 'running', worker = ? WHERE id = ?"
                db.execute(running, (os.getpid(), row["id"]))
        return self.get(row["id"]) if row else None

    def step_aside(self, name: str) -> bool:
        """Put a spare-time job back in the queue if another kind waits. True if it went back."""
        urgent = f"SELECT 1 FROM jobs WHERE state = 'queued' AND NOT {self._spare}"
        running = f"id = ? AND state = 'running' AND {self._spare}"
        with self._transaction() as db:
            query = f"UPDATE jobs SET state = 'queued' WHERE {running} AND EXISTS ({urgent})"
            return db.execute(query, (name,)).rowcount > 0

    def ask_to_stop(self, name: str) -> None:
        """Have the job judge the masks that it is learning, as they are."""
        with self._transaction() as db:
            db.execute("REPLACE INTO stops VALUES (?)", (name,))

    def take_stop(self, name: str) -> bool:
        with self._transaction() as db:
            return db.execute("DELETE FROM stops WHERE job = ?", (name,)).rowcount > 0

    def update(self, name: str, **columns: str) -> bool:
        """Write to a running job. False means that it was cancelled meanwhile."""
        settings = ", ".join(f"{column} = ?" for column in columns)
        with self._transaction() as db:
            query = f"UPDATE jobs SET {settings} WHERE id = ? AND state = 'running'"
            return db.execute(query, (*columns.values(), name)).rowcount > 0

    def _select(self, clause: str, value: object) -> list[Job]:
        earlier = f"{ACTIVE} AND NOT {self._spare} AND other.queued < jobs.queued"
        ahead = f"SELECT count(*) FROM jobs AS other WHERE {earlier}"
        with self._connect() as db:
            rows = db.execute(f"SELECT *, ({ahead}) AS ahead FROM jobs {clause}", (value,))
            return [self._job(dict(row)) for row in rows.fetchall()]

    def _job(self, row: dict[str, Any]) -> Job:
        lost = row["state"] == "running" and not is_alive(row["worker"])
        if lost and self.update(row["id"], state="failed", error=WORKER_LOST):
            row |= {"state": "failed", "error": WORKER_LOST}
        return Job(
            **{key: row[key] for key in ("id", "task", "label", "state", "ahead", "error")},
            params=json.loads(row["params"]),
            report=JobProgress(**json.loads(row["report"])),
            result=json.loads(row["result"]),
        )

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        path = self.store.home / f"jobs-{HOST}.sqlite"
        try:
            with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
                db.row_factory = sqlite3.Row
                db.execute("PRAGMA synchronous = OFF")  # progress is not worth a wait for the disk
                yield db
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"The job queue cannot be used: {error}. If the disk is full, free some space. "
                f"Otherwise stop the server and delete {path}, which holds no results."
            ) from error

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connect() as db, db:
            db.execute("BEGIN IMMEDIATE")
            yield db

    @staticmethod
    def _cancel_unclaimed(db: sqlite3.Connection) -> None:
        unclaimed = "id NOT IN (SELECT job FROM claims)"
        db.execute(f"UPDATE jobs SET state = 'cancelled' WHERE {ACTIVE} AND {unclaimed}")
