"""Serving a room: visitors work in a throw-away copy of the store, within limits."""

import os
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from saved_engine.errors import InputError
from saved_engine.runs.jobs import Queue
from saved_engine.storage.hosts import is_abandoned, partial_prefix
from saved_engine.storage.store import ENTRY_ID, Store

if TYPE_CHECKING:
    from saved_engine.feature import JobRequest

ROOMS = "classroom"
PRIVATE = ("logpool", "logpool-stages", "uploads", "checkpoints")  # no room gets a copy of these
QUEUE_JOBS = 32
JOBS_LOOKED_AT = 8 * QUEUE_JOBS  # cancelled jobs lie between the active ones
DISK_BYTES = 1 << 30


def require_allowed(request: "JobRequest") -> None:
    if not request.for_visitors:
        raise InputError(
            "This server is read-only, and does not run this kind of job. "
            "Start SAVED on your own computer, with `saved app`, to do it there."
        )


@contextmanager
def copy_of(store: Store) -> Iterator[Store]:
    """A store with the same contents. Stored files never change, so hard links will do."""
    rooms = store.home / ROOMS
    rooms.mkdir(parents=True, exist_ok=True)
    for room in filter(is_abandoned, rooms.glob(".partial-*")):  # left by a server that was killed
        shutil.rmtree(room)
    skipped = shutil.ignore_patterns(ROOMS, ".*", "jobs*.sqlite*", "*.lock", *PRIVATE)
    with tempfile.TemporaryDirectory(prefix=partial_prefix(), dir=rooms) as home:
        shutil.copytree(store.home, home, ignore=skipped, copy_function=os.link, dirs_exist_ok=True)
        yield Store(home)


class Room:
    """What the store holds at first is prepared. Whatever appears later, visitors made."""

    def __init__(self, store: Store, disk_bytes: int = DISK_BYTES) -> None:
        self.store, self.disk_bytes = store, disk_bytes
        self._prepared = set(self._folders())
        self._owners = defaultdict[str, set[str]](set)  # by the id of an entry
        self._lock = threading.Lock()

    def give(self, entry_id: str, visitor: str) -> None:
        self._owners[entry_id].add(visitor)

    def shows(self, folder: Path, visitor: str) -> bool:
        return self.is_prepared(folder) or visitor in self._owners.get(folder.name, ())

    def is_prepared(self, folder: Path) -> bool:
        return folder in self._prepared or not folder.is_relative_to(self.store.home)

    def make_space(self, queue: Queue) -> None:
        """Delete visitors' results, oldest first, until they fit, sparing runs that jobs need."""
        in_use = {job.params.get("run") for job in queue.recent(JOBS_LOOKED_AT) if job.active}
        with self._lock:
            made = sorted(set(self._folders()) - self._prepared, key=os.path.getmtime)
            sizes = {path: sum(map(os.path.getsize, path.iterdir())) for path in made}
            for folder in made:
                if sum(sizes.values()) > self.disk_bytes and folder.name not in in_use:
                    self.store.delete(folder.parent.name, folder.name)
                    del sizes[folder]

    def _folders(self) -> list[Path]:
        found = self.store.home.glob("*/*/manifest.json")
        return [path.parent for path in found if ENTRY_ID.fullmatch(path.parent.name)]
