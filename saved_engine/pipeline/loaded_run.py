"""A run's reference and components in memory, for scoring new inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from saved_engine.data import Dataset
from saved_engine.devices import exact_float32, pick_device
from saved_engine.errors import InputError
from saved_engine.masks.compensation.refit import changes_for
from saved_engine.masks.decomposition import Decomposition
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import Network
from saved_engine.pipeline.loaded_subject import LoadedSubject
from saved_engine.pipeline.scoring import score_rows
from saved_engine.progress import Progress, silent
from saved_engine.runs.evidence import Evidence
from saved_engine.runs.run import StoredRun
from saved_engine.storage.store import Store


@dataclass(frozen=True, eq=False)
class LoadedRun:
    run: StoredRun
    model: Model

    @classmethod
    def of(cls, run: StoredRun, device: str | None = "cpu") -> "LoadedRun":
        return cls(run, _model(run.store, run.plan.subject.model, pick_device(device)))

    @cached_property
    def decomposition(self) -> Decomposition:
        return Decomposition.from_arrays(self.run.read_components(), self.model.network)

    @cached_property
    def components(self) -> Sequence[Network]:
        return self.decomposition.components(self.model.network)

    def score(self, data: Dataset, progress: Progress = silent) -> Evidence:
        """A label that is none of the run's classes is -1."""
        inputs, rows = Inputs(self.model, data), np.arange(len(data))
        with exact_float32():
            logits = inputs.logits(rows, progress, "Reference")
            scores = score_rows(self.components, inputs, rows, progress, "Components")
        return Evidence(rows, data.label_indices(self.run.classes), logits, scores)

    def component(self, index: int, restore: Sequence[int] = ()) -> Network:
        """Class `index`'s component, cut anew with the units in `restore` put back."""
        found, layout = self.decomposition, self.model.network.layout
        if not len(restore):
            return self.components[index]
        if index in found.tuned:
            raise InputError(
                "This component was repaired after its cut, so no unit fits back in. "
                "Use the run before the repair."
            )
        masks, missing = found.masks.copy(), torch.zeros(layout.units)
        for unit in restore:
            layout.locate(unit)
            masks[index, unit], missing[unit] = True, 1
        masked = found.masked(self.model.network, index)
        undone = self.compensation(index, missing).items()
        tensors = {name: masked.weights[name] - one.to(masked.device) for name, one in undone}
        return masked.with_tensors(tensors).cut(masks[index])

    def compensation(self, index: int, shares: Tensor) -> dict[str, Tensor]:
        """What the refit added to each tensor for these `shares` [unit] of the cut units."""
        if not self.run.plan.settings.refits:
            return {}
        device = str(self.model.network.device)
        loaded = LoadedSubject.open(self.run.store, self.run.plan.subject, device)
        return changes_for(loaded.calibration(self.run.plan), index, self.run.masks[index], shares)


@lru_cache(maxsize=2)
def _model(store: Store, model_id: str, device: torch.device) -> Model:
    return Model.read(store.get("models", model_id)).to(device)
