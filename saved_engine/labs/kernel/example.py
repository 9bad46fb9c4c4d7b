"""The kernel lab's shipped results: the theory's maps and the deep-network sweeps."""

from saved_engine.labs.kernel.deep.runner import run_experiment
from saved_engine.labs.kernel.deep.sweeps import SHIPPED
from saved_engine.labs.kernel.maps import ensure_maps
from saved_engine.progress import Progress, prefixed
from saved_engine.storage.store import Store


def build(store: Store, progress: Progress) -> None:
    ensure_maps(store)
    for experiment in SHIPPED:
        run_experiment(store, experiment, prefixed(progress, experiment.title), "cpu")
