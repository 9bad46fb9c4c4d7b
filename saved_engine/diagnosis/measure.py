"""Measuring a run, and the runs that test what the measurements suggest. These need torch."""

from dataclasses import replace
from pathlib import Path

from saved_engine.diagnosis import drift
from saved_engine.diagnosis.follow_ups import follow_up, restoration
from saved_engine.diagnosis.responses import measure_responses
from saved_engine.diagnosis.restoring import restored
from saved_engine.diagnosis.stored import (
    KIND,
    Diagnosis,
    DiagnosisRecord,
    LayerMapsRecord,
    entry_id,
    write_arrays,
)
from saved_engine.diagnosis.trials import TrialScorer, run_trials
from saved_engine.masks.pool import TrainingPool
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.methods import MethodResult
from saved_engine.progress import Progress, silent
from saved_engine.runs.catalogue import keep
from saved_engine.runs.stored_run import StoredRun


def diagnose(
    run: StoredRun, *, device: str | None = None, progress: Progress = silent
) -> Diagnosis:
    """The run's diagnosis: from the store if it is there, and otherwise measured and stored."""

    def build(folder: Path) -> DiagnosisRecord:
        scorer = replace(_scorer(run, device, progress), checkpoint=checkpoint)
        pool = scorer.loaded.pool(run.plan, progress)
        diagnosis = Diagnosis(
            run.layout,
            tuple(run_trials(scorer, pool, progress)),
            *measure_responses(scorer.loaded, progress),
            drift.measure_similarity(scorer, progress),
        )
        return diagnosis.write(folder, run.id, str(scorer.network.device))

    with run.store.checkpoint(entry_id(run, "diagnosis")) as checkpoint:
        return Diagnosis.read(run.store.ensure(KIND, entry_id(run, "diagnosis"), build))


def map_layers(run: StoredRun, *, device: str | None = None, progress: Progress = silent) -> None:
    """Store a UMAP of every layer. It is a stage apart because UMAP is slow to start."""

    def build(folder: Path) -> LayerMapsRecord:
        write_arrays(folder, **vars(drift.lay_out(_scorer(run, device, progress), progress)))
        return LayerMapsRecord(run.id)

    run.store.ensure(KIND, entry_id(run, "maps"), build)


def restore_layer(
    run: StoredRun, layer: str, *, device: str | None = None, progress: Progress = silent
) -> StoredRun:
    """A new run in which every component has all of `layer`, scored on held-out inputs."""

    def find(pool: TrainingPool) -> MethodResult:
        return MethodResult(restored(run, pool, layer, progress))

    plan = restoration(run, layer)
    keep(run)
    return execute(run.store, plan, run.contract, device=device, progress=progress, find=find)


def follow(
    run: StoredRun, name: str, *, device: str | None = None, progress: Progress = silent
) -> StoredRun:
    """The full-length run that `follow_ups` lists under `name`."""
    plan = follow_up(run, name).plan
    keep(run)
    return execute(run.store, plan, run.contract, device=device, progress=progress)


def _scorer(run: StoredRun, device: str | None, progress: Progress) -> TrialScorer:
    progress("Loading the model and the data", 0, 1)
    keep(run)
    loaded = LoadedSubject.open(run.store, run.plan.subject, device)
    loaded.logits(progress)
    return TrialScorer(run, loaded)
