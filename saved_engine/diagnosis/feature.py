"""The diagnosis's command and jobs."""

from typing import Any

from saved_engine.diagnosis import api, commands
from saved_engine.feature import Feature, JobRequest, RunJobRequest
from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store


class DiagnoseJob(RunJobRequest, frozen=True):
    task = "diagnose"

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        api.diagnose(self.judged_run(store), progress=progress)
        return {}


class RestoreLayerJob(JobRequest, frozen=True):
    task = "diagnose-restore"
    run: str
    layer: str

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.diagnosis.full_runs import restore_layer

        return {"run": restore_layer(stored_run(self.run, store), self.layer, progress=progress).id}


class FollowUpJob(JobRequest, frozen=True):
    task = "diagnose-follow"
    run: str
    name: str

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.diagnosis.full_runs import follow

        return {"run": follow(stored_run(self.run, store), self.name, progress=progress).id}


FEATURE = Feature(add_commands=[commands.register])
