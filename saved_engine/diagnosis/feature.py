"""The diagnosis's command, jobs and shipped examples."""

from typing import Any

from saved_engine.diagnosis import api, commands
from saved_engine.feature import Feature, JobRequest
from saved_engine.progress import Progress
from saved_engine.runs.catalogue import stored_run
from saved_engine.storage.store import Store


class DiagnoseJob(JobRequest, frozen=True):
    task = "diagnose"
    run: str

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        api.diagnose(stored_run(self.run, store), progress=progress)
        return {}


class LayerMapsJob(JobRequest, frozen=True):
    task, for_visitors = "diagnose-maps", True
    run: str

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.diagnosis.measure import map_layers

        map_layers(stored_run(self.run, store), progress=progress)
        return {}


class RestoreLayerJob(JobRequest, frozen=True):
    task = "diagnose-restore"
    run: str
    layer: str

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.diagnosis.measure import restore_layer

        return {"run": restore_layer(stored_run(self.run, store), self.layer, progress=progress).id}


class FollowUpJob(JobRequest, frozen=True):
    task = "diagnose-follow"
    run: str
    name: str

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.diagnosis.measure import follow

        return {"run": follow(stored_run(self.run, store), self.name, progress=progress).id}


FEATURE = Feature(
    add_commands=[commands.register],
    jobs=[DiagnoseJob, LayerMapsJob, RestoreLayerJob, FollowUpJob],
    examples={"diagnoses": "saved_engine.diagnosis.example"},
)
