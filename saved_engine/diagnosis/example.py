"""A diagnosis, with its maps, for every example run."""

import shutil

from saved_engine.diagnosis.measure import diagnose, map_layers
from saved_engine.diagnosis.stored import KIND, entry_id
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store

PARTS = ("diagnosis", "maps")


def build(store: Store, progress: Progress) -> None:
    """Compute in the user's store, where stages survive an interruption; ship only the results."""
    workshop, wanted = Store(), set()
    for name, run_id in store.examples("runs").items():
        run, report = stored_run(run_id, workshop), prefixed(progress, name)
        diagnose(run, device="cpu", progress=report)
        map_layers(run, device="cpu", progress=report)
        for entry in (workshop.get(KIND, entry_id(run, part)) for part in PARTS):
            wanted.add(store.ensure(KIND, entry.id, entry.copier()).id)
    for entry in list(store.entries(KIND)):
        if entry.id not in wanted:  # it belongs to a run that has been rebuilt since
            shutil.rmtree(entry.path)
