"""What each word, feature or region of an image adds to a number, by Captum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from captum.attr import IntegratedGradients, Occlusion
from torch import Tensor

from saved_engine.data.dataset import Dataset
from saved_engine.data.images import to_image
from saved_engine.data.kinds.kind import InputParts
from saved_engine.models.model import Model
from saved_engine.models.network import Batch

POINTS = 48  # along the path from the baseline
AT_ONCE = 16
STRIDES = 8  # across an image; a covered square is two of them wide


@dataclass(frozen=True, eq=False)
class Attributor:
    """The baseline is a sentence of zero embeddings, or the data's mean row or image."""

    batch: Batch  # of one input
    baseline: Tensor
    seen: Dataset  # the input; an image is scaled and cropped as for the model
    parts: InputParts

    @classmethod
    def of(cls, model: Model, one: Dataset, batch: Batch, data: Dataset) -> "Attributor":
        """`data` is the run's, and `batch` the input `one`."""
        parts = model.kind.parts(model, one, data)
        baseline = torch.zeros_like(batch.points) + batch.points.new_tensor(parts.baseline)
        fixed = [] if parts.owners is None else np.flatnonzero(parts.owners < 0).tolist()
        baseline[0, fixed] = batch.points[0, fixed]
        if model.kind.has_pixels:
            one = Dataset.from_images([to_image(model.encoded(one)[0])])
        return cls(batch, baseline, one, parts)

    def attribute(self, value: Callable[[Batch], Tensor], points: int = POINTS) -> np.ndarray:
        """[word], [height, width] or [feature]. They add up to the value less the baseline's."""
        with torch.enable_grad():
            found = IntegratedGradients(lambda moved: value(self.batch.moved(moved))).attribute(
                self.batch.points, self.baseline, n_steps=points, internal_batch_size=AT_ONCE
            )
        return self.seen.kind.by_part(found[0].detach().cpu().numpy().astype("f"), self.parts)

    def occlude(self, value: Callable[[Batch], Tensor]) -> np.ndarray:
        """[height, width] how far the value falls when a square there shows the baseline."""
        channels, *sides = self.batch.points.shape[1:]
        strides = [-(-side // STRIDES) for side in sides]
        window = [min(side, 2 * stride) for side, stride in zip(sides, strides, strict=True)]
        found = Occlusion(lambda covered: value(self.batch.moved(covered))).attribute(
            self.batch.points,
            (channels, *window),
            (channels, *strides),
            self.baseline,
            perturbations_per_eval=AT_ONCE,
        )
        return found[0, 0].cpu().numpy()

    def at_baseline(self, value: Callable[[Batch], Tensor]) -> float:
        return float(value(self.batch.moved(self.baseline)))
