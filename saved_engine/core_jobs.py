"""The commands and jobs of the core: all that the five views need."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Literal

import msgspec

from saved_engine import api
from saved_engine.analysis.class_survey import CLASS_SURVEY
from saved_engine.analysis.curve import fill_curve
from saved_engine.analysis.plane import PLANE
from saved_engine.commands import app, card, decompose, explain, inspect, runs, storage, sweep
from saved_engine.contract import Contract
from saved_engine.feature import Feature, JobRequest, RunJobRequest
from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.runs.plan import Settings
from saved_engine.storage.store import Store


def _call(function: Callable[..., Any], job: Any, store: Store, **more: Any) -> Any:
    """A library function on the job's run, with the job's other fields as its keywords."""
    return function(**msgspec.structs.asdict(job) | {"run": stored_run(job.run, store)} | more)


class InspectJob(JobRequest, frozen=True):
    task = "inspect"
    sources: dict[str, Any]  # the data, perhaps a model, and the options for reading them
    contract: Contract = Contract()
    content: str = ""  # tells apart requests for files that have changed
    method: str = Settings.method  # whose time and memory are estimated

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        options: dict[str, Any] = self.sources | {"method": self.method}
        return api.inspect(contract=self.contract, store=store, progress=progress, **options)


class DecomposeJob(JobRequest, frozen=True):
    task = "decompose"
    sources: dict[str, Any]
    settings: Settings
    contract: Contract
    budget: float | None = None

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        options = self.sources | asdict(self.settings)
        options |= {"contract": self.contract, "budget": self.budget, "verdict_only": True}
        run = api.decompose(store=store, progress=progress, **options)
        return {"run": run.id}


class RefineJob(JobRequest, frozen=True):
    """It names only the thresholds that shape masks, so that visitors who differ in ε share it."""

    task, for_visitors = "refine", True
    run: str
    kappa: float
    gamma: float
    eta: float
    method: str | None = None
    compensate: bool | None = None

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        return {"run": _call(api.refine, self, store, contract=Contract(), progress=progress).id}


class FinishJob(RunJobRequest, frozen=True):
    """The rest of the learning of a run that was stopped to be judged."""

    task = "finish"

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.pipeline.execute import execute

        plan = self.judged_run(store).plan.changed(stopped_at=None)
        return {"run": execute(store, plan, self.contract, progress=progress, verdict_only=True).id}


class CurveJob(RunJobRequest, frozen=True):
    task, for_visitors, in_spare_time = "curve", True, True

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        fill_curve(self.judged_run(store), None, progress)
        return {}


class SearchJob(RunJobRequest, frozen=True):
    task = "search"

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        return {"run": api.refine(self.judged_run(store), search=True, progress=progress).id}


class ConfirmJob(RunJobRequest, frozen=True):
    task = "confirm"
    data: str
    unseen: bool = False

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        return _call(api.check, self, store, judged_on="natural", progress=progress)


class SweepJob(JobRequest, frozen=True):
    task = "sweep"
    run: str
    gamma: float
    sizes: list[float]
    seeds: list[int]
    methods: list[str]

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        return {"runs": [run.id for run in _call(api.sweep, self, store, progress=progress)]}


class EvidenceJob(JobRequest, frozen=True):
    task, for_visitors, in_spare_time = "evidence", True, True
    run: str

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        stored_run(self.run, store).complete(progress=progress)
        return {}


class MapJob(JobRequest, frozen=True):
    task, for_visitors, in_spare_time = "map", True, True
    run: str

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.explaining.input_map import lay_out

        lay_out(stored_run(self.run, store).complete(progress=progress), progress)
        return {}


class PartJob(JobRequest, frozen=True):
    """A small part that a page is waiting to draw."""

    task, for_visitors = "part", True
    run: str
    part: Literal["class", "plane"]
    key: tuple[int | bool, ...]

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        part = {one.name: one for one in (CLASS_SURVEY, PLANE)}[self.part]
        stored_run(self.run, store).ensure(part, *self.key, progress=progress)
        return {}


COMMANDS = (app, inspect, decompose, explain, card, sweep, runs, storage)
FEATURE = Feature(add_commands=[module.register for module in COMMANDS])
