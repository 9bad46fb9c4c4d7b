"""A diagnosis for every example run, with the runs that it promises."""

import shutil
import tempfile
from pathlib import Path

from saved_engine.diagnosis.measure import diagnose
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store


def build(store: Store, progress: Progress) -> None:
    """In a store of its own, so that the cached stages are not shipped."""
    with tempfile.TemporaryDirectory() as home:
        for name, run_id in store.examples("runs").items():
            diagnose(
                stored_run(run_id, Store(home)), device="cpu", progress=prefixed(progress, name)
            )
        for kind in ("runs", "parts"):
            if Path(home, kind).exists():
                shutil.copytree(Path(home, kind), store.home / kind, dirs_exist_ok=True)
