"""Entries made from one run's masks, such as proofs, exports and the records of repairs."""

from dataclasses import dataclass

from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.folders import Builder, Entry, digest


@dataclass(frozen=True, eq=False)
class Derived:
    kind: str  # of entry in the store
    run: StoredRun
    request: tuple[object, ...] = ()  # whatever else determines it

    @property
    def id(self) -> str:
        return digest(self.kind, self.run.masks_id, *self.request)

    @property
    def known_ids(self) -> list[str]:
        """Format 1 keyed these on the run's id alone. Such a key holds while the store still has
        the very run that format 1 wrote: a run made or imported again has a later format."""
        run, own = self.run, self.run.store.find("runs", self.run.id)
        if not (own and own.manifest["format"] == 1 and own.files == run.whole.files):
            return [self.id]
        return [self.id, digest(self.kind, run.id, *self.request) if self.request else run.id]

    def find(self) -> Entry | None:
        found = (self.run.store.find(self.kind, entry_id) for entry_id in self.known_ids)
        return next(filter(None, found), None)

    def ensure(self, build: Builder) -> Entry:
        return self.find() or self.run.store.ensure(self.kind, self.id, build)
