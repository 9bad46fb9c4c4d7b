"""Running the study. Each model and run is stored as it ends, so a second call carries on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from saved_engine import api
from saved_engine.comparison.cases import CASES, MAX_TOKENS, SEEDS, Case, Sources
from saved_engine.comparison.record import Record, Trial
from saved_engine.comparison.results import Result
from saved_engine.contract import Contract
from saved_engine.data.storage import store_data
from saved_engine.errors import InputError
from saved_engine.models.options import ModelOptions
from saved_engine.pipeline import sources
from saved_engine.pipeline.execute import execute
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.runs.plan import METHODS, Plan, Settings, Subject
from saved_engine.runs.run import Run
from saved_engine.storage.folders import digest
from saved_engine.storage.store import Store


def run_study(
    given: Sources,
    out: Path,
    *,
    only: Sequence[str] = tuple(CASES),
    seeds: Sequence[int] = range(SEEDS),
    device: str | None = None,
    store: Store | None = None,
    progress: Progress = silent,
    **changes: Any,
) -> Record:
    """Add to the record at `out` after every run. `changes` replace fields of each `Case`.

    The seeds are those of mask learning; each reference is trained once.
    """
    if unknown := [name for name in only if name not in CASES]:
        raise InputError(f"The study has no case '{unknown[0]}'. Use: {', '.join(CASES)}.")
    store = store or Store()
    record = Record.read(out) if out.exists() else Record()
    for name in only:
        case = replace(CASES[name], **{key: to for key, to in changes.items() if to is not None})
        subject = subject_of(case, given, device, store, prefixed(progress, case.title))
        for seed in seeds:
            for method in case.methods:
                report = prefixed(progress, f"{case.title}, {METHODS[method]}, seed {seed}")
                settings = Settings(method, seed, case.steps, points=case.points)
                plan = Plan.cold(subject, settings, Contract())
                run = execute(store, plan, device=device, progress=report)
                record.add(Trial(name, method, seed, Result.of(run)), _setup(run))
                record.write(out)
    return record


def subject_of(
    case: Case, given: Sources, device: str | None, store: Store, progress: Progress
) -> Subject:
    options = sources.DataOptions(max_rows=case.max_rows)
    read = sources.prepare_data(getattr(given, case.data), options, store, progress)
    weights = None
    if case.arch == "resnet" and given.resnet:
        model, weights = given.resnet, given.resnet_weights
    elif read.data.kind == "text":
        model = _trained(case.arch, read.data, None, device, store, progress)
    else:
        images = sources.read_source(given.cifar_train, sources.DataOptions(), store, progress)
        model = _trained(case.arch, images, read.data, device, store, progress)
    return sources.with_model(read, model, options, ModelOptions(weights), store).stored(store)


def _trained(
    arch: str, data: Any, held_out: Any, device: str | None, store: Store, progress: Progress
) -> str:
    def build(_: Path) -> dict[str, Any]:
        how: dict[str, Any] = {"device": device, "store": store, "progress": progress}
        model = api.train(arch, data, held_out=held_out, max_tokens=MAX_TOKENS, **how)
        return {"model": model.store_in(store)}

    entry = store.ensure("trainings", digest(arch, MAX_TOKENS, store_data(store, data)), build)
    return f"stored:{entry.manifest['model']}"


def _setup(run: Run) -> dict[str, Any]:
    manifest, settings = run.manifest, run.plan.settings
    return {
        "subject": run.plan.subject.id,
        "parameters": manifest["counts"]["reference"]["parameters"],
        "steps": settings.steps,
        "points": settings.points,
        **{key: manifest[key] for key in ("model_name", "data_name", "split", "device")},
    }
