"""Run an experiment once and keep it in the store."""

import json
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from saved_engine.labs.kernel import KIND
from saved_engine.labs.kernel.deep.experiment import Experiment, ExperimentRecord
from saved_engine.labs.kernel.deep.images import (
    ImagePool,
    assign_classes,
    compose,
    shrink,
    split_pools,
)
from saved_engine.labs.kernel.tasks import Ints
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.storage.folders import Entry
from saved_engine.storage.store import Store

TRIALS = "trials.json"


def fashion_images(first: int | None = None) -> tuple[NDArray[np.uint8], Ints]:
    """The shipped Fashion-MNIST pictures [image, 28, 28] and their class numbers."""
    from saved_engine.data import read_data

    data = read_data("example:fashion")
    data = data if first is None else data.subset(range(first))
    classes = np.array([data.classes.index(name) for name in data.rows["label"]])
    return data.pixels(data.native_spec())[:, 0], classes


@cache
def fashion_pools() -> tuple[ImagePool, ImagePool]:
    """The training pool and the test pool."""
    return split_pools(shrink(*fashion_images()))


@cache
def sample_inputs(task: str, distance: int, count: int = 6) -> NDArray[np.float32]:
    """A few inputs to look at: [input, component, height, width]."""
    items, rng = Experiment(task=task).build_task().items, np.random.default_rng(0)
    pool, chosen = shrink(*fashion_images(first=200)), rng.choice(len(items), count, replace=False)
    return compose(pool, assign_classes(items, rng), chosen, distance, rng).pixels


def run_experiment(
    store: Store, experiment: Experiment, progress: Progress = silent, device: str | None = None
) -> Entry:
    """The stored result of `experiment`, trained first if need be."""

    def build(folder: Path) -> ExperimentRecord:
        from saved_engine.devices import pick_device
        from saved_engine.labs.kernel.deep.training import run_trial

        chosen, trials = pick_device(device), []
        for repeat in range(experiment.repeats):
            report = prefixed(progress, f"Network {repeat + 1} of {experiment.repeats}")
            trial = run_trial(experiment, experiment.seed + repeat, fashion_pools(), chosen, report)
            trials.append(asdict(trial))
        rounded = json.loads(
            json.dumps(trials), parse_float=lambda text: float(f"{float(text):.5g}")
        )
        (folder / TRIALS).write_text(json.dumps(rounded, separators=(",", ":")), encoding="utf-8")
        return ExperimentRecord(experiment, chosen.type)

    return store.ensure(KIND, experiment.id, build)
