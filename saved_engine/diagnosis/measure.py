"""Measuring a run, and the runs that test what the measurements suggest. These need torch."""

import math
import time
from collections.abc import Callable

from saved_engine.aware.options import AwareOptions
from saved_engine.aware.retraining import retrained
from saved_engine.diagnosis import drift
from saved_engine.diagnosis.follow_ups import AWARE, follow_up, restoration
from saved_engine.diagnosis.inquiry import Diagnosis, investigate
from saved_engine.diagnosis.laboratory import Laboratory
from saved_engine.diagnosis.restoring import restored
from saved_engine.diagnosis.results import NotMeasured
from saved_engine.diagnosis.survey import LAYER_MAPS
from saved_engine.diagnosis.trials import ARRAYS
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.finding import MaskSearch, MethodResult
from saved_engine.progress import Progress, silent
from saved_engine.runs.catalogue import keep
from saved_engine.runs.run import StoredRun, Workspace
from saved_engine.storage.arrays import write_arrays
from saved_engine.storage.records import Record


def diagnose(
    run: StoredRun,
    *,
    device: str | None = None,
    progress: Progress = silent,
    budget: float | None = None,
    on_progress: Callable[[Diagnosis], None] = lambda _: None,
) -> Diagnosis:
    """The run's diagnosis. What the store lacks is measured, until `budget` seconds are over."""
    deadline = time.monotonic() + (budget or math.inf)

    def in_time(stage: str, done: int, total: int, **metrics: float) -> None:
        progress(stage, done, total, **metrics)
        if time.monotonic() > deadline:
            raise NotMeasured

    keep(run)
    return investigate(Laboratory(run, device, in_time), on_progress)


def map_layers(run: StoredRun, *, device: str | None = None, progress: Progress = silent) -> None:
    """Store a UMAP of every layer. It is a stage apart because UMAP is slow to start."""

    def build(space: Workspace) -> Record:
        lab = Laboratory(run, device, progress)
        write_arrays(space.folder / ARRAYS, vars(drift.lay_out(lab.loaded, lab.found, progress)))
        return Record()

    run.ensure(LAYER_MAPS, build=build)


def restore_layer(
    run: StoredRun, layer: str, *, device: str | None = None, progress: Progress = silent
) -> StoredRun:
    """A new run in which every component has all of `layer`, scored on held-out inputs."""

    def find(search: MaskSearch) -> MethodResult:
        return MethodResult(restored(run, search, layer))

    plan = restoration(run, layer)
    keep(run)
    return execute(run.store, plan, run.contract, device=device, progress=progress, find=find)


def follow(
    run: StoredRun, name: str, *, device: str | None = None, progress: Progress = silent
) -> StoredRun:
    """The full-length run of one of `follow_ups.NAMES`."""
    keep(run)
    if name == AWARE:
        return retrained(run, AwareOptions(), device=device, progress=progress)
    plan = follow_up(run, name).plan
    return execute(run.store, plan, run.contract, device=device, progress=progress)
