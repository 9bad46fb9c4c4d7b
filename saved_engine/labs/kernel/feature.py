"""The kernel lab's commands, jobs and shipped results."""

from typing import Any

from saved_engine.feature import Feature, JobRequest
from saved_engine.labs.kernel import commands
from saved_engine.labs.kernel.deep.experiment import Experiment
from saved_engine.labs.kernel.deep.runner import run_experiment
from saved_engine.labs.kernel.model_layers import measure_model
from saved_engine.progress import Progress
from saved_engine.storage.store import Store


class ExperimentJob(JobRequest, frozen=True):
    task, for_visitors = "kernel", True
    experiment: Experiment

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        return {"experiment": run_experiment(store, self.experiment, progress).experiment.id}


class ModelLayersJob(JobRequest, frozen=True):
    task, for_visitors = "kernel-layers", True
    model: str  # its id in the store
    components: int

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        from saved_engine.devices import pick_device
        from saved_engine.models.model import Model

        model = Model.read(store.get("models", self.model)).to(pick_device())
        measure_model(store, model, self.components, progress)
        return {}


EXAMPLES = {"kernel": "saved_engine.labs.kernel.example"}
FEATURE = Feature(add_commands=[commands.register], examples=EXAMPLES)
