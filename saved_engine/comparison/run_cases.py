"""Running the two studies. Each model and run is stored as it ends, so a second call carries on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from saved_engine.analysis.capacity import CapacityStudy, ModelResult
from saved_engine.aware.options import AwareOptions
from saved_engine.comparison.cases import (
    CAPACITY_CASES,
    CASES,
    CIFAR,
    MAX_TOKENS,
    Case,
    StudyOptions,
)
from saved_engine.comparison.paper_study import CaseResult, PaperStudy
from saved_engine.comparison.results import RunFigures
from saved_engine.contract import Contract
from saved_engine.data.options import DataOptions
from saved_engine.data.storage import store_data
from saved_engine.errors import InputError
from saved_engine.estimates.spare_capacity import halving_error
from saved_engine.models.options import ModelOptions
from saved_engine.pipeline import sources
from saved_engine.pipeline.execute import execute
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.progress import Progress, prefixed
from saved_engine.reference_models.api import train
from saved_engine.runs.catalogue import refinement
from saved_engine.runs.methods import METHODS
from saved_engine.runs.plan import Plan, Settings, Subject
from saved_engine.runs.run import StoredRun
from saved_engine.storage.folders import digest
from saved_engine.storage.records import Record, to_json
from saved_engine.storage.store import Store
from saved_engine.verdict import Verdict


class TrainingRecord(Record, frozen=True):
    """Which stored model an architecture and its training data gave."""

    model: str


@dataclass(frozen=True)
class StudyRunner:
    """It adds each result to the record at `out` as it comes."""

    options: StudyOptions
    out: Path
    store: Store
    progress: Progress

    def paper_questions(self) -> PaperStudy:
        """The seeds are those of mask learning; each reference is trained once."""
        record = PaperStudy.read(self.out) if self.out.exists() else PaperStudy()
        seeds = range(self.options.seed, self.options.seed + self.options.seeds)
        for name, case in self._chosen(CASES).items():
            subject = self._subject(case, self.options.resnet if case.arch == "resnet" else None)
            for seed in seeds:
                for run in self._runs(case, subject, seed):
                    alone = _as_first_try(run)
                    figures = replace(RunFigures.of(run), bound=alone.bound, clauses=alone.statuses)
                    record.add(CaseResult(name, run.plan.method.name, seed, figures), _setup(run))
                    record.write(self.out)
        return record

    def capacity(self) -> CapacityStudy:
        for name, case in self._chosen(CAPACITY_CASES).items():
            subject = self._subject(case, training_images=self.options.max_rows)
            frozen, *others = self._runs(case, subject, self.options.seed, verdict_only=True)
            refitted = others[0] if others else self._compensated(frozen)
            loaded = LoadedSubject.open(self.store, subject, self.options.device)
            earlier = CapacityStudy.read(self.out).results if self.out.exists() else []
            by_case = {one.case: one for one in earlier}
            by_case[name] = _result(name, frozen, refitted, loaded)
            in_order = [by_case[one] for one in CAPACITY_CASES if one in by_case]
            CapacityStudy(in_order).write(self.out)
        return CapacityStudy.read(self.out)

    def _chosen(self, cases: dict[str, Case]) -> dict[str, Case]:
        """Those that were asked for, with what the options change in them."""
        names = self.options.only or cases
        if unknown := [name for name in names if name not in cases]:
            raise InputError(f"The study has no case '{unknown[0]}'. Use: {', '.join(cases)}.")
        asked = {key: getattr(self.options, key) for key in ("steps", "points", "max_rows")}
        changes = {key: to for key, to in asked.items() if to is not None}
        return {name: replace(cases[name], **changes) for name in names}

    def _runs(
        self, case: Case, subject: Subject, seed: int, verdict_only: bool = False
    ) -> Iterator[StoredRun]:
        """One for each of the case's methods."""
        device = self.options.device
        for method in case.methods:
            told = prefixed(self.progress, f"{case.title}, {METHODS[method].title}, seed {seed}")
            settings = Settings(method, seed, case.steps, points=case.points)
            plan = Plan.cold(subject, settings, Contract())
            yield execute(self.store, plan, None, device, told, verdict_only=verdict_only)

    def _compensated(self, run: StoredRun) -> StoredRun:
        """LBMask finds the masks that an aware model was trained for, and OBS often does not."""
        plan = refinement(run, run.contract, compensate=True)
        return execute(run.store, plan, None, self.options.device, self.progress, verdict_only=True)

    def _subject(
        self, case: Case, own_model: str | None = None, training_images: int | None = None
    ) -> Subject:
        """CIFAR-10 models train on its training images, and are decomposed on its test images."""
        given, store, progress = self.options, self.store, prefixed(self.progress, case.title)
        source = getattr(given, case.data, case.data)
        read = sources.prepare_data(source, DataOptions(max_rows=case.max_rows), store, progress)
        if own_model:
            weights = ModelOptions(given.resnet_weights)
            return sources.with_model(read, own_model, weights).stored(store)
        data, held_out = read.data, None
        if case.data == CIFAR:
            limit, held_out = DataOptions(max_rows=training_images), read.data
            data = sources.read_source(given.cifar_train, limit, store, progress)
        model = self._trained(case.arch, data, held_out, progress, **case.recipe)
        if case.family == "aware":
            model = self._trained(None, data, held_out, progress, model=model, aware=AwareOptions())
        return sources.with_model(read, model, ModelOptions()).stored(store)

    def _trained(
        self, arch: str | None, data: Any, held_out: Any, progress: Progress, **recipe: Any
    ) -> str:
        """The name of the stored model that `train` gives, which is trained only once."""
        store, tokens = self.store, MAX_TOKENS if arch and data.kind.has_tokens else None
        how: dict[str, Any] = {"device": self.options.device, "store": store, "progress": progress}

        def build(_: Path) -> TrainingRecord:
            model = train(arch, data, held_out=held_out, max_tokens=tokens, **how, **recipe)
            return TrainingRecord(model.store_in(store))

        key = digest(arch, MAX_TOKENS, store_data(store, data), *to_json(sorted(recipe.items())))
        if (old := store.find("trainings", key)) and not store.has("models", old.manifest["model"]):
            store.delete("trainings", key)
        return f"stored:{store.ensure('trainings', key, build).record(TrainingRecord).model}"


def _as_first_try(run: StoredRun) -> Verdict:
    """A study reports all its runs, and must not depend on what else the store has judged."""
    return replace(run.verdict(), try_number=1)


def _setup(run: StoredRun) -> dict[str, Any]:
    record, settings = run.record, run.plan.settings
    return {
        "subject": run.plan.subject.id,
        "parameters": record.counts.reference.parameters,
        "steps": settings.steps,
        "points": settings.points,
        **{key: getattr(record, key) for key in ("model_name", "data_name", "split", "device")},
    }


def _result(name: str, run: StoredRun, refitted: StoredRun, loaded: LoadedSubject) -> ModelResult:
    case, verdict, counts = CAPACITY_CASES[name], _as_first_try(run), run.record.counts
    held_out, refitted_verdict = loaded.split.held_out, _as_first_try(refitted)
    return ModelResult(
        case=name,
        title=case.title,
        family=case.family,
        kind=run.record.inputs,
        unit_parameters=counts.reference.unit_parameters,
        accuracy=float((loaded.logits()[held_out].argmax(1) == loaded.labels[held_out]).mean()),
        halving_error=halving_error(loaded.model, loaded.data, held_out),
        disagreement=verdict.disagreement,
        samples=verdict.samples,
        status=verdict.status,
        reference_flops=counts.reference.flops,
        component_flops=max(component.flops for component in counts.components),
        refitted_disagreement=refitted_verdict.disagreement,
        refitted_status=refitted_verdict.status,
    )
