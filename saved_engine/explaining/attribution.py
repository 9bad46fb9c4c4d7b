"""What each word, pixel or feature adds to a number, by Captum.

Integrated gradients miss a jump on their path, as at an embedding table's index or where a norm
meets a zero baseline. Sampled Shapley values, which need no gradient, then take their place.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from captum.attr import IntegratedGradients, ShapleyValueSampling
from torch import Tensor

from saved_engine.data.dataset import Dataset
from saved_engine.data.kinds.kind import InputParts, Kind
from saved_engine.models.inputs import Inputs
from saved_engine.models.model import Model
from saved_engine.models.network import Batch
from saved_engine.training.loop import seeded

POINTS = 48  # along the path from the baseline
AT_ONCE = 16
ORDERS, TILES = 12, 8  # for Shapley values: orders of the parts, and tiles along an axis
MOST_ERROR = 0.03  # as a share of the sum, or of 1 if that is more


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
        """For each word, pixel, step or column. They add up to the value less the baseline's.

        With fewer `points` than usual they are a sketch, and may not.
        """

        def forward(moved: Tensor) -> Tensor:
            return value(self.batch.moved(moved))

        def by_part(found: Tensor) -> np.ndarray:
            return self.kind.by_part(found[0].detach().float().cpu().numpy(), self.parts)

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
