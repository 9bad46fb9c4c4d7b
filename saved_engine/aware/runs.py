"""From a run to the same run of a decomposition-aware model."""

from dataclasses import replace
from typing import Any

from saved_engine.aware.options import AwareOptions
from saved_engine.aware.training import train_aware
from saved_engine.contract import THRESHOLDS
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.study import Study
from saved_engine.progress import Progress, silent
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.plan import Plan
from saved_engine.runs.run import Run
from saved_engine.storage.store import Store


def retrained(
    run: Run, options: AwareOptions, *, device: str | None = None, progress: Progress = silent
) -> Run:
    """Train the run's model on its fit rows, and decompose the result from a cold start.

    The held-out rows and the settings stay as they were, so the two verdicts can be compared.
    """
    store, subject = run.store, run.plan.subject
    settings = replace(run.root.plan.settings, method="lbmask")
    study = Study.open(store, subject, device)
    rows = study.data.subset(study.split.train)
    model = train_aware(
        study.model, rows, options, run.contract, seed=settings.seed, progress=progress
    )
    plan = Plan.cold(replace(subject, model=model.store_in(store)), settings, run.contract)
    return execute(store, plan, run.contract, device=device, progress=progress)


def aware_task(store: Store, progress: Progress, *, run: str, **options: Any) -> dict[str, Any]:
    """`options` are thresholds and fields of `AwareOptions`."""
    thresholds = {name: options.pop(name, None) for name in THRESHOLDS}
    before = stored_run(run, store)
    before = before.under(before.contract.changed(**thresholds))
    return {"run": retrained(before, AwareOptions(**options), progress=progress).id}
