"""Running the study. Each model and run is stored as it ends, so a second call carries on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from saved_engine.comparison.cases import CASES, MAX_TOKENS, SEEDS, Case, StudySources
from saved_engine.comparison.paper_study import CaseResult, PaperStudy
from saved_engine.comparison.results import RunFigures
from saved_engine.contract import Contract
from saved_engine.data.options import DataOptions
from saved_engine.data.storage import store_data
from saved_engine.errors import InputError
from saved_engine.models.options import ModelOptions
from saved_engine.pipeline import sources
from saved_engine.pipeline.execute import execute
from saved_engine.progress import Progress, prefixed, silent
from saved_engine.reference_models.api import train
from saved_engine.runs.methods import METHODS
from saved_engine.runs.plan import Plan, Settings, Subject
from saved_engine.runs.run import StoredRun
from saved_engine.storage.folders import digest
from saved_engine.storage.records import Record, to_json
from saved_engine.storage.store import Store


class TrainingRecord(Record, frozen=True):
    """Which stored model an architecture and its training data gave."""

    model: str


def run_study(
    given: StudySources,
    out: Path,
    *,
    only: Sequence[str] = tuple(CASES),
    seeds: Sequence[int] = range(SEEDS),
    device: str | None = None,
    store: Store | None = None,
    progress: Progress = silent,
    **changes: Any,
) -> PaperStudy:
    """Add to the record at `out` after every run. `changes` replace fields of each `Case`.

    The seeds are those of mask learning; each reference is trained once.
    """
    if unknown := [name for name in only if name not in CASES]:
        raise InputError(f"The study has no case '{unknown[0]}'. Use: {', '.join(CASES)}.")
    store = store or Store()
    record = PaperStudy.read(out) if out.exists() else PaperStudy()
    for name in only:
        case = replace(CASES[name], **{key: to for key, to in changes.items() if to is not None})
        subject = subject_of(case, given, device, store, prefixed(progress, case.title))
        for seed in seeds:
            for method in case.methods:
                report = prefixed(progress, f"{case.title}, {METHODS[method].title}, seed {seed}")
                settings = Settings(method, seed, case.steps, points=case.points)
                plan = Plan.cold(subject, settings, Contract())
                run = execute(store, plan, device=device, progress=report)
                record.add(CaseResult(name, method, seed, RunFigures.of(run)), _setup(run))
                record.write(out)
    return record


def subject_of(
    case: Case, given: StudySources, device: str | None, store: Store, progress: Progress
) -> Subject:
    options = DataOptions(max_rows=case.max_rows)
    read = sources.prepare_data(getattr(given, case.data), options, store, progress)
    weights = None
    if case.arch == "resnet" and given.resnet:
        model, weights = given.resnet, given.resnet_weights
    elif read.data.kind.has_tokens:
        model = trained_once(case.arch, read.data, None, device, store, progress)
    else:
        images = sources.read_source(given.cifar_train, DataOptions(), store, progress)
        model = trained_once(case.arch, images, read.data, device, store, progress)
    return sources.with_model(read, model, options, ModelOptions(weights), store).stored(store)


def trained_once(
    arch: str | None,
    data: Any,
    held_out: Any,
    device: str | None,
    store: Store,
    progress: Progress,
    **recipe: Any,
) -> str:
    """The name of the stored model that `train` gives."""

    def build(_: Path) -> TrainingRecord:
        model = train(
            arch,
            data,
            held_out=held_out,
            max_tokens=MAX_TOKENS if data.kind.has_tokens else None,
            device=device,
            store=store,
            progress=progress,
            **recipe,
        )
        return TrainingRecord(model.store_in(store))

    key = digest(arch, MAX_TOKENS, store_data(store, data), *to_json(sorted(recipe.items())))
    if (old := store.find("trainings", key)) and not store.has("models", old.manifest["model"]):
        store.delete("trainings", key)
    entry = store.ensure("trainings", key, build)
    return f"stored:{entry.record(TrainingRecord).model}"


def _setup(run: StoredRun) -> dict[str, Any]:
    record, settings = run.record, run.plan.settings
    return {
        "subject": run.plan.subject.id,
        "parameters": record.counts.reference.parameters,
        "steps": settings.steps,
        "points": settings.points,
        "model_name": record.model_name,
        "data_name": record.data_name,
        "split": record.split,
        "device": record.device,
    }
