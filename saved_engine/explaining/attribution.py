"""What each word, pixel or feature adds to a number, by Captum's integrated gradients."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch import Tensor

from saved_engine.data.dataset import Dataset
from saved_engine.data.kinds.kind import InputParts, Kind
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import Batch

POINTS = 48  # along the path from the baseline
POINTS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Attributor:
    """The baseline is a black image, a sentence of zero embeddings, or the data's mean row."""

    batch: Batch  # of one input
    baseline: Tensor
    kind: Kind
    parts: InputParts

    @classmethod
    def of(cls, model: Model, one: Dataset, data: Dataset) -> "Attributor":
        """`data` is the run's, and `one` the input."""
        batch = Inputs(model, one).batch(np.zeros(1, int))
        parts = model.kind.parts(model, one, data)
        baseline = torch.zeros_like(batch.points) + batch.points.new_tensor(parts.baseline)
        fixed = [] if parts.owners is None else np.flatnonzero(parts.owners < 0).tolist()
        baseline[0, fixed] = batch.points[0, fixed]
        return cls(batch, baseline, model.kind, parts)

    def attribute(self, value: Callable[[Batch], Tensor], points: int = POINTS) -> np.ndarray:
        """[word], [height, width] or [feature]. They add up to the value less the baseline's."""

        def forward(moved: Tensor) -> Tensor:
            return value(self.batch.moved(moved))

        with torch.enable_grad():
            found = IntegratedGradients(forward).attribute(
                self.batch.points, self.baseline, n_steps=points, internal_batch_size=POINTS_AT_ONCE
            )
        return self.kind.by_part(found[0].detach().cpu().numpy().astype(np.float32), self.parts)

    def at_baseline(self, value: Callable[[Batch], Tensor]) -> float:
        return float(value(self.batch.moved(self.baseline)))
