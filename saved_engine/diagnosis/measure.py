"""Measuring a run, and the runs that test what the measurements suggest. These need torch."""

from pathlib import Path
from typing import Any

from saved_engine.diagnosis import drift
from saved_engine.diagnosis.follow_ups import follow_up, restoration
from saved_engine.diagnosis.responses import measure_responses
from saved_engine.diagnosis.restoring import restored
from saved_engine.diagnosis.stored import KIND, Diagnosis, entry_id, write_arrays
from saved_engine.diagnosis.trials import Bench, run_trials
from saved_engine.masks.pool import Pool
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.methods import Outcome
from saved_engine.pipeline.study import Study
from saved_engine.progress import Progress, silent
from saved_engine.runs.run import Run


def diagnose(run: Run, *, device: str | None = None, progress: Progress = silent) -> Diagnosis:
    """The run's diagnosis: from the store if it is there, and otherwise measured and stored."""

    def build(folder: Path) -> dict[str, Any]:
        bench = _bench(run, device, progress)
        pool = bench.study.pool(run.plan, progress)
        diagnosis = Diagnosis(
            run.layout,
            tuple(run_trials(bench, pool, progress)),
            *measure_responses(bench.study, progress),
            drift.measure_similarity(bench, progress),
        )
        return diagnosis.write(folder) | {"run": run.id, "device": str(bench.network.device)}

    return Diagnosis.read(run.store.ensure(KIND, entry_id(run, "diagnosis"), build))


def map_layers(run: Run, *, device: str | None = None, progress: Progress = silent) -> None:
    """Store a UMAP of every layer. It is a stage apart because UMAP is slow to start."""

    def build(folder: Path) -> dict[str, Any]:
        write_arrays(folder, **vars(drift.lay_out(_bench(run, device, progress), progress)))
        return {"kind": "layer maps", "run": run.id}

    run.store.ensure(KIND, entry_id(run, "maps"), build)


def restore_layer(
    run: Run, layer: str, *, device: str | None = None, progress: Progress = silent
) -> Run:
    """A new run in which every component has all of `layer`, scored on held-out inputs."""

    def find(pool: Pool) -> Outcome:
        return Outcome(restored(run, pool, layer, progress))

    plan = restoration(run, layer)
    _keep(run)
    return execute(run.store, plan, run.contract, device=device, progress=progress, find=find)


def follow(run: Run, name: str, *, device: str | None = None, progress: Progress = silent) -> Run:
    """The full-length run that `follow_ups` lists under `name`."""
    plan = follow_up(run, name).plan
    _keep(run)
    return execute(run.store, plan, run.contract, device=device, progress=progress)


def _bench(run: Run, device: str | None, progress: Progress) -> Bench:
    progress("Loading the model and the data", 0, 1)
    _keep(run)
    study = Study.open(run.store, run.plan.subject, device)
    study.logits(progress)
    return Bench(run, study)


def _keep(run: Run) -> None:
    """A run opened from a folder must be in the store before anything can start from it."""
    run.store.ensure("runs", run.id, run.entry.copier())
