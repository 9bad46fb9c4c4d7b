"""The command and the job that train a reference."""

from typing import Any

from saved_engine.feature import Feature, JobRequest
from saved_engine.progress import Progress
from saved_engine.reference_models import commands
from saved_engine.reference_models.api import train
from saved_engine.storage.store import Store


class TrainJob(JobRequest, frozen=True):
    task = "train"
    arch: str
    epochs: int | None
    sources: dict[str, Any]  # the data, and the options for reading it
    content: str = ""  # tells apart requests for files that have changed

    def perform(self, store: Store, progress: Progress) -> dict[str, Any]:
        """The model is then `stored:ID` wherever a model is named."""
        model = train(self.arch, epochs=self.epochs, store=store, progress=progress, **self.sources)
        return {"model": f"stored:{model.store_in(store)}"}


FEATURE = Feature(add_commands=[commands.register])
