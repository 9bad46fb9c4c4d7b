"""What each word, column, step or region of an image adds to a number, by Captum.

Integrated gradients miss a jump on their path, as at an embedding table's index or where a norm
meets a zero baseline. Sampled Shapley values, which need no gradient, then take their place.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from captum.attr import IntegratedGradients, Occlusion, ShapleyValueSampling
from torch import Tensor

from saved_engine.data.dataset import Dataset
from saved_engine.data.images import to_image
from saved_engine.data.kinds.kind import InputParts
from saved_engine.models.model import Model
from saved_engine.models.network import Batch
from saved_engine.training.loop import seeded

POINTS = 48  # along the path from the baseline
AT_ONCE = 16
ORDERS = 12  # of the parts, for Shapley values
TILES = 8  # along an axis, for those and for occlusion, which covers two by two
MOST_ERROR = 0.03  # as a share of the sum, or of 1 if that is more


@dataclass(frozen=True, eq=False)
class Attributor:
    """The baseline is a sentence of zero embeddings, or the data's mean row, signal or image."""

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
        """For each word, pixel, step or column. They add up to the value less the baseline's.

        With fewer `points` than usual they are a sketch, and may not.
        """

        def forward(moved: Tensor) -> Tensor:
            return value(self.batch.moved(moved))

        def by_part(found: Tensor) -> np.ndarray:
            return self.seen.kind.by_part(found[0].detach().float().cpu().numpy(), self.parts)

        ends = self.batch.points, self.baseline
        wanted = float(value(self.batch)) - self.at_baseline(value)
        slack = MOST_ERROR * max(1, abs(wanted))
        for steps in (points, 4 * points):
            with torch.enable_grad():
                method = IntegratedGradients(forward)
                found = by_part(method.attribute(*ends, n_steps=steps, internal_batch_size=AT_ONCE))
            # A category that is looked up in a table has no gradient.
            is_blind = self.parts.names and ((found == 0) & (by_part(ends[0] != ends[1]) > 0)).any()
            if points < POINTS or not (is_blind or abs(found.sum() - wanted) > slack):
                return found
        groups = self._groups()
        with seeded(0), torch.no_grad():
            shares = ShapleyValueSampling(forward).attribute(
                *ends, feature_mask=groups, n_samples=ORDERS, perturbations_per_eval=AT_ONCE
            )
        return by_part(shares / groups.flatten().bincount()[groups])

    def occlude(self, value: Callable[[Batch], Tensor]) -> np.ndarray:
        """[height, width] how far the value falls when a square there shows the baseline."""
        channels, *sides = self.batch.points.shape[1:]
        strides = [-(-side // TILES) for side in sides]
        window = [min(side, 2 * stride) for side, stride in zip(sides, strides, strict=True)]
        found = Occlusion(lambda covered: value(self.batch.moved(covered))).attribute(
            self.batch.points,
            (channels, *window),
            (channels, *strides),
            self.baseline,
            perturbations_per_eval=AT_ONCE,
        )
        return found[0, 0].cpu().numpy()

    def _groups(self) -> Tensor:
        """Shaped as the input: each number's part, or else its tile of a coarse grid."""
        _, *shape = self.baseline.shape
        if self.parts.owners is None:
            tiles = np.indices(shape).T * TILES // np.array(shape)
            groups = tiles.T[-2] * TILES + tiles.T[-1]
        else:
            groups = np.broadcast_to(self.parts.owners, shape[::-1]).T
        numbered = np.unique(groups, return_inverse=True)[1].reshape(1, *shape)
        return torch.as_tensor(numbered, device=self.baseline.device)

    def at_baseline(self, value: Callable[[Batch], Tensor]) -> float:
        return float(value(self.batch.moved(self.baseline)))
