"""A diagnosis for every example run, with the runs that it promises."""

import shutil

from saved_engine.contract import Contract
from saved_engine.diagnosis.inquiry import investigate
from saved_engine.diagnosis.measure import diagnose
from saved_engine.diagnosis.results import StoredResults
from saved_engine.diagnosis.trials import KIND
from saved_engine.progress import Progress, prefixed
from saved_engine.run import open_run
from saved_engine.runs.stored_run import StoredRun
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store


def build(store: Store, progress: Progress) -> None:
    """Compute in the user's store, where stages survive an interruption; ship only the results."""
    workshop, wanted = Store(), set[str]()
    for name, run_id in store.examples("runs").items():
        run = open_run(run_id, workshop)
        diagnose(run, device="cpu", progress=prefixed(progress, name))
        results = _Noting(run)
        investigate(results)
        for kind, entry in results.used:
            wanted.add(store.ensure(kind, entry.id, entry.copier()).id)
    for entry in list(store.entries(KIND)):
        if entry.id not in wanted:  # it belongs to a run that has been rebuilt since
            shutil.rmtree(entry.path)


class _Noting(StoredResults):
    """Notes the entries that a diagnosis is read from."""

    def __init__(self, run: StoredRun) -> None:
        super().__init__(run)
        self.used: list[tuple[str, Entry]] = []
        self.survey()

    def refined(self, contract: Contract) -> StoredRun:
        run = super().refined(contract)
        self.used.append(("runs", run.entry))
        return run

    def _entry(self, name: str) -> Entry:
        self.used.append((KIND, entry := super()._entry(name)))
        return entry
