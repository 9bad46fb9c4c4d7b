"""The worker's entry points to the diagnosis. See `runs.tasks`."""

from typing import Any

from saved_engine.diagnosis import measure
from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store


def diagnose(store: Store, progress: Progress, *, run: str) -> dict[str, Any]:
    measure.diagnose(stored_run(run, store), progress=progress)
    return {}


def map_layers(store: Store, progress: Progress, *, run: str) -> dict[str, Any]:
    measure.map_layers(stored_run(run, store), progress=progress)
    return {}


def restore(store: Store, progress: Progress, *, run: str, layer: str) -> dict[str, Any]:
    return {"run": measure.restore_layer(stored_run(run, store), layer, progress=progress).id}


def follow(store: Store, progress: Progress, *, run: str, name: str) -> dict[str, Any]:
    return {"run": measure.follow(stored_run(run, store), name, progress=progress).id}
