"""The example runs at both levels of weights, each with its curves, its map and its diagnosis."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from saved_engine import api
from saved_engine.diagnosis.api import diagnose
from saved_engine.explaining.input_map import lay_out
from saved_engine.progress import Progress, prefixed
from saved_engine.run import open_run
from saved_engine.runs.methods import OBS
from saved_engine.storage.store import Store

# Example → the (γ, η) of its refinements with frozen weights. (0.15, 0.7) is below chance overlap.
CURVES = {
    "wordnet-bert": [(0.5, 0.7), (0.5, 0.8), (0.15, 0.7)],
    "fashion-resnet": [(0.8, 0.2), (0.5, 0.7), (0.15, 0.7)],
    "fashion-resnet-narrow": [(0.8, 0.2), (0.5, 0.7)],
    "fashion-deit": [(0.8, 0.2), (0.5, 0.7), (0.15, 0.7)],
    "fashion-resnet-aware": [(0.5, 0.7)],
}


def build(store: Store, progress: Progress) -> None:
    """The runs of earlier engines stay, since users' runs start from them, but are not listed."""
    for name, points in CURVES.items():
        told, data = prefixed(progress, name), f"example:{name.split('-')[0]}"
        with _shipping(store) as work:
            root = api.decompose(f"example:{name}", data, store=work, progress=told)
            lay_out(root.stored, told)
        store.mark_example("runs", name, root.id)
        with _shipping(store) as work:  # in which the root is the first try
            root = open_run(f"example:{name}", work)
            api.refine(root, method=OBS.name, progress=told).complete(progress=told)
            root.curve(progress=told)
            diagnose(root, progress=told)
            for gamma, eta in points:
                api.refine(root, gamma=gamma, eta=eta, progress=told)


@contextmanager
def _shipping(store: Store) -> Iterator[Store]:
    """A store to work in. All that it gains is shipped but the calibrations, which are large."""
    with tempfile.TemporaryDirectory() as home:
        yield (work := Store(home))
        for entry in work.entries("stages"):
            if entry.manifest.get("kind") == "calibration":
                work.delete("stages", entry.id)
        for folder in Path(home).iterdir():
            if folder.name in ("stages", "runs", "parts"):
                shutil.copytree(folder, store.home / folder.name, dirs_exist_ok=True)
