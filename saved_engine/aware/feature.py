"""The job and the shipped example of aware training. Its flags are part of `saved train`."""

from typing import Any

from saved_engine.aware.options import AwareOptions
from saved_engine.feature import Feature, RunJobRequest
from saved_engine.progress import Progress
from saved_engine.storage.store import Store


class AwareJob(RunJobRequest, frozen=True):
    task = "aware"
    options: AwareOptions

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.aware.retraining import retrained

        return {"run": retrained(self.judged_run(store), self.options, progress=progress).id}


FEATURE = Feature()  # it has only this job
