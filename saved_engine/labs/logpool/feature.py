"""The log-pool lab's commands, job and shipped studies."""

from typing import Any

from saved_engine.feature import Feature, JobRequest
from saved_engine.labs.logpool import commands
from saved_engine.labs.logpool.settings import LogpoolSettings
from saved_engine.labs.logpool.texts import Corpus
from saved_engine.progress import Progress
from saved_engine.storage.store import Store


class LogpoolJob(JobRequest, frozen=True):
    task = "logpool"
    model: str
    corpora: list[Corpus]
    settings: LogpoolSettings

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.labs.logpool.runner import plan_study, run_study

        progress("Checking the model and the texts", 0, 1)
        plan = plan_study(self.model, self.corpora, self.settings)
        progress("Planning", 0, 1, seconds=plan.estimate_seconds())
        return {"study": run_study(store, plan, progress).id}


FEATURE = Feature(
    add_commands=[commands.register],
    jobs=[LogpoolJob],
    examples={"logpool": "saved_engine.labs.logpool.example"},
)
