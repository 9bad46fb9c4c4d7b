"""From a run to the same run of a decomposition-aware model."""

from dataclasses import replace

from saved_engine.aware.options import AwareOptions
from saved_engine.aware.training import train_aware
from saved_engine.models.model import Model
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress, silent
from saved_engine.runs.methods import LBMASK
from saved_engine.runs.run import StoredRun
from saved_engine.storage.records import to_json


def retrained(
    run: StoredRun, options: AwareOptions, *, device: str | None = None, progress: Progress = silent
) -> StoredRun:
    """Retrain the run's model, and decompose the result from a cold start.

    The held-out rows, the settings and the level of weights stay, so the verdicts can be compared.
    """
    store, subject = run.store, run.plan.subject
    model = retrained_model(run, options, device=device, progress=progress)
    # LBMask finds the masks that the model was trained for; OBS often does not.
    refits = run.plan.settings.refits
    plan = run.root.plan.derived(run.contract, warm=False, method=LBMASK.name, compensate=refits)
    plan = replace(plan, subject=replace(subject, model=model.store_in(store)))
    return execute(store, plan, run.contract, device=device, progress=progress)


def retrained_model(
    run: StoredRun, options: AwareOptions, *, device: str | None = None, progress: Progress = silent
) -> Model:
    """A copy of the run's model, trained on the run's training rows to meet its contract."""
    loaded = LoadedSubject.open(run.store, run.plan.subject, device)
    seed = run.root.plan.settings.seed
    rows = loaded.data.subset(loaded.split.train)
    request = run.plan.subject.id, to_json(options), run.contract.thresholds(), seed
    with run.store.checkpoint("aware", *request) as saved:
        return train_aware(loaded.model, rows, options, run.contract, seed, progress, saved)
