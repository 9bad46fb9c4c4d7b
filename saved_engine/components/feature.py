"""The commands and jobs that put components to work."""

from dataclasses import asdict, replace
from typing import Any

from saved_engine.components import api, commands
from saved_engine.components.compact.request import CompactOptions
from saved_engine.components.proofs import VerifyOptions
from saved_engine.data.dataset import Dataset
from saved_engine.feature import Feature, JobRequest, RunJobRequest
from saved_engine.progress import Progress, prefixed
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store


class ExportJob(RunJobRequest, frozen=True):
    task, for_visitors = "export", True
    classes: list[str]
    format: str
    combined: bool

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        options: dict[str, Any] = {"format": self.format, "combined": self.combined}
        api.export(self.judged_run(store), classes=self.classes, progress=progress, **options)
        return {}


class CompactJob(RunJobRequest, frozen=True):
    task = "compact"
    classes: list[str]
    options: CompactOptions
    budgets: list[float]  # each stands in turn for the options' own

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        for flops in sorted(self.budgets, reverse=True):  # one may be too small to reach
            options = asdict(replace(self.options, flops=flops))
            report = prefixed(progress, f"{flops:.0%}")
            api.compact(self.judged_run(store), classes=self.classes, progress=report, **options)
        return {}


class RepairJob(RunJobRequest, frozen=True):
    task, for_visitors = "repair", True
    name: str
    steps: int
    texts: list[str] | None = None  # without them, it learns from the run's own mistakes

    def examples(self) -> Dataset | str | None:
        return Dataset.from_texts(self.texts) if self.texts else None

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        done = api.repair(
            self.judged_run(store), self.name, self.examples(), steps=self.steps, progress=progress
        )
        return {"run": done.run.id}


class RepairFromFileJob(RepairJob, frozen=True, kw_only=True):
    task, for_visitors = "repair-from-file", False
    path: str

    def examples(self) -> str:
        return self.path


class VerifyJob(JobRequest, frozen=True):
    task, for_visitors = "verify", True
    run: str | None  # without one, it makes the run on scikit-learn's digits
    options: VerifyOptions

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.components.proving import digits_run

        run = stored_run(self.run, store) if self.run else digits_run(store, progress)
        api.verify(run, progress=progress, **asdict(self.options))
        return {"run": run.id}


FEATURE = Feature(add_commands=[commands.register])
