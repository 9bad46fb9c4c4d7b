"""Visitors work in a throw-away store of their own, which holds only what has been shared."""

import os
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from saved_engine.errors import InputError
from saved_engine.runs.exchange import import_zip, zipped
from saved_engine.runs.jobs import Queue
from saved_engine.runs.run import StoredRun
from saved_engine.storage.hosts import abandoned_in, partial_prefix
from saved_engine.storage.store import ENTRY_ID, Store

if TYPE_CHECKING:
    from saved_engine.feature import JobRequest

ROOMS = "classroom"
QUEUE_JOBS = 32
JOBS_LOOKED_AT = 8 * QUEUE_JOBS  # cancelled jobs lie between the active ones
DISK_BYTES = 1 << 30


def require_allowed(request: "JobRequest") -> None:
    if not request.for_visitors:
        raise InputError(
            "Visitors cannot start this kind of job. Sign in, or start SAVED on your own "
            "computer with `saved app`."
        )


class Room:
    """What its store holds at first is prepared. Whatever appears later, visitors made."""

    def __init__(self, owners: Store, shared: Sequence[StoredRun] = ()) -> None:
        (rooms := owners.home / ROOMS).mkdir(exist_ok=True)
        for left in abandoned_in(rooms):
            shutil.rmtree(left, ignore_errors=True)
        self.store = Store(tempfile.mkdtemp(prefix=partial_prefix(), dir=rooms))
        for run in shared:
            self._share(run)
        self.disk_bytes, self._prepared = DISK_BYTES, set(self._folders())
        self._owners = defaultdict[str, set[str]](set)  # by the id of an entry
        self._lock = threading.Lock()

    def _share(self, run: StoredRun) -> None:
        """As its zip has it, and with its diagnosis and the cached stages that make it quick."""
        arrived, stages = import_zip(zipped(run), self.store), run.store.entries("stages")
        found = [
            ("stages", one) for one in stages if one.manifest.get("subject") == run.plan.subject.id
        ]
        for kind in {arrived.parts_kind, arrived.root.parts_kind}:
            found += [(kind, part) for part in run.store.entries(kind)]
        for kind, entry in found:
            self.store.ensure(kind, entry.id, entry.copier())

    def close(self) -> None:
        shutil.rmtree(self.store.home, ignore_errors=True)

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
                if sum(sizes.values()) > self.disk_bytes and not in_use & set(folder.parts[-2:]):
                    self.store.delete(str(folder.parent.relative_to(self.store.home)), folder.name)
                    del sizes[folder]

    def _folders(self) -> list[Path]:
        home = self.store.home
        found = (*home.glob("*/*/manifest.json"), *home.glob("parts/*/*/manifest.json"))
        return [path.parent for path in found if ENTRY_ID.fullmatch(path.parent.name)]
