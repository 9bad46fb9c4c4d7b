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
        from saved_engine.labs.logpool.runner import run_study

        study = run_study(store, self.model, self.corpora, self.settings, progress=progress)
        return {"study": study.id}


EXAMPLES = {"logpool": "saved_engine.labs.logpool.example"}
FEATURE = Feature(add_commands=[commands.register], examples=EXAMPLES)
